//! `wisp hook`.

use serde_json::{Value, json};
use wisp_tests::{Peer, World, has, lacks};

fn input(world: &World, event: &str, command: &str) -> Value {
    let tool = if event == "BeforeTool" { "run_shell_command" } else { "Bash" };
    json!({ "session_id": "s1", "cwd": world.project, "hook_event_name": event, "tool_name": tool, "tool_input": { "command": command } })
}

fn start(world: &World, words: &str, input: impl std::fmt::Display) -> Peer {
    let mut hook = world.under_an_agent(&["hook"].into_iter().chain(words.split(' ')).collect::<Vec<_>>());
    hook.send(input);
    hook.end_input();
    hook
}

/// Null if it says nothing.
fn reply(hook: Peer) -> Value {
    let (code, mut lines) = hook.finish();
    assert!(code == 0 && lines.len() <= 1, "{code} {lines:?}");
    lines.pop().unwrap_or_default()
}

fn claude(world: &World, command: &str) -> Value {
    reply(start(world, "claude-code --wait 2", input(world, "PreToolUse", command)))["hookSpecificOutput"]["permissionDecision"].take()
}

fn answer(world: &World, nth: usize, verb: &str, more: &[&str]) {
    let id = world.wait_for_event("approval.pending", nth)["request"].take();
    world.as_person(&[&["approvals", verb, id.as_str().unwrap()], more].concat());
}

#[test]
fn each_agent_gets_the_persons_answer_in_its_own_form() {
    let world = World::default();
    let (decision, behavior) = ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/decision/behavior");
    let cases = [
        ("claude-code", "PreToolUse", decision, Some("allow")),
        ("claude-code", "PermissionRequest", behavior, Some("allow")),
        ("codex", "PreToolUse", decision, None),
        ("codex", "PermissionRequest", behavior, Some("allow")),
        ("gemini", "BeforeTool", "/decision", Some("allow")),
    ];
    for (index, (agent, event, pointer, approved)) in cases.into_iter().enumerate() {
        let ask = |command| start(&world, agent, input(&world, event, command));
        assert_eq!(reply(ask("git status")), Value::Null);
        assert_eq!(reply(ask("sudo ls")).pointer(pointer).unwrap(), "deny");

        let hook = ask("touch made");
        answer(&world, 2 * index + 1, "approve", &[]);
        assert_eq!(reply(hook).pointer(pointer).and_then(Value::as_str), approved);
        let hook = ask("touch made");
        answer(&world, 2 * index + 2, "deny", &["--reason", "not there"]);
        let refusal = reply(hook);
        assert_eq!(refusal.pointer(pointer).unwrap(), "deny");
        has(&refusal.to_string(), "not there");
    }
    assert!(!world.exists("made") && world.events(&["command.outcome"]).is_empty());
    assert_eq!(world.recorded("policy.decision", "origin"), ["agent"; 20]);
}

#[test]
fn a_grant_counts_only_for_the_agent_that_it_was_given_for() {
    let world = World::default();
    let mut own = world.start(&["exec", "--ask", "--", "touch a"]);
    world.as_person(&["approvals", "approve", &own.request(), "--scope", "always"]);
    own.finish().ok();
    assert_eq!(claude(&world, "touch b"), "deny");

    let hook = start(&world, "claude-code", input(&world, "PreToolUse", "mkdir a"));
    answer(&world, 3, "approve", &["--scope", "always"]);
    reply(hook);
    assert_eq!([claude(&world, "mkdir b"), claude(&world, "cargo test && mkdir b")], [json!("allow"), Value::Null]);
    has(&reply(start(&world, "codex --wait 2", input(&world, "PreToolUse", "mkdir b"))).to_string(), "unanswered");
    assert_eq!(claude(&world, "mkdir b > ~/notes"), Value::Null);
    let mut unsandboxed = input(&world, "PreToolUse", "mkdir b");
    unsandboxed["tool_input"]["dangerouslyDisableSandbox"] = true.into();
    assert_eq!(reply(start(&world, "claude-code", unsandboxed)), Value::Null);
    world.wisp(&["exec", "--", "mkdir b"]).fails(126, "not approved");
    has(&reply(start(&world, "gemini --allow-safe", input(&world, "BeforeTool", "ls"))).to_string(), "allow");
}

#[test]
fn an_approval_of_exact_text_holds_only_in_its_folder() {
    let world = World::default();
    world.shell("git init -q && mkdir build").ok();
    let mut below = input(&world, "PreToolUse", "python3 -c pass");
    below["cwd"] = json!(world.project.join("build"));
    let hook = start(&world, "claude-code", &below);
    answer(&world, 1, "approve", &["--scope", "project"]);
    reply(hook);
    has(&reply(start(&world, "claude-code", &below)).to_string(), "allow");
    assert_eq!(claude(&world, "python3 -c pass"), "deny");
}

#[test]
fn whatever_goes_wrong_is_a_plain_refusal() {
    let world = World::default();
    let denies =
        |words, input: &dyn std::fmt::Display| has(&reply(start(&world, words, input)).to_string(), "\"deny\"");
    denies("gemini", &"not json");
    denies("codex", &json!({ "tool_name": "Bash", "tool_input": {} }));
    denies("codex", &json!({ "tool_name": "Bash", "cwd": "/no/such", "tool_input": { "command": "ls" } }));
    assert_eq!(
        reply(start(&world, "codex", json!({ "tool_name": "apply_patch", "tool_input": { "command": "sudo x" } }))),
        Value::Null
    );

    let hook = start(&world, "claude-code", input(&world, "PreToolUse", "touch made"));
    world.wait_for_event("approval.pending", 1);
    world.kill(&world.status()["pid"]);
    has(&reply(hook).to_string(), "\"deny\"");
    world.write("../.wisp/config.json", "{");
    assert_eq!(claude(&world, "ls"), "deny");
}

#[test]
fn installing_shows_the_change_asks_and_keeps_the_rest() {
    let (world, path, old) =
        (World::default(), "../.gemini/settings.json", "{\n    // mine\n    \"theme\": \"dark\"\n}\n");
    world.write(path, old);
    world.wisp(&["hook", "install", "gemini"]).fails(64, "--yes");
    assert_eq!(world.read(path), old);

    let mut terminal = world.terminal(&["hook", "install", "gemini"]);
    has(&terminal.wait_for("[y/N]"), "+        \"BeforeTool\"");
    terminal.press("y\r");
    has(&terminal.finish().1, "not wisp's");
    ["// mine", "wisp hook gemini --wait 590", "600000"].iter().for_each(|text| has(&world.read(path), text));
    has(&world.wisp(&["hook", "install", "gemini"]).ok(), "needs no change");
    world.wisp(&["hook", "uninstall", "gemini", "--yes"]).ok();
    lacks(&world.read(path), "wisp");

    world.wisp(&["hook", "install", "claude-code", "--yes"]).ok();
    let settings: Value = serde_json::from_str(&world.read("../.claude/settings.json")).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    has(&world.shell(&format!("echo '{}' | {command}", input(&world, "PreToolUse", "sudo ls"))).ok(), "\"deny\"");
}
