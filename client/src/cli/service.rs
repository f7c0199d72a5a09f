//! `wisp daemon`, `wisp status` and `wisp doctor`.

use std::path::PathBuf;

use clap::Subcommand;
use wisp_proto::v1::Empty;
use wisp_types::Failure;
use wisp_types::report::{Finding, Health, Status};

use super::Listing;
use crate::daemon::{Daemon, caller, install, service_manager};
use crate::error::{EXIT_FAILURE, Error, Result};
use crate::terminal::{self, print};

#[derive(Subcommand, Clone, Copy, PartialEq)]
pub enum Control {
    /// Start it, unless it is running. Any other command does this too
    Start,
    /// Stop it, and whatever it is running
    Stop,
    /// Stop it and start it again
    Restart,
    /// Have it start at login, and again if it fails: a launchd agent on macOS, a systemd user unit on Linux
    Install,
    /// Remove that service; any command still starts the daemon
    Uninstall,
}

impl Control {
    pub async fn run(self) -> Result {
        if self == Self::Uninstall && service_manager()?.installed().is_empty() {
            return print("the service was not installed");
        }
        let running = if self == Self::Start { None } else { Daemon::already_running().await? };
        if let Some(daemon) = &running
            && !daemon.stop(matches!(self, Self::Install | Self::Uninstall)).await?
        {
            return Err(Failure::runtime(
                "the daemon is busy; try again once its sessions have ended, or run `wisp daemon stop` first",
            )
            .into());
        }
        let list = |verb: &str, files: Vec<PathBuf>| {
            files.iter().try_for_each(|file| print(&format!("{verb} {}", file.display())))
        };
        match self {
            Self::Stop => return print(if running.is_some() { "wispd has stopped" } else { "wispd was not running" }),
            Self::Uninstall => return list("removed", service_manager()?.uninstall().map_err(Failure::runtime)?),
            Self::Install => list("wrote", install().await?)?,
            Self::Start | Self::Restart => {}
        }
        let identity = Daemon::connect().await?.identity;
        let later = if self == Self::Install { ", and will start at login" } else { "" };
        print(&format!("wispd {} is running, with pid {}{later}", identity.version, identity.pid))
    }
}

pub async fn status(Listing { json }: Listing) -> Result {
    let status: Status = Daemon::connect().await?.control().status(Empty {}).await?.get_ref().parse()?;
    if json {
        return terminal::print_json(&status);
    }
    let models: Vec<_> = status.models.iter().map(|model| format!("{} (pid {})", model.name, model.pid)).collect();
    let rows = [
        ("daemon", format!("wispd {} (pid {})", status.version, status.pid)),
        ("home", status.home.display().to_string()),
        ("sandbox", status.sandbox),
        ("loaded", if models.is_empty() { "no model".into() } else { models.join(", ") }),
        ("sessions", status.sessions.to_string()),
        ("waiting", status.waiting.to_string()),
    ];
    rows.iter().try_for_each(|(name, value)| print(&format!("{name:<9} {value}")))
}

pub async fn doctor(Listing { json }: Listing) -> Result {
    let findings: Vec<Finding> = Daemon::connect().await?.control().doctor(caller()?).await?.get_ref().parse()?;
    terminal::list(&findings, json, "", ["", "check", "detail"], |finding| {
        [finding.status.to_string(), finding.check.clone(), finding.detail.clone()]
    })?;
    if findings.iter().any(|finding| finding.status == Health::Failed) {
        Err(Error::Exit(EXIT_FAILURE))
    } else {
        Ok(())
    }
}
