//! `wisp facts`.

use clap::{Args, Subcommand};
use wisp_proto::v1::{Empty, FactId, Proposal};
use wisp_types::fact::Fact;
use wisp_types::request::{Decision, Request};

use super::Listing;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::request::{self, asker, seconds_waited};
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Facts {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List the permanent facts, which every conversation is given (the default)
    List,
    /// List the facts that wait to be kept or dropped
    Pending,
    /// Keep a waiting fact for good; needs a terminal
    Keep { id: String },
    /// Turn a waiting fact down; needs a terminal
    Drop { id: String },
    /// Ask for a fact to be kept, and print the request's id
    Propose {
        /// SUBJECT [NAME] = VALUE, as in `preference indent = tabs`
        #[arg(required = true)]
        fact: Vec<String>,
    },
    /// Forget a permanent fact; needs a terminal
    Delete { id: String },
}

fn cells(fact: &Fact) -> [String; 5] {
    [fact.id.clone(), fact.source.to_string(), fact.subject.clone(), fact.name.clone(), fact.value.clone()]
}

impl Facts {
    pub async fn run(self) -> Result {
        let (daemon, json) = (Daemon::connect().await?, self.listing.json);
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let facts: Vec<Fact> = daemon.facts().list(Empty {}).await?.get_ref().parse()?;
                terminal::list(&facts, json, "No facts are kept.", ["id", "source", "subject", "name", "value"], cells)
            }
            Action::Pending => {
                let requests: Vec<_> =
                    daemon.waiting().await?.into_iter().filter(|it| it.subject.fact.is_some()).collect();
                request::list(&requests, json, "keep", |it| {
                    let [id, source, subject, name, value] = it.subject.fact.as_ref().map(cells).unwrap_or_default();
                    [it.id.clone(), seconds_waited(it).to_string(), asker(it), id, source, subject, name, value]
                })
            }
            Action::Keep { id } => request::answer(&daemon, id, Decision::Keep).await,
            Action::Drop { id } => request::answer(&daemon, id, Decision::Drop).await,
            Action::Propose { fact } => {
                let proposal = Proposal { caller: Some(caller()?), text: fact.join(" ") };
                let request: Request = daemon.facts().propose(proposal).await?.get_ref().parse()?;
                if json { terminal::print_json(&request) } else { print(&request.id) }
            }
            Action::Delete { id } => {
                print(&format!("forgot {}", daemon.facts().delete(FactId { id }).await?.get_ref().parse::<Fact>()?))
            }
        }
    }
}
