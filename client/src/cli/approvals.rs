//! `wisp approvals`.

use clap::{Args, Subcommand};
use wisp_proto::v1::revoke_request::Which;
use wisp_proto::v1::{self, Empty};
use wisp_types::report::ListedGrant;
use wisp_types::request::{Decision, Request, RequestKind};
use wisp_types::text::count;
use wisp_types::{Failure, Grant, Scope};

use super::{Listing, one_of};
use crate::daemon::Daemon;
use crate::error::Result;
use crate::request::{self, answer, asker, seconds_waited};
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Approvals {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List remembered approvals (the default)
    List,
    /// Forget one
    Revoke { id: String },
    /// Forget them all
    Clear {
        /// Only those whose project's folder is gone
        #[arg(long)]
        gone: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// List the requests that are waiting
    Pending,
    /// Show what a waiting command would change, on a throwaway copy; needs a terminal
    Preview { id: String },
    /// Approve a waiting request; needs a terminal
    Approve {
        id: String,
        /// How long the approval holds
        #[arg(long, default_value = "once", value_parser = one_of(Scope::ALL, Scope::name))]
        scope: Scope,
    },
    /// Refuse a waiting request; needs a terminal
    Deny {
        id: String,
        /// A word to the model
        #[arg(long)]
        reason: Option<String>,
    },
}

impl Approvals {
    pub async fn run(self) -> Result {
        let daemon = Daemon::connect().await?;
        match self.action.unwrap_or(Action::List) {
            Action::List => list(&daemon, self.listing).await,
            Action::Revoke { id } => revoke(&daemon, Which::Id(id)).await,
            Action::Clear { gone: true, .. } => revoke(&daemon, Which::Gone(Empty {})).await,
            Action::Clear { yes: false, .. } if !terminal::can_ask() => {
                Err(Failure::usage("without a terminal to ask at, pass -y to forget every approval").into())
            }
            Action::Clear { yes, .. } if yes || terminal::confirm("Forget every remembered approval?")? => {
                revoke(&daemon, Which::All(Empty {})).await
            }
            Action::Clear { .. } => print("nothing was forgotten"),
            Action::Pending => pending(&daemon, self.listing).await,
            Action::Preview { id } => match daemon.preview(id).await? {
                preview if self.listing.json => terminal::print_json(&preview),
                preview => print(&preview.text()),
            },
            Action::Approve { id, scope } => answer(&daemon, id, Decision::Approve(scope)).await,
            Action::Deny { id, reason } => answer(&daemon, id, Decision::Deny(reason)).await,
        }
    }
}

async fn list(daemon: &Daemon, Listing { json }: Listing) -> Result {
    let grants: Vec<ListedGrant> = daemon.gate().list_grants(Empty {}).await?.get_ref().parse()?;
    terminal::list(
        &grants,
        json,
        "No approvals are remembered.",
        ["id", "scope", "level", "until", "where", "pattern"],
        |ListedGrant { grant, gone }| {
            let until = grant.expires_at.map_or_else(|| "it ends".into(), |time| time.strftime("%F").to_string());
            let place = if grant.scope == Scope::Always {
                "anywhere".into()
            } else {
                format!("{}{}", grant.working_directory.display(), if *gone { " (gone)" } else { "" })
            };
            [grant.id.clone(), grant.scope.to_string(), grant.level.to_string(), until, place, grant.pattern.clone()]
        },
    )
}

async fn revoke(daemon: &Daemon, which: Which) -> Result {
    let removed: Vec<Grant> =
        daemon.gate().revoke(v1::RevokeRequest { which: Some(which) }).await?.get_ref().parse()?;
    print(&format!("forgot {}", count(removed.len(), "approval")))
}

async fn pending(daemon: &Daemon, Listing { json }: Listing) -> Result {
    let requests: Vec<Request> = daemon.inbox().pending(Empty {}).await?.get_ref().parse()?;
    request::list(&requests, json, "approve", |it| {
        let outside = if it.subject.kind == RequestKind::OutsideSandbox { " OUTSIDE the sandbox" } else { "" };
        let (level, directory) = (it.subject.level.to_string(), it.subject.directory.display().to_string());
        [
            it.id.clone(),
            level,
            seconds_waited(it).to_string(),
            asker(it) + outside,
            directory,
            it.subject.command.clone(),
        ]
    })
}
