//! The gate through the daemon: `check`, `exec`, modes, typed commands, custom tools and classifiers.

use serde_json::json;
use wisp_tests::model::{call, run, say};
use wisp_tests::{World, has, lacks};

#[test]
fn check_judges_and_runs_nothing() {
    let world = World::default();
    let verdict = world.wisp(&["check", "--json", "--", "ls && touch made"]).json();
    assert_eq!((&verdict["level"], &verdict["decision"]), (&json!("moderate"), &json!("ask")));
    assert_eq!(verdict["parts"][1], json!({ "command": "touch made", "pattern": "touch *", "level": "moderate" }));
    let lines = world.shell("printf '\\357\\273\\277ls\\r\\n\\nsudo ls\\necho \"open' | $WISP check --lines").ok();
    assert_eq!(lines, "safe\tallow\tls\nsafe\tallow\t\ndangerous\tdeny\tsudo ls\nmoderate\tdeny\techo \"open\n");
    assert!(!world.exists("made"));
}

#[test]
fn exec_passes_on_output_and_status_and_exits_126_when_refused() {
    let world = World::default();
    let ran = world.wisp(&["exec", "--", "printf 'a\\0b'; echo e >&2; exit 3"]);
    assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (3, "a\0b", "e\n"));
    assert_eq!(world.exec("kill -TERM $$").code, 143);
    assert_eq!(world.recorded("command.outcome", "exitStatus"), [3, -15]);
    assert_eq!(world.wisp(&["exec", "--", "printf", "%s,", "a b", "c"]).ok(), "a b,c,");
    world.wisp(&["exec", "--", "touch made"]).fails(126, "--yes");
    world.exec("touch made; echo \"open").fails(126, "syntax error");
    world.exec("touch made; eval \"$x\"").fails(126, "--ask");
    assert!(!world.exists("made"));
}

#[test]
fn the_persons_lists_add_to_the_built_in_one() {
    let world = World::default();
    world.configure(json!({ "commandPolicy": { "deny": ["^git push --force"], "allow": ["^git ", "^sudo"] } }));
    world.exec("git --version").ok();
    world.exec("A=1 git -C . push --force").fails(126, "commandPolicy.deny");
    world.exec("ls").fails(126, "commandPolicy.allow");
    world.exec("sudo true").fails(126, "denied by policy");
}

#[test]
fn read_only_has_only_a_scratch_folder_and_accept_edits_only_edits() {
    let world = World::default();
    world.write("test.sh", "touch \"$TMPDIR/fine\" && echo scratch; touch made");
    let ran = world.wisp(&["exec", "--mode", "read-only", "--", "sh test.sh"]);
    assert_eq!((ran.stdout.as_str(), world.exists("made")), ("scratch\n", false));
    world.wisp(&["exec", "--mode", "read-only", "--ask", "--", "touch made"]).fails(126, "read-only");
    world.wisp(&["exec", "--mode", "ask-all", "--", "ls"]).fails(126, "not approved");

    for (mode, is_written) in [("read-only", false), ("standard", false), ("accept-edits", true)] {
        world.model.script([
            call("edit_file", json!({ "path": "edited", "mode": "write", "content": "x" })),
            run("touch made"),
            say("Ok."),
        ]);
        world.wisp(&["--mode", mode, "Go"]).ok();
        assert_eq!((world.exists("edited"), world.exists("made")), (is_written, false), "{mode}");
    }
}

#[test]
fn unsafe_warns_and_drops_the_sandbox_but_not_approval_and_can_be_forbidden() {
    let world = World::default();
    world.wisp(&["exec", "--unsafe", "--", "touch ../outside"]).fails(126, "no deny list and no sandbox");
    world.wisp(&["exec", "--unsafe", "--yes", "--", "touch ../outside"]).ok();
    assert!(world.exists("../outside"));
    assert_eq!(world.recorded("policy.decision", "sandbox"), [false, false]);

    world.configure(json!({ "approval": { "allowUnattended": false } }));
    for flag in ["--yes", "--unsafe"] {
        world.wisp(&["exec", flag, "--", "ls"]).fails(1, "allowUnattended");
    }
    world.wisp(&["exec", "--", "ls"]).ok();
}

#[test]
fn threshold_never_skips_prompts_only() {
    let world = World::default();
    world.configure(json!({ "approval": { "threshold": "never" } }));
    world.wisp(&["exec", "--", "touch made"]).ok();
    world.wisp(&["exec", "--", "touch ../outside"]).is_stopped("sandbox refused");
    world.wisp(&["exec", "--", "sudo true"]).fails(126, "denied");
}

#[test]
fn started_in_home_there_is_a_warning_and_home_stays_unwritable() {
    let mut world = World::default();
    world.project = world.home.clone();
    has(&world.exec("touch made").is_stopped("sandbox refused"), "is your home or a system folder");
    assert!(!world.exists("made"));
}

