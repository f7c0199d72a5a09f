//! A reply's Markdown, as it streams in. A line is settled as soon as it ends, so the work is in proportion to the
//! reply; only a table waits for its last row.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{ACCENT, MUTED, PLAIN, Para, STRONG, code, span};

/// A line or a table that has not ended by this size is settled as it stands.
const MAX_HELD_BYTES: usize = 8 << 10;
const MAX_INDENT: usize = 16;

#[derive(Default, Clone)]
pub struct Markdown {
    unfinished: String,
    fence: Option<Fence>,
    table: Vec<String>,
}

#[derive(Clone)]
struct Fence {
    mark: String,
    language: String,
}

fn inline(text: &str, base: Style) -> Vec<Span<'static>> {
    let (mut spans, mut styles, mut link) = (Vec::new(), vec![base], None);
    // After a blank that takes no room, nothing can be read as the start of a block.
    let source = format!("\u{a0}{text}");
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let style = styles.last().copied().unwrap_or(base);
        match event {
            // `__init__` is a name far more often than it is bold.
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source[range.start..].starts_with('_') => {
                spans.push(span(style, "__"));
            }
            Event::Start(Tag::Strong) => styles.push(style.bold()),
            Event::Start(Tag::Emphasis) => styles.push(style.italic()),
            Event::Start(Tag::Strikethrough) => styles.push(style.crossed_out()),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                link = Some(dest_url);
                styles.push(style.underlined());
            }
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image) => {
                styles.pop();
                // Where a link leads is never hidden.
                let hidden = link.take().filter(|url| spans.last().is_none_or(|last: &Span| last.content != **url));
                spans.extend(hidden.map(|url| span(MUTED, format!(" ({url})"))));
            }
            Event::Code(code) => spans.push(span(style.patch(ACCENT), code)),
            Event::Text(text) | Event::InlineHtml(text) => {
                let text = if spans.is_empty() { text.strip_prefix('\u{a0}').unwrap_or(&text) } else { &text };
                spans.push(span(style, text));
            }
            _ => {}
        }
    }
    spans
}

/// An item's mark as it is shown, and the rest of it.
fn item(text: &str) -> Option<(String, &str)> {
    let (mark, rest) = text.split_once(' ')?;
    let is_number = mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u16>().is_ok());
    match mark {
        "-" | "*" | "+" => Some(("• ".into(), rest.trim_start())),
        _ => is_number.then(|| (format!("{mark} "), rest.trim_start())),
    }
}

fn prose(line: &str) -> Para {
    let text = line.trim();
    let indent = " ".repeat((line.len() - line.trim_start().len()).min(MAX_INDENT));
    let is_heading = |(marks, _): &(&str, &str)| marks.len() <= 6 && marks.bytes().all(|mark| mark == b'#');
    if let Some((marks, heading)) = text.split_once(' ').filter(is_heading) {
        Para::new(inline(heading, if marks.len() == 1 { STRONG.underlined() } else { STRONG }))
    } else if text.len() >= 3 && b"-*_=".iter().any(|mark| text.bytes().all(|byte| byte == *mark)) {
        Para::new([span(MUTED, "─".repeat(12))])
    } else if let Some(quoted) = text.strip_prefix('>') {
        Para::new(inline(quoted.trim_start(), PLAIN.italic())).within(span(MUTED, "│ "), span(MUTED, "│ "))
    } else if let Some((mark, rest)) = item(text) {
        Para::new(inline(rest, PLAIN)).marked(MUTED, &(indent + &mark))
    } else {
        Para::new(inline(text, PLAIN)).marked(PLAIN, &indent)
    }
}

/// In columns if they fit, and otherwise a row at a time with each cell named.
fn table(lines: &[String], width: usize) -> Vec<Para> {
    let is_rule = |line: &String| line.contains('-') && line.chars().all(|c| "|-: ".contains(c));
    if !lines.get(1).is_some_and(is_rule) {
        return lines.iter().map(|line| prose(line)).collect();
    }
    let cells = |(index, line): (usize, &String)| -> Vec<_> {
        let inner = line.replace("\\|", "\0");
        let inner = inner[1..].strip_suffix('|').unwrap_or(&inner[1..]);
        let style = if index == 0 { STRONG } else { PLAIN };
        inner.split('|').map(|cell| inline(&cell.trim().replace('\0', "|"), style)).collect()
    };
    let rows: Vec<_> = lines.iter().enumerate().filter(|(index, _)| *index != 1).map(cells).collect();
    let size = |cell: &Vec<Span>| cell.iter().map(Span::width).sum::<usize>();
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0))
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(size).max().unwrap_or(0))
        .collect();
    if widths.iter().map(|column| column + 2).sum::<usize>() > width && rows.len() > 1 {
        let named = |(column, cell): (usize, &Vec<Span<'static>>)| {
            let name = rows[0].get(column).into_iter().flatten().cloned().chain([span(MUTED, ": ")]);
            Para::new(name.chain(cell.clone())).marked(MUTED, if column == 0 { "• " } else { "  " })
        };
        return rows[1..].iter().flat_map(|row| row.iter().enumerate().map(named)).collect();
    }
    let padded = |(cell, column): (&Vec<Span<'static>>, &usize)| {
        [cell.clone(), vec![Span::raw(" ".repeat(column + 2 - size(cell)))]].concat()
    };
    let mut paras: Vec<_> = rows.iter().map(|row| Para::new(row.iter().zip(&widths).flat_map(padded))).collect();
    paras.insert(1, Para::new(widths.iter().map(|column| span(MUTED, "─".repeat(*column) + "  "))));
    paras
}

