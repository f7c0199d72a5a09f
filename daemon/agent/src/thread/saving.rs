//! A thread's way into the store, step by step and behind the turn's back, and out again.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::JoinHandle;
use wisp_store::threads::{Progress, Threads};
use wisp_types::Failure;
use wisp_types::thread::About;

use super::{Slot, Thread};
use crate::Services;

/// The save that is under way. One that fails hands on what it had, for the next to try again.
#[derive(Default)]
pub struct Saving(Option<JoinHandle<Result<(), Unsaved>>>);

type Unsaved = (Failure, Box<Progress>);

/// The store blocks.
pub async fn on_store<T: Send + 'static>(
    services: &Arc<Services>,
    work: impl FnOnce(&Threads) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let services = Arc::clone(services);
    tokio::task::spawn_blocking(move || work(&services.threads)).await.map_err(Failure::runtime)?
}

impl Thread {
    /// It is not stored until it has something in it.
    pub fn new(about: About, threads: &Threads) -> Result<Self, Failure> {
        Ok(Self { _hold: Some(threads.hold(&about.id)?), about, ..Self::default() })
    }

    pub fn resume(about: About, threads: &Threads) -> Result<Self, Failure> {
        threads.await_release(&about.id);
        let mut thread = Self::new(about, threads)?;
        // It may have gone on, or gone, before it was held.
        thread.about = threads.find(&thread.about.id, None)?;
        thread.state = threads.state(&thread.about.id)?;
        let wanted = std::mem::take(&mut thread.state.window);
        let entries =
            threads.entries(&thread.about.id, wanted.first().map_or(u64::MAX, |(number, _)| *number), usize::MAX)?;
        let slot = |entry: wisp_types::thread::Entry| {
            let index = wanted.binary_search_by_key(&entry.number, |(number, _)| *number).ok()?;
            Some(Slot { entry, stand_in: wanted[index].1.clone() })
        };
        thread.window = entries.into_iter().filter_map(slot).collect();
        thread.abandon_turn();
        Ok(thread)
    }

    /// Starts saving what has changed, after any save before it.
    pub fn save(&mut self, services: &Arc<Services>) {
        if self.about.entries == 0 && self.about.name.is_none() && self.new_files.is_empty() {
            return;
        }
        self.about.updated = Timestamp::now();
        let window = self.window.iter().map(|slot| (slot.entry.number, slot.stand_in.clone())).collect();
        let (about, state) = (self.about.clone(), wisp_types::thread::State { window, ..self.state.clone() });
        let mut progress = Box::new(Progress {
            about,
            state,
            entries: std::mem::take(&mut self.unsaved),
            files: std::mem::take(&mut self.new_files),
        });
        let (earlier, services) = (self.saving.0.take(), Arc::clone(services));
        self.saving.0 = Some(tokio::spawn(async move {
            if let Some(earlier) = earlier
                && let Ok(Err((_, unsaved))) = earlier.await
            {
                progress.entries.extend(unsaved.entries);
                progress.files.extend(unsaved.files);
            }
            tokio::task::block_in_place(|| services.threads.save(&progress)).map_err(|failure| (failure, progress))
        }));
    }

    /// Returns once all of it is on the disk.
    pub async fn flush(&mut self, services: &Arc<Services>) -> Result<(), Failure> {
        self.save(services);
        let Some(saving) = self.saving.0.take() else { return Ok(()) };
        saving.await.map_err(Failure::runtime)?.map_err(|(failure, unsaved)| {
            (self.unsaved, self.new_files) = (unsaved.entries, unsaved.files);
            failure
        })
    }
}
