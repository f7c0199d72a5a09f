//! Starting a daemon: through the service manager if the service is installed, and otherwise directly.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wisp_launchd::{Manager, Service};
use wisp_proto::socket;
use wisp_types::Failure;

use super::Daemon;
use crate::error::Result;
use crate::render::MUTED;
use crate::terminal;

/// The daemon keeps these of the environment, and those that end in `_PROXY`: a caller's own come with each session.
const KEPT_VARIABLES: [&str; 4] = ["WISP_LOG", "WISP_LANDLOCK_ABI", "SSL_CERT_FILE", "SSL_CERT_DIR"];
/// It keeps these too, which a service gets from its manager at each login.
const LOGIN_VARIABLES: [&str; 3] = ["HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];
/// Set by other agents in their sandboxes. A daemon started there would stay confined for every later client.
const OTHER_SANDBOXES: [&str; 3] = ["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME"];
const SERVICE_PATIENCE: Duration = Duration::from_secs(10);
pub const POLL: Duration = Duration::from_millis(2);

fn kept_variables(also: &[&str]) -> Vec<(String, String)> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let is_kept =
        |name: &str| KEPT_VARIABLES.contains(&name) || also.contains(&name) || name.to_uppercase().ends_with("_PROXY");
    variables.filter(|(name, _)| is_kept(name)).collect()
}

/// One of wisp's programs, by the path that this was run by if it can be, since a package manager's link outlasts the version that it is to.
pub fn beside(program: &str) -> io::Result<PathBuf> {
    let (own, name) = (
        std::env::current_exe()?.canonicalize()?.with_file_name(program),
        PathBuf::from(std::env::args_os().next().unwrap_or_default()),
    );
    let folders: Vec<_> = match name.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        Some(folder) => vec![folder.into()],
        None => std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
    };
    let mut links = folders.into_iter().map(|folder| folder.join(program));
    links.find(|link| link.canonicalize().is_ok_and(|real| real == own)).map_or(Ok(own), std::path::absolute)
}

/// The pid that the daemon which has the home wrote, if one has it.
pub fn holder(home: &Path) -> Option<String> {
    let path = home.join(socket::LOCK_FILE_NAME);
    File::open(&path).ok()?.try_lock_shared().err().map(|_| fs::read_to_string(path).unwrap_or_default().trim().into())
}

pub fn service_manager() -> Result<Manager> {
    let user_home = std::env::home_dir().unwrap_or_default();
    Ok(Manager::new(&socket::home()?, &user_home, std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from)))
}

/// Makes the home. Of clients that start together, the one that has this starts the daemon and the rest find it.
fn take_turn(home: &Path) -> Result<File> {
    let lock = || {
        DirBuilder::new().recursive(true).mode(0o700).create(home)?;
        let file = OpenOptions::new().create(true).append(true).mode(0o600).open(home.join("start.lock"))?;
        file.lock().map(|()| file)
    };
    let home = home.display();
    Ok(lock().map_err(|error| {
        Failure::runtime(format!(
            "{home} cannot be used as wisp's home ({error}); set WISP_HOME to a folder of your own"
        ))
    })?)
}

/// Gives the files that it wrote. No daemon may be running.
pub async fn install() -> Result<Vec<PathBuf>> {
    let home = socket::home()?;
    let _turn = take_turn(&home)?;
    let failed = |problem| {
        Failure::runtime(format!(
            "the service was not installed: {problem}. Without it, any wisp command starts the daemon"
        ))
    };
    let service =
        Service::new(&beside("wispd")?, &home, socket::address(&home), kept_variables(&[])).map_err(failed)?;
    let files = service_manager()?.install(&service).map_err(failed)?;
    Daemon::started_by_service(&home).await.map(|_| files)
}

impl Daemon {
    pub(super) async fn start() -> Result<Self> {
        let home = socket::home()?;
        if OTHER_SANDBOXES.iter().any(|name| std::env::var_os(name).is_some()) {
            let advice =
                "no daemon is running, and this is another agent's sandbox; run `wisp daemon start` in a terminal";
            return Err(Failure::runtime(advice).into());
        }
        let _turn = take_turn(&home)?;
        if let Some(daemon) = Self::running().await? {
            return Ok(daemon);
        }
        let (manager, since) = (service_manager()?, Instant::now());
        if !manager.installed().is_empty() {
            // A daemon that has the home is starting or leaving, and the manager would kill it.
            while holder(&home).is_some() && since.elapsed() < SERVICE_PATIENCE {
                if let Some(daemon) = Self::running().await? {
                    return Ok(daemon);
                }
                tokio::time::sleep(POLL).await;
            }
            match holder(&home).map_or_else(
                || manager.start(),
                |pid| Err(format!("wispd (pid {pid}) has lost its socket and is still busy")),
            ) {
                Ok(()) => return Self::started_by_service(&home).await,
                // As over SSH to a machine where nobody is logged in.
                Err(problem) => terminal::say(MUTED, &format!("{problem}; starting the daemon without its service")),
            }
        }
        spawn(&home)?;
        Self::running().await?.ok_or_else(|| stillborn(&home).into())
    }

    async fn started_by_service(home: &Path) -> Result<Self> {
        let since = Instant::now();
        while since.elapsed() < SERVICE_PATIENCE {
            if let Some(daemon) = tokio::time::timeout(SERVICE_PATIENCE, Self::running()).await.unwrap_or(Ok(None))? {
                return Ok(daemon);
            }
            tokio::time::sleep(POLL).await;
        }
        Err(stillborn(home).into())
    }
}

fn stillborn(home: &Path) -> Failure {
    Failure::runtime(format!("the daemon stopped as it started; see {}", home.join("logs").display()))
}

/// Returns once the daemon is listening.
fn spawn(home: &Path) -> Result {
    let program = beside("wispd")?;
    let mut command = Command::new(&program);
    command.arg("--detach").env_clear().envs(kept_variables(&LOGIN_VARIABLES)).env("WISP_HOME", home);
    let spawned = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        Failure::runtime(format!("{} cannot be started ({error}); install it beside wisp", program.display()))
    })?;
    // It closes its standard error when it is ready, having written to it only if it failed.
    match child.stderr.take().map(io::read_to_string).transpose()?.filter(|said| !said.is_empty()) {
        Some(said) => Err(Failure::runtime(format!("the daemon could not start: {}", said.trim())).into()),
        None => Ok(()),
    }
}
