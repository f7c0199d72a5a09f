//! The level that the rules give one command, and the risks that only a whole line shows.

mod environment;
pub mod line;
mod secrets;

use wisp_types::Level;

pub use environment::changes_what_runs;
pub use secrets::paths_read;

use crate::paths::{self, Surroundings};
use crate::rules::{Call, Place, Rating, TABLE};
use crate::shell::{Arg, Certainty, Role, is_shell};

/// Readers that an option turns into writers.
const STEERABLE: [&str; 6] = ["find", "sed", "awk", "sort", "rg", "fd"];

/// One reason for a level.
#[derive(Debug, Clone, PartialEq)]
pub struct Concern {
    pub rating: Rating,
    /// Finishes the sentence "This command …".
    pub reason: String,
    pub denied: bool,
    pub catastrophic: bool,
}

impl Concern {
    pub fn new(rating: Rating, reason: impl Into<String>) -> Self {
        Self { rating, reason: reason.into(), denied: false, catastrophic: false }
    }

    pub fn catastrophic(reason: impl Into<String>) -> Self {
        Self { catastrophic: true, ..Self::new(Rating::Dangerous, reason) }
    }

    pub fn level(&self) -> Level {
        self.rating.level()
    }
}

/// Everything that the rules have to say about a command. There is always something.
pub fn concerns(call: &Call, here: &Surroundings) -> Vec<Concern> {
    let command = call.command;
    let mut found = program(call, here);
    found.extend(command.writes.iter().filter_map(|target| write(target.path(), here)));
    if command.reads.iter().any(|source| is_network_device(&source.text)) {
        found.push(Concern::new(Rating::Moderate, "uses the network"));
    }
    found.extend(unknown_program_text(call));
    found.extend(environment::concern(command));
    found.extend(secrets::concern(call, here));
    found
}

fn program(call: &Call, here: &Surroundings) -> Vec<Concern> {
    let command = call.command;
    match command.role {
        _ if command.words.is_empty() => return vec![Concern::new(Rating::ReadOnly, "runs no program")],
        Role::ShellWithText => return vec![Concern::new(Rating::ReadOnly, "runs text that is judged by itself")],
        Role::ShellOnInput if !command.feeders.is_empty() => {
            return vec![Concern { denied: true, ..Concern::catastrophic("pipes text into a shell") }];
        }
        _ => {}
    }
    let matched = TABLE.matching(call, here);
    let mut found: Vec<_> = matched
        .map(|rule| Concern {
            rating: rule.rating,
            reason: rule.reason.clone(),
            denied: rule.denied,
            catastrophic: rule.catastrophic,
        })
        .collect();
    let runs_piped_text =
        ["source", "."].contains(&call.name) && !command.feeders.is_empty() && call.verb().starts_with("/dev/");
    if runs_piped_text {
        found.push(Concern { denied: true, ..Concern::catastrophic("pipes text into a shell") });
    }
    if found.is_empty() || call.place == Place::Variable {
        found.push(match call.place {
            Place::Variable => Concern::new(Rating::Moderate, "runs a program named by a variable"),
            _ if command.role == Role::Function => {
                Concern::new(Rating::ReadOnly, "calls a function that is judged by itself")
            }
            _ if is_shell(call.name) => Concern::new(Rating::Moderate, "starts a shell"),
            Place::Script => Concern::new(Rating::Moderate, "runs a script or program by its path"),
            _ => Concern::new(Rating::Moderate, "is not known to be harmless"),
        });
    }
    found
}

/// `find`'s expression and the scripts of `sed` and `awk` are programs, which can only be judged if they are there.
fn unknown_program_text(call: &Call) -> Option<Concern> {
    let is_blank = |arg: &Arg| {
        arg.is_unknown()
            && (arg.certainty == Certainty::Supplied || arg.text.starts_with(['$', '`']) && !arg.text.contains('/'))
    };
    let is_unknown = match call.name {
        "find" => call
            .command
            .args()
            .windows(2)
            .any(|pair| is_blank(&pair[1]) && !pair[0].text.starts_with('-') && pair[1].stands_for.is_none()),
        "sed" | "awk" => {
            !call.has("-e")
                && !call.has("-f")
                && call.operands.first().is_some_and(|script| is_blank(script) && !script.text.ends_with('p'))
        }
        _ => false,
    };
    is_unknown.then(|| {
        Concern::new(Rating::Moderate, format!("gives {} instructions that are only known when it runs", call.name))
    })
}

fn is_network_device(path: &str) -> bool {
    path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/")
}

/// What writing to `path` comes to, by a redirection or by `edit_file`.
pub fn write(path: &str, here: &Surroundings) -> Option<Concern> {
    Some(match path {
        _ if paths::is_sink(path) || path.starts_with(">(") => return None,
        _ if is_network_device(path) => Concern::new(Rating::Moderate, "uses the network"),
        _ if here.is_system(path) => Concern::catastrophic(format!("overwrites the system's {path}")),
        _ if here.is_startup(path) => {
            Concern::new(Rating::Dangerous, format!("changes {path}, which runs by itself later"))
        }
        _ if crate::credentials::store_of(&here.resolve(path)).is_some() => {
            Concern::new(Rating::Dangerous, format!("overwrites credentials in {path}"))
        }
        _ => Concern::new(Rating::Moderate, format!("writes to {path}")),
    })
}
