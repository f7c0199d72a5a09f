//! What an edit does to a file's bytes. Every byte that it does not name stays as it is.

use std::ops::Range;

use wisp_types::text::clip;
use wisp_types::{encoding, named_enum};

use super::lines::{Line, Saved, keeps_other_lines, lines};

/// The largest file that `replace` works on.
pub const MAX_REPLACE_BYTES: usize = 1 << 20;

const MAX_SHOWN_CHARS: usize = 500;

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

fn with_endings(text: &[u8], ending: &[u8]) -> Vec<u8> {
    let pieces =
        lines(text, 0).into_iter().flat_map(|(line, own)| [&text[line], if own.is_empty() { own } else { ending }]);
    pieces.collect::<Vec<_>>().concat()
}

/// Where the text starts, counting those that overlap. It stops at a hundred.
fn occurrences(bytes: &[u8], text: &[u8]) -> Vec<usize> {
    let next = |from: usize| Some(from + memchr::memmem::find(bytes.get(from..)?, text)?);
    std::iter::successors(next(0), |at| next(at + 1)).take(100).collect()
}

/// A file that is being edited.
struct Text<'a> {
    saved: Saved,
    bytes: &'a [u8],
    /// The length of its byte order mark.
    mark: usize,
    lines: Vec<Line<'a>>,
}

impl Text<'_> {
    fn line_at(&self, offset: usize) -> usize {
        self.lines.partition_point(|(text, _)| text.start <= offset).saturating_sub(1)
    }

    /// That of this line, or else of the nearest above that has one.
    fn ending(&self, index: usize) -> Option<&[u8]> {
        self.lines
            .iter()
            .take(index.saturating_add(1))
            .rev()
            .map(|(_, ending)| *ending)
            .find(|ending| !ending.is_empty())
    }

    /// The one place that has `find`, whichever way its lines end.
    fn find(&self, find: &str) -> Result<Range<usize>, String> {
        let spelt = self.saved.spell(find)?;
        let mut needles = [&b"\r\n"[..], b"\n", b"\r"].map(|ending| with_endings(&spelt, ending)).to_vec();
        needles.dedup();
        let splits_ending = |at: usize| at > 0 && self.bytes[at - 1..].starts_with(b"\r\n");
        let found = needles
            .iter()
            .flat_map(|needle| occurrences(self.bytes, needle).into_iter().map(|at| at..at + needle.len()));
        match &found
            .filter(|range| range.start >= self.mark && !splits_ending(range.start) && !splits_ending(range.end))
            .collect::<Vec<_>>()[..]
        {
            [only] => Ok(only.clone()),
            [] => Err(not_found(self.bytes, find)),
            all => Err(format!(
                "`find` matches {}{} times, first at line {}; add `line`, or more text",
                if all.len() < 100 { "" } else { "at least " },
                all.len(),
                self.line_at(all[0].start) + 1
            )),
        }
    }

    /// The line with this number, or if that lacks `find`, the only one that has it.
    fn line(&self, number: usize, find: Option<&str>) -> Result<Range<usize>, String> {
        let needle = find.map(|find| self.saved.spell(find.trim())).transpose()?;
        let has = |(text, _): &&Line| {
            needle.as_ref().is_none_or(|needle| memchr::memmem::find(&self.bytes[text.clone()], needle).is_some())
        };
        match (
            self.lines.get(number.wrapping_sub(1)).filter(has),
            &self.lines.iter().filter(has).take(2).collect::<Vec<_>>()[..],
            find,
        ) {
            (Some((text, _)), ..) | (None, &[(text, _)], Some(_)) => Ok(text.clone()),
            (None, _, Some(_)) => Err(format!(
                "line {number} does not have `find` in it, nor does exactly one other; read the file again"
            )),
            (None, _, None) => Err(format!("it has {} lines, so there is no line {number}", self.lines.len())),
        }
    }
}

impl Edit {
    /// `before` is `None` for a file that does not exist.
    pub fn apply(&self, before: Option<&[u8]>) -> Result<Edited, String> {
        let (saved, bytes) = match (self.mode, before.map(Saved::of)) {
            (EditMode::Replace, None) => return Err("it does not exist; create it with mode write".into()),
            (EditMode::Replace, _) if before.is_some_and(|bytes| bytes.len() > MAX_REPLACE_BYTES) => {
                return Err("it is larger than 1 MiB; use sed".into());
            }
            (_, Some(Some(found))) => found,
            (EditMode::Write, _) | (_, None) => (Saved::Utf8, Default::default()),
            (_, Some(None)) => return Err("it is not text, and this edit would damage it".into()),
        };
        let mark = encoding::detect(&bytes[..bytes.len().min(3)]).1;
        let (old, content) = (
            Text { saved, lines: lines(&bytes, mark), bytes: &bytes, mark },
            self.content.trim_start_matches('\u{feff}'),
        );
        let ending = old.ending(usize::MAX);
        let fitted = || {
            saved
                .spell(content)
                .map(|spelt| ending.map_or_else(|| spelt.to_vec(), |ending| with_endings(&spelt, ending)))
        };
        let (new, at) = match self.mode {
            EditMode::Write => ([&bytes[..mark], &fitted()?[..]].concat(), None),
            EditMode::Append => {
                let is_open =
                    old.lines.last().is_some_and(|(_, ending)| ending.is_empty()) && !content.starts_with(['\r', '\n']);
                ([&bytes[..], if is_open { ending.unwrap_or(b"\n") } else { b"" }, &fitted()?[..]].concat(), None)
            }
            EditMode::Replace => self.replace(&old, content).map(|(new, at)| (new, Some(at)))?,
        };
        Ok(Edited { bytes: saved.restore(new), at })
    }

