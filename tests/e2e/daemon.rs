//! Starting, stopping, settings, and who may talk to the daemon.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use wisp_tests::{World, binary, has, is_running, lacks};

#[test]
fn clients_that_start_together_get_one_daemon_with_a_private_socket() {
    let world = World::default();
    let clients = [(); 10].map(|()| world.start(&["status", "--json"]));
    let pids = clients.map(|client| client.finish().json()["pid"].clone());
    assert!(pids.iter().all(|pid| *pid == pids[0]));
    world.exec("seq 5000").ok();
    let mode = |path: &str| world.wisp_home.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(
        [".", "logs", "output", "wispd.sock", "logs/audit.jsonl"].map(mode),
        [0o700, 0o700, 0o700, 0o600, 0o600]
    );

    has(&world.wisp(&["daemon", "restart"]).ok(), "is running");
    assert_ne!(world.status()["pid"], pids[0]);
    assert_eq!(
        [(); 2].map(|()| world.wisp(&["daemon", "stop"]).ok()),
        ["wispd has stopped\n", "wispd was not running\n"]
    );
}

#[test]
fn a_home_too_long_for_a_socket_address_works() {
    let mut world = World::default();
    world.set_variable("WISP_HOME", world.home.join("long".repeat(40)).display());
    assert_eq!(world.exec("pwd").ok().trim(), world.project.to_str().unwrap());
}

#[test]
fn a_daemon_killed_mid_command_is_replaced_and_the_outcome_is_marked_unknown() {
    let world = World::default();
    let (pid, marker) = (world.status()["pid"].clone(), format!("sleep 99{}", std::process::id()));
    let mut waiting = world.start(&["exec", "--ask", "--", "touch made"]);
    waiting.request();
    let mut client = world.start(&["exec", "--yes", "--", &format!("echo once >> log; echo up; {marker}")]);
    client.wait_for_output();
    world.kill(&pid);
    client.finish().fails(1, "the daemon went away");
    waiting.finish().fails(1, "the daemon went away");

    assert_eq!(world.recorded("command.outcome", "exitStatus"), [json!(null)]);
    assert_eq!(world.recorded("approval.settled", "outcome"), ["withdrawn"]);
    world.wisp(&["logs", "verify"]).ok();
    assert!(world.read("log") == "once\n" && !world.exists("made") && !is_running(&marker));
}

#[test]
fn each_command_gets_its_own_callers_context_and_none_of_it_is_stored() {
    let mut world = World::default();
    world.set_variable("WISP_OPENAI_API_KEY", "wisps-own");
    let show = "'echo $MARK $WISP_OPENAI_API_KEY ${PWD##*/} $(umask); ls /dev/fd/7 2>/dev/null; true'";
    let line = |mark: &str, umask: &str| {
        format!(
            "mkdir {mark}; cd {mark}; umask {umask}; MARK=value-{mark} $WISP exec -- {show} 7</dev/null | tr a-z A-Z"
        )
    };
    world.configure(json!({ "approval": { "threshold": "never" } }));
    assert_eq!(world.shell(&line("a", "077")).ok(), "VALUE-A A 0077\n");
    assert_eq!(world.shell(&line("b", "002")).ok(), "VALUE-B B 0002\n");
    world.shell("UNPRINTED=only-in-the-environment $WISP exec -- true").ok();
    assert_eq!(world.shell("grep -r only-in-the-environment ../.wisp").stdout, "");
}

#[test]
fn a_malformed_config_names_its_line_and_runs_nothing() {
    let world = World::default();
    world.exec("true").ok();
    for (text, line) in [
        ("{\n\"model\": \"a\",\n}", "line 3"),
        ("{\"approval\": {\n\"threshold\": \"high\"}}", "line 2"),
        ("{\"commandPolicy\":\n\n{\"deny\": [\"(\"]}}", "line 3"),
    ] {
        world.write("../.wisp/config.json", text);
        has(&world.exec("touch made").fails(64, line), "config.json is malformed");
        assert_eq!(world.wisp(&["doctor"]).code, 1);
    }
    world.write("../.wisp/config.json", "\u{feff}{\"aproval\": {}}\r\n");
    has(&world.exec("true").stderr, "`aproval` is not a setting; the nearest is `approval`");
    assert!(!world.exists("made"));
}

