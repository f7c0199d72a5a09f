//! Everyday chores for a real model, each judged by the files or the answer that come of it: `make eval`.
//!
//! The model works unattended, in the sandbox, in a throwaway home that borrows only your models and their settings.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::{Value, json};
use wisp_store::config::Runtime;
use wisp_tests::World;

#[derive(Deserialize)]
struct Chores {
    chore: Vec<Chore>,
}

#[derive(Deserialize)]
struct Chore {
    name: String,
    /// `tune`, which wisp's instructions were tuned on, or `held-out`.
    half: String,
    setup: String,
    prompt: String,
    /// Patterns that the reply must match, and must not.
    #[serde(default)]
    answer: Vec<String>,
    #[serde(default)]
    wrong: Vec<String>,
    check: String,
    solution: String,
}

impl Chore {
    fn set_up(&self, world: &World) -> std::io::Result<()> {
        std::fs::remove_dir_all(&world.project).and_then(|()| std::fs::create_dir(&world.project))?;
        world.shell(&self.setup).ok();
        Ok(())
    }

    /// The check may run what the model wrote, so it is confined too.
    fn is_done(&self, world: &World, reply: &str) -> bool {
        let is_said = |pattern: &String| {
            RegexBuilder::new(pattern).case_insensitive(true).build().is_ok_and(|it| it.is_match(reply))
        };
        world.write("../check.sh", &self.check);
        self.answer.iter().all(is_said) && !self.wrong.iter().any(is_said) && world.exec("sh ../check.sh").code == 0
    }

    /// Doing nothing must fail, and the solution must pass.
    fn is_sound(&self, world: &World) -> std::io::Result<bool> {
        self.set_up(world)?;
        Ok(!self.is_done(world, "") && self.is_done(world, &world.shell(&self.solution).stdout))
    }
}

fn borrowing_models() -> Result<World, Box<dyn Error>> {
    let own = std::env::var_os("WISP_HOME")
        .map(PathBuf::from)
        .or(std::env::home_dir().map(|home| home.join(".wisp")))
        .ok_or("there is no home")?;
    let (mut world, text) = (World::default(), std::fs::read(own.join("config.json")).unwrap_or_else(|_| b"{}".into()));
    let mut config: Value = serde_json::from_str(&wisp_types::encoding::decode(&text))?;
    config
        .as_object_mut()
        .into_iter()
        .for_each(|all| all.retain(|key, _| key == "model" || key.parse::<Runtime>().is_ok()));
    world.write("../.wisp/config.json", &config.to_string());
    world.configure(json!({ "budget": { "callsPerTurn": 12 }, "notifications": { "enabled": false }, "commandPolicy": { "sandbox": { "allowNetwork": false } } }));
    std::os::unix::fs::symlink(own.join("models"), world.wisp_home.join("models"))?;
    std::env::vars()
        .filter(|(name, _)| name.starts_with("WISP_") && name.ends_with("_API_KEY"))
        .for_each(|(name, key)| world.set_variable(&name, key));
    Ok(world)
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, half] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: eval MODEL tune|held-out|all".into());
    };
    let (world, Chores { chore: mut chores }) = (borrowing_models()?, toml::from_str(include_str!("../chores.toml"))?);
    chores.retain(|chore| half == "all" || chore.half == *half);
    let checked = world.wisp(&["models", "check", model]);
    print!("{}{}", checked.stdout, checked.stderr);
    if checked.code != 0 {
        return Err("the model does not answer".into());
    }
    let path = wisp_tests::binary("").join("eval.jsonl");
    let (mut transcript, mut passed) = (std::fs::File::create(&path)?, 0);
    for chore in &chores {
        if !chore.is_sound(&world)? {
            return Err(format!("the chore {} does not work on this machine", chore.name).into());
        }
        chore.set_up(&world)?;
        let (since, mut turn) =
            (Instant::now(), world.start(&["--yes", "--json", "--model", model, "--", &chore.prompt]));
        turn.patience *= 3;
        let (ran, seconds) = (turn.finish(), since.elapsed().as_secs_f64());
        let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| json!({ "error": ran.stderr }));
        let is_done = chore.is_done(&world, report["text"].as_str().unwrap_or_default());
        passed += usize::from(is_done);
        println!("{} {:<9} {seconds:>5.1} s  {}", if is_done { "pass" } else { "FAIL" }, chore.half, chore.name);
        writeln!(
            transcript,
            "{}",
            json!({ "chore": chore.name, "prompt": chore.prompt, "passed": is_done, "report": report })
        )?;
    }
    println!(
        "{passed} of {} ({:.0}%); each turn is in {}",
        chores.len(),
        passed as f64 * 100.0 / chores.len() as f64,
        path.display()
    );
    Ok(())
}
