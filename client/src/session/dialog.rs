//! Asking the person at this terminal, in a way that can be called off when they answer at another.

use std::io::{self, Stdin};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use wisp_types::request::{Answer, Decision, Request, RequestKind, Ticket};
use wisp_types::text::{clip, inert, inert_line};
use wisp_types::{Level, Scope};

use crate::terminal::{self, Style, paint};

const PROMPT: &str = "  Allow? ";
/// While this is on, the terminal puts marks around pasted text, which is then no answer.
const MARK_PASTES: [&str; 2] = ["\x1b[?2004l", "\x1b[?2004h"];
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";
const KEYS: [(Scope, &str); 4] =
    [(Scope::Once, "y"), (Scope::Session, "s"), (Scope::Project, "p"), (Scope::Always, "a")];

/// A line behind a gutter, which its wrapped rows keep.
fn set_off(style: Style, line: &str) -> Vec<(Style, String)> {
    const GUTTER: &str = "  │ ";
    let (mut rows, mut used, room) =
        (vec![GUTTER.to_owned()], 0, terminal::columns().saturating_sub(GUTTER.width()).max(8));
    for c in inert(line).replace('\t', "    ").chars() {
        used += c.width().unwrap_or(0);
        if used > room {
            rows.push("  ┆ ".into());
            used = c.width().unwrap_or(0);
        }
        rows.last_mut().into_iter().for_each(|row| row.push(c));
    }
    rows.into_iter().map(|row| (style, row)).collect()
}

/// All of a request, a line at a time. Each line of the command is set off, so that none can pass for wisp's own.
pub fn describe(Request { subject, id, .. }: &Request) -> Vec<(Style, String)> {
    let title = match subject.kind {
        RequestKind::Command => "Run this command",
        RequestKind::Edit => "Change this file",
        RequestKind::OutsideSandbox => "Run this OUTSIDE the sandbox",
        RequestKind::Host => "Let the command reach this host",
    };
    let style = if subject.level == Level::Dangerous || subject.kind == RequestKind::OutsideSandbox {
        Style::Alarm
    } else {
        Style::Caution
    };
    let mut lines = vec![(style, format!("{title}? ({}, request {id})", subject.level))];
    lines.extend(subject.command.split('\n').flat_map(|line| set_off(Style::Strong, line)));
    lines.extend(subject.detail.iter().flat_map(|detail| detail.lines()).flat_map(|line| {
        let style = if line.starts_with('+') {
            Style::Good
        } else if line.starts_with('-') {
            Style::Alarm
        } else {
            Style::Muted
        };
        set_off(style, line)
    }));
    lines.push((Style::Muted, format!("  in {}", inert_line(&subject.directory.to_string_lossy()))));
    for part in &subject.parts {
        let named =
            if part.command == subject.command { "it".into() } else { format!("`{}`", clip(&part.command, 60)) };
        lines.push((Style::Muted, format!("  {}", inert_line(&format!("{named} {}", part.reasons.join(", and "))))));
    }
    if subject.widest_scope.is_some() {
        let patterns: Vec<_> =
            subject.parts.iter().map(|part| format!("`{}`", inert_line(&clip(&part.pattern, 60)))).collect();
        lines.push((Style::Muted, format!("  an approval covers {}, up to {}", patterns.join(", "), subject.level)));
    }
    lines
}

/// What a typed line says. A key must stand alone, so that stray typing approves nothing.
fn decision(line: &str, widest: Option<Scope>) -> Option<Decision> {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let word = word.to_lowercase();
    if word == "n" || word == "no" {
        return Some(Decision::Deny(Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty())));
    }
    let is_chosen = |(scope, key): &&(Scope, &str)| word == *key || word == scope.name() || word == "yes";
    KEYS.iter()
        .find(is_chosen)
        .filter(|(scope, _)| rest.is_empty() && *scope <= widest.unwrap_or(Scope::Once))
        .map(|(scope, _)| Decision::Approve(*scope))
}