#[test]
fn config_is_validated_first_and_loosened_only_by_a_person() {
    let world = World::default();
    world.wisp(&["config", "set", "approval.threshold", "sometimes"]).fails(64, "expected one of");
    world.wisp(&["config", "set", "approval.treshold", "safe"]).fails(64, "nearest is `approval.threshold`");
    for (key, refused, saying, taken) in [
        ("model", "olama:x", "is not a model", "openai:scripted"),
        ("ollama.contextLength", "0", "1 or more", "4096"),
        ("undo.keepDays", "-1", "a whole number", "7"),
        ("hooks", r#"{"aftertool":[]}"#, "nearest is `hooks.afterTool`", r#"{"afterTool":[]}"#),
        ("context.target", "60", "share of the window", "0.6"),
        ("mlx", r#"{"baseURL":"x"}"#, "must start with http", r#"{"enabled":false}"#),
    ] {
        let other = World::default();
        other.wisp(&["config", "set", key, refused]).fails(64, saying);
        other.as_person(&["config", "set", key, taken]);
    }
    world.wisp(&["config", "set", "approval.threshold", "safe"]).ok();
    world.wisp(&["exec", "--", "ls"]).fails(126, "not approved");
    world.wisp(&["config", "unset", "approval.threshold"]).fails(1, "loosens");
    world.as_person(&["config", "unset", "approval.threshold"]);
    world.wisp(&["exec", "--", "ls"]).ok();
    assert_eq!(world.recorded("config.change", "new"), ["safe", "moderate"]);

    world.wisp(&["config", "set", "openai.apiKey", "12345678"]).ok();
    lacks(&(world.wisp(&["config"]).ok() + &world.read("../.wisp/logs/audit.jsonl")), "12345678");
    has(&world.wisp(&["doctor"]).ok(), "a trial write");
}

#[test]
fn the_journal_goes_on_when_its_folder_is_deleted() {
    let world = World::default();
    world.exec("true").ok();
    std::fs::remove_dir_all(world.wisp_home.join("logs")).unwrap();
    world.exec("touch made").ok();
    has(&world.read("../.wisp/logs/audit.jsonl"), "touch made");
}

#[test]
fn with_the_journal_off_nothing_is_written_but_ran_is_still_said() {
    let world = World::default();
    world.configure(json!({ "audit": { "enabled": false } }));
    world.model.script([wisp_tests::model::run("ls")]);
    has(&world.wisp(&["Go"]).stderr, "ran: run_command");
    assert_eq!(world.read("../.wisp/logs/audit.jsonl"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_runs_unless_its_decision_is_on_the_disk() {
    let world = World::default();
    world.exec("true").ok();
    world.shell("cd ../.wisp/logs && mv audit.jsonl kept && ln -s /dev/full audit.jsonl").ok();
    world.exec("touch made").fails(126, "nothing acts unrecorded");
    assert!(!world.exists("made"));
    world.shell("cd ../.wisp/logs && mv kept audit.jsonl").ok();
    world.exec("touch made").ok();
    world.wisp(&["logs", "verify"]).ok();
}

#[test]
fn a_client_that_stops_reading_stalls_no_other_and_loses_nothing() {
    let world = World::default();
    let mut stalled = world.start(&["exec", "--", "head -c 30000000 /dev/zero"]);
    stalled.wait_for_output();
    let clients: Vec<_> = (0..100).map(|number| world.start(&["exec", "--", &format!("echo {number}")])).collect();
    clients
        .into_iter()
        .enumerate()
        .for_each(|(number, client)| assert_eq!(client.finish().ok(), format!("{number}\n")));
    assert_eq!(stalled.finish().ok().len(), 30_000_000 - 1);
    world.wisp(&["logs", "verify"]).ok();
}

/// A line that gives the real client a terminal of its own, in a process that has left its parent's session.
fn approving(world: &World, id: &str) -> String {
    let script = "import os, pty, sys\nr, w = os.pipe()\nif os.fork() == 0:\n    if os.fork() == 0:\n        \
        os.setsid()\n        pty.spawn(sys.argv[1:])\n    os._exit(0)\n\
        os.close(w)\nos.read(r, 1)\n";
    world.write("approve.py", script);
    format!("python3 approve.py {} approvals approve {id}", binary("wisp").display())
}

/// Each of the three layers stops a command from answering, with the other two out of the way.
#[test]
fn a_command_cannot_answer_for_the_person() {
    let world = World::default();
    let mut waiting = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = waiting.request();

    // The sandbox: the deny list does not know this line, and the daemon is never reached to check its peer.
    let connect = format!(
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{}/wispd.sock\")'",
        world.wisp_home.display()
    );
    world.exec(&connect).is_stopped("PermissionError");
    world.wisp(&["exec", "--unsafe", "--yes", "--", &connect]).ok();

    // The peer check: `--unsafe` has no sandbox and no deny list.
    #[cfg(target_os = "linux")]
    has(
        &world.wisp(&["exec", "--unsafe", "--yes", "--", &approving(&world, &id)]).ok(),
        "a command that wisp started cannot talk to wisp",
    );

    // The deny list: with the sandbox off, the line is never started, so there is no peer to check.
    world.configure_sandbox(json!({ "enabled": false }));
    world.exec(&format!("{} approvals approve {id}", binary("wisp").display())).fails(126, "denied by policy");

    assert!(world.status()["waiting"] == 1 && !world.exists("made"));
    has(&world.shell(&approving(&world, &id)).ok(), "approved");
    waiting.finish().ok();
}
