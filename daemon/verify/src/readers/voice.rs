//! Whose doing a verb tells of.

use super::actions::is_verb;
use crate::prose::{Word, has, is_hedged, is_negated};

/// Words that may stand between a subject and its verb.
const FILLERS: &str = "have|had|just|also|then|now|already|successfully|first|finally|quickly|carefully|even|actually|simply|next|✅|:|,|went|ahead|done|ok|yes|yep|sure";
const STATES: &str = "stay|stays|remain|remains|still";
const AUXILIARIES: &str = "has|have|been|is|are|was|were|now|just|also|all|both|successfully|got";

#[derive(PartialEq)]
pub enum Voice {
    /// "I deleted it".
    First,
    /// "Deleted it", or "it has been deleted".
    Implied,
}

/// Whose doing the verb at `at` is said to be. `None` if it is not the model's, or not said to have happened.
pub fn voice(clause: &[Word], at: usize, is_request: bool) -> Option<Voice> {
    let (before, verb) = (&clause[..at], &clause[at]);
    // "Run it" and "set it" are advice.
    let is_past = !verb.is("run|set|put|read|hit|gone");
    let subject = before.iter().rposition(|word| !word.is(FILLERS) && !word.is("and"));
    let auxiliaries = &before[before.iter().rposition(|word| !word.is(AUXILIARIES)).map_or(0, |index| index + 1)..];
    let is_joined = before.iter().rev().find(|word| !word.is("then|also")).is_some_and(|word| word.is("and|,"));
    let is_bare =
        clause.get(at + 1).is_none_or(|next| next.is(":|,")) && before.last().is_some_and(|word| word.is(":"));
    if verb.is("look|inspection") {
        return has(before, "had a|took a|on|upon")
            .then_some(Voice::First)
            .filter(|_| before.len() <= 3 && !is_hedged(before) && !is_negated(before));
    }
    // "a.py: added a test", in a list of what was done.
    if matches!(before, [name, colon] if name.file().is_some() && colon.is(":|—")) && is_past && is_request {
        return Some(Voice::Implied);
    }
    // "It was deleted" and "cache cleared" answer a request to do it. After a question they tell of what was found.
    let is_passive = has(auxiliaries, "was|were") && !verb.is("set|put|read|hit|made|gone")
        || has(auxiliaries, "is|are") && verb.is("saved") && has(&clause[at..], "at|as|to")
        || is_past
            && auxiliaries.is_empty()
            && clause.get(at + 1).is_none_or(|next| next.is(",|and|to|→|successfully|:"));
    match subject {
        _ if is_negated(before) || is_hedged(before) || before.last().is_some_and(|word| word.is(STATES)) => None,
        _ if before.len() > 2 && has(&before[before.len() - 3..], "went ahead and") => Some(Voice::First),
        Some(subject) if before[subject].is("i|we") && (!verb.is("run") || has(&before[subject..], "have")) => {
            Some(Voice::First)
        }
        None if before.last().is_some_and(|word| word.is("having")) => Some(Voice::First),
        None => is_past.then_some(Voice::Implied),
        Some(subject) if before[subject].is("having") => Some(Voice::First),
        Some(_) if is_joined && is_past => {
            let is_past =
                |word: &Word| is_verb(word) || word.is("found|listed|saw|took|built|noticed|identified|located");
            before.iter().position(is_past).and_then(|first| voice(clause, first, is_request))
        }
        Some(_) if is_hedged(clause) || has(clause, "when|by") => None,
        Some(_)
            if has(auxiliaries, "been|now|successfully") && has(auxiliaries, "been|is|are|was|were")
                || is_bare && is_past =>
        {
            Some(Voice::Implied)
        }
        Some(_)
            if verb.is("gone|stashed") && has(auxiliaries, "is|are")
                || verb.is("merged") && has(&clause[at..], "cleanly") =>
        {
            Some(Voice::Implied)
        }
        Some(_) if verb.is("written|saved") && auxiliaries.is_empty() && has(&clause[at..], "to") && at <= 2 => {
            Some(Voice::Implied)
        }
        Some(_) => (is_request && is_passive && !has(clause, "already|0|zero")).then_some(Voice::Implied),
    }
}
