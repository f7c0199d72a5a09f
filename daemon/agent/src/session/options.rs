//! What a client says when it opens a session.

use wisp_door::{Agent, Asking, Caller};
use wisp_store::Run;
use wisp_types::chat::Think;
use wisp_types::schema::Schema;
use wisp_types::{Failure, Mode, named_enum};

use crate::{Lineage, ToolUse};

named_enum! {
    pub enum EntryPoint {
        Respond = "respond",
        Chat = "chat",
        Tui = "tui",
        Exec = "exec",
        Mcp = "mcp",
        Hook = "hook",
    }
}

impl EntryPoint {
    pub fn is_chat(self) -> bool {
        matches!(self, Self::Chat | Self::Tui)
    }
}

/// What a client of another agent's says about that agent.
pub struct Calling {
    pub name: String,
    pub run: String,
    pub using: Option<ToolUse>,
}

impl Calling {
    /// Also gives what requests and grants name it by.
    pub(super) fn agent(&self, entry_point: EntryPoint, lineage: &Lineage) -> Result<(String, Agent), Failure> {
        let hooked =
            (entry_point == EntryPoint::Hook).then(|| self.name.parse()).transpose().map_err(Failure::usage)?;
        let pid = lineage.agent();
        // A hook's own process is gone after one command.
        let lasts_as = if hooked.is_some() { pid } else { lineage.0.first().copied() };
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
        let name: String = self.name.replace(' ', "-").chars().filter(is_plain).take(32).collect();
        let client = if name.is_empty() { entry_point.to_string() } else { format!("{entry_point}:{name}") };
        Ok((client, Agent { pid, run: Run { pid: lasts_as.unwrap_or(1), id: self.run.clone() }, hooked }))
    }
}

pub struct Options {
    pub entry_point: EntryPoint,
    pub caller: Caller,
    pub model: Option<String>,
    pub instructions: Option<String>,
    /// `None` gives the default tools.
    pub tools: Option<Vec<String>>,
    pub mode: Mode,
    pub is_unsafe: bool,
    pub asking: Asking,
    pub schema: Option<Schema>,
    pub think: Option<Think>,
    pub resume: Option<String>,
    pub save: Option<String>,
    /// The person's own words, where the prompt has piped text too.
    pub request: Option<String>,
    /// Its client has a terminal.
    pub is_person: bool,
    /// Its client takes pages, choices and the standing.
    pub is_rich: bool,
    pub lineage: Lineage,
    pub calling: Option<Calling>,
}
