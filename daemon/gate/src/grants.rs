//! What an approval remembers, and what a remembered one covers.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use wisp_types::{Audience, Grant, Level, Scope};

use crate::assessment::Part;
use crate::rating::changes_what_runs;
use crate::rules::{Call, Place, TABLE};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pattern<'a> {
    pub text: &'a str,
    pub exact: bool,
}

/// The ways in which a grant can name a command.
#[derive(Debug, Clone)]
pub struct Patterns {
    exact: Arc<str>,
    /// `git push *`. There is none for an interpreter, whose arguments are the program.
    general: Option<String>,
    /// A general grant covers it, but approving it stores only the exact text.
    stores_exact: bool,
}

impl Patterns {
    pub(crate) fn exact(text: &str) -> Self {
        Self { exact: text.into(), general: None, stores_exact: true }
    }

    pub(crate) fn named(name: &str, exact: &str) -> Self {
        Self { exact: exact.into(), general: Some(format!("{name} *")), stores_exact: false }
    }

    pub(crate) fn of(call: &Call, exact: Arc<str>) -> Self {
        Self { exact, general: general(call), stores_exact: call.command.interpreted }
    }

    pub(crate) fn remembered(&self, level: Level) -> Pattern<'_> {
        match &self.general {
            Some(text) if level < Level::Dangerous && !self.stores_exact => Pattern { text, exact: false },
            _ => Pattern { text: &self.exact, exact: true },
        }
    }
}

fn general(call: &Call) -> Option<String> {
    let command = call.command;
    let is_interpreter =
        |name: &str| TABLE.programs.interpreters.contains(TABLE.usual_name(name.rsplit('/').next().unwrap_or(name)));
    let runs_any_code =
        is_interpreter(call.name) || command.runner.first().is_some_and(|runner| is_interpreter(&runner.text));
    let reconfigured = call.name == "git"
        && command.args().iter().take_while(|arg| arg.text != call.verb()).any(|arg| {
            arg.text.starts_with("-c") || arg.text.starts_with("--config") || arg.text.starts_with("--exec")
        });
    if command.words.is_empty()
        || call.place == Place::Variable
        || runs_any_code
        || reconfigured
        || changes_what_runs(command).is_some()
    {
        return None;
    }
    let mut verbs = TABLE.programs.verbs.get(call.name).copied().unwrap_or(0);
    // `npm run *` would cover every script of every package.
    verbs += usize::from(
        verbs == 1
            && call.name != "cargo"
            && call.name != "go"
            && ["run", "run-script", "exec", "dlx"].contains(&call.verb()),
    );
    let named = &call.operands[..verbs.min(call.operands.len())];
    if named.iter().any(|verb| verb.is_unknown() || verb.text.contains(char::is_whitespace)) {
        return None;
    }
    let program = if call.place == Place::Script { command.program() } else { command.program_file_name() };
    let runner = command.runner.iter().map(|word| word.text.as_str());
    let words: Vec<_> = runner.chain([program]).chain(named.iter().map(|verb| verb.text.as_str())).collect();
    Some(words.join(" ") + " *")
}

/// Whether a grant is in force for a session in `project`.
pub fn applies(grant: &Grant, project: &Path, audience: Audience, now: Timestamp) -> bool {
    grant.audience == audience
        && grant.expires_at.is_none_or(|expiry| now < expiry)
        && (grant.scope == Scope::Always || grant.working_directory == project)
}

pub fn covers(grant: &Grant, part: &Part) -> bool {
    let names_it = match grant.exact {
        true => *grant.pattern == *part.patterns.exact,
        false => part.level < Level::Dangerous && part.patterns.general.as_ref() == Some(&grant.pattern),
    };
    // Not even a hand-edited file can make a dangerous approval last.
    names_it && part.level <= grant.level && !part.catastrophic && grant.scope <= widest_scope(part.level)
}

/// A dangerous approval never outlasts its session.
pub fn widest_scope(level: Level) -> Scope {
    if level == Level::Dangerous { Scope::Session } else { Scope::Always }
}
