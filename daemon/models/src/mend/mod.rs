//! Replies as small models really give them, put right for every backend alike.

mod repetition;
mod text_calls;
mod thinking;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use repetition::Watch;
use thinking::Splitter;
use tokio::time::{Instant, sleep_until};
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt, ToolSpec};

use crate::{Backend, ModelError, Report};

/// How long a server's first words are held, in case a `</think>` shows that they were no answer.
const WARINESS: Duration = Duration::from_millis(200);
/// A server says nothing while it loads a model and reads a prompt, which can take minutes.
const REMINDER: Duration = Duration::from_secs(5);
const REMINDERS_BEFORE_NOTE: u32 = 6;

pub struct Mended<B> {
    inner: B,
    is_wary: bool,
    /// Its replies have been seen to start as thinking, so text is held until a `</think>` or the end.
    is_untagged: Arc<AtomicBool>,
}

impl<B> Mended<B> {
    /// For a backend that tells thinking from an answer, and says what it is doing.
    pub fn new(inner: B) -> Self {
        Self { inner, is_wary: false, is_untagged: Arc::default() }
    }

    pub fn wary(inner: B, is_untagged: Arc<AtomicBool>) -> Self {
        Self { inner, is_wary: true, is_untagged }
    }
}

/// A reply as it grows.
#[derive(Default)]
struct Draft {
    splitter: Splitter,
    /// How much of its text and of its thinking has been passed on.
    shown: [usize; 2],
    watches: [Watch; 2],
}

impl Draft {
    fn take(&mut self, piece: Piece, report: Report) -> Result<(), ModelError> {
        let (watch, more) = match &piece {
            Piece::Text(more) => (&mut self.watches[0], more),
            Piece::Thinking(more) => (&mut self.watches[1], more),
            _ => {
                report(piece);
                return Ok(());
            }
        };
        if watch.is_stuck(more) {
            return Err(ModelError::Repeating);
        }
        match piece {
            Piece::Text(more) if self.splitter.push(&more) && self.shown[0] > 0 => {
                self.shown[0] = 0;
                report(Piece::Retracted);
            }
            Piece::Thinking(more) => self.splitter.push_thought(&more),
            _ => {}
        }
        Ok(())
    }

    fn show(&mut self, holds_text: bool, report: Report) {
        let Splitter { text, thinking, .. } = &self.splitter;
        let mut fresh = |index: usize, all: &str| {
            let fresh = all.get(self.shown[index]..).filter(|fresh| !fresh.is_empty()).map(String::from);
            self.shown[index] = all.len();
            fresh
        };
        let thought = fresh(1, thinking).map(Piece::Thinking);
        thought.into_iter().chain((!holds_text).then(|| fresh(0, text)).flatten().map(Piece::Text)).for_each(report);
    }

    fn finish(mut self, mut completion: Completion, tools: &[ToolSpec], report: Report) -> Completion {
        // What a backend streams may differ from what it makes of the whole.
        if !self.splitter.has_seen(&completion.text) {
            self.splitter = Splitter::default();
            self.splitter.push_thought(&completion.thinking);
            self.splitter.push(&completion.text);
        }
        self.splitter.finish();
        if completion.calls.is_empty()
            && let Some(calls) = text_calls::recover(&self.splitter.text, tools)
        {
            completion.calls = calls;
            self.splitter.text.clear();
        } else if let Some(last) = completion.calls.last_mut().filter(|_| completion.cut_short) {
            // Some parsers close what the model left open. It must never run.
            last.arguments.push('…');
        }
        self.show(false, report);
        Completion { text: self.splitter.text, thinking: self.splitter.thinking.trim().into(), ..completion }
    }
}

#[async_trait::async_trait]
impl<B: Backend> Backend for Mended<B> {
    async fn prepare(&self, report: Report<'_>) -> Result<(), ModelError> {
        self.inner.prepare(report).await
    }

    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        self.inner.capabilities().await
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let (tools, (sender, mut pieces)) = (prompt.tools.clone(), tokio::sync::mpsc::unbounded_channel());
        let mut forward = move |piece| _ = sender.send(piece);
        let mut completing = pin!(self.inner.complete(prompt, &mut forward));
        let (mut draft, since) = (Draft::default(), Instant::now());
        let (mut first_piece, mut reminders, mut is_holding) = (None, 1, self.is_wary);
        let completion = loop {
            tokio::select! {
                biased;
                Some(piece) = pieces.recv() => {
                    first_piece.get_or_insert_with(Instant::now);
                    draft.take(piece, report)?;
                }
                () = sleep_until(first_piece.unwrap_or(since) + WARINESS), if is_holding && first_piece.is_some() => is_holding = false,
                () = sleep_until(since + REMINDER * reminders), if self.is_wary && first_piece.is_none() => {
                    if reminders == REMINDERS_BEFORE_NOTE {
                        report(Piece::Note("the model has not begun yet, and may be loading; Ctrl-C stops waiting".into()));
                    }
                    report(Piece::Activity(format!("waiting for the model ({} s)", (REMINDER * reminders).as_secs())));
                    reminders += 1;
                }
                completion = &mut completing => break completion,
            }
            let may_be_call = draft.shown[0] == 0 && !tools.is_empty() && text_calls::may_begin(&draft.splitter.text);
            let may_be_thought = draft.splitter.is_unsure() && self.is_untagged.load(Ordering::Relaxed);
            draft.show(is_holding || may_be_call || may_be_thought, report);
        };
        while let Ok(piece) = pieces.try_recv() {
            draft.take(piece, report)?;
        }
        self.is_untagged.fetch_or(draft.splitter.has_retracted, Ordering::Relaxed);
        // What came before a failure is still worth seeing.
        let completion = completion.inspect_err(|_| draft.show(false, report))?;
        Ok(draft.finish(completion, &tools, report))
    }
}
