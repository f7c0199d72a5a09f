//! Models behind one [`Backend`] trait, and pulling them. This crate plans and makes pulls, but never asks anyone.

mod bash_block;
mod catalog;
mod http;
pub mod keychain;
mod local;
mod mend;
mod name;
pub mod probe;
pub mod pull;
mod server;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use bash_block::{BashBlock, files_note};
use keychain::Keychain;
pub use local::Library;
use mend::Mended;
pub use name::{ModelName, Repository};
use parking_lot::Mutex;
use server::{Endpoint, Server};
use wisp_store::Home;
use wisp_store::config::{self, Capability, Config, Price, Runtime};
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt, Think};
use wisp_types::report::LoadedModel;
use wisp_types::{Failure, FailureKind};

/// Takes each piece of a reply as it comes.
pub type Report<'a> = &'a mut (dyn FnMut(Piece) + Send);

#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// Does what has to come before the first call, and says what it is doing.
    async fn prepare(&self, _: Report<'_>) -> Result<(), ModelError> {
        Ok(())
    }

    /// May have to load the model.
    async fn capabilities(&self) -> Result<Capabilities, ModelError>;

    /// The prompt as the model really gets it.
    fn as_sent(&self, prompt: Prompt) -> Prompt {
        prompt
    }

    /// Dropping the future cancels the call.
    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError>;
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("the conversation does not fit the model's window ({0}); send less, or raise contextLength")]
    Overflow(String),
    #[error("the model kept repeating itself")]
    Repeating,
    /// The request itself is at fault, so trying again would not help.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Failed(String),
}

impl From<ModelError> for Failure {
    fn from(error: ModelError) -> Self {
        Self::runtime(error)
    }
}

/// A model that a session can use.
#[derive(Clone)]
pub struct Model {
    pub name: ModelName,
    pub backend: Arc<dyn Backend>,
    /// Where its prompts go, when that is not this machine.
    pub remote: Option<String>,
    pub think: Option<Think>,
    pub price: Option<Price>,
}

/// What a caller's own context says about a model's name and key.
pub trait Whereabouts: Sync {
    fn path(&self, written: &str) -> PathBuf;

    fn variable(&self, name: &str) -> Option<&str>;
}

/// What the config says of one model, over what its backend finds.
#[derive(Debug, Clone, Copy, Default)]
struct Declared {
    window: Option<u32>,
    tool_calling: Option<bool>,
}

impl Declared {
    fn of(name: &ModelName, config: &Config) -> Self {
        let own = own_settings(name, config);
        Self {
            window: own.and_then(|it| it.context_length).or(config.backend(name.runtime()).context_length),
            tool_calling: own.and_then(|it| it.capabilities.as_ref()).map(|it| it.contains(&Capability::ToolCalling)),
        }
    }
}

fn own_settings<'a>(name: &ModelName, config: &'a Config) -> Option<&'a config::Model> {
    let (models, key) = (&config.backend(name.runtime()).models, name.key());
    let other_spelling =
        || models.get(&key.strip_suffix(":latest").map_or_else(|| format!("{key}:latest"), String::from));
    models.get(&key).or_else(other_spelling)
}

pub fn is_disabled(name: &ModelName, config: &Config) -> bool {
    config.models.disabled.iter().any(|text| ModelName::parse(text, |path| path.into()).is_ok_and(|it| it.covers(name)))
}

pub struct Models {
    pub library: Library,
    pub keychain: Keychain,
    engines: Arc<local::Engines>,
    /// The models whose replies have been seen to start as thinking, with no tag to say so.
    untagged: Mutex<HashMap<String, Arc<AtomicBool>>>,
}

impl Models {
    pub fn new(home: &Home, engine_program: PathBuf, keychain: Keychain) -> Self {
        Self {
            library: Library::new(home),
            engines: Arc::new(local::Engines::new(engine_program, home.engine_cache())),
            keychain,
            untagged: Mutex::default(),
        }
    }

    pub fn loaded(&self) -> Vec<LoadedModel> {
        self.engines.loaded()
    }

