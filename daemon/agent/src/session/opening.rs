//! From a client's options to a session with its thread, model and tools.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wisp_door::Terms;
use wisp_models::Model;
use wisp_store::Recorder;
use wisp_store::config::Config;
use wisp_store::feed::Feed;
use wisp_store::secrets::Markers;
use wisp_types::event::SessionStart;
use wisp_types::fact::FactScope;
use wisp_types::text::count;
use wisp_types::thread::About;
use wisp_types::{Failure, Mode, Update, id};

use super::{EntryPoint, Options, Session};
use crate::chat::Tally;
use crate::thread::Thread;
use crate::tools::Toolbox;
use crate::turn::Spent;
use crate::{Services, ToolUse};

const MAX_INSTRUCTIONS_BYTES: usize = 1 << 20;

impl Services {
    /// The thread that an MCP call names, the one to resume, or a new one with the session's id.
    fn thread_of(&self, session: &str, using: Option<&ToolUse>, options: &mut Options) -> Result<Thread, Failure> {
        let mut thread = match (using, &options.resume) {
            (Some(using), _) => self.thread_for(using, options)?,
            (None, Some(name)) => {
                let found = self.threads.find(name, Some(&options.caller.directory));
                // A name that there is no thread for is a bad argument.
                Thread::resume(found.map_err(|it| Failure::usage(it.message))?, &self.threads)?
            }
            (None, None) => {
                let about =
                    About { id: session.into(), entry_point: options.entry_point.to_string(), ..About::default() };
                Thread::new(about, &self.threads)?
            }
        };
        if let Some(name) = &options.save {
            self.name_thread(&mut thread.about, name)?;
        }
        thread.state.instructions = options.instructions.take().or(thread.state.instructions.take());
        if thread.state.instructions.as_ref().is_some_and(|text| text.len() > MAX_INSTRUCTIONS_BYTES) {
            return Err(Failure::usage(
                "the instructions are larger than 1 MiB; put them in a file, and name the file",
            ));
        }
        thread.state.facts.retain(|fact| fact.scope == FactScope::Thread);
        thread.join(session);
        Ok(thread)
    }

    /// The one that is asked for, or else the thread's own, or else the default.
    fn model_of(&self, thread: &Thread, options: &Options, config: &Config) -> Result<Model, Failure> {
        let named = |name| self.model(name, config, &options.caller);
        match &options.model {
            Some(name) => named(name),
            None => named(&thread.about.model).or_else(|_| named("system")),
        }
    }
}

impl Session {
    /// Reads the disk, and a thread that is resumed from the store.
    pub fn open(services: &Arc<Services>, mut options: Options, feed: Feed) -> Result<Self, Failure> {
        let (settings, id, entry_point) = (services.settings()?, id::random(8), options.entry_point);
        let (config, has_model) = (&settings.config, !matches!(entry_point, EntryPoint::Exec | EntryPoint::Hook));
        options.caller.check_access()?;
        let calling = options.calling.take();
        let (client, agent) = calling.as_ref().map(|it| it.agent(entry_point, &options.lineage)).transpose()?.unzip();
        let using = calling.and_then(|calling| calling.using);
        let mut thread = services.thread_of(&id, using.as_ref(), &mut options)?;
        if let Some(agent) = &agent {
            thread.share(services.facts_of(&agent.run));
        }
        let tools = Toolbox::new(config, if has_model { options.tools.as_deref() } else { Some(&[]) })?;
        let model = has_model.then(|| services.model_of(&thread, &options, config)).transpose()?;
        let markers = Markers::new(config.redaction.enabled).after(thread.state.markers);
        let terms = Terms {
            session: id.clone(),
            thread: thread.about.id.clone(),
            client: client.unwrap_or_else(|| entry_point.to_string()),
            agent,
            mode: options.mode,
            is_unsafe: options.is_unsafe,
            asking: options.asking,
        };
        let mut session = Self {
            services: Arc::clone(services),
            visit: services.visit(options.caller, settings, terms)?,
            recorder: Recorder::new(Arc::clone(&services.journal), id, markers, Some(feed)),
            model: None,
            speaker: None,
            tools,
            turns: thread.about.turns,
            markers_recorded: thread.state.markers,
            thread,
            density: 1.0,
            schema: options.schema,
            think: options.think,
            request: options.request,
            spent: Spent::default(),
            is_person: options.is_person,
            is_rich: options.is_rich,
            lineage: options.lineage,
            tally: Tally::default(),
            using,
            is_thread_closed: false,
            over: CancellationToken::new(),
            entry_point,
        };
        session.announce(model.as_ref(), options.resume.is_some());
        session.thread.about.directory.clone_from(&session.visit.caller.directory);
        if let Some(model) = model {
            session.adopt(model);
        }
        session.tell_standing(true);
        Ok(session)
    }

    fn announce(&self, model: Option<&Model>, is_resumed: bool) {
        let Self { recorder, visit, thread, entry_point, .. } = self;
        let About { id, title, turns, directory, .. } = &thread.about;
        recorder.record(SessionStart {
            entry_point: entry_point.to_string(),
            model: model.map(|model| model.name.to_string()),
            tools: self.tools.names(),
            instructions: thread.state.instructions.clone(),
            r#unsafe: visit.terms.is_unsafe,
            auto_approve: visit.terms.mode == Mode::Autopilot,
            mode: visit.terms.mode,
            directory: visit.caller.directory.clone(),
            resume: (is_resumed || *turns > 0).then(|| id.clone()),
        });
        if is_resumed && (entry_point.is_chat() || *directory != visit.caller.directory) {
            let (turns, directory) = (count(*turns as usize, "turn"), directory.display());
            recorder.tell(Update::Note(format!("going on with {id}, \"{title}\", after {turns} in {directory}")));
        }
        visit.warnings().into_iter().for_each(|warning| recorder.tell(Update::Note(warning)));
    }
}
