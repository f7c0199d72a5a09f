//! One conversation: the part of it that the model gets, and what stands for the rest.
//!
//! The window is only ever added to, so that a model's cached prefix holds, until it no longer fits. Entries that have
//! left it are in the store alone.

pub mod condense;
pub mod facts;
mod saving;

use std::collections::HashMap;
use std::path::PathBuf;

pub use saving::on_store;
use wisp_store::threads::Hold;
use wisp_types::chat::{Message, ToolCall, estimated_tokens};
use wisp_types::event::CallStatus;
use wisp_types::text::clip;
use wisp_types::thread::{About, Entry, Seen, Source, State};
use wisp_verify::Call;

const MAX_TITLE_CHARS: usize = 80;
const MAX_SESSIONS: usize = 200;
const MAX_NEWS: usize = 100;
const MAX_OPENING_CHARS: usize = 500;
/// How much of the earlier turns' output a reply is checked against.
const MAX_EARLIER_BYTES: usize = 1 << 20;

/// An entry in the window.
#[derive(Clone)]
pub struct Slot {
    pub entry: Entry,
    /// What the model gets in its place.
    pub stand_in: Option<String>,
}

impl Slot {
    pub fn message(&self) -> Message {
        let mut message = self.entry.message.clone();
        if let (Message::Tool { text, .. }, Some(stand_in)) = (&mut message, &self.stand_in) {
            text.clone_from(stand_in);
        }
        message
    }
}

#[derive(Default)]
pub struct Thread {
    pub about: About,
    pub state: State,
    pub window: Vec<Slot>,
    /// What has yet to be saved.
    unsaved: Vec<Entry>,
    pub new_files: Vec<PathBuf>,
    /// The journal's number for each turn of this session. It counts `!` lines too, and goes on across `/new`.
    pub journal_turns: HashMap<u64, u64>,
    saving: saving::Saving,
    _hold: Option<Hold>,
}

impl Thread {
    pub fn messages(&self, instructions: &str) -> Vec<Message> {
        let mut messages: Vec<_> =
            [Message::system(instructions)].into_iter().chain(self.window.iter().map(Slot::message)).collect();
        // Not in the instructions, which are the same for every thread.
        if let Some(Message::User { text }) = messages.get_mut(1).filter(|_| !self.state.preface.is_empty()) {
            text.insert_str(0, &format!("{}\n\n", self.state.preface));
        }
        messages
    }

    pub fn join(&mut self, session: &str) {
        let sessions = &mut self.state.sessions;
        sessions.drain(..(sessions.len() + 1).saturating_sub(MAX_SESSIONS));
        sessions.push(session.into());
    }

    pub fn journal_turn(&self, turn: u64) -> u64 {
        self.journal_turns.get(&turn).copied().unwrap_or(turn)
    }

    pub fn last(&self) -> Option<&Message> {
        self.window.last().map(|slot| &slot.entry.message)
    }

    pub fn push(&mut self, message: Message, source: Option<Source>) {
        self.about.entries += 1;
        let entry = Entry { number: self.about.entries, turn: self.about.turns, message, source };
        self.unsaved.push(entry.clone());
        self.window.push(Slot { entry, stand_in: None });
    }

    /// For the model, with the next prompt. `seen` is the command and output that it tells of, if it does.
    pub fn add_news(&mut self, news: String, seen: Option<Seen>) {
        let State { news: all, seen: shown, .. } = &mut self.state;
        all.push(news);
        shown.extend(seen);
        all.drain(..all.len().saturating_sub(MAX_NEWS));
        shown.drain(..shown.len().saturating_sub(MAX_NEWS));
    }

    /// News becomes part of a prompt, which condensing cannot shorten.
    pub fn fit_news(&mut self, tokens: usize) {
        let all = self.state.news.join("\n\n");
        if estimated_tokens(&all) > tokens {
            let newest = condense::newest(&all.lines().map(String::from).collect::<Vec<_>>(), tokens);
            self.state.news =
                vec![format!("(Earlier notes, and output of commands that I ran, are left out.)\n{newest}")];
        }
    }