    /// The engine may drop what it has read of this thread.
    pub fn release(&self, thread: &str) {
        self.engines.release(thread);
    }

    /// `system` is the configured model, or else the best one that has been pulled. A pulled model's name is completed.
    pub fn named(&self, name: &str, config: &Config, caller: &dyn Whereabouts) -> Result<ModelName, Failure> {
        let name = if name == "system" { &config.model } else { name };
        let installed = self.library.installed().into_iter().map(|model| model.repository);
        if name != "system" {
            let name = ModelName::parse(name, |path| caller.path(path)).map_err(Failure::usage)?;
            return Ok(installed
                .map(ModelName::Local)
                .filter(|it| name.covers(it))
                .min_by_key(|it| is_disabled(it, config))
                .unwrap_or(name));
        }
        let usable = installed.filter(|it| config.local.enabled && !is_disabled(&ModelName::Local(it.clone()), config));
        let message = "there is no model yet. Run `wisp models pull` to get the best one for this machine; it asks before it downloads";
        usable.min_by_key(pull::rank).map(ModelName::Local).ok_or_else(|| Failure::new(FailureKind::NoModel, message))
    }

    /// Nothing is loaded or contacted yet.
    pub fn resolve(&self, name: &str, config: &Config, caller: &dyn Whereabouts) -> Result<Model, Failure> {
        let name = self.named(name, config, caller)?;
        if is_disabled(&name, config) {
            return Err(Failure::usage(format!("{name} is disabled; run `wisp models enable {name}`")));
        }
        self.open(Declared::of(&name, config), name, config, caller)
    }

    /// As [`Self::resolve`], but to be tried with tools whatever an earlier check found, and even if it is disabled.
    pub fn resolve_for_check(
        &self,
        name: ModelName,
        config: &Config,
        caller: &dyn Whereabouts,
    ) -> Result<Model, Failure> {
        self.open(Declared { tool_calling: None, ..Declared::of(&name, config) }, name, config, caller)
    }

    fn open(
        &self,
        declared: Declared,
        name: ModelName,
        config: &Config,
        caller: &dyn Whereabouts,
    ) -> Result<Model, Failure> {
        let (runtime, own) = (name.runtime(), own_settings(&name, config));
        if !config.backend(runtime).enabled {
            return Err(Failure::usage(format!("{name} cannot be used, because {runtime}.enabled is false")));
        }
        let (backend, remote): (Arc<dyn Backend>, _) = if let ModelName::Served(_, model) = &name {
            let endpoint = self.endpoint(runtime, config, caller)?;
            let remote = endpoint.remote().or(name.is_cloud().then(|| "Ollama's cloud".into()));
            (
                Arc::new(Mended::wary(
                    Server::new(endpoint, model, declared),
                    Arc::clone(self.untagged.lock().entry(name.to_string()).or_default()),
                )),
                remote,
            )
        } else {
            let keep_warm =
                Duration::try_from_secs_f64(config.models.keep_warm_minutes.max(0.0) * 60.0).unwrap_or(Duration::MAX);
            let (source, engines) = (self.library.source(&name)?, Arc::clone(&self.engines));
            (Arc::new(Mended::new(local::Local { engines, name: name.to_string(), source, declared, keep_warm })), None)
        };
        let think = own.and_then(|it| it.think).or(config.backend(runtime).think);
        Ok(Model { name, backend, remote, think, price: own.and_then(|it| it.price.clone()) })
    }

    fn endpoint(&self, runtime: Runtime, config: &Config, caller: &dyn Whereabouts) -> Result<Endpoint, Failure> {
        Endpoint::new(runtime, config.backend(runtime), caller.variable(&runtime.key_variable()), &self.keychain)
    }

    /// Puts a server's key in the keychain, or with none takes it out.
    pub async fn store_key(&self, runtime: Runtime, config: &Config, key: Option<String>) -> Result<(), Failure> {
        let account = Endpoint::new(runtime, config.backend(runtime), None, &self.keychain)?.account();
        self.keychain.store(account, key).await.map_err(Failure::runtime)
    }
}
