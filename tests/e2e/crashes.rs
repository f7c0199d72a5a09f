//! Killing the daemon at random moments under load. `WISP_KILLS=200` is the long run.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use wisp_tests::World;

/// What a client was told had happened.
#[derive(Debug)]
enum Promise {
    Ran(String),
    Granted { request: String, line: String },
    Filed(String),
    Kept(String),
}

fn line(name: &str) -> String {
    format!("perl -e 'open F, q(>>log); print F qq({name}\\n)'")
}

fn run(world: &World, name: &str) -> Vec<Promise> {
    Vec::from_iter((world.exec(&line(name)).code == 0).then(|| Promise::Ran(name.into())))
}

fn approve(world: &World, name: &str) -> Vec<Promise> {
    let mut client = world.command(&["exec", "--ask", "--", &line(name)]).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(client.stderr.take().unwrap()).lines().map(Result::unwrap);
    let request = said.find_map(|said| Some(said.strip_suffix('`')?.rsplit_once("`deny ")?.1.to_owned()));
    let is_approved = |id: &String| world.terminal(&["approvals", "approve", id, "--scope", "project"]).finish().0 == 0;
    let granted = request.filter(is_approved).map(|request| Promise::Granted { request, line: line(name) });
    if granted.is_none() {
        _ = client.kill();
    }
    granted.into_iter().chain(client.wait().unwrap().success().then(|| Promise::Ran(name.into()))).collect()
}

fn keep(world: &World, name: &str) -> Vec<Promise> {
    let filed = world.wisp(&["facts", "propose", &format!("decision {name} = yes")]);
    match filed.code {
        0 if world.terminal(&["facts", "keep", filed.stdout.trim()]).finish().0 == 0 => {
            vec![Promise::Kept(name.into())]
        }
        0 => vec![Promise::Filed(name.into())],
        _ => Vec::new(),
    }
}

type Load = fn(&World, &str) -> Vec<Promise>;

#[test]
fn nothing_acknowledged_is_lost_and_nothing_runs_twice_or_unrecorded() {
    let (world, is_over) = (World::default(), AtomicBool::new(false));
    world.configure(json!({ "audit": { "maxFileBytes": 100_000 } }));
    let kills = std::env::var("WISP_KILLS").map_or(15, |kills| kills.parse().unwrap());
    let loads: [(&str, Load); 4] = [("a", run), ("b", approve), ("c", approve), ("d", keep)];
    let mut promises: Vec<_> = std::thread::scope(|threads| {
        let (world, is_over) = (&world, &is_over);
        let workers = loads.map(|(letter, load)| {
            threads.spawn(move || {
                let numbers = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
                numbers.flat_map(|number| load(world, &format!("{letter}{number}"))).collect::<Vec<_>>()
            })
        });
        let mut moments = fastrand::Rng::with_seed(5);
        for _ in 0..kills {
            let pid = world.status()["pid"].clone();
            std::thread::sleep(Duration::from_micros(moments.u64(..600_000)));
            world.kill(&pid);
        }
        world.status();
        is_over.store(true, Ordering::Relaxed);
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    promises.extend(loads.iter().flat_map(|(letter, load)| load(&world, letter)));

    world.wisp(&["logs", "verify"]).ok();
    let (events, log) = (world.events(&[]), world.read("log"));
    let count = |kind: &str, wanted: &[(&str, &str)]| {
        events
            .iter()
            .filter(|event| {
                event["kind"] == kind && wanted.iter().all(|(name, value)| event["details"][name] == *value)
            })
            .count()
    };
    let mut runs = HashMap::new();
    log.lines().for_each(|name| *runs.entry(name).or_insert(0) += 1);
    for (name, times) in &runs {
        let decisions = count("policy.decision", &[("command", &line(name)), ("verdict", "allowed")]);
        assert_eq!((*times, decisions, count("command.outcome", &[("command", &line(name))])), (1, 1, 1), "{name}");
    }
    let listed = |what: &[&str], pointer: &str| -> Vec<Value> {
        world.wisp(what).json().as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
    };
    let (grants, facts) = (listed(&["approvals", "--json"], "/pattern"), listed(&["facts", "--json"], "/name"));
    let waiting = listed(&["inbox", "--json"], "/fact/name");
    for promise in &promises {
        let is_kept = match promise {
            Promise::Ran(name) => runs.contains_key(name.as_str()),
            Promise::Granted { request, line } => {
                grants.contains(&json!(line)) && count("approval.answered", &[("request", request)]) == 1
            }
            Promise::Filed(name) => facts.contains(&json!(name)) != waiting.contains(&json!(name)),
            Promise::Kept(name) => facts.contains(&json!(name)) && !waiting.contains(&json!(name)),
        };
        assert!(is_kept, "{promise:?}");
    }
    assert_eq!(
        count("approval.pending", &[("kind", "command")]) + count("approval.answered", &[("decision", "keep")]),
        count("approval.settled", &[])
    );
    assert!(!grants.is_empty() && !facts.is_empty());
    println!(
        "{kills} kills, {} promises, {} events, {} commands cut off",
        promises.len(),
        events.len(),
        events.iter().filter(|it| it["kind"] == "command.outcome" && it["details"]["exitStatus"].is_null()).count()
    );
}
