//! One call to the session's model.

use std::sync::Arc;
use std::time::Instant;

use wisp_door::Step;
use wisp_models::{Backend, BashBlock, ModelError};
use wisp_types::Update;
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt, Think, estimated_tokens};
use wisp_types::event::{ContextCut, ModelReasoning, ModelResolved};
use wisp_types::schema::Schema;
use wisp_types::text::count;

use super::Halt;
use super::progress::truncation;
use crate::instructions::instructions;
use crate::session::Session;

/// Roughly, for sizing output to a window.
const BYTES_PER_TOKEN: usize = 4;
/// A reply that is held to a schema can go on for ever.
const MAX_SCHEMA_TOKENS: u32 = 4096;

/// The model, once it is known what it can do.
#[derive(Clone)]
pub struct Speaker {
    backend: Arc<dyn Backend>,
    pub capabilities: Capabilities,
    instructions: String,
    /// How many bytes of a tool's output it is given.
    pub budget: usize,
}

impl Session {
    pub(super) async fn speaker(&mut self, step: Step<'_>) -> Result<Speaker, Halt> {
        if let Some(speaker) = &self.speaker {
            return Ok(speaker.clone());
        }
        let model = self.model()?;
        step.recorder.tell(Update::Activity("loading the model".into()));
        let capabilities =
            step.stop.asked.run_until_cancelled(model.backend.capabilities()).await.ok_or(Halt::Interrupted)??;
        step.recorder.record(ModelResolved {
            model: model.name.to_string(),
            backend: model.name.runtime().to_string(),
            capabilities,
            context_size: capabilities.window,
            remote: model.remote.clone(),
        });
        let backend = Arc::clone(&model.backend);
        let eighth = (capabilities.window as usize * BYTES_PER_TOKEN / 8).clamp(4 << 10, 64 << 10);
        let speaker = Speaker {
            backend: if capabilities.tool_calling { backend } else { Arc::new(BashBlock(backend)) },
            capabilities,
            instructions: instructions(&self.visit, capabilities.tool_calling, self.instructions.as_deref()),
            budget: self.visit.config().command_max_output_bytes.map_or(eighth, |bytes| bytes.clamp(64, 1 << 20)),
        };
        Ok(self.speaker.insert(speaker).clone())
    }

    /// With a schema the model has no tools, since no server can offer both.
    fn next_prompt(&self, speaker: &Speaker, schema: Option<&Schema>) -> Prompt {
        let prompt = Prompt {
            messages: self.conversation.with(&speaker.instructions),
            preamble: 1,
            thread: Some(self.visit.terms.session.clone()),
            ..Prompt::default()
        };
        match schema {
            None => Prompt {
                tools: self.tools.specs(&self.visit),
                think: self.think.or(self.model().ok().and_then(|it| it.think)),
                ..prompt
            },
            Some(schema) => Prompt {
                schema: Some(schema.json().clone()),
                think: Some(Think::Off),
                max_tokens: Some(MAX_SCHEMA_TOKENS.min(speaker.capabilities.window / 2)),
                ..prompt
            },
        }
    }

    /// The oldest part of the conversation goes, and the person is told. False if there is nothing that can go.
    fn make_room(&mut self, step: Step<'_>, reason: String) -> bool {
        let messages = self.conversation.make_room();
        if messages > 0 {
            step.recorder.tell(Update::Note(format!(
                "the model's window is full, so it no longer sees {}",
                count(messages, "earlier message")
            )));
            step.recorder.record(ContextCut { messages, reason });
        }
        messages > 0
    }

    pub(super) async fn ask_model(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        schema: Option<&Schema>,
    ) -> Result<Completion, Halt> {
        let (streams, window) = (self.schema.is_none(), speaker.capabilities.window);
        let mut report = |piece| match piece {
            Piece::Text(text) if streams => step.recorder.tell(Update::Delta(text)),
            Piece::Text(_) => {}
            Piece::Thinking(text) => step.recorder.tell(Update::Thinking(text)),
            Piece::Activity(text) => step.recorder.tell(Update::Activity(text)),
            Piece::Retracted => {
                step.recorder.tell(Update::Note("that was the model's thinking; its answer follows".into()))
            }
            Piece::Note(text) => step.recorder.tell(Update::Note(text)),
        };
        loop {
            self.spent.exhausts(&self.visit.config().budget).map_or(Ok(()), |cap| Err(Halt::Stopped(cap)))?;
            let prompt = self.next_prompt(speaker, schema);
            let sent_tools = if speaker.capabilities.tool_calling { prompt.tools.clone() } else { Vec::new() };
            let estimate = Prompt { tools: sent_tools, ..prompt.clone() }.estimated_tokens();
            if estimate * 100 > window as usize * 85
                && self.make_room(step, format!("about {estimate} tokens of {window}"))
            {
                continue;
            }
            let since = Instant::now();
            report(Piece::Activity("waiting for the model".into()));
            let completing = step.stop.asked.run_until_cancelled(speaker.backend.complete(prompt, &mut report));
            let completion = match completing.await.ok_or(Halt::Interrupted)? {
                Err(ModelError::Overflow(reason)) if self.make_room(step, reason.clone()) => continue,
                other => other?,
            };
            self.account(step, speaker, &completion, estimate, since)?;
            return Ok(completion);
        }
    }

    fn account(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        completion: &Completion,
        estimate: usize,
        since: Instant,
    ) -> Result<(), Halt> {
        let Completion { text, thinking, mut usage, .. } = completion.clone();
        if !thinking.is_empty() {
            let seconds = since.elapsed().as_secs_f64();
            step.recorder.record(ModelReasoning {
                phase: "reply".into(),
                text: thinking.clone(),
                tokens: usage.reasoning,
                seconds,
            });
        }
        let known_window = Some(speaker.capabilities.window).filter(|_| !speaker.capabilities.window_assumed);
        if let Some(reason) = truncation(estimate, usage.input.max(usage.cached), known_window) {
            step.recorder.tell(Update::Note(reason.clone()));
            step.recorder.record(ContextCut { messages: 0, reason });
        }
        // A server that counts nothing is still held to the budget.
        if usage.input == 0 {
            (usage.input, usage.output) = (estimate as u64, estimated_tokens(&(text + &thinking)) as u64);
        }
        let price = self.model()?.price.clone();
        self.spent.add(usage, price.as_ref());
        Ok(())
    }
}
