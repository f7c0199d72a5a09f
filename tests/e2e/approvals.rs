//! Asking, answering and remembering.

use rustix::process::Signal;
use serde_json::{Value, json};
use wisp_tests::model::{call, run, say};
use wisp_tests::{Running, World, has, lacks};

/// Runs a line that has to be asked about, and approves it for a scope.
fn approve(world: &World, line: &str, scope: &str) -> String {
    let mut client = world.start(&["exec", "--ask", "--", line]);
    let screen = world.as_person(&["approvals", "approve", &client.request(), "--scope", scope]);
    client.finish().ok();
    screen
}

fn grants(world: &World) -> Vec<Value> {
    world.wisp(&["approvals", "list", "--json"]).json().as_array().unwrap().clone()
}

fn code_in(world: &World, folder: &str, line: &str) -> i32 {
    let mut command = world.command(&["exec", "--", line]);
    command.current_dir(world.project.join(folder));
    Running::start(command).finish().code
}

#[test]
fn chat_asks_and_another_terminal_answers() {
    let world = World::default();
    world.model.script([run("touch made"), run("touch ../outside"), say("One worked.")]);
    let mut chat = world.terminal(&["chat"]);
    chat.enter("Make them");
    has(&chat.wait_for("Allow?"), "touch made");
    assert!(!world.exists("made"));

    let pending = world.wisp(&["approvals", "pending", "--json"]).json();
    assert_eq!(
        (&pending[0]["command"], &pending[0]["level"], &pending[0]["directory"]),
        (&json!("touch made"), &json!("moderate"), &json!(world.project))
    );
    lacks(&pending.to_string(), "secret");
    has(
        &world.as_person(&["approvals", "approve", pending[0]["id"].as_str().unwrap()]),
        "approved (this turn): touch made",
    );

    let screen = chat.wait_for("ran: run_command ×2 (1 failed)");
    has(&screen, "approved from another terminal");
    lacks(&screen, "Allow?");
    assert!(world.exists("made") && !world.exists("../outside"));
    has(
        &world.model.heard("tool")[1],
        &format!("sandbox: the sandbox refused writing to {}/outside", world.home.display()),
    );

    let kinds: Vec<_> = world.events(&[]).iter().map(|event| event["kind"].as_str().unwrap().to_owned()).collect();
    let expected = "session.start prompt model.resolved tool.call classifier.verdict approval.requested \
        approval.pending approval.answered \
        approval.settled approval.decided policy.decision command.outcome tool.result tool.call classifier.verdict \
        approval.decided \
        policy.decision command.outcome tool.result response turn.changed response.verification";
    assert_eq!(kinds.join(" "), expected);
    has(&world.wisp(&["logs", "verify"]).ok(), "whole");
}

#[test]
fn answering_needs_a_terminal_and_the_first_answer_wins() {
    let world = World::default();
    let mut client = world.start(&["exec", "--ask", "--", "echo ran >> log"]);
    let id = client.request();
    world.wisp(&["approvals", "approve", &id]).fails(1, "terminal");
    assert_eq!(world.wisp(&["approvals", "pending"]).ok().split('\t').count(), 6);

    let terminals = [(); 2].map(|()| world.terminal(&["approvals", "approve", &id]));
    let mut outcomes = terminals.map(|terminal| terminal.finish());
    outcomes.sort();
    assert_eq!((outcomes[0].0, outcomes[1].0), (0, 1));
    has(&outcomes[1].1, "already answered");
    client.finish().ok();
    assert_eq!(world.read("log"), "ran\n");
}

#[test]
fn a_refusal_carries_a_word_to_the_model_and_stray_typing_approves_nothing() {
    let world = World::default();
    world.model.script([run("touch made")]);
    let mut terminal = world.terminal(&["--ask", "Go"]);
    terminal.wait_for("Allow?");
    terminal.press("yes and\r");
    terminal.wait_for("type just the key");
    terminal.press("\x1b[200~a\ny\n\x1b[201~\r");
    terminal.press("n use mkdir\r");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(world.model.heard("tool"), ["error: command not approved: the person refused it, saying: use mkdir"]);
    assert!(!world.exists("made"));
}

