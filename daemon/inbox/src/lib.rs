//! Everything that waits for the person.
//!
//! Every kind of request has one life cycle: it is filed, and then answered, timed out or withdrawn. The first answer
//! wins. It must carry the request's secret and digest, and this crate alone turns it into an [`Answered`].
//!
//! An approval lives in memory and dies with its asker, so it can never run anything later. A fact, or a question that
//! has been parked, needs no asker and is kept in sled.

mod announce;
mod answer;
mod ask;
mod events;
mod lasting;
pub mod notify;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

pub use answer::Answered;
pub use ask::{Asker, Outcome, PreviewWish};
pub use lasting::LateReply;
use notify::Notifier;
use parking_lot::Mutex;
use table::Table;
use tokio::sync::{oneshot, watch};
use wisp_store::database::Database;
use wisp_store::facts::Facts;
use wisp_store::{Home, Recorder};
use wisp_types::Failure;
use wisp_types::changes::Preview;
use wisp_types::event::{Details, Event, Place};
use wisp_types::request::{Request, Ticket};

pub struct Inbox {
    pub facts: Facts,
    pub notifier: Notifier,
    table: Mutex<Table>,
    shelf: Database,
    late_replies: Mutex<Vec<LateReply>>,
    /// The last event of each request that an earlier daemon left unsettled, or whose answer could not be carried out.
    leftovers: tokio::sync::Mutex<Option<Vec<(Place, Details)>>>,
    /// For requests whose session has gone.
    recorder: Recorder,
}

impl Inbox {
    /// `PROGRAM banner` is to call [`notify::present`].
    pub fn new(home: &Home, recorder: Recorder, unsettled: Vec<Event>, banner_program: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            facts: Facts::new(home),
            notifier: Notifier::new(banner_program),
            table: Mutex::default(),
            shelf: Database::new(home, "inbox", "inbox-1"),
            late_replies: Mutex::default(),
            leftovers: Some(unsettled.into_iter().map(|event| (event.place, event.details)).collect()).into(),
            recorder,
        })
    }

    /// Oldest first.
    pub fn pending(&self) -> Vec<Request> {
        self.table.lock().requests().cloned().collect()
    }

    /// Changes whenever [`Self::pending`] does.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.table.lock().changes.subscribe()
    }

    /// The ticket for a request. Only for a peer that is a person; `lineage` is its process and that one's ancestors.
    pub fn claim(&self, id: &str, lineage: &[i32]) -> Result<Ticket, Failure> {
        match self.table.lock().find_for(id, lineage)? {
            waiting if waiting.out_of_band => Ok(waiting.ticket.clone()),
            _ => Err(Failure::forbidden("approval.outOfBand is off, so this can be answered only where it was asked")),
        }
    }

    /// Has a request's asker try it on a throwaway copy. For a person, as [`Self::claim`] is.
    pub async fn preview(&self, id: &str, lineage: &[i32]) -> Result<Preview, Failure> {
        let asker = self.table.lock().find_for(id, lineage)?.previews.clone();
        let asker = asker.ok_or_else(|| Failure::usage(format!("request {id} is no command, so it has no preview")))?;
        let (wish, made) = oneshot::channel();
        _ = asker.send(wish).await;
        made.await.map_err(|_| Failure::runtime(format!("request {id} was settled before its preview was ready")))?
    }
}

#[cfg(test)]
mod tests;
