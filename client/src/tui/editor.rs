//! Text that is being typed. The cursor moves by what a person takes for a character.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use crate::render::{Row, span};

#[derive(Default)]
pub struct Editor {
    text: String,
    /// A byte of `text`.
    cursor: usize,
    /// What the last Ctrl-K, Ctrl-U or Ctrl-W took, for Ctrl-Y.
    cut: String,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn set(&mut self, text: String) -> String {
        self.cursor = text.len();
        std::mem::replace(&mut self.text, text)
    }

    pub fn insert(&mut self, text: &str) {
        self.replace_from(self.cursor, &text.replace("\r\n", "\n").replace('\r', "\n"));
    }

    /// From this byte up to the cursor.
    pub fn replace_from(&mut self, start: usize, text: &str) {
        let start = self.text.floor_char_boundary(start.min(self.cursor));
        self.text.replace_range(start..self.cursor, text);
        self.cursor = start + text.len();
    }

    fn sides(&self) -> (&str, &str) {
        self.text.split_at(self.cursor)
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |length| at + length)
    }

    /// The same column of the line above or below, if there is such a line.
    fn across(&self, is_up: bool) -> Option<usize> {
        let own = self.line_start(self.cursor);
        let start = match is_up {
            true => self.line_start(own.checked_sub(1)?),
            false => Some(self.line_end(self.cursor) + 1).filter(|start| *start <= self.text.len())?,
        };
        let (column, line) =
            (self.text[own..self.cursor].graphemes(true).count(), &self.text[start..self.line_end(start)]);
        Some(start + line.graphemes(true).take(column).map(str::len).sum::<usize>())
    }

    /// Where a key moves the cursor to, and whether it deletes on the way.
    fn motion(&self, KeyEvent { code, modifiers, .. }: KeyEvent) -> Option<(usize, bool)> {
        let (before, after) = self.sides();
        let left = before.len() - before.graphemes(true).next_back().map_or(0, str::len);
        let right = before.len() + after.graphemes(true).next().map_or(0, str::len);
        let word_left = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word_right = self.text.len() - after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len();
        let (control, alt) = (modifiers.contains(KeyModifiers::CONTROL), modifiers.contains(KeyModifiers::ALT));
        Some(match code {
            KeyCode::Left if control || alt => (word_left, false),
            KeyCode::Right if control || alt => (word_right, false),
            KeyCode::Backspace if control || alt => (word_left, true),
            KeyCode::Left => (left, false),
            KeyCode::Right => (right, false),
            KeyCode::Backspace => (left, true),
            KeyCode::Delete => (right, true),
            KeyCode::Home => (self.line_start(self.cursor), false),
            KeyCode::End => (self.line_end(self.cursor), false),
            KeyCode::Up | KeyCode::Down => (self.across(code == KeyCode::Up)?, false),
            KeyCode::Char('b') if alt => (word_left, false),
            KeyCode::Char('f') if alt => (word_right, false),
            KeyCode::Char('d') if alt => (word_right, true),
            KeyCode::Char(letter) if control => match letter {
                'a' | 'u' => (self.line_start(self.cursor), letter == 'u'),
                'e' | 'k' => (self.line_end(self.cursor), letter == 'k'),
                'b' | 'h' => (left, letter == 'h'),
                'f' | 'd' => (right, letter == 'd'),
                'w' => (word_left, true),
                _ => return None,
            },
            _ => return None,
        })
    }

    /// False if the key means nothing here, as Up does on the first line.
    pub fn press(&mut self, key: KeyEvent) -> bool {
        match (self.motion(key), typed(key)) {
            (Some((to, false)), _) => self.cursor = to,
            (Some((to, true)), _) => {
                let taken: String = self.text.drain(to.min(self.cursor)..to.max(self.cursor)).collect();
                self.cursor = to.min(self.cursor);
                if taken.graphemes(true).nth(1).is_some() {
                    self.cut = taken;
                }
            }
            (None, Some(character)) => self.insert(character.encode_utf8(&mut [0; 4])),
            _ if key == KeyEvent::new(KeyCode::Char('y'), KeyModifiers::CONTROL) => self.insert(&self.cut.clone()),
            _ => return false,
        }
        true
    }

    /// At most `most` rows around the cursor, and its row and column among them.
    pub fn rows(&self, style: Style, width: usize, most: usize) -> (Vec<Row>, (usize, usize)) {
        // A large paste is not laid out again at every key.
        let reach = width * most * 4;
        let start = self.text.floor_char_boundary(self.cursor.saturating_sub(reach));
        let start = Some(self.line_start(start)).filter(|line| start - line < reach).unwrap_or(start);
        let (mut rows, mut used, mut cursor) = (vec![Row::default()], 0, None);
        for (at, cell) in self.text[start..].grapheme_indices(true).chain([(self.text.len() - start, "\n")]) {
            let shown = span(style, cell.trim_matches('\n'));
            if used + shown.width().max(1) > width {
                rows.push(Row::default());
                used = 0;
            }
            cursor = cursor.or((start + at >= self.cursor).then_some((rows.len() - 1, used)));
            used += shown.width();
            rows.last_mut().into_iter().for_each(|row| row.push_span(shown.clone()));
            if cell == "\n" && start + at < self.text.len() {
                rows.push(Row::default());
                used = 0;
            }
            if cursor.is_some_and(|(row, _)| rows.len() > row + most) {
                break;
            }
        }
        let (row, column) = cursor.unwrap_or_default();
        let first = (row + 1).saturating_sub(most);
        (rows.into_iter().skip(first).take(most).collect(), (row - first, column))
    }
}

/// The character that a key types, if it types one.
pub fn typed(key: KeyEvent) -> Option<char> {
    key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::{PLAIN, plain};

    #[test]
    fn wide_characters_emoji_and_accents_move_wrap_and_go_whole() {
        let mut editor = Editor::default();
        editor.insert("日本語👩‍🔬e\u{301}\r\nab");
        let (rows, cursor) = editor.rows(PLAIN, 5, 9);
        assert_eq!((plain(&rows).as_str(), cursor), ("日本\n語👩‍🔬e\u{301}\n\nab", (3, 2)));
        assert!(
            [KeyCode::Up, KeyCode::End, KeyCode::Backspace, KeyCode::Backspace]
                .iter()
                .all(|key| editor.press((*key).into()))
        );
        assert_eq!((editor.text(), editor.rows(PLAIN, 5, 1).1), ("日本語\nab", (0, 2)));
        assert!(!editor.press(KeyCode::Up.into()));
    }
}
