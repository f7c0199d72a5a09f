//! A loaded model, and one completion with it.

use std::io::Read;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use wisp_types::VERSION;
use wisp_types::chat::{Capabilities, Completion, Message, Piece, Prompt, Usage};
use wisp_types::engine::Reply;

use crate::chat::{Abilities, Parsed, Rendered, Template, threads};
use crate::memory::{BATCH_TOKENS, Memory, shared};
use crate::window;

/// A prompt must leave at least this much of the window for the reply.
const MIN_REPLY_TOKENS: usize = 128;
/// Decoding cannot be interrupted, so on a CPU a prompt is read in chunks this small.
const CPU_CHUNK: usize = 32;

pub struct Weights {
    model: LlamaModel,
    backend: LlamaBackend,
    /// Changes if the file does, or the engine.
    identity: String,
    /// In bytes, before they were loaded.
    free_memory: u64,
}

impl Weights {
    pub fn load(path: &Path) -> Result<Self> {
        let mut magic = [0; 4];
        std::fs::File::open(path).and_then(|mut file| file.read(&mut magic)).context("its file cannot be read")?;
        ensure!(&magic == b"GGUF", "its file is corrupt: it is not in the GGUF format");
        let (file, free_memory) = (path.metadata()?, window::free_memory());
        let identity = format!("{VERSION} {path:?} {} {:?}", file.len(), file.modified()?);
        let mut backend = LlamaBackend::init()?;
        backend.void_logs();
        let model = LlamaModel::load_from_file(&backend, path, &LlamaModelParams::default().with_n_gpu_layers(999));
        let model = model
            .map_err(|_| anyhow!("its file is corrupt or cut short, or its architecture is newer than this release"))?;
        Ok(Self { model, backend, identity, free_memory })
    }
}

pub struct Model<'a> {
    weights: &'a Weights,
    pub memory: Memory<'a>,
    template: Template,
    /// The text of each control token, which only the template may put in a prompt.
    controls: Vec<String>,
}

impl<'a> Model<'a> {
    pub fn new(weights: &'a Weights, window: Option<u32>, cache: Option<PathBuf>) -> Result<Self> {
        let Weights { model, backend, identity, free_memory } = weights;
        let window = window::for_model(model, *free_memory, window)?;
        let parameters =
            LlamaContextParams::default().with_n_ctx(NonZeroU32::new(window)).with_n_batch(BATCH_TOKENS as u32);
        let context = model.new_context(backend, parameters.with_n_threads(threads()).with_n_threads_batch(threads()));
        let context = context.map_err(|_| {
            anyhow!("there is not enough memory for a window of {window} tokens; lower local.contextLength")
        })?;
        let vocabulary = model.vocab();
        let text = |token: LlamaToken| {
            if token.0 < 0 {
                String::new()
            } else {
                String::from_utf8_lossy(&vocabulary.token_to_piece(token, true, None)).into()
            }
        };
        let source = model.chat_template(None).ok().and_then(|template| template.to_string().ok()).unwrap_or_default();
        let template = Template::new(&source, &text(vocabulary.bos()), &text(vocabulary.eos()))?;
        let controls = vocabulary
            .tokens()
            .filter(|&token| vocabulary.is_control(token))
            .map(text)
            .filter(|text| text.len() > 2)
            .collect();
        // A quarter of what the weights leave, since the window may have half.
        let aside_bytes = usize::try_from(free_memory.saturating_sub(model.size()) / 4).unwrap_or(usize::MAX);
        let memory = Memory::new(model, context, aside_bytes, cache.map(|folder| (folder, identity.clone())));
        Ok(Self { weights, memory, template, controls })
    }

    pub fn capabilities(&self) -> Capabilities {
        let Abilities { tools, thinking } = self.template.abilities;
        Capabilities {
            tool_calling: tools,
            window: self.memory.context.n_ctx(),
            window_assumed: false,
            reasoning: thinking,
        }
    }

