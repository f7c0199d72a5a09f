//! Reading and replacing a file by a path that was checked, though a command may be moving things meanwhile.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags, XattrFlags, fgetxattr, flistxattr, fsetxattr, openat, renameat, unlinkat};
use wisp_types::id;

use crate::paths::{open_regular, parent};
use crate::permit::Permit;

/// The largest file that is edited at all.
const MAX_BYTES: u64 = 16 << 20;
const MAX_HASHED_BYTES: u64 = 1 << 20;
/// Linux allows no longer a value, nor list of names.
const ATTRIBUTE_BYTES: usize = 64 << 10;

pub struct Replacement {
    /// With no symlink in it.
    pub path: PathBuf,
    /// What the edit was worked out from.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
    pub umask: u32,
}

/// A file that is to be edited: its content and metadata, or `None` if only its folder exists.
pub fn current(path: &Path) -> io::Result<Option<(Vec<u8>, std::fs::Metadata)>> {
    let file = match open_regular(path) {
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

/// It differs once the content does. A large file goes by its size and time.
pub fn fingerprint(file: &File) -> io::Result<String> {
    let metadata = file.metadata()?;
    if metadata.len() > MAX_HASHED_BYTES {
        return Ok(format!("{} {} {}", metadata.len(), metadata.mtime(), metadata.mtime_nsec()));
    }
    let mut bytes = vec![0; metadata.len() as usize];
    let length = file.read_at(&mut bytes, 0)?;
    Ok(id::sha256(&bytes[..length]))
}

/// Access lists are among them on Linux. One that only root may set is left out.
fn copy_attributes(from: &File, to: &File) {
    let (mut names, mut value) = (vec![0_u8; ATTRIBUTE_BYTES], vec![0_u8; ATTRIBUTE_BYTES]);
    let length = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        _ = fgetxattr(from, name, &mut value[..])
            .and_then(|length| fsetxattr(to, name, &value[..length], XattrFlags::empty()));
    }
}

/// Replaces the file in one step, keeping its mode, its attributes and, where it can, its owner.
///
/// A file with other hard links has to be written in place. Until that is on the disk, a whole copy is beside it.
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
            copy_attributes(&open_regular(&path)?, &draft);
        }
        draft.write_all(&after)?;
        draft.set_permissions(std::fs::Permissions::from_mode(
            metadata.as_ref().map_or(0o666 & !umask, |old| old.mode() & 0o777),
        ))?;
        draft.sync_all()?;
        if let Some(old) = metadata.as_ref().filter(|old| old.nlink() > 1) {
            let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(openat(&folder, name, flags, Mode::empty())?);
            if file.metadata()?.ino() != old.ino() {
                return Err(io::Error::other("it was replaced meanwhile, so nothing was written"));
            }
            let put = |bytes: &[u8]| {
                file.write_all_at(bytes, 0)
                    .and_then(|()| file.set_len(bytes.len() as u64))
                    .and_then(|()| file.sync_all())
            };
            put(&after).inspect_err(|_| _ = put(before.as_deref().unwrap_or_default()))?;
            return Ok(unlinkat(&folder, &draft_name, AtFlags::empty())?);
        }
        Ok(renameat(&folder, &draft_name, &folder, name)?)
    };
    fill().inspect_err(|_: &io::Error| _ = unlinkat(&folder, &draft_name, AtFlags::empty()))
}
