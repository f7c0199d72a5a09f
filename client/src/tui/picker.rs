//! Picking the last word of a slash command. Typing narrows the list.

use crossterm::event::{KeyCode, KeyEvent};
use unicode_width::UnicodeWidthStr;
use wisp_types::view::{Choice, Pick};

use super::editor::Editor;
use super::panel::{Frame, MARGIN};
use crate::render::{ACCENT, MUTED, PLAIN, Para, Row, span};

const MAX_LISTED: usize = 10;

pub enum Picked {
    /// The line that is sent, and the part of it that the person chose.
    Line(String, String),
    Nothing,
}

pub struct Picker {
    choice: Choice,
    pub editor: Editor,
    index: usize,
}

/// At most `most` labels with their details in a column, scrolled so that the chosen one shows.
pub fn option_rows(options: &[(String, &str)], chosen: Option<usize>, width: usize, most: usize) -> Vec<Row> {
    let column = options.iter().map(|(label, _)| label.width()).max().unwrap_or(0).min(width * 2 / 3);
    let row = |(index, (label, detail)): (usize, &(String, &str))| {
        let (style, mark) = if Some(index) == chosen { (ACCENT.bold(), "› ") } else { (PLAIN, "  ") };
        let gap = " ".repeat(if detail.is_empty() { 0 } else { column.saturating_sub(label.width()) + 2 });
        Para::new([span(style, format!("{mark}{label}")), span(MUTED, gap + detail)]).clipped(width)
    };
    options.iter().enumerate().skip((chosen.unwrap_or(0) + 1).saturating_sub(most)).take(most).map(row).collect()
}

impl Picker {
    pub fn new(choice: Choice) -> Self {
        let index = choice.options.iter().position(|pick| !choice.toggles && choice.current.contains(&pick.value));
        Self { index: index.unwrap_or(0), choice, editor: Editor::default() }
    }

    fn matching(&self) -> Vec<&Pick> {
        let wanted = self.editor.text().to_lowercase();
        self.choice.options.iter().filter(|pick| pick.label.to_lowercase().contains(&wanted)).collect()
    }

    fn picked(&self, values: &[String]) -> Picked {
        Picked::Line(self.choice.line_with(values), values.join(" "))
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Picked> {
        let matching = self.matching();
        let (count, at) = (matching.len().max(1), matching.get(self.index).map(|pick| pick.value.clone()));
        let typed = Some(self.editor.text().trim().to_owned()).filter(|it| self.choice.accepts_text && !it.is_empty());
        match (key.code, at) {
            (KeyCode::Esc, _) => return Some(Picked::Nothing),
            (KeyCode::Enter, _) if self.choice.toggles => return Some(self.picked(&self.choice.current)),
            (KeyCode::Enter, at) => return at.or(typed).map(|value| self.picked(&[value])),
            (KeyCode::Char(' '), Some(value)) if self.choice.toggles => {
                let was_on = self.choice.current.extract_if(.., |on| *on == value).count() > 0;
                self.choice.current.extend((!was_on).then_some(value));
            }
            (KeyCode::Down | KeyCode::Tab, _) => self.index = (self.index + 1) % count,
            (KeyCode::Up | KeyCode::BackTab, _) => self.index = (self.index + count - 1) % count,
            _ if self.editor.press(key) => self.index = 0,
            _ => {}
        }
        None
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let Choice { title, current, toggles, .. } = &self.choice;
        let room = width.saturating_sub(2 * MARGIN).max(4);
        let label = |pick: &Pick| match (toggles, current.contains(&pick.value)) {
            (true, is_on) => format!("[{}] {}", if is_on { 'x' } else { ' ' }, pick.label),
            (false, true) => format!("{} ✓", pick.label),
            (false, false) => pick.label.clone(),
        };
        let options: Vec<_> = self.matching().into_iter().map(|pick| (label(pick), &*pick.detail)).collect();
        let (mut typed, (_, column)) = self.editor.rows(PLAIN, room, 1);
        if self.editor.text().is_empty() {
            let hint = if self.choice.options.is_empty() { "type it here" } else { "type to narrow the list" };
            typed = vec![span(MUTED, hint).into()];
        }
        let listed = option_rows(&options, Some(self.index), room, MAX_LISTED.min(height.saturating_sub(6)).max(1));
        let keys = if *toggles { "Space toggles · Enter · Esc" } else { "↑↓ · Enter · Esc" };
        Frame { rows: [typed, listed].concat(), cursor: Some((0, column)) }.boxed(ACCENT, title, keys, width)
    }
}
