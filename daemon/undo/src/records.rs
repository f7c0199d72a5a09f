//! What each turn changed: a file for each, numbered within its project.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wisp_store::write_private;
use wisp_types::changes::{ChangeKind, ChangedPath, Direction, Extent, ListedTurn};
use wisp_types::id;

use crate::Project;
use crate::objects::{decode, encode, listing};
use crate::tree::State;

/// More than any head takes.
const HEAD_BYTES: u64 = 256 << 10;

/// Why a change may not be the turn's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    Overlap,
    Reader,
    Crash,
}

impl Doubt {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Overlap => "another session was at work too, and it may be theirs",
            Self::Reader => "it changed during a command that only reads, and may be yours",
            Self::Crash => "the daemon stopped during the command, and it may have changed later",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// Below the project's root.
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
    pub doubt: Option<Doubt>,
    /// Added and removed.
    pub lines: (u64, u64),
}

/// serde's own form takes only paths that are UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

/// A folder's path ends in a slash.
pub fn shown(path: &Path, from: Option<&State>, to: Option<&State>) -> ChangedPath {
    let slash = if to.or(from).is_some_and(State::is_folder) { "/" } else { "" };
    let name = if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy() };
    ChangedPath::new(format!("{name}{slash}"), ChangeKind::between(from.is_some(), to.is_some()))
}

impl Change {
    pub fn shown(&self) -> ChangedPath {
        let gap = self.before.iter().chain(&self.after).find_map(State::gap);
        let lost = gap.map(|gap| format!("cannot be undone: {}", gap.reason()));
        ChangedPath {
            added: self.lines.0,
            removed: self.lines.1,
            note: lost.or(self.doubt.map(|doubt| doubt.reason().into())),
            ..shown(&self.path, self.before.as_ref(), self.after.as_ref())
        }
    }
}

/// Whose turn it was.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Author {
    pub client: String,
    pub thread: String,
    /// The start of its prompt or line.
    pub title: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub number: u64,
    pub project: Project,
    pub author: Author,
    pub at: Timestamp,
    pub undone_at: Option<Timestamp>,
    /// Set while files are being put back, and so still set if the daemon died then.
    pub under_way: Option<Direction>,
    pub files: usize,
    pub folders: usize,
    pub lines: (u64, u64),
}

impl Head {
    pub fn listed(&self) -> ListedTurn {
        let (Author { client, thread, title }, (added, removed)) = (self.author.clone(), self.lines);
        ListedTurn {
            turn: self.number,
            at: self.at,
            client,
            thread,
            title,
            directory: self.project.root.clone(),
            undone: self.undone_at.is_some(),
            extent: Extent { files: self.files, folders: self.folders, added, removed },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub head: Head,
    /// In the order of their paths.
    pub changes: Vec<Change>,
}

pub struct Records(pub PathBuf);

impl Records {
    pub fn folder(&self, project: &Path) -> PathBuf {
        self.0.join(&id::sha256(project.as_os_str().as_bytes())[..32])
    }

    pub fn path(&self, project: &Path, number: u64) -> PathBuf {
        self.folder(project).join(number.to_string())
    }

    /// The newest first.
    pub fn numbers(&self, project: &Path) -> Vec<u64> {
        let mut numbers: Vec<u64> =
            listing(&self.folder(project)).filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect();
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        numbers
    }

    /// The newest first. One that cannot be read is passed over here, and explained to whoever names it.
    pub fn heads(&self, project: &Path) -> impl Iterator<Item = Head> {
        self.numbers(project).into_iter().filter_map(move |number| {
            let mut bytes = Vec::new();
            File::open(self.path(project, number)).ok()?.take(HEAD_BYTES).read_to_end(&mut bytes).ok()?;
            decode(&bytes).ok()
        })
    }

    pub fn load(&self, project: &Path, number: u64) -> io::Result<Record> {
        decode(&fs::read(self.path(project, number))?)
    }

    /// A turn that has put everything back by itself leaves no record.
    pub fn save(&self, Record { head, changes }: &mut Record) -> io::Result<()> {
        let path = self.path(&head.project.name, head.number);
        if changes.is_empty() {
            return fs::remove_file(path).or(Ok(()));
        }
        let is_folder = |change: &&Change| change.before.iter().chain(&change.after).all(State::is_folder);
        head.folders = changes.iter().filter(is_folder).count();
        head.files = changes.len() - head.folders;
        head.lines = changes.iter().fold((0, 0), |sum, it| (sum.0 + it.lines.0, sum.1 + it.lines.1));
        write_private(&path, &encode(&(&head, &changes))?)
    }
}
