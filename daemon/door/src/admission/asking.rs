//! Asking the person, and remembering what they grant.

use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;
use tokio::task::block_in_place;
use wisp_gate::{Part, grants};
use wisp_inbox::{Asker, Outcome, PreviewWish};
use wisp_types::event::{ApprovalDecided, ApprovalDecision, ApprovalRequested};
use wisp_types::request::{self, AskedPart, RequestKind, Subject, Via};
use wisp_types::text::clip;
use wisp_types::{Grant, Level, Scope, Update, id};

use super::{Admitted, Authority, MAX_RECORDED_LINE, line_around};
use crate::Refusal;
use crate::{Step, Visit};

/// Each part of a line may be known by the whole line's text. Longer than this, it is not remembered.
const MAX_PATTERN_CHARS: usize = 8000;

/// What an approval would cover and remember.
pub(super) struct Item {
    pub asked: AskedPart,
    pub exact: bool,
    /// Its pattern is too long to keep, so only the start is here.
    pub is_cut: bool,
}

impl Item {
    pub fn of(part: &Part) -> Self {
        let pattern = part.pattern();
        let asked = AskedPart {
            command: part.command.clone(),
            pattern: clip(pattern.text, MAX_PATTERN_CHARS).into(),
            level: part.level,
            reasons: part.reasons.clone(),
        };
        Self { is_cut: asked.pattern != pattern.text, asked, exact: pattern.exact }
    }
}

pub(super) fn decided(command: &str, level: Level, decision: ApprovalDecision) -> ApprovalDecided {
    ApprovalDecided {
        command: command.into(),
        level,
        decision,
        scope: None,
        reason: None,
        approval_id: None,
        expires_at: None,
        downgraded_from: None,
    }
}

pub(super) fn covered_by(command: &str, level: Level, grant: &Grant) -> ApprovalDecided {
    let decision = match grant.scope {
        Scope::Once => ApprovalDecision::CachedTurn,
        Scope::Session => ApprovalDecision::Cached,
        Scope::Project => ApprovalDecision::CachedProject,
        Scope::Always => ApprovalDecision::CachedAlways,
    };
    ApprovalDecided {
        scope: Some(grant.scope),
        approval_id: Some(grant.id.clone()),
        expires_at: grant.expires_at,
        ..decided(command, level, decision)
    }
}

impl Visit {
    /// For a moderate action that is known by its exact words. No mode agrees to it for the person.
    pub(crate) async fn admit_exact(
        &self,
        step: Step<'_>,
        subject: Subject,
        reasons: Vec<String>,
    ) -> Result<Admitted, Refusal> {
        let (command, level) = (subject.command.clone(), subject.level);
        let widest_scope = subject.widest_scope.filter(|_| !self.policy.asks_all());
        if widest_scope.is_some()
            && let Some(grant) = self.held(|grant| grant.pattern == command).first()
        {
            step.recorder.record(covered_by(&command, level, grant));
            return Ok(Admitted { reason: "it is covered by an earlier approval".into(), by: Authority::Grant });
        }
        let asked = AskedPart { pattern: command.clone(), command, level, reasons };
        let subject = Subject { parts: vec![asked.clone()], widest_scope, ..subject };
        self.ask(step, subject, &[Item { asked, exact: true, is_cut: false }], true, None).await
    }

