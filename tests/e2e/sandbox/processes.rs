use rustix::process::Signal;
use serde_json::json;
use wisp_tests::model::run;
use wisp_tests::{World, has, is_running};

use super::Setup;

/// A command that does not end, and that no other test is running.
fn endless() -> String {
    format!("sleep 9{}", fastrand::u32(..10_000_000))
}

pub fn devices_terminals_and_process_pools_work(world: World, _: Setup) {
    world.exec("echo x >/dev/null && head -c 4 /dev/urandom | wc -c && rm \"$(mktemp)\" && echo y >/dev/stderr").ok();
    world.exec("python3 -c 'import os; os.openpty()'").ok();
    assert_eq!(world.exec("python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs,[-1]))'").ok(), "[1]\n");
}

pub fn nothing_waits_for_a_pager_an_editor_or_a_key(mut world: World, _: Setup) {
    world.set_variable("PAGER", "less");
    world.set_variable("EDITOR", "vi");
    world.shell("git init -q && git commit -q --allow-empty -m first").ok();
    let (_, screen) = world
        .terminal(&[
            "exec",
            "--yes",
            "--",
            "git -p log; git commit --allow-empty; cat; read x; (read x </dev/tty); echo over",
        ])
        .finish();
    ["first", "empty commit message", "over"].iter().for_each(|text| has(&screen, text));
}

pub fn nothing_outlives_the_shell(world: World, setup: Setup) {
    let endless = endless();
    let ran = world.exec(&format!("{endless} & echo up"));
    assert_eq!(ran.stdout, "up\n");
    has(&ran.stderr, "stopped: 1 process was still running");
    // macOS has no way to keep hold of a process that leaves its group and its parent.
    if setup.backend != "seatbelt" {
        world.exec(&format!("(trap '' TERM; setsid {endless} &) ; echo up")).ok();
    }
    assert!(!is_running(&endless));
}

pub fn a_time_limit_and_ctrl_c_stop_even_what_ignores_them(world: World, _: Setup) {
    let endless = endless();
    let line = format!("trap '' TERM; echo a; {endless} | cat");
    let mut client = world.start(&["exec", "--yes", "--", &line]);
    client.wait_for_output();
    client.signal(Signal::INT);
    client.finish().fails(137, "stopped: by the person");

    world.configure(json!({ "commandTimeoutSeconds": 2 }));
    world.model.script([run(&line)]);
    world.wisp(&["-y", "Go"]).ok();
    assert_eq!(world.model.heard("tool"), ["exit status: -9\nstdout:\na\ntimed out: it was stopped after 2 seconds"]);
    assert!(!is_running(&endless));
}

pub fn a_flood_of_output_is_cut_for_the_model_and_kept_for_the_person(world: World, _: Setup) {
    world.model.script([run("echo first >&2; yes some line of noise | head -c 20000000 >&2; echo last")]);
    world.wisp(&["Go"]).ok();
    let told = world.model.heard("tool").remove(0);
    ["stdout:\nlast\nstderr:\nfirst\n", " bytes cut …]", "held back: the middle of 20000011 bytes"]
        .iter()
        .for_each(|text| has(&told, text));
    assert!(told.len() < 5000);
    let kept = world.recorded("output.kept", "path").remove(0);
    assert_eq!(std::fs::metadata(kept.as_str().unwrap()).unwrap().len(), 16 << 20);
}

pub fn the_daemon_and_other_processes_cannot_be_signalled(world: World, _: Setup) {
    let daemon = world.status()["pid"].clone();
    // Signal 0 asks whether it could be done, and does nothing.
    for target in [daemon.to_string(), format!("-{daemon}"), std::process::id().to_string()] {
        let line = format!("python3 -c 'import os; os.kill({target}, 0)'");
        world.shell(&line).ok();
        world.exec(&line).is_stopped("Error");
    }
    assert_eq!(world.exec(&format!("{} & kill $!; wait $!; echo $?", endless())).ok(), "143\n");
    assert_eq!(world.exec("kill -KILL $PPID; echo alive").stdout, "alive\n");
}
