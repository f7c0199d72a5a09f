//! What `wispd` and its `wisp-engine` worker say to each other, one JSON value a line.

use serde::{Deserialize, Serialize};

use crate::chat::{Capabilities, Completion, Piece, Prompt};

/// The extensions that an import adds to its output's name while it works.
pub const IMPORT_DRAFTS: [&str; 2] = ["whole", "draft"];

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Complete(Box<Prompt>),
    /// Stop the completion in hand, if there is one.
    Cancel,
    /// Drop what is kept of this thread.
    Forget(String),
}

/// Loading ends in `Ready`, and a completion in `Done`, `Overflow`, `Cancelled` or `Failed`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reply {
    Ready(Capabilities),
    Piece(Piece),
    Done(Completion),
    Overflow { tokens: usize, window: u32 },
    Cancelled,
    Failed(String),
}
