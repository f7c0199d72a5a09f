//! `wisp trust`.

use clap::{Args, Subcommand};
use wisp_proto::v1::{TrustGrant, TrustScope};
use wisp_types::Failure;
use wisp_types::extension::{self, Extension, Extensions, ListedExtension, Trust};
use wisp_types::text::count;

use super::Listing;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::render::MUTED;
use crate::terminal::{self, print};

const NONE_HERE: &str = "This project has no hooks or servers.";

#[derive(Args)]
pub struct Trusting {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// Show each one's exact command, and ask whether to trust them (the default at a terminal)
    Grant {
        /// Do not ask first; it still needs a terminal
        #[arg(short, long)]
        yes: bool,
    },
    /// List them, with whether each is trusted
    List {
        /// All that you have trusted or refused, in any project
        #[arg(long)]
        all: bool,
    },
    /// Take trust back; running sessions stop using them too
    Revoke {
        /// In every project
        #[arg(long)]
        all: bool,
    },
}

fn scope(everywhere: bool) -> Result<TrustScope> {
    Ok(TrustScope { caller: Some(caller()?), everywhere })
}

async fn fetch(daemon: &Daemon, everywhere: bool) -> Result<Vec<ListedExtension>> {
    let Extensions { extensions, warnings } = daemon.trust().list(scope(everywhere)?).await?.get_ref().parse()?;
    warnings.iter().for_each(|warning| terminal::say(MUTED, warning));
    Ok(extensions)
}

impl Trusting {
    pub async fn run(self) -> Result {
        let (daemon, json) = (Daemon::connect().await?, self.listing.json);
        let usual =
            if terminal::can_ask() && !json { Action::Grant { yes: false } } else { Action::List { all: false } };
        match self.action.unwrap_or(usual) {
            Action::Grant { yes } => grant(&daemon, yes).await,
            Action::List { all } => terminal::list(
                &fetch(&daemon, all).await?,
                json,
                if all { "Nothing is trusted." } else { NONE_HERE },
                ["trust", "what", "where", "command"],
                |ListedExtension { extension: it, trust, .. }| {
                    let (title, folder) = (extension::title(it.role, &it.name), it.folder.display().to_string());
                    [trust.to_string(), title, folder, it.command.clone()]
                },
            ),
            Action::Revoke { all } => {
                let forgotten: Vec<Extension> = daemon.trust().revoke(scope(all)?).await?.get_ref().parse()?;
                print(&format!("forgot {}", count(forgotten.len(), "extension")))
            }
        }
    }
}

async fn grant(daemon: &Daemon, yes: bool) -> Result {
    if !terminal::can_ask() {
        return Err(Failure::forbidden("only a person can trust; run this in a terminal, with nothing piped in").into());
    }
    let listed = fetch(daemon, false).await?;
    listed.iter().try_for_each(|it| print(&it.describe()))?;
    let digests: Vec<_> =
        listed.iter().filter(|it| it.trust != Trust::Trusted).map(|it| it.extension.digest()).collect();
    if digests.is_empty() {
        return print(if listed.is_empty() {
            NONE_HERE
        } else {
            "\nAll are trusted. `wisp trust revoke` takes that back."
        });
    }
    print(&format!("\n{}", extension::MEANING))?;
    let what = count(digests.len(), "extension");
    if !yes && !terminal::confirm(&format!("Trust {what}?"))? {
        return print("nothing was trusted");
    }
    daemon.trust().grant(TrustGrant { caller: Some(caller()?), digests }).await?;
    print(&format!("trusted {what}"))
}
