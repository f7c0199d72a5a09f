//! What the services share.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wisp_agent::Services;
use wisp_door::{Door, Programs};
use wisp_inbox::Inbox;
use wisp_models::Models;
use wisp_models::keychain::Keychain;
use wisp_store::config::{Config, ConfigFile};
use wisp_store::journal::Journal;
use wisp_store::{Home, Recorder};

pub struct State {
    pub home: Home,
    pub services: Arc<Services>,
    pub sessions: TaskTracker,
    pub stopping: CancellationToken,
}

impl State {
    pub fn new(home: Home) -> Result<Self> {
        let own = std::env::current_exe()?.canonicalize()?;
        let home = home.kept_by(&own);
        let config = ConfigFile::new(&home);
        // A malformed config stops sessions, not the daemon, which is what tells the person about it.
        let audit = config.load().map_or_else(|_| Config::default().audit, |loaded| loaded.config.audit.clone());
        let journal = Arc::new(
            Journal::open(&home, audit)
                .with_context(|| format!("the journal in {} cannot be opened", home.logs().display()))?,
        );
        let beside = |name: &str| own.with_file_name(name);
        let programs = Programs {
            launcher: beside("wisp-launcher"),
            daemon: own.clone(),
            all: ["wisp", "wisp-tui", "wispd", "wisp-launcher", "wisp-engine"].map(beside).into(),
        };
        let abi_cap = std::env::var("WISP_LANDLOCK_ABI").ok().and_then(|cap| cap.parse().ok()).unwrap_or(u8::MAX);
        let recorder = Recorder::for_daemon(Arc::clone(&journal));
        let inbox = Inbox::new(&home, recorder.clone(), journal.take_unsettled(), own.clone());
        let door = Arc::new(Door::new(&home, inbox, programs, abi_cap));
        let models = Models::new(&home, beside("wisp-engine"), Keychain(own.clone()));
        Ok(Self {
            services: Arc::new(Services::new(config, journal, recorder, door, models)),
            sessions: TaskTracker::new(),
            stopping: CancellationToken::new(),
            home,
        })
    }

    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.services.door.inbox
    }

    /// Whether stopping now would cut nothing short.
    pub fn is_idle(&self) -> bool {
        self.sessions.is_empty() && self.services.pulls.tasks.is_empty()
    }

    /// Does now what the first command would otherwise wait for.
    pub fn warm_up(&self) {
        wisp_gate::warm_up();
        wisp_store::secrets::warm_up();
        if let Ok(settings) = self.services.settings() {
            _ = self.services.door.sandbox(settings.config.command_policy.sandbox.backend);
            self.services.sweep_output();
            let (checkpoints, undo) = (&self.services.door.checkpoints, &settings.config.undo);
            checkpoints.recover();
            checkpoints.tidy(undo.keep_days, undo.max_store_bytes);
        }
    }
}
