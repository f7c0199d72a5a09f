//! `wisp chat --json`.

use serde_json::{Value, json};
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{Peer, World, has};

fn open(world: &World, arguments: &[&str]) -> Peer {
    let mut chat = Peer::start(world.command(&[&["chat", "--json"], arguments].concat()));
    assert_eq!(chat.next("type", "status")["model"], "openai:scripted");
    chat
}

#[test]
fn a_turn_runs_in_order_with_its_approval_and_its_whole_output() {
    let world = World::default();
    world.shell("git init -q -b trunk && echo a > f && git add f && git commit -qm a").ok();
    world.model.script([run("seq 30000 | tee f"), say("Counted.")]);
    let mut chat = open(&world, &[]);
    assert_eq!(chat.heard[0]["branch"], "trunk");
    chat.send(json!({ "type": "message", "text": "Count", "unknown": 1 }));
    let approval = chat.next("type", "approval");
    assert_eq!(
        [&approval["command"], &approval["line"], &approval["level"]],
        ["tee f", "seq 30000 | tee f", "moderate"]
    );
    chat.send(json!({ "type": "answer", "id": approval["id"], "decision": "once" }));
    let output = chat.next("kind", "tool.result")["output"].take();
    let end = chat.next("phase", "end");
    assert_eq!([&end["outcome"], &end["ran"], &end["verified"]["status"]], ["ok", "run_command", "verified"]);
    let kinds =
        chat.heard.iter().filter_map(|line| line["type"].as_str()).filter(|it| !["event", "activity"].contains(it));
    assert_eq!(kinds.collect::<Vec<_>>(), ["status", "turn", "approval", "delta", "output", "turn"]);
    let vcs = chat.next("type", "vcs");
    assert_eq!([&vcs["dirty"], &vcs["added"], &vcs["removed"]], [&json!(true), &json!(30000), &json!(1)]);

    chat.send(json!({ "type": "output", "id": output["id"], "page": 3 }));
    let view = chat.next("type", "view");
    assert_eq!([&view["source"], &view["pages"], &view["lines"]], [&json!("stored"), &json!(3), &json!(30000)]);
    assert!(view["text"].as_str().unwrap().ends_with("30000\n"));
    assert_eq!(chat.finish(), (0, vec![json!({ "type": "exit" })]));
}

#[test]
fn the_status_line_lets_no_repository_run_what_it_likes() {
    let world = World::default();
    let planted = "git config filter.x.clean 'touch planted; cat' && echo '* filter=x' > .gitattributes";
    world.shell(&format!("git init -q && echo a > f && git add f && git commit -qm a && {planted} && echo b > f")).ok();
    assert_eq!(open(&world, &[]).next("type", "vcs")["added"], 1);
    assert!(!world.exists("planted"));
    world.shell("git diff").ok();
    assert!(world.exists("planted"));
}

#[test]
fn commands_choices_questions_and_completions_have_their_own_lines() {
    let world = World::default();
    world.write("日本語.txt", "");
    world.model.script([call("ask", json!({ "question": "Which?" })), Step::Stall("Well".into())]);
    let mut chat = open(&world, &["--tool", "ask"]);
    chat.send(json!({ "type": "from the future" }));
    chat.send("/think");
    let id = chat.next("type", "choice")["id"].take();
    chat.send(json!({ "type": "choose", "id": id, "value": "off" }));
    assert_eq!(chat.next("type", "output")["text"], "Thinking is off.");
    chat.send("/inspect context next");
    assert_eq!(chat.next("type", "view")["kind"], "context");
    chat.send(json!({ "type": "complete", "id": 7, "text": "é 日 x", "cursor": 3 }));
    assert_eq!(chat.next("id", 7), json!({ "type": "completions", "id": 7, "from": 2, "candidates": ["日本語.txt"] }));

    chat.send("Ask me");
    let id = chat.next("kind", "question")["id"].take();
    chat.send(json!({ "type": "choose", "id": id, "value": "teal" }));
    chat.next("type", "delta");
    chat.send(json!({ "type": "interrupt" }));
    assert_eq!(chat.next("phase", "end")["outcome"], "error");
    assert_eq!(world.model.heard("tool"), ["answer: teal"]);
}

#[test]
fn a_program_approves_only_its_own_and_only_if_it_said_it_can() {
    let world = World::default();
    let mut chat = open(&world, &[]);
    chat.send(json!({ "type": "hello", "effects": ["approve-mcp"] }));
    world.model.script([run("touch made")]);
    chat.send("Go");
    chat.next("phase", "end");
    has(&world.model.heard("tool")[0], "cannot ask the person");

    let mut asker = world.start(&["exec", "--ask", "--", "touch other"]);
    let (id, shown) = (asker.request(), chat.next("type", "approval"));
    assert_eq!(shown["id"], format!("mcp-{id}"));
    chat.send(json!({ "type": "answer", "id": shown["id"], "decision": "always" }));
    has(chat.next("type", "note")["text"].as_str().unwrap(), "only a person");
    assert!(!world.exists("made") && !world.exists("other"));
    world.as_person(&["approvals", "approve", &id]);
    assert_eq!(chat.next("type", "withdrawn")["id"], shown["id"]);
    asker.finish().ok();

    // Input that ends is silence, and what it had sent is still answered.
    let mut chat = open(&world, &[]);
    world.model.script([run("touch made")]);
    chat.send("Go");
    let (code, lines): (_, Vec<Value>) = chat.finish();
    assert!(code == 0 && !world.exists("made") && lines.iter().any(|line| line["outcome"] == "ok"));
}