#[test]
fn typed_commands_skip_the_question_but_not_the_lists_and_the_model_is_told_who_ran_them() {
    let world = World::default();
    world.configure(json!({ "commandTimeoutSeconds": 1 }));
    let mut chat = world.terminal(&["chat"]);
    for line in [
        "! sleep 1.2; touch made; echo mark$((1+1))",
        "!touch ../inside",
        "!!touch ../outside",
        "!wisp respond hi",
        "!echo on$((1+1)); sleep 999",
    ] {
        chat.enter(line);
    }
    chat.wait_for("on2");
    chat.press("\x03");
    chat.enter("What did I do?");
    let screen = chat.wait_for("Done.");
    ["mark2", "sandbox refused", "denied by policy", "stopped: by the person"]
        .iter()
        .for_each(|text| has(&screen, text));
    lacks(&screen, "Allow?");
    assert_eq!(["made", "../inside", "../outside"].map(|path| world.exists(path)), [true, false, true]);
    has(&world.model.heard("user")[0], "ran this command myself; you did not.)\n$ sleep 1.2; touch made");
    assert_eq!(world.recorded("command.typed", "verdict"), ["allowed", "allowed", "allowed", "denied", "allowed"]);
    assert!(world.recorded("policy.decision", "origin").iter().all(|origin| origin == "person"));

    world.wisp(&["!touch one-shot"]).ok();
    assert_eq!((world.model.heard("user"), world.exists("one-shot")), (vec!["!touch one-shot".into()], false));
    world.configure_sandbox(json!({ "allowOutsideSandbox": false }));
    has(&world.shell("echo '!!touch ../again' | $WISP chat").stderr, "allowOutsideSandbox");
}

#[test]
fn a_custom_tool_grants_nothing_that_run_command_does_not() {
    let world = World::default();
    let tool = |name: &str, command: &str| {
        json!({ "name": name, "description": "A \
        tool.", "command": command, "arguments": { "text": {} } })
    };
    world
        .configure(json!({ "tools": { "custom": [tool("shout", "echo {text}"), tool("make_file", "touch {text}")] } }));
    world.model.script([
        call("shout", json!({ "text": "$(touch made); it's" })),
        call("make_file", json!({ "text": "made" })),
    ]);
    has(&world.wisp(&["Go"]).stderr, "ran: shout · make_file (1 declined)");
    has(&world.model.heard("tool")[0], "$(touch made); it's");
    assert!(!world.exists("made"));

    world.configure(json!({ "tools": { "custom": [tool("broken", "echo {other}")] } }));
    world.wisp(&["Go"]).fails(64, "the custom tool `broken`");
}

#[test]
fn a_trained_classifier_is_adopted_only_by_a_person_and_a_broken_one_fails_closed() {
    let world = World::default();
    let level = |line| world.wisp(&["check", "--json", "--", line]).json()["level"].clone();
    world.exec("touch a").ok();
    world.write("mine.tsv", &"dangerous\tzorp quux\r\n".repeat(30));
    has(&world.wisp(&["classifier", "train", "--examples", "mine.tsv", "--from-audit"]).ok(), "risk@1");
    assert_eq!(world.recorded("classifier.train", "fromAudit"), [1]);
    world.wisp(&["classifier", "use", "risk@1"]).fails(1, "only a person");
    assert_eq!(level("zorp quux"), "moderate");
    world.as_person(&["classifier", "use", "risk@1"]);
    assert_eq!(level("zorp quux"), "dangerous");
    has(&world.wisp(&["classifier", "measure", "--examples", "mine.tsv"]).ok(), "exact: 30 of 30");
    world.write("mine.tsv", "dangerous\tls\n");
    assert_eq!(world.wisp(&["classifier", "measure", "--examples", "mine.tsv"]).code, 1);

    world.write("../.wisp/classifiers/risk/1/weights", "damaged");
    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!([level("cargo test"), level("ls")], ["moderate", "safe"]);
    has(&world.wisp(&["doctor"]).stdout, "risk@1 is broken");
}

#[test]
fn a_model_as_classifier_can_raise_but_not_lower_and_is_not_asked_about_readers() {
    let world = World::default();
    world.configure(json!({ "approval": { "classifier": "system-model" } }));
    world.model.script([say("Dangerous."), say("safe"), say("I cannot tell")]);
    let levels = ["cargo test", "touch a", "cargo build", "ls"]
        .map(|line| world.wisp(&["check", "--json", "--", line]).json()["level"].clone());
    assert_eq!(levels, ["dangerous", "moderate", "moderate", "safe"]);
    assert_eq!(world.model.requests().len(), 3);
}
