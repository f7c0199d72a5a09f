//! An error as it reaches the person.

use serde::{Deserialize, Serialize};

/// What went wrong, in words that name the cause and the next step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// The caller asked for something that makes no sense: a bad name, a malformed config.
    Usage,
    /// The caller may not do this.
    Forbidden,
    /// There is no default model yet; a client with a terminal offers one.
    NoModel,
    Runtime,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::new(FailureKind::Usage, message)
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self::new(FailureKind::Forbidden, message)
    }

    pub fn runtime(message: impl ToString) -> Self {
        Self::new(FailureKind::Runtime, message)
    }
}
