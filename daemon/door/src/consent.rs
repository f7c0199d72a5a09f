//! The way through the door for what is no command: the model's wish to pull, enable, disable or check a model.

use wisp_types::event::{Action, PolicyDecision};
use wisp_types::request::{RequestKind, Subject};
use wisp_types::{Level, Mode, Scope};

use crate::permit::{Permit, recording_refusal};
use crate::{Refusal, Step, Visit};

impl Visit {
    /// Gives `action` back once the person has agreed to it and that is on the disk. No mode agrees for them. A pull
    /// is asked every time; anything else can be remembered for the session.
    pub async fn consent<T>(
        &self,
        step: Step<'_>,
        kind: RequestKind,
        command: String,
        reasons: Vec<String>,
        action: T,
    ) -> Result<T, Refusal> {
        let decision = PolicyDecision {
            sandbox: false,
            network: kind == RequestKind::Pull,
            ..self.decision(Action::Models, command.clone())
        };
        let admitting = async {
            if self.terms.mode == Mode::ReadOnly {
                return Err(Refusal::Denied("this session is read-only".into()));
            }
            let subject = Subject::new(kind, command, self.caller.directory.clone(), Level::Moderate);
            let widest_scope = (kind != RequestKind::Pull).then_some(Scope::Session);
            self.admit_exact(step, Subject { widest_scope, ..subject }, reasons).await
        };
        let admitted = recording_refusal(step, &decision, admitting.await)?;
        Ok(Permit::issue(action, admitted, decision, step.recorder).await?.redeem())
    }
}
