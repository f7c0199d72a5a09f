//! Keeping checkpoints within their age and their size.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;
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

impl Checkpoints {
    /// Sweeps once a day, and whenever much has been added.
    pub fn tidy(&self, keep_days: u32, max_bytes: u64) {
        let allowance = (self.swept_bytes.load(Relaxed) / 2).max(SLACK_BYTES).min(max_bytes / 8);
        let is_due = self.objects.added_bytes.load(Relaxed) > allowance || age(&self.folder.join("swept")) > DAY;
        if is_due && self.objects.folder.exists() {
            self.sweep(DAY * keep_days, max_bytes);
        }
    }

    /// The objects that a tree, an action or a turn needs. `None` if its file cannot be read.
    fn needed_by(&self, path: &Path) -> Option<HashSet<Digest>> {
        let (bytes, mut needed) = (fs::read(path).ok()?, HashSet::new());
        let tree = match path.parent()? {
            folder if folder == self.unfinished() => decode::<Unfinished>(&bytes).ok()?.before,
            folder if folder == self.latest() => decode(&bytes).ok()?,
            _ => {
                let changes = decode::<Record>(&bytes).ok()?.changes;
                return Some(
                    changes
                        .iter()
                        .flat_map(|it| it.before.iter().chain(&it.after))
                        .filter_map(State::content)
                        .collect(),
                );
            }
        };
        self.objects.folder(tree).ok()?.walk(&mut PathBuf::new(), &mut |_, node| match node {
            Node::Leaf(leaf) => needed.extend(leaf.state.content()),
            Node::Folder(folder) => _ = needed.insert(folder.digest),
        });
        Some(needed)
    }

    /// The newest are kept for as long as they fit. It gives way to a checkpoint that is being taken.
    pub fn sweep(&self, keep: Duration, max_bytes: u64) {
        let Some(_alone) = self.sweeping.try_write() else { return };
        let mut sizes = HashMap::new();
        for path in listing(&self.objects.folder).flat_map(|folder| listing(&folder)) {
            match digest_of(&path).zip(path.metadata().ok()) {
                Some((digest, file)) => _ = sizes.insert(digest, file.len().max(BLOCK_BYTES)),
                None => _ = fs::remove_file(path),
            }
        }
        let projects: Vec<_> = listing(&self.records.0).collect();
        let mut turns: Vec<_> = projects.iter().flat_map(|project| listing(project)).collect();
        turns.sort_by_cached_key(|path| Reverse(modified(path)));
        let running: Vec<_> =
            self.running.lock().iter().map(|(name, number)| self.records.path(name, *number)).collect();
        let is_in_use = |path: &PathBuf| {
            running.contains(path) || path.file_name().is_some_and(|id| self.floor.lock().has(&id.to_string_lossy()))
        };
        let newest = turns.first().cloned();
        let mut holders: Vec<_> = listing(&self.unfinished()).chain(listing(&self.latest())).chain(turns).collect();
        holders.sort_by_cached_key(|path| Reverse((is_in_use(path), Some(path) == newest.as_ref(), modified(path))));
        let mut total = 0;
        for path in holders {
            let needed = self.needed_by(&path).unwrap_or_default();
            let more: u64 = needed.iter().filter_map(|digest| sizes.get(digest)).sum();
            let fits = total + more <= max_bytes || Some(&path) == newest.as_ref();
            if is_in_use(&path) || fits && age(&path) <= keep {
                total += more;
                needed.iter().for_each(|digest| _ = sizes.remove(digest));
            } else if fs::remove_file(path).is_err() {
                return;
            }
        }
        sizes.into_keys().for_each(|unneeded| _ = fs::remove_file(self.objects.path(unneeded)));
        projects.into_iter().for_each(|project| _ = fs::remove_dir(project));
        self.objects.added_bytes.store(0, Relaxed);
        self.swept_bytes.store(total, Relaxed);
        _ = wisp_store::create_private(&self.folder.join("swept"));
    }
}
