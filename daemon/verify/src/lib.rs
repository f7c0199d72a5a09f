//! What a turn really did, from its events, and whether its reply says the same. It is pure, and uses no language
//! model but for the prompt that [`second_look`] builds.

mod call;
mod cited;
mod doubts;
mod evidence;
mod examination;
pub mod labelled;
mod prose;
mod readers;
mod reading;
mod report;
mod scale;
pub mod second_look;

pub use call::{Call, calls};
pub use cited::{cited, unknown_entries};
pub use doubts::Doubt;
pub use evidence::Evidence;
pub use examination::{Examination, SURE, unsupported};
pub use reading::Suspect;
pub use report::report;
pub use scale::Scale;
