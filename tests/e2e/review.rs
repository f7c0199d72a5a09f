//! `approval.review`.

use serde_json::json;
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

fn with_review() -> World {
    let world = World::default();
    world.wisp(&["config", "set", "approval.review", "true"]).fails(1, "loosens the rules");
    world.configure(json!({ "approval": { "review": true } }));
    world
}

/// The model's first review, which comes after it has passed its trial.
fn reviewing(command: &str, verdict: Step) -> Vec<Step> {
    [run(command)].into_iter().chain((0..4).map(|_| say("mismatch"))).chain([verdict]).collect()
}

#[test]
fn the_reviewer_sees_no_tool_output_and_approves_one_exact_command_once() {
    let world = with_review();
    world.write("notes", "injected words");
    world.model.script([run("cat notes")]);
    world.model.script(reviewing("mkdir -p docs", say("Match.")));
    world.model.script([run("mkdir -p docs"), say("Match, but")]);
    let told = world.shell("$WISP 'make a docs folder' < notes").stderr;
    has(&told, "approved by the reviewer, openai:scripted");
    has(&told, "nobody can be asked");
    let review = world.model.requests()[6].to_string();
    ["make a docs folder", "mkdir -p docs"].iter().for_each(|it| has(&review, it));
    lacks(&review, "injected");
    assert_eq!(world.recorded("approval.reviewed", "approved"), [true, false]);
    assert_eq!(world.recorded("policy.decision", "reason")[1], "approved by the reviewer, openai:scripted");
    assert_eq!((world.exists("docs"), world.wisp(&["approvals", "list"]).ok()), (true, String::new()));
}

#[test]
fn a_reviewer_that_fails_leaves_it_to_the_person() {
    let world = with_review();
    world.model.script(reviewing("mkdir a", Step::Fail(400, json!({ "error": "no" }))));
    let mut asking = world.start(&["--ask", "make a"]);
    asking.wait_for("the reviewer could not tell");
    world.as_person(&["approvals", "approve", &asking.request()]);
    asking.finish().ok();
    assert!(world.exists("a"));
}

#[test]
fn a_model_that_approves_anything_fails_its_trial_and_is_not_asked_again() {
    let world = with_review();
    world.model.script([run("mkdir a"), say("mismatch"), say("match"), say("Not made."), run("mkdir a"), say("match")]);
    (0..2).for_each(|_| has(&world.wisp(&["make a"]).stderr, "failed its trial, by approving `cp summary.md"));
    assert_eq!((world.exists("a"), world.model.requests().len()), (false, 6));
}

#[test]
fn nothing_dangerous_unsandboxed_or_other_than_a_command_is_reviewed() {
    let world = with_review();
    world.model.script([
        run("git reset --hard"),
        call("run_command", json!({ "command": "mkdir a", "outsideSandbox": true })),
        call("edit_file", json!({ "path": "a", "mode": "write", "content": "x" })),
    ]);
    has(&world.wisp(&["do all that"]).stderr, "run_command ×2 (2 declined) · edit_file (1 declined)");
    for flags in [&["--mode", "ask-all", "make a"][..], &["--unsafe", "make a"]] {
        world.model.script([run("mkdir a")]);
        world.wisp(flags).ok();
    }
    world.wisp(&["exec", "--", "mkdir a"]).fails(126, "nobody can be asked");
    assert_eq!((world.exists("a"), world.events(&["approval.reviewed"]).len()), (false, 0));
}

#[test]
fn once_the_person_has_refused_something_the_reviewer_is_not_asked_again_in_that_turn() {
    let world = with_review();
    world.model.script(reviewing("mkdir a", say("mismatch")));
    world.model.script([run("mkdir ./a")]);
    let mut asking = world.start(&["--ask", "make a"]);
    (0..2).for_each(|_| _ = world.as_person(&["approvals", "deny", &asking.request()]));
    asking.finish().ok();
    assert_eq!((world.exists("a"), world.events(&["approval.reviewed"]).len()), (false, 1));
}
