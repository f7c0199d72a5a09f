//! Keeping checkpoints within their age and their size.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use crate::Checkpoints;
use crate::objects::{BLOCK_BYTES, Digest, decode, listing};
use crate::records::Record;
use crate::tree::{Node, State};
use crate::turn::Unfinished;

const DAY: Duration = Duration::from_secs(86_400);
/// Less than this is not worth a sweep.
const SLACK_BYTES: u64 = 8 << 20;

fn modified(path: &Path) -> SystemTime {
    path.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
}

fn age(path: &Path) -> Duration {
    modified(path).elapsed().unwrap_or_default()
}

fn digest_of(object: &Path) -> Option<Digest> {
    let mut digest = Digest::default();
    let name = [object.parent()?.file_name()?.to_str()?, object.file_name()?.to_str()?].concat();
    hex::decode_to_slice(name, &mut digest.0).ok().map(|()| digest)
}

/// Unlike [`listing`], it does not take a folder that cannot be read for an empty one.
fn holders_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

impl Checkpoints {
    /// Sweeps once a day, and whenever much has been added.
    pub fn tidy(&self, keep_days: u32, max_bytes: u64) {
        let allowance = (self.swept_bytes.load(Relaxed) / 2).max(SLACK_BYTES).min(max_bytes / 8);
        let is_due = self.objects.added_bytes.load(Relaxed) > allowance || age(&self.folder.join("swept")) > DAY;
        if is_due && self.objects.folder.exists() {
            // The next one tries again.
            _ = self.sweep(DAY * keep_days, max_bytes);
        }
    }

    /// The objects that a tree, an action or a turn needs.
    fn needed_by(&self, path: &Path) -> io::Result<HashSet<Digest>> {
        let (bytes, mut needed) = (fs::read(path)?, HashSet::new());
        let tree = if path.starts_with(self.unfinished()) {
            decode::<Unfinished>(&bytes)?.before
        } else if path.starts_with(self.latest()) {
            decode(&bytes)?
        } else {
            let changes = decode::<Record>(&bytes)?.changes;
            return Ok(changes
                .iter()
                .flat_map(|it| it.before.iter().chain(&it.after))
                .filter_map(State::content)
                .collect());
        };
        self.objects.folder(tree)?.walk(&mut PathBuf::new(), &mut |_, node| match node {
            Node::Leaf(leaf) => needed.extend(leaf.state.content()),
            Node::Folder(folder) => _ = needed.insert(folder.digest),
        });
        Ok(needed)
    }

    /// The newest are kept for as long as they fit. It gives way to a checkpoint that is being taken, and
    /// deletes no object unless it could read all that may need one.
    pub fn sweep(&self, keep: Duration, max_bytes: u64) -> io::Result<()> {
        let Some(_alone) = self.sweeping.try_write() else { return Ok(()) };
        let mut sizes = HashMap::new();
        for path in listing(&self.objects.folder).flat_map(|folder| listing(&folder)) {
            match digest_of(&path) {
                Some(digest) => _ = sizes.insert(digest, path.metadata()?.len().max(BLOCK_BYTES)),
                None => _ = fs::remove_file(path),
            }
        }
        let projects = holders_in(&self.records.0)?;
        let mut turns = projects.iter().map(|project| holders_in(project)).collect::<io::Result<Vec<_>>>()?.concat();
        turns.sort_by_cached_key(|path| Reverse(modified(path)));
        let running: Vec<_> =
            self.running.lock().iter().map(|(name, number)| self.records.path(name, *number)).collect();
        let is_in_use = |path: &PathBuf| {
            running.contains(path) || path.file_name().is_some_and(|id| self.floor.lock().has(&id.to_string_lossy()))
        };
        let newest = turns.first().cloned();
        let mut holders = [holders_in(&self.unfinished())?, holders_in(&self.latest())?, turns].concat();
        holders.sort_by_cached_key(|path| Reverse((is_in_use(path), Some(path) == newest.as_ref(), modified(path))));
        let mut total = 0;
        for path in holders {
            let needed = match self.needed_by(&path) {
                Err(error) if error.raw_os_error().is_some() => return Err(error),
                // One that is damaged can restore nothing.
                needed => needed.unwrap_or_default(),
            };
            let more: u64 = needed.iter().filter_map(|digest| sizes.get(digest)).sum();
            let fits = total + more <= max_bytes || Some(&path) == newest.as_ref();
            if is_in_use(&path) || fits && age(&path) <= keep {
                total += more;
                needed.iter().for_each(|digest| _ = sizes.remove(digest));
            } else {
                fs::remove_file(path)?;
            }
        }
        sizes.into_keys().for_each(|unneeded| _ = fs::remove_file(self.objects.path(unneeded)));
        projects.into_iter().for_each(|project| _ = fs::remove_dir(project));
        self.objects.added_bytes.store(0, Relaxed);
        self.swept_bytes.store(total, Relaxed);
        wisp_store::create_private(&self.folder.join("swept")).map(drop)
    }
}
