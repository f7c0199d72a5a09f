//! A shell line's way through the door: judged, permitted, run and recorded.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wisp_gate::Assessment;
use wisp_gate::credentials::Store;
use wisp_sandbox::launch::{Job, Launch};
use wisp_sandbox::refusal::{self, Located};
use wisp_sandbox::{Backend, Network, Profile};
use wisp_store::secrets::has_marker;
use wisp_types::event::{Action, CommandOutcome, Origin, OutputKept, PolicyDecision, Verdict};
use wisp_types::request::RequestKind;
use wisp_types::text::{self, clip};
use wisp_types::{Level, Mode, Update, id};

use crate::admission::{Admitted, Authority, Occasion};
use crate::egress::Proxy;
use crate::permit::Permit;
use crate::runner::{self, Capture, Ended, Standby};
use crate::{Refusal, Step, Visit, guard};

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

#[derive(Debug, Clone)]
pub struct Ran {
    /// A signal is negated.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// `timed out:`, `stopped:`, `sandbox:` and `held back:` lines.
    pub notes: Vec<String>,
}

impl Ran {
    /// As the model is told it.
    pub fn text(&self) -> String {
        let mut text = format!("exit status: {}", self.status);
        for (name, output) in
            [("stdout", &self.stdout), ("stderr", &self.stderr)].into_iter().filter(|(_, output)| !output.is_empty())
        {
            _ = write!(text, "\n{name}:\n{}", output.strip_suffix('\n').unwrap_or(output));
        }
        self.notes.iter().fold(text, |text, note| text + "\n" + note)
    }
}

/// A command that is ready to start.
struct Prepared {
    launch: Standby,
    profile: Option<Profile>,
    proxy: Option<Proxy>,
}

impl Visit {
    pub async fn run(&self, step: Step<'_>, command: &Command) -> Result<Ran, Refusal> {
        let directory = command
            .directory
            .as_deref()
            .map_or_else(|| self.caller.directory.clone(), |written| self.caller.path(written));
        let directory =
            directory.canonicalize().ok().filter(|real| real.is_dir() && real.to_str().is_some()).ok_or_else(|| {
                Refusal::Failed(format!(
                    "{} is not a folder; commands start in {}",
                    directory.display(),
                    self.caller.directory.display()
                ))
            })?;
        let confined = self.is_confined() && !command.outside_sandbox;
        let decision = PolicyDecision {
            command: clip(&command.line, wisp_gate::shell::MAX_LINE_BYTES).into(),
            working_directory: directory.clone(),
            verdict: Verdict::Denied,
            reason: String::new(),
            sandbox: confined,
            network: !confined || self.network() != Network::Off,
            origin: command.origin,
            outside_sandbox: command.outside_sandbox && self.is_confined(),
            action: Action::Command,
        };
        let (admitted, Prepared { launch, profile, proxy }) =
            recording_refusal(step, &decision, self.prepare(step, command, &directory, confined).await)?;
        let permit = Permit::issue(launch, admitted, decision, step.recorder).await?;

        let baseline = profile.as_ref().map(|profile| self.door.baselines.before(profile));
        let place = step.recorder.place();
        let kept_at =
            self.door.home.output().join(&place.session).join(place.call.clone().unwrap_or_else(|| id::random(8)));
        let mut capture = Capture::new(command.output_budget, kept_at, step.recorder.markers());
        let since = Instant::now();
        let egress = |listener| self.serve_proxy(step, proxy, listener, &directory);
        let ended = runner::run(permit, step, command, &mut capture, egress).await;
        let set_aside =
            baseline.zip(profile.as_ref()).map(|(baseline, profile)| guard::after(&baseline, profile, &self.door.home));
        let finish = Finish {
            command,
            directory: &directory,
            profile: profile.as_ref(),
            seconds: since.elapsed().as_secs_f64(),
        };
        let mut ran = self.conclude(step, &finish, ended, capture);
        for event in set_aside.into_iter().flatten() {
            let kept = event
                .kept_at
                .as_ref()
                .map(|path| format!(" To accept it, review {} and copy it back.", path.display()));
            let note = format!("{}: {}.", event.path.display(), event.what);
            step.recorder.tell(Update::Note(note.clone() + &kept.unwrap_or_default()));
            ran.iter_mut().for_each(|ran| ran.notes.push(format!("set aside: {note} The person has been told.")));
            step.recorder.record(event);
        }
        ran
    }

