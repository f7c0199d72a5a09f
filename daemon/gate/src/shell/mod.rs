//! Reads a line as `/bin/sh` will, to find every program that it can run.
//!
//! dash and bash read some text differently, so the parser knows both and a line is read each way. Whatever could
//! run a program that is not in the list makes the line unread.

mod command;
mod cursor;
mod expand;
mod grammar;
mod simple;
mod syntax;
mod word;
mod wrappers;

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

pub use command::{Arg, Certainty, Command, Role};
use expand::{DECLARERS, Variables};
use syntax::{Dialect, Redirect, Script, Simple, SyntaxError};
use wrappers::Layer;
pub use wrappers::{is_installed, is_shell};

/// The longest line that is read. Linux passes no single argument of over 128 KiB.
pub const MAX_LINE_BYTES: usize = 100_000;
/// How deeply substitutions, compound commands and wrappers may nest.
pub const MAX_DEPTH: usize = 32;
/// How many commands a line may have.
pub const MAX_COMMANDS: usize = 2_000;
/// How much text may be handled in all, counting what wrappers and variables repeat.
const MAX_WORK_BYTES: usize = 40 * MAX_LINE_BYTES;

#[derive(Debug, Default)]
pub struct Reading {
    pub commands: Vec<Command>,
    /// Why the line may run something that is not among the commands.
    pub unread: Option<String>,
    /// Why the line is not to be run at all: it is malformed, or past a limit.
    pub fault: Option<String>,
    pub has_fork_bomb: bool,
    /// Shell text is built from file names, which could be crafted to be code.
    pub splices_names: bool,
    defines_alias: bool,
    work: usize,
    expanded_bytes: Rc<Cell<usize>>,
}

pub fn read(line: &str) -> Reading {
    let mut reading = Reading::default();
    if line.len() > MAX_LINE_BYTES {
        reading.fault = Some(format!("it is longer than {MAX_LINE_BYTES} bytes; put it in a script file"));
    } else if line.contains('\0') {
        reading.fault = Some("it contains a NUL byte".into());
    } else {
        reading.add_text(line, None, 0);
    }
    // An alias takes effect from the next line that the shell reads.
    let reads_again = |command: &Command| {
        command.role == Role::ShellWithText && command.program() != "alias" || !command.inner.is_empty()
    };
    if reading.defines_alias && (line.trim_end().contains('\n') || reading.commands.iter().any(reads_again)) {
        reading.doubt("it defines an alias, which changes what later words run");
    }
    reading
}

impl Reading {
    fn doubt(&mut self, why: impl ToString) {
        self.unread.get_or_insert_with(|| why.to_string());
    }

    /// Counts work against the limits. False once one is passed.
    fn affords(&mut self, bytes: usize, depth: usize) -> bool {
        self.work += bytes;
        if depth > MAX_DEPTH {
            self.fault.get_or_insert_with(|| SyntaxError::TooDeep.to_string());
        } else if self.work > MAX_WORK_BYTES || self.commands.len() > MAX_COMMANDS {
            self.fault.get_or_insert_with(|| {
                format!("it comes to more than {MAX_COMMANDS} commands or too much text; split it up")
            });
        }
        self.fault.is_none()
    }

    /// Reads shell text: the line itself, or what `shell` was given.
    fn add_text(&mut self, text: &str, shell: Option<&Command>, depth: usize) {
        if !self.affords(text.len(), depth) {
            return;
        }
        let first = self.commands.len();
        let (script, bash_error) = grammar::parse(text, Dialect::Bash);
        let is_bash = shell.is_some_and(|shell| matches!(shell.program_file_name(), "bash" | "zsh"));
        self.add_script(&script, Dialect::Bash, shell, depth);
        let mut dash_error = bash_error.clone();
        if script.has_bashism && !is_bash {
            let (mut script, error) = grammar::parse(text, Dialect::Dash);
            script.commands.truncate(script.complete);
            dash_error = error;
            self.add_dash_reading(&script, first, shell, depth);
        }
        match (bash_error, dash_error) {
            (Some(error @ SyntaxError::TooDeep), _) | (_, Some(error @ SyntaxError::TooDeep)) => {
                self.fault = Some(error.to_string());
            }
            (Some(error @ SyntaxError::Unclosed(_)), Some(_)) if shell.is_none() => {
                self.fault = Some(format!("it has a syntax error: {error}"));
            }
            (Some(error), _) => {
                self.doubt(format!("it has a syntax error, or syntax that wisp does not know: {error}"))
            }
            (None, _) => {}
        }
    }

    /// Adds what dash would run, if that is anything that bash would not.
    fn add_dash_reading(&mut self, script: &Script, first: usize, shell: Option<&Command>, depth: usize) {
        let seen: HashSet<_> = self.commands.iter().skip(first).map(Command::text).collect();
        let start = self.commands.len();
        self.add_script(script, Dialect::Dash, shell, depth);
        for command in self.commands.iter_mut().skip(start) {
            // The rest of `[[ a && -f b ]]` is, to dash, a program called `-f`, which no system has.
            let is_no_program = command.program().starts_with(['-', '[']) && !command.program().contains('/');
            if is_no_program {
                command.words.clear();
            }
            command.guessed |= seen.contains(&command.text());
        }
    }

