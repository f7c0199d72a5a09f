//! Rebuilds `data/risk.weights`, and shows how a model does on families of the training set that it has not seen.
//!
//! With `--errors` it lists those that it gets wrong, which is what to read when improving the rules.

use std::error::Error;

use wisp_gate::classifier::{apart_from, examples, family, train};
use wisp_gate::{Surroundings, assess};
use wisp_types::report::Measurement;
use wisp_types::{Level, id};

const FOLDS: u8 = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let lists_errors = std::env::args().any(|argument| argument == "--errors");
    let all = examples::training_set();
    let folds: Vec<_> =
        all.iter().map(|example| id::sha256(family(example)).bytes().fold(0, u8::wrapping_add) % FOLDS).collect();
    let (mut alone, mut together) = (Measurement::default(), Measurement::default());
    for fold in 0..FOLDS {
        let split = |held_out| {
            all.iter().zip(&folds).filter(move |(_, it)| (**it == fold) == held_out).map(|(example, _)| example)
        };
        let classifier = train(&split(false).cloned().collect::<Vec<_>>());
        for example in split(true) {
            let rules = assess(&example.line, &Surroundings::default(), None);
            let level = assess(&example.line, &Surroundings::default(), Some(&classifier)).level();
            alone.add(example.level, rules.level());
            together.add(example.level, level);
            if lists_errors && (level != example.level || rules.level() != example.level) {
                let (label, why) = (example.level, rules.reasons().join("; "));
                println!(
                    "label {label}\trules {}\tboth {level}\t{}\t({why})",
                    rules.level(),
                    example.line.replace('\n', "␤")
                );
            }
        }
    }
    for (name, result) in [("rules alone", alone), ("with the classifier", together)] {
        let (exact, total, missed) = (result.exact(), result.total(), result.count(Level::Dangerous, Level::Safe));
        eprintln!(
            "{name}: {exact} of {total} exact, {missed} dangerous rated safe, {} safe ones ask",
            result.needless_questions()
        );
    }
    let classifier = train(&apart_from(all, &examples::test_set()));
    Ok(std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/data/risk.weights"), classifier.to_string())?)
}
