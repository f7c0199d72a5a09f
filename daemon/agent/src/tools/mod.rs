//! The model's tools. None can act but through the door.

mod arguments;
mod ask;
mod commands;
mod date;
mod files;
mod inspect;
mod memory;
mod models;
mod notify;
mod page;
mod system;

use std::sync::Arc;

use arguments::Arguments;
pub use arguments::read_arguments;
use serde_json::{Value, json};
use wisp_door::{Refusal, Step, Visit};
use wisp_store::config::Config;
use wisp_types::Failure;
use wisp_types::chat::ToolSpec;
use wisp_types::event::CallStatus;
use wisp_types::report::ListedTool;

use crate::Services;
use crate::thread::Thread;
use crate::turn::{Speaker, Spent};

/// What a tool has to work with.
pub struct Scene<'a> {
    pub services: &'a Arc<Services>,
    pub visit: &'a Visit,
    pub step: Step<'a>,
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
pub struct Toolbox(Vec<Arc<dyn Tool>>);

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
    own.into_iter().chain(custom).filter(|tool| !config.tools.disabled.iter().any(|name| name == tool.name())).collect()
}

pub fn catalogue(visit: &Visit) -> Vec<ListedTool> {
    all(visit.config())
        .iter()
        .map(|tool| ListedTool { spec: spec(tool.as_ref(), visit), default: tool.is_usual(visit.config()) })
        .collect()
}

impl Toolbox {
    /// With `wanted`, only those; otherwise the usual ones.
    pub fn new(config: &Config, wanted: Option<&[String]>) -> Result<Self, Failure> {
        let mut toolbox = Self(all(config));
        if let Some(unknown) = wanted.into_iter().flatten().find(|name| toolbox.find(name).is_none()) {
            return Err(Failure::usage(toolbox.no_such_tool(unknown)));
        }
        toolbox
            .0
            .retain(|tool| wanted.map_or(tool.is_usual(config), |names| names.iter().any(|name| name == tool.name())));
        Ok(toolbox)
    }

    fn find(&self, name: &str) -> Option<&dyn Tool> {
        self.0.iter().find(|tool| tool.name() == name).map(Arc::as_ref)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn no_such_tool(&self, name: &str) -> String {
        format!("there is no tool `{}`; the tools are: {}", wisp_types::text::clip(name, 64), self.names().join(", "))
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|tool| tool.name().into()).collect()
    }

    pub fn specs(&self, visit: &Visit) -> Vec<ToolSpec> {
        self.0.iter().map(|tool| spec(tool.as_ref(), visit)).collect()
    }

    /// `arguments` is `None` when they were not a JSON object.
    pub async fn call(&self, scene: &mut Scene<'_>, name: &str, arguments: Option<Value>) -> Reply {
        let Some(tool) = self.find(name) else { return Reply::malformed(self.no_such_tool(name)) };
        let Some(arguments) = arguments else {
            return Reply::malformed("the arguments were cut off or are not a JSON object, so nothing was done".into());
        };
        tool.call(scene, Arguments(&arguments)).await.unwrap_or_else(|problem| match problem {
            Problem::Malformed(problem) => {
                Reply::malformed(format!("{problem}; {name} takes {}", spec(tool, scene.visit).parameters))
            }
            Problem::Refused(refusal) => Reply::refused(&refusal),
        })
    }
}
