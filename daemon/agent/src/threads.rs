//! Naming and deleting threads, and clearing out what has grown old.

use std::fs;
use std::time::{Duration, Instant, SystemTime};

use wisp_types::Failure;
use wisp_types::event::ThreadDeleted;
use wisp_types::thread::{About, check_name};

use crate::Services;

const DAY: Duration = Duration::from_secs(86_400);

impl Services {
    pub(crate) fn name_thread(&self, about: &mut About, name: &str) -> Result<(), Failure> {
        check_name(name).map_err(Failure::usage)?;
        if name == "last"
            || self
                .threads
                .list()?
                .iter()
                .any(|other| other.id != about.id && (other.name.as_deref() == Some(name) || other.id == name))
        {
            return Err(Failure::usage(format!(
                "`{name}` is taken; choose another name, or go on with that thread by --resume"
            )));
        }
        about.name = Some(name.into());
        Ok(())
    }

    /// What the engine has saved holds instructions and facts, and is only a cache, so it goes when any of those do.
    pub fn clear_engine_cache(&self) {
        let files = fs::read_dir(self.door.home.engine_cache()).into_iter().flatten().flatten();
        files.for_each(|file| _ = fs::remove_file(file.path()));
    }

    pub fn delete_thread(&self, name: &str) -> Result<About, Failure> {
        let about = self.threads.find(name, None)?;
        self.threads.delete(&about.id)?;
        self.models.release(&about.id);
        self.clear_engine_cache();
        self.recorder.record(ThreadDeleted { thread: about.id.clone(), by: "person".into() });
        Ok(about)
    }

    /// For when a session has added to a thread.
    pub(crate) fn tidy(&self, About { id, entry_point, .. }: &About, is_closed: bool) {
        if is_closed && self.threads.delete(id).is_ok() {
            self.clear_engine_cache();
            self.recorder.record(ThreadDeleted { thread: id.clone(), by: "close_thread".into() });
        }
        let Ok(settings) = self.settings() else { return };
        let (inbox, surplus) =
            (&self.door.inbox, self.threads.surplus(entry_point, settings.config.max_threads.max(1)));
        let is_awaited = |id: &String| {
            inbox.pending().iter().any(|request| request.thread == *id) || !inbox.late_replies(id).is_empty()
        };
        for About { id, .. } in surplus.unwrap_or_default().into_iter().filter(|about| !is_awaited(&about.id)) {
            if self.threads.delete(&id).is_ok() {
                self.recorder.record(ThreadDeleted { thread: id, by: "maxThreads".into() });
            }
        }
        self.sweep_output();
    }

    /// Deletes kept output that has not been used for `context.outputDays`. It looks once a day at most.
    pub fn sweep_output(&self) {
        let (Ok(settings), mut swept) = (self.settings(), self.swept.lock()) else { return };
        if swept.is_some_and(|at| at.elapsed() < DAY) {
            return;
        }
        *swept = Some(Instant::now());
        let is_old =
            |since: SystemTime| since.elapsed().is_ok_and(|age| age > DAY * settings.config.context.output_days);
        for session in fs::read_dir(self.door.home.output()).into_iter().flatten().flatten() {
            if session.metadata().and_then(|folder| folder.modified()).is_ok_and(is_old) {
                _ = fs::remove_dir_all(session.path());
            }
        }
    }
}
