//! The person's undo and redo.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wisp_store::Recorder;
use wisp_types::Failure;
use wisp_types::changes::{UndoPlan, Wish};
use wisp_types::event::{Action, Origin, PolicyDecision, TurnReverted, Verdict};

use crate::Door;
use crate::admission::Admitted;
use crate::permit::Permit;

impl Door {
    /// Only for the person, who has seen the plan with this digest.
    pub async fn revert(
        &self,
        directory: &Path,
        wish: Wish,
        digest: String,
        recorder: &Recorder,
    ) -> Result<UndoPlan, Failure> {
        let decision = PolicyDecision {
            command: format!("wisp {}{}", wish.direction, wish.turn.map(|turn| format!(" {turn}")).unwrap_or_default()),
            working_directory: directory.into(),
            verdict: Verdict::Allowed,
            reason: String::new(),
            sandbox: false,
            network: false,
            origin: Origin::Person,
            outside_sandbox: false,
            action: Action::Undo,
        };
        let permit = Permit::issue(wish, Admitted::by_person("asked for by the person"), decision, recorder).await;
        let (permit, checkpoints) = (permit.map_err(Failure::runtime)?, Arc::clone(&self.checkpoints));
        let (directory, recorder) = (PathBuf::from(directory), recorder.clone());
        // It ends and is recorded even if whoever asked has gone.
        let applying = tokio::task::spawn_blocking(move || {
            let done = checkpoints.history(&directory, None).apply(&permit.redeem(), &digest)?;
            recorder.record(TurnReverted {
                direction: done.direction,
                turn: done.turn.turn,
                directory: done.turn.directory.clone(),
                restored: done.steps.len(),
                left_alone: done.conflicts.len() + done.lost.len(),
            });
            Ok(done)
        });
        applying.await.map_err(Failure::runtime)?
    }
}
