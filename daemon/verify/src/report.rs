//! `ran:` and the receipt.

use std::fmt::Write;

use wisp_types::event::{CallStatus, Details, Event, FactRecorded, InquiryRequested, Verdict};

use wisp_types::report::{
    ApprovalReceipt, CallReport, CommandReceipt, FileReceipt, Refusal, ReportedFact, ReportedNotification,
    ReportedQuestion, ToolReceipt, TurnReport,
};

const MAX_NAMED_TOOLS: usize = 6;
const MAX_LISTED: usize = 64;

/// `read_file ×2 · run_command (1 failed)`. With no call there is nothing to say, unless the reply names a tool.
pub fn ran(events: &[Event], reply: &str, tools: &[String]) -> Option<String> {
    let mut tallies: Vec<(&str, Vec<CallStatus>)> = Vec::new();
    for event in events {
        let Details::ToolResult(result) = &event.details else { continue };
        match tallies.iter_mut().find(|(tool, _)| *tool == result.tool) {
            Some((_, statuses)) => statuses.push(result.status),
            None => tallies.push((&result.tool, vec![result.status])),
        }
    }
    if tallies.is_empty() {
        // Some names are everyday words, which count only when they are written as names.
        let is_named = |tool: &String| match tool.contains('_') {
            true => reply.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == tool),
            false => {
                [format!("`{tool}`"), format!("{tool}("), format!("{tool} tool")].iter().any(|it| reply.contains(it))
            }
        };
        return tools.iter().any(is_named).then(|| "no tools".into());
    }
    let mut entries: Vec<_> =
        tallies.iter().take(MAX_NAMED_TOOLS).map(|(tool, statuses)| tally(tool, statuses)).collect();
    entries.extend((tallies.len() > MAX_NAMED_TOOLS).then(|| format!("+{} more", tallies.len() - MAX_NAMED_TOOLS)));
    Some(entries.join(" · "))
}

fn tally(tool: &str, statuses: &[CallStatus]) -> String {
    let counted = [CallStatus::Failed, CallStatus::Denied, CallStatus::Declined]
        .map(|kind| (statuses.iter().filter(|it| **it == kind).count(), kind));
    let troubles: Vec<_> =
        counted.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}")).collect();
    let mut text = tool.to_owned();
    if statuses.len() > 1 {
        _ = write!(text, " ×{}", statuses.len());
    }
    if !troubles.is_empty() {
        _ = write!(text, " ({})", troubles.join(", "));
    }
    text
}

/// `tools` are the names of those that the model had.
pub fn report(thread: &str, events: &[Event], tools: &[String]) -> TurnReport {
    let mut report = TurnReport { thread_id: thread.into(), ..TurnReport::default() };
    events.iter().for_each(|event| add(&mut report, event));
    let receipt = &mut report.receipt;
    receipt.tools.truncate(MAX_LISTED);
    receipt.commands.truncate(MAX_LISTED);
    receipt.files.truncate(MAX_LISTED);
    receipt.denials.truncate(MAX_LISTED);
    receipt.approvals.truncate(MAX_LISTED);
    receipt.errors.truncate(MAX_LISTED);
    report.ran = ran(events, &report.text, tools);
    report
}

