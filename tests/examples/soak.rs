//! Ten thousand scripted turns from twenty clients, some cancelled or cut off, with the daemon killed: `make soak`.
//!
//! The kills come in the first rounds. The rest are one daemon's, whose size is taken between rounds.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{Running, World, megabytes};

const CLIENTS: u64 = 20;
const ROUNDS: u64 = 10;
const ROUNDS_WITH_KILLS: u64 = 3;
const TURNS_A_ROUND: usize = 1000;
const DEADLINE: Duration = Duration::from_secs(30 * 60);
/// Until the store's own process has left.
const SETTLING: Duration = Duration::from_secs(5);
/// In the line of every command that waits to be stopped.
const LINGERING: &str = "sleep 987";

/// A prompt's first word says what the model does about it.
fn improvise(request: &Value) -> Step {
    let last = request["messages"].as_array().and_then(|messages| messages.last()).unwrap_or(&Value::Null);
    let prompt = last["content"].as_str().filter(|_| last["role"] == "user").unwrap_or_default();
    match prompt.lines().last().and_then(|line| line.split_once(' ')).unwrap_or_default() {
        ("run", what) => run(&format!("echo {what} > out-$(({what} % 20))")),
        ("flood", _) => run("seq 20000"),
        ("edit", what) => call("edit_file", json!({ "path": "notes", "mode": "append", "content": what })),
        ("read", _) => call("read_file", json!({ "path": "notes" })),
        ("program", _) => call("run_program", json!({ "code": "return tools.current_date()" })),
        ("ask", _) => run("mkdir waiting"),
        ("linger", _) => run(&format!("echo; {LINGERING}")),
        ("stall", _) => Step::Stall("Let me see. ".repeat(20)),
        _ => say("That is done."),
    }
}

#[derive(Default)]
struct Tally {
    turns: AtomicUsize,
    cut_off: AtomicUsize,
    failed: AtomicUsize,
}

/// One client's run. Gives its number of turns, and whether it ended as it should.
fn visit(world: &World, client: u64, rng: &mut Rng, tally: &Tally) -> (usize, bool) {
    let start = |arguments: &[&str]| {
        let mut command = world.command(arguments);
        // Two clients share each project.
        command.current_dir(world.project.join((client / 2).to_string())).stdin(Stdio::piped());
        Running::start(command)
    };
    let kinds = ["say", "say", "say", "run", "run", "edit", "read", "flood", "program"];
    let mut prompt = || format!("{} {}", kinds[rng.usize(..kinds.len())], rng.u32(..));
    let (first, more): (_, Vec<_>) = (prompt(), (0..7).map(|_| prompt()).collect());
    let choice = rng.u8(..10);
    let mut running = match choice {
        0..3 => start(&["--yes", &first]),
        3..6 => start(&["chat", "--yes"]),
        6 => start(&["--ask", "ask me"]),
        7 => start(&["stall now"]),
        _ => start(&["--yes", "linger on"]),
    };
    let lines = if (3..6).contains(&choice) { more } else { Vec::new() };
    _ = running.child.stdin.take().map(|mut input| input.write_all(lines.join("\n").as_bytes()));
    if choice < 6 {
        return (lines.len().max(1), running.finish().code == 0);
    }
    // At any moment, from before it has connected to well into its turn.
    std::thread::sleep(Duration::from_millis(rng.u64(..1500)));
    running.signal(if rng.bool() { Signal::INT } else { Signal::KILL });
    tally.cut_off.fetch_add(1, Ordering::Relaxed);
    let since = Instant::now();
    running.finish();
    (1, since.elapsed() < world.patience)
}

/// Gives how many times the daemon was killed.
fn round(world: &World, number: u64, tally: &Tally) -> usize {
    let goal = tally.turns.load(Ordering::Relaxed) + TURNS_A_ROUND;
    let is_going = || tally.turns.load(Ordering::Relaxed) < goal;
    std::thread::scope(|threads| {
        for client in 0..CLIENTS {
            threads.spawn(move || {
                let mut rng = Rng::with_seed(number * CLIENTS + client);
                while is_going() {
                    let (turns, is_well) = visit(world, client, &mut rng, tally);
                    if is_well { &tally.turns } else { &tally.failed }
                        .fetch_add(if is_well { turns } else { 1 }, Ordering::Relaxed);
                }
            });
        }
        let mut rng = Rng::with_seed(number);
        let moments = std::iter::repeat_with(|| std::thread::sleep(Duration::from_millis(rng.u64(2000..8000))));
        moments
            .take_while(|()| number <= ROUNDS_WITH_KILLS && is_going())
            .map(|()| world.kill(&world.status()["pid"]))
            .count()
    })
}

