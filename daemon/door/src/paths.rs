//! Paths that a command may be changing meanwhile.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use rustix::fs::{Mode, OFlags, openat};

/// The path with every symlink resolved in as much of it as exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)));
    resolved.map_or_else(|| path.into(), |(real, rest)| real.components().chain(rest.components()).collect())
}

/// The folder that `path` is in, reached without following any link, and the name within it.
pub fn parent(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    #[cfg(target_os = "linux")]
    const SEARCH: OFlags = OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    const SEARCH: OFlags = OFlags::RDONLY;
    let flags = SEARCH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or_else(|| io::Error::other("it names no file"))?;
    let root = rustix::fs::open("/", flags, Mode::empty())?;
    Ok((folder.iter().skip(1).try_fold(root, |above, name| openat(above, name, flags, Mode::empty()))?, name))
}

/// A regular file. Opening does not wait, as it would for a pipe.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let is_regular = |entry: std::fs::Metadata| match entry {
        _ if entry.is_file() => Ok(()),
        _ if entry.is_dir() => Err(io::Error::other("it is a folder; list it with ls")),
        _ => Err(io::Error::other("it is not a regular file")),
    };
    is_regular(path.symlink_metadata()?)?;
    let (folder, name) = parent(path)?;
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(openat(folder, name, flags, Mode::empty())?);
    is_regular(file.metadata()?).map(|()| file)
}

/// What a word matches from `folder`, as the shell would have it. `entries` is how many names may still be looked at.
pub fn matches(folder: &Path, word: &str, options: MatchOptions, entries: &mut usize) -> Result<Vec<PathBuf>, String> {
    let mut found = vec![folder.to_owned()];
    for name in Path::new(word).iter().filter_map(|name| name.to_str()) {
        let Some(pattern) = name.contains(['*', '?', '[']).then(|| glob::Pattern::new(name).ok()).flatten() else {
            found.iter_mut().for_each(|path| path.push(name));
            continue;
        };
        let listed = found.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let listed: Vec<_> = listed.take(*entries + 1).map(|entry| entry.path()).collect();
        *entries = entries.checked_sub(listed.len()).ok_or("its wildcards reach too many files")?;
        let fits = |path: &PathBuf| {
            path.file_name().is_some_and(|name| pattern.matches_with(&name.to_string_lossy(), options))
        };
        found = listed.into_iter().filter(fits).collect();
    }
    Ok(found)
}

/// Removes a folder, whatever modes a command left in it.
pub fn discard(top: &Path) {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        if folder.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            pending.extend(folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
    _ = fs::remove_dir_all(top);
}
