//! The gate: a line, a policy and the person's grants go in; a decision comes out, with its reasons.
//!
//! Everything here is a pure function. [`assess`] reads and rates a line, and [`decide`] rules on the result.

mod assessment;
pub mod classifier;
pub mod credentials;
mod decide;
pub mod grants;
pub mod hosts;
mod paths;
mod rating;
pub mod reach;
mod rules;
pub mod shell;

pub use assessment::{Assessment, Part, assess, assess_call, assess_edit, assess_read};
pub use decide::{Decision, Policy, decide, report};
pub use paths::{Surroundings, is_loopback_address};

/// Parses the built-in tables now, so that the first verdict does not have to.
pub fn warm_up() {
    assess("true", &Surroundings::default(), Some(classifier::Classifier::built_in()));
}
