//! `wisp questions`.

use clap::{Args, Subcommand};
use wisp_types::request::{Decision, RequestKind};

use super::Listing;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::request::{self, asker, describe, seconds_waited};
use crate::terminal;

#[derive(Args)]
pub struct Questions {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List the model's questions that are waiting (the default)
    Pending,
    /// Answer one. It prompts for the text, which so stays out of your history; needs a terminal
    Answer { id: String },
    /// Let the model go on without an answer; needs a terminal
    Decline { id: String },
}

impl Questions {
    pub async fn run(self) -> Result {
        let daemon = Daemon::connect().await?;
        match self.action.unwrap_or(Action::Pending) {
            Action::Pending => {
                let mut requests = daemon.waiting().await?;
                requests.retain(|it| it.subject.kind == RequestKind::Question);
                request::list(&requests, self.listing.json, "answer", |it| {
                    [
                        it.id.clone(),
                        seconds_waited(it).to_string(),
                        asker(it),
                        it.subject.options.join(" | "),
                        it.subject.command.clone(),
                    ]
                })
            }
            Action::Decline { id } => request::answer(&daemon, id, Decision::Decline).await,
            Action::Answer { id } => {
                let ticket = request::claim(&daemon, id, &Decision::Decline).await?;
                terminal::show(&describe(&ticket.request));
                let reply = ticket.request.subject.reply(&terminal::read_line("  Answer: ")?);
                terminal::print(&request::submit(&daemon, &ticket, reply).await?)
            }
        }
    }
}
