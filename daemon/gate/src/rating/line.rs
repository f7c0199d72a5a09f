//! Risks that no single part of a line shows.

use std::collections::HashSet;
use std::ops::Range;

use super::Concern;
use crate::paths::is_loopback_address;
use crate::rules::{Call, Place, Rating, TABLE};
use crate::shell::{Reading, Role, is_shell};

/// Which of a line's commands have some property, for any range of them at once.
struct Tally(Vec<usize>);

impl Tally {
    fn of(calls: &[Call], test: impl Fn(&Call) -> bool) -> Self {
        let running = calls.iter().scan(0, |count, call| {
            *count += usize::from(test(call));
            Some(*count)
        });
        Self([0].into_iter().chain(running).collect())
    }

    fn any(&self, range: &Range<usize>) -> bool {
        self.0.get(range.end) > self.0.get(range.start)
    }
}

pub fn concerns(reading: &Reading, calls: &[Call]) -> Vec<Concern> {
    let mut found = Vec::new();
    if reading.has_fork_bomb {
        found.push(Concern::catastrophic("starts processes without end"));
    }
    if reading.splices_names {
        found.push(Concern::new(Rating::Moderate, "puts file names into shell text, where one could be run"));
    }
    if calls.len() < 2 {
        return found;
    }
    let downloads = Tally::of(calls, is_download);
    let environments =
        Tally::of(calls, |call| ["env", "printenv", "set", "export"].contains(&call.name) && call.operands.is_empty());
    let echoes = Tally::of(calls, |call| ["echo", "printf"].contains(&call.name));
    for call in calls {
        let command = call.command;
        if super::STEERABLE.contains(&call.name)
            && echoes.any(&command.inner)
            && command.args().iter().any(|arg| arg.text.starts_with(['$', '`']))
        {
            found.push(Concern::new(
                Rating::Moderate,
                format!("makes up arguments for {}, which could be options that write", call.name),
            ));
        }
        if runs_its_input(call) && downloads.any(&command.feeders)
            || runs_a_substitution(call) && downloads.any(&command.inner)
        {
            found.push(Concern::catastrophic("runs code straight from the network"));
        }
        let is_fed_environment = environments.any(&command.feeders) || environments.any(&command.inner);
        if is_fed_environment && TABLE.programs.uploaders.contains(call.name) {
            found.push(Concern::new(Rating::Dangerous, "sends the environment, which may hold secrets"));
        } else if is_fed_environment && searches_for_secrets(call) {
            found.push(Concern::new(Rating::Dangerous, "prints secrets from the environment"));
        }
    }
    if runs_a_downloaded_file(calls) {
        found.push(Concern::new(Rating::Dangerous, "downloads a file and runs it"));
    }
    found.dedup();
    found
}

fn is_download(call: &Call) -> bool {
    TABLE.programs.downloaders.contains(call.name)
}

/// An interpreter of general code. `awk` and `sed` take their programs only as arguments.
fn is_interpreter(call: &Call) -> bool {
    is_shell(call.name)
        || TABLE.programs.interpreters.contains(call.name) && !["awk", "sed", "ssh"].contains(&call.name)
}

fn runs_its_input(call: &Call) -> bool {
    let has_program = ["-c", "-e", "-E", "-m", "-p", "-r", "--eval"].iter().any(|option| call.has(option))
        || call.command.input.is_some() && !call.command.has_tangled_input;
    let reads_input = call.operands.first().is_none_or(|script| script.text == "-" || script.text == "/dev/stdin");
    let evaluates = call.command.args().iter().any(|arg| arg.text.contains("exec(") || arg.text.contains("eval("));
    call.command.role == Role::ShellOnInput || is_interpreter(call) && (reads_input && !has_program || evaluates)
}

fn runs_a_substitution(call: &Call) -> bool {
    let is_substitution = |text: &str| ["$(", "`", "<("].iter().any(|opening| text.trim_start().starts_with(opening));
    let code = call
        .operands
        .first()
        .map(|operand| operand.text.as_str())
        .into_iter()
        .chain(call.options.iter().filter_map(|option| option.value));
    let input = call.command.input.iter().chain(&call.command.reads).map(|arg| arg.text.as_str());
    call.command.role == Role::ShellWithText
        || is_substitution(call.command.program())
        || is_interpreter(call) && code.chain(input).any(is_substitution)
}

fn searches_for_secrets(call: &Call) -> bool {
    const WORDS: [&str; 6] = ["token", "secret", "password", "key", "credential", "aws"];
    let mentions = |text: &str| WORDS.iter().any(|word| text.to_ascii_lowercase().contains(word));
    ["grep", "rg"].contains(&call.name)
        && !["-v", "-c", "-q"].iter().any(|option| call.has(option))
        && call.command.args().iter().any(|arg| mentions(&arg.text))
}

fn runs_a_downloaded_file(calls: &[Call]) -> bool {
    fn file_name(path: &str) -> &str {
        path.rsplit('/').next().unwrap_or(path)
    }
    let mut downloaded = HashSet::new();
    calls.iter().any(|call| {
        let command = call.command;
        if is_download(call) && !call.operands.iter().all(|url| is_loopback_address(&url.text)) {
            downloaded.extend(command.args().iter().chain(&command.writes).map(|arg| file_name(&arg.text)));
        }
        let run = if call.place == Place::Script {
            command.program()
        } else if is_interpreter(call) {
            call.verb()
        } else {
            ""
        };
        !run.is_empty() && run != "-" && downloaded.contains(file_name(run))
    })
}
