//! Leave to do one exact thing.

use wisp_store::Recorder;
use wisp_types::event::{PolicyDecision, Verdict};

use crate::Refusal;
use crate::admission::Admitted;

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
