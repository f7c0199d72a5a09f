//! The model's tools. None can act but through the door.

mod arguments;
mod page;

use std::time::Duration;

use arguments::Arguments;
pub use arguments::read_arguments;
use serde_json::{Value, json};
use wisp_door::{Command, Edit, EditMode, Refusal, Step, Visit};
use wisp_store::config::{Config, CustomTool};
use wisp_types::Failure;
use wisp_types::chat::ToolSpec;
use wisp_types::event::{CallStatus, Origin};

const DEFAULT_LINES: usize = 100;

#[derive(Clone)]
enum Tool {
    RunCommand,
    ReadFile,
    EditFile,
    Custom(CustomTool),
}

/// What a call asks for, once its arguments have been checked.
enum Request {
    Run(Command),
    Read { path: String, offset: usize, limit: usize },
    Edit(Edit),
}

/// What the model is told.
pub struct Reply {
    pub text: String,
    pub status: CallStatus,
    /// The call named no tool, or its arguments could not be used.
    pub is_malformed: bool,
}

impl Reply {
    fn ok(text: String) -> Self {
        Self { text, status: CallStatus::Ok, is_malformed: false }
    }

    pub fn failed(problem: impl std::fmt::Display) -> Self {
        Self { text: format!("error: {problem}"), status: CallStatus::Failed, is_malformed: false }
    }
}

impl Tool {
    fn name(&self) -> &str {
        match self {
            Self::RunCommand => "run_command",
            Self::ReadFile => "read_file",
            Self::EditFile => "edit_file",
            Self::Custom(tool) => &tool.name,
        }
    }

    fn spec(&self, visit: &Visit) -> ToolSpec {
        let of = |kind: &str, description: &str| json!({ "type": kind, "description": description });
        let (description, properties, required) = match self {
            Self::RunCommand => {
                let mut properties = json!({
                    "command": { "type": "string" },
                    "workingDirectory": { "type": "string" },
                    "timeoutSeconds": of("integer", "For a slow command."),
                });
                if visit.may_leave_sandbox() {
                    properties["outsideSandbox"] =
                        of("boolean", "Only after the sandbox refused it. The user is asked.");
                }
                ("Run a shell command. Nothing keeps running after it ends.", properties, vec!["command"])
            }
            Self::ReadFile => {
                let properties = json!({ "path": { "type": "string" }, "offset": of("integer", "First \
                    line."), "limit": of("integer", "How many lines.") });
                ("Read a text file, with line numbers.", properties, vec!["path"])
            }
            Self::EditFile => {
                let properties = json!({
                    "path": { "type": "string" },
                    "mode": { "type": "string", "enum": EditMode::ALL },
                    "content": of("string", "The new text."),
                    "line": of("integer", "The line to replace."),
                    "find": of("string", "The text to replace; with line, text that the line has."),
                });
                (
                    "Change a text file: write all of it, append to it, or replace a line or some text.",
                    properties,
                    vec!["path", "mode", "content"],
                )
            }
            Self::Custom(tool) => {
                let required = tool
                    .arguments
                    .iter()
                    .filter(|(_, argument)| argument.default.is_none())
                    .map(|(name, _)| name.as_str());
                (tool.description.as_str(), json!(tool.arguments), required.collect())
            }
        };
        ToolSpec {
            name: self.name().into(),
            description: description.into(),
            parameters: json!({ "type": "object", "properties": properties, "required": required }),
        }
    }

