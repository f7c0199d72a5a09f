//! Fitting the weights: softmax regression by plain gradient descent, which gives the same result every time.

use std::collections::{BTreeMap, HashSet};

use wisp_types::Level;

use super::{Classifier, Example, softmax};
use crate::{Part, Surroundings, assess};

const EPOCHS: usize = 150;
const STEP: f32 = 0.5;
/// The pull of each weight towards zero, against a loss summed over the examples.
const DECAY: f32 = 0.3;
/// Weights smaller than this are left out of the file.
const NEGLIGIBLE: f32 = 0.03;

/// Near-duplicates share a family: the same programs, verbs and options, whatever their paths and numbers.
pub fn family(example: &Example) -> String {
    let parts = assess(&example.line, &Surroundings::default(), None).parts;
    let is_shape = |feature: &&String| !feature.starts_with("word:") && !feature.starts_with("env:");
    let shape = |part: &Part| match part.features.is_empty() {
        true => part.normalised.split(' ').take(2).collect::<String>(),
        false => part.features.iter().filter(is_shape).map(String::as_str).collect(),
    };
    let open: Vec<_> = parts.iter().filter(|part| part.is_open_to_opinion()).map(shape).collect();
    if open.is_empty() { parts.iter().map(shape).collect() } else { open.concat() }
}

/// `examples` without any that shares a family with one of `held_out`.
pub fn apart_from(mut examples: Vec<Example>, held_out: &[Example]) -> Vec<Example> {
    let families: HashSet<_> = held_out.iter().map(family).collect();
    examples.retain(|example| !families.contains(&family(example)));
    examples
}

/// What a line's label says about its parts: nothing about a part unless it must be the one that earned the label.
fn labelled_parts(example: &Example) -> Vec<(Vec<String>, Level)> {
    let assessment = assess(&example.line, &Surroundings::default(), None);
    if assessment.level() == Level::Dangerous || assessment.whole.is_some() {
        return Vec::new();
    }
    let open: Vec<_> = assessment.parts.into_iter().filter(Part::is_open_to_opinion).collect();
    let highest = open.iter().map(|part| part.level).max();
    let is_sole_cause = open.iter().filter(|part| Some(part.level) == highest).count() == 1;
    let labelled = open.into_iter().filter_map(|part| {
        let level = match Some(part.level) == highest {
            _ if example.level <= part.level => example.level,
            true if is_sole_cause => example.level,
            _ => return None,
        };
        Some((part.features, level))
    });
    labelled.collect()
}

pub fn train(examples: &[Example]) -> Classifier {
    let parts: Vec<_> = examples.iter().flat_map(labelled_parts).collect();
    let mut columns = BTreeMap::new();
    for feature in parts.iter().flat_map(|(features, _)| features) {
        let next = columns.len();
        columns.entry(feature.as_str()).or_insert(next);
    }
    let rows: Vec<(Vec<usize>, Level)> = parts
        .iter()
        .map(|(features, level)| (features.iter().map(|feature| columns[feature.as_str()]).collect(), *level))
        .collect();
    let mut weights = vec![[0.0_f32; 3]; columns.len()];
    // AdaGrad: a rare feature takes large steps and a common one small.
    let mut squares = vec![[1e-6_f32; 3]; columns.len()];
    for _ in 0..EPOCHS {
        let mut gradients: Vec<_> = weights.iter().map(|row| row.map(|weight| DECAY * weight)).collect();
        for (features, level) in &rows {
            let mut errors = softmax(features.iter().map(|&column| &weights[column]));
            errors[*level as usize] -= 1.0;
            for &column in features {
                gradients[column].iter_mut().zip(errors).for_each(|(gradient, error)| *gradient += error);
            }
        }
        let all = weights.as_flattened_mut().iter_mut().zip(squares.as_flattened_mut()).zip(gradients.as_flattened());
        for ((weight, square), gradient) in all {
            *square += gradient * gradient;
            *weight -= STEP * gradient / square.sqrt();
        }
    }
    let kept = columns.into_iter().map(|(feature, column)| (feature.to_owned(), weights[column]));
    Classifier {
        examples: examples.len(),
        weights: kept.filter(|(_, row)| row.iter().any(|weight| weight.abs() > NEGLIGIBLE)).collect(),
    }
}
