//! Rules as data. `rules/README.md` describes the tables and their patterns.

mod call;
mod pattern;
mod programs;
mod table;

pub use call::{Call, Place};
pub use table::{Rating, TABLE};
