//! Finding again what a thread has held, for the `memory` tool and for `/show`.

use std::sync::Arc;
use std::time::SystemTime;

use wisp_types::chat::Message;
use wisp_types::thread::Entry;
use wisp_types::{Failure, encoding};

use crate::Services;
use crate::thread::{Thread, on_store};

const BATCH: usize = 500;

pub fn render(Entry { number, message, .. }: &Entry) -> String {
    match message {
        Message::Assistant { text, calls } => {
            let calls = calls.iter().map(|call| format!("\ncall {}: {} {}", call.id, call.name, call.arguments));
            format!("entry {number}, the model: {text}{}", calls.collect::<String>())
        }
        Message::Tool { tool, text, .. } => format!("entry {number}, {tool}:\n{text}"),
        other => format!("entry {number}, the user: {}", other.text()),
    }
}

impl Thread {
    /// The stored entries that are `wanted`, from this number until one is `past` them.
    pub(crate) async fn stored(
        &mut self,
        services: &Arc<Services>,
        mut from: u64,
        wanted: impl Fn(&Entry) -> bool,
        past: impl Fn(&Entry) -> bool,
    ) -> Result<Vec<Entry>, Failure> {
        self.flush(services).await?;
        let (mut found, mut most) = (Vec::new(), 2);
        loop {
            let id = self.about.id.clone();
            let batch = on_store(services, move |threads| threads.entries(&id, from, most)).await?;
            let is_last = batch.len() < most || batch.iter().any(&past);
            (from, most) = (batch.last().map_or(from, |entry| entry.number + 1), BATCH);
            found.extend(batch.into_iter().filter(&wanted));
            if is_last {
                return Ok(found);
            }
        }
    }

    pub async fn turn_text(&mut self, services: &Arc<Services>, turn: u64) -> Result<String, Failure> {
        let entries = self.stored(services, 1, |entry| entry.turn == turn, |entry| entry.turn > turn).await?;
        let missing = || Failure::usage(format!("there is no turn {turn}; this conversation has {}", self.about.turns));
        Some(entries.iter().map(render).collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.is_empty())
            .ok_or_else(missing)
    }

    /// An entry by its number. A tool's result is given whole, if more was kept of it than the model got.
    pub async fn entry_text(&mut self, services: &Arc<Services>, number: u64) -> Result<String, Failure> {
        let entry = self.stored(services, number, |entry| entry.number == number, |_| true).await?.pop();
        let entry = entry.ok_or_else(|| {
            Failure::usage(format!("there is no entry {number}; this conversation has {}", self.about.entries))
        })?;
        self.whole(services, entry).await
    }

    /// A call's result, by the call's id or the start of it; with none, the latest.
    pub async fn output_text(&mut self, services: &Arc<Services>, id: &str) -> Result<String, Failure> {
        let is_wanted = |entry: &Entry| matches!(&entry.message, Message::Tool { call, .. } if call.starts_with(id));
        let entry = match self.window.iter().rev().map(|slot| &slot.entry).find(|entry| is_wanted(entry)) {
            Some(entry) => Some(entry.clone()),
            None => self.stored(services, 1, is_wanted, |_| false).await?.pop(),
        };
        self.whole(
            services,
            entry.ok_or_else(|| Failure::usage(format!("this conversation has no output {id}").trim_end()))?,
        )
        .await
    }

    async fn whole(&mut self, services: &Arc<Services>, entry: Entry) -> Result<String, Failure> {
        let Message::Tool { call, text, .. } = entry.message else { return Ok(render(&entry)) };
        self.flush(services).await?;
        let id = self.about.id.clone();
        on_store(services, move |threads| {
            let Some(path) = threads.files(&id)?.into_iter().find(|path| path.ends_with(&call)) else {
                return Ok(text);
            };
            // It is swept by when it was last used.
            _ = path
                .parent()
                .map(|folder| std::fs::File::open(folder).and_then(|folder| folder.set_modified(SystemTime::now())));
            Ok(std::fs::read(path)
                .map_or_else(|_| text + "\n(the rest has been swept)", |bytes| encoding::decode_output(&bytes)))
        })
        .await
    }
}
