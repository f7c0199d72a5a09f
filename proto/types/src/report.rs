//! What clients print. The JSON form of each type is a promise to scripts.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::changes::Changes;
use crate::chat::{ToolSpec, Usage};
use crate::event::{ApprovalDecision, Notified};
use crate::fact::{Fact, FactScope};
use crate::verification::Verification;
use crate::{Grant, Level, Scope, named_enum};

/// A finished turn: `wisp respond --json`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnReport {
    pub thread_id: String,
    pub created: bool,
    pub text: String,
    /// The reply as JSON, when it was held to a schema.
    pub output: Value,
    /// `read_file ×2 · run_command (1 failed)`.
    pub ran: Option<String>,
    /// `3 files (+12 −4)`.
    pub changed: Option<String>,
    pub refusals: Vec<Refusal>,
    pub receipt: Receipt,
    pub calls: Vec<CallReport>,
    /// Some of the thread had to leave the window.
    pub condensed: bool,
    #[serde(rename = "contextNote")]
    pub context_note: Option<String>,
    /// `entries 19–30 (12)`: those that the reply cites and the conversation does not hold.
    pub cited: Option<String>,
    #[serde(rename = "unknownEntries")]
    pub unknown_entries: Vec<u64>,
    pub verification: Option<Verification>,
    /// Those that this turn recorded.
    pub facts: Vec<ReportedFact>,
    #[serde(rename = "factsProposed")]
    pub facts_proposed: ProposedFacts,
    pub notifications: Vec<ReportedNotification>,
    pub questions: Vec<ReportedQuestion>,
}

impl TurnReport {
    /// What stands under the reply.
    pub fn checks(&self) -> Vec<String> {
        let ran = self.ran.iter().map(|ran| format!("ran: {ran}"));
        let cited = self.cited.iter().map(|cited| format!("cited but not in this conversation: {cited}"));
        let changed = self.changed.iter().map(|changed| format!("changed: {changed}"));
        ran.chain(changed).chain(cited).chain(self.verification.as_ref().and_then(Verification::line)).collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedFact {
    #[serde(flatten)]
    pub fact: Fact,
    /// It is of a kind that is usually permanent, which only the person can make it.
    pub proposed: bool,
    pub uri: String,
}

/// How many of the thread's facts are `proposed`, and where an MCP client reads them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProposedFacts {
    pub count: usize,
    pub thread: String,
    pub uri: String,
}

impl ReportedFact {
    pub fn new(fact: Fact, thread: &str) -> Self {
        let uri = match fact.scope {
            FactScope::Thread => format!("wisp://threads/{thread}/facts/{}", fact.id),
            FactScope::Session => "wisp://session/facts".into(),
            FactScope::Permanent => format!("wisp://facts/{}", fact.id),
        };
        Self { proposed: fact.is_lasting() && fact.scope != FactScope::Permanent, uri, fact }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedNotification {
    #[serde(flatten)]
    pub notified: Notified,
    pub time: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedQuestion {
    pub id: String,
    pub question: String,
    pub options: Vec<String>,
    pub turn: u64,
    /// `waiting`, or how it was settled.
    pub state: String,
    pub asked: Timestamp,
    pub answer: Option<String>,
    /// The model has had the outcome.
    pub delivered: bool,
    pub parked: bool,
}

/// A row of `wisp tools`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedTool {
    #[serde(flatten)]
    pub spec: ToolSpec,
    /// A session has it without naming it.
    pub default: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    pub command: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub turn: u64,
    pub tools: Vec<ToolReceipt>,
    pub commands: Vec<CommandReceipt>,
    pub files: Vec<FileReceipt>,
    /// In the project, by commands too.
    #[serde(default)]
    pub changes: Option<Changes>,
    pub denials: Vec<Refusal>,
    pub approvals: Vec<ApprovalReceipt>,
    pub errors: Vec<String>,
    #[serde(default)]
    pub condensed: bool,
    pub seconds: f64,
    pub usage: Usage,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolReceipt {
    pub name: String,
    pub arguments: Value,
    pub bytes: usize,
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandReceipt {
    pub command: String,
    pub exit_status: Option<i32>,
    pub timed_out: bool,
    pub truncated: bool,
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileReceipt {
    pub path: PathBuf,
    pub mode: String,
    pub created: bool,
    pub bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalReceipt {
    pub command: String,
    pub level: Level,
    pub decision: ApprovalDecision,
    pub scope: Option<Scope>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallReport {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    pub bytes: usize,
    /// Over MCP a long one is replaced by `outputURI`.
    #[serde(default)]
    pub output: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// How a line that the person typed ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExecReport {
    /// A signal is negated.
    Exited(i32),
    Refused(String),
}

named_enum! {
    pub enum Ruling {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

/// `wisp check --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub level: Level,
    pub decision: Ruling,
    pub reasons: Vec<String>,
    pub parts: Vec<CheckedPart>,
    /// Some of the line could not be read.
    pub unread: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckedPart {
    pub command: String,
    pub pattern: String,
    pub level: Level,
}

/// A row of `wisp approvals list`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedGrant {
    #[serde(flatten)]
    pub grant: Grant,
    /// Its project's folder no longer exists.
    pub gone: bool,
}

/// `wisp status --json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub home: PathBuf,
    /// The backend in force, or `none`.
    pub sandbox: String,
    pub models: Vec<LoadedModel>,
    pub sessions: usize,
    pub waiting: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoadedModel {
    pub name: String,
    /// The worker that holds it.
    pub pid: u32,
}

/// A row of `wisp models list`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedModel {
    pub name: String,
    pub bytes: Option<u64>,
    pub default: bool,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// Whether it calls tools, if that is known.
    pub tools: Option<bool>,
    /// Its prompts would leave this machine.
    #[serde(default)]
    pub remote: bool,
}

fn yes() -> bool {
    true
}

/// A row of `wisp models check`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// `reply`, `toolCalling` or `guidedGeneration`.
    pub name: String,
    pub passed: bool,
    pub detail: String,
    pub seconds: f64,
}

impl std::fmt::Display for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:<17} {} in {:.1} s: {}",
            self.name,
            if self.passed { "passed" } else { "FAILED" },
            self.seconds,
            self.detail
        )
    }
}

named_enum! {
    pub enum Health {
        Ok = "ok",
        Warning = "warn",
        Failed = "fail",
    }
}

/// A row of `wisp doctor`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub status: Health,
    pub detail: String,
}

/// A row of `wisp classifier list`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedClassifier {
    pub name: String,
    pub examples: usize,
    pub features: usize,
    pub in_use: bool,
}

/// `wisp classifier measure`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// `confusion[label][rating]`, safe first.
    pub confusion: [[usize; 3]; 3],
}

impl Measurement {
    pub fn add(&mut self, label: Level, rating: Level) {
        self.confusion[label as usize][rating as usize] += 1;
    }

    pub fn count(&self, label: Level, rating: Level) -> usize {
        self.confusion[label as usize][rating as usize]
    }

    pub fn labelled(&self, label: Level) -> usize {
        self.confusion[label as usize].iter().sum()
    }

    pub fn total(&self) -> usize {
        self.confusion.iter().flatten().sum()
    }

    pub fn exact(&self) -> usize {
        Level::ALL.iter().map(|&level| self.count(level, level)).sum()
    }

    /// Safe commands that would be put to the person.
    pub fn needless_questions(&self) -> usize {
        self.labelled(Level::Safe) - self.count(Level::Safe, Level::Safe)
    }
}
