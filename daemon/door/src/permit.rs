//! Leave to do one exact thing, and the record of giving or refusing it.

use wisp_store::Recorder;
use wisp_types::event::{self, Origin, PolicyDecision, Verdict};

use crate::admission::Admitted;
use crate::{Refusal, Step, Visit};

/// Holds the action that it permits, and gives it up once.
#[must_use]
pub struct Permit<Action>(Action);

impl<Action> Permit<Action> {
    /// The only way to make one: with an admission, and with the decision on the disk.
    pub async fn issue(
        action: Action,
        admitted: Admitted,
        decision: PolicyDecision,
        recorder: &Recorder,
    ) -> Result<Self, Refusal> {
        let decision = PolicyDecision { verdict: Verdict::Allowed, reason: admitted.into_reason(), ..decision };
        recorder.commit(decision).await.map_err(|failure| Refusal::Denied(failure.message))?;
        Ok(Self(action))
    }

    pub fn redeem(self) -> Action {
        self.0
    }
}

impl Visit {
    /// A refusal, until a permit is issued for it.
    pub(crate) fn decision(&self, action: event::Action, command: String) -> PolicyDecision {
        PolicyDecision {
            command,
            working_directory: self.caller.directory.clone(),
            verdict: Verdict::Denied,
            reason: String::new(),
            sandbox: self.is_confined(),
            network: false,
            origin: Origin::Model,
            outside_sandbox: false,
            action,
        }
    }
}

pub(crate) fn recording_refusal<T>(
    step: Step<'_>,
    decision: &PolicyDecision,
    result: Result<T, Refusal>,
) -> Result<T, Refusal> {
    result.inspect_err(|refusal| {
        let (verdict, reason) = refusal.verdict_and_reason();
        step.recorder.record(PolicyDecision { verdict, reason, ..decision.clone() });
    })
}
