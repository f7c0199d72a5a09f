//! `local:` models, which stay warm in their worker between clients.

mod library;
pub mod worker;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use library::{Installed, Library};
use parking_lot::Mutex;
use tokio::sync::{MappedMutexGuard, MutexGuard};
use tokio::task::AbortHandle;
use wisp_types::chat::{Capabilities, Completion, Piece, Prompt};
use wisp_types::report::LoadedModel;
use worker::Worker;

use crate::{Backend, ModelError, Report};

/// What a worker was started with.
#[derive(Debug, Clone)]
pub struct Key {
    pub name: String,
    pub path: PathBuf,
    pub window: Option<u32>,
}

/// One model is loaded at a time, since a second rarely fits beside it. Calls take turns in the order that they came.
pub struct Engines {
    program: PathBuf,
    worker: tokio::sync::Mutex<Option<(Key, Worker)>>,
    /// For `wisp status`, which must not wait for a turn.
    loaded: Mutex<Option<LoadedModel>>,
    unloading: Mutex<Option<AbortHandle>>,
}

impl Engines {
    pub fn new(program: PathBuf) -> Self {
        Self { program, worker: tokio::sync::Mutex::default(), loaded: Mutex::default(), unloading: Mutex::default() }
    }

    pub fn loaded(&self) -> Vec<LoadedModel> {
        if self.worker.try_lock().is_ok_and(|mut slot| slot.as_mut().is_none_or(|(_, worker)| !worker.is_alive())) {
            return Vec::new();
        }
        self.loaded.lock().iter().cloned().collect()
    }
}

pub struct Local {
    pub engines: Arc<Engines>,
    pub key: Key,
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
            if let Ok(mut idle) = engines.worker.try_lock() {
                *idle = None;
            }
        });
        self.model.engines.unloading.lock().replace(countdown.abort_handle()).inspect(|earlier| earlier.abort());
    }
}

impl Local {
    async fn lease(&self, report: Report<'_>) -> Result<Lease<'_>, ModelError> {
        let mut slot = match self.engines.worker.try_lock() {
            Ok(slot) => slot,
            Err(_) => {
                report(Piece::Activity("waiting for the model".into()));
                self.engines.worker.lock().await
            }
        };
        let reusable = slot.take().and_then(|(key, mut worker)| {
            (key.path == self.key.path && key.window == self.key.window && worker.is_alive()).then_some(worker)
        });
        let worker = reusable.map_or_else(|| Worker::start(&self.engines.program, &self.key), Ok)?;
        *self.engines.loaded.lock() = worker.pid().map(|pid| LoadedModel { name: self.key.name.clone(), pid });
        if !worker.is_loaded() {
            report(Piece::Activity("loading the model".into()));
        }
        Ok(Lease { worker: MutexGuard::map(slot, |slot| &mut slot.insert((self.key.clone(), worker)).1), model: self })
    }
}

#[async_trait::async_trait]
impl Backend for Local {
    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        self.lease(&mut drop).await?.worker.capabilities().await
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        self.lease(report).await?.worker.complete(prompt, report).await
    }
}
