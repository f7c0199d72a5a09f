//! The tools of `wisp mcp`. Each call is a session of its own, so whatever lasts longer is in its thread or its run.

mod binding;
mod facts;

use std::time::Instant;

use serde_json::{Value, json};
use wisp_door::Stop;
use wisp_types::agent::{McpCall, Respond};
use wisp_types::event::{McpRequested, McpReturned};
use wisp_types::fact::{Fact, FactSource};
use wisp_types::report::TurnReport;
use wisp_types::text::clip;
use wisp_types::{Failure, Update};

use crate::session::Session;

const MAX_RECORDED_CHARS: usize = 2000;

/// A call as the client made it.
#[derive(Clone)]
pub struct ToolUse {
    pub thread: String,
    /// With none, the session only looks at the thread.
    pub tool: Option<String>,
    pub arguments: Value,
}

impl ToolUse {
    fn call(&self) -> Result<Option<McpCall>, Failure> {
        self.tool.as_ref().map(|tool| McpCall::read(tool, &self.arguments)).transpose()
    }
}

/// A long output is left for the caller to fetch, so that it does not fill the caller's window.
fn with_links(report: &TurnReport, inline_bytes: usize) -> Value {
    let mut json = json!(report);
    for (call, shown) in report.calls.iter().zip(json["calls"].as_array_mut().into_iter().flatten()) {
        if let Some(fields) = shown.as_object_mut().filter(|_| call.output.len() > inline_bytes) {
            fields.shift_remove("output");
            fields.insert("outputURI".into(), format!("wisp://threads/{}/output/{}", report.thread_id, call.id).into());
        }
    }
    json
}

impl Session {
    pub(crate) async fn perform(&mut self, stop: &Stop) -> Result<Update, Failure> {
        let using = self.using.take().ok_or_else(|| Failure::usage("this session has no call to make"))?;
        let (call, since) = (using.call()?.ok_or_else(|| Failure::usage("the call names no tool"))?, Instant::now());
        let tool = using.tool.unwrap_or_default();
        self.recorder.record(McpRequested { tool: tool.clone(), arguments: using.arguments });
        let returned = match call {
            McpCall::Respond(respond) => self.respond(*respond, stop).await,
            McpCall::SetFactScope { fact_id, scope } => self.set_fact_scope(&fact_id, scope).await,
            McpCall::CloseThread {} => {
                self.is_thread_closed = true;
                Ok(json!({ "thread_id": using.thread, "closed": true }))
            }
        };
        let text = match &returned {
            Ok(json) => json["text"].as_str().map_or_else(|| json.to_string(), String::from),
            Err(failure) => failure.message.clone(),
        };
        let (text, seconds) = (clip(&text, MAX_RECORDED_CHARS).into(), since.elapsed().as_secs_f64());
        self.recorder.record(McpReturned { tool, is_error: returned.is_err(), text, seconds });
        returned.map(Update::Returned)
    }

    async fn respond(&mut self, Respond { prompt, task, .. }: Respond, stop: &Stop) -> Result<Value, Failure> {
        if let Some(task) = task.filter(|task| !task.trim().is_empty()) {
            // The caller is an agent, whose word does not rank as the person's.
            let fact = Fact::parse(&format!("task = {task}"), FactSource::Tool).map_err(Failure::usage)?;
            if self.thread.task().is_none_or(|old| old.value != fact.value) {
                self.thread.add_news(format!("(The task: {})", fact.value), None);
            }
            self.note(fact, &self.recorder.clone());
        }
        match self.prompt(&prompt, stop).await? {
            Update::Replied(report) => Ok(with_links(&report, self.visit.config().inline_output_bytes)),
            _ => Err(Failure::runtime("the turn was stopped")),
        }
    }
}
