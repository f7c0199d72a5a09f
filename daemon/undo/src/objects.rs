//! Content and folders, each stored once under its SHA-256, and the small files that name them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wisp_store::{create_private, create_private_folder};
use wisp_types::id;

use crate::tree::{Folder, Node, Stamp};

/// What every file here starts with, but for content.
const FORMAT: &[u8] = b"wisp-checkpoint 1\n";
/// The least that a file takes on a disk.
pub const BLOCK_BYTES: u64 = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

type StoredFolder = (u32, Option<Stamp>, Vec<(OsString, Node<Digest>)>);

pub fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_extend(value, FORMAT.to_vec()).map_err(io::Error::other)
}

/// Whatever follows the value is left unread.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    let bytes = bytes.strip_prefix(FORMAT).ok_or_else(|| io::Error::other("it is in another release's format"))?;
    postcard::take_from_bytes(bytes).map(|(value, _)| value).map_err(|_| io::Error::other("it is damaged"))
}

/// Gives the digest of what was copied.
pub fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<Digest> {
    let (mut digest, mut buffer) = (Sha256::new(), [0; 32 << 10]);
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(Digest(digest.finalize().into())),
            length => to.write_all(&buffer[..length]).map(|()| digest.update(&buffer[..length]))?,
        }
    }
}

pub struct Objects {
    pub folder: PathBuf,
    /// Since the last sweep.
    pub added_bytes: AtomicU64,
}

impl Objects {
    pub fn path(&self, digest: Digest) -> PathBuf {
        let name = hex::encode(digest.0);
        self.folder.join(&name[..2]).join(&name[2..])
    }

    /// Writes a file, which gets the path that `fill` gives once it is whole.
    pub fn publish(&self, fill: impl FnOnce(&mut File) -> io::Result<PathBuf>) -> io::Result<()> {
        let draft = self.folder.join("drafts").join(id::random(16));
        let create = || File::options().write(true).create_new(true).open(&draft);
        let publishing = || {
            let path = fill(&mut create().or_else(|_| create_private(&draft))?)?;
            fs::rename(&draft, &path)
                .or_else(|_| path.parent().map_or(Ok(()), create_private_folder).and(fs::rename(&draft, &path)))
        };
        publishing().inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// Takes the first `size` bytes, so that a file which keeps growing has an end.
    pub fn put(&self, mut content: impl Read + Seek, size: u64) -> io::Result<Digest> {
        let mut digest = copy(content.by_ref().take(size), io::sink())?;
        // A power cut can leave one that is too short.
        if !self.path(digest).metadata().is_ok_and(|kept| kept.len() == size) {
            content.rewind()?;
            self.publish(|draft| {
                digest = copy(content.take(size), draft)?;
                Ok(self.path(digest))
            })?;
            self.added_bytes.fetch_add(size.max(BLOCK_BYTES), Ordering::Relaxed);
        }
        Ok(digest)
    }

    /// Fails if the copy is missing or damaged.
    pub fn copy_out(&self, digest: Digest, to: impl Write) -> io::Result<()> {
        let kept = File::open(self.path(digest)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("wisp's copy of it has gone"),
            _ => error,
        })?;
        if copy(kept, to)? == digest { Ok(()) } else { Err(io::Error::other("wisp's copy of it is damaged")) }
    }

    pub fn put_folder(&self, folder: &Folder) -> io::Result<Digest> {
        let stored = |node: &Node| match node {
            Node::Leaf(leaf) => Node::Leaf(leaf.clone()),
            Node::Folder(below) => Node::Folder(below.digest),
        };
        let entries: Vec<_> = folder.entries.iter().map(|(name, node)| (name, stored(node))).collect();
        let bytes = encode(&(folder.mode, folder.stamp, entries))?;
        self.put(io::Cursor::new(&bytes), bytes.len() as u64)
    }

    pub fn folder(&self, digest: Digest) -> io::Result<Node> {
        let mut bytes = Vec::new();
        self.copy_out(digest, &mut bytes)?;
        let (mode, stamp, stored): StoredFolder = decode(&bytes)?;
        let load = |(name, node)| match node {
            Node::Leaf(leaf) => Ok((name, Node::Leaf(leaf))),
            Node::Folder(below) => self.folder(below).map(|node| (name, node)),
        };
        let entries = stored.into_iter().map(load).collect::<io::Result<Vec<_>>>()?;
        let kept_bytes = entries.iter().map(|(_, node)| node.kept_bytes()).sum();
        Ok(Node::Folder(Arc::new(Folder { digest, mode, stamp, entries, kept_bytes })))
    }
}

/// The paths in a folder, which need not exist.
pub fn listing(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
