//! A whole output or view, on a screen of its own.

use crossterm::event::{KeyCode, KeyEvent};

use crate::render::{MUTED, PLAIN, Para, Row, STRONG, code, span};

/// A line is cut into pieces of this size, so that none takes long to lay out.
const PIECE_BYTES: usize = 1000;

pub enum Leaving {
    Close,
    /// For the output before or after this one.
    Step(isize),
}

pub struct Pager {
    title: String,
    lines: Vec<String>,
    is_diff: bool,
    /// Its place among the session's outputs, if it is one.
    pub index: Option<usize>,
    top: usize,
    /// How many lines the screen last held.
    shown: usize,
}

impl Pager {
    pub fn new(title: String, text: &str, index: Option<usize>) -> Self {
        let mut lines = Vec::new();
        for line in text.lines() {
            let mut rest = line.rsplit('\r').next().unwrap_or(line);
            loop {
                let piece;
                (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                lines.push(piece.into());
                if rest.is_empty() {
                    break;
                }
            }
        }
        Self { title, lines, is_diff: text.contains("\n@@ "), index, top: 0, shown: 1 }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Leaving> {
        self.top = match key.code {
            KeyCode::Esc | KeyCode::Char('q' | 'o' | 'c') => return Some(Leaving::Close),
            KeyCode::Left => return Some(Leaving::Step(-1)),
            KeyCode::Right => return Some(Leaving::Step(1)),
            KeyCode::Up | KeyCode::Char('k') => self.top.saturating_sub(1),
            KeyCode::Down | KeyCode::Enter | KeyCode::Char('j') => self.top + 1,
            KeyCode::PageUp | KeyCode::Char('b') => self.top.saturating_sub(self.shown),
            KeyCode::PageDown | KeyCode::Char(' ' | 'f') => self.top + self.shown,
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => self.lines.len(),
            _ => self.top,
        };
        None
    }

    /// Exactly `height` rows.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Row> {
        let room = height.saturating_sub(2).max(1);
        let rows_of = |line: &String| {
            Para::new([span(if self.is_diff { code::diff_style(line) } else { PLAIN }, line)]).verbatim().rows(width)
        };
        let fitting = |lines: &mut dyn Iterator<Item = &String>| {
            let mut used = 0;
            let fits = |line: &&String| {
                used += rows_of(line).len();
                used <= room
            };
            lines.take_while(fits).count().max(1)
        };
        let top = self.top.min(self.lines.len().saturating_sub(fitting(&mut self.lines.iter().rev())));
        let shown = fitting(&mut self.lines[top..].iter());
        let mut rows = vec![Para::new([span(STRONG, &self.title)]).clipped(width)];
        rows.extend(self.lines[top..].iter().flat_map(rows_of).take(room));
        rows.resize(room + 1, Row::default());
        let (last, others) =
            ((top + shown).min(self.lines.len()), if self.index.is_some() { " · ←→ others" } else { "" });
        let keys =
            format!("q closes · {}–{last} of {} · ↑↓ Space b g G{others}", (top + 1).min(last), self.lines.len());
        rows.push(Para::new([span(MUTED, keys)]).clipped(width));
        (self.top, self.shown) = (top, shown);
        rows
    }
}
