//! `wisp daemon`, `wisp status` and `wisp doctor`.

use clap::Subcommand;
use wisp_proto::v1::Empty;
use wisp_types::report::{Finding, Health, Status};

use super::Listing;
use crate::daemon::{Daemon, caller};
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
}

impl Control {
    pub async fn run(self) -> Result {
        let running = if self == Self::Start { None } else { Daemon::running().await? };
        if let Some(daemon) = &running {
            daemon.stop(false).await?;
        }
        if self == Self::Stop {
            return print(if running.is_some() { "wispd has stopped" } else { "wispd was not running" });
        }
        let identity = Daemon::connect().await?.identity;
        print(&format!("wispd {} is running, with pid {}", identity.version, identity.pid))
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
