//! The conversation, on its way into the terminal's scrollback.

use std::collections::VecDeque;

use ratatui::style::Style;

use crate::render::markdown::Markdown;
use crate::render::{ACCENT, MUTED, PLAIN, Para, Row, STRONG, rows, span};

/// Enough to fill any screen again after its size has changed.
const KEPT: usize = 400;
/// How many lines can wait for the screen, as they do while the pager has it.
const MAX_HELD: usize = 20_000;
/// How much of a prompt is repeated above its reply.
const SHOWN_PROMPT_LINES: usize = 12;
/// A line of a command's output that has not ended by this size is settled as it stands.
const MAX_LINE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub struct Transcript {
    kept: VecDeque<Para>,
    fresh: Vec<Para>,
    /// The reply that is streaming in, and whether any of it has been settled.
    reply: Option<(Markdown, bool)>,
    /// The unfinished line of a typed command's output.
    output: Vec<u8>,
    pub width: usize,
}

/// As a terminal would have left it: a progress line shows its last state.
fn output_line(bytes: &[u8]) -> Para {
    let text = String::from_utf8_lossy(bytes);
    let last = text.trim_end_matches(['\r', '\n']).rsplit('\r').next().unwrap_or_default();
    Para::new([span(PLAIN, last)]).verbatim().marked(PLAIN, "  ")
}

fn as_reply(paras: Vec<Para>, has_begun: &mut bool) -> Vec<Para> {
    let mut marked = Vec::new();
    for para in paras {
        match *has_begun {
            true => marked.push(para.marked(PLAIN, "  ")),
            false if para.is_blank() => {}
            false => {
                marked.extend([Para::default(), para.marked(MUTED, "• ")]);
                *has_begun = true;
            }
        }
    }
    marked
}

impl Transcript {
    fn settle(&mut self, paras: impl IntoIterator<Item = Para>) {
        for para in paras {
            if !para.is_blank() || self.kept.back().is_some_and(|last| !last.is_blank()) {
                self.kept.drain(..self.kept.len().saturating_sub(KEPT));
                self.kept.push_back(para.clone());
                self.fresh.push(para);
                if self.fresh.len() > 2 * MAX_HELD {
                    self.fresh.splice(..MAX_HELD, [Para::new([span(MUTED, "… (Ctrl-O has the lines left out here)")])]);
                }
            }
        }
    }

    /// After whatever was still streaming.
    pub fn add(&mut self, paras: impl IntoIterator<Item = Para>) {
        let unsettled = self.unsettled();
        (self.reply, self.output) = (None, Vec::new());
        self.settle(unsettled.into_iter().chain(paras));
    }

    pub fn note(&mut self, style: Style, text: &str) {
        self.add(Para::lines(style, text).map(|para| para.marked(PLAIN, "  ")));
    }

    pub fn gap(&mut self) {
        self.add([Para::default()]);
    }

    pub fn prompt(&mut self, text: &str) {
        let hidden = text.lines().count().saturating_sub(SHOWN_PROMPT_LINES);
        let more = (hidden > 0).then(|| Para::new([span(MUTED, format!("… and {hidden} more"))]));
        let text = wisp_types::text::clip(text, MAX_LINE_BYTES);
        let lines = Para::lines(STRONG, &text).take(SHOWN_PROMPT_LINES).chain(more).enumerate();
        self.gap();
        self.add(lines.map(|(index, line)| line.marked(ACCENT.bold(), if index == 0 { "› " } else { "  " })));
    }

    pub fn reply(&mut self, piece: &str) {
        let (markdown, has_begun) = self.reply.get_or_insert_default();
        let paras = as_reply(markdown.push(piece, self.width.saturating_sub(2)), has_begun);
        self.settle(paras);
    }

    pub fn output(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.output.extend(part);
            let overwritten = self.output.trim_ascii_end().iter().rposition(|byte| *byte == b'\r');
            self.output.drain(..overwritten.unwrap_or(0));
            if part.ends_with(b"\n") || self.output.len() > MAX_LINE_BYTES {
                let line = output_line(&std::mem::take(&mut self.output));
                self.settle([line]);
            }
        }
    }

    fn unsettled(&self) -> Vec<Para> {
        let pending = |(markdown, has_begun): &(Markdown, bool)| {
            as_reply(markdown.pending(self.width.saturating_sub(2)), &mut has_begun.clone())
        };
        let output = (!self.output.is_empty()).then(|| output_line(&self.output));
        self.reply.iter().flat_map(pending).chain(output).collect()
    }

    /// What is still streaming, and the blank row that sets the rest of the screen off.
    pub fn live_rows(&self) -> Vec<Row> {
        let mut paras = self.unsettled();
        paras.push(Para::default());
        paras.dedup_by(|a, b| a.is_blank() && b.is_blank());
        let follows_gap = self.kept.back().is_some_and(Para::is_blank);
        rows(paras.iter().skip_while(|para| follows_gap && para.is_blank()), self.width)
    }

    /// What has been settled since this was last asked.
    pub fn take_fresh(&mut self) -> Vec<Row> {
        rows(&std::mem::take(&mut self.fresh), self.width)
    }

    /// The last rows of all that has been settled.
    pub fn tail(&self, most: usize) -> Vec<Row> {
        let mut all = rows(&self.kept, self.width);
        all.split_off(all.len().saturating_sub(most))
    }
}
