//! One program that a line runs, once quotes and wrappers are gone.

use std::ops::Range;

use wisp_types::text::shell_word;

/// How much the line tells about an argument, surest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    #[default]
    Literal,
    /// From a variable that the line itself sets.
    Resolved,
    /// A name that `find` or `xargs` supplies.
    Supplied,
    Variable,
    /// The output of another command.
    Output,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Arg {
    /// Without quotes. What is unknown stays as it was written.
    pub text: String,
    pub certainty: Certainty,
    pub glob: bool,
    /// For an unknown path, one of the same kind: `./*.pyc` for the `{}` of `find . -name '*.pyc'`.
    pub stands_for: Option<String>,
}

impl Arg {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn is_unknown(&self) -> bool {
        self.certainty > Certainty::Resolved
    }

    pub fn path(&self) -> &str {
        self.stands_for.as_deref().unwrap_or(&self.text)
    }

    fn shown(&self) -> std::borrow::Cow<'_, str> {
        let bare = self.is_unknown() || self.glob || self.text.starts_with(['~', '[', ']']);
        if bare && !self.text.contains(char::is_whitespace) {
            self.text.as_str().into()
        } else {
            shell_word(&self.text)
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    pub assignments: Vec<(String, Arg)>,
    /// What fetches or sets up the program and stays part of its name: `uv run`, `python3 -m`, `bash`.
    pub runner: Vec<Arg>,
    /// The program and its arguments. Empty for a bare assignment or redirection.
    pub words: Vec<Arg>,
    pub reads: Vec<Arg>,
    pub writes: Vec<Arg>,
    /// A heredoc or here-string.
    pub input: Option<Arg>,
    /// It is not plain which of `reads` and `input` is its standard input, if any is.
    pub has_tangled_input: bool,
    /// The commands whose output is piped into it.
    pub feeders: Range<usize>,
    /// The commands in its substitutions.
    pub inner: Range<usize>,
    pub role: Role,
    /// It came from text given to a shell, such as that of `sh -c`.
    pub interpreted: bool,
    /// One of the things that it may turn out to be, depending on a variable.
    pub guessed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Program,
    /// A file that a shell is told to run.
    Script,
    /// A package that its runner downloads if need be, or a module, whatever program shares its name.
    Package,
    /// A call to a function whose body is among the line's commands.
    Function,
    /// A shell or `eval` whose text is among the line's commands.
    ShellWithText,
    /// A shell that runs whatever arrives on its input.
    ShellOnInput,
}

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    pub fn program_file_name(&self) -> &str {
        self.program().rsplit('/').next().unwrap_or_default()
    }

    pub fn args(&self) -> &[Arg] {
        self.words.get(1..).unwrap_or_default()
    }

    pub fn has_unknown(&self) -> bool {
        let values = self.assignments.iter().map(|(_, value)| value);
        self.words.iter().chain(values).chain(&self.reads).chain(&self.writes).chain(&self.input).any(Arg::is_unknown)
    }

    /// All of it, in one spelling whatever its quoting was.
    pub fn text(&self) -> String {
        let assignments = self.assignments.iter().map(|(name, value)| format!("{name}={}", value.shown()));
        let words = self.runner.iter().chain(&self.words).map(|word| word.shown().into_owned());
        let reads = self.reads.iter().map(|path| format!("< {}", path.shown()));
        let writes =
            self.writes.iter().filter(|path| path.text != "/dev/null").map(|path| format!("> {}", path.shown()));
        let input = self.input.iter().map(|text| format!("<<< {}", shell_word(&text.text)));
        assignments.chain(words).chain(reads).chain(writes).chain(input).collect::<Vec<_>>().join(" ")
    }
}
