//! The same work with ten times, or a hundred times, the usual amount behind it.

use serde_json::json;
use wisp_store::Home;
use wisp_store::journal::Journal;
use wisp_tests::model::{run, say};
use wisp_tests::{World, megabytes};
use wisp_types::event::{ErrorNoted, Place, PromptGiven};

use crate::timing::{Outcome, ROUNDS, compare, median, medians, seconds, world};

fn tenfold(what: &str, [large, usual]: &[World; 2], arguments: &[&str]) -> Outcome {
    let [large, usual] = medians(ROUNDS / 5, [large.command(arguments), usual.command(arguments)])?;
    compare(what, large, "a tenth of that", usual);
    Ok(())
}

pub fn output() -> Outcome {
    let worlds = [10_000_000, 1_000_000].map(|bytes| {
        let world = world();
        world.shell(&format!("yes 'test module::case ... ok, in 3 ms' | head -c {bytes} > ../log")).ok();
        world.model.improvise(|asked| match asked["messages"].as_array().map(Vec::len) {
            Some(2) => run("cat ../log"),
            _ => say("The log says \"case ... ok\", and `module` takes 3 ms."),
        });
        world
    });
    tenfold("wisp exec of a command that prints 10 MB", &worlds, &["exec", "--", "cat ../log"])?;
    tenfold("a turn that runs it, with its reply checked", &worlds, &["What does the log say?"])
}

pub fn grants() -> Outcome {
    let worlds = [1000, 100].map(|count| {
        let grant = |number| {
            json!({
                "id": format!("{number:08}"), "pattern": if number == count { "touch *".into() } else { format!("tool{number} *") },
                "exact": false, "workingDirectory": "/", "scope": "always", "level": "moderate", "source": "exec",
                "grantedAt": "2000-01-01T00:00:00Z", "expiresAt": "3000-01-01T00:00:00Z", "audience": "confined",
            })
        };
        let (world, grants) = (world(), Vec::from_iter((1..=count).map(grant)));
        world.write("../.wisp/approvals.json", &json!({ "version": 1, "grants": grants }).to_string());
        world
    });
    tenfold("wisp exec of what one of 1,000 grants covers", &worlds, &["exec", "--", "touch a"])
}

pub fn threads() -> Outcome {
    let worlds = [320, 32].map(|count| {
        let world = world();
        world.configure(json!({ "maxThreads": count }));
        (0..count).for_each(|_| _ = world.wisp(&["hello"]).ok());
        world
    });
    tenfold("a one-shot turn, with 320 threads", &worlds, &["hello"])?;
    tenfold("wisp threads list, likewise", &worlds, &["threads", "list"])?;
    let worlds = [1000, 100].map(|turns| with_thread(turns).0);
    tenfold("resuming a thread of 1,000 turns", &worlds, &["--resume", "last", "hello"])?;
    let (_, times) = with_thread(500);
    let mean = |from: usize| times[from + 149].duration_since(times[from]).as_secs_f64() / 149.0;
    compare("a turn, from the 350th to the 500th", mean(350), "from the 100th to the 250th", mean(100));
    Ok(())
}

/// Also gives when each prompt came. The scripted model answers at once.
fn with_thread(turns: usize) -> (World, Vec<jiff::Timestamp>) {
    let world = world();
    world.configure(json!({ "openai": { "contextLength": 4096 } }));
    world.write("../lines", &(1..=turns).map(|turn| format!("Look at part {turn} of it\n")).collect::<String>());
    world.shell("$WISP chat < ../lines").ok();
    let times = world.events(&["prompt"]).iter().filter_map(|event| event["time"].as_str()?.parse().ok()).collect();
    (world, times)
}

/// A world whose journal has this many events, of which one in a hundred is an `error`.
fn with_events(count: usize) -> Outcome<World> {
    let world = world();
    let journal = Journal::open(&Home::open(&world.wisp_home)?, Default::default())?;
    for number in 0..count {
        let (place, text) =
            (Place { session: format!("{:08x}", number / 50), ..Place::default() }, "some text ".repeat(8));
        let details = match number % 100 {
            0 => ErrorNoted { message: text, context: String::new() }.into(),
            _ => PromptGiven { text, schema: None, chat: false }.into(),
        };
        journal.append(&place, details).1?;
    }
    journal.sync()?;
    world.recorded("approval.decided", "command");
    Ok(world)
}

pub fn journal() -> Outcome {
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
    let [large, small] = medians(ROUNDS, worlds.each_ref().map(|world| world.command(&query)))?;
    compare("logs --last 20 --kind K, a million events", large, "ten thousand", small);
    println!(
        "the daemon with a million events: {:.1} MB",
        megabytes(&worlds[0].status()["pid"], "VmRSS:").unwrap_or(f64::NAN)
    );
    Ok(())
}
