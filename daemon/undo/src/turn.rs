//! Following one turn. The project is looked over before and after each of its actions, so that what the person does
//! in between is not taken for the turn's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
use std::{fs, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use wisp_types::changes::Changes;
use wisp_types::id;

use crate::authorship::Claim;
use crate::objects::{Digest, decode, encode, listing};
use crate::records::{Author, Change, Doubt, Head, Record};
use crate::scan::Purpose;
use crate::tree::{Difference, Node, differences};
use crate::{Checkpoints, Project, Unwatched, Watcher, patch};

/// How many of a project's turns are kept.
const MAX_TURNS: usize = 200;
/// How many paths a turn's event names.
const MAX_LISTED: usize = 64;

/// What is on the disk while an action runs, so that the next daemon can work out what it changed.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    project: Project,
    author: Author,
    number: Option<u64>,
    pub before: Digest,
}

pub struct Turn {
    checkpoints: Arc<Checkpoints>,
    project: Project,
    author: Author,
    /// From its first change on.
    record: Option<Record>,
    /// The action that is under way: its id, and what it started from.
    action: Option<(String, Node)>,
}

impl Turn {
    pub fn new(checkpoints: &Arc<Checkpoints>, project: Project, author: Author) -> Self {
        Self { checkpoints: Arc::clone(checkpoints), project, author, record: None, action: None }
    }

    /// Takes the checkpoint.
    pub fn begin_action(&mut self, claim: Claim, watcher: &dyn Watcher) -> io::Result<()> {
        self.abandon_action();
        let (store, id) = (&*self.checkpoints, id::random(12));
        let _unswept = store.sweeping.read();
        let before = store.scan(&self.project, Purpose::Checkpoint, None, watcher)?;
        store.floor.lock().enter(&id, &self.project.root, claim);
        let (path, digest) = (store.unfinished().join(&id), before.folder().map(|it| it.digest).unwrap_or_default());
        self.action = Some((id, before));
        let number = self.record.as_ref().map(|record| record.head.number);
        let bytes =
            encode(&Unfinished { project: self.project.clone(), author: self.author.clone(), number, before: digest })?;
        store.objects.publish(|draft| io::Write::write_all(draft, &bytes).map(|()| path))
    }

    pub fn end_action(&mut self, watcher: &dyn Watcher) -> io::Result<()> {
        let Some((id, before)) = self.action.clone() else { return Ok(()) };
        let store = Arc::clone(&self.checkpoints);
        let _unswept = store.sweeping.read();
        // If this fails, what is on the disk stays there for another try.
        let after = store.scan(&self.project, Purpose::Aftermath, Some(&before), watcher);
        let seen = after.as_ref().map(|after| differences(&before, after)).unwrap_or_default();
        let _recovering = store.recovering.read();
        let own = store.floor.lock().leave(&id, seen);
        self.action = None;
        after.and_then(|_| self.add(own))?;
        fs::remove_file(store.unfinished().join(id)).or(Ok(()))
    }

    /// For one that never started.
    fn abandon_action(&mut self) {
        if let Some((id, _)) = self.action.take() {
            _ = fs::remove_file(self.checkpoints.unfinished().join(&id));
            self.checkpoints.floor.lock().leave(&id, Vec::new());
        }
    }

    fn add(&mut self, own: Vec<(Difference, Option<Doubt>)>) -> io::Result<()> {
        if own.is_empty() {
            return Ok(());
        }
        let store = Arc::clone(&self.checkpoints);
        let mut record = self.record.take().unwrap_or_else(|| self.new_record());
        let mut changes: BTreeMap<PathBuf, _> = record.changes.drain(..).map(|it| (it.path.clone(), it)).collect();
        let began = Instant::now();
        for ((path, before, after), doubt) in own {
            // If someone else has changed it between two actions, theirs is the version to go back to.
            let earlier = changes.remove(&path).filter(|earlier| earlier.after == before);
            let (before, doubt) = earlier.map_or((before, doubt), |earlier| (earlier.before, earlier.doubt.or(doubt)));
            if before != after || after.as_ref().is_some_and(|state| state.gap().is_some()) {
                let lines = patch::lines(&store.objects, before.as_ref(), after.as_ref(), began);
                changes.insert(path.clone(), Change { path, before, after, doubt, lines });
            }
        }
        record.changes = changes.into_values().collect();
        store.records.save(self.record.insert(record))
    }

    fn new_record(&self) -> Record {
        let (records, name, mut running) =
            (&self.checkpoints.records, &self.project.name, self.checkpoints.running.lock());
        let stored = records.numbers(name);
        let taken = running.iter().filter(|(project, _)| project == name).map(|(_, number)| *number);
        let number = taken.chain(stored.first().copied()).max().unwrap_or(0) + 1;
        running.insert((name.clone(), number));
        stored.iter().skip(MAX_TURNS - 1).for_each(|old| _ = fs::remove_file(records.path(name, *old)));
        let head = Head {
            number,
            project: self.project.clone(),
            author: self.author.clone(),
            at: Timestamp::now(),
            undone_at: None,
            under_way: None,
            files: 0,
            folders: 0,
            lines: (0, 0),
        };
        Record { head, changes: Vec::new() }
    }

    /// `None` if it has changed nothing.
    pub fn changes(&self) -> Option<Changes> {
        let Record { head, changes } = self.record.as_ref().filter(|record| !record.changes.is_empty())?;
        let (listed, paths) = (head.listed(), changes.iter().take(MAX_LISTED).map(Change::shown).collect());
        Some(Changes { turn: listed.turn, directory: listed.directory, extent: listed.extent, paths })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.abandon_action();
        if let Some(Record { head, .. }) = self.record.take() {
            self.checkpoints.running.lock().remove(&(head.project.name, head.number));
        }
    }
}

impl Checkpoints {
    /// Works out what was changed by each action whose end no daemon saw.
    pub fn recover(self: &Arc<Self>) {
        let (_unswept, _alone) = (self.sweeping.read(), self.recovering.write());
        for path in listing(&self.unfinished()) {
            let is_running = path.file_name().is_some_and(|id| self.floor.lock().has(&id.to_string_lossy()));
            let recovering = || {
                let Unfinished { project, author, number, before } = decode(&fs::read(&path)?)?;
                let before = self.objects.folder(before)?;
                let after = self.scan(&project, Purpose::Aftermath, Some(&before), &Unwatched)?;
                let is_over = |number: &u64| !self.running.lock().contains(&(project.name.clone(), *number));
                let record = number.filter(is_over).and_then(|number| self.records.load(&project.name, number).ok());
                let mut turn = Turn::new(self, project, author);
                turn.record = record.filter(|record| record.head.undone_at.is_none());
                turn.add(differences(&before, &after).into_iter().map(|it| (it, Some(Doubt::Crash))).collect())
            };
            // One that cannot be worked out yet, as when its project is missing, waits until it is swept.
            if !is_running && recovering().is_ok() {
                _ = fs::remove_file(&path);
            }
        }
    }
}
