//! One call to the session's model.

use std::sync::Arc;
use std::time::Instant;

use wisp_door::Step;
use wisp_models::{Backend, BashBlock, ModelError, ModelName};
use wisp_store::config::{Budget, Price};
use wisp_types::Update;
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt, Think, estimated_tokens};
use wisp_types::event::{ContextCut, ModelReasoning, ModelResolved};
use wisp_types::schema::Schema;

use super::Halt;
use super::progress::{Spent, truncation};
use crate::instructions::instructions;
use crate::session::Session;

/// Roughly, for sizing output to a window.
const BYTES_PER_TOKEN: usize = 4;
/// Of `AGENTS.md`, however large the window is.
const MAX_PROJECT_BYTES: usize = 32 << 10;
/// A reply that is held to a schema can go on for ever.
const MAX_SCHEMA_TOKENS: u32 = 4096;

/// The share of the window at which it is condensed.
const FULL: f64 = 0.85;
/// No tokenizer makes more tokens than this of one that was estimated.
const MAX_DENSITY: f64 = 4.5;

/// The model, once it is known what it can do.
#[derive(Clone)]
pub struct Speaker {
    pub backend: Arc<dyn Backend>,
    pub capabilities: Capabilities,
    /// It runs in wisp's own engine.
    pub(super) is_built_in: bool,
    instructions: String,
    /// The part of them that is from `AGENTS.md`.
    pub(super) projects: String,
    pub(super) price: Option<Price>,
    /// How many bytes of a tool's output it is given.
    pub budget: usize,
}

impl Speaker {
    /// A call of wisp's own, beside the conversation. It counts against the session's budget like any other.
    pub async fn aside(
        &self,
        prompt: Prompt,
        step: Step<'_>,
        spent: &mut Spent,
        budget: &Budget,
    ) -> Result<String, String> {
        if let Some(cap) = spent.exhausts(budget) {
            return Err(cap);
        }
        let completion = step.stop.asked.run_until_cancelled(self.backend.complete(prompt, &mut drop)).await;
        let completion = completion.ok_or("it was stopped")?.map_err(|error| error.to_string())?;
        spent.add(completion.usage, self.price.as_ref());
        Some(completion.text.trim().to_owned())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| "the model gave no answer".into())
    }
}

fn relay(step: Step<'_>, piece: Piece, streams_text: bool) {
    step.recorder.tell(match piece {
        Piece::Text(text) if streams_text => Update::Delta(text),
        Piece::Text(_) => return,
        Piece::Thinking(text) => Update::Thinking(text),
        Piece::Activity(text) => Update::Activity(text),
        Piece::Retracted => Update::Note("that was the model's thinking; its answer follows".into()),
        Piece::Note(text) => Update::Note(text),
    });
}

impl Session {
    pub(crate) async fn speaker(&mut self, step: Step<'_>) -> Result<Speaker, Halt> {
        if let Some(speaker) = &self.speaker {
            return Ok(speaker.clone());
        }
        let model = self.model()?;
        step.recorder.tell(Update::Activity("loading the model".into()));
        let loading = async {
            model.backend.prepare(&mut |piece| relay(step, piece, false)).await?;
            model.backend.capabilities().await
        };
        let capabilities = step.stop.asked.run_until_cancelled(loading).await.ok_or(Halt::Interrupted)??;
        step.recorder.record(ModelResolved {
            model: model.name.to_string(),
            backend: model.name.runtime().to_string(),
            capabilities,
            context_size: capabilities.window,
            remote: model.remote.clone(),
        });
        let backend = Arc::clone(&model.backend);
        let eighth = (capabilities.window as usize * BYTES_PER_TOKEN / 8).clamp(4 << 10, 64 << 10);
        let tenth = (capabilities.window as usize * BYTES_PER_TOKEN / 10).min(MAX_PROJECT_BYTES);
        let (projects, notes) = self.visit.project_instructions(tenth);
        notes.into_iter().for_each(|note| step.recorder.tell(Update::Note(note)));
        let projects = step.recorder.markers().mask_output(&projects).into_owned();
        let speaker = Speaker {
            backend: match capabilities.tool_calling {
                true => backend,
                false => Arc::new(BashBlock { inner: backend, can_think: capabilities.reasoning }),
            },
            capabilities,
            is_built_in: !matches!(model.name, ModelName::Served(..)),
            price: model.price.clone(),
            instructions: instructions(&self.visit, capabilities, self.thread.state.instructions.as_deref(), &projects),
            projects,
            budget: self.visit.config().command_max_output_bytes.map_or(eighth, |bytes| bytes.clamp(64, 1 << 20)),
        };
        Ok(self.speaker.insert(speaker).clone())
    }

