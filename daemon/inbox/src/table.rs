//! The requests that are waiting, and what became of the latest others.

use std::collections::VecDeque;

use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;
use wisp_store::Recorder;
use wisp_types::request::{Request, Settlement, Ticket};
use wisp_types::{Failure, id};

use crate::{Answered, PreviewWish};

/// How many settled requests are remembered, to tell a late answerer what became of one.
const REMEMBERED: usize = 1024;

pub struct Waiting {
    pub ticket: Ticket,
    pub out_of_band: bool,
    pub agent: Option<i32>,
    pub recorder: Recorder,
    /// Who takes the answer. With nobody, the request is on the shelf.
    pub asker: Option<oneshot::Sender<Answered>>,
    pub previews: Option<mpsc::Sender<PreviewWish>>,
    /// For a parked question.
    pub deadline: Option<jiff::Timestamp>,
    /// Ends its banner and its deadline.
    pub over: CancellationToken,
}

impl Waiting {
    pub fn new(request: Request, recorder: Recorder) -> Self {
        let ticket = Ticket { request, secret: id::random(32) };
        Self {
            ticket,
            out_of_band: true,
            agent: None,
            recorder,
            asker: None,
            previews: None,
            deadline: None,
            over: CancellationToken::new(),
        }
    }
}

#[derive(Default)]
pub struct Table {
    waiting: Vec<Waiting>,
    settled: VecDeque<(String, Settlement)>,
    pub changes: watch::Sender<()>,
}

impl Table {
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.waiting.iter().map(|waiting| &waiting.ticket.request)
    }

    pub fn has_seen(&self, id: &str) -> bool {
        self.requests().any(|request| request.id == id) || self.settled.iter().any(|(settled, _)| settled == id)
    }

    pub fn insert(&mut self, waiting: Waiting) {
        let at = self.waiting.partition_point(|it| it.ticket.request.asked_at <= waiting.ticket.request.asked_at);
        self.waiting.insert(at, waiting);
        self.changes.send_replace(());
    }

    pub fn find(&mut self, id: &str) -> Result<&mut Waiting, Failure> {
        self.waiting.iter_mut().find(|waiting| waiting.ticket.request.id == id).ok_or_else(|| {
            Failure::runtime(match self.settled.iter().find(|(settled, _)| settled == id).map(|(_, outcome)| outcome) {
                Some(Settlement::TimedOut) => format!("request {id} timed out, so nothing will run"),
                Some(Settlement::Withdrawn) => format!("request {id} was withdrawn by its asker, so nothing will run"),
                Some(outcome) => format!("request {id} was already answered: it was {outcome}"),
                None => format!("no request {id} is waiting; `wisp inbox` shows those that are"),
            })
        })
    }

    /// `lineage` is the process that wants it, and that one's ancestors.
    pub fn find_for(&mut self, id: &str, lineage: &[i32]) -> Result<&mut Waiting, Failure> {
        match self.find(id)? {
            waiting if waiting.agent.is_some_and(|agent| lineage.contains(&agent)) => Err(Failure::forbidden(
                "this was started by the agent that is asking, so it cannot answer; use a terminal of your own",
            )),
            waiting => Ok(waiting),
        }
    }

    /// Whoever takes a request out is the one who settles it.
    pub fn take(&mut self, id: &str, outcome: Settlement) -> Option<Waiting> {
        let index = self.requests().position(|request| request.id == id)?;
        let waiting = self.waiting.remove(index);
        waiting.over.cancel();
        self.settled.truncate(REMEMBERED - 1);
        self.settled.push_front((id.into(), outcome));
        self.changes.send_replace(());
        Some(waiting)
    }
}
