//! The input: a draft, the lines sent before it, and what it could be completed to.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use wisp_types::view::Completions;

use super::editor::Editor;
use super::panel::{Frame, MARGIN};
use super::picker::option_rows;
use crate::render::{ACCENT, ALARM, CAUTION, MUTED, PLAIN, Para, Row, span};

const MAX_ROWS: usize = 8;
const MAX_SUGGESTIONS: usize = 7;

pub enum Wish {
    Send(String),
    Complete,
}

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    history: Vec<String>,
    /// Which earlier line is shown, and the draft that it stands in front of.
    recalled: Option<(usize, String)>,
    suggestions: Completions,
    /// The suggestion that the person has moved to.
    chosen: Option<usize>,
    /// Tab was pressed, so a single suggestion is taken as it comes.
    is_asked: bool,
}

impl Composer {
    pub fn new(history: Vec<String>) -> Self {
        Self { history, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty()
    }

    /// Up brings it back.
    pub fn take(&mut self) -> String {
        let text = self.editor.set(String::new());
        if self.history.last() != Some(&text) {
            self.history.push(text.clone());
        }
        self.recalled = None;
        self.dismiss();
        text
    }

    /// True if there were suggestions to put away.
    pub fn dismiss(&mut self) -> bool {
        (self.chosen, self.is_asked) = (None, false);
        !std::mem::take(&mut self.suggestions).candidates.is_empty()
    }

    pub fn suggest(&mut self, text: &str, suggestions: Completions) {
        if text == self.editor.text() {
            (self.suggestions, self.chosen) = (suggestions, None);
            if self.is_asked && self.suggestions.candidates.len() == 1 {
                self.accept();
            }
        }
    }

    fn accept(&mut self) {
        if let Some(pick) = self.suggestions.candidates.get(self.chosen.unwrap_or(0)) {
            let gap = if pick.value.ends_with('/') { "" } else { " " };
            self.editor.replace_from(self.suggestions.from, &format!("{}{gap}", pick.value));
        }
        self.dismiss();
    }

    fn recall(&mut self, is_back: bool) {
        let (index, draft) = self.recalled.take().unwrap_or_else(|| (self.history.len(), self.editor.text().into()));
        let index = if is_back { index.saturating_sub(1) } else { index + 1 };
        self.editor.set(self.history.get(index).unwrap_or(&draft).clone());
        self.recalled = (index < self.history.len()).then_some((index, draft));
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
        self.dismiss();
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Wish> {
        let count = self.suggestions.candidates.len();
        match key.code {
            KeyCode::Char('j') if key.modifiers == KeyModifiers::CONTROL => self.paste("\n"),
            KeyCode::Enter if !key.modifiers.is_empty() => self.paste("\n"),
            KeyCode::Enter if self.editor.text()[..self.editor.cursor()].ends_with('\\') => {
                self.editor.replace_from(self.editor.cursor() - 1, "\n");
            }
            KeyCode::Enter if self.editor.text().trim().is_empty() => {}
            KeyCode::Enter => {
                // Half of a command's name, with the whole of it on show.
                let is_begun = count == 1 && self.suggestions.from == 0 && self.editor.text().starts_with('/');
                let is_command = self.suggestions.from == 0 || self.chosen.is_none();
                if self.chosen.is_some() || is_begun {
                    self.accept();
                }
                return is_command.then(|| Wish::Send(self.take()));
            }
            KeyCode::Tab if count > 0 => self.accept(),
            KeyCode::Tab => {
                self.is_asked = true;
                return Some(Wish::Complete);
            }
            KeyCode::Down if count > 0 => self.chosen = Some(self.chosen.map_or(0, |index| (index + 1) % count)),
            KeyCode::Up if count > 0 => self.chosen = Some((self.chosen.unwrap_or(0) + count - 1) % count),
            _ if self.editor.press(key) => {
                // They stay until the next come, so that the list does not flicker, but cannot be taken meanwhile.
                let from = self.suggestions.from;
                let typed = self.editor.text().get(from..self.editor.cursor()).unwrap_or(" ").to_owned();
                self.suggestions.candidates.retain(|pick| !typed.is_empty() && pick.value.starts_with(&typed));
                (self.chosen, self.is_asked) = (None, false);
                return self.editor.text().starts_with('/').then_some(Wish::Complete);
            }
            KeyCode::Up | KeyCode::Down => self.recall(key.code == KeyCode::Up),
            _ => {}
        }
        None
    }

    pub fn frame(&self, width: usize, height: usize, has_focus: bool) -> Frame {
        let text = self.editor.text();
        let (style, title) = match crate::chat::tidied(text).as_bytes() {
            [b'!', b'!', ..] => (ALARM, "runs OUTSIDE the sandbox"),
            [b'!', ..] => (CAUTION, "runs in the sandbox"),
            _ => (MUTED, ""),
        };
        let room = width.saturating_sub(2 * MARGIN + 2).max(2);
        let (mut rows, (row, column)) =
            self.editor.rows(if style == ALARM { ALARM } else { PLAIN }, room, MAX_ROWS.min(height / 3).max(1));
        if text.is_empty() {
            rows = vec![Para::new([span(MUTED, "Ask anything · / for commands · ! for the shell")]).clipped(room)];
        }
        for (index, row) in rows.iter_mut().enumerate() {
            row.spans
                .insert(0, span(if style == MUTED { ACCENT } else { style }, if index == 0 { "› " } else { "  " }));
        }
        let lines = text.lines().count();
        let foot = if lines > rows.len() { format!("{lines} lines") } else { String::new() };
        Frame { rows, cursor: has_focus.then_some((row, column + 2)) }.boxed(style, title, &foot, width)
    }

    pub fn suggestion_rows(&self, width: usize, height: usize) -> Vec<Row> {
        let options: Vec<_> =
            self.suggestions.candidates.iter().map(|pick| (pick.label.clone(), &*pick.detail)).collect();
        option_rows(&options, self.chosen, width, MAX_SUGGESTIONS.min(height / 3).max(1))
    }
}
