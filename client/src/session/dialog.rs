//! Asking the person at this terminal, in a way that can be called off when they answer at another.

use std::io::{self, Stdin};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::task::JoinHandle;
use unicode_width::UnicodeWidthStr;
use wisp_types::Scope;
use wisp_types::request::{Answer, Decision, MAX_REPLY_BYTES, RequestKind, Subject, Ticket};

use super::keyboard::{Keyboard, PASTE_END, PASTE_START};
use crate::daemon::Daemon;
use crate::render::{MUTED, PLAIN, Para, STRONG};
use crate::request::{describe, is_preview_key, scope_hint, scope_keys};
use crate::terminal::{self, paint};

/// What a typed line says. A key must stand alone, so that stray typing approves nothing.
fn decision(line: &str, subject: &Subject) -> Option<Decision> {
    if subject.kind == RequestKind::Question {
        return Some(line.trim())
            .filter(|line| (1..=MAX_REPLY_BYTES).contains(&line.len()))
            .map(|line| subject.reply(line));
    }
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let word = word.to_lowercase();
    if word == "n" || word == "no" {
        return Some(Decision::Deny(Some(rest.trim().to_owned()).filter(|reason| !reason.is_empty())));
    }
    let is_chosen = |(scope, key): &(Scope, char)| word.chars().eq([*key]) || word == scope.name() || word == "yes";
    scope_keys(subject).find(is_chosen).filter(|_| rest.is_empty()).map(|(scope, _)| Decision::Approve(scope))
}

fn wants_preview(line: &str, subject: &Subject) -> bool {
    line.trim().replace("preview", "v").parse().is_ok_and(|key| is_preview_key(key, subject))
}

pub struct Dialog {
    ticket: Ticket,
    daemon: Daemon,
    /// It goes on while the session tells of other things.
    preview: Option<JoinHandle<String>>,
    keyboard: AsyncFd<Stdin>,
    /// How many rows above the cursor belong to the question.
    rows: usize,
    is_answered: bool,
    is_in_paste: bool,
    /// A line was being typed when it opened. Until that ends, no key is an answer.
    is_mid_draft: bool,
    /// What was typed that was no answer.
    draft: String,
    _modes: Option<Keyboard>,
}

impl Dialog {
    pub fn open(ticket: Ticket, daemon: Daemon, is_mid_draft: bool) -> io::Result<Self> {
        terminal::show(&describe(&ticket.request));
        #[expect(unsafe_code, reason = "tokio has no other way to wait for a terminal without taking its input")]
        // SAFETY: standard input stays open, and is never replaced, for as long as this process lives.
        let keyboard = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }?;
        let (draft, _modes) = (String::new(), Keyboard::asking(ticket.request.subject.kind != RequestKind::Question));
        terminal::discard_typeahead();
        let mut dialog = Self {
            ticket,
            daemon,
            preview: None,
            keyboard,
            rows: 0,
            is_answered: false,
            is_in_paste: false,
            is_mid_draft,
            draft,
            _modes,
        };
        dialog.prompt(if is_mid_draft { "your typing is kept; press Enter, and then: " } else { "" });
        Ok(dialog)
    }

    fn prompt(&mut self, hint: &str) {
        let keys = match self.is_question() {
            true => format!("  {hint}type an answer or an option's number · Ctrl-D declines"),
            false => format!("  {hint}{} · n [why] no", scope_hint(&self.ticket.request.subject)),
        };
        self.rows += keys.width().div_ceil(terminal::columns());
        terminal::draw(&format!("{keys}\n{}", paint(STRONG, self.cue())));
    }

    fn is_question(&self) -> bool {
        self.ticket.request.subject.kind == RequestKind::Question
    }

    fn cue(&self) -> &'static str {
        if self.is_question() { "  Answer: " } else { "  Allow? " }
    }

    /// Resolves once, when the person has typed an answer.
    pub async fn answer(&mut self) -> io::Result<Answer> {
        while !self.is_answered {
            if let Some(preview) = &mut self.preview {
                let text = preview.await?;
                self.preview = None;
                self.erase();
                terminal::show(&Para::lines(PLAIN, &text).map(|it| it.marked(PLAIN, "  ")).collect::<Vec<_>>());
                terminal::discard_typeahead();
                self.prompt("");
            }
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
            let is_draft = std::mem::take(&mut self.is_mid_draft) || self.is_in_paste;
            self.rows += if length == 0 {
                0
            } else {
                (self.cue().width() + line.trim_end().width()).div_ceil(terminal::columns())
            };
            match if length == 0 {
                Some(if self.is_question() { Decision::Decline } else { Decision::Deny(None) })
            } else {
                decision(&line, &self.ticket.request.subject).filter(|_| !is_draft)
            } {
                Some(decision) => {
                    self.is_answered = true;
                    return Ok(self.ticket.answer(decision));
                }
                None if !is_draft && wants_preview(&line, &self.ticket.request.subject) => {
                    terminal::draw(&paint(MUTED, "  previewing…"));
                    self.preview = Some(tokio::spawn(self.daemon.clone().preview_text(self.ticket.request.id.clone())));
                }
                None => {
                    if is_draft || line.trim().contains(' ') {
                        self.draft += &line;
                    }
                    self.erase();
                    self.prompt(if self.is_question() { "" } else { "type just the key: " });
                }
            }
        }
        std::future::pending().await
    }

    fn erase(&mut self) {
        let rows = std::mem::take(&mut self.rows);
        terminal::draw(&if terminal::is_live() { format!("\r\x1b[{rows}A\x1b[J") } else { "\n".into() });
    }

    /// Takes the question off the screen, and leaves what it was about. Gives what was typed that was no answer.
    pub fn close(mut self) -> String {
        if !self.is_answered {
            // Half an answer must not become the next line of chat.
            terminal::discard_typeahead();
        }
        self.erase();
        self.draft.trim_end().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_key_by_itself_approves_and_only_within_the_widest_scope() {
        let subject = Subject::new(RequestKind::Command, "touch a".into(), "/p".into(), wisp_types::Level::Moderate);
        let subject = Subject { widest_scope: Some(Scope::Session), ..subject };
        let read = |line| decision(line, &subject);
        assert_eq!(read(" Y\n"), Some(Decision::Approve(Scope::Once)));
        assert_eq!(read("s\n"), Some(Decision::Approve(Scope::Session)));
        assert_eq!(read("n use git mv\n"), Some(Decision::Deny(Some("use git mv".into()))));
        assert_eq!([read("yes and\n"), read("\n"), read("a\n")], [None, None, None]);
    }
}
