//! Threads, in sled. Each entry is written once, so saving a turn costs the same however long its thread is.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, MappedMutexGuard, Mutex, MutexGuard};
use wisp_types::Failure;
use wisp_types::thread::{About, Entry, State, check_name};

use crate::Home;
use crate::database::{Change, Database, json_values};

pub struct Threads {
    home: Home,
    database: Database,
    /// Read from sled when first needed.
    known: Mutex<Option<BTreeMap<String, About>>>,
    in_use: Arc<InUse>,
}

#[derive(Default)]
struct InUse {
    ids: Mutex<HashSet<String>>,
    freed: Condvar,
}

/// A session whose client has just been killed takes a moment to stop its command and end.
const RELEASE_PATIENCE: Duration = Duration::from_secs(3);

/// While this lasts, no other session can have the thread, and it cannot be deleted.
pub struct Hold(Arc<InUse>, String);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.ids.lock().remove(&self.1);
        self.0.freed.notify_all();
    }
}

/// What has changed in a thread since it was last saved.
pub struct Progress {
    pub about: About,
    pub state: State,
    pub entries: Vec<Entry>,
    /// Files in wisp's home that are the thread's, and go with it.
    pub files: Vec<PathBuf>,
}

fn entry_key(thread: &str, number: u64) -> String {
    format!("thread/{thread}/entry/{number:012}")
}

impl Threads {
    pub fn new(home: &Home) -> Self {
        let database = Database::new(home, "threads", "threads-1");
        Self { home: home.clone(), database, known: Mutex::default(), in_use: Arc::default() }
    }

    fn failure(&self, error: &io::Error) -> Failure {
        let path = self.database.path().display();
        Failure::runtime(format!(
            "{path} cannot be used ({error}); make room on its disk, or if it is damaged move it away"
        ))
    }

    fn known(&self) -> Result<MappedMutexGuard<'_, BTreeMap<String, About>>, Failure> {
        let mut known = self.known.lock();
        if known.is_none() {
            let all: Vec<About> = self.database.scan_json("about/").map_err(|error| self.failure(&error))?;
            *known = Some(all.into_iter().map(|about| (about.id.clone(), about)).collect());
        }
        Ok(MutexGuard::map(known, Option::get_or_insert_default))
    }

    /// The most recent first.
    pub fn list(&self) -> Result<Vec<About>, Failure> {
        let mut all: Vec<_> = self.known()?.values().cloned().collect();
        all.sort_by_key(|about| std::cmp::Reverse(about.updated));
        Ok(all)
    }

    /// By its name, its id or the start of that. With a folder, `last` is the latest that the person used there.
    pub fn find(&self, name: &str, folder: Option<&Path>) -> Result<About, Failure> {
        check_name(name).map_err(Failure::usage)?;
        let all = self.list()?;
        let named = all.iter().find(|about| about.name.as_deref() == Some(name) || about.id == name);
        let latest = || {
            all.iter().find(|about| {
                name == "last" && about.entry_point != "mcp" && folder.is_none_or(|folder| about.directory == folder)
            })
        };
        let by_id = || match all.iter().filter(|about| about.id.starts_with(name)).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            _ => None,
        };
        named
            .or_else(latest)
            .or_else(by_id)
            .cloned()
            .ok_or_else(|| Failure::runtime(format!("there is no thread `{name}`; `wisp threads` lists them")))
    }

    /// Blocks for a little, if another session has it.
    pub fn await_release(&self, id: &str) {
        self.in_use.freed.wait_while_for(&mut self.in_use.ids.lock(), |ids| ids.contains(id), RELEASE_PATIENCE);
    }

    pub fn hold(&self, id: &str) -> Result<Hold, Failure> {
        let is_free = self.in_use.ids.lock().insert(id.into());
        is_free
            .then(|| Hold(Arc::clone(&self.in_use), id.into()))
            .ok_or_else(|| Failure::runtime(format!("thread {id} is open in another session; end that one first")))
    }

    pub fn state(&self, id: &str) -> Result<State, Failure> {
        Ok(self
            .database
            .scan_json(format!("thread/{id}/state"))
            .map_err(|error| self.failure(&error))?
            .pop()
            .unwrap_or_default())
    }

    /// At most `most`, from the one with this number on.
    pub fn entries(&self, id: &str, from: u64, most: usize) -> Result<Vec<Entry>, Failure> {
        let pairs = self.database.scan_from(format!("thread/{id}/entry/").into(), entry_key(id, from).into(), most);
        pairs.and_then(json_values).map_err(|error| self.failure(&error))
    }

    pub fn files(&self, id: &str) -> Result<Vec<PathBuf>, Failure> {
        let below: Vec<PathBuf> =
            self.database.scan_json(format!("thread/{id}/file/")).map_err(|error| self.failure(&error))?;
        Ok(below.into_iter().map(|path| self.home.path().join(path)).collect())
    }

    pub fn save(&self, Progress { about, state, entries, files }: &Progress) -> Result<(), Failure> {
        let id = &about.id;
        let files = files.iter().filter_map(|path| path.strip_prefix(self.home.path()).ok());
        let changes =
            [Change::put_json(format!("about/{id}/"), about), Change::put_json(format!("thread/{id}/state"), state)]
                .into_iter()
                .chain(entries.iter().map(|entry| Change::put_json(entry_key(id, entry.number), entry)))
                .chain(files.map(|path| Change::put_json(format!("thread/{id}/file/{}", path.display()), &path)));
        changes
            .collect::<io::Result<_>>()
            .and_then(|changes| self.database.apply(changes))
            .map_err(|error| self.failure(&error))?;
        self.known()?.insert(id.clone(), about.clone());
        Ok(())
    }

    /// With its kept outputs and saved contexts.
    pub fn delete(&self, id: &str) -> Result<(), Failure> {
        let _hold = self.hold(id)?;
        for file in self.files(id)? {
            _ = std::fs::remove_file(&file).map(|()| file.parent().map(std::fs::remove_dir));
        }
        let changes = [format!("about/{id}/"), format!("thread/{id}/")].map(|prefix| Change::Remove(prefix.into()));
        self.database.apply(changes.into()).map_err(|error| self.failure(&error))?;
        self.known()?.remove(id);
        Ok(())
    }

    /// The unnamed threads of an entry point beyond its `most` latest. One-shots so never push a chat out.
    pub fn surplus(&self, entry_point: &str, most: usize) -> Result<Vec<About>, Failure> {
        Ok(self
            .list()?
            .into_iter()
            .filter(|about| about.name.is_none() && about.entry_point == entry_point)
            .skip(most)
            .collect())
    }
}
