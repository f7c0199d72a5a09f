//! A conversation as a model sees it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::named_enum;

/// Far more than any window holds.
pub const MAX_PROMPT_BYTES: usize = 4 << 20;
pub const PROMPT_TOO_LONG: &str = "the prompt is larger than 4 MiB; put it in a file, and ask about the file";
pub const PROMPT_IS_EMPTY: &str = "the prompt is empty; say what you want, as in `wisp \"what is in README.md?\"`";

/// The names of wisp's own tools.
pub const OWN_TOOLS: [&str; 11] = [
    "current_date",
    "run_command",
    "read_file",
    "edit_file",
    "inspect",
    "notify",
    "system_info",
    "memory",
    "models",
    "ask",
    "run_program",
];

/// What a template puts around a message.
const FRAMING_TOKENS: usize = 5;

/// About what the usual tokenizers make of a text. They take words whole, and digits and signs nearly one by one.
pub fn estimated_tokens(text: &str) -> usize {
    let twentieths = text.chars().zip(['\0'].into_iter().chain(text.chars())).map(|(c, last)| match c {
        'a'..='z' | 'A'..='Z' => 5,
        '0'..='9' => 14,
        _ if c == last && c.is_ascii() => 2,
        ' ' => 3,
        _ if c.len_utf8() > 2 => 20,
        _ => 11,
    });
    twentieths.sum::<usize>().div_ceil(20)
}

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

    pub fn estimated_tokens(&self) -> usize {
        let calls = if let Self::Assistant { calls, .. } = self { &calls[..] } else { &[] };
        let of_calls: usize = calls.iter().map(|call| FRAMING_TOKENS * 3 + estimated_tokens(&call.arguments)).sum();
        FRAMING_TOKENS + estimated_tokens(self.text()) + of_calls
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
    /// The model wrote it as its reply's text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recovered: bool,
}

impl ToolCall {
    /// One with no id yet.
    pub fn new(name: impl Into<String>, arguments: impl ToString) -> Self {
        Self { name: name.into(), arguments: arguments.to_string(), ..Self::default() }
    }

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
    pub think: Option<Think>,
    /// A JSON Schema that the reply is held to, by a backend that can.
    pub schema: Option<Value>,
    /// How many of the messages are the same from one session to the next, and so worth keeping on the disk.
    pub preamble: usize,
    /// Whose conversation it is, so that the engine can keep what it has read of each.
    pub thread: Option<String>,
}

impl Prompt {
    /// For wisp's own use of a model: no tools, no thinking, and the same answer every time.
    pub fn aside(messages: Vec<Message>, max_tokens: u32) -> Self {
        Self { messages, max_tokens: Some(max_tokens), greedy: true, think: Some(Think::Off), ..Self::default() }
    }

    pub fn estimated_tokens(&self) -> usize {
        let tools = self.tools.iter().map(|tool| estimated_tokens(&tool.to_chat_completions().to_string()));
        tools.chain(self.messages.iter().map(Message::estimated_tokens)).sum()
    }
}

named_enum! {
    pub enum Effort {
        Low = "low",
        Medium = "medium",
        High = "high",
        Max = "max",
    }
}

/// In JSON: `false`, `true`, or the effort's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Think {
    Off,
    On,
    With(Effort),
}

impl std::str::FromStr for Think {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "off" | "false" => Ok(Self::Off),
            "on" | "true" => Ok(Self::On),
            _ => text
                .parse()
                .map(Self::With)
                .map_err(|_| format!("`{text}` is not one of on, off, low, medium, high, max")),
        }
    }
}

impl TryFrom<Value> for Think {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<Think> for Value {
    fn from(think: Think) -> Self {
        if let Think::With(effort) = think { effort.name().into() } else { (think == Think::On).into() }
    }
}

impl std::fmt::Display for Think {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::On => "on",
            Self::With(effort) => effort.name(),
        })
    }
}

/// What a backend reports while it works.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Piece {
    Text(String),
    Thinking(String),
    Activity(String),
    /// Something that the person should know.
    Note(String),
    /// The text so far turns out to have been thinking.
    Retracted,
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
    /// Neither the server nor the config gave the window, so it may well be larger.
    #[serde(default)]
    pub window_assumed: bool,
    #[serde(default)]
    pub reasoning: bool,
}
