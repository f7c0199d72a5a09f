//! What the model has already read, so that a prompt pays only for what is new in it.
//!
//! The context holds one conversation. When another takes its turn, the first is put aside in memory. The instructions
//! that every conversation starts with are also kept on the disk, for a cold start.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::session::{LlamaStateSeqFlags, SeqState};
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use wisp_types::id;

use crate::window::attention;

pub const BATCH_TOKENS: usize = 512;
/// Fewer than this are quicker read than loaded.
const WORTH_KEEPING: usize = 32;
const MAX_FILES: usize = 4;

/// The number of tokens with which both start.
pub fn shared(a: &[LlamaToken], b: &[LlamaToken]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

struct PutAside {
    thread: String,
    tokens: Vec<LlamaToken>,
    state: SeqState,
}

pub struct Memory<'a> {
    pub context: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    /// What the context holds, and for whom.
    read: Vec<LlamaToken>,
    thread: Option<String>,
    /// The longest unused first.
    aside: VecDeque<PutAside>,
    aside_bytes: usize,
    /// How far back the model's shortest-sighted layer looks.
    sliding_window: usize,
    /// The folder of saved instructions, and what tells this model's from any other's.
    disk: Option<(PathBuf, String)>,
}

impl<'a> Memory<'a> {
    pub fn new(
        model: &LlamaModel,
        context: LlamaContext<'a>,
        aside_bytes: usize,
        disk: Option<(PathBuf, String)>,
    ) -> Self {
        let sliding_window = attention(model, "sliding_window")
            .filter(|tokens| *tokens > 0)
            .map_or(usize::MAX, |tokens| tokens as usize);
        let batch = LlamaBatch::new(BATCH_TOKENS, 1);
        Self {
            context,
            batch,
            read: Vec::new(),
            thread: None,
            aside: VecDeque::new(),
            aside_bytes,
            sliding_window,
            disk,
        }
    }

    pub fn tokens_read(&self) -> usize {
        self.read.len()
    }

    pub fn forget(&mut self, thread: &str) {
        self.aside.retain(|kept| kept.thread != thread);
        self.thread.take_if(|current| current == thread);
    }

    /// Makes the context hold as much of the start of `tokens` as can be had without reading, and gives how much.
    pub fn recall(&mut self, tokens: &[LlamaToken], preamble: usize, thread: Option<String>) -> usize {
        if thread != self.thread {
            let own = self
                .aside
                .iter()
                .position(|kept| Some(&kept.thread) == thread.as_ref())
                .and_then(|index| self.aside.remove(index));
            self.put_aside();
            if let Some(own) = own.filter(|own| shared(&own.tokens, tokens) > shared(&self.read, tokens)) {
                self.clear();
                match self.context.state_seq_set(&own.state, 0) {
                    Ok(()) => self.read = own.tokens,
                    Err(_) => self.clear(),
                }
            }
            self.thread = thread;
        }
        // The last token is always read again, for its logits.
        self.go_back_to(shared(&self.read, tokens).min(tokens.len().saturating_sub(1)));
        if self.read.len() < preamble {
            self.load(&tokens[..preamble]);
        }
        self.read.len()
    }

    fn put_aside(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        let bytes = self.context.state_seq_get_size_ext(0, LlamaStateSeqFlags::empty());
        if self.read.len() < WORTH_KEEPING || bytes > self.aside_bytes {
            return;
        }
        while bytes + self.aside.iter().map(|kept| kept.state.byte_len()).sum::<usize>() > self.aside_bytes {
            self.aside.pop_front();
        }
        let state = self.context.state_seq_get(0, LlamaStateSeqFlags::empty());
        self.aside.extend(state.map(|state| PutAside { thread, tokens: self.read.clone(), state }));
    }

    fn clear(&mut self) {
        _ = self.context.clear_kv_cache_seq(Some(0), None, None);
        self.read.clear();
    }

    fn go_back_to(&mut self, length: usize) {
        // A recurrent model cannot go back, and one with a sliding window may have dropped what it would need.
        let can_go_back = length == self.read.len()
            || usize::try_from(self.context.kv_cache_seq_pos_min(0)).unwrap_or(0)
                <= length.saturating_sub(self.sliding_window);
        if can_go_back && self.context.clear_kv_cache_seq(Some(0), Some(length as u32), None).unwrap_or(false) {
            self.read.truncate(length);
        } else {
            self.clear();
        }
    }

    fn file_for(&self, tokens: &[LlamaToken]) -> Option<PathBuf> {
        let (folder, model) = self.disk.as_ref().filter(|_| tokens.len() >= WORTH_KEEPING)?;
        Some(folder.join(&id::sha256(format!("{model} {tokens:?}"))[..32]))
    }

    fn load(&mut self, tokens: &[LlamaToken]) {
        let Some(path) = self.file_for(tokens).filter(|path| path.exists()) else { return };
        self.clear();
        match self.context.state_seq_load_file(&path, 0, tokens.len()) {
            Ok((loaded, _)) if loaded == tokens => {
                self.read = loaded;
                _ = fs::File::options().append(true).open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            }
            _ => {
                self.clear();
                _ = fs::remove_file(path);
            }
        }
    }

    /// Keeps all that the context holds now on the disk. If there is no room, the next cold start is only slower.
    pub fn save(&self) {
        let Some(path) = self.file_for(&self.read) else { return };
        let draft = path.with_extension("draft");
        let is_saved = self.context.state_seq_save_file(&draft, 0, &self.read).is_ok()
            && fs::File::open(&draft).and_then(|file| file.sync_data()).is_ok();
        _ = if is_saved { fs::rename(&draft, &path) } else { fs::remove_file(&draft) };
        path.parent().into_iter().for_each(keep_newest);
    }

    pub fn read(&mut self, tokens: &[LlamaToken], wants_logits: bool) -> Result<()> {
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
}

fn keep_newest(folder: &Path) {
    let mut files: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| (file.metadata().and_then(|it| it.modified()).ok(), file.path()))
        .collect();
    files.sort();
    files.iter().rev().skip(MAX_FILES).for_each(|(_, path)| _ = fs::remove_file(path));
}
