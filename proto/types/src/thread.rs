//! A conversation as it is stored.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::chat::{Message, Think};
use crate::event::CallStatus;
use crate::fact::Fact;

/// A row of `wisp threads list`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct About {
    pub id: String,
    /// One that has a name is never dropped to make room for newer ones.
    pub name: Option<String>,
    /// The start of its first prompt.
    pub title: String,
    pub entry_point: String,
    pub directory: PathBuf,
    pub model: String,
    pub turns: u64,
    pub entries: u64,
    pub updated: Timestamp,
}

/// One message. Entries are numbered from 1, and never changed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub number: u64,
    pub turn: u64,
    #[serde(flatten)]
    pub message: Message,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// What a message's text does not say about where it came from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// It opens a turn. It has the person's own words, and what they or wisp had looked at before them.
    Prompt {
        text: String,
        seen: Vec<Seen>,
    },
    Result {
        status: CallStatus,
        command: Option<String>,
        exit_status: Option<i32>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub command: String,
    pub output: String,
}

/// All that is needed to go on with a thread, besides the entries in its window.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    pub instructions: Option<String>,
    /// The start of its first prompt, which is the task until there is another.
    pub opening: String,
    pub facts: Vec<Fact>,
    pub facts_made: u64,
    /// Of the turns that have left the window.
    pub summary: String,
    /// What stands before the window: the task, facts and summary, as they were when it last moved.
    pub preface: String,
    /// The entries that the model gets, each with any shorter text that stands in for it.
    pub window: Vec<(u64, Option<String>)>,
    /// What the model has yet to be told, and what of that was a command's output.
    pub news: Vec<String>,
    pub seen: Vec<Seen>,
    /// The latest sessions that have had it, under which the journal has its events.
    pub sessions: Vec<String>,
    /// How many secrets have been given markers.
    pub markers: usize,
    pub setup: Setup,
    /// What programs have stored for later ones.
    #[serde(skip_serializing_if = "serde_json::Map::is_empty")]
    pub stored: serde_json::Map<String, serde_json::Value>,
}

/// What an MCP client fixed when it made the thread.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Setup {
    pub model: Option<String>,
    pub tools: Option<Vec<String>>,
    pub think: Option<Think>,
    pub command_timeout_seconds: Option<u64>,
}

/// `wisp threads show --json`, and `export`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub about: About,
    pub facts: Vec<Fact>,
    pub summary: String,
    #[serde(default)]
    pub sessions: Vec<String>,
    pub messages: Vec<Entry>,
}

/// The names that a thread can be given.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain =
        (1..=48).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    is_plain
        .then_some(())
        .ok_or_else(|| "a thread's name is 1 to 48 letters, digits, dots, dashes and underscores".into())
}
