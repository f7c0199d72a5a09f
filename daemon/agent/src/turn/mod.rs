//! One turn: the model speaks and calls tools until it has an answer.

mod bearings;
mod checks;
mod progress;
mod room;
mod speaker;

use std::sync::Arc;
use std::time::Instant;

use progress::Progress;
pub use progress::Spent;
use serde_json::json;
pub use speaker::Speaker;
use wisp_door::{Heard, Step};
use wisp_inbox::LateReply;
use wisp_models::ModelError;
use wisp_types::chat::{Completion, Message, ToolCall, Usage};
use wisp_types::event::{Details, PromptGiven, Response, TurnStopped};
use wisp_types::extension::Role;
use wisp_types::fact::{Fact, FactSource};
use wisp_types::report::TurnReport;
use wisp_types::text::{clip, count, shell_quote};
use wisp_types::thread::Seen;
use wisp_types::{Failure, Update, id};

use crate::Reviewer;
use crate::session::Session;
use crate::thread::{Slot, facts, result_of};
use crate::tools::{self, Reply, Scene};

const NUDGE: &str = "(Now answer me from that result.)";
/// How often a reply is asked for again because it did not fit its schema.
const SCHEMA_RETRIES: usize = 2;
/// How often the model may try again after a hook has refused its reply.
const HOOK_RETRIES: usize = 2;

pub(crate) enum Halt {
    /// By the person.
    Interrupted,
    /// By wisp, because the model is getting nowhere.
    Stopped(String),
    /// By wisp, at a cap that the person set.
    OverBudget(String),
    Failed(Failure),
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        if error == ModelError::Repeating { Self::Stopped(error.to_string()) } else { Self::Failed(error.into()) }
    }
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What the person should know about a reply that is not all there.
fn shortfall(Completion { text, thinking, cut_short, .. }: &Completion) -> Option<&'static str> {
    match (text.trim().is_empty(), thinking.is_empty()) {
        (true, false) => Some("the model only thought, and gave no answer; ask again, or turn its thinking off"),
        _ if *cut_short => Some("the reply was cut short: the model ran out of room"),
        (true, true) => Some("the model gave no answer"),
        (false, _) => None,
    }
}

impl Session {
    /// `None` when the person stopped it.
    pub(crate) async fn turn(&mut self, step: Step<'_>, prompt: &str) -> Result<Option<TurnReport>, Failure> {
        let since = Instant::now();
        step.recorder.record(PromptGiven {
            text: prompt.into(),
            schema: self.schema.as_ref().map(|schema| schema.json().clone()),
            chat: self.entry_point.is_chat(),
        });
        let halt = match self.converse(step, prompt).await {
            Ok((text, usage)) => {
                let condensed = step.recorder.count(|details| matches!(details, Details::ContextCondensed(_))) > 0;
                step.recorder.record(Response {
                    text: text.clone(),
                    condensed,
                    seconds: since.elapsed().as_secs_f64(),
                    usage,
                });
                self.visit.settle_changes(step.recorder);
                return Ok(Some(self.report(step, prompt, &text).await));
            }
            Err(halt) => halt,
        };
        self.thread.abandon_turn();
        let (reason, advice) = match halt {
            Halt::Failed(failure) => return Err(failure),
            Halt::Interrupted => {
                step.recorder.record(TurnStopped { reason: "by the person".into() });
                return Ok(None);
            }
            Halt::Stopped(reason) => (reason, "try asking in another way"),
            Halt::OverBudget(reason) => (reason, "raise it, or start anew"),
        };
        step.recorder.record(TurnStopped { reason: reason.clone() });
        Err(Failure::runtime(format!("the turn was stopped: {reason}; {advice}")))
    }

