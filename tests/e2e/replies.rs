//! Replies and calls as small models really send them.

use serde_json::{Value, json};
use wisp_tests::model::{Step, call, pieces, run, say};
use wisp_tests::{PATIENCE, World, has, lacks};

fn fragments(calls: &[Value], reason: &'static str) -> Step {
    Step::Deltas(calls.iter().map(|call| json!({ "tool_calls": [call] })).collect(), reason, 0)
}

fn fragment(id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({ "index": 0, "id": id, "function": { "name": name, "arguments": arguments.into() } })
}

#[test]
fn malformed_calls_are_explained_and_a_loop_is_stopped() {
    let world = World::default();
    let cut_off = call("run_command", json!(r#"{"command":"touch made"#));
    world.model.script([call("nope", json!({})), call("read_file", json!({})), cut_off, say("Sorry.")]);
    world.wisp(&["-y", "Go"]).ok();
    let told = world.model.heard("tool");
    ["the tools are: run_command", "`path` is missing", "cut off"]
        .iter()
        .zip(&told)
        .for_each(|(wanted, text)| has(text, wanted));
    assert!(!world.exists("made"));

    world.model.script([run("ls"), run("ls"), run("ls")]);
    world.wisp(&["Go"]).fails(1, "the same call with the same result 3 times");
}

#[test]
fn a_model_without_tools_runs_commands_through_bash_blocks() {
    let world = World::default();
    world.configure(json!({ "openai": { "models": { "scripted": { "capabilities": [] } } } }));
    world.model.script([say("```bash\necho marker\n```"), say("It printed marker.")]);
    assert_eq!(world.wisp(&["Go"]).ok(), "It printed marker.\n");
    assert!(world.model.requests()[0].get("tools").is_none());
    assert_eq!(
        world.model.heard("user").last().unwrap(),
        "<tool_response>\nexit status: 0\nstdout:\nmarker\n</tool_response>"
    );
}

#[test]
fn a_bash_block_that_repeats_the_last_command_is_only_quoting_it() {
    let world = World::default();
    world.configure(json!({ "openai": { "models": { "scripted": { "capabilities": [] } } } }));
    world.model.script([say("```bash\ntouch a\n```"), say("You could run:\n```bash\ntouch a\n```")]);
    has(&world.wisp(&["Go"]).ok(), "You could run:\n```bash");
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_call_written_as_text_runs_once_through_the_gate_and_is_never_shown() {
    let world = World::default();
    world.write("a", "content\n");
    let json = r#"{"name":"read_file","arguments":{"path":"a"}}"#;
    for reply in [
        pieces(&["<tool", "_call>", json, "</tool_call>"]),
        say(json),
        say("<function=read_file><parameter=path>a</parameter></function>"),
    ] {
        world.model.script([reply]);
        assert_eq!(world.wisp(&["Go"]).ok(), "Done.\n");
        assert_eq!(world.model.heard("tool"), ["1\tcontent\n[end of file]"]);
    }
    assert_eq!(world.recorded("tool.call", "recovered"), [true; 3]);
    world
        .model
        .script([say(r#"{"name":"run_command","arguments":{"command":"touch made"}}"#), say(&format!("Send {json}"))]);
    has(&world.wisp(&["Go"]).stderr, "ran: run_command (1 declined)");
    assert!(!world.exists("made"));
}

#[test]
fn calls_are_put_together_however_they_are_split_encoded_or_numbered() {
    let world = World::default();
    world
        .configure(json!({ "tools": { "custom": [{ "name": "five", "description": "Five.", "command": "echo 5" }] } }));
    let echo = |number: u8| json!({ "command": format!("echo {number}") });
    let calls = [
        fragment("a", "run_command", echo(1)),
        fragment("b", "run_command", json!(echo(2).to_string()).to_string()),
        fragment("b", "run_command", echo(3).to_string()),
        fragment("", "run_command", r#"{"comm"#),
        fragment("", "", r#"and":"echo"#),
        fragment("", "", r#" 4"}"#),
        fragment("", "five", ""),
    ];
    world.model.script([fragments(&calls, "stop")]);
    world.wisp(&["Go"]).ok();
    assert_eq!(world.model.heard("tool").iter().map(|text| &text[text.len() - 1..]).collect::<String>(), "12345");
    let messages = world.model.requests()[1]["messages"].take();
    let ids: Vec<_> =
        messages[2]["tool_calls"].as_array().unwrap().iter().map(|call| call["id"].as_str().unwrap()).collect();
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 5);
    assert!((0..5).all(|index| messages[3 + index]["tool_call_id"] == ids[index]));
}

#[test]
fn a_call_that_was_cut_off_never_runs_even_if_it_happens_to_parse() {
    let world = World::default();
    for arguments in [r#"{"command":"touch made"#, r#"{"command":"touch made"}"#] {
        world.model.script([fragments(&[fragment("a", "run_command", arguments)], "length")]);
        world.wisp(&["--yes", "Go"]).ok();
        has(&world.model.heard("tool")[0], "cut off");
        assert_eq!(
            world.model.requests().pop().unwrap()["messages"][2]["tool_calls"][0]["function"]["arguments"],
            "{}"
        );
    }
    assert!(!world.exists("made"));
}

#[test]
fn thinking_is_recorded_and_is_neither_the_reply_nor_sent_back() {
    let world = World::default();
    let field = || Step::Deltas(vec![json!({ "reasoning_content": "plan" }), json!({ "content": "Hi" })], "stop", 0);
    world.model.script([
        pieces(&["plan", "</think>", "Hi"]),
        pieces(&["<thi", "nk>plan</think>\n\nHi"]),
        field(),
        say("<think>plan"),
    ]);
    let ran = world.shell("printf 'a\\nb\\nc\\n/think off\\nd\\n' | $WISP chat");
    assert_eq!(ran.stdout, "Hi\nHi\nHi\nThinking is off.\n");
    has(&ran.stderr, "only thought, and gave no answer");
    assert_eq!(world.recorded("model.reasoning", "text"), ["plan"; 4]);
    let last = world.model.requests().pop().unwrap();
    lacks(&last["messages"].to_string(), "plan");
    assert_eq!(last["reasoning_effort"], "none");
}

#[test]
fn an_endless_sentence_is_stopped_and_an_empty_reply_to_a_result_gets_one_nudge() {
    let world = World::default();
    world.model.script([Step::Repeat("Let me check that again. ".into())]);
    world.wisp(&["Go"]).fails(1, "kept repeating itself");
    world.model.script([run("ls"), say(""), say("Nothing."), run("ls"), say(""), say("")]);
    assert_eq!(world.wisp(&["Go"]).ok(), "Nothing.\n");
    has(&world.wisp(&["Go"]).stderr, "gave no answer");
}

#[test]
fn a_server_may_be_silent_before_its_first_token_and_cancelling_closes_the_request() {
    let (world, (sender, progress)) = (World::default(), std::sync::mpsc::channel());
    world.configure(json!({ "openai": { "timeoutSeconds": 1 } }));
    world.model.script([Step::Silent(sender), Step::Stall("Well".into())]);
    let mut waiting = world.terminal(&["Go"]);
    progress.recv_timeout(PATIENCE).unwrap();
    waiting.wait_for("waiting for the model (5 s)");
    waiting.press("\x03");
    progress.recv_timeout(PATIENCE).unwrap();
    assert_eq!(waiting.finish().0, 130);
    world.wisp(&["Go"]).fails(1, "fell silent for 1 seconds");
}

#[test]
fn a_reply_is_held_to_a_schema() {
    let world = World::default();
    world.write(
        "s.json",
        "\u{feff}{\"type\":\"object\",\"required\":[\"n\"],\"properties\":{\"n\":{\"type\":\"integer\"}}}\r\n",
    );
    world.model.script([run("echo 7"), say("It is 7."), say("{\"n\": 7}")]);
    assert_eq!(world.wisp(&["--schema", "s.json", "Go"]).ok(), "{\"n\":7}\n");
    let last = world.model.requests().pop().unwrap();
    assert!(last["tools"].is_null() && last["response_format"]["json_schema"]["schema"]["required"] == json!(["n"]));
    world.model.script([say("{\"n\": 8}")]);
    assert_eq!(world.wisp(&["--schema", "s.json", "--json", "Go"]).json()["output"], json!({ "n": 8 }));
    assert!(world.wisp(&["--schema", "s.json", "Go"]).fails(1, "does not fit the schema").contains("not JSON"));
    world.write("s.json", r#"{"anyOf":[]}"#);
    world.wisp(&["--schema", "s.json", "Go"]).fails(64, "`anyOf`");
}

#[test]
fn a_session_stops_at_each_cap_of_its_budget() {
    let world = World::default();
    let costly = |number: u8| {
        Step::Deltas(
            vec![
                json!({ "tool_calls": [fragment("a", "run_command", json!({ "command": format!("echo {number}") }))] }),
            ],
            "stop",
            600,
        )
    };
    let price = json!({ "models": { "scripted": { "price": { "input": 1000 } } } });
    for (cap, most) in [("costPerSession", json!(1.0)), ("tokensPerSession", json!(1000)), ("callsPerTurn", json!(1))] {
        world.configure(json!({ "budget": { cap: most }, "openai": price }));
        world.model.script([costly(1), costly(2)]);
        world.wisp(&["Go"]).fails(1, cap);
    }
    assert_eq!(world.model.requests().len(), 6);
}
