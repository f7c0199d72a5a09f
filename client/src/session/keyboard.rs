//! The keyboard while a turn runs. What is typed then belongs to the next line of chat.

use std::io;

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

use crate::terminal;

/// While this is on, the terminal puts marks around pasted text, which is then neither an answer nor lines to send.
const MARK_PASTES: [&str; 2] = ["\x1b[?2004l", "\x1b[?2004h"];
pub const PASTE_START: &str = "\x1b[200~";
pub const PASTE_END: &str = "\x1b[201~";

/// Keys are echoed, or not, and pastes are marked, or not, until this is dropped.
pub struct Keyboard {
    usual: Termios,
    /// Whether pastes are to be marked after it.
    was_marking: bool,
}

fn mark_pastes(on: bool) {
    if terminal::is_live() {
        terminal::draw(MARK_PASTES[usize::from(on)]);
    }
}

impl Keyboard {
    pub fn set(echoes: bool, marks_pastes: bool) -> Option<Self> {
        let usual = tcgetattr(io::stdin()).ok()?;
        let mut wanted = usual.clone();
        wanted.local_modes.set(LocalModes::ECHO, echoes);
        tcsetattr(io::stdin(), OptionalActions::Now, &wanted).ok()?;
        mark_pastes(marks_pastes);
        Some(Self { was_marking: !usual.local_modes.contains(LocalModes::ECHO), usual })
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.usual);
        mark_pastes(self.was_marking);
    }
}

/// Without the marks of a paste, and whatever else is no text.
pub fn as_draft(typed: &str) -> String {
    let text = typed.replace(PASTE_START, "").replace(PASTE_END, "");
    text.replace(|c: char| c.is_control() && c != '\n', "")
}

/// All that has been typed and not read, even if its line has not ended.
pub fn take_typeahead() -> String {
    let Ok(usual) = tcgetattr(io::stdin()) else { return String::new() };
    let mut eager = usual.clone();
    eager.local_modes.remove(LocalModes::ICANON);
    (eager.special_codes[SpecialCodeIndex::VMIN], eager.special_codes[SpecialCodeIndex::VTIME]) = (0, 0);
    let (mut typed, mut buffer) = (Vec::new(), [0; 4096]);
    if tcsetattr(io::stdin(), OptionalActions::Now, &eager).is_ok() {
        while let Ok(length @ 1..) = rustix::io::read(io::stdin(), &mut buffer) {
            typed.extend(&buffer[..length]);
        }
    }
    _ = tcsetattr(io::stdin(), OptionalActions::Now, &usual);
    terminal::discard_typeahead();
    as_draft(&String::from_utf8_lossy(&typed))
}
