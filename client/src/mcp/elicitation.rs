//! A request as a form for the MCP client's own dialog, and the answer that comes back.

use serde_json::{Value, json};
use wisp_types::Scope;
use wisp_types::request::{Decision, Request, RequestKind, Subject};

use crate::render;
use crate::request::{describe, scope_keys};

/// An `elicitation/create`, without its id.
pub fn form(request: &Request) -> Value {
    let subject = &request.subject;
    let rows: Vec<_> = render::rows(&describe(request), usize::MAX).iter().map(ToString::to_string).collect();
    let scopes: Vec<_> = scope_keys(subject).map(|(scope, _)| scope).collect();
    let properties = match subject.kind {
        RequestKind::Question => json!({ "answer": { "type": "string", "title": "Your answer" } }),
        _ if scopes.len() == 1 => json!({}),
        _ => json!({ "scope": {
            "type": "string", "title": "Approve for", "default": Scope::Once, "enum": scopes,
            "enumNames": scopes.iter().map(|scope| scope.label()).collect::<Vec<_>>(),
        } }),
    };
    let key = if subject.kind == RequestKind::Question { "wisp/question" } else { "wisp/approval" };
    let params = json!({
        "mode": "form",
        "message": format!("wisp: {}", rows.join("\n")),
        "requestedSchema": { "type": "object", "properties": properties },
        "_meta": { key: request },
    });
    json!({ "method": "elicitation/create", "params": params })
}

/// `None` if the result is no answer, which leaves the request to the inbox.
pub fn decision(subject: &Subject, result: &Value) -> Option<Decision> {
    let field = |name: &str| result["content"][name].as_str().filter(|text| !text.trim().is_empty());
    match (result["action"].as_str()?, subject.kind.is_approval()) {
        ("accept", true) => Some(Decision::Approve(field("scope").map_or(Some(Scope::Once), |it| it.parse().ok())?)),
        ("accept", false) => Some(field("answer").map_or(Decision::Decline, |text| subject.reply(text))),
        ("decline" | "cancel", true) => Some(Decision::Deny(None)),
        ("decline" | "cancel", false) => Some(Decision::Decline),
        _ => None,
    }
}
