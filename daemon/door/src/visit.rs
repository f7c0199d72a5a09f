//! One session's dealings with the door.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wisp_gate::{Policy, Surroundings, grants};
use wisp_inbox::{Asker, Inbox};
use wisp_sandbox::Repository;
use wisp_store::config::{Checked, Config, Loaded};
use wisp_store::grants::Holder;
use wisp_store::{Recorder, Run};
use wisp_types::agent::Hooked;
use wisp_types::request::RequestKind;
use wisp_types::{Audience, Failure, Grant, Mode, Scope};

use crate::checkpoint::Following;
use crate::extensions::Roster;
use crate::project::{Folders, Tightened};
use crate::{Caller, Door, Reviewer, SecondOpinion};

/// What happens to an action that needs the person.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Refuse,
    Inbox,
    /// The inbox, and a dialog in the session's own client.
    Dialog,
}

/// What the client's command line fixed for the whole session.
#[derive(Debug, Clone)]
pub struct Terms {
    pub session: String,
    pub thread: String,
    pub client: String,
    pub mode: Mode,
    /// `--unsafe`: no deny list and no sandbox.
    pub is_unsafe: bool,
    pub asking: Asking,
    pub agent: Option<Agent>,
}

/// Another agent, for which a session is asking.
#[derive(Debug, Clone)]
pub struct Agent {
    pub pid: Option<i32>,
    pub run: Run,
    /// It runs the command itself.
    pub hooked: Option<Hooked>,
}

fn check_attended(config: &Config, mode: Mode, is_unsafe: bool) -> Result<(), Failure> {
    if !config.approval.allow_unattended && (is_unsafe || mode == Mode::Autopilot) {
        return Err(Failure::forbidden(
            "approval.allowUnattended is false, so --yes, --mode autopilot and --unsafe are refused",
        ));
    }
    Ok(())
}

/// The person's two ways of interrupting.
#[derive(Debug, Clone, Default)]
pub struct Stop {
    pub asked: CancellationToken,
    pub insisted: CancellationToken,
}

impl Stop {
    pub fn interrupt(&self) {
        if self.asked.is_cancelled() { &self.insisted } else { &self.asked }.cancel();
    }
}

/// Where one action is recorded, and how it is stopped.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub recorder: &'a Recorder,
    pub stop: &'a Stop,
}

pub struct Visit {
    pub(crate) door: Arc<Door>,
    pub caller: Caller,
    pub terms: Terms,
    pub(crate) policy: Policy,
    pub(crate) second_opinion: Option<Arc<dyn SecondOpinion>>,
    /// The caller's home, with no symlink in it.
    pub(crate) home: PathBuf,
    /// What a `project` grant is bound to: the repository with its worktrees, or else the directory.
    pub(crate) project: PathBuf,
    pub(crate) scratch: OnceLock<PathBuf>,
    was_always_read_only: bool,
    pub(crate) caches_made: OnceLock<()>,
    /// Each file that the model has read or written, as it was then.
    pub(crate) seen: Mutex<HashMap<PathBuf, String>>,
    pub(crate) following: Mutex<Following>,
    pub(crate) folders: Folders,
    pub(crate) roster: Roster,
    pub(crate) reviewer: Mutex<Option<Arc<dyn Reviewer>>>,
    /// The person's, as the project has tightened them.
    settings: Arc<Loaded>,
    project_warnings: Vec<String>,
}

pub(crate) fn values<T: Clone>(checked: &[Checked<T>]) -> Vec<T> {
    checked.iter().map(|item| item.value.clone()).collect()
}

impl Visit {
    pub fn new(door: Arc<Door>, caller: Caller, settings: Arc<Loaded>, mut terms: Terms) -> Result<Self, Failure> {
        let home = caller.home();
        let repository =
            Repository::around(&caller.directory).filter(|repository| !home.starts_with(&repository.work_tree));
        let folders = Folders::new(&caller.directory, &home, door.home.path());
        let Tightened { settings, modes, warnings } = folders.tighten(settings)?;
        let config = &settings.config;
        check_attended(config, terms.mode, terms.is_unsafe)?;
        let policy = Policy {
            mode: terms.mode,
            ceilings: modes,
            threshold: config.approval.threshold,
            lists_apply: !terms.is_unsafe,
            deny: values(&config.command_policy.deny),
            allow: values(&config.command_policy.allow),
        };
        terms.mode = policy.strictest_mode();
        let project = repository.map_or_else(|| caller.directory.clone(), |repository| repository.identity().into());
        Ok(Self {
            door,
            caller,
            was_always_read_only: terms.mode == Mode::ReadOnly,
            terms,
            policy,
            second_opinion: None,
            home,
            project,
            scratch: OnceLock::new(),
            caches_made: OnceLock::new(),
            seen: Mutex::default(),
            following: Mutex::default(),
            folders,
            roster: Roster::default(),
            reviewer: Mutex::default(),
            settings,
            project_warnings: warnings,
        })
    }

    /// For `approval.classifier: model`.
    pub fn consult(&mut self, opinion: Option<Arc<dyn SecondOpinion>>) {
        self.second_opinion = opinion;
    }

