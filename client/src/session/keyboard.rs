//! The keyboard while a turn runs. What is typed then belongs to the next line of chat.

use std::collections::VecDeque;
use std::io;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

use crate::terminal;

/// While this is on, the terminal puts marks around pasted text, which is then neither an answer nor lines to send.
const MARK_PASTES: [&str; 2] = ["\x1b[?2004l", "\x1b[?2004h"];
pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";

/// The terminal's modes, until this is dropped.
pub struct Keyboard {
    usual: Termios,
}

fn mark_pastes(on: bool) {
    if terminal::is_live() {
        terminal::draw(MARK_PASTES[usize::from(on)]);
    }
}

impl Keyboard {
    fn set(change: impl FnOnce(&mut Termios), marks_pastes: bool) -> Option<Self> {
        let usual = tcgetattr(io::stdin()).ok()?;
        let mut wanted = usual.clone();
        change(&mut wanted);
        tcsetattr(io::stdin(), OptionalActions::Now, &wanted).ok()?;
        mark_pastes(marks_pastes);
        Some(Self { usual })
    }

    /// Keys wait unseen. An echo would move the rows that are being redrawn, and line mode cuts a long paste.
    pub fn quiet() -> Option<Self> {
        let change = |modes: &mut Termios| {
            modes.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
            (modes.special_codes[SpecialCodeIndex::VMIN], modes.special_codes[SpecialCodeIndex::VTIME]) = (1, 0);
        };
        Self::set(change, true)
    }

    /// A line at a time, as in a shell's `read`.
    pub fn asking(marks_pastes: bool) -> Option<Self> {
        Self::set(|modes| modes.local_modes.insert(LocalModes::ECHO | LocalModes::ICANON), marks_pastes)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.usual);
        mark_pastes(!self.usual.local_modes.contains(LocalModes::ECHO));
    }
}

/// What was typed when nothing was asking for it.
#[derive(Debug, Default, PartialEq)]
pub struct Typeahead {
    /// Those that Enter ended.
    pub lines: VecDeque<String>,
    pub draft: String,
    is_in_paste: bool,
}

impl Typeahead {
    fn add(&mut self, typed: &str) {
        let mut keys = typed.chars();
        while let Some(key) = keys.next() {
            match key {
                '\x1b' if keys.as_str().starts_with('[') => {
                    let code: String = keys.by_ref().skip(1).take_while(|part| !('@'..='~').contains(part)).collect();
                    self.is_in_paste = code == "200" || self.is_in_paste && code != "201";
                }
                '\n' | '\r' if self.is_in_paste => self.draft.push('\n'),
                '\n' | '\r' => self.lines.push_back(std::mem::take(&mut self.draft)),
                '\x04' if self.draft.is_empty() && !self.is_in_paste => self.lines.push_back("/quit".into()),
                '\x7f' | '\x08' => _ = self.draft.pop(),
                '\x15' => self.draft.clear(),
                key if key == '\t' || !key.is_control() => self.draft.push(key),
                _ => {}
            }
        }
    }

    /// Adds a line that was no answer to the draft.
    pub fn keep(&mut self, line: &str) {
        self.is_in_paste = true;
        self.add(&line.replace(PASTE_END, ""));
        self.is_in_paste = false;
    }

    /// Takes all that the terminal holds. True if it ends within a line.
    pub fn gather(&mut self) -> bool {
        let (_quiet, before) = (Keyboard::quiet(), self.draft.len());
        let (mut typed, mut buffer) = (Vec::new(), [0; 4096]);
        loop {
            // The rest of a long paste is still on its way.
            let is_cut =
                typed.len() >= 1024 && !typed[typed.len() - 1024..].windows(6).any(|it| it == PASTE_END.as_bytes());
            let patience = Timespec { tv_sec: 0, tv_nsec: if is_cut { 200_000_000 } else { 0 } };
            let is_ready = poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&patience)) == Ok(1);
            let Some(Ok(length @ 1..)) = is_ready.then(|| rustix::io::read(io::stdin(), &mut buffer)) else { break };
            typed.extend(&buffer[..length]);
        }
        self.add(&String::from_utf8_lossy(&typed));
        self.is_in_paste = false;
        !self.draft.is_empty() && self.draft.len() != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_enter_ends_a_line_and_a_paste_is_a_draft() {
        let mut typeahead = Typeahead::default();
        typeahead.add("onx\x7fe\x1b[A\ntwo\n\x1b[200~a\n!b\n\x1b[201~c");
        assert_eq!(
            (Vec::from(typeahead.lines), typeahead.draft),
            (vec!["one".into(), "two".into()], "a\n!b\nc".into())
        );
    }
}
