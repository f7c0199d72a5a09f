//! What waits for the person, and what they say to it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fact::Fact;
use crate::{Failure, Level, Scope, id, named_enum};

/// The longest answer to a question.
pub const MAX_REPLY_BYTES: usize = 2000;

named_enum! {
    pub enum RequestKind {
        Command = "command",
        Edit = "edit",
        /// A command that is to run without the sandbox.
        OutsideSandbox = "outside-sandbox",
        /// A connection to a host that `allowedDomains` does not list.
        Host = "host",
        Pull = "pull",
        /// Enabling, disabling or checking a model.
        Model = "model",
        /// A call of an MCP server's tool.
        Tool = "tool",
        /// A project's hooks and servers. No turn waits for it.
        Trust = "trust",
        /// A fact that is to be given to every conversation.
        Fact = "fact",
        /// The model's own question. No answer to it runs anything.
        Question = "question",
    }
}

impl RequestKind {
    /// Whether it is approved or denied, as opposed to kept or answered.
    pub fn is_approval(self) -> bool {
        !matches!(self, Self::Fact | Self::Question)
    }

    /// The subcommand that answers it.
    pub fn desk(self) -> &'static str {
        match self {
            Self::Fact => "facts",
            Self::Question => "questions",
            _ => "approvals",
        }
    }
}

/// The exact action that an answer is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub kind: RequestKind,
    /// The whole line, the question, or the action in a few words.
    pub command: String,
    pub directory: PathBuf,
    pub level: Level,
    /// The parts that need the person's word.
    pub parts: Vec<AskedPart>,
    /// More to read before answering, such as the change to a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// What would be lost, and what undo could not bring back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cautions: Vec<String>,
    /// The person can have it tried on a throwaway copy first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub previewable: bool,
    /// The widest scope that an approval can have; with none, it is for this action alone.
    pub widest_scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fact: Option<Fact>,
    /// The answers that a question suggests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
}

impl Subject {
    /// One that has no parts and no scope.
    pub fn new(kind: RequestKind, command: String, directory: PathBuf, level: Level) -> Self {
        let (parts, detail, cautions, previewable, widest_scope, fact, options) = Default::default();
        Self { kind, command, directory, level, parts, detail, cautions, previewable, widest_scope, fact, options }
    }

    /// What the person is being asked, in wisp's own words.
    pub fn title(&self) -> &'static str {
        match self.kind {
            RequestKind::Command => "Run this command?",
            RequestKind::Edit => "Change this file?",
            RequestKind::OutsideSandbox => "Run this OUTSIDE the sandbox?",
            RequestKind::Host => "Let the command reach this host?",
            RequestKind::Pull => "Download this model?",
            RequestKind::Model => "Do this to a model?",
            RequestKind::Tool => "Call this server's tool?",
            RequestKind::Trust => "Trust a project's hooks and servers?",
            RequestKind::Fact => "Keep as a permanent fact?",
            RequestKind::Question => "The model asks",
        }
    }

    pub fn is_alarming(&self) -> bool {
        self.level == Level::Dangerous || self.kind == RequestKind::OutsideSandbox
    }

    /// A number stands for that option, unless the options are numbers themselves.
    pub fn reply(&self, typed: &str) -> Decision {
        let typed = typed.trim();
        let named = self.options.iter().find(|option| option.eq_ignore_ascii_case(typed));
        let numbered = || self.options.get(typed.parse::<usize>().ok()?.checked_sub(1)?);
        Decision::Reply(named.or_else(numbered).map_or(typed, String::as_str).into())
    }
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
    /// For an answer of another kind than it takes.
    pub fn misdirected(&self) -> Failure {
        let kind = self.subject.kind;
        Failure::usage(format!("request {} is of the kind {kind}; answer it with `wisp {}`", self.id, kind.desk()))
    }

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
    Keep,
    Drop,
    Reply(String),
    Decline,
}

impl Decision {
    pub fn fits(&self, kind: RequestKind) -> bool {
        match self {
            Self::Approve(_) | Self::Deny(_) => kind.is_approval(),
            Self::Keep | Self::Drop => kind == RequestKind::Fact,
            Self::Reply(_) | Self::Decline => kind == RequestKind::Question,
        }
    }

    pub fn settlement(&self) -> Settlement {
        match self {
            Self::Approve(_) => Settlement::Approved,
            Self::Deny(_) => Settlement::Denied,
            Self::Keep => Settlement::Kept,
            Self::Drop => Settlement::Dropped,
            Self::Reply(_) => Settlement::Answered,
            Self::Decline => Settlement::Declined,
        }
    }
}

named_enum! {
    /// Where an answer came from.
    pub enum Via {
        /// The asking session's own dialog.
        Session = "session",
        /// Another terminal.
        Terminal = "terminal",
        Notification = "notification",
    }
}

named_enum! {
    /// How a request ended.
    pub enum Settlement {
        Approved = "approved",
        Denied = "denied",
        Kept = "kept",
        Dropped = "dropped",
        Answered = "answered",
        Declined = "declined",
        TimedOut = "timed-out",
        /// Its asker stopped waiting.
        Withdrawn = "withdrawn",
    }
}
