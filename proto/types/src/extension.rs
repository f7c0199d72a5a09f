//! Code that a project brings: its hooks and its MCP servers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::inert_line;
use crate::{id, named_enum};

/// What stands between a server's name and its tool's, in the name that the model calls.
pub const SERVER_MARK: &str = "__";

/// What the person is told beside the question.
pub const MEANING: &str = "Once trusted they start unasked, in the sandbox, until a command or a file shown here \
    changes. What they load besides is not watched.";

named_enum! {
    pub enum Role {
        Server = "server",
        BeforeTool = "beforeTool",
        AfterTool = "afterTool",
        TurnEnd = "turnEnd",
    }
}

named_enum! {
    pub enum Trust {
        Trusted = "trusted",
        New = "new",
        /// It was trusted as it used to be.
        Changed = "changed",
        Refused = "refused",
    }
}

named_enum! {
    /// What came of running a hook.
    pub enum HookOutcome {
        Passed = "passed",
        Noted = "noted",
        Denied = "denied",
        /// It denies too.
        Broken = "broken",
    }
}

/// All that trust covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Extension {
    /// It runs here.
    pub folder: PathBuf,
    pub role: Role,
    /// A server's name, or the tools that a hook is for.
    pub name: String,
    pub command: String,
    /// The project's files that the command names.
    pub files: Vec<NamedFile>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NamedFile {
    pub path: String,
    pub sha256: String,
}

/// `server files`, `beforeTool hook for run_command`.
pub fn title(role: Role, name: &str) -> String {
    match (role, name) {
        (Role::Server, _) => format!("server {name}"),
        (_, "") => format!("{role} hook"),
        _ => format!("{role} hook for {name}"),
    }
}

impl Extension {
    pub fn digest(&self) -> String {
        id::sha256(serde_json::to_vec(self).unwrap_or_default())
    }
}

/// A row of `wisp trust list`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedExtension {
    #[serde(flatten)]
    pub extension: Extension,
    pub trust: Trust,
    /// Why the gate would rate its command dangerous.
    #[serde(default)]
    pub dangers: Vec<String>,
}

impl ListedExtension {
    /// What the person reads before they trust it. Nothing from the project can start a line.
    pub fn describe(&self) -> String {
        let Extension { folder, role, name, command, files } = &self.extension;
        let files = files.iter().map(|NamedFile { path, sha256 }| format!("with: {path} (sha256 {sha256:.12})"));
        let dangers = self.dangers.iter().map(|reason| format!("DANGEROUS: it {reason}"));
        let lines = [format!("runs: {command}"), format!("in: {}", folder.display())].into_iter();
        let heading = format!("{} ({})", inert_line(&title(*role, name)), self.trust);
        lines.chain(files).chain(dangers).fold(heading, |text, line| text + "\n  " + &inert_line(&line))
    }
}

/// A project's extensions, and what is wrong with those that cannot be used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extensions {
    pub extensions: Vec<ListedExtension>,
    pub warnings: Vec<String>,
}
