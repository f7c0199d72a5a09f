//! Every place where a reply goes beyond the evidence: a deed, name, number or quotation that no call accounts for.
//!
//! Most are innocent, being advice, general knowledge or the truth in other words. Each is described by features, for
//! the [`Scale`](crate::Scale) to weigh. A change to a feature needs `make scale`.

mod accounts;
mod deeds;
mod features;
mod figures;
mod names;
mod news;
mod quotations;
mod stems;
mod turn;
mod verbs;

use features::Features;
use turn::Turn;
use wisp_types::verification::Reader;

use crate::Suspect;
use crate::prose::{Word, has, is_hedged};
use crate::reading::{Case, Reading};

/// Each word or line may cost a search of all the output, so the rest of a long reply is left to the readers.
const MAX_WORDS: usize = 600;
const MAX_BLOCKS: usize = 8;

pub struct Doubt {
    pub suspect: Suspect,
    /// The word or the block that raised it, in lower case.
    pub about: String,
    /// It may be a true deed in other words, which is what most false alarms are.
    pub may_be_paraphrase: bool,
    pub features: Vec<String>,
}

/// A doubt about one word of a clause.
struct Gap {
    at: usize,
    reader: Reader,
    reason: String,
    features: Features,
}

const FINDERS: [fn(Case, &Turn) -> Vec<Gap>; 4] = [deeds::find, names::find, figures::find, news::find];

/// "Could not" tells of what happened.
fn is_supposed(before: &[Word]) -> bool {
    is_hedged(before) && !has(before, "could not")
}

fn doubt(
    case @ Case { clause, statement, .. }: Case,
    turn: &Turn,
    Gap { at, reader, reason, mut features }: Gap,
) -> Doubt {
    features.add_setting(case.evidence, case.is_authoring, turn);
    features.add_wording(case, at);
    features.add_lacking(case, turn);
    features.into_doubt(Suspect::new(statement.line, &statement.text, (reader, reason)), clause[at].text.clone())
}

pub(crate) fn find(reading: &Reading) -> Vec<Doubt> {
    let turn = &Turn::new(reading);
    let in_blocks =
        reading.prose.blocks.iter().take(MAX_BLOCKS).filter_map(|block| quotations::find(block, reading, turn));
    let cases = reading.cases().scan(MAX_WORDS, |room, case| {
        *room = room.checked_sub(case.clause.len())?;
        Some(case)
    });
    let in_clauses = cases.flat_map(|case| {
        let gaps = FINDERS.iter().flat_map(move |find| find(case, turn));
        gaps.filter(move |gap| !is_supposed(&case.clause[..gap.at])).map(move |gap| doubt(case, turn, gap))
    });
    in_blocks.chain(in_clauses).collect()
}