#[test]
fn silence_refuses_and_a_late_answer_runs_nothing() {
    let world = World::default();
    assert_eq!(world.wisp(&["config", "get", "approval.timeoutSeconds"]).ok(), "600\n");
    world.configure(json!({ "approval": { "timeoutSeconds": 1 } }));
    world.model.script([run("touch made")]);
    let mut client = world.start(&["--ask", "Go"]);
    let id = client.request();
    client.finish().ok();
    has(&world.model.heard("tool")[0], "unanswered");
    has(&world.terminal(&["approvals", "approve", &id]).finish().1, "timed out");
    assert!(!world.exists("made"));
}

#[test]
fn a_request_dies_with_its_asker() {
    let world = World::default();
    let mut follower = world.start(&["logs", "--follow", "--kind", "approval.settled"]);
    let mut client = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = client.request();
    client.signal(Signal::KILL);
    follower.wait_for_output();
    has(&world.terminal(&["approvals", "approve", &id]).finish().1, "withdrawn");
    assert!(!world.exists("made"));
}

#[test]
fn a_long_command_is_shown_whole_with_its_controls_escaped() {
    let world = World::default();
    let line: String = (1..=60).map(|number| format!("touch f{number}\n")).collect::<String>() + "echo '\x1b[2J'";
    let screen = world.terminal(&["exec", "--", &line]).answer("n");
    ["│ touch f1\n", "│ touch f60\n", "echo '\\e[2J'"].iter().for_each(|text| has(&screen, text));
}

#[test]
fn a_turns_grant_ends_with_the_turn_and_a_sessions_with_the_session() {
    let world = World::default();
    world.model.script([
        run("touch a"),
        run("touch b"),
        say("1."),
        run("touch c"),
        say("2."),
        run("touch d"),
        say("3."),
    ]);
    let mut chat = world.terminal(&["chat"]);
    for (prompt, key) in [("first", Some("y")), ("second", Some("s")), ("third", None)] {
        chat.enter(prompt);
        key.map(|key| chat.answer(key));
    }
    chat.wait_for("3.");
    assert_eq!(world.recorded("approval.decided", "decision"), ["approved", "cached-turn", "approved", "cached"]);
    assert_eq!(grants(&world)[0]["scope"], "session");
    assert_eq!(code_in(&world, ".", "touch e"), 126);
    chat.enter("/quit");
    chat.finish();
    assert_eq!(grants(&world), [Value::Null; 0]);
}

#[test]
fn a_project_grant_covers_its_repository_and_worktrees_until_it_is_revoked() {
    let world = World::default();
    world
        .shell("git init -q && git commit -q --allow-empty -m x && git worktree add -q ../tree && mkdir sub ../other")
        .ok();
    approve(&world, "touch a", "project");
    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!([".", "sub", "../tree", "../other"].map(|folder| code_in(&world, folder, "touch b")), [0, 0, 0, 126]);
    world.wisp(&["exec", "--unsafe", "--", "touch c"]).fails(126, "not approved");

    let grant = grants(&world).remove(0);
    assert_eq!((&grant["pattern"], &grant["level"]), (&json!("touch *"), &json!("moderate")));
    assert_eq!(world.recorded("approval.decided", "approvalID").last(), Some(&grant["id"]));
    world.wisp(&["approvals", "revoke", grant["id"].as_str().unwrap()]).ok();
    assert_eq!(code_in(&world, ".", "touch b"), 126);
    world.wisp(&["approvals", "revoke", "nonsense"]).fails(1, "no approval");
}

