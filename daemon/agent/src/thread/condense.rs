//! Making a window smaller. Old output goes first, for a reference; then the oldest turns; then this turn's own early
//! steps. The prompt in hand never goes.

use wisp_types::chat::{Message, estimated_tokens};
use wisp_types::text::{clip, size};
use wisp_types::thread::{Entry, Source};

use super::Slot;

/// What is this short is not worth a reference.
const SHORT_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub struct Aim {
    /// In estimated tokens: what the window should come down to, and the most that it can be left at.
    pub target: usize,
    pub limit: usize,
    pub inline_bytes: usize,
    /// The model has the tool with which to follow a reference.
    pub can_recall: bool,
}

#[derive(Default)]
pub struct Condensed {
    pub referenced: usize,
    pub dropped: Vec<Entry>,
}

pub fn tokens(window: &[Slot]) -> usize {
    window.iter().map(|slot| slot.message().estimated_tokens()).sum()
}

struct Work<'a> {
    window: &'a mut Vec<Slot>,
    tokens: usize,
    aim: Aim,
    done: Condensed,
}

impl Work<'_> {
    /// Only by what is fewer tokens, so that condensing again and again comes to an end.
    fn replace(&mut self, index: usize, stand_in: String) {
        let slot = &mut self.window[index];
        let held = estimated_tokens(slot.stand_in.as_deref().unwrap_or(slot.entry.message.text()));
        let saved = held.saturating_sub(estimated_tokens(&stand_in));
        if saved > 0 {
            self.tokens -= saved;
            self.done.referenced += 1;
            slot.stand_in = Some(stand_in);
        }
    }

    fn hint(&self, number: u64) -> String {
        if self.aim.can_recall { format!("; memory has it: recall entry {number}") } else { String::new() }
    }

    /// Oldest first, among the first `end` entries, until the window is down to `goal`.
    fn reference(&mut self, end: usize, longer_than: usize, goal: usize) {
        for index in 0..end {
            let Slot { entry: Entry { number, message: Message::Tool { text, .. }, .. }, stand_in } =
                &self.window[index]
            else {
                continue;
            };
            if self.tokens > goal && stand_in.as_ref().unwrap_or(text).len() > longer_than.max(SHORT_BYTES) {
                let start = clip(text.lines().next().unwrap_or_default(), 40);
                let reference = format!(
                    "{start}\n(the rest of this {} output is left out{})",
                    size(text.len() as u64),
                    self.hint(*number)
                );
                self.replace(index, reference);
            }
        }
    }

    fn drop(&mut self, range: std::ops::Range<usize>) {
        self.tokens -= tokens(&self.window[range.clone()]);
        self.done.dropped.extend(self.window.drain(range).map(|slot| slot.entry));
    }

    /// The newest output keeps its start and its end.
    fn cut_last(&mut self) {
        let (index, excess) = (self.window.len().saturating_sub(1), self.tokens.saturating_sub(self.aim.limit));
        let Some(Slot { entry: Entry { number, message: Message::Tool { text, .. }, .. }, stand_in }) =
            self.window.last().filter(|_| excess > 0)
        else {
            return;
        };
        let (shown, hint) = (stand_in.as_ref().unwrap_or(text), self.hint(*number));
        let own = estimated_tokens(shown).max(1);
        let half = (shown.len() * own.saturating_sub(excess + 30) / own / 2).max(SHORT_BYTES / 2);
        let cut = format!(
            "{}\n(the middle is left out{hint})\n{}",
            &text[..text.floor_char_boundary(half)],
            &text[text.ceil_char_boundary(text.len().saturating_sub(half))..]
        );
        self.replace(index, cut);
    }
}

pub fn condense(window: &mut Vec<Slot>, aim: Aim) -> Condensed {
    let mut work = Work { tokens: tokens(window), window, aim, done: Condensed::default() };
    let starts_turn = |slot: &Slot| matches!(slot.entry.source, Some(Source::Prompt { .. }));
    let earlier = |window: &[Slot]| window.iter().rposition(starts_turn).unwrap_or(0);

    work.reference(earlier(work.window), aim.inline_bytes, aim.target);
    while work.tokens > aim.target && earlier(work.window) > 0 {
        let second = work.window.iter().skip(1).position(starts_turn).map_or(0, |index| index + 1);
        // The turn before this one is often what the prompt is about.
        if second == earlier(work.window) {
            work.reference(second, 0, aim.target);
            if work.tokens <= aim.target.midpoint(aim.limit) {
                break;
            }
        }
        work.drop(0..second);
    }

    let is_step = |slot: &Slot| matches!(slot.entry.message, Message::Assistant { .. });
    let last_step = work.window.iter().rposition(is_step).unwrap_or(0);
    let goal = aim.target.midpoint(aim.limit);
    work.reference(last_step, 0, goal);
    while let [first, second, ..] = (earlier(work.window)..work.window.len())
        .filter(|index| is_step(&work.window[*index]))
        .take(2)
        .collect::<Vec<_>>()[..]
        && work.tokens > goal
    {
        work.drop(first..second);
    }
    work.reference(work.window.len().saturating_sub(1), 0, aim.limit);
    work.cut_last();
    work.done
}

