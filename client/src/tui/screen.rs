//! The terminal, in raw mode for as long as this lasts.

use std::io::{self, Write};
use std::time::Instant;

use crossterm::terminal::{disable_raw_mode, enable_raw_mode};
use rustix::process::Signal;

use super::app::App;
use crate::render::live::Live;
use crate::render::painted;
use crate::terminal;

/// Pasted text is marked as such.
const ENTER: &str = "\x1b[?2004h";
const LEAVE: &str = "\x1b[?2026l\x1b[?2004l\x1b[?25h";
const OWN_SCREEN: [&str; 2] = ["\x1b[?1049l", "\x1b[?1049h"];
const CURSOR: [&str; 2] = ["\x1b[?25l", "\x1b[?25h"];
const CLEAR: &str = "\x1b[H\x1b[J";

#[derive(Default)]
pub struct Screen {
    live: Live,
    is_paging: bool,
    /// Columns and rows, when the conversation was last drawn.
    size: (usize, usize),
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}

pub fn size() -> (usize, usize) {
    (terminal::columns(), terminal::rows())
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        // Before the message is printed, and not only as the stack unwinds after that.
        std::panic::set_hook(Box::new(move |panic| {
            _ = disable_raw_mode().and_then(|()| write(&format!("{LEAVE}\n")));
            report(panic);
        }));
        enable_raw_mode().and_then(|()| write(ENTER))?;
        Ok(Self { live: Live::default(), is_paging: false, size: size() })
    }

    fn leave(&mut self) -> io::Result<()> {
        let back = if std::mem::take(&mut self.is_paging) { OWN_SCREEN[0] } else { "" };
        let written = write(&format!("{back}{}{LEAVE}", self.live.erase()));
        disable_raw_mode().and(written)
    }

    /// Returns once the shell has brought it back.
    pub fn suspend(&mut self) -> io::Result<()> {
        self.leave()?;
        rustix::process::kill_current_process_group(Signal::TSTP)?;
        enable_raw_mode().and_then(|()| write(ENTER))
    }

    /// Has the next draw start from a clear screen.
    pub fn invalidate(&mut self) {
        self.size = (0, 0);
    }

    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        let ((width, height), mut text) = (size(), String::from(CURSOR[0]));
        if std::mem::replace(&mut self.is_paging, app.pager.is_some()) != self.is_paging {
            text += OWN_SCREEN[usize::from(self.is_paging)];
        }
        if let Some(pager) = &mut app.pager {
            let rows: Vec<_> = pager.rows(width, height).iter().map(|row| format!("\x1b[2K{}", painted(row))).collect();
            return write(&format!("{text}\x1b[H{}", rows.join("\r\n")));
        }
        app.transcript.width = width;
        let (frame, mut settled) = (app.frame(height, Instant::now()), app.transcript.take_fresh());
        // Terminals differ in how they wrap old rows to a new width, so there is no telling where the live ones are.
        if std::mem::replace(&mut self.size, (width, height)) != self.size {
            let again = app.transcript.tail(height - frame.rows.len());
            settled = if settled.len() > again.len() { settled } else { again };
            (self.live, text) = (Live::default(), text + CLEAR);
        }
        text += &self.live.frame(&settled, &frame.rows, frame.cursor);
        write(&(text + if frame.cursor.is_some() { CURSOR[1] } else { "" }))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // After a panic the live rows have its message among them.
        if !std::thread::panicking() {
            _ = self.leave();
        }
    }
}
