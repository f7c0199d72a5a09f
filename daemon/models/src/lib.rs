//! Models behind one [`Backend`] trait, and pulling them. This crate plans and makes pulls, but never asks anyone.

mod bash_block;
mod completions;
mod http;
mod local;
mod name;
pub mod pull;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use bash_block::BashBlock;
pub use local::Library;
pub use name::{ModelName, Repository};
use wisp_store::Home;
use wisp_store::config::{self, Capability, Config};
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt};
use wisp_types::report::{ListedModel, LoadedModel};
use wisp_types::{Failure, FailureKind};

/// What a server's model is taken to have until the config says otherwise.
const ASSUMED_WINDOW: u32 = 8192;

/// Takes each piece of a reply as it comes.
pub type Report<'a> = &'a mut (dyn FnMut(Piece) + Send);

#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    /// May have to load the model.
    async fn capabilities(&self) -> Result<Capabilities, ModelError>;

    /// Dropping the future cancels the call.
    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError>;
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    #[error("the conversation does not fit the model's window ({0}); start a new one, or raise contextLength")]
    Overflow(String),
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
    /// `BACKEND:NAME`.
    pub name: String,
    pub backend: Arc<dyn Backend>,
    /// The server's address, when it is not on this machine.
    pub remote: Option<String>,
}

pub struct Models {
    pub library: Library,
    engines: Arc<local::Engines>,
    engine_program: PathBuf,
}

impl Models {
    pub fn new(home: &Home, engine_program: PathBuf) -> Self {
        Self {
            library: Library::new(home),
            engines: Arc::new(local::Engines::new(engine_program.clone())),
            engine_program,
        }
    }

    pub fn loaded(&self) -> Vec<LoadedModel> {
        self.engines.loaded()
    }

    /// `system` is the configured model, or else the best one that has been pulled.
    fn named(&self, name: &str, config: &Config) -> Result<ModelName, Failure> {
        let name = if name == "system" { &config.model } else { name };
        if name != "system" {
            return name.parse().map_err(Failure::usage);
        }
        let best = self.library.installed().into_iter().min_by_key(|model| pull::rank(&model.repository));
        let message = "there is no model yet. Run `wisp models pull` to get the best one for this machine; it asks \
            before it downloads";
        best.map(|model| ModelName::Local(model.repository)).ok_or_else(|| Failure::new(FailureKind::NoModel, message))
    }

    /// `key` is the caller's `WISP_OPENAI_API_KEY`. Nothing is loaded or contacted yet.
    pub fn resolve(&self, name: &str, config: &Config, key: Option<&str>) -> Result<Model, Failure> {
        let name = self.named(name, config)?;
        let (settings, short) = match &name {
            ModelName::OpenAi(model) => (&config.openai, model.clone()),
            ModelName::Local(repository) => (&config.local, repository.id.clone()),
            ModelName::File(path) => (&config.local, path.display().to_string()),
        };
        if !settings.enabled {
            return Err(Failure::usage(format!("{name} cannot be used, because {}.enabled is false", name.backend())));
        }
        let own = settings.models.get(&short);
        let window = own.and_then(|model| model.context_length).or(settings.context_length);
        let keep_warm =
            Duration::try_from_secs_f64(config.models.keep_warm_minutes.max(0.0) * 60.0).unwrap_or(Duration::MAX);
        let local = |path| {
            Arc::new(local::Local {
                engines: Arc::clone(&self.engines),
                key: local::Key { name: name.to_string(), path, window },
                keep_warm,
            })
        };
        let (backend, remote): (Arc<dyn Backend>, _) = match &name {
            ModelName::File(path) if path.is_file() => (local(path.clone()), None),
            ModelName::File(path) => {
                return Err(Failure::usage(format!("there is no model file at {}", path.display())));
            }
            ModelName::Local(repository) => {
                let missing =
                    || Failure::usage(format!("{name} is not on this machine; run `wisp models pull {repository}`"));
                (local(self.library.find(repository).ok_or_else(missing)?), None)
            }
            ModelName::OpenAi(model) => {
                let capabilities = Capabilities {
                    tool_calling: own.is_none_or(calls_tools),
                    window: window.unwrap_or(ASSUMED_WINDOW),
                };
                let server = completions::Server::new(model, settings, key, capabilities)?;
                let remote = server.remote();
                (Arc::new(server), remote)
            }
        };
        Ok(Model { name: name.to_string(), backend, remote })
    }

    /// Those that have been pulled, and the default if it is another.
    pub fn list(&self, config: &Config) -> Vec<ListedModel> {
        let default = self.named("system", config).ok();
        let default_file = match &default {
            Some(ModelName::Local(repository)) => self.library.find(repository),
            _ => None,
        };
        let listed = |model: local::Installed| ListedModel {
            default: default_file.as_ref() == Some(&model.path),
            name: ModelName::Local(model.repository).to_string(),
            bytes: Some(model.bytes),
        };
        let other = default.filter(|_| default_file.is_none()).map(|name| ListedModel {
            name: name.to_string(),
            bytes: None,
            default: true,
        });
        other.into_iter().chain(self.library.installed().into_iter().map(listed)).collect()
    }
}

fn calls_tools(model: &config::Model) -> bool {
    model.capabilities.as_ref().is_none_or(|capabilities| capabilities.contains(&Capability::ToolCalling))
}
