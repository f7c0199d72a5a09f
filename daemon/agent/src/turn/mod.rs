//! One turn: the model speaks and calls tools until it has an answer.

mod bearings;
mod progress;
mod speaker;

use std::time::Instant;

use progress::Progress;
pub use progress::Spent;
use serde_json::Value;
pub use speaker::Speaker;
use wisp_door::Step;
use wisp_inbox::LateReply;
use wisp_models::ModelError;
use wisp_types::chat::{Completion, Message, ToolCall, Usage};
use wisp_types::event::{PromptGiven, Response, ToolCalled, ToolResult, TurnStopped};
use wisp_types::text::{clip, count};
use wisp_types::{Failure, Update, id};

use crate::session::Session;
use crate::tools::{self, Reply, Scene};

const NUDGE: &str = "(Now answer me from that result.)";
/// How often a reply is asked for again because it did not fit its schema.
const SCHEMA_RETRIES: usize = 2;

enum Halt {
    /// By the person.
    Interrupted,
    /// By wisp, because the model is getting nowhere.
    Stopped(String),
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
    /// False when the person stopped it.
    pub(crate) async fn turn(&mut self, step: Step<'_>, prompt: &str) -> Result<bool, Failure> {
        let (since, schema) = (Instant::now(), self.schema.as_ref().map(|schema| schema.json().clone()));
        step.recorder.record(PromptGiven { text: prompt.into(), schema: schema.clone() });
        let late = self.visit.inbox().late_replies(&self.visit.terms.session);
        for LateReply { request, outcome, answer, .. } in &late {
            let answer = answer
                .as_ref()
                .map_or_else(|| format!("It {outcome}, with no answer."), |text| format!("My answer: {text}"));
            self.conversation.add_news(format!("(You asked me: {} {answer})", request.subject.command));
        }
        self.visit.inbox().forget(&late).await?;
        let form = schema.map(|schema| format!("\n\nGive your final answer as JSON alone, to this schema: {schema}"));
        let halt = match self.converse(step, prompt.to_owned() + &form.unwrap_or_default()).await {
            Ok((text, usage)) => {
                step.recorder.record(Response { text, seconds: since.elapsed().as_secs_f64(), usage });
                return Ok(true);
            }
            Err(halt) => halt,
        };
        self.conversation.abandon_turn();
        match halt {
            Halt::Failed(failure) => Err(failure),
            Halt::Interrupted => {
                step.recorder.record(TurnStopped { reason: "by the person".into() });
                Ok(false)
            }
            Halt::Stopped(reason) => {
                step.recorder.record(TurnStopped { reason: reason.clone() });
                let advice =
                    if reason.contains("budget.") { "raise it, or start anew" } else { "try asking in another way" };
                Err(Failure::runtime(format!("the turn was stopped: {reason}; {advice}")))
            }
        }
    }

    async fn converse(&mut self, step: Step<'_>, prompt: String) -> Result<(String, Usage), Halt> {
        let (speaker, schema) = (self.speaker(step).await?, self.schema.clone());
        if !speaker.capabilities.tool_calling && self.tools.names().iter().any(|name| name == "run_command") {
            bearings::bearings(&self.visit, step, &prompt)
                .await
                .into_iter()
                .for_each(|note| self.conversation.add_news(note));
        }
        self.conversation.begin_turn(&prompt);
        let (mut usage, mut progress) = (Usage::default(), Progress::default());
        let (mut is_nudged, mut retries) = (false, 0);
        loop {
            let held_to = schema.as_ref().filter(|_| retries > 0 || self.tools.names().is_empty());
            let completion = self.ask_model(step, &speaker, held_to).await?;
            usage += completion.usage;
            if !completion.calls.is_empty() {
                self.call_tools(step, &speaker, completion, &mut progress).await?;
                continue;
            }
            let follows_result = matches!(self.conversation.last(), Some(Message::Tool { .. }));
            self.conversation.push(Message::assistant(&completion.text));
            match schema.as_ref().map(|schema| schema.read(&completion.text)) {
                Some(Ok(value)) => {
                    step.recorder.tell(Update::Delta(value.to_string()));
                    return Ok((value.to_string(), usage));
                }
                Some(Err(problem)) if retries < SCHEMA_RETRIES => {
                    retries += 1;
                    self.conversation
                        .push(Message::user(format!("Give that as JSON alone, to the schema ({problem}).")));
                }
                Some(Err(problem)) => {
                    return Err(Halt::Stopped(format!("the model's reply does not fit the schema: {problem}")));
                }
                None if follows_result
                    && completion.text.trim().is_empty()
                    && !std::mem::replace(&mut is_nudged, true) =>
                {
                    self.conversation.push(Message::user(NUDGE));
                }
                None => {
                    shortfall(&completion).into_iter().for_each(|note| step.recorder.tell(Update::Note(note.into())));
                    return Ok((completion.text, usage));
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
        // Servers leave ids out and repeat them, and some templates want exactly nine letters and digits.
        calls.iter_mut().for_each(|call| call.id = id::random(9));
        let arguments: Vec<_> = calls.iter_mut().map(tools::read_arguments).collect();
        self.conversation.push(Message::Assistant { text, calls: calls.clone() });
        let mut halt = None;
        for (call, arguments) in calls.iter().zip(arguments) {
            if halt.is_none() && progress.calls() >= most_calls {
                halt = Some(Halt::Stopped(format!("it reached budget.callsPerTurn, {}", count(most_calls, "call"))));
            }
            let reply = match halt {
                Some(_) => Reply::failed("the turn was stopped before this call"),
                None => self.call_tool(step, speaker, call, arguments).await,
            };
            let stuck = progress.note(call, &reply.text, reply.is_malformed).map(Halt::Stopped);
            halt = halt.or(step.stop.asked.is_cancelled().then_some(Halt::Interrupted)).or(stuck);
            self.conversation.push(Message::Tool { call: call.id.clone(), tool: call.name.clone(), text: reply.text });
        }
        halt.map_or(Ok(()), Err)
    }

    async fn call_tool(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        call: &ToolCall,
        arguments: Result<Value, String>,
    ) -> Reply {
        let (recorder, since, tool) =
            (step.recorder.in_call(&call.id), Instant::now(), clip(&call.name, 64).into_owned());
        recorder.record(ToolCalled {
            tool: tool.clone(),
            arguments: arguments.clone().unwrap_or_else(Value::String),
            recovered: call.recovered,
        });
        let step = Step { recorder: &recorder, ..step };
        let mut scene = Scene { services: &self.services, visit: &self.visit, step, budget: speaker.budget };
        let mut reply = self.tools.call(&mut scene, &call.name, arguments.ok()).await;
        reply.text = recorder.markers().mask_output(&reply.text).into_owned();
        let seconds = since.elapsed().as_secs_f64();
        recorder.record(ToolResult {
            tool,
            output: reply.text.clone(),
            bytes: reply.text.len(),
            seconds,
            status: reply.status,
        });
        reply
    }
}
