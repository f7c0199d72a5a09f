//! How a command ended: recorded, and put into words for whoever asked.

use std::fmt::Write;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use wisp_sandbox::refusal::{self, Located};
use wisp_sandbox::{Backend, Profile};
use wisp_types::event::{CommandOutcome, Origin, SetAside};
use wisp_types::{Stream, Update, text};

use crate::paths::real_path;
use crate::runner::{Capture, Ended};
use crate::{Command, Refusal, Step, Visit};

#[derive(Debug, Clone)]
pub struct Ran {
    /// A signal is negated.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// `timed out:`, `stopped:`, `sandbox:`, `held back:` and `set aside:` lines.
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

/// The command that has ended, and where it ran.
pub(crate) struct Finish<'a> {
    pub command: &'a Command,
    pub directory: &'a Path,
    pub profile: Option<&'a Profile>,
    pub seconds: f64,
}

fn processes(count: usize) -> String {
    if count == 1 { "1 process was".into() } else { format!("{count} processes were") }
}

pub(crate) fn report_set_aside(step: Step<'_>, event: SetAside, ran: Option<&mut Ran>) {
    let note = format!("{}: {}.", event.path.display(), event.what);
    if let Some(ran) = ran {
        ran.notes.push(format!("set aside: {note} The person has been told."));
    }
    let offer =
        event.kept_at.as_ref().map(|path| format!(" To accept it, review {} and copy it back.", path.display()));
    step.recorder.tell(Update::Note(note + &offer.unwrap_or_default()));
    step.recorder.record(event);
}

impl Visit {
    /// A tool's text, masked, in about `budget` bytes. If its middle has to go, all of it is kept in a file.
    pub fn fit(&self, step: Step<'_>, tool: &str, text: &str, budget: usize) -> String {
        let mut capture = self.capture(step, budget);
        capture.add(Stream::Stdout, text.as_bytes());
        let mut output = capture.finish();
        let Some(kept) = output.take_kept(tool) else { return output.stdout };
        step.recorder.record(kept);
        format!("{}\nheld back: the middle of {} bytes of output.", output.stdout, output.total_bytes)
    }

    /// Records the outcome, and words it for whoever asked.
    pub(crate) fn conclude(
        &self,
        step: Step<'_>,
        finish: &Finish,
        ended: Result<Ended, String>,
        capture: Capture,
    ) -> Result<Ran, Refusal> {
        let mut output = capture.finish();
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
        if let Some(kept) = output.take_kept("run_command") {
            let extent =
                if kept.cut { format!("the first {} of it", text::size(kept.bytes)) } else { "all of it".into() };
            if finish.command.origin == Origin::Model {
                notes.push(format!(
                    "held back: the middle of {} bytes of output; the person can see {extent}. Use \
                    grep, head or tail to see a part.",
                    output.total_bytes
                ));
            }
            step.recorder.record(kept);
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
