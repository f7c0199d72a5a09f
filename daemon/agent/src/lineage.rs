//! Whose child a client is.

use std::sync::Arc;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const WRAPPERS: &str = "sh bash dash zsh fish ksh timeout gtimeout time nohup nice stdbuf caffeinate uv uvx npx mise";

/// A peer's process and then its ancestors, as the daemon found them when it connected.
#[derive(Debug, Clone, Default)]
pub struct Lineage(pub Arc<[i32]>);

/// A wrapper, or a shell that was given a line or a script, and not one that a person types at.
fn only_passes_on(words: &[String]) -> bool {
    let is_wrapper =
        words.first().is_some_and(|first| WRAPPERS.split(' ').any(|it| first.rsplit('/').next() == Some(it)));
    is_wrapper && words[1..].iter().any(|word| !word.starts_with('-'))
}

impl Lineage {
    /// The agent that started this client, perhaps through a shell.
    pub fn agent(&self) -> Option<i32> {
        let mut system = System::new().ok()?;
        let mut words = |pid: i32| {
            let (pid, wanted) =
                (Pid::from_u32(pid.cast_unsigned()), ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted.without_tasks());
            let words = system.process(pid).into_iter().flat_map(|process| process.cmd());
            words.map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>()
        };
        // Everything descends from the first process.
        self.0.iter().copied().skip(1).find(|pid| !only_passes_on(&words(*pid))).filter(|pid| *pid > 1)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_shell_is_looked_through_unless_it_is_someones_prompt() {
        let passes_on = |line: &str| super::only_passes_on(&line.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(["/bin/sh -c wisp", "bash hook.sh", "timeout 9 wisp"].map(passes_on), [true; 3]);
        assert_eq!(["-zsh", "/bin/bash -l", "node cli.js", ""].map(passes_on), [false; 4]);
    }
}
