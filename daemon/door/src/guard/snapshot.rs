//! The files that are guarded, as they are at one moment.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::git_config;
use crate::paths::real_path;

/// A larger file cannot be put back, though a change to it is still noticed.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SETTINGS_FILES: usize = 256;

#[derive(Clone, PartialEq)]
pub enum Content {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, unreadable or not a file: known by its inode and the time it last changed.
    Opaque(u64, i64, i64),
}

/// The guarded files of one folder, by their paths within it.
pub type Files = BTreeMap<PathBuf, Content>;

pub fn inode(path: &Path) -> u64 {
    path.metadata().map_or(0, |folder| folder.ino())
}

pub fn content(path: &Path) -> Option<Content> {
    let entry = path.symlink_metadata().ok()?;
    let read = || {
        let mut bytes = Vec::new();
        fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)).ok()?;
        Some(Content::File { bytes, mode: entry.mode() & 0o7777 })
    };
    let known = match entry.is_symlink() {
        true => path.read_link().ok().map(Content::Link),
        false => (entry.is_file() && entry.len() <= MAX_FILE_BYTES).then(read).flatten(),
    };
    known.or(Some(Content::Opaque(entry.ino(), entry.ctime(), entry.ctime_nsec())))
}

fn read_all(folder: &Path, names: impl Iterator<Item = PathBuf>) -> Files {
    names.filter_map(|name| Some((name.clone(), content(&folder.join(name))?))).collect()
}

pub fn git_files(folder: &Path) -> Files {
    let hooks = folder.join("hooks");
    // git can run a hook from a folder that cannot be listed.
    let listing = hooks.symlink_metadata().is_ok_and(|entry| entry.is_dir()).then(|| hooks.read_dir().ok()).flatten();
    let hooks: Vec<_> = match listing {
        Some(listing) => listing.flatten().map(|entry| Path::new("hooks").join(entry.file_name())).collect(),
        None => vec!["hooks".into()],
    };
    // git runs no hook whose name has a dot, such as its own samples.
    let hooks = hooks.into_iter().filter(|name| name.extension().is_none());
    read_all(folder, ["config", "config.worktree", "commondir"].map(PathBuf::from).into_iter().chain(hooks))
}

/// Included config, and the one hook that `git status` runs where hooks are kept among the project's own files.
pub fn pointed_to(folder: &Path) -> Vec<(PathBuf, bool)> {
    let config = if let Some(Content::File { bytes, .. }) = content(&folder.join("config")) {
        String::from_utf8_lossy(&bytes).into_owned()
    } else {
        String::new()
    };
    let included = ["include", "includeif"]
        .into_iter()
        .flat_map(|section| git_config::values(&config, section, "path"))
        .map(|path| (folder.join(path), true));
    let configured =
        git_config::values(&config, "core", "hookspath").into_iter().map(|path| folder.with_file_name("").join(path));
    let hooks = configured
        .chain(Some(folder.join("hooks")).filter(|hooks| hooks.is_symlink()))
        .map(|hooks| (hooks.join("post-index-change"), false));
    included.chain(hooks).map(|(path, is_config)| (real_path(&path), is_config)).collect()
}

pub fn settings_files(project: &Path) -> Option<Files> {
    project.join(".wisp").symlink_metadata().ok()?;
    let (mut pending, mut names) = (vec![PathBuf::from(".wisp")], Vec::new());
    while let Some(name) = pending.pop().filter(|_| names.len() < MAX_SETTINGS_FILES) {
        match project.join(&name).symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            true => pending.extend(
                project
                    .join(&name)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| name.join(entry.file_name())),
            ),
            false => names.push(name),
        }
    }
    Some(read_all(project, names.into_iter()))
}
