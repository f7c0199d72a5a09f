//! `run_command`, and the person's own tools, which run as it does.

use std::time::Duration;

use serde_json::json;
use wisp_door::{Command, Visit};
use wisp_store::config::CustomTool;
use wisp_types::event::{CallStatus, Origin};

use super::{Arguments, Problem, Reply, Scene, Tool, Usage, property};

/// No seconds means no limit.
async fn run(
    scene: &Scene<'_>,
    line: String,
    directory: Option<String>,
    seconds: u64,
    outside_sandbox: bool,
) -> Result<Reply, Problem> {
    let time_limit = (seconds > 0).then(|| Duration::from_secs(seconds));
    let command = Command {
        line,
        directory,
        origin: Origin::Model,
        outside_sandbox,
        time_limit,
        output_budget: scene.speaker.budget,
    };
    let ran = scene.visit.run(scene.step, &command).await?;
    Ok(Reply { status: if ran.status == 0 { CallStatus::Ok } else { CallStatus::Failed }, ..Reply::ok(ran.text()) })
}

pub struct RunCommand;

#[async_trait::async_trait]
impl Tool for RunCommand {
    fn name(&self) -> &str {
        "run_command"
    }

    fn usage(&self, visit: &Visit) -> Usage<'_> {
        let mut properties = json!({
            "command": { "type": "string" },
            "workingDirectory": { "type": "string" },
            "timeoutSeconds": property("integer", "For a slow command."),
        });
        if visit.may_leave_sandbox() {
            properties["outsideSandbox"] = property("boolean", "Only after the sandbox refused it. The user is asked.");
        }
        Usage {
            description: "Run a shell command. Nothing keeps running after it ends.",
            properties,
            required: vec!["command"],
        }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let config = scene.visit.config();
        let asked = arguments.optional::<u64>("timeoutSeconds")?.unwrap_or(0).min(config.command_max_timeout_seconds);
        let threads_own = scene.thread.state.setup.command_timeout_seconds;
        let usual =
            threads_own.map_or(config.command_timeout_seconds, |it| it.min(config.command_max_timeout_seconds.max(1)));
        // The model can only lengthen the limit.
        let seconds = if usual == 0 { 0 } else { asked.max(usual) };
        let directory = arguments.optional::<String>("workingDirectory")?.filter(|directory| !directory.is_empty());
        let outside_sandbox = arguments.optional("outsideSandbox")?.unwrap_or(false);
        run(scene, arguments.required("command")?, directory, seconds, outside_sandbox).await
    }
}

#[async_trait::async_trait]
impl Tool for CustomTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let required =
            self.arguments.iter().filter(|(_, argument)| argument.default.is_none()).map(|(name, _)| name.as_str());
        Usage { description: &self.description, properties: json!(self.arguments), required: required.collect() }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let seconds = self.timeout_seconds.unwrap_or(scene.visit.config().command_timeout_seconds);
        run(scene, self.line(arguments.0).map_err(Problem::Malformed)?, self.working_directory.clone(), seconds, false)
            .await
    }
}
