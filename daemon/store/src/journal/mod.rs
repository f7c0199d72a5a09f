//! The audit journal: append-only, hash-chained, one event a line.

mod files;
mod index;
mod query;
mod recovery;
mod verify;

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

pub use files::Position;
use files::{Files, Head};
use index::Index;
use parking_lot::Mutex;
pub use query::Query;
use tokio::sync::{Notify, watch};
pub use verify::Chain;
use wisp_types::event::{AuditPruned, Details, Event, Place, SCHEMA};
use wisp_types::{VERSION, id};

use crate::config::Audit;
use crate::{Home, create_private_folder};

pub struct Journal {
    files: Files,
    writer: Mutex<Writer>,
    /// The last `seq` that is on the disk. Held while syncing, so that one sync serves all who wait for it.
    synced: Mutex<u64>,
    head: Mutex<File>,
    index: Index,
    growth: watch::Sender<()>,
    rotation: Notify,
    /// The last event of each request that the daemon before this one left unsettled.
    unsettled: Mutex<Vec<Event>>,
}

struct Writer {
    file: Arc<File>,
    end: Position,
    seq: u64,
    hash: String,
    settings: Audit,
    /// Commands and requests that have begun and not ended, by [`recovery::span`].
    open: HashMap<String, Position>,
}

fn open_for_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

fn open_head(files: &Files) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(files.head())
}

fn daemon_place() -> Place {
    Place { session: "daemon".into(), ..Place::default() }
}

impl Journal {
    /// Opens the journal, and records whatever the last daemon's end left to put right.
    pub fn open(home: &Home, settings: Audit) -> io::Result<Self> {
        let files = Files { folder: home.logs() };
        create_private_folder(&files.folder)?;
        let found = recovery::inspect(&files)?;
        let file = Arc::new(open_for_append(&files.current())?);
        let end = Position { file: found.number, offset: file.metadata()?.len() };
        let journal = Self {
            head: open_head(&files)?.into(),
            writer: Mutex::new(Writer { file, end, seq: found.seq, hash: found.hash, settings, open: HashMap::new() }),
            synced: Mutex::new(0),
            index: Index::new(home),
            growth: watch::Sender::new(()),
            rotation: Notify::new(),
            unsettled: Mutex::default(),
            files,
        };
        let problems = found.problems.into_iter().map(|problem| (daemon_place(), problem.into()));
        for (place, details) in problems.chain(journal.take_over(found.settled)?) {
            // On a full disk the daemon still starts, and refuses to act.
            journal
                .append(&place, details)
                .1
                .unwrap_or_else(|error| tracing::error!("cannot record a recovery: {error}"));
        }
        Ok(journal)
    }

    pub fn configure(&self, settings: &Audit) {
        self.writer.lock().settings = settings.clone();
    }

    /// Changes whenever a line is added.
    pub fn growth(&self) -> watch::Receiver<()> {
        self.growth.subscribe()
    }

    /// Resolves when a file has been filled.
    pub async fn rotated(&self) {
        self.rotation.notified().await;
    }

    /// The event is made even if it cannot be written, or is not meant to be.
    pub fn append(&self, place: &Place, details: Details) -> (Event, io::Result<()>) {
        let mut writer = self.writer.lock();
        if !writer.settings.enabled {
            return (writer.next_event(place, details), Ok(()));
        }
        let prepared = self.prepare(&mut writer);
        let event = writer.next_event(place, details);
        let written = prepared.and_then(|()| writer.write(&event));
        self.growth.send_replace(());
        (event, written)
    }

    /// Sees that the open file is the right one to append to.
    fn prepare(&self, writer: &mut Writer) -> io::Result<()> {
        let (path, held) = (self.files.current(), writer.file.metadata()?);
        let is_full = writer.end.offset >= writer.settings.max_file_bytes.max(1);
        // Someone may have deleted or replaced it. The chain then shows a break, but nothing new is lost.
        let is_replaced = path.metadata().map_or(true, |file| file.ino() != held.ino());
        writer.end.offset = held.len();
        if is_full && !is_replaced {
            writer.file.sync_data()?;
            fs::rename(&path, self.files.rotated(writer.end.file))?;
            writer.end.file += 1;
            self.rotation.notify_one();
        }
        if is_replaced {
            // Not the home above it: a daemon whose home is deleted exits.
            _ = fs::DirBuilder::new().mode(0o700).create(&self.files.folder);
            *self.head.lock() = open_head(&self.files)?;
        }
        if is_full || is_replaced {
            writer.file = Arc::new(open_for_append(&path)?);
            writer.end.offset = writer.file.metadata()?.len();
            File::open(&self.files.folder)?.sync_all()?;
            self.prune(writer)?;
        }
        Ok(())
    }

