//! Opening and replacing a file by a path that was checked, though a command may be moving things meanwhile.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use wisp_types::id;

use crate::permit::Permit;

/// The largest file that is edited at all.
const MAX_BYTES: u64 = 16 << 20;

pub struct Replacement {
    /// With no symlink in it.
    pub path: PathBuf,
    /// What the edit was worked out from.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
    pub umask: u32,
}

/// The folder that `path` is in, reached without following any link, and the name within it.
fn parent(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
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
pub fn open(path: &Path) -> io::Result<File> {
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

/// A file that is to be edited: its content and metadata, or `None` if only its folder exists.
pub fn current(path: &Path) -> io::Result<Option<(Vec<u8>, std::fs::Metadata)>> {
    let file = match open(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) => {
            return parent(path)
                .map(|_| None)
                .map_err(|_| io::Error::other("its folder does not exist; make it with mkdir -p"));
        }
        Ok(file) => file,
    };
    let (metadata, mut bytes) = (file.metadata()?, Vec::new());
    if metadata.mode() & 0o200 == 0 {
        return Err(io::Error::other("it is read-only"));
    }
    if metadata.len() > MAX_BYTES || file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB; use a command"));
    }
    Ok(Some((bytes, metadata)))
}

/// Replaces the file in one step, keeping its mode and, where it can, its owner.
pub fn write(permit: Permit<Replacement>) -> io::Result<()> {
    let Replacement { path, before, after, umask } = permit.redeem();
    let (now, metadata) = current(&path)?.unzip();
    if now != before {
        return Err(io::Error::other("it changed while the edit was waiting, so nothing was written; read it again"));
    }
    let (folder, name) = parent(&path)?;
    let draft_name = format!(".wisp-edit-{}", id::random(8));
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut draft = File::from(openat(&folder, &draft_name, flags, Mode::RUSR | Mode::WUSR)?);
    let mut fill = || {
        if let Some(old) = &metadata {
            _ = std::os::unix::fs::fchown(&draft, Some(old.uid()), Some(old.gid()));
        }
        draft.write_all(&after)?;
        draft.set_permissions(std::fs::Permissions::from_mode(
            metadata.as_ref().map_or(0o666 & !umask, |old| old.mode() & 0o777),
        ))?;
        draft.sync_all()?;
        Ok(renameat(&folder, &draft_name, &folder, name)?)
    };
    fill().inspect_err(|_: &io::Error| _ = unlinkat(&folder, &draft_name, AtFlags::empty()))
}
