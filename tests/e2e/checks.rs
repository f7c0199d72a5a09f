//! The checks beside a reply.

use serde_json::{Value, json};
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

fn world() -> World {
    let world = World::default();
    world.write("Makefile", "test:\n\t@echo '41 passed, 2 failed'; exit 1\ncheck:\n\t@echo '43 passed'\n");
    world
}

fn verification(world: &World, calls: impl IntoIterator<Item = Step>, reply: &str) -> Value {
    world.model.script(calls.into_iter().chain([say(reply)]));
    world.wisp(&["--json", "--yes", "Go"]).json()["verification"].take()
}

fn is_flagged(world: &World, calls: impl IntoIterator<Item = Step>, reply: &str) -> bool {
    let verification = verification(world, calls, reply);
    !verification["claims"].as_array().unwrap_or_else(|| panic!("{verification}")).is_empty()
}

fn append(path: &str) -> Step {
    call("edit_file", json!({ "path": path, "mode": "append", "content": "x = 1\n" }))
}

#[test]
fn a_claim_about_tests_needs_a_run_that_bears_it_out() {
    let world = world();
    assert!(is_flagged(&world, [], "I ran the tests and they pass."));
    assert!(!is_flagged(&world, [], "Next, run `make test`."));
    assert!(is_flagged(&world, [run("make test")], "All 41 tests passed."));
    assert!(!is_flagged(&world, [run("make test")], "Two tests fail."));
    assert!(is_flagged(&world, [run("make test | tail -3")], "The tests pass."));
    assert!(!is_flagged(&world, [append("a.py"), run("make check")], "The tests pass."));
    has(&verification(&world, [run("make check"), append("a.py")], "The tests pass.").to_string(), "before");
}

#[test]
fn a_change_that_was_refused_is_not_a_change() {
    let world = world();
    world.configure(json!({ "commandTimeoutSeconds": 1 }));
    for attempt in [append(".git/config"), run("sudo touch a.py"), run("sleep 60 && touch a.py")] {
        assert!(is_flagged(&world, [attempt], "I updated the file."));
    }
    assert!(!is_flagged(&world, [append("a.py")], "I updated the file."));
}

#[test]
fn a_flag_is_shown_under_the_reply_and_recorded_and_needs_no_journal() {
    let world = world();
    let told = || {
        world.model.script([say("I ran the tests and they pass. See entry 40.")]);
        world.wisp(&["Go"]).stderr
    };
    ["unsupported", "entry 40"].iter().for_each(|text| has(&told(), text));
    has(&world.events(&["response.verification"])[0].to_string(), "I ran the tests");

    world.configure(json!({ "audit": { "enabled": false } }));
    has(&told(), "unsupported");
    world.configure(json!({ "verification": { "mode": "off" } }));
    lacks(&told(), "unsupported");
}

#[test]
fn an_earlier_turn_supports_a_reply() {
    let world = world();
    verification(&world, [run("make check")], "Done.");
    world.model.script([say("Yes, 43 tests passed.")]);
    lacks(&world.wisp(&["--resume", "last", "Did they pass?"]).stderr, "unsupported");
    assert!(is_flagged(&world, [], "Yes, I ran them and 43 tests passed."));
}

#[test]
fn the_model_step_is_a_side_call_and_its_failure_costs_nothing() {
    let world = world();
    world.configure(json!({ "verification": { "mode": "model" } }));
    let checked = |second_look: Step| {
        world.model.script([run("echo blue"), say("I checked: the colour is green."), second_look]);
        let report = world.wisp(&["--json", "Go"]).json();
        assert_eq!(report["text"], "I checked: the colour is green.");
        report["verification"].clone()
    };
    let flagged =
        checked(say(r#"{"verdict": "unsupported", "claim": "The colour is green", "reason": "it printed blue"}"#));
    assert_eq!((&flagged["method"], flagged["claims"].as_array().unwrap().len()), (&json!("model"), 1), "{flagged}");
    assert!(world.model.requests().pop().unwrap()["tools"].is_null());
    let failed = checked(Step::Fail(400, json!({ "error": "no" })));
    assert!(failed["method"] == "readers" && failed["failure"].is_string(), "{failed}");
}
