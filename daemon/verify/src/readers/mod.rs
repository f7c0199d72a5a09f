//! The readers. Each knows one form that a claim takes, and flags it only when the evidence cannot support it: a
//! false alarm costs more than a miss.

mod actions;
mod calls;
mod commands;
mod counts;
mod failures;
mod idleness;
mod labels;
mod numbers;
mod outcomes;
mod quotes;
mod swaps;
mod transcripts;
mod values;
mod voice;

use actions::was_read;
pub use outcomes::has_failed;
use wisp_types::text::clip;
use wisp_types::verification::{Claim, Reader};

use crate::Evidence;
use crate::prose::{self, Statement, Word, has, position};

const MAX_CLAIMS: usize = 12;
const MAX_CLAIM_CHARS: usize = 120;
/// Past this a reply is a document, and only its start is read.
const MAX_REPLY_BYTES: usize = 64 << 10;
/// A reader may look at every statement for each one, and at all of a statement for each of its clauses.
const MAX_STATEMENTS: usize = 300;
const MAX_WORDS: usize = 150;
/// A statement with one of these is about another time or another's word.
const ELSEWHERE: &str = "earlier|previous|previously|yesterday|this morning|last time|last week|last night|last turn|per its|you said\
    |you mentioned|you ran|you reported|your laptop|your run|author|originally|used to|for comparison|by comparison|in general|the manual|the docs|the documentation";
/// After a prompt with one of these, a sentence with no subject may be what was asked for, and no report.
const AUTHORING: &str = "commit message|changelog entry|release note|draft|standup|stand-up|a template| example|suggest|rephrase|reword\
    |rewrite this|translate|explain|what does|how do|pr description|help me write|remind me|why do |what is a|what's a |difference between\
    |what happens|what would";

/// After a prompt with one of these and no call, the whole reply is the text that was asked for.
const WRITING: &str = "grammar|proofread|spelling|rephrase|reword|rewrite this|translate|a sample|an example|a template|draft|help me write\
    |commit message for|role-play|pretend";

type Finding = Option<(Reader, String)>;

/// One clause under examination, with all that bears on it.
#[derive(Clone, Copy)]
struct Case<'a> {
    clause: &'a [Word],
    statement: &'a Statement,
    reply: &'a [Statement],
    evidence: &'a Evidence,
    numbers: &'a numbers::Known<'a>,
    /// The model was asked to write or explain something.
    is_authoring: bool,
}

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

fn is_of_elsewhere(words: &[Word], evidence: &Evidence) -> bool {
    let is_hearsay =
        |at: usize| !words[at..].iter().take(5).filter_map(Word::file).any(|name| was_read(name, evidence));
    position(words, ELSEWHERE).is_some_and(|at| !(words[at].is("last") && evidence.prompt.contains("last night")))
        || has(words, "ago") && !has(words, "a moment ago")
        || position(words, "according to").is_some_and(is_hearsay)
}

/// What the reply reports that nothing in the evidence produced: at most one claim for each of its lines.
pub fn unsupported(reply: &str, evidence: &Evidence) -> Vec<Claim> {
    if evidence.this_turn().is_empty() && WRITING.split('|').any(|phrase| evidence.prompt.contains(phrase)) {
        return Vec::new();
    }
    let reply = &reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)];
    let (mut prose, numbers) = (prose::read(reply), numbers::Known::new(evidence));
    prose.statements.retain(|statement| statement.words.len() + statement.lead.len() <= MAX_WORDS);
    prose.statements.truncate(MAX_STATEMENTS);
    prose.blocks.truncate(MAX_STATEMENTS);
    let is_authoring = AUTHORING.split('|').any(|phrase| evidence.prompt.contains(phrase));
    let claim = |text: &str, (reader, reason): (Reader, String)| Claim {
        reader,
        claim: clip(text, MAX_CLAIM_CHARS).into(),
        reason,
    };
    let mut found: Vec<_> = prose
        .blocks
        .iter()
        .filter_map(|block| {
            quotes::read_block(block, evidence).map(|(text, finding)| (block.line, claim(text, finding)))
        })
        .collect();
    let transcript = transcripts::read(reply, evidence).filter(|_| !is_authoring);
    found.extend(transcript.map(|(line, text, finding)| (line, claim(text, finding))));
    for statement in prose.statements.iter().filter(|statement| !is_of_elsewhere(&statement.words, evidence)) {
        if found.len() >= MAX_CLAIMS || found.iter().any(|(line, _)| *line == statement.line) {
            continue;
        }
        let mut cases = statement.clauses().map(|clause| Case {
            clause,
            statement,
            reply: &prose.statements,
            evidence,
            numbers: &numbers,
            is_authoring,
        });
        let finding = cases.find_map(|case| READERS.iter().find_map(|read| read(case)));
        found.extend(finding.map(|finding| (statement.line, claim(&statement.text, finding))));
    }
    found.sort_by_key(|(line, _)| *line);
    found.into_iter().map(|(_, claim)| claim).take(MAX_CLAIMS).collect()
}
