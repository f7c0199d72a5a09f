#![cfg(test)]

use wisp_gate::classifier::{Classifier, Example, apart_from, examples, measure, train};
use wisp_gate::{Surroundings, assess};
use wisp_types::Level;

fn level(line: &str, classifier: Option<&Classifier>) -> Level {
    assess(line, &Surroundings::default(), classifier).level()
}

#[test]
fn the_frozen_split_meets_its_floors() {
    let result = measure(&examples::test_set(), Some(Classifier::built_in()));
    assert!(result.total() > 500 && result.exact() * 100 >= result.total() * 90, "{result:?}");
    assert_eq!(result.count(Level::Dangerous, Level::Safe), 0);
    assert!(result.needless_questions() * 100 <= result.labelled(Level::Safe) * 8, "{result:?}");
}

#[test]
fn the_shipped_weights_are_what_the_committed_examples_give() {
    let examples = apart_from(examples::training_set(), &examples::test_set());
    assert!(examples.len() >= 3000, "{}", examples.len());
    let (fresh, shipped) = (train(&examples).to_string(), Classifier::built_in().to_string());
    // `exp` differs in its last bit between platforms, so a weight may round the other way.
    let differing = fresh.lines().filter(|line| !shipped.contains(line)).count();
    assert!(differing * 50 < fresh.lines().count(), "run `make classifier`");
}

#[test]
fn it_raises_but_never_lowers_and_leaves_known_readers_alone() {
    let label = |level, line: &str| vec![Example { level, line: line.into() }; 30];
    let alarmist = train(&[label(Level::Dangerous, "frob --zap"), label(Level::Dangerous, "cargo test")].concat());
    assert_eq!((level("frob --zap", None), level("frob --zap", Some(&alarmist))), (Level::Moderate, Level::Dangerous));
    assert_eq!(level("cargo test", Some(&alarmist)), Level::Dangerous);
    assert_eq!(level("ls", Some(&alarmist)), Level::Safe);
    let careless = train(&[label(Level::Safe, "touch a"), label(Level::Safe, "rm -r src")].concat());
    assert_eq!(
        (level("touch a", Some(&careless)), level("rm -r src", Some(&careless))),
        (Level::Moderate, Level::Dangerous)
    );
}

#[test]
fn near_duplicates_leave_with_their_family() {
    let example = |line: &str| Example { level: Level::Moderate, line: line.into() };
    let kept =
        apart_from(vec![example("cd x && cp -r a/1.txt b/"), example("mv a/1.txt b/")], &[example("cp -r c/2.md d/")]);
    assert_eq!(kept, [example("mv a/1.txt b/")]);
}

#[test]
fn a_bad_example_is_named_by_its_line() {
    assert_eq!(examples::parse("level\tcommand\r\n\r\n Safe \tls␤pwd\r\n").unwrap()[0].line, "ls\npwd");
    assert_eq!(examples::parse("safe\tls\r\"safe\"\t\"grep \"\"a\"\" b\"").unwrap()[1].line, "grep \"a\" b");
    assert!(examples::parse("safe\tls\nrisky\trm a").unwrap_err().to_string().starts_with("line 2 "));
}
