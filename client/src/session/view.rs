//! Showing a session's updates. Only the reply, or an executed command's own output, goes to standard output.

use std::io::{self, IsTerminal, Write};

use wisp_types::event::{
    ApprovalDecided, ApprovalDecision, ApprovalSettled, CallStatus, Details, InquirySettled, Route, ToolResult,
};
use wisp_types::request::{Settlement, Via};
use wisp_types::text::{clip, inert, inert_line};
use wisp_types::{Stream, Update};

use crate::error::Result;
use crate::terminal::{self, ERASE_LINE, Style, paint};

/// How many lines of a tool's result are shown.
const SHOWN_LINES: usize = 6;

pub struct View {
    /// The reply is printed as it comes.
    streams: bool,
    /// The reply and `ran:` are printed at all.
    shows_reply: bool,
    /// `wisp exec`: output is passed on byte for byte.
    is_raw: bool,
    /// Requests are answered at another terminal.
    asks_elsewhere: bool,
    /// Standard output's last line is unfinished.
    is_mid_line: bool,
    has_activity: bool,
    thought: String,
    /// The end of a character that the next chunk of output will finish.
    unfinished: Vec<u8>,
}

impl View {
    pub fn conversation(streams: bool) -> Self {
        let asks_elsewhere = !terminal::can_ask();
        Self {
            streams,
            shows_reply: true,
            is_raw: false,
            asks_elsewhere,
            is_mid_line: false,
            has_activity: false,
            thought: String::new(),
            unfinished: Vec::new(),
        }
    }

    /// For `--json`, whose caller prints the report.
    pub fn silent() -> Self {
        Self { shows_reply: false, ..Self::conversation(false) }
    }

    pub fn raw() -> Self {
        Self { is_raw: true, ..Self::silent() }
    }

    /// Makes way for a line of wisp's own.
    pub fn clear(&mut self) {
        self.clear_activity();
        if std::mem::take(&mut self.is_mid_line) {
            _ = writeln!(io::stdout());
        }
    }

    fn clear_activity(&mut self) {
        if std::mem::take(&mut self.has_activity) {
            terminal::draw(ERASE_LINE);
        }
    }

    fn say(&mut self, style: Style, text: &str) {
        self.clear();
        terminal::say(style, text);
    }

    fn activity(&mut self, doing: &str) {
        if terminal::is_live() && !self.is_mid_line {
            terminal::draw(&format!(
                "{ERASE_LINE}{}",
                paint(Style::Muted, &terminal::fitted(&inert_line(&format!("{doing}…")), terminal::columns() - 1))
            ));
            self.has_activity = true;
        }
    }

    /// The end of the thinking so far, on one line that the reply replaces.
    fn think(&mut self, more: &str) {
        self.thought += &more.replace(char::is_whitespace, " ");
        let surplus = self.thought.chars().count().saturating_sub(terminal::columns().saturating_sub(14));
        self.thought = self.thought.chars().skip(surplus).collect();
        self.activity(&format!("thinking: {}", self.thought));
    }

    fn write(&mut self, text: &str) -> Result {
        if text.is_empty() {
            return Ok(());
        }
        self.clear_activity();
        self.is_mid_line = !text.ends_with('\n');
        let mut stdout = io::stdout();
        let text = if stdout.is_terminal() { inert(&text.replace("\r\n", "\n")).into_owned() } else { text.into() };
        Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
    }

    pub fn show(&mut self, update: &Update) -> Result {
        match update {
            Update::Delta(text) if self.streams => self.write(text)?,
            Update::Thinking(more) => self.think(more),
            Update::Activity(doing) => self.activity(doing),
            Update::Note(note) => self.say(Style::Caution, note),
            Update::Output(stream, bytes) => self.output(*stream, bytes)?,
            Update::Event(event) => self.event(&event.details),
            Update::Replied(report) if self.shows_reply => {
                self.write(if self.streams { "" } else { &report.text })?;
                self.clear();
                for check in report.checks() {
                    terminal::say(
                        if check.starts_with("ran: ") { Style::Muted } else { Style::Caution },
                        &inert_line(&check),
                    );
                }
            }
            Update::Replied(_) | Update::Executed(_) | Update::Done | Update::Failed(_) => self.clear(),
            Update::Delta(_) | Update::Ready { .. } | Update::Asked(_) => {}
        }
        Ok(())
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result {
        match stream {
            Stream::Stdout if self.is_raw => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())?,
            Stream::Stderr if self.is_raw => io::stderr().write_all(bytes)?,
            _ => {
                self.unfinished.extend(bytes);
                let partial = self.unfinished.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
                let whole: Vec<_> = self.unfinished.drain(..self.unfinished.len() - partial).collect();
                // A progress line may redraw itself, and do nothing else.
                for (index, piece) in String::from_utf8_lossy(&whole).replace("\r\n", "\n").split('\r').enumerate() {
                    terminal::draw(&format!("{}{}", if index > 0 { "\r" } else { "" }, inert(piece)));
                }
            }
        }
        Ok(())
    }

