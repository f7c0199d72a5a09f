//! What the session is busy with, for how long, and how fast the model is going.

use std::time::{Duration, Instant};

use crate::render::{ACCENT, MUTED, PLAIN, Para, Row, span};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
pub const FRAME: Duration = Duration::from_millis(100);
/// How much of the end of the model's thinking is kept to show.
const THOUGHT_BYTES: usize = 400;

pub struct Activity {
    pub since: Instant,
    doing: String,
    thought: String,
    /// When the reply's first piece came, and how many have since. Backends send a token at a time.
    pieces: Option<(Instant, u32)>,
    pub rate: Option<f64>,
    pub interrupts: u8,
}

impl Activity {
    pub fn new(now: Instant) -> Self {
        Self { since: now, doing: "working".into(), thought: String::new(), pieces: None, rate: None, interrupts: 0 }
    }

    pub fn turn_to(&mut self, doing: String) {
        (self.doing, self.thought, self.pieces) = (doing, String::new(), None);
    }

    pub fn speak(&mut self, thought: Option<&str>, now: Instant) {
        self.doing = if thought.is_some() { "thinking" } else { "writing" }.into();
        self.thought = thought.map_or_else(String::new, |more| self.thought.clone() + &more.replace('\n', " "));
        self.thought.drain(..self.thought.ceil_char_boundary(self.thought.len().saturating_sub(THOUGHT_BYTES)));
        let (first, count) = self.pieces.map_or((now, 0), |(first, count)| (first, count + 1));
        self.pieces = Some((first, count));
        if now - first >= 5 * FRAME {
            self.rate = Some(f64::from(count) / (now - first).as_secs_f64());
        }
    }

    pub fn rows(&self, width: usize, now: Instant) -> Vec<Row> {
        let spent = now - self.since;
        let spinner = SPINNER[(spent.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let rate = self.rate.filter(|_| self.pieces.is_some()).map(|rate| format!(" · {rate:.0} tokens/s"));
        let (doing, key) = if self.interrupts > 0 { ("stopping", "Ctrl-C kills") } else { (&*self.doing, "Esc stops") };
        let aside = format!(" ({} s{} · {key})", spent.as_secs(), rate.unwrap_or_default());
        let doing = wisp_types::text::clip(doing, width.saturating_sub(30).max(16));
        let line = Para::new([span(PLAIN, doing), span(MUTED, aside)]).marked(ACCENT, &format!("{spinner} "));
        let thought = Para::new([span(MUTED.italic(), self.thought.trim())]).marked(PLAIN, "  ").rows(width);
        let thought = thought.into_iter().next_back().filter(|_| !self.thought.is_empty());
        [line.clipped(width)].into_iter().chain(thought).collect()
    }
}
