//! A command's output: its start and end in memory, and up to 16 MiB of it in a file.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use wisp_store::create_private;
use wisp_store::secrets::Markers;
use wisp_types::Stream;
use wisp_types::event::OutputKept;

pub const MAX_KEPT_BYTES: u64 = 16 << 20;
/// Output is masked in runs of whole lines of about this size, so that a secret is rarely split between two.
const MASKING_BYTES: usize = 128 << 10;

pub struct Capture<'a> {
    budget: usize,
    markers: &'a Markers,
    ends: [Ends; 2],
    /// Both streams as they came, not yet in the file.
    unwritten: Vec<u8>,
    kept: Kept,
    file: Option<File>,
    digest: Sha256,
    is_full: bool,
}

pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
    pub total_bytes: u64,
    kept: Option<Kept>,
}

impl Output {
    /// The event for the file that has more of it, if there is one.
    pub fn take_kept(&mut self, tool: &str) -> Option<OutputKept> {
        let (Kept { path, bytes, lines, sha256, is_cut }, total_bytes) = (self.kept.take()?, self.total_bytes);
        Some(OutputKept { tool: tool.into(), bytes, lines, sha256, cut: is_cut, total_bytes, path })
    }
}

#[derive(Default)]
struct Kept {
    path: PathBuf,
    bytes: u64,
    lines: u64,
    sha256: String,
    is_cut: bool,
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
}

impl Ends {
    fn add(&mut self, bytes: &[u8], size: usize) {
        self.total += bytes.len() as u64;
        self.head.extend(&bytes[..bytes.len().min(size - self.head.len())]);
        self.tail.extend(&bytes[bytes.len().saturating_sub(size)..]);
        if self.tail.len() > 2 * size {
            self.tail.drain(..self.tail.len() - size);
        }
    }

    /// At most about `room` bytes, cut at line ends where there are any near.
    fn text(&self, room: usize) -> String {
        if self.total <= room as u64 {
            return readable(&self.head);
        }
        let (head, tail) = (&self.head[..room / 2], &self.tail[self.tail.len() - room / 2..]);
        let head =
            head.iter().rposition(|&byte| byte == b'\n').filter(|at| *at > room / 4).map_or(head, |at| &head[..at]);
        let tail =
            tail.iter().position(|&byte| byte == b'\n').filter(|at| *at < room / 4).map_or(tail, |at| &tail[at + 1..]);
        let cut = self.total - (head.len() + tail.len()) as u64;
        format!("{}\n[… {cut} bytes cut …]\n{}", readable(head), readable(tail))
    }
}

impl<'a> Capture<'a> {
    pub fn new(budget: usize, path: PathBuf, markers: &'a Markers) -> Self {
        let kept = Kept { path, ..Kept::default() };
        Self {
            budget,
            markers,
            ends: Default::default(),
            unwritten: Vec::new(),
            kept,
            file: None,
            digest: Sha256::new(),
            is_full: false,
        }
    }

    pub fn add(&mut self, stream: Stream, bytes: &[u8]) {
        self.ends[stream as usize].add(bytes, self.budget);
        if self.is_full {
            return;
        }
        self.unwritten.extend(bytes);
        if self.unwritten.len() > MASKING_BYTES.max(self.budget) {
            let whole_lines = self.unwritten.iter().rposition(|&byte| byte == b'\n').map(|at| at + 1);
            self.write(whole_lines.filter(|length| *length > MASKING_BYTES / 2).unwrap_or(self.unwritten.len()));
        }
    }

    fn write(&mut self, length: usize) {
        let mut masked = Vec::with_capacity(length);
        for chunk in self.unwritten[..length].utf8_chunks() {
            masked.extend(self.markers.mask_output(chunk.valid()).as_bytes());
            masked.extend(chunk.invalid());
        }
        self.unwritten.drain(..length);
        masked.truncate((MAX_KEPT_BYTES - self.kept.bytes) as usize);
        self.file = self.file.take().or_else(|| create_private(&self.kept.path).ok());
        // On a full disk the command carries on, and less is kept.
        if self.file.as_mut().is_none_or(|file| file.write_all(&masked).is_err()) {
            self.is_full = true;
            return;
        }
        self.digest.update(&masked);
        self.kept.bytes += masked.len() as u64;
        self.kept.lines += masked.iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.is_full = self.kept.bytes == MAX_KEPT_BYTES;
    }

    pub fn finish(mut self) -> Output {
        let total_bytes = self.ends[0].total + self.ends[1].total;
        let truncated = total_bytes > self.budget as u64;
        if truncated && !self.is_full {
            self.write(self.unwritten.len());
        }
        // Each stream has half the budget, and whatever the other leaves of its half.
        let room = |other: &Ends| {
            if truncated { self.budget - other.total.min(self.budget as u64 / 2) as usize } else { self.budget }
        };
        let [stdout, stderr] = [(0, 1), (1, 0)]
            .map(|(own, other)| self.markers.mask_output(&self.ends[own].text(room(&self.ends[other]))).into_owned());
        let kept = self.file.is_some().then(|| Kept {
            sha256: hex::encode(self.digest.finalize()),
            is_cut: self.is_full,
            ..self.kept
        });
        Output { stdout, stderr, truncated, total_bytes, kept }
    }
}

/// What a terminal would have been left showing: no colours, and only the last state of a progress line.
fn readable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace('\0', "␀");
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut pieces = line.trim_end_matches(['\r', '\n']).rsplit('\r').next().unwrap_or_default().split("\x1b[");
        plain.extend(pieces.next());
        plain.extend(pieces.map(|piece| piece.split_once(|c| ('@'..='~').contains(&c)).map_or("", |(_, after)| after)));
        plain.extend(line.ends_with('\n').then_some('\n'));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_colours_and_bad_bytes() {
        assert_eq!(readable(b"10%\r50%\r100%\n\x1b[1;31mred\x1b[0m\r\na\xff\0"), "100%\nred\na\u{fffd}␀");
    }

    #[test]
    fn a_flood_on_one_stream_leaves_room_for_the_other_and_is_kept_whole() {
        let (folder, markers) = (tempfile::tempdir().unwrap(), Markers::new(true));
        let mut capture = Capture::new(4096, folder.path().join("kept"), &markers);
        let flood: String = (0..50_000).map(|number| format!("line {number}\n")).collect();
        flood.as_bytes().chunks(7000).for_each(|chunk| capture.add(Stream::Stderr, chunk));
        capture.add(Stream::Stdout, b"done\n");
        let output = capture.finish();
        assert_eq!(output.stdout, "done\n");
        assert!(
            output.stderr.starts_with("line 0\n")
                && output.stderr.ends_with("line 49999\n")
                && output.stderr.len() < 4200
        );
        assert_eq!(std::fs::read_to_string(output.kept.unwrap().path).unwrap(), flood + "done\n");
    }
}
