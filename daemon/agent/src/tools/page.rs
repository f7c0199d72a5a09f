//! A page of a text file, for `read_file`.

use std::fmt::Write;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use wisp_types::encoding::{self, Encoding};
use wisp_types::text::clip;

/// How far into a file a page can be.
const MAX_SCANNED_BYTES: u64 = 256 << 20;
/// UTF-16 is converted whole.
const MAX_CONVERTED_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARS: usize = 2000;

/// `limit` numbered lines from `offset`, or as many as fit in `budget` bytes.
pub fn page(file: impl Read, offset: usize, limit: usize, budget: usize) -> io::Result<String> {
    let mut reader = BufReader::new(file.take(MAX_SCANNED_BYTES));
    let start = reader.fill_buf()?;
    let (encoding, mark) = encoding::detect(start);
    if encoding != Encoding::Utf8 {
        let mut bytes = Vec::new();
        if reader.take(MAX_CONVERTED_BYTES).read_to_end(&mut bytes)? as u64 == MAX_CONVERTED_BYTES {
            return Err(io::Error::other("it is UTF-16 and larger than 16 MiB; use iconv"));
        }
        return numbered(&mut Cursor::new(encoding::decode(&bytes)), offset, limit, budget);
    }
    if start.contains(&0) {
        return Err(io::Error::other("it is not a text file; try the commands file or xxd"));
    }
    reader.consume(mark);
    let page = numbered(&mut reader, offset, limit, budget);
    if reader.into_inner().limit() == 0 {
        Err(io::Error::other("that is more than 256 MiB into the file; use tail or sed"))
    } else {
        page
    }
}

fn numbered(reader: &mut impl BufRead, offset: usize, limit: usize, budget: usize) -> io::Result<String> {
    let (mut page, mut number, mut key_header) = (String::new(), 0, None);
    while let Some(line) = next_line(reader)? {
        number += 1;
        if number < offset {
            let text = line.trim_ascii();
            if text.starts_with(b"-----") {
                key_header =
                    (text.starts_with(b"-----BEGIN") && text.ends_with(b"PRIVATE KEY-----")).then(|| text.to_vec());
            }
            continue;
        }
        // A page from the middle of a private key is masked only if it can be told for one.
        page.extend(key_header.take().map(|header| encoding::decode_line(&header) + "\n"));
        if number > offset.max(1) && (number - offset >= limit || page.len() + line.len().min(MAX_LINE_CHARS) > budget)
        {
            return Ok(page + &format!("[more: call again with offset {number}]"));
        }
        _ = writeln!(page, "{number}\t{}", clip(&encoding::decode_line(&line), MAX_LINE_CHARS.min(budget)));
    }
    if page.is_empty() && offset > 1 {
        return Err(io::Error::other(format!("it has only {number} lines")));
    }
    Ok(page + "[end of file]")
}

/// The start of a line that ends in LF, CRLF or CR.
fn next_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line: Option<Vec<u8>> = None;
    loop {
        let buffer = reader.fill_buf()?;
        if buffer.is_empty() {
            return Ok(line);
        }
        let end = buffer.iter().position(|byte| b"\r\n".contains(byte));
        let (text, ending) = (&buffer[..end.unwrap_or(buffer.len())], end.map(|end| buffer[end]));
        let kept = line.get_or_insert_default();
        // A long line is cut between characters, or it would be taken for another encoding.
        if kept.len() <= 4 * MAX_LINE_CHARS {
            kept.extend(text);
        } else if let Err(error) = str::from_utf8(kept)
            && error.error_len().is_none()
        {
            kept.truncate(error.valid_up_to());
        }
        let used = text.len() + usize::from(ending.is_some());
        reader.consume(used);
        if ending == Some(b'\r') && reader.fill_buf()?.starts_with(b"\n") {
            reader.consume(1);
        }
        if ending.is_some() {
            return Ok(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::page;

    #[test]
    fn every_way_of_saving_a_file_gives_the_same_page() {
        let saved: [&[u8]; 4] =
            ["é\n\nb\n".as_bytes(), "\u{feff}é\r\n\r\nb".as_bytes(), b"\xe9\r\rb\r", b"\xff\xfe\xe9\0\n\0\n\0b\0"];
        for bytes in saved {
            assert_eq!(page(bytes, 1, 100, 4096).unwrap(), "1\té\n2\t\n3\tb\n[end of file]");
        }
    }

    #[test]
    fn a_page_from_within_a_key_has_its_header() {
        let [begin, end] = ["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----"));
        let text = format!("{begin}\na\nb\n{end}\nc");
        let first_line = |offset| page(text.as_bytes(), offset, 1, 99).unwrap().lines().next().unwrap().to_owned();
        assert_eq!([first_line(3), first_line(5)], [begin.as_str(), "5\tc"]);
    }

    #[test]
    fn a_page_ends_at_its_limit_or_its_budget() {
        assert_eq!(page(&b"a\nb\nc\nd"[..], 2, 2, 4096).unwrap(), "2\tb\n3\tc\n[more: call again with offset 4]");
        assert_eq!(page(&b"aaaa\nbbbb\n"[..], 1, 9, 8).unwrap(), "1\taaaa\n[more: call again with offset 2]");
        assert!(page(&b"a"[..], 5, 1, 99).is_err() && page(&b"\x7fELF\0\0"[..], 1, 1, 99).is_err());
    }
}
