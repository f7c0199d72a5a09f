//! `approval.review`: a model's yes in place of the person's, for one moderate command.

use std::sync::Arc;
use std::time::Instant;

use wisp_gate::Assessment;
use wisp_types::event::ApprovalReviewed;
use wisp_types::{Level, Update};

use crate::{Step, Visit};

/// A model that knows what the person asked for, and nothing that a tool has said.
#[async_trait::async_trait]
pub trait Reviewer: Send + Sync {
    fn name(&self) -> String;

    async fn approves(&self, line: &str) -> Result<bool, String>;
}

impl Visit {
    /// It reviews until the turn ends.
    pub fn appoint(&self, reviewer: Arc<dyn Reviewer>) {
        *self.reviewer.lock() = Some(reviewer);
    }

    /// A person who has asked to see even what is safe gets no reviewer.
    pub(crate) fn is_open_to_review(&self, assessment: &Assessment) -> bool {
        let is_plain = !assessment.unread && !assessment.all_parts().any(|part| part.catastrophic);
        let sees_all = self.policy.asks_all() || self.policy.threshold.asks_at(Level::Safe);
        self.config().approval.review
            && self.is_confined()
            && assessment.level() == Level::Moderate
            && is_plain
            && !sees_all
    }

    /// The reviewer's name, if there is one and it approves the line.
    pub(crate) async fn review(&self, step: Step<'_>, assessment: &Assessment) -> Option<String> {
        let reviewer = self.reviewer.lock().clone().filter(|_| self.is_open_to_review(assessment))?;
        step.recorder.tell(Update::Activity("reviewing the command".into()));
        let since = Instant::now();
        let verdict = step.stop.asked.run_until_cancelled(reviewer.approves(&assessment.line)).await?;
        let approved = verdict == Ok(true);
        step.recorder.record(ApprovalReviewed {
            command: assessment.line.clone(),
            reviewer: reviewer.name(),
            approved,
            failure: verdict.err(),
            seconds: since.elapsed().as_secs_f64(),
        });
        approved.then(|| reviewer.name())
    }
}