    async fn prepare(
        &self,
        step: Step<'_>,
        command: &Command,
        directory: &Path,
        confined: bool,
    ) -> Result<(Admitted, Prepared), Refusal> {
        let leaves_sandbox = command.outside_sandbox && self.is_confined();
        if leaves_sandbox && !self.may_leave_sandbox() {
            return Err(Refusal::Denied("running outside the sandbox is off: this session is read-only, or commandPolicy.sandbox.allowOutsideSandbox is false".into()));
        }
        if command.origin == Origin::Model && has_marker(&command.line) {
            return Err(Refusal::Denied(
                "it has a [secret#N] marker in it, which stands for a value that you cannot see or use".into(),
            ));
        }
        // Before anyone is asked: there is no point in approving what cannot run.
        let sandbox = confined.then(|| self.sandbox()).transpose()?;
        let since = Instant::now();
        let (assessment, admitted);
        if command.origin == Origin::Person {
            assessment = wisp_gate::assess(&command.line, &self.surroundings(directory), None);
            admitted = self.admit_typed(&assessment)?;
        } else {
            let kind = if leaves_sandbox { RequestKind::OutsideSandbox } else { RequestKind::Command };
            assessment = self.assess(&command.line, directory).await;
            admitted = self.admit(step, &assessment, since, Occasion { kind, directory, detail: None }).await?;
        }
        if step.stop.asked.is_cancelled() {
            return Err(Refusal::NotApproved("it was stopped before it started".into()));
        }
        let cannot_start = |error: std::io::Error| Refusal::Denied(error.to_string());
        let job = |overrides| Job {
            line: command.line.clone(),
            directory: directory.into(),
            environment: self.caller.command_environment(overrides),
            umask: self.caller.umask,
        };
        let mut overrides = vec![("PWD", directory.into())];
        let Some(sandbox) = sandbox else {
            let launch = Launch::unconfined(&self.door.programs.launcher, job(overrides))
                .and_then(Standby::start)
                .map_err(cannot_start)?;
            return Ok((admitted, Prepared { launch, profile: None, proxy: None }));
        };
        let profile = self.prepared_profile(&sandbox, &opened_stores(&assessment, &admitted))?;
        let proxy =
            (profile.network == Network::Proxy).then(|| Proxy::new(&sandbox)).transpose().map_err(cannot_start)?;
        overrides.extend(profile.scratch.iter().map(|scratch| ("TMPDIR", scratch.into())));
        overrides.extend(proxy.iter().flat_map(Proxy::variables));
        let launch = sandbox.launch(&profile, job(overrides), proxy.as_ref().map_or(0, Proxy::port));
        let launch = launch.and_then(Standby::start).map_err(cannot_start)?;
        Ok((admitted, Prepared { launch, profile: Some(profile), proxy }))
    }

    pub fn may_leave_sandbox(&self) -> bool {
        self.is_confined()
            && self.config().command_policy.sandbox.allow_outside_sandbox
            && self.terms.mode != Mode::ReadOnly
    }

