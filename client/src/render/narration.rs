//! What a person is told of a session's events.

use ratatui::style::Style;
use wisp_types::event::{
    ApprovalDecided, ApprovalDecision, ApprovalSettled, CallStatus, Details, HookRan, InquirySettled, Route,
    ToolCalled, ToolResult,
};
use wisp_types::extension::{HookOutcome, Role};
use wisp_types::report::TurnReport;
use wisp_types::request::{Settlement, Via};
use wisp_types::text::{clip, count};

use super::{ACCENT, ALARM, CAUTION, GOOD, MUTED, PLAIN, Para, STRONG, code, span};

/// No line of a result is shown at greater length.
const MAX_LINE_CHARS: usize = 240;

/// What starts the note that tells the model of an output's missing middle.
const HELD_BACK: &str = "held back: ";

pub struct Narrator {
    /// Calls, results and thinking are told, and not only what needs the person.
    pub is_watched: bool,
    /// Requests are answered at another terminal.
    pub asks_elsewhere: bool,
    pub shown_lines: usize,
    /// How to see all of an output.
    pub whole_hint: &'static str,
    call: Option<ToolCalled>,
    /// What the turn changed will stand under its reply.
    has_replied: bool,
}

fn aside(style: Style, text: impl AsRef<str>) -> Para {
    Para::new([span(style, text)]).marked(PLAIN, "  ")
}

/// The lines under a reply.
pub fn checks(report: &TurnReport) -> impl Iterator<Item = Para> {
    let style = |check: &str| match check.split(':').next() {
        Some("ran") => MUTED,
        Some("changed") => PLAIN,
        _ => CAUTION,
    };
    report.checks().into_iter().map(move |check| Para::new([span(style(&check), check)]))
}

impl Narrator {
    pub fn new(is_watched: bool, asks_elsewhere: bool) -> Self {
        Self { is_watched, asks_elsewhere, shown_lines: 6, whole_hint: "", call: None, has_replied: false }
    }

    pub fn tell(&mut self, details: &Details) -> Vec<Para> {
        let has_replied = std::mem::replace(&mut self.has_replied, matches!(details, Details::Response(_)));
        let told = match details {
            Details::TurnChanged(it) if self.is_watched && !has_replied => {
                Para::new([span(MUTED, format!("changed: {}", it.changes.extent))])
            }
            Details::ToolCalled(call) if self.is_watched => {
                self.call = Some(call.clone());
                let language = match call.tool.as_str() {
                    "run_command" => "sh",
                    "run_program" => "js",
                    _ => "",
                };
                let (about, name) = (call.about(), [span(STRONG, &call.tool), span(PLAIN, " ")]);
                let mut lines = about.split('\n').map(|line| code::highlight(language, line));
                let first = Para::new(name.into_iter().chain(lines.next().unwrap_or_default()));
                let first = first.marked(ACCENT, if call.parent.is_some() { "  ○ " } else { "● " });
                return [first].into_iter().chain(lines.map(|line| Para::new(line).marked(MUTED, "  │ "))).collect();
            }
            Details::ToolResult(ToolResult { status: CallStatus::Denied | CallStatus::Declined, output, .. }) => {
                self.call = None;
                aside(CAUTION, output.strip_prefix("error: ").unwrap_or(output))
            }
            // Keeping these out of sight is what a program is for.
            Details::ToolResult(_) if self.call.take_if(|call| call.parent.is_some()).is_some() => return Vec::new(),
            Details::ToolResult(result) if self.is_watched => return self.result(result),
            Details::HookRan(HookRan { hook: Role::TurnEnd, outcome, text, .. }) if *outcome != HookOutcome::Broken => {
                match outcome {
                    HookOutcome::Passed => return Vec::new(),
                    HookOutcome::Noted => aside(MUTED, format!("note from a hook: {text}")),
                    _ => aside(CAUTION, format!("a hook refused the reply: {text}")),
                }
            }
            Details::ApprovalReviewed(it) => match (it.approved, &it.failure) {
                (true, _) => {
                    aside(GOOD, format!("`{}` approved by the reviewer, {}", clip(&it.command, 60), it.reviewer))
                }
                (false, Some(failure)) => aside(MUTED, format!("the reviewer could not tell: {failure}")),
                (false, None) => aside(MUTED, "the reviewer leaves this to you"),
            },
            Details::ApprovalPending(pending) if self.asks_elsewhere && pending.kind.is_approval() => {
                let (id, command) = (&pending.request, clip(&pending.command, 200));
                let how = format!("in a terminal, run `wisp approvals approve {id}` or `deny {id}`");
                Para::new([span(CAUTION, format!("waiting for approval of `{command}`: {how}"))])
            }
            Details::InquiryRequested(asked) if self.asks_elsewhere => {
                let how = format!("in a terminal, run `wisp questions answer {}`", asked.inquiry);
                Para::new([span(CAUTION, format!("the model asks \"{}\": {how}", asked.question))])
            }
            Details::InquiryParked(_) => {
                aside(MUTED, "the question goes on waiting; its answer will reach this thread's next turn")
            }
            Details::ApprovalSettled(ApprovalSettled { outcome, via, .. })
            | Details::InquirySettled(InquirySettled { outcome, via, .. }) => {
                let place = match via {
                    Some(Via::Terminal) => " from another terminal",
                    Some(Via::Notification) => " from a notification",
                    Some(Via::Session) | None => "",
                };
                aside(if *outcome == Settlement::Approved { GOOD } else { MUTED }, format!("{outcome}{place}"))
            }
            Details::Notified(it) if it.route == Some(Route::Bell) && it.source == "model" => {
                Para::new([span(STRONG, format!("{}: {}", it.title, it.body))])
            }
            Details::ApprovalDecided(ApprovalDecided {
                decision: ApprovalDecision::Approved,
                scope: Some(scope),
                approval_id: Some(id),
                ..
            }) if scope.outlives_session() => {
                aside(MUTED, format!("remembered ({}); `wisp approvals revoke {id}` forgets it", scope.label()))
            }
            Details::ModelReasoning(reasoning) if self.is_watched => {
                let start = reasoning.text.split_whitespace().take(20).collect::<Vec<_>>().join(" ");
                let line = format!("thought for {:.0} s: {}", reasoning.seconds, clip(&start, 60));
                Para::new([span(MUTED.italic(), line)])
            }
            Details::TurnStopped(stopped) if stopped.reason == "by the person" => aside(MUTED, "stopped"),
            _ => return Vec::new(),
        };
        vec![told]
    }

