//! The model's tools. None can act but through the door.

mod arguments;
mod ask;
mod call;
mod commands;
mod cut;
mod date;
mod files;
mod inspect;
mod memory;
mod models;
mod notify;
mod page;
mod program;
mod system;

use std::sync::Arc;

use arguments::Arguments;
pub use arguments::read_arguments;
use serde_json::{Value, json};
use wisp_door::{Refusal, Served, ServedTool, Step, Visit};
use wisp_store::config::{Config, names_tool};
use wisp_types::Failure;
use wisp_types::chat::{Prompt, ToolSpec};
use wisp_types::event::CallStatus;
use wisp_types::extension::SERVER_MARK;
use wisp_types::report::ListedTool;

use crate::Services;
use crate::thread::Thread;
use crate::turn::{Speaker, Spent};

/// What a tool has to work with.
pub struct Scene<'a> {
    pub services: &'a Arc<Services>,
    pub visit: &'a Visit,
    pub step: Step<'a>,
    pub tools: &'a Toolbox,
    pub speaker: &'a Speaker,
    pub thread: &'a mut Thread,
    pub spent: &'a mut Spent,
}

/// What the model reads about a tool. Every token of it is read again on a cold start.
struct Usage<'a> {
    description: &'a str,
    properties: Value,
    required: Vec<&'a str>,
}

fn property(kind: &str, description: &str) -> Value {
    json!({ "type": kind, "description": description })
}

enum Problem {
    /// The arguments could not be used.
    Malformed(String),
    Refused(Refusal),
}

impl Problem {
    fn failed(problem: impl ToString) -> Self {
        Self::Refused(Refusal::Failed(problem.to_string()))
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self::failed(failure)
    }
}

#[async_trait::async_trait]
trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// Whether a session has it without naming it.
    fn is_usual(&self, _: &Config) -> bool {
        true
    }

    fn usage(&self, visit: &Visit) -> Usage<'_>;

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem>;
}

fn spec(tool: &dyn Tool, visit: &Visit) -> ToolSpec {
    let Usage { description, properties, required } = tool.usage(visit);
    let parameters = json!({ "type": "object", "properties": properties, "required": required });
    ToolSpec { name: tool.name().into(), description: description.into(), parameters }
}

/// What the model is told.
pub struct Reply {
    pub text: String,
    pub status: CallStatus,
    /// The call named no tool, or its arguments could not be used.
    pub is_malformed: bool,
}

impl Reply {
    fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), status: CallStatus::Ok, is_malformed: false }
    }

    pub fn failed(problem: impl std::fmt::Display) -> Self {
        Self { text: format!("error: {problem}"), status: CallStatus::Failed, is_malformed: false }
    }

    fn malformed(problem: String) -> Self {
        Self { is_malformed: true, ..Self::failed(problem) }
    }

    fn refused(refusal: &Refusal) -> Self {
        let status = match refusal {
            Refusal::Denied(_) => CallStatus::Denied,
            Refusal::NotApproved(_) => CallStatus::Declined,
            Refusal::Failed(_) => CallStatus::Failed,
        };
        Self { status, ..Self::failed(refusal) }
    }
}

/// The tools of one session.
#[derive(Clone)]
pub struct Toolbox {
    own: Vec<Arc<dyn Tool>>,
    /// As they were at the start of the turn.
    served: Vec<ServedTool>,
    /// Those that the session was limited to, if it was.
    wanted: Option<Vec<String>>,
}

fn is_disabled(tool: &str, config: &Config) -> bool {
    config.tools.disabled.iter().any(|pattern| names_tool(pattern, tool))
}

/// All that the config does not disable.
fn all(config: &Config) -> Vec<Arc<dyn Tool>> {
    let own: [Arc<dyn Tool>; 10] = [
        Arc::new(commands::RunCommand),
        Arc::new(files::ReadFile),
        Arc::new(files::EditFile),
        Arc::new(date::CurrentDate),
        Arc::new(system::SystemInfo),
        Arc::new(inspect::Inspect),
        Arc::new(notify::Notify),
        Arc::new(memory::Memory),
        Arc::new(models::Models),
        Arc::new(ask::Ask),
    ];
    let custom = config.tools.custom.iter().map(|tool| Arc::new(tool.clone()) as Arc<dyn Tool>);
    // No flag can turn this one on.
    let program = config.tools.program.then(|| Arc::new(program::RunProgram) as Arc<dyn Tool>);
    own.into_iter().chain(program).chain(custom).filter(|tool| !is_disabled(tool.name(), config)).collect()
}

