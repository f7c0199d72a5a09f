//! Entries that a reply cites and the conversation does not hold.

use std::collections::BTreeSet;

const MAX_CHECKED: usize = 100;

/// The numbers after "entry" or "entries", as in "entries 3, 5 and 19–30".
fn numbers(reply: &str) -> BTreeSet<u64> {
    let (text, mut found) =
        (reply.to_lowercase().replace(['–', '—'], "-").replace('-', " - ").replace(',', " , "), BTreeSet::new());
    let words: Vec<_> = text
        .split_whitespace()
        .map(|word| word.trim_matches(['(', ')', '[', ']', '*', '`', '#', '.', ':', ';']))
        .collect();
    for start in (0..words.len()).filter(|index| ["entry", "entries"].contains(&words[*index])) {
        let (mut last, mut is_range) = (None, false);
        for word in &words[start + 1..] {
            match (word.parse::<u64>(), *word) {
                (Ok(number), _) => {
                    found.extend(
                        (last.filter(|_| is_range).map_or(number, |last: u64| last.saturating_add(1))..=number)
                            .take(MAX_CHECKED.saturating_sub(found.len())),
                    );
                    (last, is_range) = (Some(number), false);
                }
                (_, "-" | "to" | "through") if last.is_some() => is_range = true,
                (_, "," | "and") if last.is_some() && words[start] == "entries" => {}
                _ => break,
            }
        }
    }
    found
}

/// A reply about a file that has entries of its own is citing those, so `seen` is whatever the model has read.
pub fn unknown_entries(reply: &str, entries: u64, seen: &crate::Evidence) -> Vec<u64> {
    let beyond: Vec<_> = numbers(reply).into_iter().filter(|number| !(1..=entries).contains(number)).collect();
    let is_about_those =
        |number: &u64| ["entry", "entries"].iter().any(|word| seen.mentions(&format!("{word} {number}")));
    beyond.into_iter().filter(|number| !is_about_those(number)).collect()
}

/// `entries 19–30 (12)`.
pub fn cited(unknown: &[u64]) -> Option<String> {
    let span = |run: &[u64]| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run.iter().map(u64::to_string).collect(),
    };
    let spans = unknown.chunk_by(|a, b| a + 1 == *b).map(span).collect::<Vec<_>>().join(", ");
    match unknown.len() {
        0 => None,
        1 => Some(format!("entry {spans}")),
        count => Some(format!("entries {spans} ({count})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_past_the_conversations_end_are_named() {
        let line = |reply| cited(&unknown_entries(reply, 18, &crate::Evidence::default()));
        assert_eq!(line("See entries 3, 17–30 and #44.").unwrap(), "entries 19–30, 44 (13)");
        assert_eq!(line("As entry 19, 20 times.").unwrap(), "entry 19");
        assert_eq!([line("Entry 4 has 99 entries."), line("The entry point")], [None, None]);
        assert_eq!(unknown_entries("entries 20-99999999999", 18, &crate::Evidence::default()).len(), MAX_CHECKED);
    }
}
