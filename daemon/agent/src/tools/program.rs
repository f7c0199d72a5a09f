//! `run_program`: the model's JavaScript, whose calls are made and recorded as the model's own are.

use serde_json::json;
use wisp_door::Visit;
use wisp_program::{Program, Said, Source};
use wisp_types::chat::ToolCall;
use wisp_types::event::{CallStatus, Details};
use wisp_types::id;

use super::{Arguments, Problem, Reply, Scene, Tool, Usage, property, read_arguments};

/// They talk to the person or change the session, which a loop must not.
const NOT_NESTED: [&str; 3] = ["ask", "models", "run_program"];
/// By all of a turn's programs.
const MAX_CALLS: usize = 200;
/// Of a call's arguments, and of its result: a program has no window to fill.
const NESTED_BYTES: usize = 256 << 10;

const DESCRIPTION: &str = "Run JavaScript that calls your other tools, to loop or to filter long output. \
    tools.NAME({...}) gives the tool's text, or throws. You see only what it prints or returns. \
    store(key, json) and load(key) keep data for later programs. It has no other access to files or the network.";

pub struct RunProgram;

fn is_nested(details: &Details) -> bool {
    matches!(details, Details::ToolCalled(it) if it.parent.is_some())
}

impl Scene<'_> {
    async fn nested(&mut self, tool: String, arguments: String) -> Result<String, String> {
        if NOT_NESTED.contains(&tool.as_str()) {
            return Err(format!("{tool} cannot be called from a program"));
        }
        if tool.len() + arguments.len() > NESTED_BYTES {
            return Err("a call's arguments are over 256 KiB".into());
        }
        let mut call = ToolCall { id: id::random(9), name: tool, arguments, recovered: false };
        let arguments = read_arguments(&mut call);
        let mut speaker = self.speaker.clone();
        speaker.budget = speaker.budget.max(NESTED_BYTES);
        let Self { services, visit, step, tools, thread, spent, .. } = self;
        let mut scene = Scene { services, visit, step: *step, tools, speaker: &speaker, thread, spent };
        let Reply { text, status, .. } = scene.call(&call, arguments).await;
        // A command that ran and failed, as grep does when it finds nothing, has a result like any other.
        text.strip_prefix("error: ").filter(|_| status != CallStatus::Ok).map(String::from).map_or(Ok(text), Err)
    }

    /// What the program printed, and why it failed if it did.
    async fn run_program(&mut self, mut program: Program, code: String) -> (String, Option<String>) {
        let tools = self.tools.names().into_iter().filter(|name| !NOT_NESTED.contains(&name.as_str())).collect();
        let (source, stop) = (Source { code, tools, stored: self.thread.state.stored.clone() }, &self.step.stop.asked);
        let mut said = stop.run_until_cancelled(program.run(&source)).await;
        for calls in self.step.recorder.count(is_nested).min(MAX_CALLS)..=MAX_CALLS {
            match said {
                None => return (String::new(), Some("it was stopped by the person".into())),
                Some(Said::Ended { printed, outcome }) => {
                    return (printed, outcome.map(|stored| self.thread.state.stored = stored).err());
                }
                Some(Said::Call { .. }) if calls == MAX_CALLS => break,
                Some(Said::Call { tool, arguments }) => {
                    let result = self.nested(tool, arguments).await;
                    said = stop.run_until_cancelled(program.resume(&result)).await;
                }
            }
        }
        (String::new(), Some(format!("this turn's programs have made more than {MAX_CALLS} calls")))
    }
}

#[async_trait::async_trait]
impl Tool for RunProgram {
    fn name(&self) -> &str {
        "run_program"
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({ "code": property("string", "The body of an async function.") });
        Usage { description: DESCRIPTION, properties, required: vec!["code"] }
    }

    async fn call(&self, scene: &mut Scene<'_>, arguments: Arguments<'_>) -> Result<Reply, Problem> {
        let code = arguments.required("code")?;
        let program = Program::start(&scene.services.door.programs.daemon)
            .map_err(|error| Problem::failed(format!("the interpreter could not be started: {error}")))?;
        let earlier = scene.step.recorder.count(is_nested);
        let (printed, failure) = scene.run_program(program, code).await;
        let text = match (&failure, printed.trim_end()) {
            (None, "") => "it printed and returned nothing".into(),
            (None, printed) => printed.into(),
            (Some(why), printed) if scene.step.recorder.count(is_nested) == earlier => {
                format!("the program failed: {why}\n{printed}")
            }
            (Some(why), printed) => format!("the program failed: {why}. What its calls did stands.\n{printed}"),
        };
        let text = scene.visit.fit(scene.step, self.name(), text.trim_end(), scene.speaker.budget);
        Ok(if failure.is_some() { Reply::failed(text) } else { Reply::ok(text) })
    }
}
