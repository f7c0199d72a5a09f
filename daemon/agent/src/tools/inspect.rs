//! `inspect`: wisp's own settings, state and record, to read.

use serde_json::{Value, json};
use wisp_door::Visit;
use wisp_store::config;
use wisp_store::journal::Query;
use wisp_types::event::Event;
use wisp_types::text::clip;
use wisp_types::{Grant, VERSION, named_enum};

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

/// The `last` rows, or as many of them as fit in `room` bytes.
fn newest(rows: &[String], last: usize, mut room: usize) -> String {
    let fits = |row: &String| room.checked_sub(row.len() + 1).map(|left| room = left).is_some();
    let clipped = rows.iter().rev().take(last).map(|row| clip(row, MAX_ROW_CHARS).into_owned());
    let mut newest: Vec<_> = clipped.take_while(fits).collect();
    newest.reverse();
    if newest.is_empty() { "nothing matches".into() } else { newest.join("\n") }
}

fn approval(Grant { pattern, scope, level, working_directory, .. }: &Grant) -> Value {
    json!({ "pattern": pattern, "scope": scope, "level": level, "folder": working_directory })
}

fn status(Scene { visit, speaker, thread, .. }: &Scene<'_>) -> Value {
    json!({
        "version": VERSION,
        "model": thread.about.model,
        "window": speaker.capabilities.window,
        "session": visit.terms.session,
        "thread": visit.terms.thread,
        "turn": thread.about.turns,
        "entries": thread.about.entries,
        "mode": visit.terms.mode,
        "sandbox": visit.is_confined(),
        "directory": visit.caller.directory,
        "waiting": visit.inbox().pending().len(),
    })
}

async fn recorded(
    scene: &Scene<'_>,
    what: What,
    last: usize,
    arguments: &Arguments<'_>,
) -> Result<Vec<Event>, Problem> {
    let Scene { services, visit, thread, .. } = scene;
    let given = |name| arguments.optional::<String>(name).map(|text| text.filter(|text| !text.is_empty()));
    let kinds = if what == What::Calls { vec!["tool".into()] } else { Vec::from_iter(given("kind")?) };
    let mut turn = arguments.optional::<u64>("turn")?;
    let session = match given("session")?.filter(|id| id != "current" && *id != visit.terms.session) {
        None => {
            turn = turn.map(|turn| thread.journal_turn(turn));
            visit.terms.session.clone()
        }
        Some(id) if thread.state.sessions.contains(&id) => id,
        // Another conversation is not this one's model's to read.
        Some(_) => {
            return Err(Problem::failed(format!("this thread's sessions are {}", thread.state.sessions.join(", "))));
        }
    };
    let query = Query { session: Some(session), kinds, ..Query::default() };
    let count = if turn.is_some() { SEARCHED_EVENTS } else { 2 * last + 1 };
    let mut events =
        tokio::task::block_in_place(|| services.journal.last_events(&query, count)).map_err(Problem::failed)?;
    events.retain(|event| turn.is_none() || event.place.turn == turn);
    Ok(events)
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

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let what = arguments.required("what")?;
        let last = arguments.optional("last")?.unwrap_or(USUAL_ROWS).clamp(1, MAX_ROWS);
        let json = match what {
            What::Config => without_unset(config::shown(scene.visit.config())).unwrap_or_default(),
            What::Approvals => scene.services.door.grants.all()?.iter().rev().take(last).map(approval).collect(),
            What::Status => status(scene),
            What::Audit | What::Calls => {
                let events = recorded(scene, what, last, &arguments).await?;
                return Ok(Reply::ok(newest(&rows(what, &events), last, scene.speaker.budget)));
            }
        };
        Ok(Reply::ok(clip(&json.to_string(), scene.speaker.budget)))
    }
}