    /// Records the outcome, and words it for whoever asked.
    fn conclude(
        &self,
        step: Step<'_>,
        finish: &Finish,
        ended: Result<Ended, String>,
        capture: Capture,
    ) -> Result<Ran, Refusal> {
        let output = capture.finish();
        let mut notes = Vec::new();
        let mut outcome = CommandOutcome {
            command: finish.command.line.clone(),
            exit_status: ended.as_ref().ok().map(|ended| ended.status),
            timed_out: ended.as_ref().is_ok_and(|ended| ended.timed_out),
            truncated: output.truncated,
            stdout: output.stdout.clone(),
            stderr: ended.as_ref().err().cloned().unwrap_or_default() + &output.stderr,
            seconds: finish.seconds,
            stopped: step.stop.asked.is_cancelled(),
            origin: finish.command.origin,
            sandbox_refusal: None,
            sandbox_paths: Vec::new(),
        };
        if let Some(kept) = output.kept {
            let extent = if kept.bytes < output.total_bytes {
                format!("the first {} of it", text::size(kept.bytes))
            } else {
                "all of it".into()
            };
            if finish.command.origin == Origin::Model {
                notes.push(format!("held back: the middle of {} bytes of output; the person can see {extent}. Use grep, head or tail to see a part.", output.total_bytes));
            }
            let (cut, total_bytes) = (kept.bytes < output.total_bytes, output.total_bytes);
            step.recorder.record(OutputKept {
                tool: "run_command".into(),
                bytes: kept.bytes,
                lines: kept.lines,
                sha256: kept.sha256,
                cut,
                total_bytes,
                path: kept.path,
            });
        }
        if let Ok(ended) = &ended {
            if let Some(limit) = finish.command.time_limit.filter(|_| ended.timed_out) {
                notes.push(format!("timed out: it was stopped after {} seconds", limit.as_secs()));
            } else if outcome.stopped {
                notes.push("stopped: by the person".into());
            } else if ended.leftovers > 0 {
                notes.push(format!(
                    "stopped: {} still running when the command ended; nothing is kept in the background",
                    processes(ended.leftovers)
                ));
            }
            if let Some(note) = self.sandbox_note(finish, ended, &outcome) {
                notes.push(format!("sandbox: {}", note.text));
                (outcome.sandbox_refusal, outcome.sandbox_paths) = (Some(note.verdict), note.paths);
            }
        }
        let problem = outcome.stderr.clone();
        step.recorder.record(outcome);
        let ended = ended.map_err(|_| Refusal::Failed(problem.trim().into()))?;
        Ok(Ran { status: ended.status, stdout: output.stdout, stderr: output.stderr, notes })
    }

    fn sandbox_note(&self, finish: &Finish, ended: &Ended, outcome: &CommandOutcome) -> Option<refusal::Note> {
        // A refusal on standard error counts even if a later command made the line succeed. Standard output may just
        // be a log that was being read.
        let output =
            if ended.status == 0 { outcome.stderr.clone() } else { format!("{}\n{}", outcome.stdout, outcome.stderr) };
        let agent_socket = self.caller.folder_variable("SSH_AUTH_SOCK");
        let failure = refusal::Failure {
            output: &output,
            directory: finish.directory,
            refused_sockets: if ended.status == 0 { &[] } else { &ended.refused_sockets },
            agent_socket: agent_socket.as_deref(),
            closes_folders: self.is_confined()
                && self.sandbox().is_ok_and(|sandbox| sandbox.backend == Backend::Landlock),
            may_ask_for_outside: self.may_leave_sandbox() && finish.command.origin == Origin::Model,
        };
        refusal::explain(&failure, finish.profile?, |path| Located {
            exists: path.exists(),
            is_socket: path.metadata().is_ok_and(|file| file.file_type().is_socket()),
            path: real_path(path),
        })
    }
}

struct Finish<'a> {
    command: &'a Command,
    directory: &'a Path,
    profile: Option<&'a Profile>,
    seconds: f64,
}

fn processes(count: usize) -> String {
    if count == 1 { "1 process was".into() } else { format!("{count} processes were") }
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

/// The path with every symlink resolved in as much of it as exists.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)));
    resolved.map_or_else(|| path.into(), |(real, rest)| real.components().chain(rest.components()).collect())
}
