//! A file's lines as bytes, and its text in its own encoding.

use std::borrow::Cow;
use std::ops::Range;

use wisp_types::encoding::{self, Encoding};

pub type Line<'a> = (Range<usize>, &'a [u8]);

/// Each line's text and its ending.
pub fn lines(bytes: &[u8], start: usize) -> Vec<Line<'_>> {
    let (mut found, mut at) = (Vec::new(), start);
    while at < bytes.len() {
        let end = bytes[at..].iter().position(|byte| b"\r\n".contains(byte)).map_or(bytes.len(), |length| at + length);
        let ending = if bytes[end..].starts_with(b"\r\n") { 2 } else { usize::from(end < bytes.len()) };
        found.push((at..end, &bytes[end..end + ending]));
        at = end + ending;
    }
    found
}

/// Whether every line outside `named` is in `new` as it was in `old`, with its own ending.
pub fn keeps_other_lines(old: &[u8], new: &[u8], start: usize, named: Range<usize>) -> bool {
    let whole = |bytes: &'_ [u8]| -> Vec<Vec<u8>> {
        lines(bytes, start).into_iter().map(|(text, ending)| [&bytes[text], ending].concat()).collect()
    };
    let (old, new) = (whole(old), whole(new));
    let (before, after) = (&old[..named.start.min(old.len())], &old[named.end.min(old.len())..]);
    new.len() >= before.len() + after.len() && new.starts_with(before) && new.ends_with(after)
}

/// How a file is saved. It is edited as bytes in which a line ends with one byte, or two.
#[derive(Clone, Copy, PartialEq)]
pub enum Saved {
    Utf8,
    /// Taken for Windows-1252, and edited as it is.
    Legacy,
    /// Edited as UTF-8, and converted back.
    Utf16 {
        big_endian: bool,
    },
}

impl Saved {
    /// Gives the bytes to edit too. `None` for what is not text, or could not be put back exactly.
    pub fn of(bytes: &[u8]) -> Option<(Self, Cow<'_, [u8]>)> {
        let Encoding::Utf16 { big_endian } = encoding::detect(bytes).0 else {
            // A UTF-8 file with one stray byte is still UTF-8.
            let is_legacy = str::from_utf8(bytes).is_err() && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii());
            return (!bytes.contains(&0)).then(|| (if is_legacy { Self::Legacy } else { Self::Utf8 }, bytes.into()));
        };
        let (pairs, []) = bytes.as_chunks() else { return None };
        let units: Vec<_> = pairs
            .iter()
            .map(|pair| if big_endian { u16::from_be_bytes(*pair) } else { u16::from_le_bytes(*pair) })
            .collect();
        Some((Self::Utf16 { big_endian }, String::from_utf16(&units).ok()?.into_bytes().into()))
    }

    /// Text as it would stand among the bytes that are edited.
    pub fn spell(self, text: &str) -> Result<Cow<'_, [u8]>, String> {
        let unspellable = "it is in an older encoding than UTF-8, which lacks some of that text's characters; convert it with iconv first";
        if self == Self::Legacy {
            encoding::encode_legacy(text).ok_or_else(|| unspellable.into())
        } else {
            Ok(text.as_bytes().into())
        }
    }

    pub fn restore(self, bytes: Vec<u8>) -> Vec<u8> {
        let Self::Utf16 { big_endian } = self else { return bytes };
        String::from_utf8_lossy(&bytes)
            .encode_utf16()
            .flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes })
            .collect()
    }
}