    fn add_script(&mut self, script: &Script, dialect: Dialect, shell: Option<&Command>, depth: usize) {
        self.has_fork_bomb |= script.has_fork_bomb;
        if let Some(why) = script.doubt {
            self.doubt(why);
        }
        if script.commands.len() > MAX_COMMANDS {
            self.affords(MAX_WORK_BYTES, depth);
            return;
        }
        let expanded_bytes = Rc::clone(&self.expanded_bytes);
        let variables = Variables::of(script, dialect, &expanded_bytes);
        // Where each of the script's commands starts among ours, since one may become several.
        let mut starts = Vec::with_capacity(script.commands.len());
        for (index, simple) in script.commands.iter().enumerate() {
            starts.push(self.commands.len());
            let span = |range: &Range<usize>| match (starts.get(range.start), starts.get(range.end)) {
                (Some(&start), Some(&end)) => start..end,
                _ => 0..0,
            };
            let mut command = expanded(script, simple, index, &variables);
            (command.feeders, command.inner) = (span(&simple.feeders), span(&simple.inner));
            if let Some(shell) = shell {
                command.interpreted = true;
                command.guessed = shell.guessed;
                if command.feeders.is_empty() {
                    command.feeders = shell.feeders.clone();
                }
            }
            for guess in 0..variables.guess_count(&simple.words, index) {
                if self.fault.is_some() {
                    return;
                }
                let words = simple.words.iter().flat_map(|word| variables.fields(word, index, Some(guess))).collect();
                self.add_command(Command { words, guessed: true, ..command.clone() }, depth);
            }
            self.add_command(command, depth);
            if !self.affords(if variables.is_exhausted() { MAX_WORK_BYTES } else { 0 }, depth) {
                return;
            }
        }
        if variables.has_left_braces.get() {
            self.doubt("its braces come to too many words");
        }
    }

    fn add_command(&mut self, command: Command, depth: usize) {
        let values = command.assignments.iter().map(|(_, value)| value);
        let bytes = command.words.iter().chain(values).chain(&command.input).map(|word| word.text.len() + 8).sum();
        if !self.affords(bytes, depth) {
            return;
        }
        if let Some(why) = hidden_program(&command) {
            self.doubt(why);
        }
        match wrappers::peel(command) {
            Layer::Plain(command) => {
                if command.role == Role::ShellOnInput {
                    self.doubt("a shell runs whatever arrives on its input");
                }
                self.commands.push(command);
            }
            Layer::Through(inner) => self.add_command(inner, depth + 1),
            Layer::Beside(own, inner) => {
                self.commands.push(own);
                inner.into_iter().for_each(|inner| self.add_command(inner, depth + 1));
            }
            Layer::Text(mut shell, text) => {
                match text.certainty {
                    Certainty::Literal | Certainty::Resolved => {}
                    Certainty::Supplied if text.text.trim_start().starts_with(['{', '%']) => {
                        self.doubt("a name from `find` or `xargs` is run as shell text");
                    }
                    Certainty::Supplied => self.splices_names = true,
                    Certainty::Variable | Certainty::Output => {
                        self.doubt("it runs shell text that is only known when it runs")
                    }
                }
                let name = shell.program_file_name();
                if name == "alias" && !text.text.is_empty() {
                    self.defines_alias = true;
                }
                if is_installed(shell.program())
                    && (is_shell(name) || ["eval", "trap", "alias", "watch"].contains(&name))
                {
                    shell.role = Role::ShellWithText;
                }
                self.commands.push(shell.clone());
                self.add_text(&text.text, Some(&shell), depth + 1);
            }
        }
    }
}

fn expanded(script: &Script, simple: &Simple, index: usize, variables: &Variables) -> Command {
    let value = |word| variables.value(word, index);
    let mut command = Command {
        assignments: simple.assignments.iter().map(|(name, word)| (name.clone(), value(word))).collect(),
        words: simple.words.iter().flat_map(|word| variables.fields(word, index, None)).collect(),
        has_tangled_input: simple.has_tangled_input,
        ..Command::default()
    };
    if DECLARERS.contains(&command.program()) {
        let declared: Vec<_> = command.args().iter().filter_map(wrappers::split_assignment).collect();
        command.words.retain(|word| wrappers::split_assignment(word).is_none());
        command.assignments.extend(declared);
    }
    for redirect in &simple.redirects {
        match redirect {
            Redirect::Read(path) => command.reads.push(value(path)),
            Redirect::Write(path) => command.writes.push(value(path)),
            Redirect::Text(slot) => command.input = script.heredocs.get(*slot).map(value),
        }
    }
    let is_defined = |(name, after): &(String, usize)| {
        let definition = script.commands.get(after - 1);
        name == command.program()
            && *after <= index
            && definition.is_some_and(|it| it.holds_until.is_none_or(|end| index < end))
    };
    if script.functions.iter().any(is_defined) {
        command.role = Role::Function;
    }
    command
}

/// Why this command may run a program that its words do not name.
fn hidden_program(command: &Command) -> Option<&'static str> {
    if let Some(program) = command.words.first().filter(|_| !command.guessed) {
        let is_sequence = program.text.contains('{') && program.text.contains("..");
        if program.glob && !program.text.starts_with("[[") || is_sequence {
            return Some("a program is named by a pattern");
        }
        if matches!(program.certainty, Certainty::Supplied | Certainty::Output) && program.stands_for.is_none() {
            return Some("a program is named by another command's output");
        }
    }
    // bash evaluates `a[$(…)]` wherever it wants a number or a variable's name, however that was quoted.
    let takes_names = ["printf", "test", "[", "[[", "read", "let", "unset", "wait"]
        .iter()
        .chain(&DECLARERS)
        .any(|name| *name == command.program());
    let values = command.assignments.iter().map(|(_, value)| value);
    let has_subscript = |arg: &Arg| {
        let subscript =
            arg.text.split_once('[').filter(|(name, _)| name.ends_with(|c: char| c.is_alphanumeric() || c == '_'));
        !arg.is_unknown() && subscript.is_some_and(|(_, rest)| rest.contains("$(") || rest.contains('`'))
    };
    values
        .chain(command.args().iter().filter(|_| takes_names))
        .any(has_subscript)
        .then_some("a quoted subscript could be run by bash")
}
