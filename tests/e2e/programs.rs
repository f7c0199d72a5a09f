//! `run_program`.

use rustix::process::Signal;
use serde_json::json;
use wisp_tests::model::{Step, call, say};
use wisp_tests::{World, has, is_running, lacks};

fn with_programs() -> World {
    let world = World::default();
    world.configure(json!({ "tools": { "program": true, "ask": true } }));
    world
}

fn program(code: &str) -> Step {
    call("run_program", json!({ "code": code }))
}

fn results(world: &World, codes: &[&str]) -> Vec<String> {
    world.model.script(codes.iter().map(|code| program(code)));
    world.wisp(&["--yes", "go"]).ok();
    world.model.heard("tool")
}

#[test]
fn a_program_loops_over_tools_and_only_what_it_prints_reaches_the_model() {
    World::default().wisp(&["--tool", "run_program", "go"]).fails(64, "tools.program");
    let world = with_programs();
    let code = "for (const n of [20000, 30000]) {
        const lines = (await tools.run_command({ command: `seq ${n}` })).split('\\n');
        console.log(n, lines.filter(it => it.endsWith('7777')));
    }
    tools.edit_file({ path: 'a.txt', mode: 'write', content: 'x' });
    return { done: true }";
    world.model.script([program(code), say("I created a.txt.")]);
    let report = world.wisp(&["--yes", "--json", "go"]).json();
    let printed = "20000 [\"7777\",\"17777\"]\n30000 [\"7777\",\"17777\",\"27777\"]\n{\"done\":true}";
    assert_eq!((world.model.heard("tool"), &report["calls"][0]["output"]), (vec![printed.into()], &json!(printed)));
    assert_eq!(
        (&report["ran"], &report["verification"]["status"]),
        (&json!("run_command ×2 · edit_file · run_program"), &json!("verified"))
    );
    let calls = world.events(&["tool.call"]);
    assert!(calls.len() == 4 && calls[1..].iter().all(|it| it["details"]["parent"] == calls[0]["call"]));
}

#[test]
fn a_programs_calls_pass_the_gate_and_the_hooks_and_it_has_no_other_way_out() {
    let world = with_programs();
    let hook = json!({ "command": "exit 2", "tools": ["current_date"] });
    world.configure(json!({ "commandPolicy": { "deny": ["^mkdir"] }, "hooks": { "beforeTool": [hook] } }));
    let cases = [
        ("tools.run_command({ command: 'mkdir a' }); print('went on')", "denied by policy"),
        ("tools.run_command({ command: 'touch b' }); tools.current_date()", "the hook `exit 2` refused it"),
        ("tools.ask({ question: 'May I?' })", "ask cannot be called from a program"),
        ("tools.models({})", "models cannot be called from a program"),
        ("await import('os')", "could not load module"),
        (
            "return [typeof std, typeof os, typeof require, typeof process, typeof fetch].join()",
            "undefined,undefined,undefined,undefined,undefined",
        ),
        ("for (;;) try { tools.nothing() } catch {}", "more than 200 calls"),
        ("let let", "SyntaxError"),
    ];
    let heard = results(&world, &cases.map(|(code, _)| code));
    cases.iter().zip(&heard).for_each(|((_, expected), heard)| has(heard, expected));
    lacks(&heard[0], "went on");
    assert_eq!((heard.len(), world.exists("a"), world.exists("b")), (cases.len(), false, true));
}

#[test]
fn a_runaway_program_ends_with_a_clear_error_while_the_daemon_serves_others() {
    let world = with_programs();
    world.model.script([program("for (;;) try { for (;;); } catch {}")]);
    let looping = world.start(&["go"]);
    world.wait_for_event("tool.call", 1);
    assert_eq!((world.exec("echo served").ok(), world.events(&["tool.result"]).len()), ("served\n".into(), 0));
    looping.finish().ok();
    has(&world.model.heard("tool")[0], "it ran for more than 10 seconds");
    let cases = [
        ("const all = []; for (;;) all.push(new Array(1e5).fill(all))", "out of memory"),
        ("for (let all = {};;) all = { all }", "out of memory"),
        ("const f = () => f() + 1; f()", "recursed too deeply"),
        ("JSON.parse('['.repeat(1e6))", "recursed too deeply"),
        ("for (;;) print('x'.repeat(1000))", "printed more than 1 MiB"),
        ("await new Promise(() => {})", "nothing will settle"),
    ];
    cases
        .iter()
        .zip(results(&world, &cases.map(|(code, _)| code)))
        .for_each(|((_, expected), heard)| has(&heard, expected));
}

#[test]
fn cancelling_stops_a_program_and_its_call() {
    let world = with_programs();
    let sleep = format!("sleep 600.{}", world.model.port);
    world.model.script([program(&format!(
        "try {{ tools.run_command({{ command: '{sleep}' }}) }} catch {{}} tools.run_command({{ command: 'touch a' }})"
    ))]);
    let running = world.start(&["--yes", "go"]);
    world.wait_for_event("policy.decision", 1);
    running.signal(Signal::INT);
    assert_eq!(running.finish().code, 130);
    has(world.recorded("tool.result", "output")[1].as_str().unwrap(), "stopped by the person");
    assert!(!is_running(&sleep) && !world.exists("a"));
}

#[test]
fn only_what_a_program_that_ends_well_has_stored_is_kept_and_only_for_its_thread() {
    let world = with_programs();
    let codes = ["store('a', [1]); globalThis.b = 2", "store('a', [3]); throw 'no'", "store('c', 'x'.repeat(70000))"];
    has(&results(&world, &codes)[2], "no more than 64 KiB");
    for (flags, expected) in
        [(&["--resume", "last", "go"][..], "[[1],\"undefined\"]"), (&["go"], "[null,\"undefined\"]")]
    {
        world.model.script([program("return [load('a'), typeof b]")]);
        world.wisp(flags).ok();
        assert_eq!(world.model.heard("tool").last().unwrap(), expected);
    }
}