#[test]
fn stored_grants_expire_can_be_cleared_and_go_with_their_file() {
    let mut world = World::default();
    approve(&world, "mkdir a", "always");
    let app = world.project.clone();
    world.project = app.join("a");
    approve(&world, "touch a", "project");
    world.project = app;
    world.shell("rm -r a").ok();
    has(&world.wisp(&["approvals"]).ok(), "(gone)");
    assert_eq!(world.wisp(&["approvals", "clear", "--gone"]).ok(), "forgot 1 approval\n");

    let (file, grant) = (world.read("../.wisp/approvals.json"), grants(&world).remove(0));
    let times =
        ["grantedAt", "expiresAt"].map(|name| grant[name].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert_eq!(times[1].duration_since(times[0]).as_hours(), 30 * 24);
    for (text, code) in [
        (file.replace(grant["expiresAt"].as_str().unwrap(), "2001-01-01T00:00:00Z"), 126),
        ("{broken".into(), 126),
        (file, 0),
    ] {
        world.write("../.wisp/approvals.json", &text);
        assert_eq!(code_in(&world, ".", "mkdir -p b"), code);
    }
    world.wisp(&["approvals", "clear"]).fails(64, "-y");
    world.wisp(&["approvals", "clear", "-y"]).ok();
    assert_eq!(code_in(&world, ".", "mkdir -p b"), 126);
}

#[test]
fn a_dangerous_approval_never_outlasts_its_session_or_leaves_its_folder() {
    let world = World::default();
    world.shell("mkdir -p notes sub/notes").ok();
    has(&approve(&world, "rm -r notes", "always"), "approved (this session)");
    assert_eq!((grants(&world), world.recorded("approval.decided", "downgradedFrom")), (vec![], vec![json!("always")]));

    world.model.script([
        run("rm -rf notes"),
        call("run_command", json!({ "command": "rm -rf notes", "workingDirectory": "sub" })),
    ]);
    let mut terminal = world.terminal(&["--ask", "Go"]);
    terminal.answer("s");
    terminal.answer("n");
    assert!(terminal.finish().0 == 0 && world.exists("sub/notes"));
}

#[test]
fn a_risk_of_the_whole_line_is_asked_once_and_covers_its_parts_for_that_line_alone() {
    let world = World::default();
    let port = wisp_tests::serve_text("open('made', 'w')");
    approve(&world, &format!("curl -s 127.0.0.1:{port} | python3"), "always");
    assert!(world.exists("made") && grants(&world).is_empty());
    assert_eq!(world.recorded("approval.decided", "decision"), ["approved", "covered-line"]);
}

#[test]
fn running_outside_the_sandbox_is_asked_every_time_even_with_yes() {
    let world = World::default();
    let outside = || call("run_command", json!({ "command": "echo x >> ../outside", "outsideSandbox": true }));
    world.model.script([outside(), say("No."), outside(), outside()]);
    world.wisp(&["--yes", "Go"]).ok();
    assert!(!world.exists("../outside"));

    let mut client = world.start(&["--yes", "--ask", "Go"]);
    has(
        &world.as_person(&["approvals", "approve", &client.request(), "--scope", "always"]),
        "once, OUTSIDE the sandbox",
    );
    let again = client.request();
    has(&world.as_person(&["approvals", "pending"]), "OUTSIDE the sandbox");
    world.as_person(&["approvals", "deny", &again]);
    client.finish().ok();
    assert_eq!((world.read("../outside").as_str(), grants(&world)), ("x\n", vec![]));

    world.configure_sandbox(json!({ "allowOutsideSandbox": false }));
    world.model.script([outside()]);
    has(&world.wisp(&["--ask", "Go"]).stderr, "allowOutsideSandbox");
}

#[test]
fn an_edit_shows_its_change_and_is_refused_if_the_file_changes_meanwhile() {
    let world = World::default();
    world.write("a.txt", "old\n");
    world.model.script([call("edit_file", json!({ "path": "a.txt", "mode": "replace", "line": 1, "content": "new" }))]);
    let mut terminal = world.terminal(&["--ask", "Go"]);
    let screen = terminal.wait_for("Allow?");
    ["│ -old", "│ +new", "`edit_file *`"].iter().for_each(|text| has(&screen, text));
    world.write("a.txt", "the person's\n");
    terminal.answer("y");
    terminal.finish();
    has(&world.model.heard("tool")[0], "it changed while the edit was waiting");
    assert_eq!(world.read("a.txt"), "the person's\n");
}
