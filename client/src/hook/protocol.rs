//! What each agent sends to a hook, and what it takes back.

use std::path::PathBuf;

use serde_json::{Value, json};
use wisp_types::agent::{Hooked, Judgement};
use wisp_types::text::shell_word;

const ASKING: &str = "PermissionRequest";

/// A shell command that the agent is about to run.
#[derive(Debug, PartialEq)]
pub struct Intent {
    pub line: String,
    /// It may be relative, or empty.
    pub directory: PathBuf,
    pub conversation: String,
}

/// The event that comes before each tool call, and the name of the tool that runs commands.
pub fn names(agent: Hooked) -> [&'static str; 2] {
    if agent == Hooked::Gemini { ["BeforeTool", "run_shell_command"] } else { ["PreToolUse", "Bash"] }
}

/// `None` for a call that is no shell command.
pub fn read(agent: Hooked, input: &Value) -> Result<Option<Intent>, String> {
    let ([event, shell], text) = (names(agent), |pointer| input.pointer(pointer).and_then(Value::as_str));
    let tool = text("/tool_name").ok_or("its input is not a JSON object with a tool_name")?;
    if tool != shell || text("/hook_event_name").is_some_and(|name| name != event && name != ASKING) {
        return Ok(None);
    }
    let words = || {
        input["tool_input"]["command"]
            .as_array()?
            .iter()
            .map(|it| it.as_str().map(shell_word))
            .collect::<Option<Vec<_>>>()
    };
    let line = text("/tool_input/command").map(String::from).or_else(|| words().map(|words| words.join(" ")));
    Ok(Some(Intent {
        line: line.ok_or("its input has no tool_input.command")?,
        directory: [text("/cwd"), text("/tool_input/dir_path")].into_iter().flatten().collect(),
        conversation: text("/session_id").unwrap_or_default().into(),
    }))
}

/// `None` is to say nothing, which leaves the command to the agent's own rules.
pub fn reply(agent: Hooked, input: &Value, judgement: &Judgement) -> Option<Value> {
    let (decision, reason) = match judgement {
        // The person was not shown that it is to leave the agent's sandbox, so the agent has to ask about that.
        Judgement::Approved(_) if input["tool_input"]["dangerouslyDisableSandbox"] == true => return None,
        Judgement::Approved(reason) => ("allow", reason),
        Judgement::Refused(reason) => ("deny", reason),
        Judgement::Unopposed(_) => return None,
    };
    let specific = match (agent, input["hook_event_name"] == ASKING, decision) {
        (Hooked::Gemini, ..) => return Some(json!({ "decision": decision, "reason": reason })),
        (_, true, "allow") => json!({ "hookEventName": ASKING, "decision": { "behavior": decision } }),
        (_, true, _) => json!({ "hookEventName": ASKING, "decision": { "behavior": decision, "message": reason } }),
        // Codex takes an `allow` here only with a rewritten command.
        (Hooked::Codex, false, "allow") => return None,
        _ => {
            json!({ "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason })
        }
    };
    Some(json!({ "hookSpecificOutput": specific }))
}
