//! Undo's cost in a large project.

use std::time::Instant;

use wisp_undo::{Author, Checkpoints, Claim, Git, Project, Turn, Unwatched};

use crate::timing::{Outcome, ROUNDS, compare, median, seconds, world};

/// A checkpoint by itself, and then a whole command, which looks the project over twice.
pub fn run() -> Outcome {
    let world = world();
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