    /// The start and the end of a result, and wisp's own notes on it. An edit shows what it was asked to change.
    fn result(&mut self, ToolResult { tool, output, status, .. }: &ToolResult) -> Vec<Para> {
        let is_note = |line: &&str| {
            ["sandbox: ", "timed out: ", "stopped: ", "note from a hook: "].iter().any(|it| line.starts_with(it))
        };
        let is_filler = |line: &&str| {
            ["exit status: 0", "stdout:", "stderr:", "[end of file]"].contains(line) || line.starts_with(HELD_BACK)
        };
        let (notes, lines): (Vec<_>, Vec<_>) = output.lines().filter(|line| !is_filler(line)).partition(is_note);
        let call = self.call.take().map(|call| call.arguments).unwrap_or_default();
        let is_diff = call["command"].as_str().is_some_and(|line| line.contains("diff") || line.contains("git show"));
        let style = |line: &str| match code::diff_style(line) {
            _ if line.starts_with("exit status: ") || line.starts_with("error: ") => ALARM,
            style if is_diff && style != PLAIN => style,
            _ => MUTED,
        };
        let mut lines: Vec<_> = lines.into_iter().map(|line| (style(line), line.replace('\t', "  "))).collect();
        if tool == "edit_file" && *status == CallStatus::Ok {
            lines.truncate(1);
            for (name, style, mark) in [("find", ALARM, '-'), ("content", GOOD, '+')] {
                let text = call[name].as_str().unwrap_or_default();
                lines.extend(text.lines().map(|line| (style, format!("{mark} {line}"))));
            }
        }
        // What a file holds was the model's affair.
        let most = if tool == "read_file" { self.shown_lines.min(3) } else { self.shown_lines };
        if let Some(hidden @ 2..) = lines.len().checked_sub(most) {
            let head = if tool == "run_command" { most.div_ceil(2) } else { most };
            // The model's part of it is not all that there is to count.
            let amount = if output.contains(HELD_BACK) { "many more lines".into() } else { count(hidden, "more line") };
            let gap = (MUTED.italic(), format!("… {amount}{}", self.whole_hint));
            lines.splice(head..head + hidden, [gap]);
        }
        lines.extend(notes.into_iter().take(3).map(|note| (CAUTION, note.into())));
        let para = |(index, (style, line)): (usize, (Style, String))| {
            let shown = Para::new([span(style, clip(&line, if style == CAUTION { 1000 } else { MAX_LINE_CHARS }))]);
            shown.marked(MUTED, if index == 0 { "  └ " } else { "    " })
        };
        lines.into_iter().enumerate().map(para).collect()
    }
}
