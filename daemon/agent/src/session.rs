//! One run of a client.

use std::sync::Arc;
use std::time::Duration;

use wisp_door::{Asking, Caller, Command, Ran, Refusal, Step, Stop, Terms, Visit};
use wisp_models::Model;
use wisp_store::Recorder;
use wisp_store::feed::Feed;
use wisp_store::secrets::Markers;
use wisp_types::chat::Think;
use wisp_types::event::{ErrorNoted, Origin, Redaction, SessionEnd, SessionStart};
use wisp_types::fact::{Fact, FactScope};
use wisp_types::report::ExecReport;
use wisp_types::schema::Schema;
use wisp_types::text::count;
use wisp_types::thread::About;
use wisp_types::{Failure, Mode, Update, id, named_enum};

use crate::Services;
use crate::thread::Thread;
use crate::tools::Toolbox;
use crate::turn::{Speaker, Spent};

/// How much of the output of a line that the person ran goes into the record.
const RECORDED_OUTPUT_BYTES: usize = 4096;
/// Far more than any window holds.
const MAX_PROMPT_BYTES: usize = 4 << 20;

named_enum! {
    pub enum EntryPoint {
        Respond = "respond",
        Chat = "chat",
        Exec = "exec",
    }
}

pub struct Options {
    pub entry_point: EntryPoint,
    pub caller: Caller,
    pub model: Option<String>,
    pub instructions: Option<String>,
    /// `None` gives the default tools.
    pub tools: Option<Vec<String>>,
    pub mode: Mode,
    pub unguarded: bool,
    pub asking: Asking,
    pub schema: Option<Schema>,
    pub think: Option<Think>,
    pub resume: Option<String>,
    pub save: Option<String>,
    /// Its client has a terminal.
    pub is_person: bool,
}

pub enum Input {
    Prompt(String),
    /// A line of chat.
    Line(String),
    Exec(String),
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
    pub(crate) spent: Spent,
    pub(crate) is_person: bool,
    entry_point: EntryPoint,
    turns: u64,
    markers_recorded: usize,
}

