//! A loaded model, and the tokens that it has already read.

use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use wisp_types::chat::{Capabilities, Completion, Message, Piece, Prompt, Usage};
use wisp_types::engine::Reply;

use crate::chat::{Parsed, Rendered, Template, threads};

/// The window unless the config says otherwise, or the model was trained on less.
const DEFAULT_WINDOW: u32 = 16_384;
/// A prompt must leave at least this much of the window for the reply.
const MIN_REPLY_TOKENS: usize = 128;
/// Decoding cannot be interrupted, so on a CPU a prompt is read in chunks this small.
const CPU_CHUNK: usize = 32;
const GPU_CHUNK: usize = 512;

pub struct Weights {
    model: LlamaModel,
    backend: LlamaBackend,
}

impl Weights {
    pub fn load(path: &Path) -> Result<Self> {
        let mut magic = [0; 4];
        std::fs::File::open(path).and_then(|mut file| file.read(&mut magic)).context("its file cannot be read")?;
        ensure!(&magic == b"GGUF", "its file is corrupt: it is not in the GGUF format");
        let mut backend = LlamaBackend::init()?;
        backend.void_logs();
        let model = LlamaModel::load_from_file(&backend, path, &LlamaModelParams::default().with_n_gpu_layers(999));
        let model = model
            .map_err(|_| anyhow!("its file is corrupt or cut short, or its architecture is newer than this release"))?;
        Ok(Self { model, backend })
    }
}

pub struct Model<'a> {
    weights: &'a Weights,
    context: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    template: Template,
    /// The text of each control token, which only the template may put in a prompt.
    controls: Vec<String>,
    /// What the context holds.
    read: Vec<LlamaToken>,
}

impl<'a> Model<'a> {
    pub fn new(weights: &'a Weights, window: Option<u32>) -> Result<Self> {
        let Weights { model, backend } = weights;
        let window = window.unwrap_or(DEFAULT_WINDOW.min(model.n_ctx_train()));
        let parameters =
            LlamaContextParams::default().with_n_ctx(NonZeroU32::new(window)).with_n_batch(GPU_CHUNK as u32);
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
        Ok(Self { weights, context, batch: LlamaBatch::new(GPU_CHUNK, 1), template, controls, read: Vec::new() })
    }

    pub fn capabilities(&self) -> Capabilities {
        Capabilities { tool_calling: self.template.has_tools, window: self.context.n_ctx() }
    }

    pub fn complete(
        &mut self,
        mut prompt: Prompt,
        cancelled: &AtomicBool,
        report: &mut dyn FnMut(Piece),
    ) -> Result<Reply> {
        prompt.messages.iter_mut().for_each(|message| self.defuse(message));
        let rendered = self.template.render(&prompt)?;
        let (tokens, window) = (self.tokens(&rendered.prompt), self.context.n_ctx());
        if tokens.len() + MIN_REPLY_TOKENS > window as usize {
            return Ok(Reply::Overflow { tokens: tokens.len(), window });
        }
        let cached = self.keep_common_prefix(&tokens);
        let chunk = if self.weights.backend.supports_gpu_offload() { GPU_CHUNK } else { CPU_CHUNK };
        for part in tokens[cached..].chunks(chunk) {
            if cancelled.load(Ordering::Relaxed) {
                return Ok(Reply::Cancelled);
            }
            report(Piece::Activity(format!("reading {}%", (self.read.len() - cached) * 100 / (tokens.len() - cached))));
            self.decode(part, self.read.len() + part.len() == tokens.len())?;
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
            let token = sampler.sample(&self.context, -1);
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
            self.decode(&[token], true)?;
        }
        // What the template's parser cannot make sense of is still the model's reply.
        let parsed = self.template.parse(reply.text(), reply.completion.cut_short);
        reply.advance(parsed.unwrap_or_else(|_| Parsed { text: reply.text().into(), ..Parsed::default() }), report);
        Ok(Reply::Done(reply.completion))
    }

    /// A file or a command's output that spells a control token must not be able to end its own turn.
    fn defuse(&self, message: &mut Message) {
        let (Message::User { text } | Message::Tool { text, .. }) = message else { return };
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

    /// Forgets all that does not begin `tokens`, and gives how many are left.
    fn keep_common_prefix(&mut self, tokens: &[LlamaToken]) -> usize {
        // The last token is always read again, for its logits.
        let shared = self
            .read
            .iter()
            .zip(tokens)
            .take_while(|(read, wanted)| read == wanted)
            .count()
            .min(tokens.len().saturating_sub(1));
        // A recurrent model cannot go back, and one with a sliding window may have dropped what it would need.
        let can_go_back = shared == self.read.len() || self.context.kv_cache_seq_pos_min(0) <= 0;
        let is_trimmed =
            can_go_back && self.context.clear_kv_cache_seq(Some(0), Some(shared as u32), None).unwrap_or(false);
        if !is_trimmed {
            self.context.clear_kv_cache();
        }
        self.read.truncate(if is_trimmed { shared } else { 0 });
        self.read.len()
    }

    fn decode(&mut self, tokens: &[LlamaToken], wants_logits: bool) -> Result<()> {
        self.batch.clear();
        for (index, &token) in tokens.iter().enumerate() {
            self.batch.add(
                token,
                i32::try_from(self.read.len() + index)?,
                &[0],
                wants_logits && index + 1 == tokens.len(),
            )?;
        }
        self.context.decode(&mut self.batch).inspect_err(|_| self.read.clear())?;
        self.read.extend(tokens);
        Ok(())
    }

    fn sampler(&self, prompt: &Prompt, rendered: &Rendered) -> Result<LlamaSampler> {
        let grammar = (!rendered.grammar.is_empty()).then(|| {
            LlamaSampler::grammar_lazy_patterns(&self.weights.model, &rendered.grammar, "root", &rendered.triggers, &[])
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
