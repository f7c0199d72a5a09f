//! Noticing, without polling, that this daemon's home or socket is no longer its own.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use wisp_proto::socket;

/// A path, and the file that it led to.
pub struct Held(PathBuf, Option<(u64, u64)>);

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata().ok().map(|file| (file.dev(), file.ino()))
}

impl Held {
    fn new(path: PathBuf) -> Self {
        let identity = identity(&path);
        Self(path, identity)
    }

    pub fn is_lost(&self) -> bool {
        identity(&self.0) != self.1
    }
}

pub struct Tenure {
    /// Without it, the home has been deleted or moved, and another daemon may start there.
    pub lock: Held,
    /// Without it, no new client can come.
    pub socket: Held,
    watch: Watch,
}

impl Tenure {
    pub fn new(home: &Path) -> Self {
        let [lock, socket] = [socket::LOCK_FILE_NAME, socket::FILE_NAME].map(|name| Held::new(home.join(name)));
        Self {
            lock,
            socket,
            watch: Watch::new(home)
                .inspect_err(|error| tracing::warn!("the home cannot be watched: {error}"))
                .unwrap_or(Watch(Vec::new())),
        }
    }

    /// Blocks until `is_over` holds. False if the home cannot be watched.
    pub fn wait_until(&self, is_over: impl Fn(&Self) -> bool) -> bool {
        while !is_over(self) {
            match self.watch.0.first().map(Watch::wait) {
                Some(Ok(()) | Err(rustix::io::Errno::INTR)) => {}
                _ => return false,
            }
        }
        true
    }
}

/// The kernel's queue of changes to the folder's entries, and whatever else that needs open.
struct Watch(Vec<OwnedFd>);

#[cfg(target_os = "linux")]
impl Watch {
    fn new(folder: &Path) -> io::Result<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

        let queue = inotify::init(CreateFlags::CLOEXEC)?;
        inotify::add_watch(&queue, folder, WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF)?;
        Ok(Self(vec![queue]))
    }

    fn wait(queue: &OwnedFd) -> rustix::io::Result<()> {
        rustix::io::read(queue, &mut [0; 4096]).map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
#[expect(unsafe_code, reason = "kqueue takes bare descriptors")]
impl Watch {
    fn new(folder: &Path) -> io::Result<Self> {
        use std::os::fd::AsRawFd;

        use rustix::event::kqueue::{Event, EventFilter, EventFlags, VnodeEvents, kevent, kqueue};

        let (queue, folder) = (kqueue()?, OwnedFd::from(std::fs::File::open(folder)?));
        let flags = VnodeEvents::WRITE | VnodeEvents::DELETE | VnodeEvents::RENAME;
        let filter = EventFilter::Vnode { vnode: folder.as_raw_fd(), flags };
        let change = Event::new(filter, EventFlags::ADD | EventFlags::CLEAR, std::ptr::null_mut());
        // SAFETY: the folder's descriptor is kept beside the queue, so it lives as long.
        unsafe { kevent(&queue, &[change], &mut [] as &mut [Event], None) }?;
        Ok(Self(vec![queue, folder]))
    }

    fn wait(queue: &OwnedFd) -> rustix::io::Result<()> {
        let mut events = [std::mem::MaybeUninit::uninit()];
        // SAFETY: no change is passed, and the queue's one descriptor is still open.
        unsafe { rustix::event::kqueue::kevent(queue, &[], &mut events, None) }.map(drop)
    }
}
