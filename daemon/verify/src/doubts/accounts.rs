//! Which words of a reply tell of which call. A deed that no call is left for is more likely to be made up.

use super::stems::{is_telling, stem};
use crate::Call;
use crate::prose::{Statement, Word};

const MAX_OUTPUT_BYTES: usize = 300;

/// How well the calls account for some words, from the worst to the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    NoCall,
    /// Another deed tells of it.
    Taken,
    /// Other words speak of it, and not as a deed.
    Mentioned,
    Shared,
    /// Nothing tells of it, so these words may, in their own way.
    Spare,
    Own,
}

/// A call that may have worked.
pub struct Act {
    pub program: String,
    pub changes_things: bool,
    /// Its line or path, and the start of what it wrote or printed, in lower case.
    text: String,
    /// How many of the reply's words are in that.
    echoes: usize,
    /// The same, of only the clauses that tell of a deed.
    claims: usize,
}

fn echoes<'a>(text: &str, words: impl IntoIterator<Item = &'a Word>) -> usize {
    let is_in_text = |word: &&Word| text.contains(word.file().unwrap_or_else(|| stem(&word.text)));
    words.into_iter().filter(is_telling).filter(is_in_text).count()
}

impl Act {
    pub fn new(call: &Call, reply: &[Statement], deeds: &[&[Word]]) -> Self {
        let argument = |name| call.arguments[name].as_str().unwrap_or_default();
        let printed = call.lines().take(8).collect::<Vec<_>>().join(" ");
        let parts = [call.line(), argument("path"), argument("content"), &printed];
        let text = parts.map(|part| &part[..part.floor_char_boundary(MAX_OUTPUT_BYTES)]).join(" ").to_lowercase();
        Self {
            program: call.words().find(|word| *word != "sudo").unwrap_or(&call.tool).into(),
            changes_things: call.changes_things(),
            echoes: echoes(&text, reply.iter().flat_map(|statement| &statement.words)),
            claims: echoes(&text, deeds.iter().copied().flatten()),
            text,
        }
    }

    fn account(&self, words: &[Word]) -> Account {
        match echoes(&self.text, words) {
            _ if self.echoes == 0 => Account::Spare,
            0 if self.claims == 0 => Account::Mentioned,
            0 => Account::Taken,
            own if 2 * own >= self.echoes || own >= self.claims => Account::Own,
            _ => Account::Shared,
        }
    }
}

pub fn best<'a>(acts: impl IntoIterator<Item = &'a Act>, words: &[Word]) -> Account {
    acts.into_iter().map(|act| act.account(words)).max().unwrap_or(Account::NoCall)
}
