//! The way through the door for what is no command: the model's wish to pull, enable, disable or check a model.

use wisp_types::event::{Action, PolicyDecision};
use wisp_types::request::{AskedPart, RequestKind, Subject};
use wisp_types::{Level, Mode, Scope};

use crate::admission::Item;
use crate::commands::recording_refusal;
use crate::permit::Permit;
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
        let remembers = kind != RequestKind::Pull && !self.policy.asks_all();
        let admitting = async {
            if self.terms.mode == Mode::ReadOnly {
                return Err(Refusal::Denied("this session is read-only".into()));
            }
            if let Some(admitted) = remembers.then(|| self.admit_held(step, &command)).flatten() {
                return Ok(admitted);
            }
            let asked =
                AskedPart { command: command.clone(), pattern: command.clone(), level: Level::Moderate, reasons };
            let subject = Subject::new(kind, command.clone(), self.caller.directory.clone(), Level::Moderate);
            let subject =
                Subject { parts: vec![asked.clone()], widest_scope: remembers.then_some(Scope::Session), ..subject };
            self.ask(step, subject, &[Item { asked, exact: true, is_cut: false }], true, None).await
        };
        let admitted = recording_refusal(step, &decision, admitting.await)?;
        Ok(Permit::issue(action, admitted, decision, step.recorder).await?.redeem())
    }
}
