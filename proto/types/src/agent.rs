//! Another agent's dealings with wisp: its calls over MCP, and its hooks.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat::Think;
use crate::fact::FactScope;
use crate::{Audience, Failure, named_enum};

named_enum! {
    /// An agent whose shell commands wisp can be asked about.
    pub enum Hooked {
        ClaudeCode = "claude-code",
        Codex = "codex",
        Gemini = "gemini",
    }
}

impl Hooked {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    pub fn audience(self) -> Audience {
        match self {
            Self::ClaudeCode => Audience::ClaudeCode,
            Self::Codex => Audience::Codex,
            Self::Gemini => Audience::Gemini,
        }
    }
}

/// What wisp makes of another agent's command, each with its reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    /// The person approved all of it for that agent, now or earlier.
    Approved(String),
    /// wisp would not ask about it, which says nothing of whether that agent would.
    Unopposed(String),
    Refused(String),
}

/// A call of one of the tools of `wisp mcp`. Its `thread_id` has been taken out of its arguments.
#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "tool", content = "arguments", rename_all = "snake_case", deny_unknown_fields)]
pub enum McpCall {
    Respond(Box<Respond>),
    SetFactScope { fact_id: String, scope: FactScope },
    CloseThread {},
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Respond {
    pub prompt: String,
    pub task: Option<String>,
    pub schema: Option<Value>,
    pub instructions: Option<String>,
    pub tools: Option<Vec<String>>,
    pub model: Option<String>,
    pub think: Option<Think>,
    pub command_timeout_seconds: Option<u64>,
}

impl McpCall {
    pub fn read(tool: &str, arguments: &Value) -> Result<Self, Failure> {
        let mut arguments = arguments.clone();
        arguments.as_object_mut().map(|arguments| arguments.remove("thread_id"));
        serde_json::from_value(serde_json::json!({ "tool": tool, "arguments": arguments }))
            .map_err(|error| Failure::usage(format!("{tool} cannot take those arguments: {error}")))
    }
}
