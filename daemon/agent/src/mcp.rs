//! The tools of `wisp mcp`. Each call is a session of its own, so whatever lasts longer is in its thread or its run.

use std::time::Instant;

use serde_json::{Value, json};
use wisp_door::Stop;
use wisp_store::Run;
use wisp_types::agent::{McpCall, Respond};
use wisp_types::event::{FactMoved, McpRequested, McpReturned};
use wisp_types::fact::{Fact, FactScope, FactSource};
use wisp_types::report::TurnReport;
use wisp_types::text::clip;
use wisp_types::thread::{About, Setup, check_name};
use wisp_types::{Failure, Update};

use crate::Services;
use crate::session::{EntryPoint, Options, Session};
use crate::thread::Thread;

const MAX_RECORDED_CHARS: usize = 2000;

/// A call as the client made it.
#[derive(Clone)]
pub struct ToolUse {
    pub thread: String,
    /// With none, the session only looks at the thread.
    pub tool: Option<String>,
    pub arguments: Value,
}

impl ToolUse {
    fn call(&self) -> Result<Option<McpCall>, Failure> {
        self.tool.as_ref().map(|tool| McpCall::read(tool, &self.arguments)).transpose()
    }
}

/// A call chooses among the tools that `wisp mcp` was started with.
fn setup(respond: &Respond, options: &Options) -> Result<Setup, Failure> {
    let is_barred = |name: &&String| options.tools.as_ref().is_some_and(|allowed| !allowed.contains(name));
    if let Some(name) = respond.tools.iter().flatten().find(is_barred) {
        return Err(Failure::usage(format!("this server was started without the tool `{name}`")));
    }
    Ok(Setup {
        model: respond.model.clone(),
        tools: respond.tools.clone(),
        think: respond.think,
        command_timeout_seconds: respond.command_timeout_seconds.filter(|seconds| *seconds > 0),
    })
}

impl Services {
    /// The thread that a call names, which `respond` makes if there is none. `options` become those of the thread.
    pub(crate) fn thread_for(&self, using: &ToolUse, options: &mut Options) -> Result<Thread, Failure> {
        let (id, call) = (&using.thread, using.call()?);
        check_name(id).map_err(|rule| Failure::usage(format!("thread_id will not do: {rule}")))?;
        if id == "last" {
            return Err(Failure::usage("`last` is taken; choose another thread_id"));
        }
        let respond = if let Some(McpCall::Respond(respond)) = &call { Some(respond) } else { None };
        let stored = self.threads.list()?.into_iter().find(|it| it.id == *id || it.name.as_ref() == Some(id));
        let is_ours = |it: &About| it.entry_point == EntryPoint::Mcp.name() && it.directory == options.caller.directory;
        let thread = match (stored, respond) {
            (Some(about), _) if !is_ours(&about) => {
                return Err(Failure::usage(format!(
                    "`{id}` is a thread of another folder or client; choose another thread_id"
                )));
            }
            (Some(about), _) => Thread::resume(about, &self.threads)?,
            (None, None) => {
                return Err(Failure::usage(format!("there is no thread `{id}`; wisp://threads lists them")));
            }
            (None, Some(respond)) => {
                let about = About { id: id.clone(), entry_point: EntryPoint::Mcp.to_string(), ..About::default() };
                let mut thread = Thread::new(about, &self.threads)?;
                let given: Vec<_> = options.instructions.iter().chain(&respond.instructions).cloned().collect();
                thread.state.instructions = Some(given.join("\n")).filter(|text| !text.is_empty());
                thread.state.setup = setup(respond, options)?;
                thread
            }
        };
        let own = &thread.state.setup;
        if let Some(respond) = respond {
            let asked = setup(respond, options)?;
            let has_instructions =
                |text: &String| thread.state.instructions.as_ref().is_some_and(|all| all.ends_with(text));
            let changes = [
                (
                    "instructions",
                    respond.instructions.as_ref().is_some_and(|text| !text.is_empty() && !has_instructions(text)),
                ),
                ("tools", asked.tools.is_some() && asked.tools != own.tools),
                ("model", asked.model.is_some() && asked.model != own.model),
                ("think", asked.think.is_some() && asked.think != own.think),
                (
                    "commandTimeoutSeconds",
                    asked.command_timeout_seconds.is_some_and(|it| Some(it) != own.command_timeout_seconds),
                ),
            ];
            if let Some((name, _)) = changes.into_iter().find(|(_, is_changed)| *is_changed) {
                return Err(Failure::usage(format!(
                    "{name} is set when a thread is made; leave it out, or use a new thread_id"
                )));
            }
            let schema = respond.schema.as_ref().map(|schema| schema.to_string().parse());
            options.schema = schema.transpose().map_err(Failure::usage)?;
        }
        let allowed = options.tools.take();
        let is_allowed = |name: &String| allowed.as_ref().is_none_or(|allowed| allowed.contains(name));
        options.tools =
            own.tools.clone().map(|names| names.into_iter().filter(is_allowed).collect()).or(allowed.clone());
        options.model = own.model.clone().or(options.model.take());
        (options.think, options.instructions) = (own.think.or(options.think), None);
        Ok(thread)
    }

    /// The facts that last as long as one `wisp mcp`.
    pub fn facts_of(&self, run: &Run) -> Vec<Fact> {
        let mut runs = self.run_facts.lock();
        runs.retain(|run, _| !run.is_over());
        runs.get(run).cloned().unwrap_or_default()
    }
}