    fn request(&self, given: &Value, config: &Config, output_budget: usize) -> Result<Request, String> {
        let arguments = Arguments(given);
        let command = |line, directory, seconds: u64, outside_sandbox| {
            let time_limit = (seconds > 0).then(|| Duration::from_secs(seconds));
            Request::Run(Command { line, directory, origin: Origin::Model, outside_sandbox, time_limit, output_budget })
        };
        let usual = config.command_timeout_seconds;
        Ok(match self {
            Self::RunCommand => {
                // The model can only lengthen the limit.
                let asked =
                    arguments.optional::<u64>("timeoutSeconds")?.unwrap_or(0).min(config.command_max_timeout_seconds);
                let directory =
                    arguments.optional::<String>("workingDirectory")?.filter(|directory| !directory.is_empty());
                let outside_sandbox = arguments.optional("outsideSandbox")?.unwrap_or(false);
                command(
                    arguments.required("command")?,
                    directory,
                    if usual == 0 { 0 } else { asked.max(usual) },
                    outside_sandbox,
                )
            }
            Self::Custom(tool) => {
                command(tool.line(given)?, tool.working_directory.clone(), tool.timeout_seconds.unwrap_or(usual), false)
            }
            Self::ReadFile => Request::Read {
                path: arguments.required("path")?,
                offset: arguments.optional("offset")?.unwrap_or(1).max(1),
                limit: arguments.optional("limit")?.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES),
            },
            Self::EditFile => Request::Edit(Edit {
                path: arguments.required("path")?,
                mode: arguments.required("mode")?,
                content: arguments.required("content")?,
                line: arguments.optional("line")?,
                find: arguments.optional("find")?,
            }),
        })
    }
}

/// The tools of one session.
pub struct Toolbox(Vec<Tool>);

impl Toolbox {
    /// With `wanted`, only those; otherwise all that the config does not disable.
    pub fn new(config: &Config, wanted: Option<&[String]>) -> Result<Self, Failure> {
        let custom = config.tools.custom.iter().cloned().map(Tool::Custom);
        let enabled = [Tool::RunCommand, Tool::ReadFile, Tool::EditFile]
            .into_iter()
            .chain(custom)
            .filter(|tool| !config.tools.disabled.iter().any(|name| name == tool.name()));
        let mut toolbox = Self(enabled.collect());
        if let Some(unknown) = wanted.into_iter().flatten().find(|name| toolbox.find(name).is_none()) {
            return Err(Failure::usage(toolbox.no_such_tool(unknown)));
        }
        toolbox.0.retain(|tool| wanted.is_none_or(|names| names.iter().any(|name| name == tool.name())));
        Ok(toolbox)
    }

    fn find(&self, name: &str) -> Option<&Tool> {
        self.0.iter().find(|tool| tool.name() == name)
    }

    fn no_such_tool(&self, name: &str) -> String {
        format!("there is no tool `{}`; the tools are: {}", wisp_types::text::clip(name, 64), self.names().join(", "))
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|tool| tool.name().into()).collect()
    }

    pub fn specs(&self, visit: &Visit) -> Vec<ToolSpec> {
        self.0.iter().map(|tool| tool.spec(visit)).collect()
    }

    /// `arguments` is `None` when they were not a JSON object.
    pub async fn call(
        &self,
        visit: &Visit,
        step: Step<'_>,
        name: &str,
        arguments: Option<Value>,
        budget: usize,
    ) -> Result<Reply, Refusal> {
        let request = self.find(name).ok_or_else(|| self.no_such_tool(name)).and_then(|tool| {
            let arguments =
                arguments.ok_or("the arguments were cut off or are not a JSON object, so nothing was done")?;
            tool.request(&arguments, visit.config(), budget)
                .map_err(|problem| format!("{problem}; {name} takes {}", tool.spec(visit).parameters))
        });
        match request {
            Err(problem) => Ok(Reply { is_malformed: true, ..Reply::failed(problem) }),
            Ok(Request::Edit(edit)) => visit.edit(step, &edit).await.map(Reply::ok),
            Ok(Request::Run(command)) => {
                let ran = visit.run(step, &command).await?;
                Ok(Reply {
                    status: if ran.status == 0 { CallStatus::Ok } else { CallStatus::Failed },
                    ..Reply::ok(ran.text())
                })
            }
            Ok(Request::Read { path, offset, limit }) => {
                let file = visit.open(step, &path).await?;
                let page = tokio::task::spawn_blocking(move || page::page(file, offset, limit, budget))
                    .await
                    .unwrap_or_else(|error| Err(error.into()));
                page.map(Reply::ok).map_err(|error| Refusal::Failed(format!("cannot read {path}: {error}")))
            }
        }
    }
}
