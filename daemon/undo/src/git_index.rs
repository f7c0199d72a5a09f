//! The paths that git tracks, read from its index without running git, which would run what its config names.

/// Times, device, inode, mode, owner and size, before the object's name.
const STAT_BYTES: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;
const LENGTH_MASK: u16 = 0x0fff;
const MAX_PATH_BYTES: usize = 4096;

/// In order. `None` if it is no index of version 2 to 4.
pub fn tracked_paths(index: &[u8]) -> Option<Vec<Vec<u8>>> {
    // The index does not say whether objects are named by SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|name_bytes| read(index, name_bytes))
}

fn read(index: &[u8], name_bytes: usize) -> Option<Vec<Vec<u8>>> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let version = Some(u32::from_be_bytes(*version)).filter(|version| (2..=4).contains(version))?;
    let mut paths: Vec<Vec<u8>> = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + name_bytes..)?.first_chunk()?);
        let mut start = STAT_BYTES + name_bytes + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        let mut path = Vec::new();
        if version == 4 {
            let (dropped, width) = varint(rest.get(start..)?)?;
            let last = paths.last().map_or(&[][..], Vec::as_slice);
            path.extend(&last[..last.len().checked_sub(dropped)?]);
            start += width;
        }
        let end = start + rest.get(start..)?.iter().position(|byte| *byte == 0)?;
        path.extend(&rest[start..end]);
        if path.len() > MAX_PATH_BYTES || path.len().min(LENGTH_MASK.into()) != usize::from(flags & LENGTH_MASK) {
            return None;
        }
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
        paths.push(path);
    }
    paths.sort();
    Some(paths)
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
