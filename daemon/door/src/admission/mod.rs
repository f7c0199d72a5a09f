//! Whether an action may go ahead: what the policy says of it, or else the person.

mod asking;

use std::path::Path;
use std::time::Instant;

use asking::{Item, covered_by, decided};
use tokio::sync::mpsc;
use wisp_gate::{Assessment, Decision, decide};
use wisp_inbox::PreviewWish;
use wisp_types::event::{ApprovalDecided, ApprovalDecision, ClassifierVerdict};
use wisp_types::request::{AskedPart, RequestKind, Subject};
use wisp_types::text::clip;
use wisp_types::{Level, Scope};

use crate::{Refusal, Step, Visit};

/// A line of many parts would otherwise be recorded once for each of them.
const MAX_RECORDED_LINE: usize = 2000;
/// The gate's or the person's yes. Only this module makes one.
pub(crate) struct Admitted {
    reason: String,
    by: Authority,
}

/// Whose yes it is, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Authority {
    Policy,
    /// The person's, for some of the line, on an earlier occasion.
    Grant,
    /// The person saw or typed this very line.
    Person,
}

impl Admitted {
    /// For what the person does themselves.
    pub fn by_person(reason: &str) -> Self {
        Self { reason: reason.into(), by: Authority::Person }
    }

    pub fn by(&self) -> Authority {
        self.by
    }

    pub fn into_reason(self) -> String {
        self.reason
    }
}

/// What is put to the person, besides the assessment.
pub(crate) struct Occasion<'a> {
    pub kind: RequestKind,
    pub directory: &'a Path,
    pub detail: Option<String>,
    pub effect: Effect<'a>,
}

/// What would come of an action, as far as undo and preview go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect<'a> {
    None,
    Edit(&'a Path),
    Line,
    /// Another agent runs it, with no checkpoint.
    ForeignLine,
}

fn line_around(command: &str, line: &str) -> Option<String> {
    (command != line).then(|| clip(line, MAX_RECORDED_LINE).into())
}

fn record_verdicts(step: Step<'_>, assessment: &Assessment, since: Instant) {
    let seconds = since.elapsed().as_secs_f64();
    for part in assessment.all_parts().filter(|_| assessment.fault.is_none()) {
        step.recorder.record(ClassifierVerdict {
            command: part.command.clone(),
            pattern: clip(part.pattern().text, MAX_RECORDED_LINE).into(),
            line: line_around(&part.command, &assessment.line),
            level: part.level,
            reasons: part.reasons.clone(),
            sources: part.sources.clone(),
            seconds,
        });
    }
}

impl Visit {
    /// A line that the person typed: the lists apply, and typing it is its approval.
    pub(crate) fn admit_typed(&self, assessment: &Assessment) -> Result<Admitted, Refusal> {
        match self.policy.forbids(assessment) {
            Some(reason) => Err(Refusal::Denied(reason)),
            None => Ok(Admitted::by_person("typed by the person")),
        }
    }

    /// What undo would not take back.
    async fn cautions_for(&self, assessment: &Assessment, occasion: &Occasion<'_>) -> Vec<String> {
        match occasion.effect {
            _ if self.asker(occasion.kind).is_none() => Vec::new(),
            Effect::Edit(path) => self.beyond_undo(vec![path.into()], true).await,
            Effect::Line if !assessment.only_reads() => {
                let reach = wisp_gate::reach::reach(&assessment.line, &self.surroundings(occasion.directory));
                self.cautions(&reach, self.is_confined() && occasion.kind != RequestKind::OutsideSandbox).await
            }
            _ => Vec::new(),
        }
    }

    /// `since` is when the assessment was begun.
    pub(crate) async fn admit(
        &self,
        step: Step<'_>,
        assessment: &Assessment,
        since: Instant,
        occasion: Occasion<'_>,
    ) -> Result<Admitted, Refusal> {
        record_verdicts(step, assessment, since);
        // In another folder the same text is another action.
        let is_elsewhere = occasion.directory != self.caller.directory;
        let mut held = self.held_for(assessment);
        held.retain(|grant| !(is_elsewhere && grant.exact));
        let (items, covered, widest_scope, reason) = match decide(assessment, &self.policy, &held) {
            Decision::Deny { reason } => return Err(Refusal::Denied(reason)),
            // Nothing held and no mode covers this, and nothing remembers the answer.
            _ if occasion.kind == RequestKind::OutsideSandbox => {
                let reasons = ["runs OUTSIDE the sandbox, with all your privileges".into()]
                    .into_iter()
                    .chain(assessment.reasons())
                    .collect();
                let asked = AskedPart {
                    command: assessment.line.clone(),
                    pattern: assessment.line.clone(),
                    level: assessment.level(),
                    reasons,
                };
                (vec![Item { asked, exact: true, is_cut: false }], Vec::new(), None, None)
            }
            Decision::Allow { reason, covered } => (Vec::new(), covered, None, Some(reason)),
            Decision::Ask { parts, covered, widest_scope } => {
                (parts.into_iter().map(Item::of).collect(), covered, widest_scope, None)
            }
        };
        covered.iter().for_each(|(part, grant)| step.recorder.record(covered_by(&part.command, part.level, grant)));
        if let Some(reason) = reason {
            return Ok(Admitted { reason, by: if covered.is_empty() { Authority::Policy } else { Authority::Grant } });
        }
        if occasion.kind == RequestKind::Command
            && occasion.effect == Effect::Line
            && !is_elsewhere
            && let Some(reviewer) = self.review(step, assessment).await
        {
            let reason = format!("approved by the reviewer, {reviewer}");
            let event = decided(&assessment.line, assessment.level(), ApprovalDecision::Reviewed);
            step.recorder.record(ApprovalDecided { reason: Some(reason.clone()), ..event });
            return Ok(Admitted { reason, by: Authority::Policy });
        }
        // In another project the same name may be another server's.
        let widest_scope =
            widest_scope.map(|it| if occasion.kind == RequestKind::Tool { it.min(Scope::Project) } else { it });
        let level = items.iter().map(|item| item.asked.level).max().unwrap_or(assessment.level());
        let subject = Subject {
            cautions: self.cautions_for(assessment, &occasion).await,
            previewable: matches!(occasion.effect, Effect::Line | Effect::ForeignLine),
            parts: items.iter().map(|item| item.asked.clone()).collect(),
            detail: occasion.detail,
            widest_scope: widest_scope.filter(|_| !items.iter().any(|item| item.is_cut || is_elsewhere && item.exact)),
            ..Subject::new(occasion.kind, assessment.line.clone(), occasion.directory.into(), level)
        };
        let stops_autopilot = assessment.unread || assessment.all_parts().any(|part| part.catastrophic);
        let (previews, mut wishes) = mpsc::channel::<PreviewWish>(1);
        let previewing = async {
            while let Some(wish) = wishes.recv().await {
                _ = wish.send(self.preview(step, assessment, occasion.directory).await);
            }
            std::future::pending().await
        };
        let previews = subject.previewable.then_some(previews);
        let admitted = tokio::select! {
            admitted = self.ask(step, subject, &items, stops_autopilot, previews) => admitted?,
            never = previewing => never,
        };
        for part in assessment.parts.iter().filter(|part| assessment.whole.is_some() && part.level > Level::Safe) {
            step.recorder.record(decided(&part.command, part.level, ApprovalDecision::CoveredLine));
        }
        Ok(admitted)
    }
}
