//! Speed and memory, each beside a bare baseline from the same run: `make bench`.

use std::error::Error;
use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use wisp_gate::classifier::{Classifier, examples};
use wisp_gate::{Policy, Surroundings, assess, decide};
use wisp_store::Home;
use wisp_store::journal::Journal;
use wisp_tests::World;
use wisp_types::event::{ErrorNoted, Place, PromptGiven};
use wisp_undo::{Author, Checkpoints, Claim, Git, Project, Turn, Unwatched};
use wisp_verify::{Call, Evidence};

const ROUNDS: usize = 300;

fn seconds(command: &mut Command) -> Result<f64, Box<dyn Error>> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    if status.success() { Ok(start.elapsed().as_secs_f64()) } else { Err(format!("{command:?} failed").into()) }
}

/// The median time of each, with their runs interleaved so that all meet the same noise.
fn medians<const N: usize>(mut commands: [Command; N]) -> Result<[f64; N], Box<dyn Error>> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(seconds(command)?);
        }
    }
    Ok(times.map(median))
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn bare(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).env_clear();
    command
}

/// The mean over the test split, from the text to the decision.
fn verdict_seconds() -> f64 {
    let (lines, here, policy) = (examples::test_set(), Surroundings::default(), Policy::default());
    let judge_all = || {
        lines.iter().for_each(|it| {
            drop(black_box(decide(&assess(&it.line, &here, Some(Classifier::built_in())), &policy, &[])))
        })
    };
    judge_all();
    let start = Instant::now();
    (0..20).for_each(|_| judge_all());
    start.elapsed().as_secs_f64() / (20 * lines.len()) as f64
}

fn megabytes(pid: &serde_json::Value, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    Some(
        status.lines().find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<f64>().ok())?
            / 1000.0,
    )
}

/// A world whose journal has this many events, of which one in a hundred is an `error`.
fn with_events(count: usize) -> Result<World, Box<dyn Error>> {
    let world = World::within(&wisp_tests::binary(""));
    let journal = Journal::open(&Home::open(&world.wisp_home)?, Default::default())?;
    for number in 0..count {
        let (place, text) =
            (Place { session: format!("{:08x}", number / 50), ..Place::default() }, "some text ".repeat(8));
        let details = match number % 100 {
            0 => ErrorNoted { message: text, context: String::new() }.into(),
            _ => PromptGiven { text, schema: None }.into(),
        };
        journal.append(&place, details).1?;
    }
    journal.sync()?;
    world.recorded("approval.decided", "command");
    Ok(world)
}

fn journal_sizes() -> Result<(), Box<dyn Error>> {
    let worlds = [with_events(1_000_000)?, with_events(10_000)?];
    let query = ["logs", "--last", "20", "--kind", "error"];
    for (what, arguments) in
        [("start-up", &["daemon", "start"][..]), ("start-up and a first logs --last 20 --kind K", &query)]
    {
        let mut times = [Vec::new(), Vec::new()];
        for index in (0..ROUNDS / 5).map(|round| round % 2) {
            worlds[index].wisp(&["daemon", "stop"]).ok();
            times[index].push(seconds(&mut worlds[index].command(arguments))?);
            // Its background work must not be charged to the other.
            worlds[index].wisp(&query).ok();
        }
        let [large, small] = times.map(median);
        compare(&format!("{what}, a million events"), large, "ten thousand", small);
    }
    let [large, small] = medians(worlds.each_ref().map(|world| world.command(&query)))?;
    compare("logs --last 20 --kind K, a million events", large, "ten thousand", small);
    println!(
        "the daemon with a million events: {:.1} MB",
        megabytes(&worlds[0].status()["pid"], "VmRSS:").unwrap_or(f64::NAN)
    );
    Ok(())
}

/// A reply with each kind of claim in it, against a test log and a listing.
fn check_seconds() -> f64 {
    let log: String = (0..10_000)
        .map(|it| format!("test module_{}::case_{it} ... ok, in {} ms of wall time\n", it % 97, it % 13))
        .collect();
    let listing: String =
        (0..8_000).map(|it| format!("-rw-r--r-- 1 dev dev {it:>6} Jan  2 10:12 src/part_{it}.rs\n")).collect();
    let calls = [("cargo test", log + "10000 passed; 0 failed"), ("ls -l src", listing)];
    let calls = calls.map(|(command, output)| Call::of_command(command, &format!("exit status: 0\n{output}")));
    let paragraph = |it: usize| {
        format!(
            "I ran `cargo test` and all 10000 tests pass. The folder has 8000 files, and `src/part_{it}.rs` takes {it} bytes. \
             The log says \"case_{it} ... ok, in\". Next, you could tag version 1.{it}.0, if you want to release it.\n\n"
        )
    };
    let reply: String = (100..124).map(paragraph).collect();
    assert!(reply.len() >= 5000 && calls.iter().map(|call| call.output.len()).sum::<usize>() >= 1_000_000);
    let time = |_| {
        let (evidence, start) =
            (Evidence::new(calls.to_vec(), Vec::new(), "Run the tests", "", Vec::new()), Instant::now());
        black_box(wisp_verify::unsupported(&reply, &evidence));
        start.elapsed().as_secs_f64()
    };
    median((0..ROUNDS).map(time).collect())
}

