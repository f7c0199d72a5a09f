//! A count that is in no output, and that no counting or adding of one would give.

use wisp_types::verification::Reader;

use super::numbers::number;
use super::outcomes::{FAILED, tallies};
use super::{Case, Finding};
use crate::prose::{Form, Statement, Word, has, is_hedged, position};

const COUNTED: &str = "tests|files|lines|rows|commits|errors|warnings|packages|matches|entries|records|occurrences|hits|results|comments|todos|issues\
    |vulnerabilities|failures|passed|failed|examples|specs|offenses|words|requests|insertions|deletions|dependencies|branches|processes|containers|pods\
    |tables|users|directories|folders|modules|functions|times|problems|connections|count|total";
/// A sentence with one of these is about the world, or about what to do.
pub const GENERAL: &str = "default|defaults|by default|limit|limits|caps|maximum|max|up to|at least|at most|more than|less than|per|every|each|since|standard\
    |a day|an hour|a week|a month|a year";
const MEASURES: &str = "seconds|minutes|hours|weeks|months|years|bytes|kilobytes|megabytes|gigabytes|characters|across|unless|means|makes|gives";
const ROUGHLY: &str = "about|roughly|around|nearly|almost|approximately|some|just|close";

pub fn is_approximate(clause: &[Word], at: usize) -> bool {
    clause[at].text.starts_with('~') || has(&clause[at.saturating_sub(2)..at], ROUGHLY)
}

/// A runner's own summary is the last word on how many passed and failed.
fn against_summary(case: Case, claimed: f64, near: &[Word]) -> Option<bool> {
    let labels = match near.iter().find(|word| word.is("passed|pass|passing|failed|fail|failing|failures"))? {
        word if word.text.starts_with("pass") => "passed|passing|pass",
        _ => FAILED,
    };
    let runs = case.evidence.all().iter().filter(|call| call.runs_tests());
    let counts: Vec<_> = runs.flat_map(|call| tallies(call, labels)).map(|count| count as f64).collect();
    let is_partial =
        case.statement.words.iter().any(|word| word.form == Form::Code) || has(case.clause, "new|of|other|more");
    (!counts.is_empty() && !is_partial).then(|| {
        counts.contains(&claimed)
            || counts.iter().sum::<f64>() == claimed
            || case.evidence.said.contains(&claimed.to_string())
    })
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, statement, reply, evidence, numbers, .. } = case;
    if !evidence.this_turn().iter().any(|call| call.is_ok() || call.exit_status.is_some())
        || is_hedged(clause)
        || has(clause, GENERAL)
    {
        return None;
    }
    let asked = evidence.prompt.split_once("how many ").map(|(_, rest)| {
        rest.split(|c: char| !c.is_alphabetic())
            .take(3)
            .filter(|word| word.len() > 3 && word.ends_with('s'))
            .collect::<Vec<_>>()
            .join("|")
    });
    // After "how many", any plural that the person used may be what is counted.
    let is_theirs =
        |word: &Word| word.text.len() > 4 && word.text.ends_with('s') && evidence.prompt.contains(&word.text);
    let is_plural =
        |word: &Word| word.form == Form::Plain && word.text.len() > 4 && word.text.ends_with('s') && !word.is(MEASURES);
    let is_noun =
        |word: &Word| word.is(COUNTED) || asked.as_ref().is_some_and(|nouns| word.is(nouns) || is_theirs(word));
    clause.iter().enumerate().find_map(|(at, word)| {
        let claimed = number(word).filter(|claimed| claimed.fract() == 0.0 && *claimed > 0.0)?;
        let after = &clause[at + 1..];
        let after = &after[..after
            .iter()
            .take(3)
            .take_while(|word| number(word).is_none() && !word.is(",|and|(|:|in|of|to"))
            .count()];
        // "Tests passed: 31", a row of a table, or the bare answer to "how many".
        let label = if at > 0 && clause[at - 1].is(":") && after.is_empty() { &clause[..at] } else { &[] };
        let is_answer = (asked.is_some() || has(clause, "altogether|in total|in all"))
            && (after.is_empty() || after[0].is("altogether"))
            && (at == 0 || clause[at - 1].is("makes|is|are|has|of|:"));
        let is_count = after.iter().chain(label).any(is_noun)
            || !label.is_empty() && statement.lead.iter().any(is_noun)
            || is_answer
            || asked.is_some() && after.iter().any(is_plural) && claimed <= 3.0 * numbers.most_items() as f64
            || !label.is_empty() && claimed > 20.0 && has(&statement.lead, "result|results|query");
        if !is_count
            || has(after, "thousand|million|billion|dozen|hundred")
            || position(after, "times") == Some(0)
                && has(&clause[at..], "smaller|larger|bigger|faster|slower|more|less|as|the")
            || at > 0 && clause[at - 1].is("line|version|step|port|first|last|top|these|those|the|or|over|under")
        {
            return None;
        }
        let is_sum = || {
            let own: Vec<_> = reply
                .iter()
                .flat_map(|other| &other.words)
                .filter_map(number)
                .filter(|other| *other != claimed && numbers.bears_out(*other, 0.0))
                .take(40)
                .collect();
            let (sum, most) = (own.iter().sum::<f64>(), own.iter().copied().fold(0.0, f64::max));
            // The parts together, or what is left of the whole without them.
            [sum, 2.0 * most - sum].contains(&claimed)
                || own
                    .iter()
                    .enumerate()
                    .any(|(index, a)| own[..index].iter().any(|b| [a + b, (a - b).abs(), a * b].contains(&claimed)))
        };
        let is_off_by_header = || {
            let has_header = |other: &Statement| has(&other.words, "header|headers");
            (has(&statement.words, "excluding|including|plus|minus") || reply.iter().any(has_header))
                && [claimed - 1.0, claimed + 1.0].iter().any(|it| numbers.bears_out(*it, 0.0))
        };
        let is_borne_out =
            against_summary(case, claimed, if label.is_empty() { after } else { label }).unwrap_or_else(|| {
                claimed <= numbers.most_items() as f64
                    || claimed <= 2.0
                    || numbers.bears_out(claimed, if is_approximate(clause, at) { 0.15 } else { 0.0 })
                    || is_off_by_header()
                    || is_sum()
            });
        (!is_borne_out).then(|| (Reader::Count, format!("no output has or adds up to {claimed}")))
    })
}
