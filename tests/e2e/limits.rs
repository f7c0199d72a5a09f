//! What is past the limits of `docs/limits.md`.

use std::fs::File;

use serde_json::json;
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{Ran, World, has, lacks, megabytes};

/// Every process gets this much for its data, which endless input would fill in a second. Only Linux enforces it.
const CAP: &str = "ulimit -d 1000000";

fn capped(world: &World, line: &str) -> Ran {
    world.shell(&format!("{CAP}; {line}"))
}

/// What the model is told after this step.
fn told(world: &World, step: Step) -> String {
    world.model.script([step, say("Done.")]);
    capped(world, "$WISP --yes go").ok();
    world.model.heard("tool").concat()
}

fn refuses_what_is_sent(world: &World) {
    let nested =
        |depth| format!(r#"{}{{"type":"null"}}{}"#, r#"{"type":"array","items":"#.repeat(depth), "}".repeat(depth));
    world.write("deep.json", &nested(17));
    for (line, saying) in [
        ("yes | $WISP", "larger than 4 MiB"),
        ("$WISP --schema /dev/zero go", "larger than 64 KiB"),
        ("$WISP --schema deep.json go", "nests more than 16 deep"),
        ("$WISP classifier train --examples /dev/zero", "larger than 16 MiB"),
        ("yes | $WISP models login openai", "too long to be a key"),
        (&format!("$WISP config set {}a 1", "a.".repeat(50_000)), "is not a setting"),
        (&format!("$WISP facts propose 'preference a = {}'", "a".repeat(2001)), "its value 2000"),
        (&format!("$WISP --save {} go", "a".repeat(49)), "1 to 48 letters"),
    ] {
        capped(world, line).fails(64, saying);
    }
    let long_line = "head -c 1200000000 /dev/zero | $WISP";
    has(&capped(world, &format!("{long_line} mcp")).stdout, "longer than 16 MiB");
    has(&capped(world, &format!("{long_line} chat --json")).stdout, "longer than 16 MiB");
    has(&capped(world, &format!("{long_line} chat")).stderr, "longer than 16 MiB");
    has(&capped(world, &format!("{long_line} check --lines --json")).stdout, "longer than 100000 bytes");
    has(&capped(world, "$WISP hook claude-code < /dev/zero").stdout, r#""deny""#);
}

fn refuses_lines(world: &World) {
    let nested = |depth| format!("{}true{}", "echo $(".repeat(depth), ")".repeat(depth));
    for (permitted, refused, saying) in [
        (format!(": {}", "a".repeat(90_000)), format!(": {}", "a".repeat(100_000)), "longer than 100000 bytes"),
        ("true;".repeat(100), "true;".repeat(2001), "more than 2000 commands"),
        (nested(8), nested(10_000), "nests more than 32 levels"),
        ("echo {a,b}{a,b}".into(), format!("echo {}", "{a,b}".repeat(40)), "too many words"),
    ] {
        world.exec(&permitted).ok();
        world.exec(&refused).fails(126, saying);
    }
}

fn refuses_files(world: &World) {
    File::create(world.project.join("large")).unwrap().set_len(2 << 30).unwrap();
    world.write("small", "a");
    let append = |path| call("edit_file", json!({ "path": path, "mode": "append", "content": "b" }));
    has(&told(world, append("small")), "appended");
    has(&told(world, append("large")), "larger than 16 MiB");

    world.shell("mkdir .wisp && mv large .wisp/config.json").ok();
    world.exec("true").fails(64, "larger than 64 KiB");
    world.shell("mv ../.wisp/config.json usual.json && mv .wisp/config.json ../.wisp/").ok();
    world.exec("true").fails(64, "larger than 1 MiB");
    world.shell("rm ../.wisp/config.json && mkfifo ../.wisp/config.json ../.npmrc").ok();
    world.exec("true").fails(64, "it is a pipe");
    world.shell("mv usual.json ../.wisp/config.json").ok();
    world.exec("true").ok();
}

fn refuses_replies(world: &World) {
    has(&told(world, run("yes | head -c 1200000000")), "held back: the middle");
    let calls = |count| {
        let one = |index| json!({ "tool_calls": [{ "index": index, "function": { "name": "current_date", "arguments": "{}" } }] });
        Step::Deltas((0..count).map(one).collect(), "tool_calls", 0)
    };
    lacks(&told(world, calls(2)), "error");
    for (step, saying) in [
        (Step::Raw("x".repeat(9 << 20)), "larger than 8 MiB"),
        (Step::Repeat("It goes on. ".into()), "kept repeating itself"),
        (calls(20_000), "kept repeating itself"),
    ] {
        world.model.script([step]);
        capped(world, "$WISP go").fails(1, saying);
    }
}

#[test]
fn input_past_a_limit_is_refused_within_a_memory_cap() {
    let world = World::default();
    capped(&world, "$WISP daemon start").ok();
    let daemon = world.status()["pid"].clone();
    refuses_what_is_sent(&world);
    refuses_lines(&world);
    refuses_files(&world);
    refuses_replies(&world);
    // One that had died would have been replaced without a word.
    assert_eq!(world.status()["pid"], daemon);
    assert!(megabytes(&daemon, "VmHWM:").is_none_or(|peak| peak < 400.0));
}

#[test]
fn neither_a_heap_of_typed_commands_nor_a_prompt_that_is_too_long_spoils_a_thread() {
    let world = World::default();
    world.configure(json!({ "openai": { "contextLength": 4096 } }));
    world
        .write("lines", &format!("the word is heron\n{}\n{}again\n", "long ".repeat(20_000), "!seq 2000\n".repeat(12)));
    world.model.script([say("Noted."), say("Still here.")]);
    let ran = world.shell("$WISP chat < lines");
    has(&ran.stderr, "does not fit the model's window");
    has(&ran.stdout, "Still here.");
    has(&world.model.heard("assistant").concat(), "Noted.");
}
