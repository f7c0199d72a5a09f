//! What the classifier sees of a parsed command.

use crate::rating::Concern;
use crate::rules::{Call, TABLE};

/// Words beyond this many say little, and would let a long command outvote its verb.
const MAX_WORDS: usize = 12;

/// Short lower-case words, which are what recurs from one command to the next.
fn words(text: &str) -> impl Iterator<Item = String> {
    let is_word = |word: &&str| (2..=16).contains(&word.len());
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(is_word).map(str::to_ascii_lowercase)
}

pub fn features(call: &Call, concerns: &[Concern]) -> Vec<String> {
    let name: String = call.name.chars().filter(|c| c.is_ascii_graphic()).take(32).collect();
    let mut found = vec!["bias".into(), format!("program:{name}"), format!("place:{:?}", call.place)];
    found.extend(concerns.iter().map(|concern| format!("rule:{:?}", concern.rating)));
    found.extend(words(&name).map(|word| format!("verb:{word}")));
    for (position, operand) in call.operands.iter().take(MAX_WORDS).enumerate() {
        let is_verb = position < 3 && operand.text.chars().all(|c| c.is_ascii_alphabetic() || "-_:".contains(c));
        let is_script = position == 0 && TABLE.programs.interpreters.contains(call.name) && !operand.text.contains(' ');
        for word in words(&operand.text).take(MAX_WORDS) {
            found.push(format!("{}:{word}", if is_verb || is_script { "verb" } else { "word" }));
            if is_verb {
                found.push(format!("{name}:{word}"));
            }
        }
    }
    for option in call.options.iter().take(MAX_WORDS) {
        if option.word.starts_with("--") || option.letters.is_empty() {
            found.extend(words(option.word).map(|word| format!("option:{word}")));
        }
        found.extend(
            option.letters.chars().filter(char::is_ascii_alphabetic).take(4).map(|letter| format!("{name}:-{letter}")),
        );
        found.extend(option.value.into_iter().flat_map(words).take(4).map(|word| format!("word:{word}")));
    }
    let assigned = call.command.assignments.iter().flat_map(|(name, value)| words(name).chain(words(&value.text)));
    found.extend(assigned.take(MAX_WORDS).map(|word| format!("env:{word}")));
    found.sort_unstable();
    found.dedup();
    found
}
