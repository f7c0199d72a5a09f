//! An event in a line.

use serde_json::Value;

use crate::event::{Details, ToolCalled, TurnChanged};
use crate::text::clip;

/// The details that say most about each kind. Any other kind shows them all.
const SUMMARIES: &[(&str, &[&str])] = &[
    ("session.start", &["entryPoint", "mode", "model", "directory"]),
    ("session.end", &["reason"]),
    ("prompt", &["text"]),
    ("response", &["text"]),
    ("response.verification", &["status", "claims"]),
    ("turn.stopped", &["reason"]),
    ("tool.call", &["tool", "arguments"]),
    ("tool.result", &["tool", "output"]),
    ("classifier.verdict", &["level", "command", "reasons"]),
    ("approval.requested", &["level", "command"]),
    ("approval.pending", &["request", "command"]),
    ("approval.answered", &["request", "decision", "via"]),
    ("approval.settled", &["request", "outcome"]),
    ("approval.decided", &["decision", "scope", "command", "approvalID", "reason"]),
    ("policy.decision", &["verdict", "command", "reason"]),
    ("command.outcome", &["exitStatus", "command", "sandboxRefusal", "stderr"]),
    ("command.typed", &["verdict", "command"]),
    ("file.write", &["mode", "path"]),
    ("inquiry.requested", &["inquiry", "question", "options"]),
    ("inquiry.parked", &["inquiry"]),
    ("inquiry.answered", &["inquiry", "answer", "via"]),
    ("inquiry.settled", &["inquiry", "outcome"]),
    ("notification", &["outcome", "route", "title", "body"]),
    ("model.resolved", &["model", "contextSize"]),
    ("model.reasoning", &["text"]),
    ("mcp.request", &["tool", "arguments"]),
    ("mcp.result", &["tool", "text"]),
    ("error", &["message"]),
];

const MAX_FIELD_CHARS: usize = 400;

impl Details {
    pub fn summary(&self) -> String {
        if let Self::TurnChanged(TurnChanged { changes }) = self {
            return format!("{} · wisp diff {} · {}", changes.extent, changes.turn, changes.directory.display());
        }
        let (kind, details) = (self.kind(), &serde_json::to_value(self).unwrap_or_default()["details"]);
        let text = |value: &Value| match value {
            Value::String(text) => clip(text.trim_end(), MAX_FIELD_CHARS).into_owned(),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; ")
            }
            Value::Null => String::new(),
            other => clip(&other.to_string(), MAX_FIELD_CHARS).into_owned(),
        };
        let mut fields: Vec<_> = match SUMMARIES.iter().find(|(known, _)| *known == kind) {
            Some((_, names)) => names.iter().map(|name| text(&details[name])).collect(),
            None => details
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| format!("{name}={}", text(value)))
                .collect(),
        };
        fields.retain(|field| !field.is_empty());
        fields.join(" · ")
    }
}

impl ToolCalled {
    /// Its command, its path, or else its arguments.
    pub fn about(&self) -> String {
        let named =
            ["command", "path", "request", "question", "code"].iter().find_map(|name| self.arguments[name].as_str());
        let rest = || Some(self.arguments.to_string()).filter(|json| json != "{}").unwrap_or_default();
        clip(&named.map_or_else(rest, String::from), MAX_FIELD_CHARS).into()
    }
}