fn bytes_in(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}

/// An idle daemon's size. Memory and descriptors are known only on Linux.
#[derive(Debug)]
struct Sample {
    megabytes: f64,
    descriptors: usize,
    processes: usize,
    /// Bytes on the disk for each byte of what is held.
    threads: f64,
    index: f64,
    output_megabytes: u64,
}

fn sample(world: &World) -> Sample {
    let (status, on_disk) = (world.status(), |name: &str| bytes_in(&world.wisp_home.join(name)));
    assert_eq!((&status["sessions"], &status["waiting"]), (&json!(0), &json!(0)), "{status}");
    let listed = world.wisp(&["threads", "list", "--json"]).json();
    let ids = listed.as_array().into_iter().flatten().filter_map(|thread| thread["id"].as_str());
    let held: usize = ids.map(|id| world.wisp(&["threads", "show", id, "--json"]).ok().len()).sum();
    std::thread::sleep(SETTLING);
    let (pid, all) = (&status["pid"], world.shell("ps -A -o ppid= -o args=").ok());
    let is_left = |row: &&str| row.trim_start().starts_with(&format!("{pid} ")) || row.contains(LINGERING);
    Sample {
        megabytes: megabytes(pid, "VmRSS:").unwrap_or_default().round(),
        descriptors: Path::new(&format!("/proc/{pid}/fd")).read_dir().map_or(0, Iterator::count),
        processes: all.lines().filter(is_left).count(),
        threads: (on_disk("store/threads") as f64 / held as f64 * 10.0).round() / 10.0,
        index: (on_disk("store/index") as f64 / on_disk("logs") as f64 * 1000.0).round() / 1000.0,
        output_megabytes: on_disk("output") / 1_000_000,
    }
}

fn main() {
    let (world, tally, since) = (World::within(&wisp_tests::binary("")), Tally::default(), Instant::now());
    world.configure(json!({ "tools": { "program": true }, "notifications": { "enabled": false } }));
    (0..CLIENTS / 2).for_each(|project| world.write(&format!("{project}/notes"), ""));
    world.model.improvise(improvise);
    let (mut kills, mut calm) = (0, Vec::new());
    for number in 1..=ROUNDS {
        let failed = tally.failed.load(Ordering::Relaxed);
        kills += round(&world, number, &tally);
        world.model.forget_requests();
        std::thread::sleep(SETTLING);
        let (sample, seconds) = (sample(&world), since.elapsed().as_secs());
        println!("{:>5} turns, {kills} kills, {seconds} s: {sample:?}", tally.turns.load(Ordering::Relaxed));
        assert!(since.elapsed() < DEADLINE, "it is out of time");
        assert_eq!(sample.processes, 0, "processes were left");
        if number > ROUNDS_WITH_KILLS {
            assert_eq!(tally.failed.load(Ordering::Relaxed), failed, "a client failed with no daemon killed");
            calm.push((world.status()["pid"].clone(), sample));
        }
    }
    // The first calm round only warms the daemon up.
    let [_, (pid, first), .., (last_pid, last)] = &calm[..] else { return };
    assert_eq!(pid, last_pid, "the daemon died by itself");
    assert!(last.megabytes <= 1.25 * first.megabytes, "memory has grown");
    assert!(last.descriptors <= first.descriptors, "descriptors have leaked");
    assert!(last.threads <= 2.0 * first.threads && last.index <= 0.5, "the store has outgrown what it holds");
    assert!(last.output_megabytes <= 2 * first.output_megabytes + 5, "kept output has outlived its threads");
    print!("{}", world.wisp(&["logs", "verify"]).ok());
    println!("{:?} clients were cancelled or cut off, and {:?} lost their daemon", tally.cut_off, tally.failed);
}
