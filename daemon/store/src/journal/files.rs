//! The journal's files: `audit.jsonl`, its numbered predecessors, and the head.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What the first line has for `prev`.
pub const NO_LINE: &str = "0000000000000000000000000000000000000000000000000000000000000000";

/// The head file is rewritten in place, so it is padded to one size.
const HEAD_BYTES: usize = 256;

/// A place in the journal that rotation does not move: `audit.jsonl` counts as the number that it will be given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub file: u32,
    pub offset: u64,
}

/// The last line that is known to be on the disk. A journal that ends before it has lost its tail.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub version: u32,
    pub seq: u64,
    pub hash: String,
    /// Whatever was begun before here has also been seen to end.
    pub settled: Position,
}

impl Head {
    pub fn write(&self, file: &File) -> io::Result<()> {
        file.write_all_at(format!("{:<1$}\n", serde_json::to_string(self)?, HEAD_BYTES - 1).as_bytes(), 0)
    }
}

#[derive(Debug, Clone)]
pub struct Files {
    pub folder: PathBuf,
}

impl Files {
    pub fn current(&self) -> PathBuf {
        self.folder.join("audit.jsonl")
    }

    pub fn head(&self) -> PathBuf {
        self.folder.join("audit.head")
    }

    pub fn rotated(&self, number: u32) -> PathBuf {
        self.folder.join(format!("audit.{number}.jsonl"))
    }

    /// Oldest first.
    pub fn rotations(&self) -> Vec<u32> {
        let number = |name: &str| name.strip_prefix("audit.")?.strip_suffix(".jsonl")?.parse().ok();
        let mut numbers: Vec<_> = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| number(entry.file_name().to_str()?))
            .collect();
        numbers.sort_unstable();
        numbers
    }
}

/// Calls `visit` with each whole line from `start` to `end` and the offset after it, until it says to stop.
pub fn each_line(mut file: &File, start: u64, end: u64, mut visit: impl FnMut(&[u8], u64) -> bool) -> io::Result<()> {
    file.seek(SeekFrom::Start(start))?;
    let (mut reader, mut line, mut offset) = (BufReader::with_capacity(64 << 10, file), Vec::new(), start);
    while offset < end {
        line.clear();
        offset += reader.read_until(b'\n', &mut line)? as u64;
        if !line.strip_suffix(b"\n").is_some_and(|line| visit(line, offset)) {
            break;
        }
    }
    Ok(())
}

/// Where the line that has the byte before `end` starts.
pub fn line_start(file: &File, end: u64) -> io::Result<u64> {
    let (mut buffer, mut end) = (vec![0; 16 << 10], end);
    while end > 0 {
        let start = end.saturating_sub(buffer.len() as u64);
        let chunk = &mut buffer[..(end - start) as usize];
        file.read_exact_at(chunk, start)?;
        if let Some(at) = memchr::memrchr(b'\n', chunk) {
            return Ok(start + at as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

pub fn read_range(file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (end - start) as usize];
    file.read_exact_at(&mut bytes, start).map(|()| bytes)
}
