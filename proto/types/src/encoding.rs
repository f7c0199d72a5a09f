//! Text as editors really save it.

/// How a file's bytes stand for text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16 { big_endian: bool },
}

/// The encoding, and the length of the byte order mark.
pub fn detect(start: &[u8]) -> (Encoding, usize) {
    match start {
        [0xef, 0xbb, 0xbf, ..] => (Encoding::Utf8, 3),
        [0xff, 0xfe, ..] => (Encoding::Utf16 { big_endian: false }, 2),
        [0xfe, 0xff, ..] => (Encoding::Utf16 { big_endian: true }, 2),
        [1..0x80, 0, 1..0x80, 0, ..] => (Encoding::Utf16 { big_endian: false }, 0),
        [0, 1..0x80, 0, 1..0x80, ..] => (Encoding::Utf16 { big_endian: true }, 0),
        _ => (Encoding::Utf8, 0),
    }
}

/// A whole file as text. What is not valid UTF-8 is taken for Windows-1252.
pub fn decode(bytes: &[u8]) -> String {
    let (encoding, mark) = detect(bytes);
    let body = &bytes[mark..];
    match encoding {
        Encoding::Utf8 => decode_line(body),
        Encoding::Utf16 { big_endian: true } => encoding_rs::UTF_16BE.decode_without_bom_handling(body).0.into(),
        Encoding::Utf16 { big_endian: false } => encoding_rs::UTF_16LE.decode_without_bom_handling(body).0.into(),
    }
}

/// Bytes of a file that is not UTF-16.
pub fn decode_line(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.into(), String::from)
}

/// A command's output, in which one stray byte says nothing of the other lines.
pub fn decode_output(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.split_inclusive(|byte| *byte == b'\n').map(decode_line).collect(), String::from)
}

/// Text in Windows-1252, if that has all of its characters.
pub fn encode_legacy(text: &str) -> Option<std::borrow::Cow<'_, [u8]>> {
    let (bytes, _, is_lossy) = encoding_rs::WINDOWS_1252.encode(text);
    (!is_lossy).then_some(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let saved: [&[u8]; 5] =
            [b"{\"\xc3\xa9", b"\xef\xbb\xbf{\"\xc3\xa9", b"{\"\xe9", b"\xff\xfe{\0\"\0\xe9\0", b"\0{\0\"\0\xe9"];
        for bytes in saved {
            assert_eq!(super::decode(bytes), "{\"é");
        }
    }
}
