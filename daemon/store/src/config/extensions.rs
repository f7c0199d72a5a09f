//! Hooks and MCP servers, as the person's config and a project's files declare them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wisp_types::extension::{Role, SERVER_MARK};

/// An entry of `mcpServers`, in the form that other agents use too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a command")]
pub struct Server {
    #[serde(default)]
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub disabled: bool,
    /// Others write `"type": "stdio"`.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    pub timeout_seconds: Option<u64>,
    /// False exempts it, and counts only in the person's own config.
    pub sandbox: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a command")]
pub struct Hook {
    pub command: String,
    /// With none, it is for every tool.
    #[serde(default)]
    pub tools: Vec<String>,
    pub timeout_seconds: Option<u64>,
    pub sandbox: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Hooks {
    pub before_tool: Vec<Hook>,
    pub after_tool: Vec<Hook>,
    pub turn_end: Vec<Hook>,
}

impl Hooks {
    pub fn all(&self) -> impl Iterator<Item = (Role, &Hook)> {
        [(Role::BeforeTool, &self.before_tool), (Role::AfterTool, &self.after_tool), (Role::TurnEnd, &self.turn_end)]
            .into_iter()
            .flat_map(|(role, hooks)| hooks.iter().map(move |hook| (role, hook)))
    }
}

impl Server {
    pub fn check(&self, name: &str) -> Result<(), &'static str> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        if !(1..=32).contains(&name.len()) || !name.chars().all(is_plain) || name.contains(SERVER_MARK) {
            Err("its name must be 1 to 32 letters, digits, dashes and single underscores")
        } else if self.command.trim().is_empty() || self.transport.as_ref().is_some_and(|it| it != "stdio") {
            Err("wisp starts servers only over stdio, from a `command`")
        } else if self.env.keys().any(|key| key.is_empty() || !key.chars().all(is_plain)) {
            Err("a name in its env is not a variable's")
        } else {
            Ok(())
        }
    }
}

/// Whether a tool's name is this one, or starts with it where it ends in `*`.
pub fn names_tool(pattern: &str, tool: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == tool, |start| tool.starts_with(start))
}