    /// The answers to parked questions stay in the inbox until the thread has them on the disk.
    async fn take_late_replies(&mut self, step: Step<'_>) -> Result<(), Failure> {
        _ = self.visit.inbox().resume().await;
        let late = self.visit.inbox().late_replies(&self.thread.about.id);
        for LateReply { request, outcome, answer, .. } in &late {
            let question = &request.subject.command;
            let told = answer
                .as_ref()
                .map_or_else(|| format!("I gave no answer ({outcome})."), |text| format!("My answer: {text}"));
            let (command, output) = (format!("echo {}", shell_quote(question)), told.clone());
            self.thread.add_news(format!("(You asked me: {question} {told})"), Some(Seen { command, output }));
            let fact = answer.as_ref().and_then(|text| {
                Fact::parse(&format!("answer {} = {text}", clip(&question.replace('=', " "), 70)), FactSource::Person)
                    .ok()
            });
            if let Some(fact) = fact {
                self.note(fact, step.recorder);
            }
        }
        if !late.is_empty() {
            self.thread.flush(&self.services).await?;
        }
        self.visit.inbox().forget(&late).await
    }

    async fn begin(&mut self, step: Step<'_>, speaker: &Speaker, prompt: &str) -> Result<(), Failure> {
        self.take_late_replies(step).await?;
        self.visit.enlist_extensions(step);
        if speaker.capabilities.tool_calling {
            self.tools.call_on_servers(&self.visit, step).await;
            let (tokens, window) = (self.tools.served_tokens(), speaker.capabilities.window as usize);
            if tokens > window / 3 && self.thread.about.turns == 0 {
                step.recorder.tell(Update::Note(format!(
                    "servers' tools take about {tokens} of the model's {window} tokens; see tools.disabled and --tool"
                )));
            }
        }
        self.thread.fit_news(speaker.capabilities.window as usize / 3);
        if self.tools.has("run_command") {
            for (note, seen) in bearings::bearings(&self.visit, step, speaker, prompt).await {
                // The list of files is told again only when it has changed.
                let is_told = |slot: &Slot| slot.entry.message.text().contains(&note);
                if !self.thread.window.iter().any(is_told)
                    && !self.thread.state.news.iter().any(|news| news.contains(&note))
                {
                    self.thread.add_news(note, Some(seen));
                }
            }
        }
        let form = self
            .schema
            .as_ref()
            .map(|schema| format!("\n\nGive your final answer as JSON alone, to this schema: {}", schema.json()));
        self.thread.begin_turn(prompt, prompt.to_owned() + &form.unwrap_or_default());
        self.thread.journal_turns.extend(step.recorder.place().turn.map(|turn| (self.thread.about.turns, turn)));
        self.thread.save(&self.services);
        Ok(())
    }

    async fn converse(&mut self, step: Step<'_>, prompt: &str) -> Result<(String, Usage), Halt> {
        let speaker = self.speaker(step).await?;
        self.begin(step, &speaker, prompt).await?;
        let request = self.request.as_deref().unwrap_or(prompt);
        let reviewer = Arc::new(Reviewer::new(self.model()?, request, &self.services.trials));
        // Another agent's prompt is not the person's request.
        if self.visit.terms.agent.is_none() {
            self.visit.appoint(Arc::clone(&reviewer) as _);
        }
        let (mut usage, mut progress, mut refusals) = (Usage::default(), Progress::default(), 0);
        loop {
            let reply = self.work(step, &speaker, &reviewer, &mut usage, &mut progress).await?;
            let facts = || json!({ "prompt": prompt, "reply": reply });
            let Heard { notes, denial, is_broken } = self.visit.run_hooks(step, Role::TurnEnd, None, facts).await;
            notes.into_iter().for_each(|note| self.thread.add_news(format!("(A note from a hook: {note})"), None));
            refusals += 1;
            match denial {
                None => {
                    // Text that is held to a schema was not streamed.
                    if self.schema.is_some() {
                        step.recorder.tell(Update::Delta(reply.clone()));
                    }
                    return Ok((reply, usage));
                }
                Some(_) if step.stop.asked.is_cancelled() => return Err(Halt::Interrupted),
                Some(why) if is_broken || refusals > HOOK_RETRIES => {
                    return Err(Failure::runtime(format!("the reply was not accepted: {why}")).into());
                }
                Some(why) => self.thread.push(Message::user(format!("(Your reply was not accepted: {why})")), None),
            }
        }
    }

