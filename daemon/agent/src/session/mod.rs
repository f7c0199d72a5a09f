//! One run of a client.

mod opening;
mod options;

use std::sync::Arc;
use std::time::Duration;

pub use options::{Calling, EntryPoint, Options};
use tokio_util::sync::CancellationToken;
use wisp_door::{Command, Ran, Refusal, Step, Stop, Visit};
use wisp_models::Model;
use wisp_store::Recorder;
use wisp_types::chat::{MAX_PROMPT_BYTES, PROMPT_IS_EMPTY, PROMPT_TOO_LONG, Think};
use wisp_types::event::{ErrorNoted, Origin, Redaction, SessionEnd};
use wisp_types::fact::Fact;
use wisp_types::report::ExecReport;
use wisp_types::schema::Schema;
use wisp_types::{Failure, Update};

use crate::chat::Tally;
use crate::thread::Thread;
use crate::tools::Toolbox;
use crate::turn::{Speaker, Spent};
use crate::{Lineage, Services, ToolUse};

/// How much of the output of a line that the person ran goes into the record.
const RECORDED_OUTPUT_BYTES: usize = 4096;

pub enum Input {
    Prompt(String),
    /// A line of chat.
    Line(String),
    Exec(String),
    /// Another agent's command.
    Judge(String),
    /// The MCP call that the session was opened for.
    Perform,
    Inspect(String),
}

pub struct Session {
    pub(crate) services: Arc<Services>,
    pub(crate) visit: Visit,
    pub(crate) recorder: Recorder,
    model: Option<Model>,
    /// Set by the first turn, when the model has loaded.
    pub(crate) speaker: Option<Speaker>,
    pub(crate) tools: Toolbox,
    pub(crate) thread: Thread,
    /// How many tokens the model has been seen to make of each one that wisp estimates.
    pub(crate) density: f64,
    pub(crate) schema: Option<Schema>,
    pub(crate) think: Option<Think>,
    pub(crate) request: Option<String>,
    pub(crate) spent: Spent,
    pub(crate) is_person: bool,
    pub(crate) is_rich: bool,
    pub(crate) lineage: Lineage,
    pub(crate) tally: Tally,
    pub(crate) using: Option<ToolUse>,
    /// The thread is deleted when the session ends.
    pub(crate) is_thread_closed: bool,
    /// Ends what is being done for it in the background.
    pub(crate) over: CancellationToken,
    pub(crate) entry_point: EntryPoint,
    turns: u64,
    markers_recorded: usize,
}

impl Session {
    pub(crate) fn model(&self) -> Result<&Model, Failure> {
        self.model.as_ref().ok_or_else(|| Failure::usage("this session has no model"))
    }

    pub(crate) fn adopt(&mut self, model: Model) {
        if let Some(place) = &model.remote {
            self.recorder.tell(Update::Note(format!(
                "prompts, files and command output go to {place}, which is not this machine"
            )));
            if model.price.is_none() && self.visit.config().budget.cost_per_session.is_some() {
                let key = format!("{}.models.{}.price", model.name.runtime(), model.name.key());
                self.recorder.tell(Update::Note(format!("budget.costPerSession caps nothing until {key} is set")));
            }
        }
        if self.entry_point.is_chat() {
            // The model loads while the person types. If it cannot, the first turn says why.
            let (backend, over) = (Arc::clone(&model.backend), self.over.clone());
            tokio::spawn(async move { over.run_until_cancelled(backend.capabilities()).await });
        }
        self.visit.consult(crate::rater::rater(&model));
        self.thread.about.model = model.name.to_string();
        (self.model, self.speaker, self.density) = (Some(model), None, 1.0);
    }

    pub fn ready(&self) -> Update {
        Update::Ready {
            session: self.visit.terms.session.clone(),
            model: self.model.as_ref().map(|model| model.name.to_string()).unwrap_or_default(),
        }
    }

    /// Gives the update that ends the input.
    pub async fn handle(&mut self, input: Input, stop: &Stop) -> Update {
        let handled = match input {
            Input::Prompt(text) => self.prompt(&text, stop).await,
            Input::Line(line) if self.entry_point.is_chat() => self.chat_line(&line, stop).await,
            Input::Line(_) => Err(Failure::forbidden("only chat takes lines of chat")),
            Input::Perform => self.perform(stop).await,
            Input::Inspect(what) => self.inspect(&what, stop).await.map(|page| Update::Returned(page.text.into())),
            Input::Judge(line) => self.judge(&line, stop).await,
            // A grant for another agent must never cover a command that wisp runs.
            Input::Exec(_) if self.entry_point == EntryPoint::Hook => Err(Failure::forbidden("a hook runs nothing")),
            Input::Exec(line) => {
                let recorder = self.next_turn(&line);
                self.execute(Step { recorder: &recorder, stop }, &line, Origin::Exec, false)
                    .await
                    .map(exec_report)
                    .map(Update::Executed)
            }
        };
        self.visit.end_turn(&self.recorder.in_turn(self.turns));
        let markers = self.recorder.markers().given().split_off(self.markers_recorded);
        if !markers.is_empty() {
            self.markers_recorded += markers.len();
            self.recorder.record(Redaction { source: "tools".into(), markers });
        }
        self.thread.state.markers = self.markers_recorded;
        if let Err(failure) = self.thread.flush(&self.services).await {
            self.recorder.tell(Update::Note(format!("the thread was not saved: {failure}")));
        }
        self.tell_standing(false);
        handled.unwrap_or_else(Update::Failed)
    }

