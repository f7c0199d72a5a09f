//! Facts, questions, and the live view of everything that waits.

use serde_json::json;
use wisp_tests::model::{Step, call, say};
use wisp_tests::{World, has, lacks};

fn propose(world: &World, fact: &str) -> String {
    world.wisp(&["facts", "propose", fact]).ok().trim().into()
}

fn ask(question: &str) -> Step {
    call("ask", json!({ "question": question, "options": ["red", "green"] }))
}

fn with_ask(inquiry: serde_json::Value) -> World {
    let world = World::default();
    world.configure(json!({ "tools": { "ask": true }, "inquiry": inquiry }));
    world
}

#[test]
fn a_fact_request_outlives_a_crash_and_only_a_person_keeps_it() {
    let world = World::default();
    let (kept, dropped) = (propose(&world, "entity codename = heron"), propose(&world, "decision db = none"));
    assert_eq!(propose(&world, "entity  codename=heron"), kept);
    world.wisp(&["facts", "propose", "entity password = hunter2abc"]).fails(64, "credential");
    world.kill(&world.status()["pid"]);

    has(&world.wisp(&["facts", "pending"]).ok(), "\ttool\tentity\tcodename\theron\n");
    assert_eq!(world.wisp(&["approvals", "pending", "--json"]).json(), json!([]));
    world.wisp(&["facts", "keep", &kept]).fails(1, "only a person");
    let (code, screen) = world.terminal(&["approvals", "approve", &kept]).finish();
    assert!(code == 64 && screen.contains("wisp facts"), "{screen}");
    assert!(!world.exists("../.wisp/facts.json"));
    has(&world.as_person(&["facts", "keep", &kept]), "kept: entity codename = heron");
    world.as_person(&["facts", "drop", &dropped]);
    assert_eq!(world.terminal(&["facts", "keep", &dropped]).finish().0, 1);

    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!(world.status()["waiting"], 0);
    world.as_person(&["facts", "keep", &propose(&world, "entity codename = egret")]);
    assert_eq!(world.wisp(&["facts"]).ok(), "p2\ttool\tentity\tcodename\tegret\n");
    world.wisp(&["Hello"]).ok();
    has(&world.model.heard("system")[0], "entity codename = egret");
    world.wisp(&["facts", "delete", "p2"]).fails(1, "only a person");
    world.as_person(&["facts", "delete", "p2"]);
    assert_eq!(
        world.events(&["fact"]).iter().map(|event| &event["kind"]).collect::<Vec<_>>(),
        ["fact.recorded", "fact.superseded", "fact.recorded", "fact.deleted"]
    );
}

#[test]
fn a_question_is_answered_in_chat_twice_a_turn_and_never_about_a_secret() {
    let (world, token) = (with_ask(json!({})), format!("ghp_{}", "aB3".repeat(12)));
    world.model.script([ask("What is your password?"), ask("Which colour?"), ask("And then?"), ask("And last?")]);
    let mut chat = world.terminal(&["chat"]);
    chat.enter("Go");
    chat.wait_until("the first", |screen| screen.contains("2. green") && screen.trim_end().ends_with("Answer:"));
    chat.press("2\r");
    chat.wait_until("the second", |screen| screen.contains("│ And then?") && screen.trim_end().ends_with("Answer:"));
    chat.press(&format!("use {token}\r"));
    lacks(&chat.wait_for("ran: ask ×4 (2 failed)"), "│ What is your password");
    let heard = world.model.heard("tool");
    assert_eq!(heard[1..3], ["chose: green", "answer: use [secret#1]"]);
    assert!(heard[0].contains("may not ask") && heard[3].contains("two questions"));
    lacks(&world.read("../.wisp/logs/audit.jsonl"), &token);

    world.model.script([ask("Which colour?")]);
    world.wisp(&["Go"]).ok();
    has(&world.model.heard("tool")[0], "nobody is there");
}

#[test]
fn a_parked_question_outlives_its_client_and_a_crash_and_still_has_its_deadline() {
    let world = with_ask(json!({ "parkSeconds": 0 }));
    world.model.script([ask("Which colour?"), say("I will wait.")]);
    world.wisp(&["--ask", "Go"]).ok();
    has(&world.model.heard("tool")[0], "waiting:");
    world.kill(&world.status()["pid"]);
    let row = world.wisp(&["questions", "pending"]).ok();
    assert!(row.ends_with("\tred | green\tWhich colour?\n"), "{row}");
    let mut terminal = world.terminal(&["questions", "answer", &row[..8]]);
    terminal.wait_for("Answer:");
    terminal.press("1\r");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(world.recorded("inquiry.settled", "answer"), ["red"]);

    world.configure(json!({ "inquiry": { "timeoutSeconds": 2 } }));
    world.model.script([ask("Which other?")]);
    world.wisp(&["--ask", "Go"]).ok();
    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!(world.wait_for_event("inquiry.settled", 2)["outcome"], "timed-out");
    assert_eq!(world.status()["waiting"], 0);
}

#[test]
fn the_live_view_shows_every_kind_and_answers_each_with_a_key() {
    let world = with_ask(json!({}));
    let (mut view, other) = (world.terminal(&["inbox"]), world.terminal(&["inbox"]));
    view.wait_for("Nothing is waiting");

    let lines: String = (1..=300).map(|number| format!("touch f{number}\n")).collect();
    let client = world.start(&["exec", "--ask", "--", &lines]);
    view.wait_for_bell();
    other.wait_for("touch f1");
    view.wait_for("Space reads on");
    view.press("y\x1b[200~ y y\x1b[201~    ");
    view.wait_for("y this turn");
    assert!(!world.exists("f1"));
    view.press("y");
    client.finish().ok();
    has(&other.wait_for("settled elsewhere"), "Nothing is waiting");

    let client = world.start(&["exec", "--ask", "--", "touch refused"]);
    view.wait_until("its keys", |screen| screen.contains("│ touch refused") && screen.contains("n no"));
    view.press("\rany other name\r");
    client.finish().fails(126, "saying: any other name");

    propose(&world, "preference indent = tabs");
    world.model.script([ask("Which colour?")]);
    let client = world.start(&["--ask", "Go"]);
    view.wait_until("both", |screen| screen.contains("2 waiting") && screen.contains("k keep"));
    assert_eq!(
        world.wisp(&["inbox"]).ok().lines().map(|row| row.split('\t').nth(1).unwrap()).collect::<Vec<_>>(),
        ["fact", "question"]
    );
    view.press("k");
    view.wait_for("1–2 choose");
    view.press("2");
    client.finish().ok();
    assert_eq!(world.model.heard("tool"), ["chose: green"]);
    has(&world.wisp(&["facts"]).ok(), "tabs");
    view.press("q");
    assert_eq!(view.finish(), (0, String::new()));
}

#[test]
fn a_damaged_shelf_is_named_stops_no_command_and_is_read_once_it_is_mended() {
    let world = World::default();
    propose(&world, "decision a = b");
    world.wisp(&["daemon", "stop"]).ok();
    world.shell("cp ../.wisp/store/inbox/conf whole").ok();
    world.write("../.wisp/store/inbox/conf", "segment_size: nonsense\nuse_compression: no\nversion: x\nABCD");
    world.exec("true").ok();
    has(&world.wisp(&["doctor"]).stdout, "store/inbox cannot be used");
    has(&world.wisp(&["inbox"]).stderr, "move it away");
    world.shell("cp whole ../.wisp/store/inbox/conf").ok();
    has(&world.wisp(&["inbox"]).ok(), "decision a = b");
}
