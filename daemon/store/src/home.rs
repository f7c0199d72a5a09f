//! wisp's home, and files in it that only their owner can read.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

#[derive(Debug, Clone)]
pub struct Home {
    path: Arc<Path>,
    keeper: Option<Arc<Path>>,
}

impl Home {
    /// Makes the folder if need be, and closes it to everyone else.
    pub fn open(path: &Path) -> io::Result<Self> {
        create_private_folder(path)?;
        if path.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::Error::other("it belongs to another user; set WISP_HOME to a folder of your own"));
        }
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        Ok(Self { path: path.canonicalize()?.into(), keeper: None })
    }

    /// Its databases will be opened by `PROGRAM store PATH`, and not in this process.
    pub fn kept_by(self, program: &Path) -> Self {
        Self { keeper: Some(program.into()), ..self }
    }

    pub(crate) fn keeper(&self) -> Option<&Path> {
        self.keeper.as_deref()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn config(&self) -> PathBuf {
        self.path.join("config.json")
    }

    pub fn approvals(&self) -> PathBuf {
        self.path.join("approvals.json")
    }

    pub fn facts(&self) -> PathBuf {
        self.path.join("facts.json")
    }

    pub fn trust(&self) -> PathBuf {
        self.path.join("trust.json")
    }

    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// A sled database.
    pub fn store(&self, name: &str) -> PathBuf {
        self.path.join("store").join(name)
    }

    pub fn output(&self) -> PathBuf {
        self.path.join("output")
    }

    pub fn contexts(&self) -> PathBuf {
        self.path.join("context")
    }

    pub fn checkpoints(&self) -> PathBuf {
        self.path.join("checkpoints")
    }

    /// The overlays of the previews that are running.
    pub fn previews(&self) -> PathBuf {
        self.path.join("cache/previews")
    }

    pub fn set_aside(&self) -> PathBuf {
        self.path.join("set-aside")
    }

    pub fn models(&self) -> PathBuf {
        self.path.join("models")
    }

    /// What the engine has read of the instructions. It can be deleted at any time.
    pub fn engine_cache(&self) -> PathBuf {
        self.path.join("cache/engine")
    }

    pub fn classifiers(&self) -> PathBuf {
        self.path.join("classifiers/risk")
    }
}

/// A text file that people edit, or `None` if there is none. A link is followed, and a pipe is not waited for.
pub fn read_text(path: &Path, most_bytes: u64) -> io::Result<Option<String>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let (file, mut bytes) = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(rustix::io::Errno::NOENT) => return Ok(None),
        opened => (File::from(opened?), Vec::new()),
    };
    if file.metadata()?.file_type().is_fifo() {
        return Err(io::Error::other("it is a pipe, and not a file"));
    }
    if file.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 > most_bytes {
        return Err(io::Error::other(format!("it is larger than {} MiB", most_bytes >> 20)));
    }
    Ok(Some(wisp_types::encoding::decode(&bytes)))
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// An empty file, with the folders above it.
pub fn create_private(path: &Path) -> io::Result<File> {
    path.parent().map(create_private_folder).transpose()?;
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Replaces a file so that a crash leaves the old content or the new. A symlink, as to a dotfiles folder, is kept.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_folder(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    draft.persist(&path)?;
    File::open(folder)?.sync_all()
}
