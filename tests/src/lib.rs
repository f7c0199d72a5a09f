//! What the end-to-end tests and the benchmark stand on: a throwaway machine, a terminal, a model server and a hub.
#![expect(clippy::unwrap_used, clippy::panic, reason = "this is test code, where a failure should stop the test")]

pub mod desktop;
mod http;
pub mod hub;
pub mod model;
mod peer;
mod running;
pub mod servers;
mod terminal;
mod world;

use std::io::Write;
use std::time::Duration;

pub use http::serve_text;
pub use peer::Peer;
pub use running::{Ran, Running};
pub use terminal::Terminal;
pub use world::{World, binary, is_running, megabytes};

/// It only tells finishing from hanging.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Says so past the test harness's capture, which would hide it.
pub fn skip(why: &str) {
    _ = writeln!(std::io::stderr(), "SKIPPED {}: {why}", std::thread::current().name().unwrap_or_default());
}

/// Whether a test can go on. In CI a missing program fails it.
pub fn has_programs(names: &[&str]) -> bool {
    let missing: Vec<_> = names.iter().filter(|name| !std::path::Path::new("/usr/bin").join(name).exists()).collect();
    assert!(
        missing.is_empty() || std::env::var_os("CI").is_none() || cfg!(target_os = "macos"),
        "{missing:?} must be installed"
    );
    if !missing.is_empty() {
        skip(&format!("it needs {missing:?}"));
    }
    missing.is_empty()
}

#[track_caller]
pub fn within_patience<T: Send + 'static>(what: &str, work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = std::sync::mpsc::channel();
    std::thread::spawn(move || _ = sender.send(work()));
    result.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("{what} never came"))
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
