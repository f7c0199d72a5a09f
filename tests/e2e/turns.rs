//! One-shot turns and the model's tools.

use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::json;
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

#[test]
fn a_reply_goes_to_stdout_and_what_ran_is_said_under_it() {
    let world = World::default();
    world.write("notes.txt", "alpha\nbeta\n");
    world.model.script([
        call("read_file", json!({ "path": "notes.txt" })),
        run("cat notes.txt"),
        run("cat missing"),
        say("Two lines."),
    ]);
    let ran = world.wisp(&["How long is it?"]);
    assert_eq!(
        (ran.stdout.as_str(), ran.stderr.as_str()),
        ("Two lines.\n", "ran: read_file · run_command ×2 (1 failed)\n")
    );
    assert_eq!(
        world.model.heard("tool")[..2],
        ["1\talpha\n2\tbeta\n[end of file]", "exit status: 0\nstdout:\nalpha\nbeta"]
    );
    has(&world.model.heard("system")[0], "may not see other processes");
}

#[test]
fn a_moderate_command_is_refused_with_how_to_allow_it_and_runs_with_yes() {
    let world = World::default();
    world.model.script([run("touch made"), say("No luck."), run("touch made")]);
    let refused = world.wisp(&["Make it"]);
    assert!(refused.code == 0 && !world.exists("made"));
    ["--yes", "--ask", "ran: run_command (1 declined)"].iter().for_each(|text| has(&refused.stderr, text));
    assert!(world.model.heard("tool")[0].starts_with("error: command not approved: "));

    has(&world.wisp(&["--yes", "Make it"]).stderr, "autopilot");
    assert!(world.exists("made"));
}

#[test]
fn json_is_one_object_made_from_the_same_events_as_the_journal() {
    let world = World::default();
    let edit = call("edit_file", json!({ "path": "a.txt", "mode": "write", "content": "x\n" }));
    world.model.script([run("echo hi"), run("sudo id"), edit, say("Hi.")]);
    let report = world.wisp(&["respond", "--json", "-y", "Go"]).json();
    assert_eq!((&report["text"], &report["ran"]), (&json!("Hi."), &json!("run_command ×2 (1 denied) · edit_file")));
    assert_eq!(
        (&report["refusals"][0]["command"], &report["receipt"]["commands"][0]["exitStatus"]),
        (&json!("sudo id"), &json!(0))
    );
    assert_eq!(report["receipt"]["files"][0]["created"], true);
    let outputs: Vec<_> = report["calls"].as_array().unwrap().iter().map(|call| call["output"].clone()).collect();
    assert_eq!(outputs, world.recorded("tool.result", "output"));
    assert!(outputs[1].as_str().unwrap().starts_with("error: command denied by policy: "));
}

#[test]
fn a_prompt_and_a_pipe_are_joined_and_a_closed_pipe_is_no_error() {
    let world = World::default();
    world.model.script([say("One.\nTwo.\n")]);
    let piped = world.shell("printf 'some text\\r\\n' | $WISP Summarise | head -1");
    assert_eq!((piped.stdout.as_str(), piped.stderr.as_str()), ("One.\n", ""));
    assert_eq!(world.model.heard("user"), ["Summarise\n\nsome text"]);
}

#[test]
fn bad_usage_exits_64_and_names_the_cause() {
    let world = World::default();
    world.wisp(&["--frobnicate"]).fails(64, "--frobnicate");
    world.wisp(&["--yes", "chat"]).fails(64, "flags go after the subcommand");
    world.wisp(&["what", "is", "this"]).fails(64, "put a prompt in quotes");
    world.wisp(&[" "]).fails(64, "the prompt is empty");
    world.wisp(&["--tool", "nope", "Hi"]).fails(64, "the tools are: run_command");
    world.wisp(&["-m", "private-cloud", "Hi"]).fails(64, "this build lacks");
    world.wisp(&["-m", "local:a/b", "Hi"]).fails(64, "wisp models pull a/b");
    has(&world.wisp(&[]).ok(), "Usage: wisp");
}

#[test]
fn a_reply_streams_and_ctrl_c_stops_it() {
    let world = World::default();
    world.model.script([Step::Stall("Well".into())]);
    let mut client = world.start(&["Go"]);
    client.wait_for_output();
    client.signal(Signal::INT);
    client.finish().fails(130, "stopped");
    assert_eq!(world.recorded("turn.stopped", "reason"), ["by the person"]);
}

