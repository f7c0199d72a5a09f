//! Timing processes, and printing a ratio.

use std::process::{Command, Stdio};
use std::time::Instant;

use wisp_tests::World;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const ROUNDS: usize = 300;

/// Not in /tmp, which a real home is not in either, and which may have no disk behind it.
pub fn world() -> World {
    World::within(&wisp_tests::binary(""))
}

pub fn seconds(command: &mut Command) -> Outcome<f64> {
    let start = Instant::now();
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    if status.success() { Ok(start.elapsed().as_secs_f64()) } else { Err(format!("{command:?} failed").into()) }
}

/// The median time of each, with their runs interleaved so that all meet the same noise.
pub fn medians<const N: usize>(rounds: usize, mut commands: [Command; N]) -> Outcome<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(seconds(command)?);
        }
    }
    Ok(times.map(median))
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

pub fn bare(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or_default());
    command.args(words).env_clear();
    command
}

pub fn compare(what: &str, ours: f64, baseline: &str, theirs: f64) {
    println!("{what}: {:.3} ms, {baseline} {:.3} ms: ratio {:.2}", ours * 1e3, theirs * 1e3, ours / theirs);
}
