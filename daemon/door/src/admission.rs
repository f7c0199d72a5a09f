//! Whether an action may go ahead: rating it, applying the policy, and asking the person.

use std::path::Path;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;
use wisp_gate::{Assessment, Decision, Part, decide, grants};
use wisp_inbox::{Asker, Outcome, PreviewWish};
use wisp_store::config::ClassifierKind;
use wisp_types::event::{ApprovalDecided, ApprovalDecision, ApprovalRequested, ClassifierVerdict, Source, Verdict};
use wisp_types::report::CheckReport;
use wisp_types::request::{self, AskedPart, RequestKind, Subject, Via};
use wisp_types::text::clip;
use wisp_types::{Grant, Level, Scope, Update, id};

use crate::{Step, Visit};

/// A line of many parts would otherwise be recorded once for each of them.
const MAX_RECORDED_LINE: usize = 2000;
/// Each part of a line may be known by the whole line's text. Longer than this, it is not remembered.
const MAX_PATTERN_CHARS: usize = 8000;
/// A model is slow. Parts beyond this many count as ones that it failed to rate.
const MAX_SECOND_OPINIONS: usize = 16;

/// A model that rates commands.
#[async_trait::async_trait]
pub trait SecondOpinion: Send + Sync {
    async fn rate(&self, command: &str) -> Result<Level, String>;
}

/// Why an action was not carried out.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("command denied by policy: {0}")]
    Denied(String),
    #[error("command not approved: {0}")]
    NotApproved(String),
    /// It makes no sense, or could not be done.
    #[error("{0}")]
    Failed(String),
}

impl Refusal {
    pub(crate) fn verdict_and_reason(&self) -> (Verdict, String) {
        match self {
            Self::NotApproved(reason) => (Verdict::Disapproved, reason.clone()),
            Self::Denied(reason) | Self::Failed(reason) => (Verdict::Denied, reason.clone()),
        }
    }
}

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

/// What an approval would cover and remember.
pub(crate) struct Item {
    pub asked: AskedPart,
    pub exact: bool,
    /// Its pattern is too long to keep, so only the start is here.
    pub is_cut: bool,
}

impl Item {
    fn of(part: &Part) -> Self {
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

fn decided(command: &str, level: Level, decision: ApprovalDecision) -> ApprovalDecided {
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

fn covered_by(command: &str, level: Level, grant: &Grant) -> ApprovalDecided {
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

fn line_around(command: &str, line: &str) -> Option<String> {
    (command != line).then(|| clip(line, MAX_RECORDED_LINE).into())
}

impl Visit {
    /// Reads and rates a line. A classifier that fails makes a part moderate.
    pub async fn assess(&self, line: &str, directory: &Path) -> Assessment {
        let kind = self.config().approval.classifier;
        let trained = (kind == ClassifierKind::Trained).then(|| self.door.classifiers.in_use());
        let classifier = trained.as_ref().and_then(|loaded| loaded.as_deref().ok());
        let mut assessment = wisp_gate::assess(line, &self.surroundings(directory), classifier);
        if assessment.fault.is_some() {
            return assessment;
        }
        for (index, part) in assessment.parts.iter_mut().filter(|part| part.is_open_to_opinion()).enumerate() {
            let (source, opinion) = match (kind, &trained, &self.second_opinion) {
                (_, Some(Err(failure)), _) => (Source::Trained, Err(failure.message.clone())),
                (ClassifierKind::Model, _, Some(model)) if index < MAX_SECOND_OPINIONS => {
                    (Source::Model, model.rate(&part.command).await)
                }
                (ClassifierKind::Model, ..) => (Source::Model, Err("no model could be asked".into())),
                _ => continue,
            };
            match opinion {
                Ok(level) => part.raise(level, source, format!("is {level} in the model's view")),
                Err(problem) => part.raise(Level::Moderate, source, format!("could not be classified: {problem}")),
            }
        }
        assessment
    }

    pub(crate) fn held_for(&self, assessment: &Assessment) -> Vec<Grant> {
        self.held(|grant| assessment.all_parts().any(|part| grants::covers(grant, part)))
    }

    /// What would happen to a line. Nothing is run or recorded.
    pub async fn check(&self, line: &str) -> CheckReport {
        let assessment = self.assess(line, &self.caller.directory).await;
        wisp_gate::report(&assessment, &decide(&assessment, &self.policy, &self.held_for(&assessment)))
    }

    /// A line that the person typed: the lists apply, and typing it is its approval.
    pub(crate) fn admit_typed(&self, assessment: &Assessment) -> Result<Admitted, Refusal> {
        match self.policy.forbids(assessment) {
            Some(reason) => Err(Refusal::Denied(reason)),
            None => Ok(Admitted::by_person("typed by the person")),
        }
    }

    /// For a moderate action that is known by its exact words, and that the person has agreed to before.
    pub(crate) fn admit_held(&self, step: Step<'_>, command: &str) -> Option<Admitted> {
        let grant = self.held(|grant| grant.pattern == command).into_iter().next()?;
        step.recorder.record(covered_by(command, Level::Moderate, &grant));
        Some(Admitted { reason: "it is covered by an earlier approval".into(), by: Authority::Grant })
    }

    /// `since` is when the assessment was begun.
    pub(crate) async fn admit(
        &self,
        step: Step<'_>,
        assessment: &Assessment,
        since: Instant,
        occasion: Occasion<'_>,
    ) -> Result<Admitted, Refusal> {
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
        let cautions = match occasion.effect {
            _ if self.asker(occasion.kind).is_none() => Vec::new(),
            Effect::Edit(path) => self.beyond_undo(vec![path.into()], true).await,
            Effect::Line if !assessment.only_reads() => {
                let reach = wisp_gate::reach::reach(&assessment.line, &self.surroundings(occasion.directory));
                self.cautions(&reach, self.is_confined() && occasion.kind != RequestKind::OutsideSandbox).await
            }
            _ => Vec::new(),
        };
        let subject = Subject {
            cautions,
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

    /// Puts a subject to the person, and stores what they grant.
    pub(crate) async fn ask(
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
        match widest.map(|_| self.door.grants.add(self.holder(scope), grant.clone())) {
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
