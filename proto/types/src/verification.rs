//! What came of checking a reply against the calls of its turn.

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// Each reads one form that a claim takes.
    pub enum Reader {
        Call = "call",
        Command = "command",
        Outcome = "outcome",
        Notification = "notification",
        Removal = "removal",
        Write = "write",
        Read = "read",
        Output = "output",
        Count = "count",
        Value = "value",
        Answer = "answer",
        Model = "model",
    }
}

named_enum! {
    pub enum Support {
        Verified = "verified",
        Unsupported = "unsupported",
    }
}

named_enum! {
    pub enum Method {
        Readers = "readers",
        Model = "model",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub reader: Reader,
    pub claim: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    pub status: Support,
    pub method: Method,
    pub claims: Vec<Claim>,
    /// How many calls it was checked against.
    pub calls: usize,
    /// Why the model's step failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Verification {
    pub fn new(method: Method, claims: Vec<Claim>, calls: usize) -> Self {
        let status = if claims.is_empty() { Support::Verified } else { Support::Unsupported };
        Self { status, method, claims, calls, failure: None }
    }

    /// What stands under the reply. There is nothing to say of one that is verified.
    pub fn line(&self) -> Option<String> {
        let (Claim { claim, reason, .. }, rest) = self.claims.split_first()?;
        let more = if rest.is_empty() { String::new() } else { format!(" +{} more", rest.len()) };
        Some(format!("unsupported: \"{claim}\" ({reason}){more}"))
    }
}