    fn prune(&self, writer: &mut Writer) -> io::Result<()> {
        let rotations = self.files.rotations();
        let (old, kept) = rotations.split_at(rotations.len().saturating_sub(writer.settings.keep_files));
        let Some(&oldest_kept) = kept.first().filter(|_| !old.is_empty()) else { return Ok(()) };
        let mut first_seq = 0;
        files::each_line(&File::open(self.files.rotated(oldest_kept))?, 0, 1, |line, _| {
            first_seq = query::Fields::of(line).map_or(0, |fields| fields.seq);
            false
        })?;
        let event = writer.next_event(&daemon_place(), AuditPruned { files: old.len(), first_seq }.into());
        writer.write(&event).and_then(|()| writer.file.sync_data())?;
        old.iter().try_for_each(|&number| fs::remove_file(self.files.rotated(number)))
    }

    /// Returns once every line so far is on the disk.
    pub fn sync(&self) -> io::Result<()> {
        let wanted = self.writer.lock().seq;
        let mut synced = self.synced.lock();
        if *synced >= wanted {
            return Ok(());
        }
        let (file, head) = {
            let writer = self.writer.lock();
            let settled = writer.open.values().copied().min().unwrap_or(writer.end);
            (Arc::clone(&writer.file), Head { version: 1, seq: writer.seq, hash: writer.hash.clone(), settled })
        };
        file.sync_data()?;
        *synced = head.seq;
        head.write(&self.head.lock())
    }

    /// The oldest line's position, and the position after the newest.
    fn extent(&self) -> (Position, Position) {
        let end = self.writer.lock().end;
        (Position { file: self.files.rotations().first().copied().unwrap_or(end.file).min(end.file), offset: 0 }, end)
    }

    /// A file by its number, with how much of it is whole lines. `None` if it has been pruned.
    fn file(&self, number: u32) -> io::Result<Option<(File, u64)>> {
        let writer = self.writer.lock();
        let path = if number == writer.end.file { self.files.current() } else { self.files.rotated(number) };
        match File::open(path) {
            Ok(file) => file.metadata().map(|metadata| Some((file, metadata.len()))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Calls `visit` with each line from `start` on and the position after it, until it says to stop.
    fn each_line(&self, start: Position, mut visit: impl FnMut(&[u8], Position) -> bool) -> io::Result<()> {
        let (first, end) = self.extent();
        let mut going = true;
        for number in start.max(first).file..=end.file {
            let Some((file, length)) = self.file(number)?.filter(|_| going) else { continue };
            files::each_line(&file, if number == start.file { start.offset } else { 0 }, length, |line, offset| {
                going = visit(line, Position { file: number, offset });
                going
            })?;
        }
        Ok(())
    }
}

impl Writer {
    fn next_event(&self, place: &Place, details: Details) -> Event {
        Event {
            schema: SCHEMA,
            seq: self.seq + 1,
            prev: self.hash.clone(),
            id: id::random(16),
            time: jiff::Timestamp::now(),
            version: VERSION.into(),
            pid: std::process::id(),
            place: place.clone(),
            details,
        }
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        let mut line = serde_json::to_vec(event)?;
        let hash = id::sha256(&line);
        line.push(b'\n');
        let span = recovery::span(event);
        if let Some((key, false)) = &span {
            self.open.remove(key);
        }
        if let Err(error) = (&*self.file).write_all(&line) {
            // A full disk can take half a line.
            self.file.set_len(self.end.offset)?;
            return Err(error);
        }
        if let Some((key, true)) = span {
            self.open.insert(key, self.end);
        }
        (self.seq, self.hash) = (event.seq, hash);
        self.end.offset += line.len() as u64;
        Ok(())
    }
}
