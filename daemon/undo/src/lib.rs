//! Checkpoints of a project, what each turn changed in it, and taking that back.
//!
//! A checkpoint is a tree of objects in wisp's home, in which content is stored once. git is never run, and nothing of
//! its own is written. One rule holds throughout: nothing is replaced or removed unless there is a copy of it.

mod authorship;
pub mod git_index;
mod history;
mod ignoring;
mod objects;
mod patch;
mod plan;
mod records;
mod restore;
mod scan;
mod sweep;
mod tree;
mod turn;

use std::collections::{HashSet, VecDeque};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use authorship::Claim;
pub use history::History;
use objects::{Digest, Objects, decode, encode};
use parking_lot::{Mutex, RwLock};
pub use records::Author;
use scan::{Purpose, Scan};
use serde::{Deserialize, Serialize};
pub use tree::Gap;
use tree::Node;
pub use turn::Turn;
use wisp_types::id;

/// How many projects' latest trees stay in memory.
const REMEMBERED_TREES: usize = 4;

/// What a checkpoint is of. Its paths are absolute, with no link in them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Project {
    pub root: PathBuf,
    /// Turns are numbered and listed under this folder: the repository's top, or else the root.
    pub name: PathBuf,
    pub git: Option<Git>,
    pub hidden: Vec<PathBuf>,
    pub max_file_bytes: u64,
    pub max_bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Git {
    pub work_tree: PathBuf,
    pub index: PathBuf,
    pub exclude: PathBuf,
}

/// Follows a scan that may take a while.
pub trait Watcher: Sync {
    /// A file of this size is about to be read. An error ends the scan.
    fn reading(&self, bytes: u64) -> io::Result<()>;
}

pub struct Unwatched;

impl Watcher for Unwatched {
    fn reading(&self, _: u64) -> io::Result<()> {
        Ok(())
    }
}

pub struct Checkpoints {
    folder: PathBuf,
    objects: Objects,
    records: records::Records,
    memo: ignoring::Memo,
    /// The most recently used first.
    trees: Mutex<VecDeque<Node>>,
    floor: Mutex<authorship::Floor>,
    /// The turns that may still add to their records.
    running: Mutex<HashSet<(PathBuf, u64)>>,
    /// Held for reading while there are objects that nothing on the disk names yet.
    sweeping: RwLock<()>,
    /// Held for reading from when an action leaves the floor until its file has gone.
    recovering: RwLock<()>,
    restoring: Mutex<()>,
    swept_bytes: AtomicU64,
}

impl Checkpoints {
    /// The folder is made by the first checkpoint, and can be deleted at any time.
    pub fn new(folder: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            objects: Objects { folder: folder.join("objects"), added_bytes: 0.into() },
            records: records::Records(folder.join("turns")),
            folder,
            memo: Default::default(),
            trees: Mutex::default(),
            floor: Mutex::default(),
            running: Mutex::default(),
            sweeping: RwLock::default(),
            recovering: RwLock::default(),
            restoring: Mutex::default(),
            swept_bytes: 0.into(),
        })
    }

    fn unfinished(&self) -> PathBuf {
        self.folder.join("unfinished")
    }

    fn latest(&self) -> PathBuf {
        self.folder.join("latest")
    }

    fn tree(&self, digest: Digest) -> Option<Node> {
        let known = self.trees.lock().iter().find(|tree| tree.folder().is_some_and(|it| it.digest == digest)).cloned();
        known.or_else(|| self.objects.folder(digest).ok())
    }

    /// It starts from `since`, or else from the project's latest tree.
    fn scan(
        &self,
        project: &Project,
        purpose: Purpose,
        since: Option<&Node>,
        watcher: &dyn Watcher,
    ) -> io::Result<Node> {
        let pointer = self.latest().join(&id::sha256(project.root.as_os_str().as_bytes())[..32]);
        let latest = std::fs::read(&pointer).ok().and_then(|bytes| decode::<Digest>(&bytes).ok());
        // What a tree names is not stored again, so it is no use once the store has been deleted.
        let is_stored = |tree: &Node| tree.folder().is_some_and(|top| self.objects.path(top.digest).exists());
        let last = since.cloned().or_else(|| self.tree(latest?)).filter(is_stored);
        let tree = Scan { project, objects: &self.objects, memo: &self.memo, purpose, watcher }.run(last.as_ref())?;
        let digest = tree.folder().map(|folder| folder.digest);
        if purpose != Purpose::Survey {
            let mut trees = self.trees.lock();
            trees.retain(|known| ![latest, digest].contains(&known.folder().map(|folder| folder.digest)));
            trees.truncate(REMEMBERED_TREES - 1);
            trees.push_front(tree.clone());
            drop(trees);
            if let Some(digest) = digest.filter(|_| digest != latest) {
                self.objects.publish(|draft| draft.write_all(&encode(&digest)?).map(|()| pointer))?;
            }
        }
        Ok(tree)
    }

    /// What a checkpoint would cover. Nothing is stored.
    pub fn survey(&self, project: &Project) -> io::Result<Survey> {
        self.scan(project, Purpose::Survey, None, &Unwatched).map(Survey)
    }
}

/// Paths are relative to the project's root.
pub struct Survey(Node);

impl Survey {
    /// What there would be no copy of, at, above or below a path.
    pub fn gaps(&self, path: &Path) -> Vec<(PathBuf, Gap)> {
        let ((node, depth), mut gaps) = (self.0.nearest(path), Vec::new());
        if node.leaf().is_some() || depth == path.iter().count() {
            node.walk(&mut path.iter().take(depth).collect(), &mut |path, node| {
                gaps.extend(node.leaf().and_then(|leaf| leaf.state.gap()).map(|gap| (path.into(), gap)));
            });
        }
        gaps
    }
}

/// Whether a scan failed because the project has more files than any checkpoint takes.
pub fn is_too_large(error: &io::Error) -> bool {
    error.kind() == scan::TOO_MANY_FILES
}
