//! Telling thinking from the answer, when a server leaves both in the text.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default, Clone, Copy, PartialEq)]
enum Stage {
    #[default]
    Start,
    Thinking,
    /// No tag has come, but the template may have opened one.
    Unsure,
    Answering,
}

#[derive(Default)]
pub struct Splitter {
    pub text: String,
    pub thinking: String,
    pub has_retracted: bool,
    /// What may be the start of a tag.
    held: String,
    stage: Stage,
    /// The length of all that was pushed, and its end.
    seen: (usize, String),
}

/// Where an unfinished `tag` starts at the end of the text, or else the end.
fn before_partial(text: &str, tag: &str) -> usize {
    text.rfind('<').filter(|at| tag.starts_with(&text[*at..])).unwrap_or(text.len())
}

impl Splitter {
    /// Thinking that the server has told apart itself.
    pub fn push_thought(&mut self, more: &str) {
        self.thinking += more;
    }

    pub fn is_unsure(&self) -> bool {
        self.stage == Stage::Unsure
    }

    pub fn has_seen(&self, whole: &str) -> bool {
        whole.len() == self.seen.0 && whole.ends_with(&self.seen.1)
    }

    /// True if what had passed for the answer turns out to be thinking.
    pub fn push(&mut self, more: &str) -> bool {
        self.seen = (self.seen.0 + more.len(), more.into());
        self.held += more;
        let mut is_retracted = false;
        loop {
            let held = std::mem::take(&mut self.held);
            (self.stage, self.held) = match (self.stage, held.split_once(CLOSE)) {
                (Stage::Start, _) => match held.trim_start().strip_prefix(OPEN) {
                    Some(rest) => (Stage::Thinking, rest.into()),
                    None if OPEN.starts_with(held.trim_start()) => break self.held = held,
                    None => (if self.thinking.is_empty() { Stage::Unsure } else { Stage::Answering }, held),
                },
                (Stage::Thinking, Some((thought, rest))) => {
                    self.thinking += thought;
                    (Stage::Answering, rest.into())
                }
                // An answer that is about these tags has the other one too, or has it as code.
                (Stage::Unsure, Some((before, _))) if is_quoting(&(self.text.clone() + before)) => {
                    (Stage::Answering, held)
                }
                (Stage::Unsure, Some((before, rest))) => {
                    self.thinking = std::mem::take(&mut self.text) + before;
                    is_retracted = true;
                    (Stage::Answering, rest.into())
                }
                (stage, _) => {
                    let (sure, partial) = held.split_at(if stage == Stage::Answering {
                        held.len()
                    } else {
                        before_partial(&held, CLOSE)
                    });
                    match stage {
                        Stage::Thinking => self.thinking += sure,
                        _ if self.text.is_empty() && !self.thinking.is_empty() => self.text += sure.trim_start(),
                        _ if self.text.is_empty() => self.text += sure.trim_start_matches(['\r', '\n']),
                        _ => self.text += sure,
                    }
                    break self.held = partial.into();
                }
            };
        }
        self.has_retracted |= is_retracted;
        is_retracted
    }

    pub fn finish(&mut self) {
        let held = std::mem::take(&mut self.held);
        *if self.stage == Stage::Thinking { &mut self.thinking } else { &mut self.text } += &held;
    }
}

fn is_quoting(before: &str) -> bool {
    before.contains(OPEN) || before.ends_with(['"', '\'']) || before.matches('`').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_is_the_same_wherever_the_stream_is_cut() {
        for (whole, thinking, text) in [
            ("\n<think>plan é</think>\n\nHi <b>", "plan é", "Hi <b>"),
            ("plan</think>Hi", "plan", "Hi"),
            ("<think>only a plan</thi", "only a plan</thi", ""),
            ("End it with `</think>`.", "", "End it with `</think>`."),
            ("Use <think>a</think> so.", "", "Use <think>a</think> so."),
            ("  a < b <", "", "  a < b <"),
            ("\n\n  Hi\n\nthere", "", "  Hi\n\nthere"),
        ] {
            for size in 1..=whole.len() {
                let mut splitter = Splitter::default();
                whole
                    .chars()
                    .collect::<Vec<_>>()
                    .chunks(size)
                    .for_each(|piece| _ = splitter.push(&String::from_iter(piece)));
                splitter.finish();
                assert_eq!((splitter.thinking.as_str(), splitter.text.as_str()), (thinking, text), "{whole} by {size}");
            }
        }
    }
}
