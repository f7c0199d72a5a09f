//! Noticing a model that says the same thing for ever, without stopping one that has a reason to repeat itself.

/// Nobody wants the same sentence more than about a hundred times.
const SENTENCE_RUN_BYTES: usize = 4 << 10;
/// Rows of zeros and the like can honestly go on for longer.
const ANY_RUN_BYTES: usize = 32 << 10;
const MIN_REPEATS: usize = 12;
const MAX_PERIOD: usize = 2048;
const CHECK_EVERY: usize = 512;

#[derive(Default)]
pub struct Watch {
    tail: Vec<u8>,
    unchecked: usize,
}

fn is_loop(tail: &[u8]) -> bool {
    let run = |period: usize| {
        period + tail.iter().rev().zip(tail.iter().rev().skip(period)).take_while(|(a, b)| a == b).count()
    };
    let mut runs = (1..=MAX_PERIOD.min(tail.len() / MIN_REPEATS)).map(|period| (period, run(period)));
    runs.find(|(period, run)| *run >= SENTENCE_RUN_BYTES.max(period * MIN_REPEATS)).is_some_and(|(period, run)| {
        let letters =
            tail[tail.len() - period..].iter().filter(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()).count();
        run >= ANY_RUN_BYTES || period > 1 && letters * 2 > period
    })
}

impl Watch {
    pub fn is_stuck(&mut self, more: &str) -> bool {
        self.tail.extend(more.as_bytes());
        self.unchecked += more.len();
        if self.unchecked < CHECK_EVERY {
            return false;
        }
        self.unchecked = 0;
        self.tail.drain(..self.tail.len().saturating_sub(ANY_RUN_BYTES));
        is_loop(&self.tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_stopped(pieces: impl Iterator<Item = String>) -> bool {
        let mut watch = Watch::default();
        pieces.into_iter().any(|piece| watch.is_stuck(&piece))
    }

    #[test]
    fn an_endless_sentence_is_stopped_and_honest_repetition_is_not() {
        let times = |text: &str, count| std::iter::repeat_n(text.to_owned(), count);
        assert!(
            is_stopped(times("Let me check that again. ", 200))
                && is_stopped(times("确认一下。", 400))
                && is_stopped(times("0, ", 12_000))
        );
        assert!(!is_stopped(times("I will not waste chalk.\n", 100)) && !is_stopped(times("[0, 0, 0, 0],\n", 1000)));
        assert!(!is_stopped((0..5000).map(|row| format!("| test_{row} | passed |\n"))));
    }
}
