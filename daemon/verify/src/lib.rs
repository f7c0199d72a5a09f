//! What a turn really did, worked out from its events and never from the model's word; and what in the model's word
//! that does not bear out.

mod cited;
mod evidence;
mod prose;
mod readers;
mod report;
pub mod second_look;

pub use cited::{cited, unknown_entries};
pub use evidence::{Call, Evidence, calls};
pub use readers::unsupported;
pub use report::report;
