//! What the end-to-end tests and the benchmark stand on: a throwaway machine, a terminal, a model server and a hub.
#![expect(clippy::unwrap_used, clippy::panic, reason = "this is test code, where a failure should stop the test")]

mod http;
pub mod hub;
pub mod model;
mod terminal;
mod world;

use std::io::Write;
use std::time::Duration;

pub use http::serve_text;
pub use terminal::Terminal;
pub use world::{Ran, Running, World, binary, is_running};

/// It only tells finishing from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Says so past the test harness's capture, which would hide it.
pub fn skip(why: &str) {
    _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}

/// Asserts that a text has another in it, and shows the whole if not.
#[track_caller]
pub fn has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, unwanted: &str) {
    assert!(!text.contains(unwanted), "`{unwanted}` is in:\n{text}");
}
