//! Everything before the first request: the home, the lock, the log, the journal and the socket.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use wisp_proto::socket;
use wisp_store::{Home, create_private_folder};

use crate::state::State;

/// A daemon that is stopping keeps the lock until its commands have gone.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);
const LOG_DAYS: usize = 7;
/// The most that macOS allows.
const DESCRIPTORS: u64 = 10_240;

pub struct Started {
    pub state: State,
    pub listener: UnixListener,
    /// The socket is the service manager's, and stays when the daemon goes.
    pub is_activated: bool,
    /// Held until the process ends.
    pub lock: File,
}

pub fn start(detach: bool) -> Result<Started> {
    let inherited = wisp_launchd::inherited_listener().context("the service manager's socket cannot be used")?;
    close_inherited(inherited.as_ref().map(AsRawFd::as_raw_fd));
    raise_descriptor_limit();
    // Everything that the daemon makes is the person's alone, the socket included. Commands get their caller's umask.
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    let path = socket::home()?;
    let home = Home::open(&path).with_context(|| format!("{} cannot be used as wisp's home", path.display()))?;
    std::env::set_current_dir("/")?;
    let lock = take_lock(&home)?;
    start_log(&home);
    let state = State::new(home.clone())?;
    let is_activated = inherited.is_some();
    let listener = inherited.map_or_else(|| listen(&home), Ok)?;
    if detach {
        _ = rustix::process::setsid();
        let null = OpenOptions::new().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)
            .and(rustix::stdio::dup2_stdout(&null))
            .and(rustix::stdio::dup2_stderr(&null))?;
    }
    Ok(Started { state, listener, is_activated, lock })
}

fn listen(home: &Home) -> Result<UnixListener> {
    if socket::reach(home.path(), |path| UnixStream::connect(path)).is_ok() {
        bail!(
            "the service manager is listening in {}; run `wisp daemon start`, or uninstall first",
            home.path().display()
        );
    }
    // With the lock held and nobody listening, a socket that is still there is stale.
    let path = home.path().join(socket::FILE_NAME);
    _ = fs::remove_file(&path);
    let listener = socket::reach(home.path(), |path| UnixListener::bind(path)).context("the socket cannot be made")?;
    rustix::fs::chmod(&path, Mode::RUSR | Mode::WUSR)?;
    Ok(listener)
}

/// Each running command holds about eight, and the usual limit is 1,024 on Linux and 256 on macOS.
fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(DESCRIPTORS);
    _ = setrlimit(Resource::Nofile, Rlimit { current: limit.current.map(|current| current.max(wanted)), ..limit });
}

/// Descriptors that leaked from the client would keep its pipes open for ever, and reach every command.
#[expect(unsafe_code, reason = "a descriptor that nothing owns can only be closed by its number")]
fn close_inherited(kept: Option<i32>) {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2 && Some(*descriptor) != kept) {
        // SAFETY: this runs first, on the only thread, so no value owns any other. The listing's own is closed
        // already, and closing it again only fails.
        unsafe { libc::close(descriptor) };
    }
}

fn take_lock(home: &Home) -> Result<File> {
    let mut lock = OpenOptions::new().create(true).append(true).open(home.path().join(socket::LOCK_FILE_NAME))?;
    let since = Instant::now();
    while lock.try_lock().is_err() {
        if since.elapsed() > LOCK_PATIENCE {
            let pid = fs::read_to_string(home.path().join(socket::LOCK_FILE_NAME)).unwrap_or_default();
            bail!(
                "another wispd (pid {}) has {}; stop it with `wisp daemon stop`, or kill it",
                pid.trim(),
                home.path().display()
            );
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    // The pid is only for people to read, so a full disk is no reason to stop.
    _ = lock.set_len(0).and_then(|()| writeln!(lock, "{}", std::process::id()));
    Ok(lock)
}

fn start_log(home: &Home) {
    let level = std::env::var("WISP_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    _ = create_private_folder(&home.logs());
    let builder = RollingFileAppender::builder()
        .rotation(Rotation::DAILY)
        .max_log_files(LOG_DAYS)
        .filename_prefix("wispd")
        .filename_suffix("log");
    if let Ok(files) = builder.build(home.logs()) {
        tracing_subscriber::fmt().with_max_level(level).with_writer(files).log_internal_errors(false).init();
        std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    }
}