fn add(report: &mut TurnReport, event: &Event) {
    let (receipt, call) =
        (&mut report.receipt, report.calls.iter_mut().rfind(|call| Some(&call.id) == event.place.call.as_ref()));
    match (event.details.clone(), call) {
        (Details::PromptGiven(_), _) => receipt.turn = event.place.turn.unwrap_or(0),
        (Details::Response(response), _) => {
            (report.text, receipt.seconds, receipt.usage) = (response.text, response.seconds, response.usage)
        }
        (Details::ToolCalled(called), _) => {
            let id = event.place.call.clone().unwrap_or_default();
            report.calls.push(CallReport {
                id,
                tool: called.tool,
                arguments: called.arguments,
                ..CallReport::default()
            });
        }
        (Details::ToolResult(result), Some(call)) => {
            receipt.tools.push(ToolReceipt {
                name: result.tool,
                arguments: call.arguments.clone(),
                bytes: result.bytes,
                seconds: result.seconds,
            });
            call.error = result.output.strip_prefix("error: ").map(String::from);
            receipt.errors.extend(call.error.clone().filter(|_| result.status == CallStatus::Failed));
            (call.bytes, call.output) = (result.bytes, result.output);
        }
        (Details::CommandOutcome(it), Some(call)) => {
            (call.command, call.exit_status) = (Some(it.command.clone()), it.exit_status);
            let (timed_out, truncated, seconds) = (it.timed_out, it.truncated, it.seconds);
            receipt.commands.push(CommandReceipt {
                command: it.command,
                exit_status: it.exit_status,
                timed_out,
                truncated,
                seconds,
            });
        }
        (Details::PolicyDecision(decision), _) if decision.verdict != Verdict::Allowed => {
            let refusal = Refusal { command: decision.command, reason: decision.reason };
            receipt.denials.extend((decision.verdict == Verdict::Denied).then(|| refusal.clone()));
            report.refusals.push(refusal);
        }
        (Details::ApprovalDecided(it), _) => {
            receipt.approvals.push(ApprovalReceipt {
                command: it.command,
                level: it.level,
                decision: it.decision,
                scope: it.scope,
            });
        }
        (Details::FileWrite(it), _) => {
            receipt.files.push(FileReceipt { path: it.path, mode: it.mode, created: it.created, bytes: it.bytes_after })
        }
        (Details::TurnChanged(it), _) => {
            (report.changed, receipt.changes) = (Some(it.changes.extent.to_string()), Some(it.changes))
        }
        (Details::ResponseVerified(it), _) => report.verification = Some(it.verification),
        (Details::ContextCondensed(it), _) => {
            report.context_note = Some(it.note());
            (report.condensed, receipt.condensed) = (true, true);
        }
        (Details::FactRecorded(FactRecorded { fact, .. }), _) => {
            report.facts.push(ReportedFact::new(fact, &report.thread_id))
        }
        (Details::Notified(notified), _) => {
            report.notifications.push(ReportedNotification { notified, time: event.time })
        }
        (details, _) => add_question(&mut report.questions, event, details),
    }
}

fn add_question(questions: &mut Vec<ReportedQuestion>, event: &Event, details: Details) {
    match (details, questions.last_mut()) {
        (Details::InquiryRequested(InquiryRequested { inquiry: id, question, options }), _) => {
            let (turn, state, asked) = (event.place.turn.unwrap_or(0), "waiting".into(), event.time);
            questions.push(ReportedQuestion {
                id,
                question,
                options,
                turn,
                state,
                asked,
                answer: None,
                delivered: false,
                parked: false,
            });
        }
        (Details::InquiryParked(_), Some(question)) => question.parked = true,
        (Details::InquirySettled(it), Some(question)) => {
            (question.state, question.answer, question.delivered) = (it.outcome.to_string(), it.answer, true)
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_denied_and_declined_are_counted_apart() {
        use CallStatus::{Declined, Denied, Failed, Ok};
        assert_eq!(tally("read_file", &[Ok]), "read_file");
        assert_eq!(
            tally("run_command", &[Ok, Declined, Failed, Denied, Failed]),
            "run_command ×5 (2 failed, 1 denied, 1 declined)"
        );
    }

    #[test]
    fn a_reply_that_names_a_tool_when_none_ran_is_told_so() {
        let tools = ["read_file".to_owned()];
        assert_eq!(ran(&[], "I used `read_file` on it.", &tools).as_deref(), Some("no tools"));
        assert_eq!(ran(&[], "I can inspect it.", &["inspect".into()]), None);
    }
}