/// A line for each prompt, call and answer.
pub fn extract(entries: &[Entry]) -> Vec<String> {
    let short = |text: &str, chars| {
        clip(&text.split_whitespace().take(chars).collect::<Vec<_>>().join(" "), chars).into_owned()
    };
    let line = |Entry { turn, message, source, .. }: &Entry| match (message, source) {
        (_, Some(Source::Prompt { text, .. })) => Some(format!("Turn {turn}, the user: {}", short(text, 200))),
        (Message::Assistant { text, calls }, _) if calls.is_empty() => Some(format!("You: {}", short(text, 200))),
        (Message::Assistant { calls, .. }, _) => Some(
            calls
                .iter()
                .map(|call| format!("You called {} {}", call.name, short(&call.arguments, 100)))
                .collect::<Vec<_>>()
                .join("; "),
        ),
        (_, Some(Source::Result { status, .. })) => Some(format!("({status}: {})", short(message.text(), 80))),
        _ => None,
    };
    entries.iter().filter_map(line).collect()
}

/// The last lines that fit in this many tokens.
pub fn newest(lines: &[String], mut tokens: usize) -> String {
    let fits = |line: &&String| tokens.checked_sub(estimated_tokens(line) + 1).map(|left| tokens = left).is_some();
    lines[lines.len() - lines.iter().rev().take_while(fits).count()..].join("\n")
}

#[cfg(test)]
mod tests {
    use wisp_types::chat::ToolCall;

    use super::*;
    use crate::thread::Thread;

    #[test]
    fn a_window_that_cannot_get_smaller_is_left_alone() {
        let mut thread = Thread::default();
        thread.begin_turn("", "a long prompt ".repeat(500));
        for _ in 0..2 {
            thread.push(Message::Tool { call: String::new(), tool: "t".into(), text: "日本語".repeat(200) }, None);
        }
        let aim = Aim { target: 10, limit: 20, inline_bytes: 1024, can_recall: true };
        let rounds = (0..5).map(|_| condense(&mut thread.window, aim).referenced).collect::<Vec<_>>();
        assert!(rounds[0] > 0 && rounds[4] == 0, "{rounds:?}");
    }

    #[test]
    fn a_window_comes_down_to_its_limit_well_formed_and_with_its_prompt() {
        for seed in 0..300 {
            let (mut random, mut thread) = (fastrand::Rng::with_seed(seed), Thread::default());
            for turn in 0..random.usize(1..6) {
                thread.abandon_turn();
                thread.begin_turn("", format!("prompt {turn}"));
                for _ in 0..random.usize(1..30) {
                    let calls = vec![ToolCall::new("t", "{}"); random.usize(1..3)];
                    thread.push(Message::Assistant { text: String::new(), calls: calls.clone() }, None);
                    calls.iter().for_each(|_| {
                        thread.push(
                            Message::Tool {
                                call: String::new(),
                                tool: "t".into(),
                                text: "wörd ".repeat(random.usize(..2000)),
                            },
                            None,
                        )
                    });
                }
            }
            let prompt = Message::user(format!("prompt {}", thread.about.turns - 1));
            condense(&mut thread.window, Aim { target: 600, limit: 1000, inline_bytes: 1024, can_recall: true });
            let messages: Vec<_> = thread.window.iter().map(Slot::message).collect();
            let calls: usize = messages
                .iter()
                .map(|message| if let Message::Assistant { calls, .. } = message { calls.len() } else { 0 })
                .sum();
            assert_eq!(
                calls,
                messages.iter().filter(|message| matches!(message, Message::Tool { .. })).count(),
                "seed {seed}"
            );
            assert!(
                tokens(&thread.window) <= 1000
                    && messages.contains(&prompt)
                    && matches!(messages[0], Message::User { .. }),
                "seed {seed}"
            );
        }
    }
}
