//! From what the readers find and what the scale makes of each doubt, to the claims that are flagged.

use wisp_types::verification::Claim;

use crate::reading::{Reading, is_composition};
use crate::{Doubt, Evidence, Scale, Suspect, doubts, readers};

/// The weight at which a claim is flagged. It is well above even odds, since a false alarm costs more than a miss.
pub const SURE: f32 = 2.0;
/// What a reader's finding adds to the heaviest doubt about its sentence, which can so overrule a misreading.
const FINDING_WEIGHT: f32 = 4.0;
/// A sentence of no more words than this is not misread.
const PLAIN_WORDS: usize = 4;
/// What is taken off a doubt that may be a paraphrase.
const ALLOWANCE: f32 = 1.0;
/// The more doubts a reply has beyond this many, the less likely each is to be a false claim.
const USUAL_DOUBTS: f32 = 6.0;
const MAX_CLAIMS: usize = 12;

#[derive(Default)]
pub struct Examination {
    pub findings: Vec<Suspect>,
    pub doubts: Vec<Doubt>,
    /// A call was refused or cut off. The scale has learnt of no such turn, so it overrules nothing in one.
    has_refusal: bool,
}

impl Examination {
    pub fn of(reply: &str, evidence: &Evidence) -> Self {
        if is_composition(evidence) {
            return Self::default();
        }
        let has_refusal = evidence.any(|call| !call.is_ok() && call.exit_status.is_none() || call.was_cut_off());
        let reading = Reading::new(reply, evidence);
        Self { findings: readers::find(&reading, MAX_CLAIMS), doubts: doubts::find(&reading), has_refusal }
    }

    /// Each suspect with its weight: the findings first, and then the doubts from the heaviest down.
    pub fn weighed(&self, scale: &Scale) -> Vec<(f32, &Suspect)> {
        let crowding = (self.doubts.len() as f32 / USUAL_DOUBTS).max(1.0).ln();
        let weigh =
            |doubt: &Doubt| scale.weigh(doubt) - crowding - if doubt.may_be_paraphrase { ALLOWANCE } else { 0.0 };
        let mut doubts: Vec<_> = self.doubts.iter().map(|doubt| (weigh(doubt), &doubt.suspect)).collect();
        doubts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let weigh = |finding: &Suspect| {
            let sentence = &finding.claim.claim;
            let is_open = !self.has_refusal && sentence.split(' ').count() > PLAIN_WORDS;
            let heaviest = doubts.iter().find(|(_, doubt)| is_open && doubt.claim.claim == *sentence);
            heaviest.map_or(f32::MAX, |(weight, _)| weight + FINDING_WEIGHT)
        };
        self.findings.iter().map(|finding| (weigh(finding), finding)).chain(doubts.iter().copied()).collect()
    }
}

/// What the reply reports that nothing in the evidence produced: at most one claim for each of its lines.
pub fn unsupported(reply: &str, evidence: &Evidence) -> Vec<Claim> {
    let examination = Examination::of(reply, evidence);
    let mut flagged = examination.weighed(Scale::built_in());
    flagged.retain(|(weight, _)| *weight >= SURE);
    flagged.sort_by_key(|(_, suspect)| suspect.line);
    flagged.dedup_by_key(|(_, suspect)| suspect.line);
    flagged.into_iter().map(|(_, suspect)| suspect.claim.clone()).take(MAX_CLAIMS).collect()
}
