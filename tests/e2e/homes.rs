//! What people stored with an earlier release opens, whole.
//!
//! A release adds its own sample with the `sample_home` example. Once released, no sample is changed.

use std::path::Path;

use serde_json::Value;
use wisp_tests::{World, has};

/// Later releases may add fields, and nothing else.
fn is_within(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), _) => then.iter().all(|(name, value)| is_within(value, &now[name])),
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(a, b)| is_within(a, b))
        }
        _ => then == now,
    }
}

#[test]
fn every_releases_sample_home_opens_whole() {
    let samples: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("homes")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(samples.iter().any(|sample| sample.ends_with(wisp_types::VERSION)), "this release has no sample");
    for sample in samples {
        let world = World::default();
        world.shell(&format!("cp -R '{}/home/.' ../.wisp", sample.display())).ok();
        let journal = world.shell("cd ../.wisp/logs && cat audit.?.jsonl audit.jsonl").ok();
        assert_eq!(world.wisp(&["logs", "--json"]).ok(), journal);
        has(&world.wisp(&["logs", "verify"]).ok(), &format!("whole: {} events", journal.lines().count()));
        for listing in sample.join("listings").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let then = serde_json::from_slice(&std::fs::read(&listing).unwrap()).unwrap();
            let words = listing.file_stem().unwrap().to_str().unwrap().split('_').chain(["--json"]);
            let now = world.wisp(&words.collect::<Vec<_>>());
            assert_eq!(now.stderr, "");
            let now = now.json();
            assert!(is_within(&then, &now), "{}: {now:#}", listing.display());
        }
        world.exec("true").ok();
        world.wisp(&["logs", "verify"]).ok();
    }
}