    pub fn complete(
        &mut self,
        mut prompt: Prompt,
        cancelled: &AtomicBool,
        report: &mut dyn FnMut(Piece),
    ) -> Result<Reply> {
        for message in &mut prompt.messages {
            if let Message::System { text } | Message::User { text } | Message::Tool { text, .. } = message {
                self.defuse(text);
            }
        }
        prompt.tools.iter_mut().for_each(|tool| self.defuse(&mut tool.description));
        let rendered = self.template.render(&prompt)?;
        let (tokens, window) = (self.tokens(&rendered.prompt), self.memory.context.n_ctx());
        if tokens.len() + MIN_REPLY_TOKENS > window as usize {
            return Ok(Reply::Overflow { tokens: tokens.len(), window });
        }
        let preamble = self.preamble(&prompt, &tokens);
        // The template reads replies by the prompt that it rendered last.
        self.template.render(&prompt)?;
        let cached = self.memory.recall(&tokens, preamble, prompt.thread.clone());
        let chunk = if self.weights.backend.supports_gpu_offload() { BATCH_TOKENS } else { CPU_CHUNK };
        let split = preamble.max(cached);
        for part in tokens[cached..split].chunks(chunk).chain(tokens[split..].chunks(chunk)) {
            if cancelled.load(Ordering::Relaxed) {
                return Ok(Reply::Cancelled);
            }
            let done = self.memory.tokens_read();
            report(Piece::Activity(format!("reading {}%", (done - cached) * 100 / (tokens.len() - cached))));
            self.memory.read(part, done + part.len() == tokens.len())?;
            if done + part.len() == preamble {
                self.memory.save();
            }
        }

        let room = (window as usize - tokens.len()).min(prompt.max_tokens.map_or(usize::MAX, |most| most as usize));
        let usage = Usage { input: tokens.len() as u64, cached: cached as u64, ..Usage::default() };
        let mut sampler = self.sampler(&prompt, &rendered)?;
        let mut reply =
            Draft { completion: Completion { usage, cut_short: true, ..Completion::default() }, bytes: Vec::new() };
        let vocabulary = self.weights.model.vocab();
        for _ in 0..room {
            if cancelled.load(Ordering::Relaxed) {
                return Ok(Reply::Cancelled);
            }
            let token = sampler.sample(&self.memory.context, -1);
            reply.completion.usage.output += 1;
            let piece = vocabulary.token_to_piece(token, true, None);
            let is_shown =
                !vocabulary.is_control(token) || rendered.preserved.iter().any(|kept| kept.as_bytes() == piece);
            if vocabulary.is_eog(token) || is_shown && reply.push_until_stop(&piece, &rendered.stops) {
                reply.completion.cut_short = false;
                break;
            }
            if let Ok(parsed) = self.template.parse(reply.text(), true) {
                reply.advance(parsed, report);
            }
            self.memory.read(&[token], true)?;
        }
        // What the template's parser cannot make sense of is still the model's reply.
        let parsed = self.template.parse(reply.text(), reply.completion.cut_short);
        reply.advance(parsed.unwrap_or_else(|_| Parsed { text: reply.text().into(), ..Parsed::default() }), report);
        Ok(Reply::Done(reply.completion))
    }

    /// Text from a file, a command or a server that spells a control token must not be able to end its own turn.
    fn defuse(&self, text: &mut String) {
        for control in &self.controls {
            if text.contains(control) {
                let (first, rest) = control.split_at(control.ceil_char_boundary(1));
                *text = text.replace(control, &format!("{first}\u{200b}{rest}"));
            }
        }
    }

    fn tokens(&self, prompt: &str) -> Vec<LlamaToken> {
        let vocabulary = self.weights.model.vocab();
        let mut tokens = vocabulary.tokenize(prompt.as_bytes(), false, true);
        // Some templates write the start token themselves.
        if vocabulary.should_add_bos() && tokens.first() != Some(&vocabulary.bos()) {
            tokens.insert(0, vocabulary.bos());
        }
        tokens
    }