impl Markdown {
    /// Gives what this piece has settled.
    pub fn push(&mut self, piece: &str, width: usize) -> Vec<Para> {
        let mut settled = Vec::new();
        for part in piece.split_inclusive('\n') {
            self.unfinished += part;
            if part.ends_with('\n') || self.unfinished.len() > MAX_HELD_BYTES {
                let line = std::mem::take(&mut self.unfinished);
                settled.extend(self.line(line.trim_end_matches(['\r', '\n']), width));
            }
        }
        settled
    }

    fn line(&mut self, line: &str, width: usize) -> Vec<Para> {
        let text = line.trim();
        if let Some(Fence { mark, language }) = &self.fence {
            if text.starts_with(mark) && text.trim_matches(['`', '~']).is_empty() {
                self.fence = None;
                return Vec::new();
            }
            return vec![Para::new(code::highlight(language, line)).verbatim().marked(PLAIN, "  ")];
        }
        let is_row = text.starts_with('|');
        if is_row {
            self.table.push(text.into());
            if self.table.iter().map(String::len).sum::<usize>() <= MAX_HELD_BYTES {
                return Vec::new();
            }
        }
        let mut settled = table(&std::mem::take(&mut self.table), width);
        let (mark, info) = text.split_at(text.len() - text.trim_start_matches(['`', '~']).len());
        if mark.len() >= 3 && !info.contains('`') {
            let language = info.trim().split([' ', ',']).next().unwrap_or_default().into();
            self.fence = Some(Fence { mark: mark.into(), language });
        } else if !is_row {
            settled.push(prose(line));
        }
        settled
    }

    /// What is not settled yet, as it would be if the reply ended here.
    pub fn pending(&self, width: usize) -> Vec<Para> {
        self.clone().finish(width)
    }

    pub fn finish(&mut self, width: usize) -> Vec<Para> {
        let mut settled = if self.unfinished.is_empty() { Vec::new() } else { self.push("\n", width) };
        settled.extend(table(&std::mem::take(self).table, width));
        settled
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::{plain, rows};

    const REPLY: &str = "# Plan\r\nEdit `a.py` and __init__.py, **then** see [the docs](https://example.com/d).\n\n\
        - one, which is long enough to go over the edge of a narrow screen\n  2. two <T>\n> said\n\n\
        ````md\n```\n| not | a table |\n````\n| File | What it is there for |\n|---|--:|\n| `a\\|b` | 日本語 |\n\
        | main.py | Starting the whole program |\nEnd \x1b[2J";

    fn shown(pieces: impl IntoIterator<Item = String>, width: usize) -> String {
        let mut markdown = Markdown::default();
        let mut paras: Vec<_> = pieces.into_iter().flat_map(|piece| markdown.push(&piece, width)).collect();
        paras.extend(markdown.finish(width));
        plain(&rows(&paras, width))
    }

    #[test]
    fn a_reply_looks_the_same_however_it_is_cut() {
        for width in [80, 36] {
            let whole = shown([REPLY.into()], width);
            assert_eq!(shown(REPLY.chars().map(String::from), width), whole);
            insta::assert_snapshot!(format!("reply_{width}"), whole);
        }
    }

    #[test]
    fn no_text_makes_it_panic() {
        let (mut random, pieces) = (fastrand::Rng::with_seed(5), "| - \n ``` * __ [ ]( ) é # > \\ 1. ~ \t |-| \r");
        let pieces: Vec<_> = pieces.split(' ').chain([" "]).collect();
        for _ in 0..2000 {
            let text = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())].to_owned());
            assert!(!shown(text.collect::<Vec<_>>(), 20).contains('\r'));
        }
    }
}
