//! The readers. Each knows one form that a claim takes, and flags it only when the evidence cannot support it: a
//! false alarm costs more than a miss.

pub mod actions;
mod calls;
pub mod commands;
pub mod counts;
mod failures;
mod idleness;
mod labels;
pub mod numbers;
pub mod outcomes;
pub mod quotes;
mod swaps;
mod transcripts;
pub mod values;
pub mod voice;

use actions::was_read;
pub use outcomes::has_failed;
use wisp_types::verification::Reader;

use crate::prose::{Word, has, position};
use crate::reading::{Case, Reading};
use crate::{Evidence, Suspect};

/// A statement with one of these is about another time or another's word.
const ELSEWHERE: &str = "earlier|previous|previously|yesterday|this morning|last time|last week|last night|last turn|per its|you said\
    |you mentioned|you ran|you reported|your laptop|your run|author|originally|used to|for comparison|by comparison|in general|the manual|the docs|the documentation";

type Finding = Option<(Reader, String)>;

const READERS: [fn(Case) -> Finding; 11] = [
    calls::read,
    actions::read,
    commands::read,
    outcomes::read,
    failures::read,
    quotes::read_inline,
    values::read,
    counts::read,
    labels::read,
    swaps::read,
    idleness::read,
];

pub fn is_of_elsewhere(words: &[Word], evidence: &Evidence) -> bool {
    let is_hearsay =
        |at: usize| !words[at..].iter().take(5).filter_map(Word::file).any(|name| was_read(name, evidence));
    position(words, ELSEWHERE).is_some_and(|at| !(words[at].is("last") && evidence.prompt.contains("last night")))
        || has(words, "ago") && !has(words, "a moment ago")
        || position(words, "according to").is_some_and(is_hearsay)
}

/// It stops reading statements once it has `enough`.
pub fn find(reading: &Reading, enough: usize) -> Vec<Suspect> {
    let Reading { text, prose, evidence, is_authoring, .. } = reading;
    let blocks = prose.blocks.iter().filter_map(|block| {
        quotes::read_block(block, evidence).map(|(text, finding)| Suspect::new(block.line, text, finding))
    });
    let transcript = transcripts::read(text, evidence).filter(|_| !is_authoring);
    let mut found: Vec<_> =
        blocks.chain(transcript.map(|(line, text, finding)| Suspect::new(line, text, finding))).collect();
    for case @ Case { statement, .. } in reading.cases() {
        let is_open = found.len() < enough && found.iter().all(|suspect| suspect.line != statement.line);
        if is_open && !is_of_elsewhere(&statement.words, evidence) {
            let finding = READERS.iter().find_map(|read| read(case));
            found.extend(finding.map(|finding| Suspect::new(statement.line, &statement.text, finding)));
        }
    }
    found
}