pub fn catalogue(visit: &Visit) -> Vec<ListedTool> {
    all(visit.config())
        .iter()
        .map(|tool| ListedTool { spec: spec(tool.as_ref(), visit), default: tool.is_usual(visit.config()) })
        .collect()
}

impl Toolbox {
    /// With `wanted`, only those; otherwise the usual ones. What servers have is known only once they have started.
    pub fn new(config: &Config, wanted: Option<&[String]>) -> Result<Self, Failure> {
        let mut toolbox = Self { own: all(config), served: Vec::new(), wanted: wanted.map(Vec::from) };
        if let Some(unknown) =
            wanted.into_iter().flatten().find(|name| !toolbox.has(name) && !name.contains(SERVER_MARK))
        {
            let hint = if unknown == "run_program" { " (tools.program turns it on)" } else { "" };
            return Err(Failure::usage(toolbox.no_such_tool(unknown) + hint));
        }
        toolbox
            .own
            .retain(|tool| wanted.map_or(tool.is_usual(config), |names| names.iter().any(|name| name == tool.name())));
        Ok(toolbox)
    }

    /// Starts the servers whose tools it wants, and takes those tools in place of the ones it had.
    pub async fn call_on_servers(&mut self, visit: &Visit, step: Step<'_>) {
        let wanted = self.wanted.as_ref();
        let wants_server = |server: &str| {
            let start = format!("{server}{SERVER_MARK}");
            wanted.is_none_or(|names| names.iter().any(|name| name.starts_with(&start)))
                && !is_disabled(&start, visit.config())
        };
        let mut served = visit.served_tools(step, wants_server).await;
        served.retain(|ServedTool { spec: ToolSpec { name, .. }, .. }| {
            wanted.is_none_or(|names| names.iter().any(|pattern| names_tool(pattern, name)))
                && !is_disabled(name, visit.config())
                && self.find(name).is_none()
        });
        self.served = served;
    }

    pub fn served_tokens(&self) -> usize {
        Prompt { tools: self.served.iter().map(|tool| tool.spec.clone()).collect(), ..Prompt::default() }
            .estimated_tokens()
    }

    fn find(&self, name: &str) -> Option<&dyn Tool> {
        self.own.iter().find(|tool| tool.name() == name).map(Arc::as_ref)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some() || self.served.iter().any(|tool| tool.spec.name == name)
    }

    fn no_such_tool(&self, name: &str) -> String {
        format!("there is no tool `{}`; the tools are: {}", wisp_types::text::clip(name, 64), self.names().join(", "))
    }

    pub fn names(&self) -> Vec<String> {
        let own = self.own.iter().map(|tool| tool.name().into());
        own.chain(self.served.iter().map(|tool| tool.spec.name.clone())).collect()
    }

    pub fn specs(&self, visit: &Visit) -> Vec<ToolSpec> {
        let own = self.own.iter().map(|tool| spec(tool.as_ref(), visit));
        own.chain(self.served.iter().map(|tool| tool.spec.clone())).collect()
    }

    async fn call(&self, scene: &mut Scene<'_>, name: &str, arguments: &Value) -> Reply {
        if let Some(tool) = self.served.iter().find(|tool| tool.spec.name == name) {
            return match scene.visit.call_served(scene.step, tool, arguments, scene.speaker.budget).await {
                Ok(Served { text, is_error: false }) => Reply::ok(text),
                Ok(Served { text, is_error: true }) => Reply::failed(text),
                Err(refusal) => Reply::refused(&refusal),
            };
        }
        let Some(tool) = self.find(name) else { return Reply::malformed(self.no_such_tool(name)) };
        tool.call(scene, Arguments(arguments)).await.unwrap_or_else(|problem| match problem {
            Problem::Malformed(problem) => {
                Reply::malformed(format!("{problem}; {name} takes {}", spec(tool, scene.visit).parameters))
            }
            Problem::Refused(refusal) => Reply::refused(&refusal),
        })
    }
}