    fn replace(&self, old: &Text, content: &str) -> Result<(Vec<u8>, (usize, String)), String> {
        let (range, content) = match (self.line, self.find.as_deref().filter(|find| !find.is_empty())) {
            (None, None) => return Err("mode replace needs `line`, `find` or both".into()),
            (None, Some(find)) => (old.find(find)?, content.to_owned()),
            (Some(number), find) => {
                let (line, content) = (
                    old.line(number, find)?,
                    content.strip_suffix("\r\n").or(content.strip_suffix('\n')).unwrap_or(content),
                );
                (line.clone(), indented_like(&old.bytes[line], content))
            }
        };
        let named = old.line_at(range.start)..old.line_at(range.end.saturating_sub(1).max(range.start)) + 1;
        let content = with_endings(&old.saved.spell(&content)?, old.ending(named.start).unwrap_or(b"\n"));
        let new = [&old.bytes[..range.start], &content, &old.bytes[range.end..]].concat();
        if !keeps_other_lines(old.bytes, &new, old.mark, named.clone()) {
            return Err("that would change a line that the edit does not name, so nothing was written; end `content` as `find` ends".into());
        }
        let start = old.lines.get(named.start).map_or(0, |(text, _)| text.start);
        let now = encoding::decode_line(new[start..].split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default());
        Ok((new, (named.start + 1, clip(&now, MAX_SHOWN_CHARS).into())))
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
    fn an_edit_leaves_every_other_byte_alone_however_the_file_is_saved() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        type Saver<'a> = &'a dyn Fn(&str) -> Vec<u8>;
        let savers: [Saver; 4] = [
            &|text| text.into(),
            &|text| format!("\u{feff}{text}").into(),
            &|text| encoding::encode_legacy(text).unwrap().into(),
            &|text| utf16(&format!("\u{feff}{text}")),
        ];
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
            let mut lines: Vec<_> = (0..8)
                .map(|index| {
                    (
                        format!("{}é{index}={}", pick(&["", "\t", "  "]), pick(&["1", "ü  ", "a\tb"])),
                        pick(&["\n", "\r\n", "\r"]),
                    )
                })
                .collect();
            lines[7].1 = pick(&["\n", "\r\n", ""]);
            let (save, index) = (savers[random.usize(..4)], random.usize(..8));
            let whole = |lines: &[(String, &str)]| {
                save(&lines.iter().flat_map(|(text, ending)| [text.as_str(), ending]).collect::<String>())
            };
            let (old, find) = (whole(&lines), format!("é{index}="));
            lines[index].0 = lines[index].0.replace(&find, "ñ:");
            let edited = match random.u8(..3) {
                0 => replace(&old, None, Some(&find), "ñ:"),
                1 => replace(&old, Some(index + 1), None, &lines[index].0),
                _ => replace(&old, Some(random.usize(1..12)), Some(&find), lines[index].0.trim_start()),
            };
            assert_eq!(edited, Ok(whole(&lines)), "seed {seed}");
        }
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
        assert!(replace(b"a\0\0\0", None, Some("a"), "").unwrap_err().contains("not text"));
        assert!(replace(b"caf\xe9\n", Some(1), None, "日本").unwrap_err().contains("older encoding"));
        assert!(replace(b"a\nb\n", None, Some("a\n"), "c").unwrap_err().contains("does not name"));
        assert!(replace(b"aaa", None, Some("aa"), "").unwrap_err().contains("matches 2 times"));
        assert!(replace(b"a\n", Some(0), None, "").unwrap_err().contains("no line 0"));
    }

    #[test]
    fn appending_starts_a_line_with_the_files_own_ending() {
        let edit = Edit { path: String::new(), mode: EditMode::Append, content: "c\n".into(), line: None, find: None };
        assert_eq!(edit.apply(Some(b"a\r\nb")).unwrap().bytes, b"a\r\nb\r\nc\r\n");
    }
}
