//! The lines of `wisp chat --json`.

use serde::Deserialize;
use serde_json::{Value, json};
use wisp_types::event::{Details, Event};
use wisp_types::report::TurnReport;
use wisp_types::request::{Decision, Request, RequestKind};
use wisp_types::view::{Choice, Output, Pick, Standing, Vcs, page_of};

const MAX_EVENT_OUTPUT_BYTES: usize = 16 << 10;
const PAGE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum In {
    Hello {
        #[serde(default)]
        effects: Vec<String>,
    },
    Message {
        text: String,
    },
    Answer {
        id: String,
        decision: String,
    },
    Choose {
        id: String,
        value: Option<String>,
        values: Option<Vec<String>>,
    },
    Complete {
        #[serde(default)]
        id: Value,
        text: String,
        cursor: Option<usize>,
    },
    Output {
        id: Value,
        session: Option<String>,
        page: Option<usize>,
    },
    Interrupt,
    #[serde(other)]
    Unknown,
}

impl In {
    pub fn read(line: String) -> Result<Self, String> {
        match serde_json::from_str(&line) {
            Ok(object @ Value::Object(_)) if object["type"].is_string() => {
                serde_json::from_value(object).map_err(|error| format!("that line was skipped: {error}"))
            }
            Ok(Value::Object(_)) => Ok(Self::Unknown),
            _ => Ok(Self::Message { text: line }),
        }
    }
}

pub fn decision(name: &str) -> Result<Decision, String> {
    match name {
        "no" => Ok(Decision::Deny(None)),
        "keep" => Ok(Decision::Keep),
        "drop" => Ok(Decision::Drop),
        scope => scope.parse().map(Decision::Approve).map_err(|known| format!("{known}, no, keep, drop")),
    }
}

/// The second's fields are added to the first's, but for those that are null.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
    }
    object
}

pub fn vcs(vcs: Option<&Vcs>) -> Value {
    let absent = json!({ "vcs": null, "branch": null, "dirty": null, "added": null, "removed": null });
    vcs.map_or(absent, |vcs| merged(json!({ "vcs": "git" }), json!(vcs)))
}

pub fn status(standing: &Standing, known: Option<&Vcs>) -> Value {
    let Standing { model, directory, mode, context_used, think, thread, .. } = standing;
    let own = json!({
        "model": model, "directory": directory, "approval": mode, "contextUsed": context_used, "think": think,
        "thread": thread,
    });
    merged(own, vcs(known))
}

pub fn turn_end(turn: u64, seconds: f64, report: Option<&TurnReport>) -> Value {
    let own = json!({ "phase": "end", "turn": turn, "seconds": seconds, "outcome": report.map_or("error", |_| "ok") });
    let Some(TurnReport { receipt, facts, ran, changed, cited, verification, .. }) = report else { return own };
    let counted = |tokens: u64| Some(tokens).filter(|tokens| *tokens > 0);
    let more = json!({
        "inputTokens": counted(receipt.usage.input), "outputTokens": counted(receipt.usage.output),
        "facts": Some(facts).filter(|facts| !facts.is_empty()), "ran": ran, "cited": cited, "verified": verification,
        "changed": changed,
    });
    merged(own, more)
}

pub fn event(Event { id, place, details, .. }: &Event, shown_lines: usize) -> Value {
    let (text, id) = match details {
        Details::ToolResult(result) => (Some(&result.output), place.call.as_ref().unwrap_or(id)),
        Details::CommandTyped(typed) => (Some(&typed.output), id),
        _ => (None, id),
    };
    let output = text.map(|text| {
        json!({
            "id": id, "text": text[..text.floor_char_boundary(MAX_EVENT_OUTPUT_BYTES)], "lines": text.lines().count(),
            "bytes": text.len(), "truncated": text.len() > MAX_EVENT_OUTPUT_BYTES, "shownLines": shown_lines,
        })
    });
    let own = merged(json!({ "call": place.call, "turn": place.turn, "text": details.summary() }), json!(details));
    merged(own, json!({ "output": output }))
}

pub fn output(Output { header, text, source }: &Output, id: &str, session: &str, page: usize) -> Value {
    let (part, pages) = page_of(text, PAGE_BYTES, page);
    json!({
        "kind": "output", "text": part, "id": id, "session": session, "page": page, "pages": pages, "header": header,
        "bytes": text.len(), "lines": text.lines().count(), "source": source,
    })
}

pub fn choice(id: &str, Choice { title, options, current, accepts_text, toggles, .. }: &Choice) -> Value {
    let current = if *toggles { json!(current) } else { json!(current.first()) };
    let own = json!({ "id": id, "title": title, "options": options, "current": current, "acceptsText": accepts_text });
    merged(own, json!({ "toggles": toggles.then_some(true) }))
}

/// The line's type, and its fields. `is_own` if this chat's turn is asking.
pub fn request(id: &str, request: &Request, is_own: bool) -> (&'static str, Value) {
    let subject = &request.subject;
    let source = request.client.split(':').next();
    let origin = json!({ "source": source, "thread": request.thread, "client": request.client, "request": request.id });
    let origin = if is_own { Value::Null } else { origin };
    if subject.kind == RequestKind::Question {
        let options = subject.options.iter().map(|option| Pick::new(option, "")).collect();
        let asked = Choice { title: subject.command.clone(), options, accepts_text: true, ..Choice::default() };
        return ("choice", merged(merged(choice(id, &asked), json!({ "kind": "question" })), origin));
    }
    let joined = |texts: Vec<&str>| if texts.is_empty() { subject.command.clone() } else { texts.join(", ") };
    let own = json!({
        "id": id, "command": joined(subject.parts.iter().map(|part| &*part.command).collect()), "line": subject.command,
        "pattern": joined(subject.parts.iter().map(|part| &*part.pattern).collect()), "directory": subject.directory,
        "level": subject.level, "reasons": subject.parts.iter().flat_map(|part| &part.reasons).collect::<Vec<_>>(),
        "kind": subject.kind, "widestScope": subject.widest_scope, "cautions": subject.cautions,
    });
    let is_outside = (subject.kind == RequestKind::OutsideSandbox).then_some(true);
    (
        "approval",
        merged(
            merged(own, json!({ "outsideSandbox": is_outside, "fact": subject.fact, "detail": subject.detail })),
            origin,
        ),
    )
}
