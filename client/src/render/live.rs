//! Rows at the foot of the terminal that are drawn again, below rows that are left to its scrollback.
//!
//! ratatui's inline viewport cannot change its height, and asks the terminal where the cursor is. This only ever moves
//! relative to where it left the cursor.

use super::{Row, painted};

/// Terminals that know these show the frame between them at once.
const BEGIN: &str = "\x1b[?2026h";
const END: &str = "\x1b[?2026l";
/// From this row down, in two steps: tmux saves a screen to its history when it is erased from its very first cell.
const ERASE: &str = "\x1b[K\x1b[2G\x1b[J\r";

#[derive(Default)]
pub struct Live {
    /// How many of its rows are above the cursor.
    above: usize,
    is_shown: bool,
    /// Its part of the last frame.
    drawn: String,
}

fn up(rows: usize) -> String {
    if rows == 0 { "\r".into() } else { format!("\r\x1b[{rows}A") }
}

impl Live {
    /// What to write. `live` must fit on the screen; `cursor` is a row of it and a column.
    pub fn frame(&mut self, settled: &[Row], live: &[Row], cursor: Option<(usize, usize)>) -> String {
        let last = live.len().saturating_sub(1);
        let (row, column) = cursor.unwrap_or((last, 0));
        let rows: Vec<_> = live.iter().map(painted).collect();
        let drawn = format!("{}{}\x1b[{}G", rows.join("\r\n"), up(last.saturating_sub(row)), column + 1);
        if settled.is_empty() && (drawn == self.drawn || live.is_empty() && !self.is_shown) {
            return String::new();
        }
        let start = if self.is_shown { up(self.above) + ERASE } else { String::new() };
        let settled: String = settled.iter().map(|row| painted(row) + "\r\n").collect();
        let frame = format!("{BEGIN}{start}{settled}{drawn}{END}");
        *self = Self { above: row.min(last), is_shown: !live.is_empty(), drawn };
        frame
    }

    /// What takes the live rows away, and leaves the cursor where they began.
    pub fn erase(&mut self) -> String {
        self.frame(&[], &[], None)
    }
}
