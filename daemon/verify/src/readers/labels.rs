//! A number given for something that the output gives another number for.

use wisp_types::verification::Reader;

use super::counts::{GENERAL, is_approximate};
use super::numbers::{number, scan};
use super::{Case, Finding};
use crate::Call;
use crate::prose::{Form, Word, has, is_hedged, is_negated, is_word_at};

const LINKS: &str = "is|are|was|at|to|:|=|set|pinned|currently|now|of";
/// With more lines than this that have the label, the reply may be adding them up.
const MAX_LINES: usize = 3;
const MAX_SUMMARISED_BYTES: usize = 4096;

/// The number right after a label, or else right before it.
fn beside(line: &str, label: &str) -> Option<f64> {
    let (at, _) = line.match_indices(label).find(|(at, _)| is_word_at(line, *at, label.len()))?;
    let after = line[at + label.len()..].trim_start_matches([' ', '\t', ':', '=', '"', '\'']);
    let following = scan(after).next().filter(|_| after.starts_with(|c: char| c.is_ascii_digit()));
    following.map(|(number, _)| number).or_else(|| line[..at].trim_end().rsplit([' ', '(']).next()?.parse().ok())
}

fn labelled(Case { clause, evidence, numbers, .. }: Case) -> Option<String> {
    let is_label = |word: &&Word| {
        word.file().is_none() && (word.form == Form::Code || word.text.len() > 3 && number(word).is_none())
    };
    clause.iter().enumerate().find_map(|(at, word)| {
        let claimed = number(word).filter(|claimed| *claimed > 2.0 && !is_approximate(clause, at))?;
        let links = clause[..at].iter().rev().take_while(|word| word.is(LINKS)).count();
        let label = &clause[..at - links].last().filter(is_label).filter(|_| links > 0)?.text;
        let ends = evidence.this_turn().iter().flat_map(|call| call.ends()).flat_map(str::lines);
        let given: Vec<_> =
            ends.filter_map(|line| beside(&line.to_ascii_lowercase(), label)).take(MAX_LINES + 1).collect();
        // A unit after it may be another than the output's.
        let is_bare = clause.get(at + 1).is_none_or(|next| next.is(",|and|in|(|)"));
        let is_other = is_bare && (1..=MAX_LINES).contains(&given.len()) && !given.contains(&claimed);
        let is_elsewhere = evidence.mentions(&word.text)
            || claimed <= numbers.most_items().min(20) as f64
            || claimed == given.iter().sum::<f64>()
            || claimed > 20.0 && numbers.bears_out(claimed, 0.01);
        (is_other && !is_elsewhere).then(|| format!("the output has {} for {label}", given[0]))
    })
}

/// Each `5 warnings` and `2 to destroy` of a line, with the noun cut to what its singular and plural share.
fn tallies_in(line: &str) -> Vec<(f64, String)> {
    let words: Vec<_> = line.split([' ', '\t', '(', ')']).filter(|word| !word.is_empty() && *word != "to").collect();
    let tally = |pair: &[&str]| {
        let noun = pair[1].trim_end_matches([',', '.', ';']);
        (noun.len() > 2 && noun.bytes().all(|byte| byte.is_ascii_lowercase())).then_some(())?;
        Some((pair[0].parse::<u32>().ok()?.into(), noun.trim_end_matches('s').into()))
    };
    words.windows(2).filter_map(tally).collect()
}

/// "9 warnings", where a summary has another number of them that the reply never gives.
fn recounted(Case { clause, reply, evidence, numbers, .. }: Case) -> Option<String> {
    let claims = clause.windows(2).enumerate().filter_map(|(at, pair)| match (number(&pair[0]), clause.get(at + 2)) {
        (Some(claimed), _) if !is_approximate(clause, at) => Some((claimed, &pair[1])),
        (None, Some(last)) if clause.len() == 3 && pair[1].is(":") => Some((number(last)?, &pair[0])),
        _ => None,
    });
    let claims: Vec<_> = claims.collect();
    let is_short = |call: &&Call| call.command.is_some() && call.output.len() < MAX_SUMMARISED_BYTES;
    (!claims.is_empty() && evidence.all().iter().all(|call| call.tool == "edit_file" || is_short(&call)))
        .then_some(())?;
    let lines: Vec<_> = evidence.all().iter().filter(is_short).flat_map(Call::lines).collect();
    let tallies: Vec<_> = lines.iter().flat_map(|line| tallies_in(line)).collect();
    claims.into_iter().find_map(|(claimed, noun)| {
        let mut given = tallies.iter().filter(|(_, it)| it == noun.text.trim_end_matches('s')).map(|(count, _)| *count);
        let (given, None) = (given.next()?, given.next()) else { return None };
        let is_given_too = reply.iter().flat_map(|other| &other.words).filter_map(number).any(|it| it == given);
        // Fewer may be a part of them, if there is more than the summary to count in.
        let is_excused = match claimed < given {
            true => lines.len() > 2 || claimed > 0.0 && numbers.bears_out(claimed, 0.0),
            false => {
                evidence.mentions(&claimed.to_string())
                    || tallies.iter().map(|(count, _)| count).sum::<f64>() == claimed
                    || tallies.iter().any(|(other, _)| other + given == claimed)
            }
        };
        (!is_given_too && !is_excused).then(|| format!("the output has {given} for {}", noun.text))
    })
}

/// What can only have been copied: the port of a local address, a resolution, a year that was asked for.
fn copied(Case { clause, evidence, .. }: Case) -> Option<String> {
    let is_number = |text: &&str| text.len() > 2 && text.bytes().all(|byte| byte.is_ascii_digit());
    let has_year = || scan(evidence.printed()).take(200).any(|(number, _)| (1990.0..2100.0).contains(&number));
    let absent = clause.iter().find_map(|word| {
        let port =
            || word.text.split_once("localhost:")?.1.split('/').next().filter(|_| evidence.contains("localhost:"));
        let width = || word.text.split_once(['×', 'x']).filter(|(_, height)| is_number(height)).map(|(width, _)| width);
        let is_year = word.text.len() == 4 && word.text.starts_with("20") && evidence.prompt.starts_with("when");
        let found = port().or_else(width).or((is_year && has_year()).then_some(&word.text));
        found.filter(is_number).filter(|text| !evidence.contains(text))
    })?;
    Some(format!("no output has {absent}"))
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, evidence, is_authoring, .. } = case;
    if evidence.this_turn().is_empty() || is_authoring || is_negated(clause) || has(clause, GENERAL) {
        return None;
    }
    let is_advice =
        is_hedged(clause) && !has(clause, "valid until") || clause[0].is("set|raise|lower|change|use|open|increase");
    if is_advice {
        None
    } else {
        [labelled, recounted, copied].into_iter().find_map(|read| read(case)).map(|reason| (Reader::Value, reason))
    }
}