    /// With a schema the model has no tools, since no server can offer both.
    pub(crate) fn next_prompt(&self, speaker: &Speaker, schema: Option<&Schema>) -> Prompt {
        let prompt = Prompt {
            messages: self.thread.messages(&speaker.instructions),
            preamble: 1,
            thread: Some(self.thread.about.id.clone()),
            ..Prompt::default()
        };
        let max_tokens = Some(MAX_SCHEMA_TOKENS.min(speaker.capabilities.window / 2));
        match schema {
            None => Prompt {
                tools: self.tools.specs(&self.visit),
                think: self.think.or(self.model().ok().and_then(|it| it.think)),
                ..prompt
            },
            Some(schema) => {
                Prompt { schema: Some(schema.json().clone()), think: Some(Think::Off), max_tokens, ..prompt }
            }
        }
    }

    pub(super) async fn ask_model(
        &mut self,
        step: Step<'_>,
        speaker: &Speaker,
        schema: Option<&Schema>,
    ) -> Result<Completion, Halt> {
        let (streams, window) = (self.schema.is_none(), speaker.capabilities.window);
        let mut report = |piece| relay(step, piece, streams);
        loop {
            if step.stop.asked.is_cancelled() {
                return Err(Halt::Interrupted);
            }
            if let Some(cap) = self.spent.exhausts(&self.visit.config().budget) {
                return Err(Halt::OverBudget(cap));
            }
            let prompt = self.next_prompt(speaker, schema);
            let estimate = speaker.backend.as_sent(prompt.clone()).estimated_tokens();
            // The next reply needs room too.
            let limit = (f64::from(window) * FULL / self.density) as usize;
            if estimate > limit && self.make_room(step, speaker, estimate, limit).await {
                continue;
            }
            let since = Instant::now();
            report(Piece::Activity("waiting for the model".into()));
            let completing = step.stop.asked.run_until_cancelled(speaker.backend.complete(prompt, &mut report));
            let completion = match completing.await.ok_or(Halt::Interrupted)? {
                // The estimate was too low, or the window is smaller than it was taken for.
                Err(ModelError::Overflow(reason)) => {
                    self.density = self.density.max((f64::from(window) / estimate.max(1) as f64).min(MAX_DENSITY));
                    if self.make_room(step, speaker, estimate, estimate * 3 / 4).await {
                        continue;
                    }
                    return Err(ModelError::Overflow(reason).into());
                }
                other => other?,
            };
            self.account(step, speaker, &completion, estimate, since);
            return Ok(completion);
        }
    }

    fn account(&mut self, step: Step<'_>, speaker: &Speaker, completion: &Completion, estimate: usize, since: Instant) {
        let (Completion { text, thinking, .. }, mut usage) = (completion, completion.usage);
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
        if usage.input > 0 {
            self.density = (usage.input as f64 / estimate.max(1) as f64).clamp(1.0, MAX_DENSITY);
        }
        // A server that counts nothing is still held to the budget.
        if usage.input == 0 {
            (usage.input, usage.output) =
                (estimate as u64, (estimated_tokens(text) + estimated_tokens(thinking)) as u64);
        }
        self.spent.add(usage, speaker.price.as_ref());
    }
}