    /// The model calls tools until it has a reply.
    async fn work(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        reviewer: &Reviewer,
        usage: &mut Usage,
        progress: &mut Progress,
    ) -> Result<String, Halt> {
        let (schema, mut is_nudged, mut retries) = (self.schema.clone(), false, 0);
        loop {
            let held_to = schema.as_ref().filter(|_| retries > 0 || self.tools.names().is_empty());
            let completion = self.ask_model(step, speaker, held_to).await?;
            *usage += completion.usage;
            if !completion.calls.is_empty() {
                let called = self.call_tools(step, speaker, completion, progress).await;
                self.spent.add(reviewer.take_usage(), speaker.price.as_ref());
                called?;
                continue;
            }
            let follows_result = matches!(self.thread.last(), Some(Message::Tool { .. }));
            self.thread.push(Message::assistant(&completion.text), None);
            match schema.as_ref().map(|schema| schema.read(&completion.text)) {
                Some(Ok(value)) => return Ok(value.to_string()),
                Some(Err(problem)) if retries < SCHEMA_RETRIES => {
                    retries += 1;
                    self.thread
                        .push(Message::user(format!("Give that as JSON alone, to the schema ({problem}).")), None);
                }
                Some(Err(problem)) => {
                    return Err(Halt::Stopped(format!("the model's reply does not fit the schema: {problem}")));
                }
                None if follows_result
                    && completion.text.trim().is_empty()
                    && !std::mem::replace(&mut is_nudged, true) =>
                {
                    self.thread.push(Message::user(NUDGE), None);
                }
                None => {
                    if let Some(note) = shortfall(&completion) {
                        step.recorder.tell(Update::Note(note.into()));
                    }
                    return Ok(completion.text);
                }
            }
        }
    }

    /// Every call gets a result, even once the turn is stopping, so that the thread stays well formed.
    async fn call_tools(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        completion: Completion,
        progress: &mut Progress,
    ) -> Result<(), Halt> {
        let (Completion { text, mut calls, .. }, most_calls) = (completion, self.visit.config().budget.calls_per_turn);
        // One more than the budget, which is the one that halts the turn.
        calls.truncate(most_calls.saturating_sub(progress.calls()).saturating_add(1));
        // Servers leave ids out and repeat them, and some templates want exactly nine letters and digits.
        calls.iter_mut().for_each(|call| call.id = id::random(9));
        let arguments: Vec<_> = calls.iter_mut().map(tools::read_arguments).collect();
        let masked = |call: &ToolCall| ToolCall {
            arguments: step.recorder.markers().mask_arguments(&call.arguments),
            ..call.clone()
        };
        self.thread.push(Message::Assistant { text, calls: calls.iter().map(masked).collect() }, None);
        self.thread.save(&self.services);
        let mut halt = None;
        for (call, arguments) in calls.iter().zip(arguments) {
            if halt.is_none() && progress.calls() >= most_calls {
                halt = Some(Halt::OverBudget(format!("it reached budget.callsPerTurn, {}", count(most_calls, "call"))));
            }
            let reply = match halt {
                Some(_) => Reply::failed("the turn was stopped before this call"),
                None => {
                    let Self { services, visit, tools, thread, spent, .. } = self;
                    Scene { services, visit, step, tools, speaker, thread, spent }.call(call, arguments).await
                }
            };
            let stuck = progress.note(call, &reply.text, reply.is_malformed).map(Halt::Stopped);
            halt = halt.or(step.stop.asked.is_cancelled().then_some(Halt::Interrupted)).or(stuck);
            let made = step.recorder.with_trail(|events| {
                let start = events.iter().position(|event| event.place.call.as_ref() == Some(&call.id))?;
                wisp_verify::calls(&events[start..]).into_iter().next()
            });
            if let Some(fact) = made.as_ref().and_then(|made| facts::shown_by(made, &self.visit.config().facts)) {
                self.note(fact, step.recorder);
            }
            let result = Message::Tool { call: call.id.clone(), tool: call.name.clone(), text: reply.text };
            self.thread.push(result, Some(result_of(reply.status, made)));
            self.thread.save(&self.services);
        }
        halt.map_or(Ok(()), Err)
    }
}