    /// `sent` is the prompt with whatever wisp adds to it.
    pub fn begin_turn(&mut self, prompt: &str, sent: String) {
        if self.state.opening.is_empty() {
            self.state.opening = clip(prompt, MAX_OPENING_CHARS).into();
            self.about.title =
                clip(&prompt.split_whitespace().take(MAX_TITLE_CHARS).collect::<Vec<_>>().join(" "), MAX_TITLE_CHARS)
                    .into();
        }
        self.about.turns += 1;
        let text: Vec<_> = self.state.news.drain(..).chain([sent]).collect();
        let source = Source::Prompt { text: prompt.into(), seen: std::mem::take(&mut self.state.seen) };
        self.push(Message::user(text.join("\n\n")), Some(source));
    }

    fn unanswered_calls(&self) -> Vec<ToolCall> {
        let mut latest = self.window.iter().rev().map(|slot| &slot.entry.message);
        let answered = latest.clone().take_while(|message| matches!(message, Message::Tool { .. })).count();
        match latest.nth(answered) {
            Some(Message::Assistant { calls, .. }) => calls.iter().skip(answered).cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// Leaves the window as templates want it, with a result for each call and the last word the model's.
    pub fn abandon_turn(&mut self) {
        for call in self.unanswered_calls() {
            let text = "error: wisp was stopped during this call, so it may or may not have been carried out".into();
            self.push(Message::Tool { call: call.id, tool: call.name, text }, None);
        }
        match self.window.last().map(|slot| slot.entry.clone()) {
            // A prompt that came to nothing may be why, by being too long. What came with it is told again.
            Some(Entry { message, source: Some(Source::Prompt { text, seen }), .. }) => {
                self.window.pop();
                if self.window.is_empty() && self.state.preface.is_empty() {
                    self.state.opening.clear();
                }
                let news = message
                    .text()
                    .rfind(&text)
                    .map(|at| message.text()[..at].trim_end())
                    .filter(|news| !news.is_empty());
                (self.state.news, self.state.seen) = (Vec::from_iter(news.map(String::from)), seen);
            }
            Some(Entry { message: Message::User { .. } | Message::Tool { .. }, .. }) => {
                self.push(Message::assistant("(stopped)"), None)
            }
            _ => {}
        }
    }

    /// What a reply may rest on besides this turn's own calls: the earlier calls, and all that the person has said.
    pub fn support(&self) -> (Vec<Call>, String) {
        let (mut calls, mut said, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
        // The summary is the model's own word, but it is all that is left of the calls that it tells of.
        said.push(self.state.preface.clone());
        for Slot { entry, .. } in &self.window {
            let is_earlier = entry.turn < self.about.turns;
            match (&entry.message, &entry.source) {
                (_, Some(Source::Prompt { text, seen })) => {
                    said.extend(is_earlier.then(|| text.clone()));
                    calls.extend(seen.iter().map(|Seen { command, output }| Call::of_command(command, output)));
                }
                (Message::Assistant { calls, .. }, _) => arguments = calls.clone(),
                (Message::Tool { call, tool, text }, Some(Source::Result { status, command, exit_status }))
                    if is_earlier =>
                {
                    let given = arguments
                        .iter()
                        .find(|made| made.id == *call)
                        .and_then(|made| serde_json::from_str(&made.arguments).ok());
                    let (id, tool, output, command) = (call.clone(), tool.clone(), text.clone(), command.clone());
                    calls.push(Call {
                        id,
                        tool,
                        arguments: given.unwrap_or_default(),
                        status: *status,
                        command,
                        exit_status: *exit_status,
                        output,
                    });
                }
                _ => {}
            }
        }
        let mut bytes = 0;
        let too_old = calls.iter().rposition(|call| {
            bytes += call.output.len();
            bytes > MAX_EARLIER_BYTES
        });
        calls.drain(..too_old.map_or(0, |index| index + 1));
        (calls, said.join("\n").trim().into())
    }
}

/// How a call ended, for the entry that has its result.
pub fn result_of(status: CallStatus, call: Option<Call>) -> Source {
    let (command, exit_status) = call.map(|call| (call.command, call.exit_status)).unwrap_or_default();
    Source::Result { status, command, exit_status }
}
