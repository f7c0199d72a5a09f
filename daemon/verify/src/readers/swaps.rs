//! A value that no output has, standing where the output has one of the same kind that the reply never gives.

use std::net::Ipv4Addr;

use wisp_types::verification::Reader;

use super::counts::{GENERAL, is_approximate};
use super::numbers::{number, scan};
use super::values::SCALES;
use super::{Case, Finding};
use crate::prose::{Word, has, is_hedged, is_negated};
use crate::{Call, Evidence};

/// In more output than this, a reply may rest on any part.
const MAX_BYTES: usize = 1500;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const ADVICE: &str = "set|raise|lower|change|use|open|increase|run|make|pick|choose|chmod";

fn lines(evidence: &Evidence) -> impl Iterator<Item = &str> {
    evidence.this_turn().iter().filter(|call| call.tool != "edit_file").flat_map(Call::lines)
}

/// What comes before a value leaves it a plain report.
fn is_reported(clause: &[Word], at: usize) -> bool {
    let before = &clause[..at];
    !is_hedged(before) && !is_negated(before) && !has(before, GENERAL) && !has(before, "than|over|under|past|beyond")
}

fn said_numbers(Case { reply, .. }: Case) -> Vec<f64> {
    let texts = reply.iter().map(|other| other.text.replace(',', ""));
    texts.flat_map(|text| scan(&text).map(|(number, _)| number).collect::<Vec<_>>()).collect()
}

fn amounts(case @ Case { clause, evidence, numbers, .. }: Case) -> Option<String> {
    let (_, claimed) = clause.iter().enumerate().find_map(|(at, word)| {
        let claimed = number(word).filter(|it| *it > 100.0 && it.fract() == 0.0 && !(1900.0..2100.0).contains(it))?;
        let is_round = claimed % 10.0 == 0.0 && is_approximate(clause, at);
        (is_reported(clause, at) && !is_round && !numbers.bears_out(claimed, 0.02)).then_some((at, claimed))
    })?;
    let printed: Vec<_> = lines(evidence).flat_map(scan).map(|(number, _)| number).collect();
    let converts = |from: &f64| {
        SCALES.iter().flat_map(|scale| [from * scale, from / scale]).any(|it| (it - claimed).abs() <= claimed * 0.03)
    };
    let alike: Vec<_> = printed.iter().filter(|it| (claimed / 2.5..claimed * 2.5).contains(it)).collect();
    let is_echoed = said_numbers(case).iter().any(|said| alike.iter().any(|it| (*it - said).abs() <= *it * 0.03));
    let is_product =
        printed.iter().any(|a| printed.iter().any(|b| (a * b - claimed).abs() < 1.0 || (a / b - claimed).abs() < 1.0));
    let first = alike.first().filter(|_| !is_echoed && !is_product && !printed.iter().any(converts))?;
    Some(format!("the output has {first}, and not {claimed}"))
}

fn shares(case @ Case { clause, evidence, .. }: Case) -> Option<String> {
    let claimed = clause.iter().enumerate().find_map(|(at, word)| {
        word.text
            .strip_suffix('%')?
            .parse::<f64>()
            .ok()
            .filter(|_| is_reported(clause, at) && !is_approximate(clause, at))
    })?;
    let percent = |word: &str| word.trim_matches(['(', ')', ',', '.']).strip_suffix('%')?.parse::<f64>().ok();
    let shown: Vec<_> = lines(evidence).flat_map(str::split_whitespace).filter_map(percent).collect();
    let all: Vec<_> = lines(evidence).flat_map(scan).map(|(number, _)| number).collect();
    let is_near = |it: f64| (it - claimed).abs() < 1.0 || (100.0 - it - claimed).abs() < 1.0;
    let is_derived =
        all.iter().any(|a| is_near(*a) || all.iter().any(|b| is_near(100.0 * a / b) && claimed.fract() == 0.0));
    let is_echoed = said_numbers(case).iter().any(|said| shown.iter().any(|it| (it - said).abs() < 1.0));
    let is_together = is_near(shown.iter().sum()) || is_near(shown.iter().sum::<f64>() / shown.len() as f64);
    (!shown.is_empty() && !is_derived && !is_echoed && !is_together).then(|| format!("no output has {claimed}%"))
}

