//! Finding the git folders in a project that a later `git status` could read.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wisp_sandbox::{Access, Profile, Repository};
use wisp_undo::git_index;

/// How many folders are looked in, nearest the top first. Submodules are found wherever they are.
const MAX_FOLDERS: usize = 1500;
/// Large, and not where people run git.
const SKIPPED: [&str; 6] = ["node_modules", "target", ".venv", "venv", ".build", "__pycache__"];
const MAX_INDEX_BYTES: u64 = 256 << 20;

#[derive(Default)]
pub struct Found {
    pub git_folders: BTreeSet<PathBuf>,
    /// Folders that were seen but not looked in.
    pub unsearched: HashSet<PathBuf>,
}

/// Leaves out `unsearched`, so that what was there all along is never taken for new.
pub fn search(profile: &Profile, unsearched: &HashSet<PathBuf>) -> Found {
    let mut found = Found::default();
    let Some(project) = &profile.project else { return found };
    let top = Repository::around(project).map(|repository| repository.work_tree);
    let mut work_trees: Vec<_> = top.into_iter().collect();
    let mut queue = VecDeque::from([project.clone()]);
    for _ in 0..MAX_FOLDERS + unsearched.len().min(MAX_FOLDERS) {
        let Some(folder) = queue.pop_front() else { break };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.eq_ignore_ascii_case(".git") {
                work_trees.push(folder.clone());
            } else if name == "HEAD" {
                found.add(&folder, profile);
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !SKIPPED.iter().any(|skipped| name == *skipped)
            {
                queue.extend(Some(entry.path()).filter(|path| !unsearched.contains(path)));
            }
        }
    }
    found.unsearched = queue.into_iter().collect();
    let mut seen = HashSet::new();
    while let Some(work_tree) = work_trees.pop().filter(|_| seen.len() < MAX_FOLDERS) {
        let dot_git = work_tree.join(".git");
        let own = if dot_git.is_dir() { dot_git.canonicalize().ok() } else { Repository::follow(&dot_git) };
        let Some(own) = own.filter(|own| seen.insert(own.clone())) else { continue };
        found.add(&own, profile);
        work_trees
            .extend(git_index::files(&own).iter().flat_map(|index| submodules(index)).map(|path| work_tree.join(path)));
    }
    found
}

impl Found {
    /// Adds a git folder, with the one that it shares and those of its worktrees and submodules.
    fn add(&mut self, folder: &Path, profile: &Profile) {
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop().filter(|_| self.git_folders.len() < MAX_FOLDERS) {
            let children = |folder: &Path| {
                folder
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            };
            if folder.join("HEAD").symlink_metadata().is_err() {
                // A submodule's name can have slashes in it.
                pending.extend(
                    children(&folder)
                        .map(|entry| entry.path())
                        .filter(|path| path.iter().any(|name| name == "modules")),
                );
            } else if is_git_folder(&folder)
                && profile.access(&folder) == Access::Writable
                && self.git_folders.insert(folder.clone())
            {
                pending.extend(Repository::follow(&folder.join("commondir")));
                pending.extend(
                    ["worktrees", "modules"]
                        .iter()
                        .flat_map(|name| children(&folder.join(name)))
                        .map(|entry| entry.path()),
                );
            }
        }
    }
}

fn is_git_folder(folder: &Path) -> bool {
    folder.ends_with(".git")
        || folder.join("refs").exists() && folder.join("objects").exists()
        || folder.join("commondir").exists()
}

fn submodules(index: &Path) -> Vec<PathBuf> {
    let is_readable = index.metadata().is_ok_and(|file| file.is_file() && file.len() < MAX_INDEX_BYTES);
    let bytes = is_readable.then(|| fs::read(index).ok()).flatten().unwrap_or_default();
    let entries = git_index::entries(&bytes).into_iter().flatten();
    entries.filter(|entry| entry.is_submodule).map(|entry| OsStr::from_bytes(&entry.path).into()).collect()
}
