//! Compares the worker's decoding speed with a bare llama-cpp-2 loop: `decode WISP_ENGINE MODEL.gguf`.

use std::io::{BufRead, BufReader, Write};
use std::num::NonZeroU32;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_backend::LlamaBackend;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::model::{LlamaChatMessage, LlamaModel};
use llama_cpp_2::sampling::LlamaSampler;
use wisp_types::chat::{Message, Piece, Prompt};
use wisp_types::engine::{Order, Reply};

const TOKENS: u32 = 96;
const ROUNDS: usize = 5;
const WINDOW: u32 = 2048;
const QUESTION: &str = "Write a long story about a lighthouse keeper.";

fn bare(backend: &LlamaBackend, model: &LlamaModel) -> Result<f64> {
    let threads = wisp_engine::threads();
    let parameters = LlamaContextParams::default()
        .with_n_ctx(NonZeroU32::new(WINDOW))
        .with_n_threads(threads)
        .with_n_threads_batch(threads);
    let mut context = model.new_context(backend, parameters)?;
    let prompt = model.apply_chat_template(
        &model.chat_template(None)?,
        &[LlamaChatMessage::new("user".into(), QUESTION.into())?],
        true,
    )?;
    let (tokens, mut batch, mut sampler) =
        (model.vocab().tokenize(prompt.as_bytes(), true, true), LlamaBatch::new(512, 1), LlamaSampler::greedy());
    batch.add_sequence(&tokens, 0, false)?;
    context.decode(&mut batch)?;
    let start = Instant::now();
    for position in (i32::try_from(tokens.len())?..).take(TOKENS as usize) {
        let token = sampler.sample(&context, -1);
        batch.clear();
        batch.add(token, position, &[0], true)?;
        context.decode(&mut batch)?;
    }
    Ok(f64::from(TOKENS) / start.elapsed().as_secs_f64())
}

fn through_worker(orders: &mut impl Write, replies: &mut impl Iterator<Item = std::io::Result<String>>) -> Result<f64> {
    let prompt =
        Prompt { messages: vec![Message::user(QUESTION)], max_tokens: Some(TOKENS), greedy: true, ..Prompt::default() };
    writeln!(orders, "{}", serde_json::to_string(&Order::Complete(Box::new(prompt)))?)?;
    let mut first_token = None;
    loop {
        match serde_json::from_str(&replies.next().context("the worker stopped")??)? {
            Reply::Piece(Piece::Text(_) | Piece::Thinking(_)) => _ = first_token.get_or_insert_with(Instant::now),
            Reply::Piece(_) | Reply::Ready(_) => {}
            Reply::Done(done) => {
                let decoded = done.usage.output - u64::from(!done.cut_short);
                return Ok(decoded as f64 / first_token.context("the reply was empty")?.elapsed().as_secs_f64());
            }
            other => bail!("the worker said {other:?}"),
        }
    }
}

fn main() -> Result<()> {
    let [_, engine, path] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: decode WISP_ENGINE MODEL.gguf")
    };
    let mut backend = LlamaBackend::init()?;
    backend.void_logs();
    let model = LlamaModel::load_from_file(&backend, path, &LlamaModelParams::default().with_n_gpu_layers(999))?;
    let mut worker = Command::new(engine)
        .args(["serve", path, "--window", &WINDOW.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let (mut orders, replies) = worker.stdin.take().zip(worker.stdout.take()).context("the worker has no pipes")?;
    let mut replies = BufReader::new(replies).lines();
    let rounds = (0..ROUNDS).map(|_| Ok((through_worker(&mut orders, &mut replies)?, bare(&backend, &model)?)));
    let (mut ours, mut theirs): (Vec<f64>, Vec<f64>) = rounds.collect::<Result<_>>()?;
    let [ours, theirs] =
        [&mut ours, &mut theirs].map(|speeds| *speeds.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("decoding: worker {ours:.1} tokens/s, bare loop {theirs:.1}: ratio {:.2}", ours / theirs);
    drop(orders);
    Ok(worker.wait().map(drop)?)
}
