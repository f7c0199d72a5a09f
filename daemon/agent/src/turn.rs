//! One turn: the model speaks and calls tools until it has an answer.

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use wisp_door::Step;
use wisp_inbox::LateReply;
use wisp_models::{Backend, BashBlock, ModelError};
use wisp_types::chat::{Completion, Message, Piece, Prompt, ToolCall, Usage};
use wisp_types::event::{
    ContextCut, ModelReasoning, ModelResolved, PromptGiven, Response, ToolCalled, ToolResult, TurnStopped,
};
use wisp_types::text::{clip, count};
use wisp_types::{Failure, Update, id};

use crate::instructions::instructions;
use crate::session::Session;
use crate::tools::{self, Reply, Scene};

/// The same call with the same result this many times running is a loop.
const MAX_REPEATS: usize = 3;
/// Calls running that name no tool, or cannot be read.
const MAX_MALFORMED: usize = 5;
/// Roughly, for sizing output to a window.
const BYTES_PER_TOKEN: usize = 4;

/// The model, once it is known what it can do.
#[derive(Clone)]
pub struct Speaker {
    backend: Arc<dyn Backend>,
    instructions: String,
    /// How many bytes of a tool's output it is given.
    budget: usize,
}

enum Halt {
    /// By the person.
    Interrupted,
    /// By wisp, because the model is getting nowhere.
    Stopped(String),
    Failed(Failure),
}

impl From<ModelError> for Halt {
    fn from(error: ModelError) -> Self {
        Self::Failed(error.into())
    }
}

/// What tells a turn that is working from one that is stuck.
#[derive(Default)]
struct Progress {
    calls: usize,
    last: Option<(String, String, String)>,
    repeats: usize,
    malformed: usize,
}

impl Progress {
    fn note(&mut self, call: &ToolCall, reply: &Reply) -> Option<String> {
        let this = Some((call.name.clone(), call.arguments.clone(), reply.text.clone()));
        self.repeats = if this == self.last { self.repeats + 1 } else { 1 };
        self.malformed = if reply.is_malformed { self.malformed + 1 } else { 0 };
        (self.last, self.calls) = (this, self.calls + 1);
        let looping = (self.repeats >= MAX_REPEATS)
            .then(|| format!("the model made the same call with the same result {MAX_REPEATS} times"));
        looping.or_else(|| {
            (self.malformed >= MAX_MALFORMED)
                .then(|| format!("the model made {MAX_MALFORMED} calls running that could not be used"))
        })
    }
}

