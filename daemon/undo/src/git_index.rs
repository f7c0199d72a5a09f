//! The paths that git tracks, read from its index without running git, which would run what its config names.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// Times, device, inode, mode, owner and size, before the object's name.
const STAT_BYTES: usize = 40;
const MODE_OFFSET: usize = 24;
const KIND_MASK: u32 = 0o170_000;
const GITLINK: u32 = 0o160_000;
const EXTENDED_FLAG: u16 = 0x4000;
const LENGTH_MASK: u16 = 0x0fff;
const MAX_PATH_BYTES: usize = 4096;
/// Version 4 shares the starts of paths, so a small file could stand for far more than this.
const MAX_TOTAL_BYTES: usize = 256 << 20;

pub struct Entry {
    pub path: Vec<u8>,
    /// It is a commit of another repository.
    pub is_submodule: bool,
}

/// The index, and the files beside it in which a split one keeps most of its entries.
pub fn files(git_folder: &Path) -> Vec<PathBuf> {
    let is_index = |entry: &DirEntry| {
        entry.file_name().to_str().is_some_and(|name| name == "index" || name.starts_with("sharedindex."))
    };
    git_folder.read_dir().into_iter().flatten().flatten().filter(is_index).map(|entry| entry.path()).collect()
}

/// `None` if it is no index of version 2 to 4. See gitformat-index(5).
pub fn entries(index: &[u8]) -> Option<Vec<Entry>> {
    // The index does not say whether objects are named by SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|name_bytes| read(index, name_bytes))
}

fn read(index: &[u8], name_bytes: usize) -> Option<Vec<Entry>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|version| (2..=4).contains(version))?;
    let (mut entries, mut room) = (Vec::<Entry>::new(), MAX_TOTAL_BYTES);
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + name_bytes..)?.first_chunk()?);
        let mut start = STAT_BYTES + name_bytes + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        let mut path = Vec::new();
        if version == 4 {
            let (dropped, width) = varint(rest.get(start..)?)?;
            let last = entries.last().map_or(&[][..], |entry| &entry.path);
            path.extend(&last[..last.len().checked_sub(dropped)?]);
            start += width;
        }
        let end = start + rest.get(start..)?.iter().position(|byte| *byte == 0)?;
        path.extend(&rest[start..end]);
        if path.len() > MAX_PATH_BYTES || path.len().min(LENGTH_MASK.into()) != usize::from(flags & LENGTH_MASK) {
            return None;
        }
        room = room.checked_sub(path.len())?;
        let mode = u32::from_be_bytes(*rest.get(MODE_OFFSET..)?.first_chunk()?);
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        entries.push(Entry { path, is_submodule: mode & KIND_MASK == GITLINK });
    }
    Some(entries)
}

/// git's offset encoding, and how many bytes it took.
fn varint(bytes: &[u8]) -> Option<(usize, usize)> {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(3).enumerate() {
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some((value, index + 1));
        }
        value = (value + 1) << 7;
    }
    None
}
