//! The TUI's state, and what the daemon's updates do to it. Nothing here touches the terminal or the daemon.

use std::collections::VecDeque;
use std::time::Instant;

use wisp_types::event::{Details, Event, Route};
use wisp_types::report::ExecReport;
use wisp_types::request::{Answer, Decision, Request};
use wisp_types::text::clip;
use wisp_types::view::{Output, Page, PageKind, Standing, Vcs};
use wisp_types::{Update, VERSION};

use super::activity::{Activity, FRAME};
use super::composer::Composer;
use super::pager::Pager;
use super::panel::Frame;
use super::picker::Picker;
use super::requests::Requests;
use super::transcript::Transcript;
use crate::render::narration::{self, Narrator};
use crate::render::{ACCENT, ALARM, CAUTION, MUTED, PLAIN, Para, code, span, status};

/// What the TUI wants of the terminal or the daemon.
pub enum Effect {
    Send(String),
    Interrupt,
    AnswerOwn(Answer),
    AnswerOther(Box<Request>, Decision),
    Preview(String),
    Complete(String, usize),
    /// The output at this place among the session's, by its id.
    Fetch(usize, String),
    Ring,
    Redraw,
    Suspend,
    Quit,
}

pub struct App {
    pub transcript: Transcript,
    pub composer: Composer,
    pub requests: Requests,
    pub picker: Option<Picker>,
    pub pager: Option<Pager>,
    pub activity: Option<Activity>,
    /// Lines that were sent while the session was busy.
    pub queued: VecDeque<String>,
    pub standing: Standing,
    /// The ids of the session's outputs, oldest first.
    pub outputs: Vec<String>,
    /// It takes the status line's place until the next key.
    pub hint: Option<&'static str>,
    pub effects: Vec<Effect>,
    vcs: Option<Vcs>,
    narrator: Narrator,
}

impl App {
    pub fn new(history: Vec<String>, width: usize) -> Self {
        let (mut transcript, mut narrator) = (Transcript::default(), Narrator::new(true, false));
        (transcript.width, narrator.whole_hint) = (width, " (Ctrl-O)");
        let keys = span(MUTED, format!(" {VERSION} · /help lists the commands and keys"));
        transcript.add([Para::new([span(ACCENT.bold(), "wisp"), keys]).marked(ACCENT, "≈ ")]);
        Self {
            transcript,
            composer: Composer::new(history),
            requests: Requests::default(),
            picker: None,
            pager: None,
            activity: None,
            queued: VecDeque::new(),
            standing: Standing::default(),
            outputs: Vec::new(),
            hint: None,
            effects: Vec::new(),
            vcs: None,
            narrator,
        }
    }

    pub fn send(&mut self, line: String, now: Instant) {
        self.send_showing(line.clone(), &line, now);
    }

    pub fn send_showing(&mut self, line: String, shown: &str, now: Instant) {
        if crate::chat::is_farewell(&line) {
            self.effects.push(Effect::Quit);
        } else if self.activity.is_some() {
            self.queued.push_back(line);
        } else {
            self.transcript.prompt(shown);
            self.activity = Some(Activity::new(now));
            self.effects.push(Effect::Send(line));
        }
    }

    pub fn update(&mut self, update: Update, now: Instant) {
        match (update, &mut self.activity) {
            (Update::Delta(piece), Some(activity)) => {
                activity.speak(None, now);
                self.transcript.reply(&piece);
            }
            (Update::Thinking(piece), Some(activity)) => activity.speak(Some(&piece), now),
            (Update::Activity(doing), Some(activity)) => activity.turn_to(doing),
            (Update::Note(note), _) => self.transcript.note(CAUTION, &note),
            (Update::Output(_, bytes), _) => self.transcript.output(&bytes),
            (Update::Event(event), _) => self.event(&event),
            (Update::Asked(ticket), _) => self.requests.asked(*ticket),
            (Update::Standing(standing), _) => {
                (self.narrator.shown_lines, self.standing) = (standing.shown_output_lines, *standing);
            }
            (Update::Vcs(vcs), _) => self.vcs = Some(vcs),
            (Update::Choice(choice), _) => self.picker = Some(Picker::new(*choice)),
            (Update::Page(Page { kind: PageKind::Diff, text, .. }), _) if text.lines().nth(200).is_none() => {
                self.transcript.add(code::diff(&text).map(|line| line.marked(PLAIN, "  ")));
            }
            (Update::Page(Page { kind, text, .. }), _) if kind == PageKind::Text || text.lines().nth(20).is_none() => {
                self.transcript.note(PLAIN, &clip(&text, 64 << 10));
            }
            (Update::Page(Page { kind, text, .. }), _) => self.pager = Some(Pager::new(kind.to_string(), &text, None)),
            (ending, _) if ending.ends_input() => self.end(ending, now),
            _ => {}
        }
        self.refresh(now);
    }

    fn event(&mut self, Event { id, place, details, .. }: &Event) {
        match details {
            Details::ToolCalled(call) => {
                self.transcript.gap();
                self.activity.iter_mut().for_each(|activity| activity.turn_to(format!("running {}", call.tool)));
            }
            Details::ToolResult(_) | Details::CommandTyped(_) => {
                self.outputs.push(place.call.clone().unwrap_or(id.clone()))
            }
            Details::ApprovalSettled(it) => _ = self.requests.settle(&it.request),
            Details::InquirySettled(it) => _ = self.requests.settle(&it.inquiry),
            Details::Notified(it) if it.route == Some(Route::Bell) => self.effects.push(Effect::Ring),
            _ => {}
        }
        let told = self.narrator.tell(details);
        if !told.is_empty() {
            self.transcript.add(told);
        }
    }

