//! A small linear model over the features of a parsed command. It can only raise the rules' level.

pub mod examples;
mod features;
mod train;

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

pub use examples::Example;
pub(crate) use features::features;
pub use train::{apart_from, family, train};
use wisp_types::Level;
use wisp_types::report::Measurement;

use crate::{Surroundings, assess};

/// How sure the model must be to raise a level.
const CONFIDENCE: f32 = 0.5;
const HEADER: &str = "wisp-risk-classifier 1";

#[derive(Debug, Clone, Default)]
pub struct Classifier {
    /// How many examples it was trained on.
    pub examples: usize,
    /// For each feature, its pull towards safe, moderate and dangerous.
    weights: HashMap<String, [f32; 3]>,
}

fn softmax<'a>(rows: impl Iterator<Item = &'a [f32; 3]>) -> [f32; 3] {
    let scores = rows.fold([0.0_f32; 3], |sum, row| [sum[0] + row[0], sum[1] + row[1], sum[2] + row[2]]);
    let top = scores.into_iter().fold(f32::MIN, f32::max);
    let odds = scores.map(|score| (score - top).exp());
    odds.map(|odd| odd / odds.iter().sum::<f32>())
}

impl Classifier {
    /// The one that ships. `make classifier` rebuilds it.
    pub fn built_in() -> &'static Self {
        static BUILT_IN: LazyLock<Classifier> =
            LazyLock::new(|| include_str!("../../data/risk.weights").parse().unwrap_or_default());
        &BUILT_IN
    }

    pub fn feature_count(&self) -> usize {
        self.weights.len()
    }

    pub fn level(&self, features: &[String]) -> Level {
        match softmax(features.iter().filter_map(|feature| self.weights.get(feature))) {
            [_, _, dangerous] if dangerous > CONFIDENCE => Level::Dangerous,
            [safe, ..] if safe >= 1.0 - CONFIDENCE => Level::Safe,
            _ => Level::Moderate,
        }
    }
}

/// How the rules, with this classifier if there is one, rate the examples.
pub fn measure(examples: &[Example], classifier: Option<&Classifier>) -> Measurement {
    let mut measurement = Measurement::default();
    for example in examples {
        measurement.add(example.level, assess(&example.line, &Surroundings::default(), classifier).level());
    }
    measurement
}

impl fmt::Display for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\t{}", self.examples)?;
        let mut rows: Vec<_> = self.weights.iter().collect();
        rows.sort_by_key(|(feature, _)| *feature);
        rows.iter().try_for_each(|(feature, [a, b, c])| writeln!(f, "{feature}\t{a:.2}\t{b:.2}\t{c:.2}"))
    }
}

impl std::str::FromStr for Classifier {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut lines = text.lines();
        let examples = lines.next().and_then(|first| first.strip_prefix(HEADER)?.strip_prefix('\t')?.parse().ok());
        let examples = examples.ok_or("it is not a classifier that this release can read")?;
        let row = |line: &str| {
            let (feature, numbers) = line.split_once('\t')?;
            let numbers: Option<Vec<f32>> =
                numbers.split('\t').map(|text| text.parse().ok().filter(|it: &f32| it.is_finite())).collect();
            Some((feature.to_owned(), numbers?.try_into().ok()?))
        };
        let weights = lines.zip(2..).map(|(line, number)| row(line).ok_or(format!("its line {number} is damaged")));
        Ok(Self { examples, weights: weights.collect::<Result<_, _>>()? })
    }
}
