//! The daemon as a service: installed, activated, upgraded, idle, and left without a home.

use std::fs;

use serde_json::json;
use wisp_tests::model::Step;
use wisp_tests::{Running, World, binary, has};

#[test]
fn the_agents_plist_parses() {
    let (world, home) = (World::default(), std::path::Path::new("/Users/a <b> & c/.wisp"));
    let service =
        wisp_launchd::Service::new(&binary("wispd"), home, Some(home.join("wispd.sock")), Vec::new()).unwrap();
    world.write("agent.plist", &wisp_launchd::plist(&service, "dev.wisp.wispd"));
    let plist = world
        .shell("python3 -c 'import json, plistlib; print(json.dumps(plistlib.load(open(\"agent.plist\", \"rb\"))))'")
        .json();
    assert_eq!(plist["Sockets"]["Listener"], json!({ "SockPathName": home.join("wispd.sock"), "SockPathMode": 0o600 }));
    assert_eq!((&plist["RunAtLoad"], &plist["ProcessType"]), (&json!(true), &json!("Interactive")));
    assert!(plist["SoftResourceLimits"]["NumberOfFiles"].as_u64() > Some(1024));
}

/// Stands in for the user's manager, which a test must not touch. It checks the units, and starts the daemon.
#[cfg(target_os = "linux")]
const SYSTEMCTL: &str = r#"#!/bin/sh
echo "$*" >> "$HOME/calls"
[ -e "$HOME/no-manager" ] && echo "Failed to connect to bus" >&2 && exit 1
cd "$HOME/.config/systemd/user"
case $2 in
enable) XDG_RUNTIME_DIR=$HOME systemd-analyze --user verify ./wispd* >> "$HOME/complaints" 2>&1 ;;
restart) "$WISPD" --detach >/dev/null 2>&1 & ;;
esac
"#;

