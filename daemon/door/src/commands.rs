//! A shell line's way through the door: judged, permitted, run and recorded.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use wisp_gate::Assessment;
use wisp_gate::credentials::Store;
use wisp_sandbox::launch::Job;
use wisp_sandbox::{Backend, Network};
use wisp_store::secrets::has_marker;
use wisp_types::event::{Action, Origin, PolicyDecision};
use wisp_types::request::RequestKind;
use wisp_types::text::clip;
use wisp_types::{Level, Mode, id};
use wisp_undo::Claim;

use crate::admission::{Admitted, Authority, Effect, Occasion};
use crate::confinement::Prepared;
use crate::outcome::{Finish, Ran, report_set_aside};
use crate::permit::{Permit, recording_refusal};
use crate::runner::{self, Capture};
use crate::{Refusal, Step, Visit};

#[derive(Debug, Clone)]
pub struct Command {
    pub line: String,
    /// As the model wrote it. It makes nothing writable.
    pub directory: Option<String>,
    pub origin: Origin,
    pub outside_sandbox: bool,
    pub time_limit: Option<Duration>,
    /// How many bytes of output to give back. More is kept in a file.
    pub output_budget: usize,
}

pub(crate) const HAS_MARKER: &str =
    "it has a [secret#N] marker in it, which stands for a value that you cannot see or use";

impl Visit {
    pub async fn run(&self, step: Step<'_>, command: &Command) -> Result<Ran, Refusal> {
        let directory = self.working_directory(command)?;
        let confined = self.is_confined() && !command.outside_sandbox;
        let decision = PolicyDecision {
            working_directory: directory.clone(),
            sandbox: confined,
            network: !confined || self.network() != Network::Off,
            origin: command.origin,
            outside_sandbox: command.outside_sandbox && self.is_confined(),
            ..self.decision(Action::Command, clip(&command.line, wisp_gate::shell::MAX_LINE_BYTES).into())
        };
        let (admitted, claim, Prepared { launch, profile, mut proxy }) =
            recording_refusal(step, &decision, self.prepare(step, command, &directory, confined).await)?;
        recording_refusal(step, &decision, self.before_action(step, claim).await)?;
        let permit = Permit::issue(launch, admitted, decision, step.recorder).await?;

        let is_enforced = confined && self.sandbox().is_ok_and(|it| it.backend != Backend::Landlock);
        let watch = profile.as_ref().map(|profile| self.door.guard.watch(profile, is_enforced));
        let (mut capture, since) = (self.capture(step, command.output_budget), Instant::now());
        let egress = async |sent: oneshot::Receiver<_>| {
            if let Some(proxy) = proxy.as_mut().filter(|proxy| proxy.awaits_listener())
                && let Ok(listener) = sent.await
            {
                proxy.listen_on(listener);
            }
            self.serve_proxy(step, proxy.as_ref(), &directory).await;
        };
        let ended = runner::run(permit, step, command, &mut capture, egress).await;
        let set_aside = watch.map(|watch| watch.end(&self.door.home));
        let seconds = since.elapsed().as_secs_f64();
        self.after_action(step).await;
        let finish = Finish { command, directory: &directory, profile: profile.as_ref(), seconds };
        let mut ran = self.conclude(step, &finish, ended, capture);
        set_aside.into_iter().flatten().for_each(|event| report_set_aside(step, event, ran.as_mut().ok()));
        ran
    }

    fn working_directory(&self, command: &Command) -> Result<PathBuf, Refusal> {
        let start = &self.caller.directory;
        let Some(wanted) = command.directory.as_deref().map(|written| self.caller.path(written)) else {
            return Ok(start.clone());
        };
        let real = wanted.canonicalize().ok().filter(|real| real.is_dir() && real.to_str().is_some());
        real.ok_or_else(|| {
            Refusal::Failed(format!("{} is not a folder; commands start in {}", wanted.display(), start.display()))
        })
    }

    async fn prepare(
        &self,
        step: Step<'_>,
        command: &Command,
        directory: &Path,
        confined: bool,
    ) -> Result<(Admitted, Claim, Prepared), Refusal> {
        let leaves_sandbox = command.outside_sandbox && self.is_confined();
        if leaves_sandbox && !self.may_leave_sandbox() {
            return Err(Refusal::Denied(
                "running outside the sandbox is off: this session is read-only, or \
                commandPolicy.sandbox.allowOutsideSandbox is false"
                    .into(),
            ));
        }
        if command.origin == Origin::Model && has_marker(&command.line) {
            return Err(Refusal::Denied(HAS_MARKER.into()));
        }
        // Before anyone is asked: there is no point in approving what cannot run.
        confined.then(|| self.sandbox()).transpose()?;
        let since = Instant::now();
        let (assessment, admitted);
        if command.origin == Origin::Person {
            assessment = wisp_gate::assess(&command.line, &self.surroundings(directory), None);
            admitted = self.admit_typed(&assessment)?;
        } else {
            let kind = if leaves_sandbox { RequestKind::OutsideSandbox } else { RequestKind::Command };
            assessment = self.assess(&command.line, directory).await;
            admitted = self
                .admit(step, &assessment, since, Occasion { kind, directory, detail: None, effect: Effect::Line })
                .await?;
        }
        if step.stop.asked.is_cancelled() {
            return Err(Refusal::NotApproved("it was stopped before it started".into()));
        }
        let claim = if assessment.only_reads() { Claim::Nothing } else { Claim::Anything };
        let job = Job { line: command.line.clone(), directory: directory.into(), ..Job::default() };
        let confinement = confined.then(|| self.confinement(&opened_stores(&assessment, &admitted))).transpose()?;
        Ok((admitted, claim, self.stand_by(job, Vec::new(), confinement)?))
    }

    /// Output beyond `budget` is kept in a file of the call's.
    pub(crate) fn capture<'a>(&self, step: Step<'a>, budget: usize) -> Capture<'a> {
        let place = step.recorder.place();
        let name = place.call.clone().unwrap_or_else(|| id::random(8));
        Capture::new(budget, self.door.home.output().join(&place.session).join(name), step.recorder.markers())
    }

    pub fn may_leave_sandbox(&self) -> bool {
        self.is_confined()
            && self.config().command_policy.sandbox.allow_outside_sandbox
            && self.terms.mode != Mode::ReadOnly
    }
}

/// The credential stores that a line may read.
fn opened_stores(assessment: &Assessment, admitted: &Admitted) -> BTreeSet<&'static Store> {
    let (by, is_dangerous) = (admitted.by(), assessment.level() == Level::Dangerous);
    // Naming a store is dangerous, so a grant for it is for the exact text. A push needs no fresh answer, as long as
    // nothing else on the line could take the key.
    let named = assessment
        .named_stores
        .iter()
        .filter(|_| by == Authority::Person || by == Authority::Grant && assessment.parts.len() == 1);
    let needed = assessment.needed_stores.iter().filter(|_| {
        by == Authority::Person || !assessment.could_misuse_stores && (by == Authority::Grant || !is_dangerous)
    });
    named.chain(needed).copied().collect()
}
