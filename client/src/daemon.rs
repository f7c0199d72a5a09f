//! Finding the daemon, and starting it when none answers.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use hyper_util::rt::TokioIo;
use tonic::transport::{Channel, Endpoint};
use wisp_proto::v1::{
    self, audit_client, classifiers_client, config_client, daemon_client, gate_client, inbox_client, models_client,
    sessions_client,
};
use wisp_proto::{MAX_MESSAGE_BYTES, PROTOCOL, socket};
use wisp_types::{Failure, VERSION};

use crate::error::Result;
use crate::terminal::{self, Style};

/// The daemon keeps these of the environment, and those that end in `_PROXY`: a caller's own come with each session.
const KEPT_VARIABLES: [&str; 7] = [
    "HOME",
    "WISP_LOG",
    "WISP_LANDLOCK_ABI",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
];

/// Set by other agents in their sandboxes. A daemon started there would stay confined for every later client.
const OTHER_SANDBOXES: [&str; 3] = ["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "SANDBOX_RUNTIME"];

pub struct Daemon {
    channel: Channel,
    pub identity: v1::Identity,
}

macro_rules! services {
    ($($name:ident: $module:ident::$client:ident,)+) => {$(
        pub fn $name(&self) -> $module::$client<Channel> {
            $module::$client::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
        }
    )+};
}

impl Daemon {
    services! {
        audit: audit_client::AuditClient,
        classifiers: classifiers_client::ClassifiersClient,
        config: config_client::ConfigClient,
        control: daemon_client::DaemonClient,
        gate: gate_client::GateClient,
        inbox: inbox_client::InboxClient,
        models: models_client::ModelsClient,
        sessions: sessions_client::SessionsClient,
    }

    /// The daemon of this release, started or replaced if need be.
    pub async fn connect() -> Result<Self> {
        let Some(daemon) = Self::running().await? else { return Self::start().await };
        let v1::Identity { protocol, version, .. } = daemon.identity.clone();
        if version == VERSION && protocol == PROTOCOL {
            return Ok(daemon);
        }
        let mismatch = format!("wisp is {VERSION} and the running daemon is {version}");
        if daemon.stop(true).await? {
            terminal::say(Style::Muted, &format!("{mismatch}; it was idle, so it is being restarted"));
            return Self::start().await;
        }
        let busy = format!("{mismatch}; it is busy, so run `wisp daemon restart` once its sessions have ended");
        if protocol != PROTOCOL {
            return Err(Failure::runtime(busy).into());
        }
        terminal::say(Style::Caution, &busy);
        Ok(daemon)
    }

    /// Whichever daemon answers, of any release.
    pub async fn running() -> Result<Option<Self>> {
        let home = socket::home()?;
        let stream = match socket::reach(&home, |path| UnixStream::connect(path)) {
            Ok(stream) => stream,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                return Ok(None);
            }
            Err(error) => {
                return Err(Failure::runtime(format!(
                    "the daemon in {} cannot be reached from here: {error}",
                    home.display()
                ))
                .into());
            }
        };
        stream.set_nonblocking(true)?;
        let stream = tokio::net::UnixStream::from_std(stream)?;
        if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(Failure::forbidden(format!(
                "the daemon in {} is another user's; set WISP_HOME to a folder of your own",
                home.display()
            ))
            .into());
        }
        // One connection only: a client never quietly carries on with another daemon.
        let mut stream = Some(TokioIo::new(stream));
        let connector = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or(io::Error::from(ErrorKind::NotConnected)))
        });
        let Ok(channel) = Endpoint::from_static("http://localhost").connect_with_connector(connector).await else {
            return Ok(None);
        };
        match daemon_client::DaemonClient::new(channel.clone()).hello(v1::Empty {}).await {
            Ok(identity) => Ok(Some(Self { channel, identity: identity.into_inner() })),
            Err(status) if status.code() == tonic::Code::PermissionDenied => Err(status.into()),
            // It was on its way out.
            Err(_) => Ok(None),
        }
    }

    async fn start() -> Result<Self> {
        let home = socket::home()?;
        if OTHER_SANDBOXES.iter().any(|name| std::env::var_os(name).is_some()) {
            return Err(Failure::runtime(
                "no daemon is running, and this is another agent's sandbox; run `wisp daemon start` in a terminal",
            )
            .into());
        }
        let unusable = |error| {
            Failure::runtime(format!(
                "{} cannot be used as wisp's home ({error}); set WISP_HOME to a folder of your own",
                home.display()
            ))
        };
        // Of clients that start together, one starts the daemon and the rest find it.
        let turn = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&home)
            .and_then(|()| lock(&home.join("start.lock")))
            .map_err(unusable)?;
        if let Some(daemon) = Self::running().await? {
            return Ok(daemon);
        }
        spawn(&home)?;
        drop(turn);
        Self::running().await?.ok_or_else(|| {
            Failure::runtime(format!("the daemon stopped as it started; see {}", home.join("logs").display())).into()
        })
    }

    /// True once it has gone; false if it was to stop only when idle, and is not.
    pub async fn stop(&self, only_if_idle: bool) -> Result<bool> {
        let stopping = self.control().stop(v1::StopRequest { only_if_idle }).await?.into_inner().stopping;
        if stopping {
            // It holds this lock for as long as it lives. The wait is off this thread, which must say goodbye to it.
            let path = socket::home()?.join(socket::LOCK_FILE_NAME);
            tokio::task::spawn_blocking(move || lock(&path)).await.map_err(io::Error::from)??;
        }
        Ok(stopping)
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
    file.lock().map(|()| file)
}

/// Returns once the daemon is listening.
fn spawn(home: &Path) -> Result {
    let program = std::env::current_exe()?.canonicalize()?.with_file_name("wispd");
    let is_kept = |name: &OsStr| {
        name.to_str().is_some_and(|name| KEPT_VARIABLES.contains(&name) || name.to_uppercase().ends_with("_PROXY"))
    };
    let mut command = Command::new(&program);
    command
        .arg("--detach")
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| is_kept(name)))
        .env("WISP_HOME", home);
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

/// Where this client stands.
pub fn caller() -> Result<v1::Caller> {
    let directory = std::env::current_dir()
        .map_err(|error| Failure::runtime(format!("the current folder cannot be used ({error}); change to another")))?;
    let environment = std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
    // A umask can only be read by setting it.
    let umask = rustix::process::umask(rustix::fs::Mode::RWXG | rustix::fs::Mode::RWXO);
    rustix::process::umask(umask);
    #[allow(clippy::useless_conversion, reason = "a mode is 16 bits on macOS")]
    Ok(v1::Caller {
        directory: directory.into_os_string().into_vec(),
        environment: environment.collect(),
        umask: umask.bits().into(),
    })
}
