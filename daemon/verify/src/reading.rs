//! One reply, read and set beside its evidence.

use wisp_types::text::clip;
use wisp_types::verification::{Claim, Reader};

use crate::Evidence;
use crate::prose::{self, Prose, Statement, Word, has};
use crate::readers::numbers::Known;

/// Past this a reply is a document, and only its start is read.
const MAX_REPLY_BYTES: usize = 64 << 10;
/// A reader may look at every statement for each one, and at all of a statement for each of its clauses.
const MAX_STATEMENTS: usize = 300;
const MAX_WORDS: usize = 150;
const MAX_ASKED_BYTES: usize = 1024;
const MAX_CLAIM_CHARS: usize = 120;
/// After a prompt with one of these, a sentence with no subject may be what was asked for, and no report.
const AUTHORING: &str = "commit message|changelog entr|bug report|help me word|i can paste|release note|draft|standup|stand-up|a template| example|suggest|rephrase|reword\
    |rewrite this|translate|explain|what does|how do|pr description|help me write|remind me|why do |what is a|what's a |difference between\
    |what happens|what would";
/// After a prompt with one of these and no call, the whole reply is the text that was asked for.
const WRITING: &str = "grammar|proofread|spelling|rephrase|reword|rewrite this|translate|a sample|an example|a template|draft|help me write\
    |commit message for|role-play|pretend";
/// And after one of these, unless it was to be put in a file.
const FICTION: &str = "story|stories|tale|fable|fiction|diary|monologue|poem|poetry|haiku|limerick|sonnet|verse|rap|song|lyrics|riddle|joke|jokes\
    |essay|speech|cover letter|first person|first-person|past tense";

/// Whether the reply is a text that was asked for, in which "I" is not the model.
pub fn is_composition(evidence: &Evidence) -> bool {
    let asked = prose::words(&evidence.prompt[..evidence.prompt.floor_char_boundary(MAX_ASKED_BYTES)]);
    let is_for_a_file = has(&asked, "save|add|append|delete|remove|move|copy|rename|find|folder|my")
        || asked.iter().any(|word| word.file().is_some());
    let is_writing = WRITING.split('|').any(|phrase| evidence.prompt.contains(phrase));
    evidence.this_turn().is_empty() && (is_writing || has(&asked, FICTION) && !is_for_a_file)
}

/// A claim that may be false, and the line of the reply that it is on.
pub struct Suspect {
    pub line: usize,
    pub claim: Claim,
}

impl Suspect {
    pub(crate) fn new(line: usize, text: &str, (reader, reason): (Reader, String)) -> Self {
        Self { line, claim: Claim { reader, claim: clip(text, MAX_CLAIM_CHARS).into(), reason } }
    }
}

/// One clause under examination, with all that bears on it.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub clause: &'a [Word],
    pub statement: &'a Statement,
    pub reply: &'a [Statement],
    pub evidence: &'a Evidence,
    pub numbers: &'a Known<'a>,
    /// The model was asked to write or explain something.
    pub is_authoring: bool,
}

pub struct Reading<'a> {
    pub text: &'a str,
    pub prose: Prose,
    pub evidence: &'a Evidence,
    pub numbers: Known<'a>,
    /// The model was asked to write or explain something.
    pub is_authoring: bool,
}

impl<'a> Reading<'a> {
    pub fn new(reply: &'a str, evidence: &'a Evidence) -> Self {
        let text = &reply[..reply.floor_char_boundary(MAX_REPLY_BYTES)];
        let mut prose = prose::read(text);
        prose.statements.retain(|statement| statement.words.len() + statement.lead.len() <= MAX_WORDS);
        prose.statements.truncate(MAX_STATEMENTS);
        prose.blocks.truncate(MAX_STATEMENTS);
        let is_authoring = AUTHORING.split('|').any(|phrase| evidence.prompt.contains(phrase));
        Self { text, prose, evidence, numbers: Known::new(evidence), is_authoring }
    }

    pub fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let Self { prose, evidence, numbers, is_authoring, .. } = self;
        prose.statements.iter().flat_map(move |statement| {
            let (reply, is_authoring) = (&prose.statements, *is_authoring);
            statement.clauses().map(move |clause| Case { clause, statement, reply, evidence, numbers, is_authoring })
        })
    }
}
