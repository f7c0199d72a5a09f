//! A parsed script: its simple commands in one flat list, in the order that they finish being read.

use std::ops::Range;

/// `/bin/sh` is dash on Debian and Ubuntu, and bash on macOS and Fedora.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Dash,
    Bash,
}

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Simple>,
    pub heredocs: Vec<Word>,
    /// Each function, with the index of the first command after its definition.
    pub functions: Vec<(String, usize)>,
    /// Values that a loop or `${name:=…}` may give a variable.
    pub bindings: Vec<(String, Vec<Word>)>,
    /// It uses syntax that dash reads differently.
    pub has_bashism: bool,
    pub has_fork_bomb: bool,
    /// Why something in it could run a command that is not in the list.
    pub doubt: Option<&'static str>,
    /// How many commands belong to complete lines, which a shell runs even if a later line is malformed.
    pub complete: usize,
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    /// Input is redirected more than once, or on another descriptor, so which of it is read is not plain.
    pub has_tangled_input: bool,
    /// The commands whose output is piped into this one.
    pub feeders: Range<usize>,
    /// The commands in its substitutions.
    pub inner: Range<usize>,
    /// Commands from this index on cannot count on it having run, in their shell. `None` is the end of the script.
    pub holds_until: Option<usize>,
}

#[derive(Debug)]
pub enum Redirect {
    Read(Word),
    Write(Word),
    /// An index into [`Script::heredocs`].
    Text(usize),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Word(pub Vec<Piece>);

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Bare(String),
    Quoted(String),
    /// `$name`, `${name}` or `${name:-fallback}`.
    Variable {
        name: String,
        fallback: Option<Word>,
        written: String,
        quoted: bool,
    },
    /// `$(…)`, backquotes or `<(…)`, as written.
    Substitution(String),
    /// Arithmetic, or an expansion that edits its variable's value, as written.
    Computed(String),
}

impl Word {
    pub fn push_char(&mut self, c: char, quoted: bool) {
        match (self.0.last_mut(), quoted) {
            (Some(Piece::Bare(text)), false) | (Some(Piece::Quoted(text)), true) => text.push(c),
            (_, false) => self.0.push(Piece::Bare(c.into())),
            (_, true) => self.0.push(Piece::Quoted(c.into())),
        }
    }

    /// The text of a word that has no quote and no expansion.
    pub fn bare(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// Without its quotes, and with its expansions as written.
    pub fn text(&self) -> String {
        self.0.iter().map(Piece::text).collect()
    }
}

impl Piece {
    pub fn text(&self) -> &str {
        match self {
            Self::Bare(text) | Self::Quoted(text) | Self::Substitution(text) | Self::Computed(text) => text,
            Self::Variable { written, .. } => written,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("a {0} is never closed")]
    Unclosed(&'static str),
    #[error("`{0}` is out of place")]
    Unexpected(String),
    #[error("it ends before the command is complete")]
    EndsEarly,
    #[error("it nests more than {} levels deep", super::MAX_DEPTH)]
    TooDeep,
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
