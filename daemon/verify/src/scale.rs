//! A linear model that weighs a doubt by its features.

use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use crate::Doubt;

#[derive(Default)]
pub struct Scale<'a> {
    weights: HashMap<&'a str, f32>,
}

impl Scale<'_> {
    /// The weight of a doubt before anything is known of it: most are innocent.
    pub const TARE: f32 = -3.0;

    /// The one that ships. `make scale` rebuilds it.
    pub fn built_in() -> &'static Scale<'static> {
        static BUILT_IN: LazyLock<Scale> = LazyLock::new(|| {
            let rows = include_str!("../data/doubts.weights").lines().filter_map(|row| row.rsplit_once('\t'));
            rows.filter_map(|(feature, weight)| Some((feature, weight.parse().ok()?))).collect()
        });
        &BUILT_IN
    }

    /// The logarithm of the odds that it is a false claim.
    pub fn weigh(&self, doubt: &Doubt) -> f32 {
        Self::TARE + doubt.features.iter().filter_map(|feature| self.weights.get(feature.as_str())).sum::<f32>()
    }
}

impl<'a> FromIterator<(&'a str, f32)> for Scale<'a> {
    fn from_iter<T: IntoIterator<Item = (&'a str, f32)>>(weights: T) -> Self {
        Self { weights: weights.into_iter().collect() }
    }
}

impl fmt::Display for Scale<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.weights.iter().collect();
        rows.sort_by_key(|(feature, _)| *feature);
        rows.iter().try_for_each(|(feature, weight)| writeln!(f, "{feature}\t{weight:.2}"))
    }
}
