//! Another agent's command. It is judged and recorded here, and run, if at all, by that agent.

use std::time::Instant;

use wisp_gate::{Part, grants};
use wisp_types::agent::{Hooked, Judgement};
use wisp_types::event::{Action, Origin, PolicyDecision};
use wisp_types::request::RequestKind;
use wisp_types::text::clip;

use crate::admission::{Authority, Effect, Occasion};
use crate::permit::{Permit, recording_refusal};
use crate::{Refusal, Step, Visit};

impl Visit {
    pub async fn judge(&self, step: Step<'_>, line: &str, agent: Hooked) -> Judgement {
        let decision = self.decision(Action::Hook, clip(line, wisp_gate::shell::MAX_LINE_BYTES).into());
        let decision = PolicyDecision { sandbox: false, network: true, origin: Origin::Agent, ..decision };
        let (directory, since) = (&self.caller.directory, Instant::now());
        let judging = async {
            let assessment = self.assess(line, directory).await;
            let detail = Some(format!("{} runs it, not in wisp's sandbox", agent.title()));
            let (held, redirects) = (self.held_for(&assessment), line.replace("2>&1", "").contains('>'));
            let admitted = self.admit(
                step,
                &assessment,
                since,
                Occasion { kind: RequestKind::Command, directory, detail, effect: Effect::ForeignLine },
            );
            let admitted = recording_refusal(step, &decision, admitted.await)?;
            // A part that wisp lets through by its rating is one that the person has never seen.
            // Nor have they seen where a pattern's redirect writes, and here no sandbox of wisp's stands behind it.
            let is_held =
                |part: &Part| held.iter().any(|grant| grants::covers(grant, part) && (grant.exact || !redirects));
            let is_all_held = assessment.whole.as_ref().map_or_else(|| assessment.parts.iter().all(is_held), is_held);
            let judgement = match admitted.by() {
                Authority::Person => Judgement::Approved("approved by the person in wisp".into()),
                Authority::Grant if is_all_held => Judgement::Approved("covered by an earlier approval in wisp".into()),
                Authority::Grant | Authority::Policy => {
                    Judgement::Unopposed(format!("wisp rates it {}", assessment.level()))
                }
            };
            Ok(Permit::issue(judgement, admitted, decision.clone(), step.recorder).await?.redeem())
        };
        judging.await.unwrap_or_else(|refusal: Refusal| Judgement::Refused(refusal.to_string()))
    }
}