impl Session {
    /// Reads the disk, and a thread that is resumed from the store.
    pub fn open(services: &Arc<Services>, options: Options, feed: Feed) -> Result<Self, Failure> {
        let Options {
            entry_point,
            caller,
            model,
            instructions,
            tools,
            mode,
            unguarded,
            asking,
            schema,
            think,
            resume,
            save,
            is_person,
        } = options;
        let (settings, id) = (services.settings()?, id::random(8));
        let config = &settings.config;
        caller.check_access()?;
        let tools = Toolbox::new(config, if entry_point == EntryPoint::Exec { Some(&[]) } else { tools.as_deref() })?;
        let mut thread = match &resume {
            // A name that there is no thread for is a bad argument.
            Some(name) => Thread::resume(
                services.threads.find(name, Some(&caller.directory)).map_err(|it| Failure::usage(it.message))?,
                &services.threads,
            )?,
            None => Thread::new(
                About { id: id.clone(), entry_point: entry_point.to_string(), ..About::default() },
                &services.threads,
            )?,
        };
        save.map(|name| services.name_thread(&mut thread.about, &name)).transpose()?;
        thread.state.instructions = instructions.or(thread.state.instructions.take());
        thread.state.facts.retain(|fact| fact.scope == FactScope::Thread);
        thread.join(&id);
        let its_own = || {
            services.model(&thread.about.model, config, &caller).or_else(|_| services.model("system", config, &caller))
        };
        let model = (entry_point != EntryPoint::Exec)
            .then(|| model.map_or_else(its_own, |name| services.model(&name, config, &caller)))
            .transpose()?;

        let recorder = Recorder::new(
            Arc::clone(&services.journal),
            id.clone(),
            Markers::new(config.redaction.enabled).after(thread.state.markers),
            Some(feed),
        );
        let terms = Terms {
            session: id,
            thread: thread.about.id.clone(),
            client: entry_point.to_string(),
            mode,
            unguarded,
            asking,
        };
        let visit = services.visit(caller, settings, terms, model.as_ref())?;
        recorder.record(SessionStart {
            entry_point: entry_point.to_string(),
            model: model.as_ref().map(|model| model.name.to_string()),
            tools: tools.names(),
            instructions: thread.state.instructions.clone(),
            r#unsafe: unguarded,
            auto_approve: mode == Mode::Autopilot,
            mode,
            directory: visit.caller.directory.clone(),
            resume: resume.as_ref().map(|_| thread.about.id.clone()),
        });
        if resume.is_some() && (entry_point == EntryPoint::Chat || thread.about.directory != visit.caller.directory) {
            let About { id, title, turns, directory, .. } = &thread.about;
            recorder.tell(Update::Note(format!(
                "going on with {id}, \"{title}\", after {} in {}",
                count(*turns as usize, "turn"),
                directory.display()
            )));
        }
        thread.about.directory.clone_from(&visit.caller.directory);
        visit.warnings().into_iter().for_each(|warning| recorder.tell(Update::Note(warning)));
        let mut session = Self {
            services: Arc::clone(services),
            visit,
            recorder,
            model: None,
            speaker: None,
            tools,
            turns: thread.about.turns,
            markers_recorded: thread.state.markers,
            thread,
            density: 1.0,
            schema,
            think,
            spent: Spent::default(),
            is_person,
            entry_point,
        };
        model.into_iter().for_each(|model| session.adopt(model));
        Ok(session)
    }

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
        if self.entry_point == EntryPoint::Chat {
            // The model loads while the person types. If it cannot, the first turn says why.
            let backend = Arc::clone(&model.backend);
            tokio::spawn(async move { backend.capabilities().await });
        }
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
            Input::Prompt(text) | Input::Line(text) if text.len() > MAX_PROMPT_BYTES => {
                Err(Failure::usage("the prompt is larger than 4 MiB; put it in a file, and ask about the file"))
            }
            Input::Prompt(text) => self.prompt(&text, stop).await,
            Input::Line(line) if self.entry_point == EntryPoint::Chat => self.chat_line(&line, stop).await,
            Input::Line(_) => Err(Failure::forbidden("only chat takes lines of chat")),
            Input::Exec(line) => {
                let recorder = self.next_turn();
                self.execute(Step { recorder: &recorder, stop }, &line, Origin::Exec, false)
                    .await
                    .map(exec_report)
                    .map(Update::Executed)
            }
        };
        self.visit.end_turn();
        let markers = self.recorder.markers().given().split_off(self.markers_recorded);
        if !markers.is_empty() {
            self.markers_recorded += markers.len();
            self.recorder.record(Redaction { source: "tools".into(), markers });
        }
        self.thread.state.markers = self.markers_recorded;
        if let Err(failure) = self.thread.flush(&self.services).await {
            self.recorder.tell(Update::Note(format!("the thread was not saved: {failure}")));
        }
        handled.unwrap_or_else(Update::Failed)
    }

    /// `None` if facts are off, or another outranks it.
    pub(crate) fn note(&mut self, fact: Fact, recorder: &Recorder) -> Option<Fact> {
        let permanent =
            self.visit.config().facts.enabled.then(|| self.visit.inbox().facts.all().unwrap_or_default())?;
        self.thread.note(fact, &permanent, recorder).ok()
    }

    pub(crate) fn next_turn(&mut self) -> Recorder {
        self.turns += 1;
        self.recorder.in_turn(self.turns)
    }

    pub(crate) async fn prompt(&mut self, text: &str, stop: &Stop) -> Result<Update, Failure> {
        if text.trim().is_empty() {
            return Err(Failure::usage(
                "the prompt is empty; say what you want, as in `wisp \"what is in README.md?\"`",
            ));
        }
        let recorder = self.next_turn();
        let finished = self.turn(Step { recorder: &recorder, stop }, text).await;
        let report = finished.inspect_err(|failure| {
            recorder.record(ErrorNoted { message: failure.message.clone(), context: "turn".into() })
        })?;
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
        self.services.models.release(&self.thread.about.id);
        self.recorder.record(SessionEnd { reason: reason.into() });
        if self.thread.about.turns > 0 {
            let (services, entry_point) = (Arc::clone(&self.services), self.thread.about.entry_point.clone());
            drop(self);
            tokio::task::block_in_place(|| services.tidy(&entry_point));
        }
    }
}

pub(crate) fn exec_report(outcome: Result<Ran, Refusal>) -> ExecReport {
    outcome.map_or_else(|refusal| ExecReport::Refused(refusal.to_string()), |ran| ExecReport::Exited(ran.status))
}
