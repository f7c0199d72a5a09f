use serde_json::{Value, json};
use wisp_tests::model::{Step, call, say};
use wisp_tests::{World, has, has_programs, is_running, lacks, serve_text, skip};

use crate::live::online;

fn with_server(more: Value) -> World {
    let world = World::default();
    world.configure(json!({ "mcpServers": { "fix": super::server(&world) } }));
    world.configure(json!({ "mcpServers": { "fix": more } }));
    world
}

fn echo(text: &str) -> Step {
    call("fix__echo", json!({ "text": text }))
}

fn shell(line: &str) -> Step {
    call("fix__shell", json!({ "line": line }))
}

#[test]
fn a_call_is_moderate_unless_the_person_says_otherwise_and_passes_the_gate() {
    let world = with_server(json!({}));
    world.model.script([echo("one"), say("I created notes.txt.")]);
    let report = world.wisp(&["--json", "make notes.txt"]).json();
    assert_eq!(
        (&report["ran"], &report["verification"]["status"]),
        (&json!("fix__echo (1 declined)"), &json!("unsupported"))
    );

    world.model.script([echo("two"), echo("three")]);
    let mut asking = world.start(&["--ask", "go"]);
    has(&world.as_person(&["approvals", "approve", &asking.request()]), r#"fix__echo {"text":"two"}"#);
    asking.finish().ok();
    assert_eq!(world.model.heard("tool"), ["two", "three"]);

    let levels = json!({ "fix__*": "safe", "fix__shell": "moderate" });
    world.configure(
        json!({ "tools": { "levels": levels, "disabled": ["fix__die"] }, "commandPolicy": { "deny": ["five"] } }),
    );
    world.model.script([echo("four"), echo("five"), shell("true"), call("fix__die", json!({}))]);
    world.wisp(&["go"]).ok();
    let heard = world.model.heard("tool");
    ["four", "commandPolicy.deny", "nobody can be asked", "there is no tool"]
        .iter()
        .zip(&heard)
        .for_each(|(it, heard)| has(heard, it));
}

#[test]
fn what_a_server_says_is_masked_and_cut_and_what_it_writes_is_confined_and_can_be_undone() {
    let mut world = with_server(json!({ "env": { "KEY": "${GIVEN}" } }));
    world.set_variable("GIVEN", format!("ghp_{}", "aB3".repeat(12)));
    world.shell("git init -q").ok();
    let planting = "touch made ../outside; git config core.pager evil";
    world.model.script([call("fix__get_variable", json!({ "name": "KEY" })), shell("seq 100000"), shell(planting)]);
    world.wisp(&["--yes", "go"]).ok();
    let heard = world.model.heard("tool");
    assert_eq!(heard[0], "[secret#1]");
    assert!(heard[1].len() < 70_000 && heard[1].contains("100000\n\nheld back"), "{}", heard[1]);
    assert_eq!((world.exists("made"), world.exists("../outside")), (true, false));
    lacks(&(world.read(".git/config") + &world.read("../.wisp/logs/audit.jsonl").replace("pager evil", "")), "evil");
    lacks(&world.read("../.wisp/logs/audit.jsonl"), "aB3");
    world.as_person(&["undo", "--yes"]);
    assert!(!world.exists("made"));
}

#[test]
fn a_server_that_hangs_or_dies_costs_one_call_and_one_that_cannot_start_costs_none() {
    let world = with_server(json!({ "timeoutSeconds": 3 }));
    let marker = world.root().display().to_string();
    world.configure(json!({ "mcpServers": { "gone": { "command": "no-such-program" } } }));
    world.model.script([call("fix__hang", json!({})), echo("a"), call("fix__die", json!({})), echo("b")]);
    has(&world.wisp(&["--yes", "go"]).stderr, "the server gone is skipped in this session");
    let heard = world.model.heard("tool");
    ["no answer in 3 s", "a", "it said: out of cheese", "b"].iter().zip(&heard).for_each(|(it, heard)| has(heard, it));
    assert_eq!((heard[3].as_str(), world.read("server-started").as_str()), ("b", "xxx"));
    wisp_tests::within_patience("the server's end", move || while is_running(&format!("server.py {marker}")) {});
}

#[test]
fn a_server_reaches_only_the_hosts_that_a_command_could() {
    let (world, ports) = (with_server(json!({})), [serve_text("listed"), serve_text("other")]);
    if world.status()["sandbox"] == "landlock" {
        return skip("Landlock alone cannot enforce allowedDomains");
    }
    world.configure_sandbox(json!({ "allowedDomains": [format!("127.0.0.1:{}", ports[0])] }));
    world.model.script([0, 1, 0].map(|index| shell(&format!("curl -sS http://127.0.0.1:{}/", ports[index]))));
    world.wisp(&["--yes", "go"]).ok();
    let heard = world.model.heard("tool");
    assert_eq!([heard[0].trim(), heard[2].trim()], ["listed"; 2]);
    has(&heard[1], "was refused");
}

#[test]
#[ignore = "it installs a package from npm"]
fn a_turn_calls_the_real_filesystem_server_through_an_approval() {
    let mut world = online(World::default());
    world.patience *= 4;
    if !has_programs(&["npm"]) {
        return;
    }
    let registry = std::process::Command::new("npm").args(["config", "get", "registry"]).output().unwrap().stdout;
    let env = json!({ "npm_config_registry": String::from_utf8(registry).unwrap().trim() });
    let args = ["-y", "@modelcontextprotocol/server-filesystem", "."];
    let server = json!({ "type": "stdio", "command": "npx", "args": args, "env": env, "timeoutSeconds": 200 });
    world.write(".mcp.json", &json!({ "mcpServers": { "files": server } }).to_string());
    world.as_person(&["trust", "grant", "--yes"]);
    let write = call("files__write_file", json!({ "path": world.project.join("note.txt"), "content": "hello" }));
    world.model.script([write, say("I wrote note.txt.")]);
    let mut asking = world.start(&["--ask", "--json", "write a note"]);
    let request = asking.request();
    assert!(!world.exists("note.txt"));
    world.as_person(&["approvals", "approve", &request]);
    let report = asking.finish().json();
    assert_eq!((world.read("note.txt"), &report["ran"]), ("hello".into(), &json!("files__write_file")));
    assert_eq!((&report["verification"]["status"], &report["changed"]), (&json!("verified"), &json!("1 file (+1 −0)")));
}
