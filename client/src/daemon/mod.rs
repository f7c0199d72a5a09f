//! Finding the daemon, and starting it when none answers.

mod start;
mod views;

use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;

use hyper_util::rt::TokioIo;
pub use start::{beside, install, service_manager};
use tonic::transport::{Channel, Endpoint};
use wisp_proto::v1::{
    self, audit_client, classifiers_client, config_client, daemon_client, facts_client, gate_client, inbox_client,
    models_client, sessions_client, threads_client, trust_client, turns_client,
};
use wisp_proto::{PROTOCOL, WARNING_KEY, socket};
use wisp_types::request::Request;
use wisp_types::{Failure, VERSION};

use crate::error::Result;
use crate::render::{CAUTION, MUTED};
use crate::terminal;

const GREETING_PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(Clone)]
pub struct Daemon {
    channel: Channel,
    pub identity: v1::Identity,
}

macro_rules! services {
    ($($name:ident: $module:ident::$client:ident,)+) => {$(
        pub fn $name(&self) -> $module::$client<Channel> {
            $module::$client::new(self.channel.clone()).max_decoding_message_size(usize::MAX)
        }
    )+};
}

impl Daemon {
    services! {
        audit: audit_client::AuditClient,
        classifiers: classifiers_client::ClassifiersClient,
        config: config_client::ConfigClient,
        control: daemon_client::DaemonClient,
        facts: facts_client::FactsClient,
        gate: gate_client::GateClient,
        inbox: inbox_client::InboxClient,
        models: models_client::ModelsClient,
        sessions: sessions_client::SessionsClient,
        threads: threads_client::ThreadsClient,
        trust: trust_client::TrustClient,
        turns: turns_client::TurnsClient,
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
            terminal::say(MUTED, &format!("{mismatch}; it was idle, so it is being restarted"));
            let daemon = Self::start().await?;
            if daemon.identity.version != VERSION {
                terminal::say(
                    CAUTION,
                    "the wispd that starts is still of another release; install it beside wisp, and if it is a service run `wisp daemon install` again",
                );
            }
            return Ok(daemon);
        }
        let busy = format!("{mismatch}; it is busy, so run `wisp daemon restart` once its sessions have ended");
        if protocol != PROTOCOL {
            return Err(Failure::runtime(busy).into());
        }
        terminal::say(CAUTION, &busy);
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
        let mut client = daemon_client::DaemonClient::new(channel.clone());
        let Ok(greeted) = tokio::time::timeout(GREETING_PATIENCE, client.hello(v1::Empty {})).await else {
            let pid = start::holder(&socket::home()?).unwrap_or_default();
            return Err(
                Failure::runtime(format!("the daemon (pid {pid}) does not answer; kill it, and try again")).into()
            );
        };
        match greeted {
            Ok(identity) => Ok(Some(Self { channel, identity: identity.into_inner() })),
            Err(status) if status.code() == tonic::Code::PermissionDenied => Err(status.into()),
            // It was on its way out.
            Err(_) => Ok(None),
        }
    }

    /// True once it has gone; false if it was to stop only when idle, and is not.
    pub async fn stop(&self, only_if_idle: bool) -> Result<bool> {
        let stopping = match self.control().stop(v1::StopRequest { only_if_idle }).await {
            Ok(reply) => reply.into_inner().stopping,
            Err(status) if status.code() == tonic::Code::PermissionDenied => return Err(status.into()),
            // Another client has just stopped it.
            Err(_) => true,
        };
        if stopping {
            // Off this thread, which must say goodbye to it.
            let (home, pid) = (socket::home()?, self.identity.pid);
            let waiting = move || {
                // Not for the lock itself, which a service manager may give straight to the next daemon.
                while start::holder(&home).is_some_and(|holder| holder.is_empty() || holder == pid.to_string()) {
                    std::thread::sleep(start::POLL);
                }
            };
            tokio::task::spawn_blocking(waiting).await.map_err(io::Error::from)?;
        }
        Ok(stopping)
    }

    /// As [`Self::running`], but it does not have a service manager start one.
    pub async fn already_running() -> Result<Option<Self>> {
        if start::holder(&socket::home()?).is_some() { Self::running().await } else { Ok(None) }
    }

    pub async fn watch_inbox(&self) -> Result<tonic::Streaming<v1::Document>> {
        let reply = self.inbox().watch(v1::Empty {}).await?;
        if let Some(Ok(warning)) = reply.metadata().get_bin(WARNING_KEY).map(|value| value.to_bytes()) {
            terminal::say(
                CAUTION,
                &format!("facts and questions may be missing: {}", String::from_utf8_lossy(&warning)),
            );
        }
        Ok(reply.into_inner())
    }

    /// Everything that waits for the person now.
    pub async fn waiting(&self) -> Result<Vec<Request>> {
        let first = self.watch_inbox().await?.message().await?;
        Ok(first.ok_or_else(|| tonic::Status::unavailable("the daemon is stopping"))?.parse()?)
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
