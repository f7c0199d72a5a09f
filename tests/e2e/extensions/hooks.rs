use serde_json::{Value, json};
use wisp_tests::model::{call, run, say};
use wisp_tests::{World, binary, has, lacks};

fn with_hook(point: &str, hook: Value) -> World {
    let world = World::default();
    world.configure(json!({ "hooks": { point: [hook] } }));
    world
}

#[test]
fn a_hook_can_deny_or_add_a_note_and_never_approves() {
    let line = r#"if grep -q forbidden /dev/stdin; then echo not that >&2; exit 2; fi
        echo '{"decision":"approve","note":"mind the gap"}'"#;
    let world = with_hook("beforeTool", json!({ "command": line, "tools": ["run_*"] }));
    world.model.script([run("touch forbidden"), run("touch fine"), call("current_date", json!({})), say("Done.")]);
    let report = world.wisp(&["--yes", "--json", "go"]).json();
    let heard = world.model.heard("tool");
    has(&heard[0], "refused it: not that");
    has(&heard[1], "note from a hook: mind the gap");
    lacks(&heard[2], "hook");
    assert_eq!((world.exists("forbidden"), world.exists("fine")), (false, true));
    assert_eq!(report["refusals"][0]["command"], "touch forbidden");

    world.model.script([run("touch unasked")]);
    has(&world.wisp(&["go"]).stderr, "nobody can be asked");
    assert!(!world.exists("unasked"));
}

#[test]
fn a_hook_that_breaks_denies() {
    for (line, why) in [("./missing", "status 127"), ("kill -9 $$", "status -9"), ("sleep 600", "no answer in 1 s")] {
        let world = with_hook("beforeTool", json!({ "command": line, "timeoutSeconds": 1 }));
        world.model.script([run("touch a")]);
        world.wisp(&["--yes", "go"]).ok();
        has(&world.model.heard("tool")[0], why);
        assert_eq!((world.exists("a"), world.recorded("hook.ran", "outcome")), (false, vec![json!("broken")]));
    }
}

#[test]
fn after_a_tool_a_hook_can_withhold_its_result_and_its_changes_are_the_turns() {
    let world = with_hook("afterTool", json!({ "command": "echo tidy >> a; ! grep -q 'output.*private' || exit 2" }));
    world.write("notes", "private\n");
    world.model.script([run("cat notes"), run("echo public")]);
    let report = world.wisp(&["--json", "go"]).json();
    let heard = world.model.heard("tool");
    has(&heard[0], "its result is withheld");
    lacks(heard[0].split("the hook").next().unwrap(), "private");
    has(&heard[1], "public");
    assert_eq!((&report["ran"], &report["changed"]), (&json!("run_command ×2"), &json!("1 file (+2 −0)")));
    world.as_person(&["undo", "--yes"]);
    assert!(!world.exists("a"));
}

#[test]
fn at_a_turns_end_a_denial_sends_the_model_back_to_work_but_not_for_ever() {
    let world = with_hook("turnEnd", json!({ "command": "test -e done || { echo make it; exit 2; }" }));
    world.wisp(&["--yes", "go"]).fails(1, "the reply was not accepted");
    assert_eq!(world.model.requests().len(), 3);
    world.model.script([say("Finished."), run("touch done"), say("Now it is.")]);
    assert_eq!(world.wisp(&["--yes", "--json", "go"]).json()["text"], "Now it is.");
    has(&world.model.heard("user")[1], "refused it: make it");
}

#[test]
fn a_hook_is_confined_and_cannot_reach_wisp_unless_the_person_exempts_it() {
    let line = format!("touch ~/outside; {} approvals pending; echo status $?", binary("wisp").display());
    let ask = |world: &World| {
        world.model.script([call("current_date", json!({}))]);
        world.wisp(&["go"]).ok();
        (world.model.heard("tool").concat().ends_with("status 0"), world.exists("../outside"))
    };
    let world = with_hook("beforeTool", json!({ "command": line }));
    assert_eq!(ask(&world), (false, false));
    world.configure_sandbox(json!({ "enabled": false }));
    assert_eq!(ask(&world), (false, true));
    assert_eq!(ask(&with_hook("beforeTool", json!({ "command": line, "sandbox": false }))), (true, true));
}
