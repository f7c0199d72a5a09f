//! Threads, their facts, and the window that they are fitted to.

use serde_json::{Value, json};
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

fn chat(world: &World, lines: &str) -> String {
    world.write("../lines", lines);
    let ran = world.shell("$WISP chat < ../lines");
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    ran.stdout + &ran.stderr
}

fn listed(world: &World) -> Vec<Value> {
    world.wisp(&["threads", "--json"]).json().as_array().unwrap().clone()
}

#[test]
fn a_thread_goes_on_after_the_daemon_is_killed_in_the_middle_of_a_call() {
    let world = World::default();
    world.model.script([run("echo teal"), say("Teal."), run("echo begun; sleep 60")]);
    world.wisp(&["--save", "paint", "Which colour?"]).ok();
    let turn = world.start(&["--resume", "paint", "And then?"]);
    world.wait_for_event("policy.decision", 2);
    world.wisp(&["--resume", "paint", "Meanwhile"]).fails(1, "open in another session");
    world.kill(&world.status()["pid"]);
    turn.finish();

    world.wisp(&["--resume", "paint", "Go on"]).ok();
    let (said, results) = (world.model.heard("user"), world.model.heard("tool"));
    assert_eq!([said[0].as_str(), said.last().unwrap()], ["Which colour?", "Go on"]);
    has(&results[0], "teal");
    results[1..].iter().for_each(|result| has(result, "may or may not"));
    ["# paint", "> Which colour?", "Teal."]
        .iter()
        .for_each(|it| has(&world.wisp(&["threads", "show", "paint"]).ok(), it));
    world.wisp(&["--resume", "pant", "Hi"]).fails(64, "wisp threads");
    world.wisp(&["--save", "paint", "Hi"]).fails(64, "taken");
}

#[test]
fn deleting_a_thread_takes_its_output_and_says_what_the_journal_keeps() {
    let world = World::default();
    for name in ["one", "two"] {
        world.model.script([run("seq 1 50000"), say("Many.")]);
        world.wisp(&["--save", name, "Count"]).ok();
    }
    let kept = || -> Vec<_> {
        world
            .recorded("output.kept", "path")
            .iter()
            .map(|path| std::fs::exists(path.as_str().unwrap()).unwrap())
            .collect()
    };
    assert_eq!(kept(), [true, true]);
    has(&world.wisp(&["threads", "delete", "one"]).ok(), "The journal still has");
    assert_eq!((kept(), listed(&world).len()), (vec![false, true], 1));
    world.wisp(&["threads", "export", "one"]).fails(1, "no thread `one`");
}

#[test]
fn the_oldest_threads_without_a_name_make_way() {
    let world = World::default();
    world.configure(json!({ "maxThreads": 2 }));
    world.wisp(&["--save", "kept", "a"]).ok();
    ["b", "c", "d"].iter().for_each(|prompt| _ = world.wisp(&[prompt]).ok());
    world.wait_for_event("thread.deleted", 1);
    assert_eq!(listed(&world).iter().map(|it| it["title"].clone()).collect::<Vec<_>>(), ["d", "c", "a"]);
}

#[test]
fn the_answer_to_a_parked_question_reaches_the_next_turn_once() {
    let world = World::default();
    world.configure(json!({ "tools": { "ask": true }, "inquiry": { "parkSeconds": 0 } }));
    world.model.script([call("ask", json!({ "question": "Which colour?" })), say("I will wait.")]);
    world.wisp(&["--ask", "--save", "paint", "Go"]).ok();
    let mut terminal = world.terminal(&["questions", "answer", &world.wisp(&["questions", "pending"]).ok()[..8]]);
    terminal.wait_for("Answer:");
    terminal.press("mauve\r");
    assert_eq!(terminal.finish().0, 0);
    world.wisp(&["daemon", "restart"]).ok();

    ["Well?", "And?"].iter().for_each(|prompt| _ = world.wisp(&["--resume", "paint", prompt]).ok());
    let said = world.model.heard("user");
    has(&said[1], "My answer: mauve");
    assert_eq!(said[2], "And?");
}

#[test]
fn the_persons_word_outranks_the_models_and_a_script_keeps_nothing_for_good() {
    let world = World::default();
    world.configure(json!({ "context": { "memory": true } }));
    world.model.script([call("memory", json!({ "request": "note decision colour = red" }))]);
    let shown = chat(&world, "/fact decision colour = teal\nPaint it\n/facts\n");
    has(&world.model.heard("tool")[0], "outranks");
    ["teal (person)", "wisp facts keep"].iter().for_each(|text| has(&shown, text));
    world.wisp(&["Hi"]).ok();
    lacks(&world.model.heard("system")[0], "teal");

    world.as_person(&["facts", "keep", &world.wisp(&["facts", "pending"]).ok()[..8]]);
    world.wisp(&["Hi"]).ok();
    has(&world.model.heard("system")[0], "teal");
}

#[test]
fn inspect_context_shows_what_the_model_gets() {
    let world = World::default();
    world.model.script([run("echo teal"), say("It is teal.")]);
    let shown = chat(&world, "Which colour?\n/inspect context next\nThanks\n");
    let sent = world.model.requests().pop().unwrap();
    let (_, earlier) = sent["messages"].as_array().unwrap().split_last().unwrap();
    earlier.iter().filter_map(|message| message["content"].as_str()).for_each(|text| has(&shown, text));
    sent["tools"].as_array().unwrap().iter().for_each(|tool| has(&shown, tool["function"]["name"].as_str().unwrap()));
}

#[test]
fn five_hundred_turns_fit_a_small_window_and_keep_the_task_and_the_persons_facts() {
    let world = World::default();
    world.configure(json!({ "openai": { "contextLength": 4096 } }));
    world.write("log", &"a line of the log, of an ordinary length\n".repeat(60));
    world.model.improvise(|request| -> Step {
        match request["messages"].as_array().unwrap().last().unwrap() {
            _ if request["tools"].is_null() => say(&"They went through the log. ".repeat(60)),
            last if last["role"] == "user" => call("read_file", json!({ "path": "log" })),
            _ => say("Nothing in that part of the log is out of the ordinary."),
        }
    });
    let steps: String = (2..=500).map(|turn| format!("Look at part {turn}\n")).collect();
    chat(&world, &format!("Find why the ferry is late\n/fact decision harbour = Oban\n{steps}"));

    let requests = world.model.requests();
    // JSON this plain takes more than three bytes a token in any tokenizer.
    let largest = requests.iter().map(|it| it["messages"].to_string().len() + it["tools"].to_string().len()).max();
    assert!(largest.unwrap() < 4096 * 7 / 2, "{largest:?}");
    let said = world.model.heard("user");
    assert_eq!(said.last().unwrap().lines().last(), Some("Look at part 500"));
    ["Find why the ferry is late", "Oban", "They went through"].iter().for_each(|text| has(&said[0], text));
    assert_eq!(listed(&world)[0]["turns"], 500);
}