/// From one prompt to the next, with a scripted model that answers at once, late in a thread and early in it.
fn long_thread() -> Result<(), Box<dyn Error>> {
    let world = World::within(&wisp_tests::binary(""));
    world.configure(serde_json::json!({ "openai": { "contextLength": 4096 } }));
    world.write("../lines", &(1..=500).map(|turn| format!("Look at part {turn} of it\n")).collect::<String>());
    world.shell("$WISP chat < ../lines").ok();
    let times = world.events(&["prompt"]).into_iter().map(|event| event["time"].as_str().unwrap_or_default().parse());
    let times: Vec<jiff::Timestamp> = times.collect::<Result<_, _>>()?;
    let mean = |from: usize| times[from + 149].duration_since(times[from]).as_secs_f64() / 149.0;
    compare("a turn, from the 350th to the 500th", mean(350), "from the 100th to the 250th", mean(100));
    Ok(())
}

/// A checkpoint by itself, and then a whole command, which looks the project over twice.
fn checkpoints() -> Result<(), Box<dyn Error>> {
    let world = World::within(&wisp_tests::binary(""));
    (0..50_000)
        .for_each(|it| world.write(&format!("part{}/unit{}/{it}.rs", it % 40, it % 2000), &format!("// {it}\n")));
    world.shell("echo target/ > .gitignore; git init -q; git add .; git -c gc.auto=0 commit -qm first").ok();
    let first = seconds(&mut world.command(&["exec", "--", "true"]))?;
    let (root, store) = (world.project.clone(), Checkpoints::new(world.wisp_home.join("checkpoints")));
    let git = Git { work_tree: root.clone(), index: root.join(".git/index"), exclude: root.join(".git/info/exclude") };
    let (max_file_bytes, max_bytes) = (u64::MAX, u64::MAX);
    let project = Project { name: root.clone(), root, git: Some(git), hidden: Vec::new(), max_file_bytes, max_bytes };
    let mut times = [Vec::new(), Vec::new(), Vec::new()];
    for round in 0..ROUNDS / 5 {
        world.write("part0/unit0/0.rs", &round.to_string());
        times[0].push(seconds(&mut world.program("git", &["status"]))?);
        let (mut turn, start) = (Turn::new(&store, project.clone(), Author::default()), Instant::now());
        turn.begin_action(Claim::Anything, &Unwatched)?;
        times[1].push(start.elapsed().as_secs_f64());
        drop(turn);
        world.exec("true").ok();
        times[2].push(seconds(&mut world.command(&["exec", "--", "true"]))?);
    }
    let [git, checkpoint, exec] = times.map(median);
    compare("the first checkpoint of 50,000 files", first, "git status", git);
    compare("a later one, with a file changed", checkpoint, "git status", git);
    compare("wisp exec -- true there", exec, "git status", git);
    Ok(())
}

fn compare(what: &str, ours: f64, baseline: &str, theirs: f64) {
    println!("{what}: {:.3} ms, {baseline} {:.3} ms: ratio {:.2}", ours * 1e3, theirs * 1e3, ours / theirs);
}

fn main() -> Result<(), Box<dyn Error>> {
    // Not in /tmp, which a real home is not in either, and which may have no disk behind it.
    let world = World::within(&wisp_tests::binary(""));
    world.shell("git init -q").ok();
    world.exec("true").ok();
    let pid = world.status()["pid"].clone();
    let [shell, status] = medians([bare("/bin/sh -c true"), world.command(&["status"])])?;
    compare("a verdict", verdict_seconds(), "sh -c true", shell);
    compare("checking 5 kB against 1 MB", check_seconds(), "sh -c true", shell);
    compare("wisp status", status, "sh -c true", shell);
    if world.status()["sandbox"] == "bubblewrap" {
        let bubblewrap =
            bare("/usr/bin/bwrap --ro-bind / / --dev /dev --proc /proc --unshare-user --unshare-pid /bin/sh -c true");
        let [bubblewrap, exec] = medians([bubblewrap, world.command(&["exec", "--", "true"])])?;
        compare("wisp exec -- true", exec, "bare bubblewrap", bubblewrap);
    }
    if let Some(before) = megabytes(&pid, "VmRSS:") {
        seconds(&mut world.command(&["exec", "--", "yes a line of output | head -c 1073741824"]))?;
        let peak = megabytes(&pid, "VmHWM:").unwrap_or(f64::NAN);
        println!("the daemon: {before:.1} MB idle; 1 GiB of output raises its peak by {:.1} MB", peak - before);
    }
    checkpoints()?;
    long_thread()?;
    journal_sizes()
}