    fn end(&mut self, ending: Update, now: Instant) {
        let activity = self.activity.take();
        self.transcript.add([]);
        match ending {
            Update::Replied(report) => {
                let rate = activity.as_ref().and_then(|it| it.rate).map(|rate| format!(" · {rate:.0} tokens/s"));
                let pace = format!("{:.1} s{}", report.receipt.seconds, rate.unwrap_or_default());
                self.transcript.gap();
                self.transcript.add(narration::checks(&report).map(|check| check.marked(PLAIN, "  ")));
                self.transcript.note(MUTED, &pace);
            }
            Update::Failed(failure) => self.transcript.note(ALARM, &failure.message),
            Update::Executed(ExecReport::Refused(why)) => self.transcript.note(CAUTION, &why),
            Update::Executed(ExecReport::Exited(status)) if status != 0 => {
                self.transcript.note(ALARM, &format!("exit status: {status}"));
            }
            _ => {}
        }
        if activity.is_some_and(|activity| activity.interrupts > 0) {
            // They were written for a turn that went on, so the person gets them back.
            let draft = self.composer.editor.set(String::new());
            let lines: Vec<_> = self.queued.drain(..).chain([draft]).filter(|line| !line.is_empty()).collect();
            self.composer.editor.set(lines.join("\n"));
        } else if let Some(line) = self.queued.pop_front() {
            self.send(line, now);
        }
    }

    pub fn list(&mut self, requests: Vec<Request>, now: Instant) {
        if self.requests.list(requests) && self.activity.is_none() {
            self.effects.push(Effect::Ring);
        }
        self.refresh(now);
    }

    pub fn refresh(&mut self, now: Instant) {
        let is_typing = !self.composer.is_empty();
        let Some(mut closed) = self.requests.refresh(is_typing, self.standing.persist_days, now) else { return };
        if !self.requests.is_accounted_for(&closed.request.id) {
            let about = clip(&closed.request.subject.command, 60).replace('\n', " ");
            self.transcript.note(MUTED, &format!("settled elsewhere: {about}"));
        }
        // What was typed into it is not lost.
        let typed =
            closed.words.take().map(|words| words.text().to_owned()).or(closed.unsettled_key().map(String::from));
        self.composer.editor.insert(&typed.unwrap_or_default());
    }

    pub fn show(&mut self, index: usize, Output { header, text, .. }: Output) {
        let title = format!("{} of {}: {header}", index + 1, self.outputs.len());
        self.pager = Some(Pager::new(title, &text, Some(index)));
    }

    /// When the screen next changes by itself.
    pub fn deadline(&self, now: Instant) -> Option<Instant> {
        match &self.requests.dialog {
            Some(dialog) if dialog.is_own || dialog.deadline().is_some() => dialog.deadline(),
            _ => self.activity.as_ref().map(|_| now + FRAME),
        }
    }

    /// At most `height` rows.
    pub fn frame(&mut self, height: usize, now: Instant) -> Frame {
        let (width, unshown) = (self.transcript.width, self.requests.unshown());
        let dialog = self.requests.dialog.as_mut().filter(|_| self.picker.is_none());
        let is_answering = dialog.as_ref().is_some_and(|dialog| dialog.has_focus);
        let mut foot = match &self.picker {
            Some(picker) => picker.frame(width, height),
            None if is_answering && self.composer.is_empty() => Frame::default(),
            None => self.composer.frame(width, height, !is_answering),
        };
        let mut below = self.composer.suggestion_rows(width, height);
        if below.is_empty() {
            let waiting = (unshown > 0).then(|| span(CAUTION, format!("{unshown} waiting (Tab) ")));
            let room = width.saturating_sub(2 + waiting.as_ref().map_or(0, |it| it.width()));
            let line = self
                .hint
                .map_or_else(|| status::line(&self.standing, self.vcs.as_ref(), room), |it| span(CAUTION, it).into());
            below.push(Para::new(waiting.into_iter().chain(line.spans)).marked(PLAIN, "  ").clipped(width));
        }
        foot.rows.extend(below);

        let mut frame = Frame::of(self.transcript.live_rows());
        if !dialog.as_ref().is_some_and(|dialog| dialog.is_own) {
            frame.rows.extend(self.activity.iter().flat_map(|activity| activity.rows(width, now)));
        }
        let queued =
            self.queued.iter().map(|line| Para::new([span(MUTED, clip(line, 400))]).marked(MUTED, "↳ ").clipped(width));
        frame.rows.extend(queued);
        dialog.into_iter().for_each(|it| frame.append(it.frame(width, height.saturating_sub(foot.rows.len()))));
        frame.append(foot);

        let surplus = frame.rows.len().saturating_sub(height);
        frame.rows.drain(..surplus);
        frame.cursor = frame.cursor.and_then(|(row, column)| Some((row.checked_sub(surplus)?, column)));
        frame
    }
}
