//! Fitting the weights: logistic regression by plain gradient descent, which gives the same result every time.

use std::collections::HashMap;

use wisp_verify::{Doubt, Scale};

const EPOCHS: usize = 80;
const STEP: f32 = 0.25;
/// The pull of each weight towards zero, against a loss summed over the doubts.
const DECAY: f32 = 3.0;
/// How many times over an innocent doubt counts.
const CAUTION: f32 = 1.5;
/// A feature of fewer doubts than this is chance.
const MIN_DOUBTS: usize = 3;
/// Weights smaller than this are left out of the file.
const NEGLIGIBLE: f32 = 0.04;

/// Each doubt comes with whether it is about a false claim.
pub fn fit<'a>(doubts: &[(&'a Doubt, bool)]) -> Scale<'a> {
    let mut counts = HashMap::<&str, usize>::new();
    for feature in doubts.iter().flat_map(|(doubt, _)| &doubt.features) {
        *counts.entry(feature).or_default() += 1;
    }
    counts.retain(|_, count| *count >= MIN_DOUBTS);
    let columns: HashMap<_, usize> = counts.into_keys().zip(0..).collect();
    let row = |doubt: &Doubt| doubt.features.iter().filter_map(|it| columns.get(it.as_str()).copied()).collect();
    let rows: Vec<(Vec<usize>, bool)> = doubts.iter().map(|(doubt, is_false)| (row(doubt), *is_false)).collect();
    let mut weights = vec![0.0_f32; columns.len()];
    // AdaGrad: a rare feature takes large steps and a common one small.
    let mut squares = vec![1e-6_f32; columns.len()];
    for _ in 0..EPOCHS {
        let mut gradients: Vec<_> = weights.iter().map(|weight| DECAY * weight).collect();
        for (row, is_false) in &rows {
            let weight = Scale::TARE + row.iter().map(|column| weights[*column]).sum::<f32>();
            let chance = 1.0 / (1.0 + (-weight).exp());
            let error = if *is_false { chance - 1.0 } else { CAUTION * chance };
            row.iter().for_each(|column| gradients[*column] += error);
        }
        for ((weight, square), gradient) in weights.iter_mut().zip(&mut squares).zip(gradients) {
            *square += gradient * gradient;
            *weight -= STEP * gradient / square.sqrt();
        }
    }
    let all = columns.into_iter().map(|(feature, column)| (feature, weights[column]));
    all.filter(|(_, weight)| weight.abs() > NEGLIGIBLE).collect()
}
