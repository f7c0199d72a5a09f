//! What tells a turn that is working from one that is stuck, and a session within its budget from one past it.

use wisp_store::config::{Budget, Price};
use wisp_types::chat::{ToolCall, Usage};
use wisp_types::id;

/// The same calls with the same results this many times running is a loop. A result that differs, or any other call
/// in between, is honest work.
const MAX_REPEATS: usize = 3;
/// The most calls that one round of a loop is taken to have.
const MAX_ROUND: usize = 4;
/// Calls running that name no tool, or cannot be read.
const MAX_MALFORMED: usize = 5;

#[derive(Default)]
pub struct Progress {
    /// A digest of each call with its result.
    calls: Vec<String>,
    malformed: usize,
}

impl Progress {
    pub fn calls(&self) -> usize {
        self.calls.len()
    }

    /// Gives the reason to stop, if there is one.
    pub fn note(&mut self, call: &ToolCall, result: &str, is_malformed: bool) -> Option<String> {
        self.calls.push(id::sha256(format!("{}\0{}\0{result}", call.name, call.arguments)));
        self.malformed = if is_malformed { self.malformed + 1 } else { 0 };
        let is_loop = |length: &usize| {
            let mut rounds = self.calls.rchunks_exact(*length);
            rounds.next().is_some_and(|last| rounds.take_while(|round| *round == last).count() + 1 >= MAX_REPEATS)
        };
        match (1..=MAX_ROUND).find(is_loop) {
            Some(1) => Some(format!("the model made the same call with the same result {MAX_REPEATS} times")),
            Some(length) => {
                Some(format!("the model went round the same {length} calls with the same results {MAX_REPEATS} times"))
            }
            None => (self.malformed >= MAX_MALFORMED)
                .then(|| format!("the model made {MAX_MALFORMED} calls running that could not be used")),
        }
    }
}

#[derive(Default)]
pub struct Spent {
    tokens: u64,
    cost: f64,
}

impl Spent {
    pub fn add(&mut self, usage: Usage, price: Option<&Price>) {
        self.tokens = self.tokens.saturating_add(usage.input).saturating_add(usage.output);
        self.cost +=
            price.map_or(0.0, |price| (usage.input as f64 * price.input + usage.output as f64 * price.output) / 1e6);
    }

    /// The cap that has been reached, if one has.
    pub fn exhausts(&self, budget: &Budget) -> Option<String> {
        let tokens = budget.tokens_per_session.filter(|most| self.tokens >= *most);
        let cost = budget.cost_per_session.filter(|most| self.cost >= *most && self.cost > 0.0);
        tokens
            .map(|most| format!("the session has used {} tokens, and budget.tokensPerSession is {most}", self.tokens))
            .or(cost.map(|most| format!("the session has cost {:.4}, and budget.costPerSession is {most}", self.cost)))
    }
}

/// A server that cuts a prompt says nothing, but its count of tokens gives it away.
pub fn truncation(estimate: usize, counted: u64, known_window: Option<u32>) -> Option<String> {
    let (estimate, advice) = (estimate as u64, "give the model a longer window, and set contextLength to match");
    if counted > 0 && counted * 2 < estimate && estimate - counted > 1000 {
        return Some(format!(
            "the server seems to have truncated the prompt: it read {counted} tokens of about {estimate}; {advice}"
        ));
    }
    let window = known_window.filter(|window| counted >= u64::from(*window))?;
    Some(format!("the prompt filled the window of {window} tokens, and may have been truncated; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_stopped_and_honest_repetition_is_not() {
        // Each step is a call and its result.
        let stopped_at = |steps: &str| {
            let mut progress = Progress::default();
            steps.split(' ').position(|step| progress.note(&ToolCall::new(&step[..1], ""), &step[1..], false).is_some())
        };
        assert_eq!([stopped_at("a1 a1 a1"), stopped_at("c1 a1 b1 a1 b1 a1 b1")], [Some(2), Some(6)]);
        assert_eq!([stopped_at("a1 a2 a3 a4"), stopped_at("t1 a1 t1 b1 t1 c1 t1")], [None, None]);
    }
}
