//! What can be read under `wisp://`.

use serde::Serialize;
use serde_json::{Value, json};
use wisp_proto::v1::{AuditQuery, Empty, OutputName, RunId};
use wisp_types::Failure;
use wisp_types::chat::Message;
use wisp_types::fact::{Fact, FactScope};
use wisp_types::report::{ListedTool, ReportedFact};
use wisp_types::thread::{About, Transcript};
use wisp_types::view::{OutputSource, page_of};

use crate::daemon::{Daemon, caller};
use crate::error::Result;

const SCHEME: &str = "wisp://";
const ROWS: usize = 50;
const EVENTS: usize = 100;
const TEXT_BYTES: usize = 16 << 10;
/// How far back the journal is read.
const MAX_EVENTS: u64 = 5000;

/// Each path with what it is. One with braces is a template.
pub const CATALOGUE: &[(&str, &str)] = &[
    ("tools", "The model's tools"),
    ("tools.md", "The model's tools, as Markdown"),
    ("config", "The settings in force, without keys"),
    ("status", "The daemon's state"),
    ("approvals", "Remembered approvals"),
    ("audit", "The journal's latest events"),
    ("audit/{session}", "One session's events"),
    ("facts", "Permanent facts"),
    ("facts/proposed", "Facts that wait for the person"),
    ("facts/{id}", "One permanent fact"),
    ("session/facts", "Facts that all of this server's threads share"),
    ("threads", "The threads that MCP clients have made in this folder"),
    ("threads/{thread_id}", "One thread"),
    ("threads/{thread_id}/context", "Its messages"),
    ("threads/{thread_id}/context/next", "Exactly what the model gets next"),
    ("threads/{thread_id}/context/{turn}", "One turn's messages"),
    ("threads/{thread_id}/facts", "Its facts"),
    ("threads/{thread_id}/facts/{id}", "One of its facts"),
    ("threads/{thread_id}/summary", "The summary of what has left its window"),
    ("threads/{thread_id}/output", "Its calls' outputs"),
    ("threads/{thread_id}/output/{id}", "The whole of one output"),
    ("threads/{thread_id}/reasoning", "The model's thinking"),
    ("threads/{thread_id}/reasoning/{id}", "One stretch of thinking"),
    ("threads/{thread_id}/audit", "Its events"),
];

pub enum Found {
    Whole(Value),
    Markdown(String),
    /// What they are called, all of them, and how many make a page.
    Rows(&'static str, Vec<Value>, usize),
    Text(String),
    /// Only a session can tell what this thread's model gets next.
    NextContext(String),
}

pub struct Address<'a> {
    path: &'a str,
    page: usize,
}

fn missing(what: impl std::fmt::Display) -> crate::error::Error {
    Failure::usage(format!("there is no {what}")).into()
}

impl<'a> Address<'a> {
    pub fn parse(uri: &'a str) -> Result<Self> {
        let rest =
            uri.strip_prefix(SCHEME).ok_or_else(|| missing(format!("such resource; they start with {SCHEME}")))?;
        let (path, query) = rest.split_once('?').unwrap_or((rest, "page=1"));
        let page = query.strip_prefix("page=").and_then(|number| number.parse().ok()).filter(|page| *page > 0);
        Ok(Self {
            path: path.trim_end_matches('/'),
            page: page.ok_or_else(|| missing("such page; write ?page=N, from 1"))?,
        })
    }

    /// The media type and the text.
    pub fn present(&self, found: Found) -> Result<(&'static str, String)> {
        let (name, part, pages, total) = match found {
            Found::Whole(json) => return Ok(("application/json", json.to_string())),
            Found::Markdown(text) => return Ok(("text/markdown", text)),
            Found::Rows(name, rows, size) => {
                let part = rows.chunks(size).nth(self.page - 1).unwrap_or_default();
                (name, json!(part), rows.len().div_ceil(size).max(1), rows.len())
            }
            Found::Text(text) | Found::NextContext(text) => {
                let (part, pages) = page_of(&text, TEXT_BYTES, self.page);
                ("text", json!(part), pages, text.len())
            }
        };
        if self.page > pages {
            return Err(missing(format!("page {}; it has {pages}", self.page)));
        }
        let next = (self.page < pages).then(|| format!("{SCHEME}{}?page={}", self.path, self.page + 1));
        Ok((
            "application/json",
            json!({ name: part, "page": self.page, "pages": pages, "total": total, "next": next }).to_string(),
        ))
    }
}

fn rows<T: Serialize>(name: &'static str, items: impl IntoIterator<Item = T>) -> Found {
    Found::Rows(name, items.into_iter().map(|item| json!(item)).collect(), ROWS)
}

fn facts(facts: Vec<Fact>, thread: &str, id: &[&str]) -> Result<Found> {
    let mut all = facts.into_iter().map(|fact| ReportedFact::new(fact, thread));
    match id {
        [] => Ok(rows("facts", all)),
        _ => all.find(|it| id == [&it.fact.id]).map(|it| Found::Whole(json!(it))).ok_or_else(|| missing("such fact")),
    }
}

/// Whatever is read reaches the calling agent, so only the threads that such an agent made here are given.
async fn threads(daemon: &Daemon) -> Result<Vec<About>> {
    let (all, here): (Vec<About>, _) =
        (daemon.threads().list(Empty {}).await?.get_ref().parse()?, std::env::current_dir()?);
    Ok(all.into_iter().filter(|about| about.entry_point == "mcp" && about.directory == here).collect())
}

