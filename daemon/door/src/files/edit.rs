//! What an edit does to a file's bytes. Every byte that it does not name stays as it is.

use std::ops::Range;

use wisp_types::encoding::{self, Encoding};
use wisp_types::named_enum;

/// The largest file that `replace` works on.
pub const MAX_REPLACE_BYTES: usize = 1 << 20;

named_enum! {
    pub enum EditMode {
        Write = "write",
        Append = "append",
        Replace = "replace",
    }
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub path: String,
    pub mode: EditMode,
    pub content: String,
    pub line: Option<usize>,
    pub find: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Edited {
    pub bytes: Vec<u8>,
    /// For `replace`: the first line that changed, and what it is now.
    pub at: Option<(usize, String)>,
}

/// Each line's text and its ending.
fn lines(bytes: &[u8], start: usize) -> Vec<(Range<usize>, &[u8])> {
    let (mut found, mut at) = (Vec::new(), start);
    while at < bytes.len() {
        let end = bytes[at..].iter().position(|byte| b"\r\n".contains(byte)).map_or(bytes.len(), |length| at + length);
        let ending = if bytes[end..].starts_with(b"\r\n") { 2 } else { usize::from(end < bytes.len()) };
        found.push((at..end, &bytes[end..end + ending]));
        at = end + ending;
    }
    found
}

fn with_endings(text: &str, ending: &[u8]) -> Vec<u8> {
    text.replace("\r\n", "\n").split('\n').map(str::as_bytes).collect::<Vec<_>>().join(ending)
}

fn occurrences(bytes: &[u8], text: &[u8]) -> Vec<usize> {
    memchr::memmem::find_iter(bytes, text).collect()
}

impl Edit {
    /// `before` is `None` for a file that does not exist.
    pub fn apply(&self, before: Option<&[u8]>) -> Result<Edited, String> {
        let old = match (before, self.mode) {
            (None, EditMode::Replace) => return Err("it does not exist; create it with mode write".into()),
            (old, _) => old.unwrap_or_default(),
        };
        let (encoding, mark) = encoding::detect(old);
        if self.mode != EditMode::Write && (encoding != Encoding::Utf8 || old.contains(&0)) {
            return Err("it is UTF-16 or binary, and this edit would damage it; convert it with iconv first".into());
        }
        if self.mode != EditMode::Write && !self.content.is_ascii() && str::from_utf8(old).is_err() {
            return Err("it is not UTF-8, so only ASCII can be added to it; convert it with iconv first".into());
        }
        let lines = lines(old, mark);
        let ending = lines
            .iter()
            .rev()
            .map(|(_, ending)| *ending)
            .find(|ending| !ending.is_empty())
            .filter(|_| encoding == Encoding::Utf8);
        let content =
            ending.map_or_else(|| self.content.clone().into_bytes(), |ending| with_endings(&self.content, ending));
        let bytes = match self.mode {
            EditMode::Write if encoding == Encoding::Utf8 => [&old[..mark], &content].concat(),
            EditMode::Write => content,
            EditMode::Append => {
                let is_open = lines.last().is_some_and(|(_, ending)| ending.is_empty())
                    && !self.content.starts_with(['\r', '\n']);
                [old, if is_open { ending.unwrap_or(b"\n") } else { b"" }, &content].concat()
            }
            EditMode::Replace if old.len() > MAX_REPLACE_BYTES => return Err("it is larger than 1 MiB; use sed".into()),
            EditMode::Replace => return self.replace(old, &lines, ending.unwrap_or(b"\n")),
        };
        Ok(Edited { bytes, at: None })
    }

    fn replace(&self, old: &[u8], lines: &[(Range<usize>, &[u8])], usual_ending: &[u8]) -> Result<Edited, String> {
        let line_at = |offset: usize| lines.partition_point(|(text, _)| text.start <= offset).saturating_sub(1);
        let find = self.find.as_deref().filter(|find| !find.is_empty());
        let (range, content) = match (self.line, find) {
            (None, None) => return Err("mode replace needs `line`, `find` or both".into()),
            (None, Some(find)) => {
                let needle = with_endings(find, usual_ending);
                match occurrences(old, &needle)[..] {
                    [at] => (at..at + needle.len(), self.content.clone()),
                    [] => return Err(not_found(old, find)),
                    ref all => {
                        return Err(format!(
                            "`find` matches {} times, first at line {}; add `line`, or more text",
                            all.len(),
                            line_at(all[0]) + 1
                        ));
                    }
                }
            }
            (Some(number), find) => {
                let has = |(text, _): &&(Range<usize>, &[u8])| {
                    find.is_none_or(|find| !occurrences(&old[text.clone()], find.trim().as_bytes()).is_empty())
                };
                let named = lines.get(number.wrapping_sub(1)).filter(has);
                let text = match (named, &lines.iter().filter(has).take(2).collect::<Vec<_>>()[..], find) {
                    (Some((text, _)), ..) | (None, &[(text, _)], Some(_)) => text.clone(),
                    (None, _, Some(_)) => {
                        return Err(format!(
                            "line {number} does not have `find` in it, nor does exactly one other; read the file again"
                        ));
                    }
                    (None, _, None) => {
                        return Err(format!("it has {} lines, so there is no line {number}", lines.len()));
                    }
                };
                (text.clone(), indented_like(&old[text], self.content.strip_suffix('\n').unwrap_or(&self.content)))
            }
        };
        let index = line_at(range.start);
        let ending =
            lines.get(index).map(|(_, ending)| *ending).filter(|ending| !ending.is_empty()).unwrap_or(usual_ending);
        let bytes = [&old[..range.start], &with_endings(&content, ending), &old[range.end..]].concat();
        let start = lines.get(index).map_or(0, |(text, _)| text.start);
        let now = bytes[start..].split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        Ok(Edited { at: Some((index + 1, encoding::decode_line(now))), bytes })
    }
}

/// Models often leave out a line's indentation. It is put back unless that is all that they changed.
fn indented_like(old: &[u8], new: &str) -> String {
    let text = old.trim_ascii_start();
    let is_omitted = !new.is_empty() && !new.starts_with([' ', '\t']) && new.trim().as_bytes() != text.trim_ascii_end();
    if is_omitted { String::from_utf8_lossy(&old[..old.len() - text.len()]).into_owned() + new } else { new.into() }
}

fn not_found(old: &[u8], find: &str) -> String {
    let has_tab = !occurrences(old, format!("\t{}", find.trim()).as_bytes()).is_empty();
    format!(
        "`find` matches nothing; {}",
        if has_tab {
            "that line is indented with a tab, not spaces"
        } else {
            "read the file and copy its text exactly"
        }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(old: &[u8], line: Option<usize>, find: Option<&str>, content: &str) -> Result<Vec<u8>, String> {
        let edit = Edit {
            path: String::new(),
            mode: EditMode::Replace,
            content: content.into(),
            line,
            find: find.map(String::from),
        };
        edit.apply(Some(old)).map(|edited| edited.bytes)
    }

    #[test]
    fn every_other_byte_survives() {
        let files: [&[u8]; 5] = [b"a=1\r\nb\nc\r\n", b"\xef\xbb\xbfa=1\n", b"a=1\n# caf\xe9\n", b"a=1", b"a=1\rb  \r"];
        for old in files {
            let new: Vec<_> = old.iter().map(|&byte| if byte == b'1' { b'2' } else { byte }).collect();
            assert_eq!(replace(old, None, Some("a=1"), "a=2").unwrap(), new);
            assert_eq!(replace(old, Some(1), None, "a=2\n").unwrap(), new);
        }
        assert_eq!(replace(b"a=1\r\nb\n", Some(1), None, "a=1\nx").unwrap(), b"a=1\r\nx\r\nb\n");
    }

    #[test]
    fn find_guards_a_line_and_corrects_a_stale_number() {
        assert_eq!(replace(b"x\n\ta=1\n", Some(1), Some("a=1"), "a=2").unwrap(), b"x\n\ta=2\n");
        assert!(replace(b"x\na=1\na=1\n", Some(1), Some("a=1"), "a=2").is_err());
    }

    #[test]
    fn what_is_unsure_is_refused_with_the_reason() {
        assert!(replace(b"a=1\na=1\n", None, Some("a=1"), "").unwrap_err().contains("matches 2 times"));
        assert!(replace(b"\ta=1\n", None, Some("    a=1"), "").unwrap_err().contains("tab"));
        assert!(replace(b"\xff\xfea\0", None, Some("a"), "").unwrap_err().contains("UTF-16"));
        assert!(replace(b"a\n", Some(0), None, "").unwrap_err().contains("no line 0"));
    }

    #[test]
    fn appending_starts_a_line_with_the_files_own_ending() {
        let edit = Edit { path: String::new(), mode: EditMode::Append, content: "c\n".into(), line: None, find: None };
        assert_eq!(edit.apply(Some(b"a\r\nb")).unwrap().bytes, b"a\r\nb\r\nc\r\n");
    }
}
