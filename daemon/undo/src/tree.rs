//! A project as a checkpoint has it, and what differs between two of them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::objects::Digest;

/// Why there is no copy of something.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    Ignored,
    Git,
    Hidden,
    OtherDisk,
    Special,
    TooDeep,
    Unreadable,
    TooLarge,
    NoRoom,
}

impl Gap {
    /// Whether a person would expect undo to cover it, and so must be told that it does not.
    pub fn is_surprising(self) -> bool {
        matches!(self, Self::Unreadable | Self::TooLarge | Self::NoRoom)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Ignored => "ignored, or build output",
            Self::Git => "git history",
            Self::Hidden => "hidden from commands",
            Self::OtherDisk => "on another disk",
            Self::Special => "not a regular file",
            Self::TooDeep => "nested too deep",
            Self::Unreadable => "unreadable",
            Self::TooLarge => "larger than undo.maxFileBytes",
            Self::NoRoom => "past undo.maxProjectBytes",
        }
    }
}

/// All that undo knows of one path.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    File { mode: u32, content: Digest },
    Link(OsString),
    Folder { mode: u32 },
    Unkept(Gap),
}

impl State {
    pub fn content(&self) -> Option<Digest> {
        if let Self::File { content, .. } = self { Some(*content) } else { None }
    }

    pub fn gap(&self) -> Option<Gap> {
        if let Self::Unkept(gap) = self { Some(*gap) } else { None }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// What tells, without reading it, that a file or a listing is as it was. Times are in nanoseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub fn of(stat: &rustix::fs::Stat) -> Self {
        let time = |seconds: i64, nanoseconds: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanoseconds);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// Whether a write after `now` would give another stamp. A disk's clock ticks every few milliseconds, or, if it
    /// counts in whole seconds, every two.
    pub fn is_settled(&self, now: i64) -> bool {
        now.saturating_sub(self.changed) > if self.changed % 10_000_000 == 0 { 2_500_000_000 } else { 25_000_000 }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leaf {
    pub state: State,
    /// A folder that is left out has none: what happens within it is not followed.
    pub stamp: Option<Stamp>,
    pub is_settled: bool,
}

/// On the disk a folder is named by its digest.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Node<Below = Arc<Folder>> {
    Leaf(Leaf),
    Folder(Below),
}

#[derive(Debug, Clone)]
pub struct Folder {
    /// Of its stored form. A survey stores nothing, and leaves it zero.
    pub digest: Digest,
    pub mode: u32,
    /// `None` if its listing must be read again.
    pub stamp: Option<Stamp>,
    /// By name.
    pub entries: Vec<(OsString, Node)>,
    pub kept_bytes: u64,
}

impl Node {
    pub fn state(&self) -> State {
        match self {
            Self::Leaf(leaf) => leaf.state.clone(),
            Self::Folder(folder) => State::Folder { mode: folder.mode },
        }
    }

    pub fn folder(&self) -> Option<&Arc<Folder>> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    pub fn leaf(&self) -> Option<&Leaf> {
        if let Self::Leaf(leaf) = self { Some(leaf) } else { None }
    }

    pub fn kept_bytes(&self) -> u64 {
        match self {
            Self::Leaf(Leaf { state: State::File { .. }, stamp: Some(stamp), .. }) => stamp.size,
            Self::Leaf(_) => 0,
            Self::Folder(folder) => folder.kept_bytes,
        }
    }

    /// What is at a relative path, or else the nearest thing above it, and how many names of the path that covers.
    pub fn nearest(&self, path: &Path) -> (&Self, usize) {
        let mut found = (self, 0);
        for name in path {
            let Some(below) = found.0.folder().and_then(|folder| folder.get(name)) else { break };
            found = (below, found.1 + 1);
        }
        found
    }

    pub fn at(&self, path: &Path) -> Option<&Self> {
        let (node, depth) = self.nearest(path);
        (depth == path.iter().count()).then_some(node)
    }

    /// Shows `visit` this and everything below it, each folder before what is in it.
    pub fn walk(&self, path: &mut PathBuf, visit: &mut impl FnMut(&Path, &Self)) {
        visit(path, self);
        for (name, node) in self.folder().into_iter().flat_map(|folder| &folder.entries) {
            path.push(name);
            node.walk(path, visit);
            path.pop();
        }
    }
}

impl Folder {
    pub fn get(&self, name: &OsStr) -> Option<&Node> {
        let index = self.entries.binary_search_by(|(known, _)| known.as_os_str().cmp(name)).ok()?;
        self.entries.get(index).map(|(_, node)| node)
    }
}

/// A path, as it was and as it became.
pub type Difference = (PathBuf, Option<State>, Option<State>);

/// In the order of their paths.
pub fn differences(before: &Node, after: &Node) -> Vec<Difference> {
    let mut found = Vec::new();
    compare(Path::new(""), Some(before), Some(after), &mut found);
    found
}

fn compare(path: &Path, before: Option<&Node>, after: Option<&Node>, found: &mut Vec<Difference>) {
    let [old, new] = [before, after].map(|node| node.and_then(Node::folder));
    let [stamp_before, stamp_after] = [before, after].map(|node| node.and_then(Node::leaf).and_then(|it| it.stamp));
    let (was, is) = (before.map(Node::state), after.map(Node::state));
    let is_news = match (was.as_ref().map(State::gap), is.as_ref().map(State::gap)) {
        _ if old.zip(new).is_some_and(|(old, new)| Arc::ptr_eq(old, new)) => return,
        // What has only come into view was there before.
        (Some(Some(gap)), Some(_)) if !gap.is_surprising() || stamp_before == stamp_after => return,
        (None, Some(Some(gap))) => gap.is_surprising(),
        (Some(Some(gap)), _) => gap != Gap::Special,
        _ => was != is,
    };
    if is_news {
        found.push((path.into(), was, is));
    }
    let entries = old.into_iter().chain(new).flat_map(|folder| &folder.entries);
    for name in entries.map(|(name, _)| name).collect::<BTreeSet<_>>() {
        let [before, after] = [old, new].map(|folder| folder.and_then(|folder| folder.get(name)));
        if before.and_then(Node::leaf).is_none_or(|leaf| Some(leaf) != after.and_then(Node::leaf)) {
            compare(&path.join(name), before, after, found);
        }
    }
}
