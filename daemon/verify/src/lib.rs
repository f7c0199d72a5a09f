//! What a turn really did, worked out from its events and never from the model's word; and what in the model's word
//! that does not bear out.

mod call;
mod cited;
mod evidence;
mod prose;
mod readers;
mod report;
pub mod second_look;

pub use call::{Call, calls};
pub use cited::{cited, unknown_entries};
pub use evidence::Evidence;
pub use readers::unsupported;
pub use report::report;
