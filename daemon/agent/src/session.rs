//! One run of a client.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use wisp_door::{Agent, Asking, Caller, Command, Ran, Refusal, Step, Stop, Terms, Visit};
use wisp_models::Model;
use wisp_store::Recorder;
use wisp_store::Run;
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

use crate::chat::Tally;
use crate::thread::Thread;
use crate::tools::Toolbox;
use crate::turn::{Speaker, Spent};
use crate::{Lineage, Services, ToolUse};

/// How much of the output of a line that the person ran goes into the record.
const RECORDED_OUTPUT_BYTES: usize = 4096;
/// Far more than any window holds.
const MAX_PROMPT_BYTES: usize = 4 << 20;

named_enum! {
    pub enum EntryPoint {
        Respond = "respond",
        Chat = "chat",
        Tui = "tui",
        Exec = "exec",
        Mcp = "mcp",
        Hook = "hook",
    }
}

impl EntryPoint {
    pub fn is_chat(self) -> bool {
        matches!(self, Self::Chat | Self::Tui)
    }
}

/// What a client of another agent's says about that agent.
pub struct Calling {
    pub name: String,
    pub run: String,
    pub using: Option<ToolUse>,
}

impl Calling {
    /// Also gives what requests and grants name it by.
    fn agent(&self, entry_point: EntryPoint, lineage: &Lineage) -> Result<(String, Agent), Failure> {
        let hooked =
            (entry_point == EntryPoint::Hook).then(|| self.name.parse()).transpose().map_err(Failure::usage)?;
        let pid = lineage.agent();
        // A hook's own process is gone after one command.
        let lasts_as = if hooked.is_some() { pid } else { lineage.0.first().copied() };
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        let name: String = self.name.replace(' ', "-").chars().filter(is_plain).take(32).collect();
        let client = if name.is_empty() { entry_point.to_string() } else { format!("{entry_point}:{name}") };
        Ok((client, Agent { pid, run: Run { pid: lasts_as.unwrap_or(1), id: self.run.clone() }, hooked }))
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
    /// The person's own words, where the prompt has piped text too.
    pub request: Option<String>,
    /// Its client has a terminal.
    pub is_person: bool,
    /// Its client takes pages, choices and the standing.
    pub is_rich: bool,
    pub lineage: Lineage,
    pub calling: Option<Calling>,
}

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
    entry_point: EntryPoint,
    turns: u64,
    markers_recorded: usize,
}

impl Session {
    /// Reads the disk, and a thread that is resumed from the store.
    pub fn open(services: &Arc<Services>, mut options: Options, feed: Feed) -> Result<Self, Failure> {
        let using = options.calling.as_ref().and_then(|calling| calling.using.clone());
        let called = using.as_ref().map(|using| services.thread_for(using, &mut options)).transpose()?;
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
            request,
            is_person,
            is_rich,
            lineage,
            calling,
        } = options;
        let has_model = !matches!(entry_point, EntryPoint::Exec | EntryPoint::Hook);
        let (client, agent) = calling.as_ref().map(|it| it.agent(entry_point, &lineage)).transpose()?.unzip();
        let (settings, id) = (services.settings()?, id::random(8));
        let config = &settings.config;
        caller.check_access()?;
        let tools = Toolbox::new(config, if has_model { tools.as_deref() } else { Some(&[]) })?;
        let mut thread = match (called, &resume) {
            (Some(thread), _) => thread,
            // A name that there is no thread for is a bad argument.
            (_, Some(name)) => Thread::resume(
                services.threads.find(name, Some(&caller.directory)).map_err(|it| Failure::usage(it.message))?,
                &services.threads,
            )?,
            (_, None) => Thread::new(
                About { id: id.clone(), entry_point: entry_point.to_string(), ..About::default() },
                &services.threads,
            )?,
        };
        save.map(|name| services.name_thread(&mut thread.about, &name)).transpose()?;
        thread.state.instructions = instructions.or(thread.state.instructions.take());
        thread.state.facts.retain(|fact| fact.scope == FactScope::Thread);
        thread.join(&id);
        agent.iter().for_each(|agent| thread.share(services.facts_of(&agent.run)));
        let its_own = || {
            services.model(&thread.about.model, config, &caller).or_else(|_| services.model("system", config, &caller))
        };
        let model =
            has_model.then(|| model.map_or_else(its_own, |name| services.model(&name, config, &caller))).transpose()?;

        let recorder = Recorder::new(
            Arc::clone(&services.journal),
            id.clone(),
            Markers::new(config.redaction.enabled).after(thread.state.markers),
            Some(feed),
        );
        let terms = Terms {
            session: id,
            thread: thread.about.id.clone(),
            client: client.unwrap_or_else(|| entry_point.to_string()),
            agent,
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
            auto_approve: visit.terms.mode == Mode::Autopilot,
            mode: visit.terms.mode,
            directory: visit.caller.directory.clone(),
            resume: (resume.is_some() || thread.about.turns > 0).then(|| thread.about.id.clone()),
        });
        if resume.is_some() && (entry_point.is_chat() || thread.about.directory != visit.caller.directory) {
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
            request,
            spent: Spent::default(),
            is_person,
            is_rich,
            lineage,
            tally: Tally::default(),
            using,
            is_thread_closed: false,
            over: CancellationToken::new(),
            entry_point,
        };
        model.into_iter().for_each(|model| session.adopt(model));
        session.tell_standing(true);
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
        if self.entry_point.is_chat() {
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
            return Err(Failure::usage("the prompt is larger than 4 MiB; put it in a file, and ask about the file"));
        }
        if text.trim().is_empty() {
            return Err(Failure::usage(
                "the prompt is empty; say what you want, as in `wisp \"what is in README.md?\"`",
            ));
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
