//! A remembered approval.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Level, Scope};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub id: String,
    /// `git push *`, or a command's exact text.
    pub pattern: String,
    /// Whether `pattern` is exact text, in which a final `*` is the shell's and not a wildcard.
    #[serde(default)]
    pub exact: bool,
    /// The project that it was given in. It binds every scope but `always`.
    pub working_directory: PathBuf,
    pub scope: Scope,
    /// The highest level that it covers.
    pub level: Level,
    pub granted_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The client whose request it answered.
    pub source: String,
    #[serde(default)]
    pub audience: Audience,
}

/// The conditions under which the approved command was going to run. A grant covers no others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Audience {
    #[default]
    Confined,
    Unconfined,
    // Another agent, in whatever sandbox it has.
    ClaudeCode,
    Codex,
    Gemini,
}
