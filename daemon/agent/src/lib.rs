//! Sessions: the turn loop, the model's tools and the commands of chat.

mod chat;
mod instructions;
mod lineage;
mod mcp;
mod models;
mod output;
mod pulls;
mod rater;
mod recall;
mod reviewer;
mod session;
mod thread;
mod threads;
mod tools;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

pub use lineage::Lineage;
pub use mcp::ToolUse;
use parking_lot::Mutex;
pub use pulls::{Pulls, hub};
pub use reviewer::{Reviewer, Trials};
pub use session::{Calling, EntryPoint, Input, Options, Session};
pub use tools::catalogue;
use wisp_door::{Caller, Door, Terms, Visit};
use wisp_models::{ModelName, Models};
use wisp_store::config::{Change, ClassifierKind, ConfigFile, Loaded};
use wisp_store::journal::Journal;
use wisp_store::threads::Threads;
use wisp_store::{Recorder, Run};
use wisp_types::event::{ApprovalRevoked, ConfigChange};
use wisp_types::fact::Fact;
use wisp_types::{Failure, Grant};

/// What all sessions share.
pub struct Services {
    pub config: ConfigFile,
    pub journal: Arc<Journal>,
    /// For what happens outside any session.
    pub recorder: Recorder,
    pub door: Arc<Door>,
    pub models: Models,
    pub pulls: Pulls,
    pub threads: Threads,
    swept: Mutex<Option<Instant>>,
    trials: Arc<Trials>,
    run_facts: Mutex<HashMap<Run, Vec<Fact>>>,
}

impl Services {
    pub fn new(config: ConfigFile, journal: Arc<Journal>, recorder: Recorder, door: Arc<Door>, models: Models) -> Self {
        let (threads, pulls, swept) = (Threads::new(&door.home), Pulls::default(), Mutex::default());
        let (trials, run_facts) = (Arc::default(), Mutex::default());
        Self { config, journal, recorder, door, models, pulls, threads, swept, trials, run_facts }
    }

    /// The settings as the file has them now.
    pub fn settings(&self) -> Result<Arc<Loaded>, Failure> {
        self.config.load().inspect(|loaded| self.journal.configure(&loaded.config.audit))
    }

    /// Recorded under the settings from before it, so that switching the journal off is the last thing in it.
    pub fn change_setting(&self, key: &str, value: Option<&str>, by_person: bool, source: &str) -> Result<(), Failure> {
        if let ("model", Some(name)) = (key, value.map(|name| name.trim_matches('"')).filter(|name| *name != "system"))
        {
            ModelName::parse(name, |path| path.into())
                .map_err(|problem| Failure::usage(format!("model was not changed: {problem}")))?;
        }
        let Change { old, new } = self.config.change(key, value, by_person)?;
        if new == true && key == "audit.enabled" {
            self.settings()?;
        }
        self.recorder.record(ConfigChange { path: key.into(), old, new, source: source.into() });
        Ok(())
    }

    /// Gives those that it removed.
    pub fn revoke(&self, unwanted: impl Fn(&Grant) -> bool) -> Result<Vec<Grant>, Failure> {
        let removed = self.door.grants.revoke(unwanted)?;
        for grant in &removed {
            self.recorder.record(ApprovalRevoked { approval_id: grant.id.clone(), pattern: grant.pattern.clone() });
        }
        Ok(removed)
    }

    /// The door as these settings have it. If a model is to rate commands, it is the default one.
    pub fn visit(&self, caller: Caller, settings: Arc<Loaded>, terms: Terms) -> Result<Visit, Failure> {
        let mut visit = Visit::new(Arc::clone(&self.door), caller, settings, terms)?;
        if visit.config().approval.classifier == ClassifierKind::Model {
            let model = self.model("system", visit.config(), &visit.caller);
            visit.consult(model.ok().as_ref().and_then(rater::rater));
        }
        Ok(visit)
    }
}
