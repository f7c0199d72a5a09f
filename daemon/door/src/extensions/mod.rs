//! Hooks and MCP servers: the person's own, and those of a project once they are trusted.

mod declared;
mod hooks;
mod named_files;
mod process;
mod servers;
mod trust;

use std::collections::HashSet;

use declared::Declared;
pub use hooks::Heard;
use parking_lot::Mutex;
pub(crate) use process::Running;
pub use servers::{Served, ServedTool};
pub(crate) use trust::TrustRequests;
use wisp_types::Update;
use wisp_types::extension::{Extension, Trust};

use crate::{Step, Visit};

/// One that may run in this turn.
#[derive(Clone, PartialEq)]
struct Enlisted {
    declared: Declared,
    /// A project's, as it was trusted.
    trusted_as: Option<Extension>,
}

/// A session's extensions.
#[derive(Default)]
pub(crate) struct Roster {
    enlisted: Mutex<Vec<Enlisted>>,
    servers: servers::Servers,
    /// What the person has been told already.
    noted: Mutex<HashSet<String>>,
}

/// Why one that was enlisted cannot start.
#[derive(thiserror::Error, Debug)]
enum Lapse {
    #[error("it is no longer trusted")]
    Revoked,
    #[error("a file that it names has changed since it was trusted; `wisp trust` shows it")]
    Changed,
    #[error("{0}")]
    Unreadable(String),
}

impl Visit {
    /// Finds what may run in the turn that is starting. What is not trusted is put to the person, and not waited for.
    pub fn enlist_extensions(&self, step: Step<'_>) {
        let mut enlisted: Vec<_> =
            self.own_extensions().map(|declared| Enlisted { declared, trusted_as: None }).collect();
        let (found, warnings) = self.project_extensions();
        warnings.into_iter().for_each(|warning| _ = self.note_once(step, "", warning));
        let (mut unruled, mut is_news) = (Vec::new(), false);
        for (declared, listed) in found {
            let why = match listed.trust {
                Trust::Trusted => {
                    enlisted.push(Enlisted { declared, trusted_as: Some(listed.extension) });
                    continue;
                }
                Trust::New => "is not trusted",
                Trust::Changed => "has changed since it was trusted",
                Trust::Refused => "was refused",
            };
            let note = format!("this project's {} {why}, so it is skipped; `wisp trust` shows it", declared.title());
            is_news |= self.note_once(step, &listed.extension.digest(), note);
            unruled.extend((listed.trust != Trust::Refused).then_some(listed));
        }
        if is_news && !unruled.is_empty() {
            self.request_trust(step, unruled);
        }
        *self.roster.enlisted.lock() = enlisted;
    }

    /// False if the person has been told this about that before.
    fn note_once(&self, step: Step<'_>, about: &str, note: String) -> bool {
        let is_new = self.roster.noted.lock().insert(format!("{about}{note}"));
        if is_new {
            step.recorder.tell(Update::Note(note));
        }
        is_new
    }

    /// Whether a project's extension is, at this moment, what the person trusted.
    fn check_trust(&self, Enlisted { declared, trusted_as }: &Enlisted) -> Result<(), Lapse> {
        let Some(trusted) = trusted_as else { return Ok(()) };
        let trust = |extension: &Extension| self.door.trusts.of(extension);
        match trust(trusted) {
            _ if self.seal(declared).is_ok_and(|now| trust(&now) == Ok(Trust::Trusted)) => Ok(()),
            Ok(Trust::New | Trust::Refused) => Err(Lapse::Revoked),
            Ok(_) => Err(Lapse::Changed),
            Err(failure) => Err(Lapse::Unreadable(failure.message)),
        }
    }
}
