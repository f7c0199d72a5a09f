//! What the daemon gives a face to show, besides events.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::inert_line;
use crate::{Mode, named_enum};

/// Where a chat stands, for its status line.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Standing {
    pub thread: String,
    pub turns: u64,
    pub model: String,
    pub directory: PathBuf,
    pub mode: Mode,
    pub is_confined: bool,
    /// The share of the window that is in use, once the model has said how large that is.
    pub context_used: Option<f64>,
    pub think: Option<String>,
    /// Two settings that a face needs.
    pub shown_output_lines: usize,
    pub persist_days: u32,
}

/// The state of the git repository that a chat is in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Vcs {
    pub branch: String,
    pub dirty: bool,
    pub added: u64,
    pub removed: u64,
}

named_enum! {
    pub enum PageKind {
        /// What any other slash command says.
        Text = "text",
        Context = "context",
        Turns = "turns",
        Facts = "facts",
        Summary = "summary",
        Thinking = "thinking",
        Output = "output",
        Diff = "diff",
    }
}

/// Text that is wisp's own, and no reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub kind: PageKind,
    pub turn: Option<u64>,
    pub text: String,
}

/// One thing that can be picked or completed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pick {
    pub value: String,
    pub label: String,
    pub detail: String,
}

impl Pick {
    pub fn new(value: impl ToString, detail: impl ToString) -> Self {
        Self { value: value.to_string(), label: value.to_string(), detail: detail.to_string() }
    }
}

/// A slash command that lacks its last word. The daemon keeps nothing of it: choosing is sending [`Self::line_with`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Choice {
    pub title: String,
    pub line: String,
    pub options: Vec<Pick>,
    /// The values that are in force.
    pub current: Vec<String>,
    pub accepts_text: bool,
    /// Any number can be chosen.
    pub toggles: bool,
}

impl Choice {
    pub fn line_with(&self, values: &[String]) -> String {
        format!("{} {}", self.line, values.join(" "))
    }
}

/// For a face that has no picker.
impl std::fmt::Display for Choice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.title)?;
        let column = self.options.iter().map(|pick| pick.label.chars().count()).max().unwrap_or(0);
        for Pick { value, label, detail } in &self.options {
            let mark = if self.current.contains(value) { '✓' } else { ' ' };
            writeln!(f, "{}", inert_line(format!("{mark} {label:<column$}  {detail}").trim_end()))?;
        }
        write!(f, "To choose, write {} and then {}.", self.line, if self.toggles { "each one" } else { "the value" })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Completions {
    /// The byte from which a candidate replaces the text, up to the cursor.
    pub from: usize,
    pub candidates: Vec<Pick>,
}

named_enum! {
    pub enum OutputSource {
        /// The whole of an output that was too large for the model.
        Stored = "stored",
        /// What the model was given, which was all of it.
        Returned = "returned",
        /// It was larger than can be kept.
        NotKept = "not-kept",
        /// It has been swept, and only what the model was given is left.
        Gone = "gone",
        Missing = "missing",
    }
}

/// All that there is of a call's or a typed command's output.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// The tool or the command.
    pub header: String,
    pub text: String,
    pub source: OutputSource,
}

/// One of a text's pages of at most `bytes`, from 1, and how many it has. Pages end with a line where they can.
pub fn page_of(text: &str, bytes: usize, wanted: usize) -> (&str, usize) {
    let (mut rest, mut found, mut pages) = (text, "", 0);
    while !rest.is_empty() {
        let most = &rest[..rest.floor_char_boundary(bytes.max(4))];
        let end = most.rfind('\n').filter(|_| most.len() < rest.len()).map_or(most.len(), |at| at + 1);
        pages += 1;
        if pages == wanted {
            found = &rest[..end];
        }
        rest = &rest[end..];
    }
    (found, pages.max(1))
}

#[cfg(test)]
mod tests {
    use super::page_of;

    #[test]
    fn pages_make_up_the_text_and_end_with_a_line_where_they_can() {
        let text = "ab\n日本語\ncd";
        let pages: Vec<_> = (1..=page_of(text, 7, 1).1).map(|page| page_of(text, 7, page).0).collect();
        assert_eq!(pages, ["ab\n", "日本", "語\ncd"]);
        assert_eq!([page_of("", 7, 1), page_of(text, 7, 9)], [("", 1), ("", 3)]);
    }
}
