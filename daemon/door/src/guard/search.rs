//! Finding the git folders in a project that a later `git status` could read.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use wisp_sandbox::{Access, Profile, Repository};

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
        // A split index keeps most of its entries in files beside it.
        let is_index = |entry: &fs::DirEntry| {
            entry.file_name() == "index" || entry.file_name().as_bytes().starts_with(b"sharedindex.")
        };
        let indexes = own.read_dir().into_iter().flatten().flatten().filter(is_index);
        work_trees.extend(indexes.flat_map(|index| submodules(&index.path())).map(|path| work_tree.join(path)));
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
    // The index does not say whether its hashes are SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|hash_bytes| gitlinks(&bytes, hash_bytes)).unwrap_or_default()
}

/// The paths of an index's entries that are commits of other repositories. See gitformat-index(5).
fn gitlinks(index: &[u8], hash_bytes: usize) -> Option<Vec<PathBuf>> {
    const GITLINK: u32 = 0o160_000;
    const EXTENDED: u16 = 0x4000;
    const NAME_LENGTH: u16 = 0xfff;
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let (version, count) = (index.starts_with(b"DIRC").then(|| number(4))??, number(8)?);
    let (mut start, mut path, mut found) = (12, Vec::new(), Vec::new());
    for _ in 0..count {
        let flags = u16::from_be_bytes(*index.get(start + 40 + hash_bytes..)?.first_chunk()?);
        let mut at = start + 42 + hash_bytes + if flags & EXTENDED == 0 { 0 } else { 2 };
        let mut dropped = path.len();
        if version == 4 {
            // How much of the previous path to drop, in git's offset encoding.
            dropped = usize::from(index.get(at)? & 0x7f);
            while index.get(at)? & 0x80 != 0 {
                at += 1;
                dropped = dropped.checked_add(1)?.checked_mul(128)? + usize::from(index.get(at)? & 0x7f);
            }
            at += 1;
        }
        let rest = index.get(at..)?;
        let name = &rest[..rest.iter().position(|&byte| byte == 0)?];
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(name);
        if path.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH) {
            return None;
        }
        if number(start + 24)? & 0o170_000 == GITLINK {
            found.push(OsStr::from_bytes(&path).into());
        }
        let length = at + name.len() + 1 - start;
        start += if version == 4 { length } else { length.next_multiple_of(8) };
    }
    Some(found)
}