async fn events(daemon: &Daemon, session: Option<&str>, kinds: &[&str]) -> Result<Vec<Value>> {
    let (session, kinds) = (session.map(String::from), kinds.iter().copied().map(String::from).collect());
    let query = AuditQuery { session, kinds, last: Some(MAX_EVENTS), ..AuditQuery::default() };
    let (mut batches, mut events) = (daemon.audit().read(query).await?.into_inner(), Vec::new());
    while let Some(batch) = batches.message().await? {
        events.extend(batch.lines.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    }
    Ok(events)
}

async fn in_thread(daemon: &Daemon, id: &str, below: &[&str]) -> Result<Found> {
    if !threads(daemon).await?.iter().any(|about| about.id == id) {
        return Err(missing(format!("thread `{id}`; {SCHEME}threads lists them")));
    }
    let Transcript { about, facts: own, summary, sessions, messages } = daemon.transcript(id).await?;
    let recorded = async |kinds: &[&str]| {
        let mut all = Vec::new();
        for session in &sessions {
            all.extend(events(daemon, Some(session), kinds).await?);
        }
        Result::<_>::Ok(all)
    };
    Ok(match below {
        [] => Found::Whole(json!(about)),
        ["context"] => rows("messages", messages),
        ["context", "next"] => Found::NextContext(id.into()),
        ["context", turn]
            if let Ok(turn @ 1..) = turn.parse::<u64>()
                && turn <= about.turns =>
        {
            rows("messages", messages.iter().filter(|entry| entry.turn == turn))
        }
        ["facts", which @ ..] => {
            facts(own.into_iter().filter(|fact| fact.scope == FactScope::Thread).collect(), id, which)?
        }
        ["summary"] => Found::Text(summary),
        ["output"] => rows(
            "outputs",
            messages.iter().filter_map(|entry| {
                let Message::Tool { call, tool, text } = &entry.message else { return None };
                let uri = format!("{SCHEME}threads/{id}/output/{call}");
                Some(json!({ "id": call, "tool": tool, "turn": entry.turn, "bytes": text.len(), "uri": uri }))
            }),
        ),
        ["output", call] => {
            match daemon.output(OutputName { session: String::new(), thread: id.into(), id: (*call).into() }).await? {
                output if output.source == OutputSource::Missing => return Err(missing(format!("output {call}"))),
                output => Found::Text(output.text),
            }
        }
        ["reasoning"] => rows(
            "reasoning",
            recorded(&["model.reasoning"]).await?.iter().map(|event| {
                let uri = format!("{SCHEME}threads/{id}/reasoning/{}", event["id"].as_str().unwrap_or_default());
                json!({ "id": event["id"], "turn": event["turn"], "tokens": event["details"]["tokens"], "uri": uri })
            }),
        ),
        ["reasoning", which] => {
            let event = recorded(&["model.reasoning"]).await?.into_iter().find(|event| event["id"] == *which);
            Found::Text(
                event.ok_or_else(|| missing("such thinking"))?["details"]["text"].as_str().unwrap_or_default().into(),
            )
        }
        ["audit"] => Found::Rows("events", recorded(&[]).await?, EVENTS),
        _ => return Err(missing("such part of a thread")),
    })
}

/// `run` is this server's.
pub async fn find(address: &Address<'_>, run: &str) -> Result<Found> {
    let daemon = Daemon::connect().await?;
    let tools = async || Result::<Vec<ListedTool>>::Ok(daemon.sessions().tools(caller()?).await?.get_ref().parse()?);
    Ok(match address.path.split('/').collect::<Vec<_>>()[..] {
        ["tools"] => rows("tools", tools().await?),
        ["tools.md"] => {
            Found::Markdown(tools().await?.iter().map(crate::cli::tools::markdown).collect::<Vec<_>>().join("\n"))
        }
        ["config"] => Found::Whole(
            serde_json::from_str(&daemon.config().show(Empty {}).await?.get_ref().json).map_err(Failure::runtime)?,
        ),
        ["status"] => Found::Whole(daemon.control().status(Empty {}).await?.get_ref().parse()?),
        ["approvals"] => rows("approvals", daemon.gate().list_grants(Empty {}).await?.get_ref().parse::<Vec<Value>>()?),
        ["audit"] => Found::Rows("events", events(&daemon, None, &[]).await?.into_iter().rev().collect(), EVENTS),
        ["audit", session] => Found::Rows("events", events(&daemon, Some(session), &[]).await?, EVENTS),
        ["facts", "proposed"] => {
            rows("requests", daemon.waiting().await?.iter().filter(|it| it.subject.fact.is_some()))
        }
        ["facts", ref which @ ..] => facts(daemon.facts().list(Empty {}).await?.get_ref().parse()?, "", which)?,
        ["session", "facts"] => {
            facts(daemon.facts().of_run(RunId { id: run.into() }).await?.get_ref().parse()?, "", &[])?
        }
        ["threads"] => rows("threads", threads(&daemon).await?),
        ["threads", id, ref below @ ..] => in_thread(&daemon, id, below).await?,
        _ => return Err(missing("such resource; resources/list names them")),
    })
}
