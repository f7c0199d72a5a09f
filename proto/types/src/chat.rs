//! A conversation as a model sees it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    System { text: String },
    User { text: String },
    Assistant { text: String, calls: Vec<ToolCall> },
    Tool { call: String, tool: String, text: String },
}

impl Message {
    pub fn system(text: impl Into<String>) -> Self {
        Self::System { text: text.into() }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into() }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), calls: Vec::new() }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::System { text } | Self::User { text } | Self::Assistant { text, .. } | Self::Tool { text, .. } => {
                text
            }
        }
    }

    /// The Chat Completions form, which llama.cpp's chat layer reads too.
    pub fn to_chat_completions(&self) -> Value {
        match self {
            Self::System { text } => json!({ "role": "system", "content": text }),
            Self::User { text } => json!({ "role": "user", "content": text }),
            Self::Assistant { text, calls } if calls.is_empty() => json!({ "role": "assistant", "content": text }),
            Self::Assistant { text, calls } => {
                let calls: Vec<_> = calls.iter().map(ToolCall::to_chat_completions).collect();
                json!({ "role": "assistant", "content": text, "tool_calls": calls })
            }
            Self::Tool { call, tool, text } => {
                json!({ "role": "tool", "tool_call_id": call, "name": tool, "content": text })
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text. As a model sends it, it may be anything.
    pub arguments: String,
}

impl ToolCall {
    fn to_chat_completions(&self) -> Value {
        json!({ "id": self.id, "type": "function", "function": { "name": self.name, "arguments": self.arguments } })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

impl ToolSpec {
    pub fn to_chat_completions(&self) -> Value {
        json!({ "type": "function", "function": self })
    }
}

/// One call to a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub max_tokens: Option<u32>,
    /// Always take the likeliest token.
    pub greedy: bool,
    /// Whether a model that can think should; unset leaves it to the model.
    pub think: Option<bool>,
}

/// What a backend reports while it works.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Piece {
    Text(String),
    Thinking(String),
    Activity(String),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
    /// The model ran out of tokens before it had finished.
    pub cut_short: bool,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    /// How much of `input` did not have to be read again.
    pub cached: u64,
    pub reasoning: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub tool_calling: bool,
    /// In tokens.
    pub window: u32,
}
