//! `inspect`: wisp's own settings, state and record, to read.

use std::sync::Arc;

use serde_json::{Value, json};
use wisp_door::Visit;
use wisp_store::config;
use wisp_store::journal::Query;
use wisp_types::event::Event;
use wisp_types::text::clip;
use wisp_types::{VERSION, named_enum};

use super::{Arguments, Problem, Reply, Scene, Tool, Usage};

const USUAL_ROWS: usize = 20;
const MAX_ROWS: usize = 100;
const MAX_ROW_CHARS: usize = 300;
/// How far back it looks for one turn's events.
const SEARCHED_EVENTS: usize = 2000;

named_enum! {
    pub enum What {
        Config = "config",
        Status = "status",
        Approvals = "approvals",
        Audit = "audit",
        Calls = "calls",
    }
}

fn rows(what: What, events: &[Event]) -> Vec<String> {
    let details = |event: &Event| serde_json::to_value(&event.details).unwrap_or_default()["details"].take();
    if what == What::Audit {
        return events
            .iter()
            .map(|event| format!("{} {} {}", event.time.strftime("%FT%TZ"), event.details.kind(), details(event)))
            .collect();
    }
    let calls = wisp_verify::calls(events).into_iter().filter(|call| !call.output.is_empty());
    calls
        .map(|call| {
            format!(
                "{} {} {} -> {}: {}",
                call.id,
                call.tool,
                call.arguments,
                call.status,
                call.output.replace('\n', " ")
            )
        })
        .collect()
}

/// What is unset says nothing, and the model's window is small.
fn without_unset(value: Value) -> Option<Value> {
    match value {
        Value::Object(entries) => Some(
            entries
                .into_iter()
                .filter_map(|(key, value)| Some((key, without_unset(value)?)))
                .collect::<serde_json::Map<_, _>>(),
        )
        .filter(|it| !it.is_empty())
        .map(Value::from),
        other => Some(other).filter(|it| !it.is_null() && *it != json!([])),
    }
}

pub struct Inspect;

#[async_trait::async_trait]
impl Tool for Inspect {
    fn name(&self) -> &str {
        "inspect"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
        let properties = json!({ "what": { "type": "string", "enum": What::ALL }, "last": number, "kind": text, "session": text, "turn": number });
        Usage {
            description: "Look at wisp itself: its settings, state, approvals, or this session's audit events or calls.",
            properties,
            required: vec!["what"],
        }
    }

    async fn call(
        &self,
        Scene { services, visit, speaker, thread, .. }: &mut Scene<'_>,
        arguments: Arguments<'_>,
    ) -> Result<Reply, Problem> {
        let (what, terms) = (arguments.required("what")?, &visit.terms);
        let (last, turn) =
            (arguments.optional("last")?.unwrap_or(USUAL_ROWS).clamp(1, MAX_ROWS), arguments.optional::<u64>("turn")?);
        let json = match what {
            What::Config => without_unset(config::shown(visit.config())).unwrap_or_default(),
            What::Approvals => json!(services.door.grants.all()?.iter().rev().take(last).map(|it| json!({ "pattern": it.pattern, "scope": it.scope, "level": it.level, "folder": it.working_directory })).collect::<Vec<_>>()),
            What::Status => json!({
                "version": VERSION, "model": thread.about.model, "window": speaker.capabilities.window, "session": terms.session, "thread": terms.thread,
                "turn": thread.about.turns, "entries": thread.about.entries, "mode": terms.mode, "sandbox": visit.is_confined(),
                "directory": visit.caller.directory, "waiting": visit.inbox().pending().len(),
            }),
            What::Audit | What::Calls => {
                let kinds = if what == What::Calls { vec!["tool".into()] } else { Vec::from_iter(arguments.optional::<String>("kind")?.filter(|kind| !kind.is_empty())) };
                let session = arguments.optional::<String>("session")?.filter(|id| !id.is_empty() && id != "current").unwrap_or_else(|| terms.session.clone());
                // Another conversation is not this one's model's to read.
                if session != terms.session && !thread.state.sessions.contains(&session) {
                    return Err(Problem::failed(format!("this thread's sessions are {}", thread.state.sessions.join(", "))));
                }
                let (query, services) = (Query { session: Some(session), kinds, ..Query::default() }, Arc::clone(services));
                let count = if turn.is_some() { SEARCHED_EVENTS } else { 2 * last + 1 };
                let mut found = tokio::task::spawn_blocking(move || services.journal.last_events(&query, count)).await.map_err(Problem::failed)?.map_err(Problem::failed)?;
                found.retain(|event| turn.is_none() || event.place.turn == turn);
                let (mut room, rows) = (speaker.budget, rows(what, &found));
                let fits = |row: &String| room.checked_sub(row.len() + 1).map(|left| room = left).is_some();
                let mut newest: Vec<_> = rows.iter().rev().take(last).map(|row| clip(row, MAX_ROW_CHARS).into_owned()).take_while(fits).collect();
                newest.reverse();
                return Ok(Reply::ok(if newest.is_empty() { "nothing matches".into() } else { newest.join("\n") }));
            }
        };
        Ok(Reply::ok(clip(&json.to_string(), speaker.budget)))
    }
}
