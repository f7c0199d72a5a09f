//! A number that is in no output.

use wisp_types::text::clip;
use wisp_types::verification::Reader;

use super::features::token;
use super::stems::{is_telling, share, stem};
use super::turn::Turn;
use super::{Features, Gap};
use crate::prose::{Word, has};
use crate::readers::counts::is_approximate;
use crate::readers::numbers::{number, scan};
use crate::readers::values::SCALES;
use crate::reading::Case;
use crate::{Call, Evidence};

/// How far from a printed number the same one may be, once it is rounded.
const ROUNDING: f64 = 0.03;
const UNITS: &str = "kb|mb|gb|tb|kib|mib|gib|tib|ms|seconds|minutes|hours|days|weeks|thousand|million";
const MAX_OPERANDS: usize = 40;
const MAX_COUNTED_BYTES: usize = 4096;
const MAX_FIGURE_CHARS: usize = 60;

struct Figure {
    shape: &'static str,
    /// `1,024`, `$3.50` and `12%` have one; `1.2.3` and `09:30` are only text.
    value: Option<f64>,
    text: String,
}

fn figure(word: &Word) -> Option<Figure> {
    let text = word.text.rsplit('=').next()?.trim_start_matches(['~', 'v', '#']).replace(',', "");
    let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
    let (shape, value, text) = match (number(word), digits.parse::<f64>()) {
        (Some(value), _) if digits.is_empty() => ("spelt", Some(value), value.to_string()),
        _ if digits.is_empty() || word.text.contains(' ') || word.file().is_some() => return None,
        (_, Ok(value)) if text.ends_with('%') => ("percent", Some(value), digits.into()),
        (_, Ok(value)) if digits.len() < text.len() => ("measure", Some(value), digits.into()),
        (_, Ok(value)) if digits.contains('.') => ("decimal", Some(value), digits.into()),
        (_, Ok(value)) => ("whole", Some(value), digits.into()),
        _ if digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => ("dotted", None, digits.into()),
        _ if digits.starts_with(|c: char| c.is_ascii_digit()) => ("joined", None, text),
        _ => ("name", None, text),
    };
    Some(Figure { shape, value, text })
}

fn is_near(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= b.abs() * tolerance + 1e-9
}

fn line_counts(evidence: &Evidence) -> impl Iterator<Item = f64> {
    let is_countable = |call: &&Call| call.output.len() < MAX_COUNTED_BYTES;
    evidence.this_turn().iter().filter(is_countable).map(|call| call.lines().count() as f64)
}

/// The simplest way that honest arithmetic gives it.
fn derivation(Case { numbers, evidence, .. }: Case, claimed: f64, is_measure: bool, turn: &Turn) -> &'static str {
    let given = turn.printed.iter().copied().chain(scan(&evidence.said).map(|(it, _)| it));
    let given: Vec<_> = given.take(MAX_OPERANDS).collect();
    let own: Vec<_> = turn.said.iter().copied().filter(|it| *it != claimed).take(MAX_OPERANDS / 2).collect();
    let any_pair = |numbers: &[f64], tolerance: f64| {
        let results = |a: f64, b: f64| [a + b, a - b, a * b, a / b, 100.0 * a / b, 100.0 - 100.0 * a / b];
        let fits = |a: f64, b: f64| a != b && results(a, b).iter().any(|it| is_near(*it, claimed, tolerance));
        numbers.iter().any(|a| numbers.iter().any(|b| fits(*a, *b)))
    };
    // The rounder it is, the more it may have been rounded.
    let slack = if claimed.to_string().replace('.', "").trim_matches('0').len() <= 2 { 0.06 } else { 0.012 };
    let converts =
        |from: &f64| SCALES.iter().flat_map(|it| [from * it, from / it]).any(|it| is_near(it, claimed, slack));
    let rounds = |from: &f64| is_near(*from, claimed, ROUNDING) || from.fract() != 0.0 && (from - claimed).abs() <= 0.5;
    let start = format!("{claimed}.");
    let starts_version = |word: &str| word.trim_start_matches(|c: char| !c.is_ascii_digit()).starts_with(&start);
    match () {
        () if line_counts(evidence).any(|count| count == claimed) => "lines",
        () if numbers.bears_out(claimed, 0.0) => "sum",
        () if given.iter().any(|it| *it > 2.0 && it - 1.0 == claimed) => "without a header",
        () if given.iter().any(rounds) => "rounded",
        () if turn.printed_words().any(starts_version) => "shortened",
        () if is_measure && given.iter().any(converts) => "in other units",
        () if claimed <= numbers.most_items() as f64 => "counted",
        () if given.iter().any(converts) => "converted",
        () if any_pair(&own, 0.005) || is_near(own.iter().sum(), claimed, 0.005) => "worked out",
        () if any_pair(&given, 0.01) || numbers.bears_out(claimed, 0.02) => "nearly",
        () => "none",
    }
}