    /// How many of `tokens` would be the same whatever the conversation went on to say.
    fn preamble(&mut self, prompt: &Prompt, tokens: &[LlamaToken]) -> usize {
        let Some(messages) = prompt.messages.get(..prompt.preamble).filter(|messages| !messages.is_empty()) else {
            return 0;
        };
        let other = Prompt {
            messages: [messages, &[Message::user("\u{1}")]].concat(),
            tools: prompt.tools.clone(),
            think: prompt.think,
            ..Prompt::default()
        };
        self.template
            .render(&other)
            .map_or(0, |other| shared(&self.tokens(&other.prompt), tokens))
            .min(tokens.len().saturating_sub(1))
    }

    fn sampler(&self, prompt: &Prompt, rendered: &Rendered) -> Result<LlamaSampler> {
        let grammar = (!rendered.grammar.is_empty()).then(|| {
            let model = &self.weights.model;
            if rendered.lazy {
                return Ok(LlamaSampler::grammar_lazy_patterns(
                    model,
                    &rendered.grammar,
                    "root",
                    &rendered.triggers,
                    &[],
                )?);
            }
            let (mut grammar, vocabulary) = (LlamaSampler::grammar(model, &rendered.grammar, "root")?, model.vocab());
            // Some tokenizers put a space before the first token.
            let is_added = |token: &LlamaToken| {
                vocabulary.token_to_piece(*token, true, None) == b" " && !rendered.opening.starts_with(' ')
            };
            let mut opening =
                vocabulary.tokenize(rendered.opening.as_bytes(), false, true).into_iter().skip_while(is_added);
            opening
                .try_for_each(|token| grammar.try_accept(token))
                .context("its template cannot hold a reply to a schema")?;
            anyhow::Ok(grammar)
        });
        let choice = match prompt.greedy {
            true => vec![LlamaSampler::greedy()],
            // A model that thinks goes round in circles when it always takes the likeliest token.
            false => vec![
                LlamaSampler::top_k(40),
                LlamaSampler::min_p(0.05, 1),
                LlamaSampler::temp(0.6),
                LlamaSampler::dist(u32::MAX),
            ],
        };
        Ok(LlamaSampler::chain_simple(grammar.transpose()?.into_iter().chain(choice)))
    }
}

/// A reply as it grows.
struct Draft {
    bytes: Vec<u8>,
    /// What has been reported so far.
    completion: Completion,
}

impl Draft {
    /// Without a character that the next token has yet to finish.
    fn text(&self) -> &str {
        self.bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    /// True when the piece completes one of the stop texts, which is left out.
    fn push_until_stop(&mut self, piece: &[u8], stops: &[String]) -> bool {
        self.bytes.extend(piece);
        if str::from_utf8(&self.bytes).is_err_and(|error| error.error_len().is_some()) {
            self.bytes = String::from_utf8_lossy(&self.bytes).into_owned().into_bytes();
        }
        let stop = stops.iter().filter(|stop| !stop.is_empty()).find_map(|stop| self.text().find(stop.as_str()));
        stop.map(|at| self.bytes.truncate(at)).is_some()
    }

    fn advance(&mut self, Parsed { text, thinking, calls }: Parsed, report: &mut dyn FnMut(Piece)) {
        let added =
            |now: &str, before: &str| now.strip_prefix(before).filter(|added| !added.is_empty()).map(String::from);
        let thought = added(&thinking, &self.completion.thinking);
        self.completion.usage.reasoning += u64::from(thought.is_some());
        thought
            .map(Piece::Thinking)
            .into_iter()
            .chain(added(&text, &self.completion.text).map(Piece::Text))
            .for_each(report);
        (self.completion.text, self.completion.thinking, self.completion.calls) = (text, thinking, calls);
    }
}