    pub fn set_mode(&mut self, mode: Mode) -> Result<(), Failure> {
        check_attended(self.config(), mode, self.terms.is_unsafe)?;
        if let Some(ceiling) = self.policy.ceilings.iter().find(|ceiling| **ceiling < mode) {
            return Err(Failure::forbidden(format!("this project's config allows no looser mode than {ceiling}")));
        }
        if (mode == Mode::ReadOnly) != (self.terms.mode == Mode::ReadOnly) {
            self.stop_servers();
        }
        self.was_always_read_only &= mode == Mode::ReadOnly;
        (self.terms.mode, self.policy.mode) = (mode, mode);
        Ok(())
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    pub fn is_confined(&self) -> bool {
        self.config().command_policy.sandbox.enabled && !self.terms.is_unsafe
    }

    /// What the person should know before anything runs.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> =
            self.settings.warnings.iter().map(|warning| format!("config.json: {warning}")).collect();
        warnings.extend(self.project_warnings.iter().cloned());
        if self.terms.mode != self.policy.mode {
            warnings.push(format!("this project's config makes the mode {}", self.terms.mode));
        }
        if self.terms.is_unsafe {
            warnings.push("--unsafe: there is no deny list and no sandbox".into());
        } else if !self.is_confined() {
            warnings.push("commandPolicy.sandbox.enabled is false: commands can write anywhere that you can".into());
        } else if wisp_sandbox::project_root(&self.caller.directory, &self.home).is_none() {
            let directory = self.caller.directory.display();
            warnings.push(format!(
                "{directory} is your home or a system folder, so commands cannot write in it; start wisp in a project"
            ));
        }
        if self.terms.mode == Mode::Autopilot {
            warnings.push("autopilot: commands and edits run without asking".into());
        }
        warnings
    }

    /// For a model that no longer has what it read.
    pub fn forget_files(&self) {
        self.seen.lock().clear();
    }

    /// Whether a path is kept from the file tools.
    pub fn hides(&self) -> impl Fn(&std::path::Path) -> bool + Send + use<> {
        let (is_hidden, only) = (self.sandbox_hides(), self.confined_to().map(PathBuf::from));
        move |path| is_hidden(path) || only.as_ref().is_some_and(|project| !path.starts_with(project))
    }

    /// All that the file tools see, under `confineReads`.
    pub(crate) fn confined_to(&self) -> Option<&std::path::Path> {
        let applies = self.config().command_policy.sandbox.confine_reads && !self.terms.is_unsafe;
        applies.then_some(&self.caller.directory)
    }

    /// Whether the sandbox keeps a path from commands.
    pub(crate) fn sandbox_hides(&self) -> impl Fn(&std::path::Path) -> bool + Send + use<> {
        let profile = self.is_confined().then(|| self.profile(&Default::default()));
        move |path| profile.as_ref().is_some_and(|profile| profile.access(path) == wisp_sandbox::Access::Hidden)
    }

    pub fn end_turn(&self, recorder: &Recorder) {
        self.settle_changes(recorder);
        *self.reviewer.lock() = None;
        self.door.grants.end(&self.terms.session, Scope::Once);
    }

    pub(crate) fn surroundings(&self, directory: &std::path::Path) -> Surroundings {
        Surroundings { home: self.home.to_string_lossy().into(), directory: directory.to_string_lossy().into() }
    }

    pub(crate) fn audience(&self) -> Audience {
        let own = if self.is_confined() { Audience::Confined } else { Audience::Unconfined };
        self.terms.agent.as_ref().and_then(|agent| agent.hooked).map_or(own, Hooked::audience)
    }

    /// Another agent moves from folder to folder, and in another folder the same text is another action.
    pub(crate) fn place_of_grant(&self, is_exact: bool) -> &std::path::Path {
        let is_hooked = self.terms.agent.as_ref().is_some_and(|agent| agent.hooked.is_some());
        if is_exact && is_hooked { &self.caller.directory } else { &self.project }
    }

    pub(crate) fn holder(&self, scope: Scope) -> Holder {
        match &self.terms.agent {
            Some(agent) if scope == Scope::Session => Holder::Run(agent.run.clone()),
            _ => Holder::Session(self.terms.session.clone()),
        }
    }

    /// The grants in force that are `wanted`.
    pub(crate) fn held(&self, wanted: impl Fn(&Grant) -> bool) -> Vec<Grant> {
        let now = jiff::Timestamp::now();
        self.door.grants.held(&[Scope::Once, Scope::Session].map(|scope| self.holder(scope)), |grant| {
            wanted(grant) && grants::applies(grant, self.place_of_grant(grant.exact), self.audience(), now)
        })
    }

    /// `None` when there is nobody to ask.
    pub fn asker(&self, kind: RequestKind) -> Option<Asker> {
        let (config, Terms { client, thread, asking, agent, .. }) = (self.config(), &self.terms);
        // Another agent's dialog may show the person's answer to its own model, and its call cannot wait for ever.
        let is_relayed_question = kind == RequestKind::Question && agent.is_some();
        let has_dialog = *asking == Asking::Dialog && (!is_relayed_question || config.inquiry.elicitation);
        let asker = Asker::new(kind, client, thread, has_dialog, config);
        let parks_after = is_relayed_question.then(|| Duration::from_secs(config.inquiry.park_seconds));
        let (agent, parks_after) = (agent.as_ref().and_then(|agent| agent.pid), parks_after.or(asker.parks_after));
        (has_dialog || *asking != Asking::Refuse && config.approval.out_of_band).then_some(Asker {
            agent,
            parks_after,
            ..asker
        })
    }

    pub fn inbox(&self) -> &Arc<Inbox> {
        &self.door.inbox
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.door.grants.end(&self.terms.session, Scope::Session);
        if let Some(scratch) = self.scratch.get() {
            // What a command put in its temporary folder is the person's to keep, except in a read-only session.
            if self.was_always_read_only {
                crate::paths::discard(scratch);
            } else {
                _ = std::fs::remove_dir(scratch);
            }
        }
    }
}
