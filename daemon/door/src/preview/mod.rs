//! Trying a waiting line on a throwaway overlay of the project, with no network and nothing else writable.

mod layer;

use std::path::{Path, PathBuf};
use std::time::Duration;

use wisp_gate::Assessment;
use wisp_sandbox::launch::Job;
use wisp_sandbox::{Network, Overlay, Site};
use wisp_store::create_private_folder;
use wisp_types::changes::Preview;
use wisp_types::event::{Action, ApprovalPreviewed, Origin, PolicyDecision};
use wisp_types::{Failure, id};

use crate::admission::Admitted;
use crate::permit::Permit;
use crate::runner::{self, Capture, Standby};
use crate::{Command, Refusal, Step, Visit};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const OUTPUT_BYTES: usize = 600;
const MAX_PATHS: usize = 1000;

/// A folder that goes when this is dropped.
struct Throwaway(PathBuf);

impl Drop for Throwaway {
    fn drop(&mut self) {
        crate::paths::discard(&self.0);
    }
}

impl Visit {
    /// Only the person can ask for one. The model, its thread and the turn's report never hear of it.
    pub(crate) async fn preview(
        &self,
        step: Step<'_>,
        assessment: &Assessment,
        directory: &Path,
    ) -> Result<Preview, Failure> {
        let recorder = step.recorder.detached();
        let mut preview = match self.rehearse(Step { recorder: &recorder, ..step }, assessment, directory).await {
            Ok(preview) => preview,
            Err(Refusal::Failed(why)) => {
                let reach = wisp_gate::reach::reach(&assessment.line, &self.surroundings(directory));
                Preview { not_run: Some(why), paths: self.at_stake(&reach).await, ..Preview::default() }
            }
            Err(refusal) => return Err(Failure::runtime(refusal)),
        };
        recorder.record(ApprovalPreviewed {
            command: assessment.line.clone(),
            ran: preview.not_run.is_none(),
            paths: preview.paths.len(),
        });
        preview.more = preview.paths.len().saturating_sub(MAX_PATHS);
        preview.paths.truncate(MAX_PATHS);
        Ok(preview)
    }

    /// `Refusal::Failed` says why there can be no overlay.
    async fn rehearse(&self, step: Step<'_>, assessment: &Assessment, directory: &Path) -> Result<Preview, Refusal> {
        let cannot = |why: &dyn std::fmt::Display| Refusal::Failed(why.to_string());
        if assessment.all_parts().any(|part| part.catastrophic) {
            return Err(cannot(&"it could do harm even in the sandbox"));
        }
        let sandbox = self.sandbox().ok().filter(|sandbox| sandbox.has_overlays());
        let sandbox =
            sandbox.ok_or_else(|| cannot(&"there is no overlay here, which needs Linux and bubblewrap 0.11"))?;
        let site = Site {
            writable: Some(Vec::new()),
            network: Network::Off,
            sockets: Vec::new(),
            ..self.site(&Default::default())
        };
        let (profile, layers) = (site.profile(), Throwaway(self.door.home.previews().join(id::random(8))));
        let project = profile.project.clone().ok_or_else(|| cannot(&"there is no project here to copy"))?;
        let overlay = |name: &str| Overlay { upper: layers.0.join(name), work: layers.0.join(format!("{name}-work")) };
        let profile = profile.rehearsed(overlay);
        for (lower, Overlay { upper, work }) in profile.overlays() {
            // The overlay's top has the upper folder's mode.
            let make = || create_private_folder(work).and(create_private_folder(upper)).and(lower.metadata());
            make().and_then(|it| std::fs::set_permissions(upper, it.permissions())).map_err(|error| cannot(&error))?;
        }
        let environment =
            self.caller.command_environment(vec![("PWD", directory.into()), ("TMPDIR", "/dev/shm".into())]);
        let job = Job {
            line: assessment.line.clone(),
            directory: directory.into(),
            environment,
            umask: self.caller.umask,
            has_input: false,
        };
        let launch = sandbox.launch(&profile, job, 0).and_then(Standby::start).map_err(|error| cannot(&error))?;
        let decision = self.decision(Action::Preview, assessment.line.clone());
        let decision = PolicyDecision { sandbox: true, origin: Origin::Person, ..decision };
        let permit =
            Permit::issue(launch, Admitted::by_person("previewed by the person"), decision, step.recorder).await?;

        let command = Command {
            line: assessment.line.clone(),
            directory: None,
            origin: Origin::Model,
            outside_sandbox: false,
            time_limit: Some(TIME_LIMIT),
            output_budget: OUTPUT_BYTES,
        };
        let mut capture = Capture::new(OUTPUT_BYTES, layers.0.join("output"), step.recorder.markers());
        let ended = runner::run(permit, step, &command, &mut capture, async |_| ()).await;
        let output = capture.finish();
        let ended = ended.map_err(|_| cannot(&format!("the overlay could not be made ({})", output.stderr.trim())))?;
        let upper = profile.overlays().find(|(lower, _)| *lower == project).map(|(_, it)| it.upper.clone());
        let reading = tokio::task::spawn_blocking(move || {
            let paths = upper.map(|upper| layer::changes(&project, &upper));
            drop(layers);
            paths.unwrap_or_default()
        });
        Ok(Preview {
            paths: reading.await.map_err(|error| cannot(&error))?,
            exit_status: Some(ended.status),
            timed_out: ended.timed_out,
            output: output.stdout + &output.stderr,
            ..Preview::default()
        })
    }
}