impl Session {
    /// False when the person stopped it.
    pub(crate) async fn turn(&mut self, step: Step<'_>, prompt: &str) -> Result<bool, Failure> {
        let since = Instant::now();
        step.recorder.record(PromptGiven { text: prompt.into() });
        let late = self.visit.inbox().late_replies(&self.visit.terms.session);
        for LateReply { request, outcome, answer, .. } in &late {
            let answer = answer
                .as_ref()
                .map_or_else(|| format!("It {outcome}, with no answer."), |text| format!("My answer: {text}"));
            self.conversation.add_news(format!("(You asked me: {} {answer})", request.subject.command));
        }
        self.visit.inbox().forget(&late).await?;
        self.conversation.begin_turn(prompt);
        let halt = match self.converse(step).await {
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
                Err(Failure::runtime(format!("the turn was stopped: {reason}; try asking in another way")))
            }
        }
    }

    async fn converse(&mut self, step: Step<'_>) -> Result<(String, Usage), Halt> {
        let speaker = self.speaker(step).await?;
        let (mut usage, mut progress) = (Usage::default(), Progress::default());
        let most_calls = self.visit.config().budget.calls_per_turn;
        loop {
            let Completion { text, mut calls, cut_short, usage: spent, .. } = self.ask_model(step, &speaker).await?;
            usage += spent;
            if calls.is_empty() {
                let note = if cut_short {
                    Some("the reply was cut short: the model ran out of room")
                } else {
                    text.trim().is_empty().then_some("the model gave no answer")
                };
                note.into_iter().for_each(|note| step.recorder.tell(Update::Note(note.into())));
                self.conversation.push(Message::assistant(&text));
                return Ok((text, usage));
            }
            // Servers leave ids out and repeat them, and some templates want exactly nine letters and digits.
            calls.iter_mut().for_each(|call| call.id = id::random(9));
            let arguments: Vec<_> = calls.iter_mut().map(tools::read_arguments).collect();
            self.conversation.push(Message::Assistant { text, calls: calls.clone() });
            let mut halt = None;
            for (call, arguments) in calls.iter().zip(arguments) {
                if halt.is_none() && progress.calls >= most_calls {
                    halt =
                        Some(Halt::Stopped(format!("it reached budget.callsPerTurn, {}", count(most_calls, "call"))));
                }
                let reply = match halt {
                    Some(_) => Reply::failed("the turn was stopped before this call"),
                    None => self.call_tool(step, &speaker, call, arguments).await,
                };
                halt = halt
                    .or(step.stop.asked.is_cancelled().then_some(Halt::Interrupted))
                    .or(progress.note(call, &reply).map(Halt::Stopped));
                self.conversation.push(Message::Tool {
                    call: call.id.clone(),
                    tool: call.name.clone(),
                    text: reply.text,
                });
            }
            halt.map_or(Ok(()), Err)?;
        }
    }

    async fn speaker(&mut self, step: Step<'_>) -> Result<Speaker, Halt> {
        if let Some(speaker) = &self.speaker {
            return Ok(speaker.clone());
        }
        let model = self.model.as_ref().ok_or_else(|| Halt::Failed(Failure::usage("this session has no model")))?;
        step.recorder.tell(Update::Activity("loading the model".into()));
        let capabilities =
            step.stop.asked.run_until_cancelled(model.backend.capabilities()).await.ok_or(Halt::Interrupted)??;
        step.recorder.record(ModelResolved {
            model: model.name.clone(),
            backend: model.name.split(':').next().unwrap_or_default().into(),
            capabilities,
            context_size: capabilities.window,
            remote: model.remote.clone(),
        });
        let backend = Arc::clone(&model.backend);
        let eighth = (capabilities.window as usize * BYTES_PER_TOKEN / 8).clamp(4 << 10, 64 << 10);
        let speaker = Speaker {
            backend: if capabilities.tool_calling { backend } else { Arc::new(BashBlock(backend)) },
            instructions: instructions(&self.visit, capabilities.tool_calling, self.instructions.as_deref()),
            budget: self.visit.config().command_max_output_bytes.map_or(eighth, |bytes| bytes.clamp(64, 1 << 20)),
        };
        Ok(self.speaker.insert(speaker).clone())
    }

    /// If the conversation no longer fits, its oldest part goes, and the person is told.
    async fn ask_model(&mut self, step: Step<'_>, speaker: &Speaker) -> Result<Completion, Halt> {
        let mut report = |piece| {
            step.recorder.tell(match piece {
                Piece::Text(text) => Update::Delta(text),
                Piece::Thinking(text) => Update::Thinking(text),
                Piece::Activity(text) => Update::Activity(text),
            });
        };
        loop {
            let prompt = Prompt {
                messages: self.conversation.with(&speaker.instructions),
                tools: self.tools.specs(&self.visit),
                ..Prompt::default()
            };
            let since = Instant::now();
            report(Piece::Activity("waiting for the model".into()));
            match step
                .stop
                .asked
                .run_until_cancelled(speaker.backend.complete(prompt, &mut report))
                .await
                .ok_or(Halt::Interrupted)?
            {
                Err(ModelError::Overflow(reason)) => {
                    let messages = self.conversation.make_room();
                    if messages == 0 {
                        return Err(ModelError::Overflow(reason).into());
                    }
                    step.recorder.tell(Update::Note(format!(
                        "the model's window is full, so it no longer sees {}",
                        count(messages, "earlier message")
                    )));
                    step.recorder.record(ContextCut { messages, reason });
                }
                Ok(completion) if !completion.thinking.is_empty() => {
                    let (text, tokens) = (completion.thinking.clone(), completion.usage.reasoning);
                    step.recorder.record(ModelReasoning {
                        phase: "reply".into(),
                        text,
                        tokens,
                        seconds: since.elapsed().as_secs_f64(),
                    });
                    return Ok(completion);
                }
                other => return Ok(other?),
            }
        }
    }

    async fn call_tool(
        &self,
        step: Step<'_>,
        speaker: &Speaker,
        call: &ToolCall,
        arguments: Result<Value, String>,
    ) -> Reply {
        let (recorder, since, tool) =
            (step.recorder.in_call(&call.id), Instant::now(), clip(&call.name, 64).into_owned());
        recorder.record(ToolCalled { tool: tool.clone(), arguments: arguments.clone().unwrap_or_else(Value::String) });
        let mut scene =
            Scene { visit: &self.visit, step: Step { recorder: &recorder, ..step }, budget: speaker.budget };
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