#[test]
fn chat_keeps_its_prefix_and_makes_room_when_the_window_is_full() {
    let world = World::default();
    let overflow = Step::Fail(400, json!({ "error": { "type": "exceed_context_size_error", "message": "too long" } }));
    world.model.script([say("A."), say("B."), overflow, say("C.")]);
    let ran = world.shell("printf 'one\\ntwo\\nthree\\n/quit\\n' | $WISP chat");
    assert_eq!(ran.stdout, "A.\nB.\nC.\n");
    has(&ran.stderr, "no longer sees 4 earlier messages");
    let sent: Vec<_> =
        world.model.requests().iter().map(|request| request["messages"].as_array().unwrap().clone()).collect();
    assert!(sent[1].starts_with(&sent[0]));
    let [said] = &world.model.heard("user")[..] else { panic!("more than the last prompt was left") };
    ["The task: one", "the user: two", "three"].iter().for_each(|text| has(said, text));
}

#[test]
fn text_from_the_model_and_from_commands_cannot_drive_the_terminal() {
    let world = World::default();
    world.write("evil", "\x1b[2J\x1b]0;title\x07file");
    world.model.script([call("read_file", json!({ "path": "evil" })), say("kept\x1b[2J\x1b[?1049h")]);
    let screen = world.as_person(&["Go"]);
    ["● read_file evil", "\\e[2J\\e]0;title\\x07file", "kept\\e[2J\\e[?1049h"]
        .iter()
        .for_each(|text| has(&screen, text));
}

#[test]
fn edit_file_keeps_modes_and_links_and_obeys_the_profile() {
    let world = World::default();
    world
        .shell(
            "printf 'a=1\\r\\n' > run.sh; chmod 755 run.sh; echo a=1 > ../outside; echo a=1 > locked; chmod 444 \
        locked; git init -q",
        )
        .ok();
    symlink("run.sh", world.project.join("inner")).and(symlink("../outside", world.project.join("outer"))).unwrap();
    let replace =
        |path: &str| call("edit_file", json!({ "path": path, "mode": "replace", "find": "a=1", "content": "a=2" }));
    let write = |path: &str| call("edit_file", json!({ "path": path, "mode": "write", "content": "x" }));
    world.model.script([
        replace("inner"),
        replace("outer"),
        replace("locked"),
        write("~/.wisp/config.json"),
        write(".git/config"),
        write("no/folder"),
    ]);
    world.wisp(&["-y", "Go"]).ok();
    let wanted = [
        "replaced at line 1 of inner",
        "the sandbox refuses writing",
        "read-only",
        "the sandbox refuses writing",
        "git's own files",
        "mkdir",
    ];
    wanted.iter().zip(world.model.heard("tool")).for_each(|(wanted, told)| has(&told, wanted));
    assert_eq!([world.read("run.sh"), world.read("../outside")], ["a=2\r\n", "a=1\n"]);
    assert!(world.project.join("inner").is_symlink());
    assert_eq!(world.project.join("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn read_file_never_hangs_and_keeps_private_things_private() {
    let world = World::default();
    world.write("../.ssh/id_ed25519", "PRIVATE");
    world.shell("mkfifo pipe; ln -s ../.ssh/id_ed25519 innocent").ok();
    let paths = ["pipe", "/dev/zero", "innocent", "~/.wisp/config.json", "/proc/self/environ"];
    world.model.script(paths.map(|path| call("read_file", json!({ "path": path }))));
    world.wisp(&["-y", "Go"]).ok();
    let told = world.model.heard("tool");
    assert!(told.len() == paths.len() && told.iter().all(|text| text.starts_with("error: ")), "{told:?}");

    world.model.script([call("read_file", json!({ "path": "~/.ssh/id_ed25519" }))]);
    let mut terminal = world.terminal(&["--ask", "Go"]);
    has(&terminal.answer("y"), "dangerous");
    terminal.finish();
    has(&world.model.heard("tool")[0], "PRIVATE");
}

#[test]
fn a_secret_in_output_reaches_neither_the_model_nor_the_journal() {
    let world = World::default();
    let token = format!("ghp_{}", "aB3".repeat(12));
    world.write("notes", &format!("use {token}\n"));
    world.model.script([run("cat notes"), run("echo [secret#1] > notes"), run(&format!("echo {token}"))]);
    world.wisp(&["-y", "Go"]).ok();
    let told = world.model.heard("tool");
    has(&told[0], "use [secret#1]");
    has(&told[1], "denied by policy");
    has(&world.exec("cat notes").ok(), &token);
    lacks(&world.read("../.wisp/logs/audit.jsonl"), &token);
}
