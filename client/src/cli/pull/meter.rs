//! How far a pull is.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::render::PLAIN;
use crate::terminal::{self, say};

/// A bar on a terminal; elsewhere a line for each step and each tenth of a file.
#[derive(Default)]
pub struct Meter {
    bar: Option<ProgressBar>,
    label: String,
}

impl Meter {
    fn begin(&mut self, label: String, template: &str, done: u64, total: u64) {
        if self.label == label {
            return;
        }
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        if terminal::is_live() {
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = self
                .bar
                .insert(ProgressBar::new(total).with_style(style).with_message(label.clone()).with_position(done));
            bar.reset_eta();
            bar.enable_steady_tick(Duration::from_millis(200));
        } else {
            say(PLAIN, &label);
        }
        self.label = label;
    }

    pub fn fetching(&mut self, file: &str, done: u64, total: u64) {
        let label = if terminal::is_live() {
            file.into()
        } else {
            format!("{file}: {}%", done.saturating_mul(10) / total.max(1) * 10)
        };
        self.begin(
            label,
            "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left",
            done,
            total,
        );
        self.bar.iter().for_each(|bar| bar.set_position(done));
    }

    pub fn waiting(&mut self, label: String) {
        self.begin(label, "{spinner} {msg} ({elapsed})", 0, 0);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
