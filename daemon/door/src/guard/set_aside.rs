//! Putting a guarded file back as it was.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use wisp_store::write_private;
use wisp_types::event::SetAside;
use wisp_types::id;

use super::snapshot::Content;

/// Keeps what was taken back for the person.
pub struct Keeper {
    pub folder: PathBuf,
    pub events: Vec<SetAside>,
}

impl Keeper {
    pub fn put_back(&mut self, path: &Path, now: Option<&Content>, restored: Option<&Content>, mut what: String) {
        let kept_at = self.folder.join(id::random(8)).join(path.file_name().unwrap_or_default());
        let is_kept = matches!(now, Some(Content::File { bytes, .. }) if write_private(&kept_at, bytes).is_ok());
        if let Err(error) = replace(path, now, restored) {
            what = format!(
                "WARNING: it was changed so that it could run code, and could not be put back ({error}); check it \
                    before you run git"
            );
        }
        self.events.push(SetAside { path: path.into(), what, kept_at: is_kept.then_some(kept_at) });
    }
}

fn replace(path: &Path, now: Option<&Content>, restored: Option<&Content>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // The command may have left a link on the way, or closed the folder, to stop this.
    if folder.canonicalize()? != folder {
        return Err(io::Error::other("a link is in the way"));
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(folder.metadata()?.mode() | 0o700))?;
    match now {
        // What cannot be copied is not deleted either, only renamed to something that git ignores.
        Some(Content::Opaque(..)) => {
            fs::rename(path, path.with_added_extension(format!("set-aside-{}", id::random(4))))?
        }
        Some(_) if !matches!(restored, Some(Content::File { .. })) => fs::remove_file(path)?,
        _ => {}
    }
    match restored {
        None | Some(Content::Opaque(..)) => Ok(()),
        Some(Content::Link(target)) => std::os::unix::fs::symlink(target, path),
        Some(Content::File { bytes, mode }) => {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(bytes)?;
            draft.as_file().set_permissions(fs::Permissions::from_mode(*mode))?;
            Ok(draft.persist(path).map(drop)?)
        }
    }
}
