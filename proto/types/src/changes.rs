//! What a turn changed in its project, what undoing that would do, and what a waiting command would change.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::named_enum;
use crate::text::{clip, count, inert_line};

/// How many paths of one kind a person is shown.
const MAX_SHOWN: usize = 40;

named_enum! {
    pub enum ChangeKind {
        Create = "create",
        Change = "change",
        Delete = "delete",
    }
}

impl ChangeKind {
    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Create,
            (true, true) => Self::Change,
            (true, false) => Self::Delete,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangedPath {
    /// Relative to the project. A folder's ends in a slash.
    pub path: String,
    pub kind: ChangeKind,
    pub added: u64,
    pub removed: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl ChangedPath {
    pub fn new(path: String, kind: ChangeKind) -> Self {
        Self { path, kind, added: 0, removed: 0, note: None }
    }
}

/// A line for each of the first few. With no `label`, each has its kind.
fn rows(paths: &[ChangedPath], label: Option<&str>) -> Vec<String> {
    let row = |ChangedPath { path, kind, added, removed, note }: &ChangedPath| {
        let lines = if added + removed > 0 { format!(" (+{added} −{removed})") } else { String::new() };
        let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        inert_line(&format!("  {:<8} {path}{lines}{note}", label.unwrap_or(kind.name()))).into_owned()
    };
    let more = paths.len().checked_sub(MAX_SHOWN).filter(|more| *more > 0).map(|more| format!("  … and {more} more"));
    paths.iter().take(MAX_SHOWN).map(row).chain(more).collect()
}

/// How much was changed. Links count as files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub files: usize,
    pub folders: usize,
    pub added: u64,
    pub removed: u64,
}

/// `3 files (+12 −4)`.
impl std::fmt::Display for Extent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self { files: 0, folders, .. } => f.write_str(&count(*folders, "folder")),
            Self { files, added, removed, .. } => write!(f, "{} (+{added} −{removed})", count(*files, "file")),
        }
    }
}

/// As the receipt and the journal have it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// The turn's number within its project, as `wisp diff` and `wisp undo` take it.
    pub turn: u64,
    pub directory: PathBuf,
    #[serde(flatten)]
    pub extent: Extent,
    /// The first few.
    pub paths: Vec<ChangedPath>,
}

/// A row of `wisp diff --list`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedTurn {
    pub turn: u64,
    pub at: Timestamp,
    pub client: String,
    pub thread: String,
    pub title: String,
    pub directory: PathBuf,
    pub undone: bool,
    #[serde(flatten)]
    pub extent: Extent,
}

/// `turn 3, "tidy the notes" (chat/1f2e3d4c, 14:05)`.
impl std::fmt::Display for ListedTurn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { turn, at, client, thread, title, .. } = self;
        let time = at.to_zoned_datetime(jiff::tz::TimeZone::system());
        write!(f, "turn {turn}, \"{}\" ({client}/{thread}, {})", inert_line(&clip(title, 60)), time.strftime("%F %R"))
    }
}

/// `wisp diff --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnDiff {
    #[serde(flatten)]
    pub turn: ListedTurn,
    pub paths: Vec<ChangedPath>,
    pub patch: String,
}

impl TurnDiff {
    /// What stands above the patch.
    pub fn heading(&self) -> String {
        let undone = if self.turn.undone { ", since undone" } else { "" };
        let title = format!("{} changed {}{undone}", self.turn, self.turn.extent);
        [vec![title], rows(&self.paths, None)].concat().join("\n")
    }
}

named_enum! {
    pub enum Direction {
        Undo = "undo",
        Redo = "redo",
    }
}

impl Direction {
    pub fn title(self) -> &'static str {
        if self == Self::Undo { "Undo" } else { "Redo" }
    }
}

/// What the person wants undone or redone.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wish {
    pub direction: Direction,
    /// With none, the latest that is not undone, or the one that was undone last.
    pub turn: Option<u64>,
    /// Even what may not be the turn's own.
    pub all: bool,
}

/// What an undo or a redo will do, or has done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoPlan {
    #[serde(flatten)]
    pub turn: ListedTurn,
    pub direction: Direction,
    pub steps: Vec<ChangedPath>,
    /// Left alone, because someone else has had a hand in them.
    pub conflicts: Vec<ChangedPath>,
    /// Left alone, because there is no copy.
    pub lost: Vec<ChangedPath>,
    /// Some conflicts would go with [`Wish::all`].
    pub has_doubts: bool,
    /// Binds the person's yes to these steps.
    pub digest: String,
}

impl UndoPlan {
    /// Nothing can be done, and something should have been.
    pub fn is_blocked(&self) -> bool {
        self.steps.is_empty() && !self.conflicts.is_empty()
    }

    pub fn proposal(&self) -> String {
        let what = if self.steps.is_empty() { "can change nothing" } else { "will" };
        let title = format!("To {} {}, wisp {what} in {}:", self.direction, self.turn, self.turn.directory.display());
        let doubts = self.has_doubts.then(|| format!("With `{} --all`, what is in doubt goes too.", self.turn.turn));
        let lists = [rows(&self.steps, None), rows(&self.conflicts, Some("conflict")), rows(&self.lost, Some("lost"))];
        [vec![title], lists.concat(), Vec::from_iter(doubts)].concat().join("\n")
    }

    /// `proposed` is what the person has been shown.
    pub fn outcome(&self, proposed: &Self) -> String {
        let (verb, done) =
            if self.direction == Direction::Undo { ("undid", "put back") } else { ("redid", "changed again") };
        let left = match self.conflicts.len() + self.lost.len() {
            0 => String::new(),
            left => format!(", {left} left alone"),
        };
        let title = format!("{verb} turn {}: {} {done}{left}", self.turn.turn, count(self.steps.len(), "path"));
        let failed = self.conflicts.get(proposed.conflicts.len()..).unwrap_or_default();
        [vec![title], rows(failed, Some("failed"))].concat().join("\n")
    }
}

/// What a waiting command would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// Why it could not be run against an overlay. `paths` is then what its text puts at stake.
    pub not_run: Option<String>,
    pub paths: Vec<ChangedPath>,
    /// How many more there are.
    pub more: usize,
    pub exit_status: Option<i32>,
    pub timed_out: bool,
    /// The start and the end of what it printed.
    pub output: String,
}

impl Preview {
    pub fn text(&self) -> String {
        let title = match (&self.not_run, self.paths.is_empty()) {
            (Some(why), true) => {
                format!("Nothing was run: {why}. Its text names no file that it would delete or discard.")
            }
            (Some(why), false) => format!("Nothing was run: {why}. Going by its text, it would:"),
            (None, true) => "On a throwaway copy of the project, with no network, it changed nothing.".into(),
            (None, false) => "On a throwaway copy of the project, with no network, it would:".into(),
        };
        let ending = match self.exit_status {
            _ if self.timed_out => Some("It was stopped before it had finished, so it may do more.".into()),
            Some(status) if status != 0 => Some(format!("It failed there, with exit status {status}.")),
            _ => None,
        };
        let more = (self.more > 0).then(|| format!("  … and {} besides", self.more));
        let output = self.output.lines().map(|line| format!("  │ {}", inert_line(&clip(line, 200))));
        let caveat = "A preview is no guarantee: the real run can do something else.".to_owned();
        let lines = [title].into_iter().chain(rows(&self.paths, None)).chain(more).chain(ending).chain(output);
        lines.chain([caveat]).collect::<Vec<_>>().join("\n")
    }
}