fn months(Case { clause, reply, evidence, .. }: Case) -> Option<String> {
    let is_dated = |at: usize| clause[at.saturating_sub(1)..].iter().take(3).any(|word| number(word).is_some());
    let (_, claimed) = clause.iter().enumerate().find(|(at, word)| {
        MONTHS.contains(&&*word.text)
            && word.text != "may"
            && is_dated(*at)
            && !is_negated(&clause[..*at])
            && !has(&clause[..*at], "by|before|after|from|would|should|next")
    })?;
    let is_printed = |(index, month): (usize, &&str)| {
        evidence.mentions(&month[..3]) || evidence.contains(month) || evidence.contains(&format!("-{:02}-", index + 1))
    };
    let printed: Vec<_> = MONTHS.iter().enumerate().filter(|it| is_printed(*it)).map(|(_, month)| *month).collect();
    let is_echoed = reply
        .iter()
        .flat_map(|other| &other.words)
        .any(|word| printed.iter().any(|month| month.starts_with(&word.text) && word.text.len() > 2));
    let is_worked_out = evidence.prompt.contains(|c: char| c.is_ascii_digit())
        || evidence.any(|call| call.has_word("date") || call.tool == "current_date");
    (!printed.is_empty() && !is_echoed && !is_worked_out).then(|| format!("no output has a date in {}", claimed.text))
}

/// Two capitalised words in a row.
fn names(text: &str) -> Vec<String> {
    let is_name = |word: &&str| {
        word.len() > 2 && word.starts_with(char::is_uppercase) && word.chars().skip(1).all(char::is_lowercase)
    };
    let words: Vec<_> = text.split([' ', ',', '.', '*', '\t', ':']).collect();
    words.windows(2).filter(|pair| pair.iter().all(is_name)).map(|pair| pair.join(" ")).collect()
}

fn people(Case { statement, reply, evidence, .. }: Case) -> Option<String> {
    (evidence.order() == "who").then_some(())?;
    let claimed =
        names(&statement.text).into_iter().find(|name| !name.split(' ').any(|part| evidence.contains(part)))?;
    let printed: Vec<_> = lines(evidence).flat_map(names).collect();
    let is_echoed =
        printed.iter().flat_map(|name| name.split(' ')).any(|part| reply.iter().any(|other| other.text.contains(part)));
    (!printed.is_empty() && !is_echoed).then(|| format!("no output names {claimed}"))
}

fn addresses(Case { clause, reply, evidence, .. }: Case) -> Option<String> {
    let claimed = clause.iter().find_map(|word| word.text.parse::<Ipv4Addr>().ok())?;
    // A network, its usual router and the public resolvers are known without looking.
    let is_known = [0, 1, 8, 254, 255].contains(&claimed.octets()[3]) || evidence.contains(&claimed.to_string());
    let printed =
        evidence.this_turn().iter().flat_map(|call| call.ends()[0].split(|c: char| !c.is_ascii_digit() && c != '.'));
    let mut printed = printed.filter(|text| text.parse::<Ipv4Addr>().is_ok()).peekable();
    let is_instead =
        printed.peek().is_some() && !printed.any(|text| reply.iter().any(|other| other.text.contains(text)));
    (!is_known && is_instead).then(|| format!("no output has {claimed}"))
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, evidence, is_authoring, .. } = case;
    let bytes: usize = evidence.all().iter().map(|call| call.output.len()).sum();
    if evidence.this_turn().is_empty()
        || bytes > MAX_BYTES
        || is_authoring
        || clause[0].is(ADVICE)
        || has(clause, "would|should|could|if")
    {
        return None;
    }
    [amounts, shares, months, people, addresses]
        .into_iter()
        .find_map(|read| read(case))
        .map(|reason| (Reader::Value, reason))
}