/// Whether the output has one of the same form that the reply passes over: 302 for 301, or one date for another.
fn has_twin(Case { reply, .. }: Case, text: &str, turn: &Turn) -> bool {
    let is_like = |other: &&str| {
        other.len() == text.len()
            && other.bytes().zip(text.bytes()).all(|(a, b)| a == b || a.is_ascii_digit() && b.is_ascii_digit())
    };
    let figures = turn.printed_words().map(|word| word.trim_matches(|c: char| !c.is_ascii_digit()));
    text.len() > 1
        && figures.filter(is_like).take(8).any(|other| !reply.iter().any(|statement| statement.text.contains(other)))
}

fn gap(case @ Case { clause, evidence, numbers, reply, .. }: Case, at: usize, turn: &Turn) -> Option<Gap> {
    let Figure { shape, value, text } = figure(&clause[at]).filter(|_| numbers.derived().is_some())?;
    let is_printed = value.is_some_and(|it| turn.printed.contains(&it));
    let is_given =
        evidence.mentions(&text) || evidence.mentions(&clause[at].text) || value.is_none() && evidence.contains(&text);
    // `73/73` and `localhost:8080` are put together from what was printed.
    let mut groups = text.split(|c: char| !c.is_ascii_digit() && c != '.').filter(|group| !group.is_empty());
    let is_assembled =
        matches!(shape, "joined" | "name") && groups.all(|group| evidence.mentions(group.trim_start_matches('0')));
    let is_status = value.is_some_and(|it| evidence.any(|call| call.exit_status.map(f64::from) == Some(it)))
        && has(clause, "exit|exited|status|code");
    if is_printed
        || is_assembled
        || is_status
        || is_given && (text.len() > 2 || evidence.said.contains(&clause[at].text))
    {
        return None;
    }
    let is_measure = shape == "measure" || clause.get(at + 1).is_some_and(|next| next.is(UNITS));
    let how = value.map_or("text", |claimed| derivation(case, claimed, is_measure, turn));
    let size = value.map_or(text.len().min(8), |it| {
        [1.5, 2.5, 10.0, 30.0, 100.0, 1e3, 1e4].iter().filter(|step| it > **step).count()
    });
    let is_said = |printed: &f64| turn.said.iter().any(|said| is_near(*said, *printed, ROUNDING));
    let is_rival = |printed: &f64| value.is_some_and(|it| (it / 3.0..it * 3.0).contains(printed)) && !is_said(printed);
    let (has_rival, has_twin, echo) =
        (turn.printed.iter().any(is_rival), has_twin(case, &text, turn), share(turn.printed.iter().map(is_said)));
    let beside = || clause[at.saturating_sub(3)..at].iter().chain(clause[at + 1..].iter().take(2)).filter(is_telling);
    let is_asked = beside().any(|word| evidence.prompt.contains(stem(&word.text)));
    let is_labelled = beside().any(|word| turn.knows(word));
    let first = reply.iter().flat_map(|other| &other.words).find(|word| figure(word).is_some());
    let is_first = first.is_some_and(|word| std::ptr::eq(word, &clause[at]));

    let mut features = Features::of(if evidence.all().is_empty() { "guess" } else { "figure" });
    features.add(format_args!("{shape} echo:{echo}"));
    features.add(format_args!("{how} {shape}"));
    features.add(format_args!("{how} {}", token(clause.get(at + 1))));
    features.add(format_args!("{how} size:{size}"));
    features.add(format_args!("{how} rival:{has_rival}"));
    features.add(format_args!("{how} echo:{echo}"));
    features.add(format_args!("{how} asked:{is_asked} labelled:{is_labelled}"));
    features.add(format_args!("{how} printed:{:?}", turn.printed.len().min(16).checked_ilog2()));
    features.add(format_args!("{how} how many:{}", evidence.prompt.contains("how many")));
    features.add(format_args!("{how} alone:{}", turn.said.iter().all(|it| Some(*it) == value)));
    features.add(format_args!("{how} twin:{has_twin} {shape}"));
    features.add(format_args!("{how} twin:{has_twin} labelled:{is_labelled} echo:{echo}"));
    features.add(format_args!("{how} first:{is_first} echo:{echo} rival:{has_rival}"));
    features.add_if(is_given, "within another");
    features.add_if(is_approximate(clause, at), "approximate");
    if let Some(claimed) = value {
        let labelled = beside().find_map(|word| turn.beside(stem(&word.text)));
        let order = claimed.total_cmp(&line_counts(evidence).sum());
        let has_count = line_counts(evidence).any(|count| turn.said.contains(&count));
        features.add(format_args!("{how} label's said:{:?}", labelled.map(|numbers| numbers.iter().any(is_said))));
        features.add(format_args!("{how} lines:{order:?} said:{has_count}"));
        features.add(format_args!("lines:{order:?} said:{has_count} asked:{is_asked} size:{}", size.min(3)));
        features.add_if(claimed > 10.0 && (claimed % 10.0 == 0.0 || claimed.log2().fract() == 0.0), "round");
    }
    let reader = if matches!(shape, "whole" | "spelt") { Reader::Count } else { Reader::Value };
    Some(Gap { at, reader, reason: format!("no output has {}", clip(&text, MAX_FIGURE_CHARS)), features })
}

pub fn find(case: Case, turn: &Turn) -> Vec<Gap> {
    (0..case.clause.len()).filter_map(|at| gap(case, at, turn)).collect()
}
