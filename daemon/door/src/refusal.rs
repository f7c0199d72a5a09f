//! Why an action was not carried out.

use wisp_types::event::Verdict;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("command denied by policy: {0}")]
    Denied(String),
    #[error("command not approved: {0}")]
    NotApproved(String),
    /// It makes no sense, or could not be done.
    #[error("{0}")]
    Failed(String),
}

impl Refusal {
    pub(crate) fn verdict_and_reason(&self) -> (Verdict, String) {
        match self {
            Self::NotApproved(reason) => (Verdict::Disapproved, reason.clone()),
            Self::Denied(reason) | Self::Failed(reason) => (Verdict::Denied, reason.clone()),
        }
    }
}