    fn event(&mut self, details: &Details) {
        let is_watched = io::stderr().is_terminal();
        match details {
            Details::ToolCalled(call) if is_watched => {
                let about = ["command", "path"]
                    .iter()
                    .find_map(|name| call.arguments[name].as_str())
                    .map_or_else(|| call.arguments.to_string(), String::from);
                self.say(
                    Style::Plain,
                    &clip(&inert_line(&format!("● {} {about}", call.tool)), 2 * terminal::columns()),
                );
            }
            Details::ToolCalled(_) => self.clear(),
            Details::ToolResult(ToolResult { status: CallStatus::Denied | CallStatus::Declined, output, .. }) => {
                self.say(
                    Style::Caution,
                    &format!("  {}", inert_line(output.strip_prefix("error: ").unwrap_or(output))),
                );
            }
            Details::ToolResult(result) if is_watched => self.result(&result.output),
            Details::ApprovalPending(pending) if self.asks_elsewhere && pending.kind.is_approval() => {
                let (id, command) = (&pending.request, inert_line(&pending.command));
                self.say(
                    Style::Caution,
                    &format!(
                        "waiting for approval of `{}`: in a terminal, run `wisp approvals approve {id}` or `deny {id}`",
                        clip(&command, 200)
                    ),
                );
            }
            Details::InquiryRequested(asked) if self.asks_elsewhere => {
                let (id, question) = (&asked.inquiry, inert_line(&asked.question));
                self.say(
                    Style::Caution,
                    &format!("the model asks \"{question}\": in a terminal, run `wisp questions answer {id}`"),
                );
            }
            Details::InquiryParked(_) => {
                self.say(Style::Muted, "  the question goes on waiting; its answer will reach this thread's next turn")
            }
            Details::ApprovalSettled(ApprovalSettled { outcome, via, .. })
            | Details::InquirySettled(InquirySettled { outcome, via, .. }) => {
                let place = match via {
                    Some(Via::Terminal) => " from another terminal",
                    Some(Via::Notification) => " from a notification",
                    Some(Via::Session) | None => "",
                };
                self.say(
                    if *outcome == Settlement::Approved { Style::Good } else { Style::Muted },
                    &format!("  {outcome}{place}"),
                );
            }
            Details::Notified(notified) if notified.route == Some(Route::Bell) => {
                terminal::ring();
                if notified.source == "model" {
                    self.say(Style::Strong, &inert_line(&format!("{}: {}", notified.title, notified.body)));
                }
            }
            Details::ApprovalDecided(ApprovalDecided {
                decision: ApprovalDecision::Approved,
                scope: Some(scope),
                approval_id: Some(id),
                ..
            }) if scope.outlives_session() => {
                self.say(
                    Style::Muted,
                    &format!("  remembered ({}); `wisp approvals revoke {id}` forgets it", scope.label()),
                );
            }
            Details::ModelReasoning(reasoning) if is_watched => {
                self.thought.clear();
                let start = reasoning.text.split_whitespace().take(60).collect::<Vec<_>>().join(" ");
                let line = inert_line(&format!("thought for {:.0} s: {start}", reasoning.seconds)).into_owned();
                self.say(Style::Muted, &terminal::fitted(&line, terminal::columns()));
            }
            Details::TurnStopped(stopped) if stopped.reason == "by the person" => self.say(Style::Muted, "stopped"),
            _ => {}
        }
    }

    /// The start of a result, and any of wisp's own notes at its end.
    fn result(&mut self, output: &str) {
        let is_note =
            |line: &str| ["sandbox: ", "timed out: ", "stopped: "].iter().any(|start| line.starts_with(start));
        let is_filler = |line: &str| ["exit status: 0", "stdout:", "stderr:", "[end of file]"].contains(&line);
        let (notes, lines): (Vec<_>, Vec<_>) =
            output.lines().filter(|line| !is_filler(line)).partition(|line| is_note(line));
        for line in lines.iter().take(SHOWN_LINES) {
            self.say(Style::Muted, &clip(&format!("  {}", line.replace('\t', "  ")), 2 * terminal::columns()));
        }
        if lines.len() > SHOWN_LINES {
            self.say(Style::Muted, &format!("  … {} more", lines.len() - SHOWN_LINES));
        }
        notes.iter().take(3).for_each(|note| self.say(Style::Caution, &format!("  {note}")));
    }
}
