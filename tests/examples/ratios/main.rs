//! Speed and memory, each beside a baseline from the same run: `make bench`. An argument names one part to run.

mod checkpoints;
mod decisions;
mod growth;
mod timing;

use std::process::Command;

use timing::{Outcome, ROUNDS, bare, compare, medians, seconds, world};
use wisp_tests::{World, megabytes};

const BUBBLEWRAP: &str =
    "/usr/bin/bwrap --ro-bind / / --dev /dev --proc /proc --unshare-user --unshare-pid /bin/sh -c true";

fn in_repository() -> World {
    let world = world();
    world.shell("git init -q").ok();
    world.exec("true").ok();
    world
}

fn commands() -> Outcome {
    let world = in_repository();
    let [shell, status] = medians(ROUNDS, [bare("/bin/sh -c true"), world.command(&["status"])])?;
    compare("a verdict", decisions::verdict_seconds(), "sh -c true", shell);
    compare("checking 5 kB against 1 MB", decisions::check_seconds(), "sh -c true", shell);
    compare("wisp status", status, "sh -c true", shell);
    if world.status()["sandbox"] == "bubblewrap" {
        let [bubblewrap, exec] = medians(ROUNDS, [bare(BUBBLEWRAP), world.command(&["exec", "--", "true"])])?;
        compare("wisp exec -- true", exec, "bare bubblewrap", bubblewrap);
    }
    let pid = world.status()["pid"].clone();
    if let Some(before) = megabytes(&pid, "VmRSS:") {
        seconds(&mut world.command(&["exec", "--", "yes a line of output | head -c 1073741824"]))?;
        let peak = megabytes(&pid, "VmHWM:").unwrap_or(f64::NAN);
        println!("the daemon: {before:.1} MB idle; 1 GiB of output raises its peak by {:.1} MB", peak - before);
    }
    Ok(())
}

/// Whether loopback is all the network that there is, so that no other maker's program can call home.
fn is_offline() -> bool {
    std::fs::read_to_string("/proc/self/net/route").is_ok_and(|routes| routes.lines().count() <= 1)
}

/// Other agents' sandboxes, each set to let a command write in its project.
fn peers() -> Outcome {
    let world = in_repository();
    let settings = r#"{"network":{"allowedDomains":[],"deniedDomains":[]},
        "filesystem":{"denyRead":[],"allowWrite":["."],"denyWrite":[]}}"#;
    world.write("../.srt-settings.json", settings);
    for (name, before) in [("codex", &["sandbox", "-P", ":workspace", "--", "sh", "-c"][..]), ("srt", &["-c"])] {
        let Some(program) = wisp_tests::servers::find(name) else { continue };
        if !is_offline() {
            println!("{name} is left out: it is run only in a network namespace that has nothing but loopback");
            continue;
        }
        let peer = |line: &str| -> Command { world.program(&program, &[before, &[line]].concat()) };
        _ = seconds(&mut peer(&format!("touch {name} ../{name}")));
        if !world.exists(name) || world.exists(&format!("../{name}")) {
            return Err(format!("{name} does not confine a command to its project here").into());
        }
        let [theirs, ours] = medians(ROUNDS / 10, [peer("true"), world.command(&["exec", "--", "true"])])?;
        compare("wisp exec -- true", ours, name, theirs);
    }
    Ok(())
}

fn main() -> Outcome {
    let parts = [
        ("commands", commands as fn() -> Outcome),
        ("peers", peers),
        ("checkpoints", checkpoints::run),
        ("output", growth::output),
        ("grants", growth::grants),
        ("threads", growth::threads),
        ("journal", growth::journal),
    ];
    let wanted = std::env::args().nth(1);
    parts.iter().filter(|(name, _)| wanted.as_ref().is_none_or(|it| it == name)).try_for_each(|(_, part)| part())
}