    async fn judge(&mut self, line: &str, stop: &Stop) -> Result<Update, Failure> {
        let hooked = self.visit.terms.agent.as_ref().and_then(|agent| agent.hooked);
        let (hooked, recorder) =
            (hooked.ok_or_else(|| Failure::usage("only a hook has lines judged"))?, self.next_turn(line));
        Ok(Update::Judged(self.visit.judge(Step { recorder: &recorder, stop }, line, hooked).await))
    }

    /// `None` if facts are off, or another outranks it.
    pub(crate) fn note(&mut self, fact: Fact, recorder: &Recorder) -> Option<Fact> {
        let permanent =
            self.visit.config().facts.enabled.then(|| self.visit.inbox().facts.all().unwrap_or_default())?;
        self.thread.note(fact, &permanent, recorder).ok()
    }

    pub(crate) fn next_turn(&mut self, title: &str) -> Recorder {
        self.visit.begin_turn(&self.recorder.markers().mask_command(title));
        self.turns += 1;
        self.recorder.in_turn(self.turns)
    }

    pub(crate) async fn prompt(&mut self, text: &str, stop: &Stop) -> Result<Update, Failure> {
        if text.len() > MAX_PROMPT_BYTES {
            return Err(Failure::usage(PROMPT_TOO_LONG));
        }
        if text.trim().is_empty() {
            return Err(Failure::usage(PROMPT_IS_EMPTY));
        }
        let recorder = self.next_turn(text);
        let finished = self.turn(Step { recorder: &recorder, stop }, text).await;
        let report = finished.inspect_err(|failure| {
            recorder.record(ErrorNoted { message: failure.message.clone(), context: "turn".into() })
        })?;
        report.iter().for_each(|report| self.tally.add(report));
        Ok(report.map_or(Update::Done, |report| Update::Replied(Box::new(report))))
    }

    /// A line that did not come from the model. The outer error is that it made no sense or could not start.
    pub(crate) async fn execute(
        &self,
        step: Step<'_>,
        line: &str,
        origin: Origin,
        outside_sandbox: bool,
    ) -> Result<Result<Ran, Refusal>, Failure> {
        if line.trim().is_empty() {
            return Err(Failure::usage("there is no command to run"));
        }
        let seconds = self.visit.config().command_timeout_seconds;
        let time_limit = (origin == Origin::Exec && seconds > 0).then(|| Duration::from_secs(seconds));
        let command = Command {
            line: line.into(),
            directory: None,
            origin,
            outside_sandbox,
            time_limit,
            output_budget: RECORDED_OUTPUT_BYTES,
        };
        match self.visit.run(step, &command).await {
            Err(Refusal::Failed(problem)) => Err(Failure::runtime(problem)),
            outcome => {
                // What was set aside has been told already.
                let notes = outcome.iter().flat_map(|ran| &ran.notes).filter(|note| !note.starts_with("set aside:"));
                notes.for_each(|note| step.recorder.tell(Update::Note(note.clone())));
                Ok(outcome)
            }
        }
    }

    pub fn close(self, reason: &str) {
        // An MCP thread's next call is another session, which will want what the engine has read.
        if self.entry_point != EntryPoint::Mcp || self.is_thread_closed {
            self.services.models.release(&self.thread.about.id);
        }
        self.recorder.record(SessionEnd { reason: reason.into() });
        self.over.cancel();
        if self.thread.about.turns > 0 {
            let (services, about, is_closed) =
                (Arc::clone(&self.services), self.thread.about.clone(), self.is_thread_closed);
            // The thread can be deleted once it is let go, and the client waits for its stream to end.
            let Self { recorder: _stream, thread, .. } = self;
            drop(thread);
            tokio::task::block_in_place(|| services.tidy(&about, is_closed));
        }
    }
}

pub(crate) fn exec_report(outcome: Result<Ran, Refusal>) -> ExecReport {
    outcome.map_or_else(|refusal| ExecReport::Refused(refusal.to_string()), |ran| ExecReport::Exited(ran.status))
}
