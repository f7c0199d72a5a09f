//! The process that has a database open.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Change, Order, Pairs, receive, send};
use crate::create_private_folder;

/// Long enough to serve the steps of one turn.
const LINGER: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };
/// The keeper before this one may still be on its way out.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

/// File times are coarser than the clock.
const CLOCK_GRAIN: Duration = Duration::from_millis(50);

pub struct Sled {
    database: sled::Db,
    /// On Linux sled's own flush is no fsync.
    file: File,
    blobs: PathBuf,
}

impl Sled {
    pub fn open(path: &Path) -> io::Result<Self> {
        create_private_folder(path)?;
        let since = Instant::now();
        loop {
            match sled::Config::new().path(path).cache_capacity(4 << 20).flush_every_ms(None).open() {
                Err(error) if error.to_string().contains("acquire lock") && since.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                opened => {
                    return Ok(Self {
                        database: opened?,
                        file: File::open(path.join("db"))?,
                        blobs: path.join("blobs"),
                    });
                }
            }
        }
    }

    pub(super) fn execute(&self, order: &Order) -> io::Result<Pairs> {
        match order {
            Order::Scan { tree, prefix, from, most } => {
                let pairs = self.database.open_tree(tree)?.range(&prefix.max(from)[..]..).take(*most);
                let pairs = pairs.take_while(|pair| pair.as_ref().map_or(true, |(key, _)| key.starts_with(prefix)));
                pairs.map(|pair| Ok(pair.map(|(key, value)| (key.to_vec(), value.to_vec()))?)).collect()
            }
            Order::Apply { tree, changes } => {
                let (tree, mut batch) = (self.database.open_tree(tree)?, sled::Batch::default());
                for change in changes {
                    match change {
                        Change::Put(key, value) => batch.insert(&key[..], &value[..]),
                        Change::Remove(prefix) => {
                            tree.scan_prefix(prefix).keys().try_for_each(|key| key.map(|key| batch.remove(key)))?
                        }
                    }
                }
                let since = SystemTime::now() - CLOCK_GRAIN;
                tree.apply_batch(batch)?;
                self.database.flush()?;
                // A large page goes into a file of its own, which sled never syncs.
                let blobs = self.blobs.read_dir().into_iter().flatten().flatten();
                let mut fresh =
                    blobs.filter(|blob| blob.metadata().and_then(|it| it.modified()).is_ok_and(|at| at >= since));
                fresh.try_for_each(|blob| File::open(blob.path()).map_or(Ok(()), |file| file.sync_data()))?;
                self.file.sync_data().map(|()| Vec::new())
            }
        }
    }
}

/// Serves orders on standard input until it closes or falls silent.
pub fn keep(path: &Path) -> io::Result<()> {
    // Unbuffered, so that `poll` tells the truth.
    let mut orders = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut replies = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // sled would otherwise wait for ever on a thread of its own that has panicked.
    std::panic::set_hook(Box::new(|_| std::process::exit(1)));
    let sled = Sled::open(path);
    while poll(&mut [PollFd::new(&orders, PollFlags::IN)], Some(&LINGER))? > 0 {
        let Ok(order) = receive(&mut orders) else { break };
        let reply = sled.as_ref().map_err(ToString::to_string);
        if send(&mut replies, &reply.and_then(|sled| sled.execute(&order).map_err(|error| error.to_string()))).is_err()
        {
            break;
        }
    }
    // All that was acknowledged is on the disk, and sled's own closing would write into a home that may have gone.
    std::mem::forget(sled);
    Ok(())
}
