//! The one stream of events: what clients show, the journal keeps and the reply checks read.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::de::Error as _;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::changes::{Changes, Direction};
use crate::chat::{Capabilities, Usage};
use crate::extension::{Extension, HookOutcome, Role};
use crate::fact::{Fact, FactScope, FactSource};
use crate::report::Probe;
use crate::request::{RequestKind, Settlement, Via};
use crate::text::count;
use crate::verification::Verification;
use crate::{Level, Mode, Scope, named_enum};

/// The version of the journal's line format.
pub const SCHEMA: u32 = 1;

/// One line of the journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub schema: u32,
    pub seq: u64,
    /// SHA-256 of the line before, without its newline.
    pub prev: String,
    pub id: String,
    #[serde(serialize_with = "in_milliseconds")]
    pub time: Timestamp,
    pub version: String,
    pub pid: u32,
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub details: Details,
}

fn in_milliseconds<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{time:.3}"))
}

/// Where in a conversation an event belongs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub session: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

/// Declares each kind once: its name, the struct of its details and its variant of [`Details`].
macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:literal => $name:ident { $($(#[$note:meta])* $field:ident: $type:ty),* $(,)? })+) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
            #[serde(rename_all = "camelCase")]
            pub struct $name { $($(#[$note])* pub $field: $type),* }

            impl From<$name> for Details {
                fn from(details: $name) -> Self {
                    Self::$name(details)
                }
            }
        )+

        #[derive(Debug, Clone, PartialEq)]
        pub enum Details {
            $($name($name),)+
            /// A kind, or a shape, that another release wrote.
            Unknown { kind: String, details: Value },
        }

        impl Details {
            pub const KINDS: &[&str] = &[$($kind),+];

            pub fn kind(&self) -> &str {
                match self {
                    $(Self::$name(_) => $kind,)+
                    Self::Unknown { kind, .. } => kind,
                }
            }

            fn typed(kind: &str, details: &Value) -> Option<Self> {
                match kind {
                    $($kind => $name::deserialize(details).ok().map(Self::$name),)+
                    _ => None,
                }
            }
        }

        impl Serialize for Details {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let mut map = serializer.serialize_map(Some(2))?;
                map.serialize_entry("kind", self.kind())?;
                match self {
                    $(Self::$name(details) => map.serialize_entry("details", details)?,)+
                    Self::Unknown { details, .. } => map.serialize_entry("details", details)?,
                }
                map.end()
            }
        }
    };
}

impl<'de> Deserialize<'de> for Details {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Tagged {
            kind: String,
            #[serde(default)]
            details: Value,
        }
        let Tagged { kind, details } = Tagged::deserialize(deserializer).map_err(D::Error::custom)?;
        Ok(Self::typed(&kind, &details).unwrap_or(Self::Unknown { kind, details }))
    }
}

kinds! {
    "session.start" => SessionStart {
        entry_point: String,
        model: Option<String>,
        tools: Vec<String>,
        instructions: Option<String>,
        r#unsafe: bool,
        auto_approve: bool,
        mode: Mode,
        directory: PathBuf,
        /// The id of the thread that it goes on with.
        resume: Option<String>,
    }
    "session.mode" => ModeChanged { from: Mode, to: Mode }
    "session.end" => SessionEnd { reason: String }
    "prompt" => PromptGiven { text: String, schema: Option<Value>, #[serde(default, skip_serializing_if = "std::ops::Not::not")] chat: bool }
    "response" => Response { text: String, #[serde(default)] condensed: bool, seconds: f64, usage: Usage }
    "response.verification" => ResponseVerified { #[serde(flatten)] verification: Verification, seconds: f64 }
    "turn.stopped" => TurnStopped { reason: String }
    "turn.changed" => TurnChanged { #[serde(flatten)] changes: Changes }
    "turn.reverted" => TurnReverted {
        direction: Direction,
        turn: u64,
        directory: PathBuf,
        restored: usize,
        left_alone: usize,
    }
    "tool.call" => ToolCalled {
        tool: String,
        arguments: Value,
        /// The model wrote the call as its reply's text.
        #[serde(default)]
        recovered: bool,
        /// The call of `run_program` that made it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        parent: Option<String>,
    }
    "tool.result" => ToolResult { tool: String, output: String, bytes: usize, seconds: f64, status: CallStatus }
    "output.kept" => OutputKept {
        tool: String,
        bytes: u64,
        lines: u64,
        sha256: String,
        cut: bool,
        total_bytes: u64,
        path: PathBuf,
    }
    "classifier.verdict" => ClassifierVerdict {
        command: String,
        pattern: String,
        /// The whole line, when `command` is only a part of it.
        line: Option<String>,
        level: Level,
        reasons: Vec<String>,
        sources: Vec<Source>,
        seconds: f64,
    }
    "classifier.train" => ClassifierTrained { version: String, examples: usize, from_audit: usize }
    "approval.requested" => ApprovalRequested { command: String, pattern: String, line: Option<String>, level: Level }
    "approval.pending" => ApprovalPending { request: String, kind: RequestKind, command: String, thread: String }
    "approval.answered" => ApprovalAnswered {
        request: String,
        command: String,
        thread: String,
        decision: String,
        via: Via,
    }
    "approval.settled" => ApprovalSettled {
        request: String,
        command: String,
        thread: String,
        outcome: Settlement,
        via: Option<Via>,
    }
    "approval.decided" => ApprovalDecided {
        command: String,
        level: Level,
        decision: ApprovalDecision,
        scope: Option<Scope>,
        reason: Option<String>,
        #[serde(rename = "approvalID")]
        approval_id: Option<String>,
        expires_at: Option<Timestamp>,
        downgraded_from: Option<Scope>,
    }
    /// `ran` is false where there was no overlay to run it on.
    "approval.previewed" => ApprovalPreviewed { command: String, ran: bool, paths: usize }
    "approval.reviewed" => ApprovalReviewed {
        command: String,
        reviewer: String,
        approved: bool,
        failure: Option<String>,
        seconds: f64,
    }
    "approval.revoked" => ApprovalRevoked {
        #[serde(rename = "approvalID")]
        approval_id: String,
        pattern: String,
    }
    "policy.decision" => PolicyDecision {
        command: String,
        working_directory: PathBuf,
        verdict: Verdict,
        reason: String,
        sandbox: bool,
        network: bool,
        origin: Origin,
        outside_sandbox: bool,
        /// What is to be done. Only a command has a `command.outcome`.
        action: Action,
    }
    "command.outcome" => CommandOutcome {
        command: String,
        /// A signal is negated. There is none when nobody saw the command end.
        exit_status: Option<i32>,
        timed_out: bool,
        truncated: bool,
        stdout: String,
        stderr: String,
        seconds: f64,
        stopped: bool,
        origin: Origin,
        sandbox_refusal: Option<SandboxRefusal>,
        sandbox_paths: Vec<PathBuf>,
    }
    "command.typed" => CommandTyped {
        command: String,
        working_directory: PathBuf,
        verdict: Verdict,
        output: String,
        exit_status: Option<i32>,
    }
    "file.write" => FileWrite { path: PathBuf, mode: String, created: bool, bytes_before: u64, bytes_after: u64 }
    "inquiry.requested" => InquiryRequested { inquiry: String, question: String, options: Vec<String> }
    /// The turn went on without the answer, which will reach the thread's next one.
    "inquiry.parked" => InquiryParked { inquiry: String, question: String }
    "inquiry.answered" => InquiryAnswered { inquiry: String, question: String, answer: Option<String>, via: Via }
    "inquiry.settled" => InquirySettled {
        inquiry: String,
        question: String,
        outcome: Settlement,
        answer: Option<String>,
        via: Option<Via>,
    }
    "fact.recorded" => FactRecorded { #[serde(flatten)] fact: Fact, by: FactSource }
    /// `by` is the id of the fact that took its place.
    "fact.superseded" => FactSuperseded { #[serde(flatten)] fact: Fact, by: String }
    "fact.deleted" => FactDeleted { #[serde(flatten)] fact: Fact, by: FactSource }
    "fact.scope.changed" => FactMoved { fact: Fact, from: FactScope, to: FactScope, by: FactSource }
    "notification" => Notified {
        title: String,
        body: String,
        /// `model`, `cli`, or the kind of request.
        source: String,
        outcome: Delivery,
        route: Option<Route>,
        reason: Option<String>,
    }
    /// A command changed something that could run code later, and the change was taken back.
    "sandbox.set-aside" => SetAside { path: PathBuf, what: String, kept_at: Option<PathBuf> }
    "trust.decided" => TrustDecided { #[serde(flatten)] extension: Extension, trusted: bool }
    "trust.revoked" => TrustRevoked { #[serde(flatten)] extension: Extension }
    "hook.ran" => HookRan { hook: Role, command: String, outcome: HookOutcome, text: String, seconds: f64 }
    "server.started" => ServerStarted { server: String, tools: Vec<String>, failure: Option<String> }
    "egress.decision" => EgressDecision { host: String, port: u16, allowed: bool, reason: String }
    "model.resolved" => ModelResolved {
        model: String,
        backend: String,
        capabilities: Capabilities,
        context_size: u32,
        remote: Option<String>,
    }
    "model.reasoning" => ModelReasoning { phase: String, text: String, tokens: u64, seconds: f64 }
    "model.publisher" => ModelPublisher { publisher: String, repository: String, licence: String, decision: String }
    "model.pull" => ModelPull { repository: String, commit: String, bytes: u64, outcome: String }
    "model.verified" => ModelVerified { model: String, probes: Vec<Probe> }
    "model.removed" => ModelRemoved { model: String, bytes: u64 }
    "context.cut" => ContextCut { messages: usize, reason: String }
    /// The window was nearly full. Sizes are estimates, in tokens.
    "context.condensation" => ContextCondensed { before: usize, after: usize, referenced: usize, dropped: usize }
    /// `method` is `model`, or `extract` where wisp wrote it.
    "context.summary" => ContextSummarised { text: String, method: String }
    "context.memory" => ContextRecalled { request: String, bytes: usize }
    /// `by` is `person`, or `maxThreads`.
    "thread.deleted" => ThreadDeleted { thread: String, by: String }
    "mcp.request" => McpRequested { tool: String, arguments: Value }
    "mcp.result" => McpReturned { tool: String, is_error: bool, text: String, seconds: f64 }
    "config.change" => ConfigChange { path: String, old: Value, new: Value, source: String }
    "redaction" => Redaction { source: String, markers: Vec<String> }
    /// What start-up found wrong with the journal, and what it did.
    "audit.recovered" => AuditRecovered { problem: String, kept_at: Option<PathBuf> }
    /// Old journal files were deleted; the chain now starts at `first_seq`.
    "audit.pruned" => AuditPruned { files: usize, first_seq: u64 }
    "error" => ErrorNoted { message: String, context: String }
}

impl ContextCondensed {
    pub fn note(&self) -> String {
        let referenced = (self.referenced > 0)
            .then(|| format!("has references in place of {}", count(self.referenced, "long output")));
        let dropped = (self.dropped > 0).then(|| format!("no longer sees {}", count(self.dropped, "earlier message")));
        format!(
            "the model's window is nearly full, so it {}",
            referenced.into_iter().chain(dropped).collect::<Vec<_>>().join(", and ")
        )
    }
}

named_enum! {
    pub enum CallStatus {
        Ok = "ok",
        Failed = "failed",
        /// Policy refused it.
        Denied = "denied",
        /// It needed the person's approval and did not get it.
        Declined = "declined",
    }
}

named_enum! {
    /// What rated a command.
    pub enum Source {
        Rules = "rules",
        Trained = "trained",
        Model = "model",
    }
}

named_enum! {
    pub enum ApprovalDecision {
        Approved = "approved",
        Denied = "denied",
        TimedOut = "timed-out",
        Cached = "cached",
        CachedTurn = "cached-turn",
        CachedProject = "cached-project",
        CachedAlways = "cached-always",
        CoveredLine = "covered-line",
        /// By `approval.review`.
        Reviewed = "reviewed",
    }
}

named_enum! {
    pub enum Verdict {
        Allowed = "allowed",
        Denied = "denied",
        Disapproved = "disapproved",
    }
}

named_enum! {
    /// Who wants an action.
    pub enum Origin {
        Model = "model",
        /// Typed after `!` or `!!`, which is its approval.
        Person = "person",
        /// `wisp exec`, whose caller may be a script.
        Exec = "exec",
        /// Another agent, through its hook.
        Agent = "agent",
    }
}

named_enum! {
    pub enum Action {
        Command = "command",
        Read = "read",
        Edit = "edit",
        Models = "models",
        /// A command that another agent is to run.
        Hook = "hook",
        /// A waiting command, on a throwaway overlay.
        Preview = "preview",
        /// Or redo.
        Undo = "undo",
        /// Starting a hook or an MCP server.
        Extension = "extension",
        /// A call of a server's tool, or of any tool that a hook refused.
        Tool = "tool",
    }
}

named_enum! {
    pub enum SandboxRefusal {
        Refused = "refused",
        NotTheSandbox = "not-the-sandbox",
        Guess = "guess",
    }
}

named_enum! {
    pub enum Delivery {
        Posted = "posted",
        RateLimited = "rate-limited",
        Disabled = "disabled",
    }
}

named_enum! {
    pub enum Route {
        Desktop = "desktop",
        /// There is no notification service, so the client rings its terminal's.
        Bell = "bell",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(kind: &str, details: &str) -> String {
        format!(
            r#"{{"schema":1,"seq":2,"prev":"p","id":"i","time":"2026-01-02T03:04:05.000Z","version":"v","pid":7,"session":"s","turn":1,"kind":"{kind}","details":{details}}}"#
        )
    }

    #[test]
    fn known_and_unknown_kinds_survive_a_round_trip() {
        for (text, known) in
            [(line("prompt", r#"{"text":"hi","schema":null}"#), true), (line("from.later", r#"{"a":[1]}"#), false)]
        {
            let event: Event = serde_json::from_str(&text).unwrap();
            assert_eq!(matches!(event.details, Details::Unknown { .. }), !known);
            assert_eq!(serde_json::to_string(&event).unwrap(), text);
        }
    }
}
