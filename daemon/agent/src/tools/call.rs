//! One call from start to end: recorded, put to the hooks, made, and masked.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Value, json};
use wisp_door::{Heard, Refusal, Step};
use wisp_types::chat::ToolCall;
use wisp_types::event::{ToolCalled, ToolResult};
use wisp_types::extension::Role;
use wisp_types::text::clip;

use super::{Reply, Scene};

impl Scene<'_> {
    /// The error in `arguments` is their text, which was no JSON object. Within another call, this one is nested in it.
    pub async fn call(&mut self, call: &ToolCall, arguments: Result<Value, String>) -> Reply {
        let (recorder, since) = (self.step.recorder.in_call(&call.id), Instant::now());
        let called = ToolCalled {
            tool: clip(&call.name, 64).into(),
            arguments: arguments.clone().unwrap_or_else(Value::String),
            recovered: call.recovered,
            parent: self.step.recorder.place().call.clone(),
        };
        recorder.record(called.clone());
        let Self { services, visit, step, tools, speaker, thread, spent } = self;
        let step = Step { recorder: &recorder, stop: step.stop };
        let mut scene = Scene { services, visit, step, tools, speaker, thread, spent };
        let reply = match &arguments {
            Ok(arguments) if tools.has(&call.name) => scene.between_hooks(&called, arguments).await,
            Ok(_) => Reply::malformed(tools.no_such_tool(&call.name)),
            Err(_) => {
                Reply::malformed("the arguments were cut off or are not a JSON object, so nothing was done".into())
            }
        };
        let (output, seconds) = (reply.text.clone(), since.elapsed().as_secs_f64());
        recorder.record(ToolResult { tool: called.tool, bytes: output.len(), output, seconds, status: reply.status });
        reply
    }

    async fn between_hooks(&mut self, called: &ToolCalled, arguments: &Value) -> Reply {
        let (visit, step, tool) = (self.visit, self.step, called.tool.as_str());
        let facts = || json!({ "tool": tool, "arguments": arguments });
        let Heard { mut notes, denial, .. } = visit.run_hooks(step, Role::BeforeTool, Some(tool), facts).await;
        if let Some(why) = denial {
            visit.record_hooks_denial(step, called, &why);
            return Reply::refused(&Refusal::Denied(why));
        }
        let mut reply = self.tools.call(self, tool, arguments).await;
        reply.text = step.recorder.markers().mask_output(&reply.text).into_owned();
        let facts = || json!({ "tool": tool, "arguments": arguments, "status": reply.status, "output": reply.text });
        let after = visit.run_hooks(step, Role::AfterTool, Some(tool), facts).await;
        match (after.denial, self.kept_output()) {
            (Some(why), kept) => {
                // Or `memory` would give it. The status stays, so that nothing takes the call for undone.
                kept.inspect(|path| _ = std::fs::remove_file(path));
                reply.text = format!("The call was made, and its result is withheld: {why}");
            }
            (None, Some(path)) => {
                self.thread.new_files.push(path);
                if called.parent.is_none() && self.speaker.capabilities.tool_calling && self.tools.has("memory") {
                    let id = step.recorder.place().call.as_deref().unwrap_or_default();
                    reply.text += &format!(" Or ask memory: recall output {id} matching TEXT.");
                }
            }
            (None, None) => {}
        }
        notes.extend(after.notes);
        reply.text.extend(notes.iter().map(|note| format!("\nnote from a hook: {note}")));
        reply
    }

    /// The file with all of this call's output, if the model got only a part.
    fn kept_output(&self) -> Option<PathBuf> {
        let recorder = self.step.recorder;
        recorder.kept_outputs().into_iter().rfind(|(call, _)| *call == recorder.place().call).map(|(_, kept)| kept.path)
    }
}