pub struct Dialog {
    ticket: Ticket,
    keyboard: AsyncFd<Stdin>,
    /// How many rows above the cursor belong to the question.
    rows: usize,
    is_answered: bool,
    is_in_paste: bool,
}

impl Dialog {
    pub fn open(ticket: Ticket) -> io::Result<Self> {
        describe(&ticket.request).iter().for_each(|(style, line)| terminal::say(*style, line));
        #[expect(unsafe_code, reason = "tokio has no other way to wait for a terminal without taking its input")]
        // SAFETY: standard input stays open, and is never replaced, for as long as this process lives.
        let keyboard = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }?;
        let mut dialog = Self { ticket, keyboard, rows: 0, is_answered: false, is_in_paste: false };
        terminal::discard_typeahead();
        mark_pastes(true);
        dialog.prompt("");
        Ok(dialog)
    }

    fn prompt(&mut self, hint: &str) {
        let offered: Vec<_> = match self.ticket.request.subject.widest_scope {
            None => vec!["y this once".into()],
            Some(widest) => KEYS
                .iter()
                .filter(|(scope, _)| *scope <= widest)
                .map(|(scope, key)| format!("{key} {}", scope.label()))
                .collect(),
        };
        let keys = format!("  {hint}{} · n [why] no", offered.join(" · "));
        self.rows += keys.width().div_ceil(terminal::columns());
        terminal::draw(&format!("{keys}\n{}", paint(Style::Strong, PROMPT)));
    }

    /// Resolves once, when the person has typed an answer.
    pub async fn answer(&mut self) -> io::Result<Answer> {
        while !self.is_answered {
            let mut readable = self.keyboard.readable().await?;
            // The terminal is in line mode, so being readable means that a whole line is there.
            let mut ready = [rustix::event::PollFd::new(&self.keyboard, rustix::event::PollFlags::IN)];
            if rustix::event::poll(&mut ready, Some(&rustix::event::Timespec::default())) == Ok(0) {
                readable.clear_ready();
                continue;
            }
            let mut buffer = [0; 4096];
            let length = rustix::io::read(&self.keyboard, &mut buffer)?;
            let line = String::from_utf8_lossy(&buffer[..length]);
            self.is_in_paste = (self.is_in_paste || line.contains(PASTE_START)) && !line.contains(PASTE_END);
            let is_in_paste = self.is_in_paste;
            self.rows +=
                if length == 0 { 0 } else { (PROMPT.width() + line.trim_end().width()).div_ceil(terminal::columns()) };
            match if length == 0 {
                Some(Decision::Deny(None))
            } else {
                decision(&line, self.ticket.request.subject.widest_scope).filter(|_| !is_in_paste)
            } {
                Some(decision) => {
                    self.is_answered = true;
                    return Ok(self.ticket.answer(decision));
                }
                None => {
                    self.erase();
                    self.prompt("type just the key: ");
                }
            }
        }
        std::future::pending().await
    }

    fn erase(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        terminal::draw(&if terminal::is_live() { format!("\r\x1b[{rows}A\x1b[J") } else { "\n".into() });
    }

    /// Takes the question off the screen, and leaves what it was about.
    pub fn close(mut self) {
        if !self.is_answered {
            // Half an answer must not become the next line of chat.
            terminal::discard_typeahead();
        }
        self.erase();
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        mark_pastes(false);
    }
}

fn mark_pastes(on: bool) {
    if terminal::is_live() {
        terminal::draw(MARK_PASTES[usize::from(on)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_by_itself_approves_and_only_within_the_widest_scope() {
        let read = |line| decision(line, Some(Scope::Session));
        assert_eq!(read(" Y\n"), Some(Decision::Approve(Scope::Once)));
        assert_eq!(read("s\n"), Some(Decision::Approve(Scope::Session)));
        assert_eq!(read("n use git mv\n"), Some(Decision::Deny(Some("use git mv".into()))));
        assert_eq!([read("yes and\n"), read("\n"), read("a\n")], [None, None, None]);
    }
}
