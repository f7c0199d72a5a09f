//! `local:` models, which stay warm in their worker between clients.

mod library;
mod worker;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use library::Library;
use library::Source;
use parking_lot::Mutex;
use tokio::sync::mpsc::WeakUnboundedSender;
use tokio::sync::{MappedMutexGuard, MutexGuard};
use tokio::task::AbortHandle;
use wisp_store::create_private_folder;
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt};
use wisp_types::engine::{IMPORT_DRAFTS, Order};
use wisp_types::pull::Quantisation;
use wisp_types::report::LoadedModel;
use worker::Worker;

use crate::pull::check_room;
use crate::{Backend, Declared, ModelError, Report};

/// What a worker was started with.
#[derive(Debug, Clone, PartialEq)]
struct Key {
    name: String,
    path: PathBuf,
    window: Option<u32>,
    /// The file may be replaced while a worker has the old one loaded.
    modified: Option<SystemTime>,
}

/// One model is loaded at a time, since a second rarely fits beside it. Calls take turns in the order that they came.
pub struct Engines {
    program: PathBuf,
    cache: PathBuf,
    worker: tokio::sync::Mutex<Option<(Key, Worker)>>,
    /// For `wisp status` and for a session that is ending, which must not wait for a turn.
    loaded: Mutex<Option<(LoadedModel, WeakUnboundedSender<Order>)>>,
    unloading: Mutex<Option<AbortHandle>>,
    importing: tokio::sync::Mutex<()>,
}

impl Engines {
    pub fn new(program: PathBuf, cache: PathBuf) -> Self {
        let (worker, importing) = Default::default();
        Self { program, cache, worker, loaded: Mutex::default(), unloading: Mutex::default(), importing }
    }

    pub fn release(&self, thread: &str) {
        if let Some(orders) = self.loaded.lock().as_ref().and_then(|(_, orders)| orders.upgrade()) {
            _ = orders.send(Order::Forget(thread.into()));
        }
    }

    /// Converts a folder of safetensors. It leaves the whole file or none.
    pub async fn import(&self, weights: &Path, file: &Path, quantisation: &str) -> Result<(), String> {
        let sizes = weights.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let bytes: u64 = sizes
            .filter(|path| path.extension().is_some_and(|it| it == "safetensors"))
            .filter_map(|path| Some(path.metadata().ok()?.len()))
            .sum();
        // For a while there is an unquantised copy beside the result.
        check_room(file, bytes / 2 * 3)?;
        let (_turn, drafts) = (self.importing.lock().await, Drafts(file));
        let output =
            worker::command(&self.program).arg("import").arg(weights).arg(drafts.0).arg(quantisation).output().await;
        match output.map_err(|error| format!("{} cannot be started ({error})", self.program.display()))? {
            output if output.status.success() => Ok(()),
            output => Err(String::from_utf8_lossy(&output.stderr)
                .lines()
                .last()
                .map_or_else(|| format!("the import ended with {}", output.status), String::from)),
        }
    }

    pub fn loaded(&self) -> Vec<LoadedModel> {
        if self.worker.try_lock().is_ok_and(|mut slot| slot.as_mut().is_none_or(|(_, worker)| !worker.is_alive())) {
            return Vec::new();
        }
        self.loaded.lock().iter().map(|(model, _)| model.clone()).collect()
    }
}

/// Removes what an import that was stopped leaves beside its output.
struct Drafts<'a>(&'a Path);

impl Drop for Drafts<'_> {
    fn drop(&mut self) {
        IMPORT_DRAFTS.iter().for_each(|extension| _ = std::fs::remove_file(self.0.with_added_extension(extension)));
    }
}

pub struct Local {
    pub engines: Arc<Engines>,
    pub name: String,
    pub source: Source,
    pub declared: Declared,
    pub keep_warm: Duration,
}

/// A turn with the worker. Giving it up starts the countdown to unloading.
struct Lease<'a> {
    worker: MappedMutexGuard<'a, Worker>,
    model: &'a Local,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let (engines, keep_warm) = (Arc::clone(&self.model.engines), self.model.keep_warm);
        let countdown = tokio::spawn(async move {
            // Never at once, or a turn would load the model again for each of its calls.
            tokio::time::sleep(keep_warm.max(Duration::from_secs(1))).await;
            *engines.worker.lock().await = None;
        });
        if let Some(earlier) = self.model.engines.unloading.lock().replace(countdown.abort_handle()) {
            earlier.abort();
        }
    }
}

impl Local {
    async fn import_if_needed(&self, report: Report<'_>) -> Result<(), String> {
        let Source { file, weights: Some(weights) } = &self.source else { return Ok(()) };
        let Some(folder) = file.parent().filter(|_| !file.exists()) else { return Ok(()) };
        report(Piece::Note("converting the model's weights, which is done once and takes a minute or two".into()));
        _ = std::fs::remove_dir_all(folder);
        create_private_folder(folder).map_err(|error| error.to_string())?;
        self.engines.import(weights, file, Quantisation::Q4Medium.name()).await
    }

    async fn lease(&self, report: Report<'_>) -> Result<Lease<'_>, ModelError> {
        let mut slot = match self.engines.worker.try_lock() {
            Ok(slot) => slot,
            Err(_) => {
                report(Piece::Activity("waiting for another session's turn with the model".into()));
                self.engines.worker.lock().await
            }
        };
        self.import_if_needed(report)
            .await
            .map_err(|problem| ModelError::Failed(format!("{} cannot be imported: {problem}", self.name)))?;
        let (path, modified) =
            (self.source.file.clone(), self.source.file.metadata().and_then(|file| file.modified()).ok());
        let wanted = Key { name: self.name.clone(), path, window: self.declared.window, modified };
        let reusable = slot.take().and_then(|(key, mut worker)| (key == wanted && worker.is_alive()).then_some(worker));
        let worker = reusable.map_or_else(|| Worker::start(&self.engines, &wanted), Ok)?;
        *self.engines.loaded.lock() =
            worker.pid().map(|pid| (LoadedModel { name: self.name.clone(), pid }, worker.orders()));
        if !worker.is_loaded() {
            report(Piece::Activity("loading the model".into()));
        }
        Ok(Lease { worker: MutexGuard::map(slot, |slot| &mut slot.insert((wanted, worker)).1), model: self })
    }
}

#[async_trait::async_trait]
impl Backend for Local {
    async fn prepare(&self, report: Report<'_>) -> Result<(), ModelError> {
        self.lease(report).await?.worker.capabilities().await.map(drop)
    }

    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        let found = self.lease(&mut drop).await?.worker.capabilities().await?;
        Ok(Capabilities { tool_calling: found.tool_calling && self.declared.tool_calling != Some(false), ..found })
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        self.lease(report).await?.worker.complete(prompt, report).await
    }
}
