//! What waits for the person, and what they say to it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Level, Scope, id, named_enum};

named_enum! {
    pub enum RequestKind {
        Command = "command",
        Edit = "edit",
        /// A command that is to run without the sandbox.
        OutsideSandbox = "outside-sandbox",
        /// A connection to a host that `allowedDomains` does not list.
        Host = "host",
    }
}

/// The exact action that an answer is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub kind: RequestKind,
    /// The whole line, or the action in a few words.
    pub command: String,
    pub directory: PathBuf,
    pub level: Level,
    /// The parts that need the person's word.
    pub parts: Vec<AskedPart>,
    /// More to read before answering, such as the change to a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The widest scope that an approval can have; with none, it is for this action alone.
    pub widest_scope: Option<Scope>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AskedPart {
    pub command: String,
    /// What an approval would remember.
    pub pattern: String,
    pub level: Level,
    pub reasons: Vec<String>,
}

/// A request as anyone may see it. It holds nothing with which to answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub id: String,
    #[serde(flatten)]
    pub subject: Subject,
    pub client: String,
    pub thread: String,
    pub asked_at: Timestamp,
}

impl Request {
    /// Binds an answer to the action, its folder and its asker.
    pub fn digest(&self) -> String {
        id::sha256(serde_json::to_vec(self).unwrap_or_default())
    }
}

/// A request with its secret, for a peer that may answer it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub request: Request,
    pub secret: String,
}

impl Ticket {
    pub fn answer(&self, decision: Decision) -> Answer {
        Answer { id: self.request.id.clone(), secret: self.secret.clone(), digest: self.request.digest(), decision }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub id: String,
    pub secret: String,
    pub digest: String,
    pub decision: Decision,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Decision {
    Approve(Scope),
    /// With a word to the model, if the person has one.
    Deny(Option<String>),
}

named_enum! {
    /// Where an answer came from.
    pub enum Via {
        /// The asking session's own dialog.
        Session = "session",
        /// Another terminal.
        Terminal = "terminal",
    }
}

named_enum! {
    /// How a request ended.
    pub enum Settlement {
        Approved = "approved",
        Denied = "denied",
        TimedOut = "timed-out",
        /// Its asker stopped waiting.
        Withdrawn = "withdrawn",
    }
}
