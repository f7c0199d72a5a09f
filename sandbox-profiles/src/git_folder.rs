//! Finding a folder's git repository without running git, which would run what its config names.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    pub work_tree: PathBuf,
    /// The folder with the objects, config and hooks, which all worktrees share.
    pub common: PathBuf,
}

impl Repository {
    /// The repository around `directory`. Its `.git` file could say anything, so it counts only if the folder that
    /// it names agrees.
    pub fn around(directory: &Path) -> Option<Self> {
        let (work_tree, entry) =
            directory.ancestors().find_map(|folder| Some((folder, folder.join(".git").symlink_metadata().ok()?)))?;
        let dot_git = work_tree.join(".git");
        if entry.is_dir() {
            return Some(Self { work_tree: work_tree.into(), common: dot_git });
        }
        let own = Self::follow(&dot_git)?;
        let is_worktree = Self::follow(&own.join("gitdir")).is_some_and(|back| back == dot_git)
            && own.parent()?.ends_with("worktrees");
        let is_submodule = work_tree.ancestors().skip(1).any(|above| own.starts_with(above.join(".git/modules")));
        let common = if is_worktree { own.parent()?.parent()? } else { own.as_path() };
        let is_repository = common.join("HEAD").is_file() && common.join("objects").is_dir();
        (is_repository && (is_worktree || is_submodule))
            .then(|| Self { work_tree: work_tree.into(), common: common.into() })
    }

    /// Where a `.git`, `gitdir` or `commondir` file points.
    pub fn follow(pointer: &Path) -> Option<PathBuf> {
        // A pipe of that name would block the read.
        pointer.is_file().then_some(())?;
        let mut text = String::new();
        fs::File::open(pointer).ok()?.take(4096).read_to_string(&mut text).ok()?;
        let target = text.strip_prefix("gitdir: ").unwrap_or(&text).trim_end_matches(['\r', '\n']);
        pointer.parent()?.join(target).canonicalize().ok()
    }

    /// The folder that stands for the repository with all its worktrees.
    pub fn identity(&self) -> &Path {
        self.common.parent().filter(|_| self.common.ends_with(".git")).unwrap_or(&self.common)
    }
}