    /// Puts a subject to the person, and stores what they grant.
    pub(super) async fn ask(
        &self,
        step: Step<'_>,
        subject: Subject,
        items: &[Item],
        stops_autopilot: bool,
        previews: Option<mpsc::Sender<PreviewWish>>,
    ) -> Result<Admitted, Refusal> {
        let Some(asker) = self.asker(subject.kind).map(|asker| Asker { previews, ..asker }) else {
            return Err(nobody_to_ask(&subject, stops_autopilot, self.terms.agent.is_some()));
        };
        for AskedPart { command, pattern, level, .. } in &subject.parts {
            let (pattern, line) = (clip(pattern, MAX_RECORDED_LINE).into(), line_around(command, &subject.command));
            step.recorder.record(ApprovalRequested { command: command.clone(), pattern, line, level: *level });
        }
        let refuse = |decision, reason: Option<String>| {
            step.recorder.record(ApprovalDecided { reason, ..decided(&subject.command, subject.level, decision) });
        };
        let answered = match self.door.inbox.ask(subject.clone(), &asker, step.recorder, &step.stop.asked).await {
            Outcome::Answered(answered) => answered,
            Outcome::Withdrawn | Outcome::Parked => {
                return Err(Refusal::NotApproved("the request was withdrawn before it was answered".into()));
            }
            Outcome::TimedOut => {
                refuse(ApprovalDecision::TimedOut, None);
                let seconds = self.config().approval.timeout_seconds;
                return Err(Refusal::NotApproved(format!(
                    "the request went unanswered for {seconds} seconds; the person may be away"
                )));
            }
        };
        match answered.decision() {
            request::Decision::Approve(scope) => {
                // A banner does not say what would be remembered, so its answer is for this action alone.
                let widest = answered.subject().widest_scope.filter(|_| answered.via() != Via::Notification);
                items.iter().for_each(|item| self.grant(step, item, *scope, widest));
                Ok(Admitted::by_person("approved by the person"))
            }
            refusal => {
                let word = if let request::Decision::Deny(word) = refusal { word.as_deref() } else { None };
                let word = word.map(|word| step.recorder.markers().mask_output(word).into_owned());
                refuse(ApprovalDecision::Denied, word.clone());
                // It must not approve the same in other words.
                *self.reviewer.lock() = None;
                Err(Refusal::NotApproved(word.map_or_else(
                    || "the person refused it".into(),
                    |word| format!("the person refused it, saying: {word}"),
                )))
            }
        }
    }

    fn grant(&self, step: Step<'_>, Item { asked, exact, .. }: &Item, wanted: Scope, widest: Option<Scope>) {
        let mut scope = wanted.min(widest.unwrap_or(Scope::Once)).min(grants::widest_scope(asked.level));
        // A secret is not written to the file of grants.
        if step.recorder.markers().mask_command(&asked.pattern) != asked.pattern {
            scope = scope.min(Scope::Session);
        }
        let now = Timestamp::now();
        let lifetime = SignedDuration::from_hours(24 * i64::from(self.config().approval.persist_days));
        let grant = Grant {
            id: id::random(8),
            pattern: asked.pattern.clone(),
            exact: *exact,
            working_directory: self.place_of_grant(*exact).into(),
            scope,
            level: asked.level,
            granted_at: now,
            expires_at: scope.outlives_session().then(|| now.checked_add(lifetime).unwrap_or(Timestamp::MAX)),
            source: self.terms.client.clone(),
            audience: self.audience(),
        };
        let mut event = ApprovalDecided {
            scope: Some(Scope::Once),
            ..decided(&asked.command, asked.level, ApprovalDecision::Approved)
        };
        match widest.map(|_| block_in_place(|| self.door.grants.add(self.holder(scope), grant.clone()))) {
            Some(Ok(())) => {
                (event.scope, event.approval_id, event.expires_at) = (Some(scope), Some(grant.id), grant.expires_at)
            }
            Some(Err(failure)) => {
                step.recorder.tell(Update::Note(format!("the approval holds only this once: {failure}")))
            }
            None => {}
        }
        event.downgraded_from = Some(wanted).filter(|wanted| Some(*wanted) != event.scope);
        step.recorder.record(event);
    }
}

fn nobody_to_ask(subject: &Subject, stops_autopilot: bool, is_for_agent: bool) -> Refusal {
    let worst = subject.parts.iter().find(|part| part.level == subject.level);
    let why = worst
        .map(|part| format!(" (`{}` {})", clip(&part.command, 120), part.reasons.join(" and ")))
        .unwrap_or_default();
    if is_for_agent {
        return Refusal::NotApproved(format!(
            "it is rated {}{why}, and approval.outOfBand is off, so nobody can be asked",
            subject.level
        ));
    }
    let always_asks =
        stops_autopilot || !matches!(subject.kind, RequestKind::Command | RequestKind::Edit | RequestKind::Tool);
    let flags = if always_asks { "--ask" } else { "--yes to allow it, or --ask" };
    Refusal::NotApproved(format!(
        "it is rated {}{why} and nobody can be asked. Run wisp with {flags} to approve it from a terminal",
        subject.level
    ))
}
