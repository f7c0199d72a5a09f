//! The only way to act.
//!
//! The runner and the file writer each take a permit for one exact action. Permits are private to this crate, which
//! makes one from the gate's decision or the person's answer, once that is in the journal.

mod admission;
mod caller;
mod checkpoint;
mod commands;
mod confinement;
mod consent;
mod egress;
mod extensions;
mod files;
mod foreign;
mod guard;
mod outcome;
mod paths;
mod permit;
mod preview;
mod project;
mod rating;
mod refusal;
mod revert;
mod review;
mod runner;
mod stakes;
mod vcs;
mod visit;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use caller::Caller;
pub use commands::Command;
pub use extensions::{Heard, Served, ServedTool};
pub use files::{Edit, EditMode};
pub use outcome::Ran;
use parking_lot::Mutex;
pub use rating::SecondOpinion;
pub use refusal::Refusal;
pub use review::Reviewer;
pub use visit::{Agent, Asking, Step, Stop, Terms, Visit};
pub use wisp_gate::shell::MAX_LINE_BYTES;
use wisp_inbox::Inbox;
use wisp_sandbox::{Backend, Sandbox};
use wisp_store::Home;
use wisp_store::classifiers::Classifiers;
use wisp_store::config::SandboxChoice;
use wisp_store::grants::Grants;
use wisp_store::trust::Trusts;
use wisp_types::id;
use wisp_undo::Checkpoints;

/// wisp's own programs, by absolute path.
#[derive(Debug, Clone)]
pub struct Programs {
    pub launcher: PathBuf,
    pub daemon: PathBuf,
    /// All of them, which no command may write.
    pub all: Vec<PathBuf>,
}

/// What all sessions share.
pub struct Door {
    pub home: Home,
    pub inbox: Arc<Inbox>,
    pub grants: Grants,
    pub trusts: Trusts,
    trust_requests: extensions::TrustRequests,
    running: extensions::Running,
    pub classifiers: Classifiers,
    pub checkpoints: Arc<Checkpoints>,
    /// When each project was found to have too many files for a checkpoint.
    too_large: Mutex<HashMap<PathBuf, std::time::Instant>>,
    pub programs: Programs,
    /// Lets a new kernel stand in for an old one in tests.
    landlock_abi_cap: u8,
    /// Backends that have passed their trial. One that failed is tried again, since it may have been installed since.
    proven: Mutex<HashMap<SandboxChoice, Sandbox>>,
    guard: guard::Guard,
    started: std::time::SystemTime,
}

impl Door {
    pub fn new(home: &Home, inbox: Arc<Inbox>, programs: Programs, landlock_abi_cap: u8) -> Self {
        // What a daemon that was killed left behind.
        paths::discard(&home.previews());
        Self {
            home: home.clone(),
            inbox,
            grants: Grants::new(home),
            trusts: Trusts::new(home),
            trust_requests: Default::default(),
            running: Default::default(),
            classifiers: Classifiers::new(home),
            checkpoints: Checkpoints::new(home.checkpoints()),
            too_large: Mutex::default(),
            programs,
            landlock_abi_cap,
            proven: Mutex::default(),
            guard: guard::Guard::default(),
            started: std::time::SystemTime::now(),
        }
    }

    /// The outermost folder whose project settings apply to a caller. No config is read.
    pub fn project_top(&self, caller: &Caller) -> PathBuf {
        let folders = project::Folders::new(&caller.directory, &caller.home(), self.home.path());
        folders.top().unwrap_or(&caller.directory).into()
    }

    /// The backend for this setting. The first call runs its trial, which takes some milliseconds.
    pub fn sandbox(&self, choice: SandboxChoice) -> Result<Sandbox, String> {
        let mut proven = self.proven.lock();
        if let Some(sandbox) = proven.get(&choice) {
            return Ok(sandbox.clone());
        }
        let only = choice.name().parse::<Backend>().ok();
        let folder = self.home.path().join(format!("trial-{}", id::random(8)));
        let sandbox = Sandbox::detect(only, &self.programs.launcher, &folder, self.landlock_abi_cap)?;
        proven.insert(choice, sandbox.clone());
        Ok(sandbox)
    }
}
