//! The model's tools, other than `run_command`.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::{Value, json};
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

fn read(path: &str) -> Step {
    call("read_file", json!({ "path": path }))
}

fn replace(path: &str, find: &str, content: &str) -> Step {
    call("edit_file", json!({ "path": path, "mode": "replace", "find": find, "content": content }))
}

fn write(path: &str, content: &str) -> Step {
    call("edit_file", json!({ "path": path, "mode": "write", "content": content }))
}

fn memory(request: &str) -> Step {
    call("memory", json!({ "request": request }))
}

/// What the model is told for each call.
fn results(world: &World, calls: impl IntoIterator<Item = Step>) -> Vec<String> {
    world.model.script(calls);
    let report = world.wisp(&["--json", "--yes", "Go"]).json();
    report["calls"].as_array().unwrap().iter().map(|call| call["output"].as_str().unwrap().into()).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn there_are_ten_tools() {
    let listed = World::default().wisp(&["tools"]).ok();
    let names = "run_command read_file edit_file current_date inspect system_info memory ask notify models";
    names.split(' ').for_each(|name| has(&listed, name));
}

#[test]
fn an_edit_keeps_endings_marks_and_encodings() {
    let cases: [(&[u8], &str, &[u8]); 6] = [
        (b"a=1\r\nb\nc\r\n", "a=2\nx", b"a=2\r\nx\r\nb\nc\r\n"),
        (b"\xEF\xBB\xBFa=1\n", "a=2", b"\xEF\xBB\xBFa=2\n"),
        (b"a=1\n# caf\xE9\n", "a=2", b"a=2\n# caf\xE9\n"),
        (&utf16("a=1\r\n# café\r\n"), "a=2", &utf16("a=2\r\n# café\r\n")),
        (b"b  \na=1", "a=2", b"b  \na=2"),
        (b"all:\n\ta=1\n", "a=2", b"all:\n\ta=2\n"),
    ];
    let world = World::default();
    for (before, content, after) in cases {
        fs::write(world.project.join("f"), before).unwrap();
        let told = results(&world, [read("f"), replace("f", "a=1", content)]);
        has(&told[0], "a=1");
        assert_eq!(fs::read(world.project.join("f")).unwrap(), after, "{told:?}");
    }
    has(&results(&world, [replace("f", "    a=2", "    a=3")])[0], "tab");
    has(&world.read("f"), "\ta=");
}

#[test]
fn an_edit_keeps_modes_and_links_and_respects_a_read_only_file() {
    let world = World::default();
    for (mode, after) in [(0o755, "a=2\n"), (0o600, "a=2\n"), (0o444, "a=1\n")] {
        let (name, permissions) = (format!("f{mode:o}"), fs::Permissions::from_mode(mode));
        world.write(&name, "a=1\n");
        fs::set_permissions(world.project.join(&name), permissions).unwrap();
        let told = results(&world, [replace(&name, "a=1", "a=2")]);
        assert_eq!((world.read(&name).as_str(), told[0].contains("read-only")), (after, mode == 0o444));
        assert_eq!(fs::metadata(world.project.join(&name)).unwrap().mode() & 0o777, mode);
    }
    symlink("f755", world.project.join("soft")).unwrap();
    fs::hard_link(world.project.join("f600"), world.project.join("hard")).unwrap();
    results(&world, [replace("soft", "a=2", "a=3"), replace("hard", "a=2", "a=4")]);
    assert!(world.project.join("soft").is_symlink());
    assert_eq!([world.read("f755"), world.read("f600")], ["a=3\n", "a=4\n"]);
}

#[test]
fn an_edit_made_blind_is_refused_with_the_reason() {
    let world = World::default();
    world.write("f", "a=1\na=1\n");
    let told = results(&world, [replace("f", "a=1", "a=2"), write("f", "b\n")]);
    has(&told[0], "matches 2 times");
    has(&told[1], "append");
    assert_eq!(world.read("f"), "a=1\na=1\n");

    let told = results(&world, [read("f"), run("echo more >> f"), write("f", "b\n"), read("f"), write("f", "c\n")]);
    has(&told[2], "changed since you read it");
    assert_eq!(world.read("f"), "c\n");
}

#[test]
fn the_date_and_the_machine_are_read_without_a_command() {
    let (world, socket) = (World::default(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (port, pid) = (socket.local_addr().unwrap().port(), std::process::id());
    world.write("big/file", &"x".repeat(200_000));
    let about = |arguments: Value| call("system_info", arguments);
    let told = results(
        &world,
        [
            call("current_date", json!({})),
            about(json!({ "topic": "ports", "port": port })),
            about(json!({ "topic": "process", "process": pid.to_string() })),
            about(json!({ "topic": "folderSizes" })),
            about(json!({ "topic": "folderSizes", "path": world.wisp_home })),
            about(json!({ "topic": "memory" })),
            about(json!({ "topic": "system" })),
        ],
    );
    has(&told[0], world.shell("date +%Y").ok().trim());
    told[1..3].iter().for_each(|text| has(text, &format!("(pid {pid})")));
    has(&told[3], " big");
    has(&told[4], "private");
    has(&told[5], "available");
    has(&told[6], std::env::consts::ARCH);
    assert!(world.events(&["command.outcome"]).is_empty());
}

#[test]
fn inspect_shows_neither_keys_nor_other_conversations() {
    let world = World::default();
    world.configure(json!({ "openai": { "apiKey": "hunter2hunter2" } }));
    let told = results(&world, [call("inspect", json!({ "what": "config" }))]);
    has(&told[0], "openai:scripted");
    lacks(&told[0], "hunter2");

    let other = world.events(&["prompt"])[0]["session"].clone();
    let audit = |session| call("inspect", json!({ "what": "audit", "session": session }));
    let told = results(&world, [audit(other), audit(json!("current"))]);
    has(&told[0], "error: this thread's sessions are");
    has(&told[1], "session.start");
}

#[test]
fn memory_finds_the_middle_of_a_large_output_and_takes_notes() {
    let world = World::default();
    world.configure(json!({ "context": { "memory": true } }));
    let told = results(
        &world,
        [
            run("seq 1 50000"),
            memory("recall entry 3 matching ^25000$"),
            memory("recall entry 3 tail 1"),
            memory("note decision colour = red"),
            memory("recall fact colour"),
            memory("recall entry 99"),
            say("Red."),
        ],
    );
    lacks(&told[0], "25000");
    assert_eq!(told[1], "25000\t25000\n[end of what recall found]");
    has(&told[2], "50000");
    has(&told[4], "red (model)");
    has(&told[5], "there is no entry 99");
}