fn number_of(fact: &Fact) -> u64 {
    fact.id.get(1..).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

impl Thread {
    pub(crate) fn share(&mut self, facts: Vec<Fact>) {
        for fact in facts {
            let news = format!("(Remember: {fact})");
            if !self.window.iter().any(|slot| slot.entry.message.text().contains(&news))
                && !self.state.news.contains(&news)
            {
                self.add_news(news, None);
            }
            self.state.facts_made = self.state.facts_made.max(number_of(&fact));
            self.state.facts.push(fact);
        }
    }
}

/// A long output is left for the caller to fetch, so that it does not fill the caller's window.
fn with_links(report: &TurnReport, inline_bytes: usize) -> Value {
    let mut json = json!(report);
    for (call, shown) in report.calls.iter().zip(json["calls"].as_array_mut().into_iter().flatten()) {
        if let Some(fields) = shown.as_object_mut().filter(|_| call.output.len() > inline_bytes) {
            fields.shift_remove("output");
            fields.insert("outputURI".into(), format!("wisp://threads/{}/output/{}", report.thread_id, call.id).into());
        }
    }
    json
}

impl Session {
    pub(crate) async fn perform(&mut self, stop: &Stop) -> Result<Update, Failure> {
        let using = self.using.take().ok_or_else(|| Failure::usage("this session has no call to make"))?;
        let (call, since) = (using.call()?.ok_or_else(|| Failure::usage("the call names no tool"))?, Instant::now());
        let tool = using.tool.unwrap_or_default();
        self.recorder.record(McpRequested { tool: tool.clone(), arguments: using.arguments });
        let returned = match call {
            McpCall::Respond(respond) => self.respond(*respond, stop).await,
            McpCall::SetFactScope { fact_id, scope } => self.set_fact_scope(&fact_id, scope).await,
            McpCall::CloseThread {} => {
                self.is_thread_closed = true;
                Ok(json!({ "thread_id": using.thread, "closed": true }))
            }
        };
        let text = match &returned {
            Ok(json) => json["text"].as_str().map_or_else(|| json.to_string(), String::from),
            Err(failure) => failure.message.clone(),
        };
        let (text, seconds) = (clip(&text, MAX_RECORDED_CHARS).into(), since.elapsed().as_secs_f64());
        self.recorder.record(McpReturned { tool, is_error: returned.is_err(), text, seconds });
        returned.map(Update::Returned)
    }

    async fn respond(&mut self, Respond { prompt, task, .. }: Respond, stop: &Stop) -> Result<Value, Failure> {
        if let Some(task) = task.filter(|task| !task.trim().is_empty()) {
            // The caller is an agent, whose word does not rank as the person's.
            let fact = Fact::parse(&format!("task = {task}"), FactSource::Tool).map_err(Failure::usage)?;
            if self.thread.task().is_none_or(|old| old.value != fact.value) {
                self.thread.add_news(format!("(The task: {})", fact.value), None);
            }
            self.note(fact, &self.recorder.clone());
        }
        match self.prompt(&prompt, stop).await? {
            Update::Replied(report) => Ok(with_links(&report, self.visit.config().inline_output_bytes)),
            _ => Err(Failure::runtime("the turn was stopped")),
        }
    }

    async fn set_fact_scope(&mut self, id: &str, to: FactScope) -> Result<Value, Failure> {
        if id.starts_with(FactScope::Permanent.letter()) {
            return Err(Failure::forbidden("only the person can change a permanent fact"));
        }
        let thread = self.thread.about.id.clone();
        let fact = self.thread.state.facts.iter().find(|fact| fact.id == id).cloned();
        let fact = fact.ok_or_else(|| {
            Failure::usage(format!("there is no fact {id}; wisp://threads/{thread}/facts lists them"))
        })?;
        let mut result = json!({ "thread_id": thread, "from": fact.scope, "fact": fact });
        if to == FactScope::Permanent {
            let request = self.propose(fact).await?.id;
            (result["state"], result["uri"]) = ("pending".into(), "wisp://facts/proposed".into());
            result["request"] = request.into();
        } else if to != fact.scope {
            let run = self.visit.terms.agent.as_ref().map(|agent| agent.run.clone());
            let mut runs = self.services.run_facts.lock();
            let shared = runs.entry(run.ok_or_else(|| Failure::usage("this session has no run"))?).or_default();
            // It keeps its number, unless another thread's fact has that.
            let number = shared.iter().map(number_of).chain([self.thread.state.facts_made]).max().unwrap_or(0);
            let is_taken = |it: &Fact| it.scope == to && number_of(it) == number_of(&fact);
            let number =
                if shared.iter().chain(&self.thread.state.facts).any(is_taken) { number + 1 } else { number_of(&fact) };
            let moved = Fact { id: format!("{}{number}", to.letter()), scope: to, ..fact.clone() };
            shared.retain(|other| !other.is_about_same(&fact));
            shared.extend(Some(moved.clone()).filter(|_| to == FactScope::Session));

            let state = &mut self.thread.state;
            state.facts.retain(|other| *other != fact);
            (state.facts_made, result["fact"]) = (state.facts_made.max(number), json!(moved));
            state.facts.push(moved);
            self.recorder.record(FactMoved { from: fact.scope, fact, to, by: FactSource::Tool });
        }
        Ok(result)
    }
}
