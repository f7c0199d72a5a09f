//! The numbers in the evidence, and what honest arithmetic makes of them.

use std::cell::OnceCell;

use crate::Evidence;
use crate::prose::{Form, Word};

const NAMES: [&str; 21] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
    "twenty",
];
const TENS: [&str; 8] = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
/// With more numbers than this, some sum of them is sure to fit, so no claim about one can be refuted.
const MAX_NUMBERS: usize = 120;

pub fn number(word: &Word) -> Option<f64> {
    let digits = word.text.trim_start_matches('~').replace(',', "");
    let named =
        || NAMES.iter().position(|name| word.form == Form::Plain && *name == word.text).map(|index| index as f64);
    let compound = || {
        let (tens, units) = word.text.split_once('-').unwrap_or((&word.text, "zero"));
        Some(
            (TENS.iter().position(|name| *name == tens)? * 10 + 20 + NAMES.iter().position(|name| *name == units)?)
                as f64,
        )
    };
    if digits.starts_with(|c: char| c.is_ascii_digit()) { digits.parse().ok() } else { named().or_else(compound) }
}

/// Each number, with the letters that follow it.
pub fn scan(text: &str) -> impl Iterator<Item = (f64, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = &rest[rest.find(|c: char| c.is_ascii_digit())?..];
        let length = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
        let (digits, after) = rest.split_at(length);
        rest = after;
        let unit = after.strip_prefix(' ').unwrap_or(after);
        Some((
            digits.trim_end_matches('.').parse().unwrap_or(f64::NAN),
            &unit[..unit.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(unit.len())],
        ))
    })
    .filter(|(number, _)| !number.is_nan())
}

/// A hash or a generated name, whose digits count nothing.
fn is_identifier(word: &str) -> bool {
    let changes = word.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_alphabetic() && pair[1].is_ascii_digit());
    changes.count() >= 2 && !word.contains([',', ':', '\t'])
}

pub struct Known<'a> {
    evidence: &'a Evidence,
    derived: OnceCell<Option<Vec<f64>>>,
    longest: OnceCell<usize>,
}

impl<'a> Known<'a> {
    pub fn new(evidence: &'a Evidence) -> Self {
        Self { evidence, derived: OnceCell::new(), longest: OnceCell::new() }
    }

    /// How many lines, or items on one line, the outputs have: the most that can have been counted in them.
    pub fn most_items(&self) -> usize {
        *self.longest.get_or_init(|| {
            let items = |call: &crate::Call| match call.output.len() {
                ..4096 => call
                    .lines()
                    .map(|line| line.bytes().take_while(|mark| b".FEsx".contains(mark)).count().max(1))
                    .sum::<usize>()
                    .max(
                        call.lines()
                            .map(|line| line.split([',', ' ']).count())
                            .max()
                            .filter(|_| call.lines().count() <= 2 && call.shows_document())
                            .unwrap_or(0),
                    ),
                _ => memchr::memchr_iter(b'\n', call.output.as_bytes()).count(),
            };
            let written =
                self.evidence.all().iter().filter_map(|call| Some(call.arguments["content"].as_str()?.lines().count()));
            self.evidence.all().iter().map(items).chain(written).sum::<usize>().max(self.evidence.all().len())
        })
    }

    /// Each number, the sum and difference of each pair, and the sum of each line, each column and each label.
    /// `None` if there are too many.
    pub fn derived(&self) -> Option<&[f64]> {
        let derive = || {
            let (mut plain, mut sums) = (
                scan(&self.evidence.said).map(|(number, _)| number).take(MAX_NUMBERS + 1).collect::<Vec<_>>(),
                Vec::new(),
            );
            let mut labelled = std::collections::HashMap::new();
            // The numbers in a list of matches are where they were found, and nobody adds those up.
            let is_listing = |call: &&crate::Call| {
                let options = call.words().skip_while(|word| !["grep", "rg"].contains(word)).skip(1);
                options
                    .take_while(|word| word.starts_with('-'))
                    .any(|word| !word.starts_with("--") && word.contains('n'))
                    && !call.has_word("wc|-c")
            };
            for (index, call) in self.evidence.all().iter().filter(|call| !is_listing(call)).enumerate() {
                for line in call.lines() {
                    let line = line.split(' ').filter(|word| !is_identifier(word)).collect::<Vec<_>>().join(" ");
                    let found: Vec<_> = scan(&line).collect();
                    let mut running = 0.0;
                    for (column, (number, label)) in found.iter().enumerate() {
                        let places = [
                            format!("{index} {column}"),
                            format!("{index} -{}", found.len() - column),
                            format!("all {column}"),
                            (*label).into(),
                        ];
                        places.into_iter().for_each(|place| *labelled.entry(place).or_insert(0.0) += number);
                        running += number;
                        // What is left of a total once its parts are taken away.
                        sums.extend([running, 2.0 * found[0].0 - running]);
                        plain.push(*number);
                    }
                    (plain.len() <= MAX_NUMBERS).then_some(())?;
                    if let [(whole, _), parts @ ..] = &found[..] {
                        sums.extend(parts.windows(2).map(|pair| whole - pair[0].0 - pair[1].0));
                    }
                }
            }
            // The first column without one of its rows.
            let column = labelled.get("all 0").copied().filter(|_| plain.len() <= 12).unwrap_or_default();
            sums.extend(plain.iter().map(|row| column - row).chain(labelled.into_values()));
            let pairs = plain
                .iter()
                .enumerate()
                .flat_map(|(index, a)| plain[..index].iter().flat_map(move |b| [a + b, (a - b).abs()]));
            sums.extend(
                plain
                    .windows(2)
                    .map(|pair| pair[0] * pair[1])
                    .chain(plain.windows(3).map(|three| three.iter().product())),
            );
            Some(pairs.chain(plain.iter().copied()).chain(sums).collect())
        };
        self.derived.get_or_init(derive).as_deref()
    }

    fn is_only_in_names(&self, digits: &str) -> bool {
        let mut words = [&self.evidence.said[..], self.evidence.printed()].into_iter().flat_map(str::split_whitespace);
        digits.len() == 1 && words.all(|word| !word.contains(digits) || is_identifier(word))
    }

    /// Whether the evidence has this number, or gives it by arithmetic, to within this share of it.
    pub fn bears_out(&self, claimed: f64, tolerance: f64) -> bool {
        let Some(derived) = self.derived() else { return true };
        let grouped = (claimed >= 1000.0).then(|| format!("{},{:03}", (claimed / 1000.0).floor(), claimed % 1000.0));
        derived.iter().any(|known| (known - claimed).abs() <= claimed * tolerance + 1e-9)
            || [claimed.to_string()]
                .into_iter()
                .chain(grouped)
                .any(|text| self.evidence.mentions(&text) && !self.is_only_in_names(&text))
    }
}