#[test]
#[cfg(target_os = "linux")]
fn installed_units_verify_and_the_client_then_leaves_starting_to_the_manager() {
    if !wisp_tests::has_programs(&["systemd-analyze"]) {
        return;
    }
    let mut world = World::default();
    world.write("../bin/systemctl", SYSTEMCTL);
    world.shell("chmod +x ../bin/systemctl").ok();
    world.set_variable("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    world.set_variable("WISPD", binary("wispd").display());
    world.set_variable("WISP_HOME", world.home.join("100% \"odd\" $home").display());

    world.write("../no-manager", "");
    world.wisp(&["daemon", "install"]).fails(1, "Failed to connect to bus");
    assert_eq!(world.shell("ls ../.config/systemd/user; rm ../no-manager ../calls").ok(), "");
    let mut busy = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = busy.request();
    world.wisp(&["daemon", "install"]).fails(1, "busy");
    world.as_person(&["approvals", "deny", &id]);
    busy.finish();

    has(&world.wisp(&["daemon", "install"]).ok(), "will start at login");
    assert_eq!(world.read("../complaints"), "");
    has(&world.wisp(&["doctor"]).stdout, "starts at login");
    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!(world.read("../calls").matches("--user restart").count(), 2);
    assert_eq!(world.wisp(&["daemon", "uninstall"]).ok().matches("removed").count(), 2);
    world.exec("true").ok();
    assert_eq!(world.read("../calls").matches("--user restart").count(), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn an_activated_daemon_serves_the_managers_socket_and_never_unlinks_it() {
    if !wisp_tests::has_programs(&["systemd-socket-activate"]) {
        return;
    }
    let world = World::default();
    let (socket, daemon) = (world.wisp_home.join("wispd.sock"), binary("wispd"));
    let arguments =
        ["-E", "HOME", "-E", "DBUS_SESSION_BUS_ADDRESS", "-l", socket.to_str().unwrap(), daemon.to_str().unwrap()];
    let mut manager = Running::start(world.program("systemd-socket-activate", &arguments));
    manager.wait_for("Listening on");
    assert_eq!(world.wisp(&["daemon", "stop"]).ok(), "wispd was not running\n");
    assert_eq!(world.status()["pid"], manager.child.id());
    world.configure(json!({ "approval": { "threshold": "never" } }));
    assert_eq!(
        world.wisp(&["exec", "--unsafe", "--", "echo $LISTEN_FDS; ls -l /proc/self/fd | grep -c socket; true"]).ok(),
        "\n0\n"
    );
    world.wisp(&["daemon", "stop"]).ok();
    manager.finish().ok();
    assert!(socket.exists());
}

#[test]
fn a_daemon_whose_home_is_deleted_exits_and_one_that_loses_its_socket_finishes_first() {
    let world = World::default();
    world.shell("mkfifo go").ok();
    let mut client = world.start(&["exec", "--", "echo up; cat go"]);
    client.wait_for_output();
    fs::remove_file(world.wisp_home.join("wispd.sock")).unwrap();
    world.shell("echo finished > go").ok();
    has(&client.finish().ok(), "finished");
    world.wait_for_exit(world.lock_file());

    world.status();
    let lock = world.lock_file();
    fs::rename(&world.wisp_home, world.home.join("trash")).unwrap();
    world.wait_for_exit(lock);
    world.wisp(&["facts", "propose", "decision a = b"]).ok();
    // These wait for the index and the sandbox's trial, whose new files `rm` could trip over.
    world.events(&["fact"]);
    world.status();
    let lock = world.lock_file();
    world.shell("rm -rf ../.wisp").ok();
    world.wait_for_exit(lock);
    assert!(!world.wisp_home.exists());
}

/// This release's programs, with another version's number in them.
fn older_release(world: &World) -> std::path::PathBuf {
    let folder = world.root().join("older");
    fs::create_dir(&folder).unwrap();
    let older = wisp_types::VERSION.replace(|c: char| c.is_ascii_digit(), "0");
    for name in ["wisp", "wispd", "wisp-launcher"] {
        let mut bytes = fs::read(binary(name)).unwrap();
        for at in memchr::memmem::find_iter(&bytes, wisp_types::VERSION).collect::<Vec<_>>() {
            bytes[at..at + older.len()].copy_from_slice(older.as_bytes());
        }
        fs::write(folder.join("draft"), bytes).unwrap();
        // By another process, so that no thread here forks while the program is open for writing.
        let sign = if cfg!(target_os = "macos") { "codesign -f -s -" } else { "true" };
        world.shell(&format!("cd ../../older && install draft {name} && {sign} {name}")).ok();
    }
    folder.join("wisp")
}

#[test]
fn an_older_daemon_is_replaced_when_idle_and_never_mid_turn() {
    let world = World::default();
    let older = older_release(&world);
    world.model.script([Step::Stall("Working".into())]);
    let mut turn = Running::start(world.program(&older, &["Go"]));
    turn.wait_for_output();
    let met = world.wisp(&["status", "--json"]);
    has(&met.stderr, &format!("wisp is {} and the running daemon is 0.0.0; it is busy", wisp_types::VERSION));
    turn.signal(rustix::process::Signal::INT);
    assert_eq!((turn.finish().code, &met.json()["version"]), (130, &json!("0.0.0")));

    let met = world.wisp(&["status", "--json"]);
    has(&met.stderr, "it was idle");
    assert_eq!(met.json()["version"], wisp_types::VERSION);
    has(&Running::start(world.program(&older, &["daemon", "stop"])).finish().ok(), "has stopped");
}

/// A thread that is waiting with no timer makes no context switch, however long it waits.
#[test]
#[cfg(target_os = "linux")]
fn an_idle_daemon_never_wakes() {
    let world = World::default();
    world.wisp(&["facts", "propose", "decision a = b"]).ok();
    let mut killed = world.start(&["exec", "--ask", "--", "touch made"]);
    killed.request();
    killed.signal(rustix::process::Signal::KILL);
    killed.finish();
    let tasks = format!("cat /proc/{}/task/*/status | grep ctxt_switches; true", world.status()["pid"]);
    // Its spare threads and sled's keeper leave within seconds, after which it has to be still.
    let is_still = |_| {
        let before = world.shell(&tasks).ok();
        std::thread::sleep(std::time::Duration::from_millis(3500));
        !before.is_empty()
            && world.shell(&tasks).ok() == before
            && !wisp_tests::is_running(&format!("store {}", world.wisp_home.display()))
    };
    assert!((0..10).any(is_still));
}
