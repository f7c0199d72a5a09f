//! Everything that waits for the person.
//!
//! Every kind of request has one life cycle: it is filed, and then answered, timed out or withdrawn. The first answer
//! wins. It must carry the request's secret and digest, and this crate alone turns it into an [`Answered`].

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wisp_store::Recorder;
use wisp_types::event::{ApprovalAnswered, ApprovalPending, ApprovalSettled};
use wisp_types::request::{Answer, Decision, Request, Settlement, Subject, Ticket, Via};
use wisp_types::{Failure, Update, id};

/// How many settled requests are remembered, to tell a late answerer what became of one.
const REMEMBERED: usize = 1024;

/// Who is asking, and how.
#[derive(Debug, Clone)]
pub struct Asker {
    pub client: String,
    pub thread: String,
    /// Its own client shows a dialog, and is given the ticket to answer with.
    pub has_dialog: bool,
    /// It may be answered from elsewhere too.
    pub out_of_band: bool,
    pub patience: Option<Duration>,
}

/// Proof that the person answered this very subject, and that the journal has the answer.
///
/// Whoever answered is told that it worked when this is dropped, so store what it grants before that.
#[derive(Debug)]
pub struct Answered {
    subject: Subject,
    decision: Decision,
    _receipt: oneshot::Sender<()>,
}

impl Answered {
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn decision(&self) -> &Decision {
        &self.decision
    }
}

#[derive(Debug)]
pub enum Outcome {
    Answered(Answered),
    TimedOut,
    Withdrawn,
}

struct Waiting {
    ticket: Ticket,
    out_of_band: bool,
    recorder: Recorder,
    asker: oneshot::Sender<Answered>,
}

impl Waiting {
    fn settle(&self, outcome: Settlement, via: Option<Via>) {
        let Request { id, subject, thread, .. } = self.ticket.request.clone();
        self.recorder.record(ApprovalSettled { request: id, command: subject.command, thread, outcome, via });
    }
}

#[derive(Default)]
struct State {
    waiting: Vec<Waiting>,
    settled: VecDeque<(String, Settlement)>,
}

impl State {
    fn find(&self, id: &str) -> Result<(usize, &Waiting), Failure> {
        self.waiting.iter().enumerate().find(|(_, waiting)| waiting.ticket.request.id == id).ok_or_else(|| {
            Failure::runtime(match self.settled.iter().find(|(settled, _)| settled == id).map(|(_, outcome)| outcome) {
                Some(Settlement::TimedOut) => format!("request {id} timed out, so nothing will run"),
                Some(Settlement::Withdrawn) => format!("request {id} was withdrawn by its asker, so nothing will run"),
                Some(outcome) => format!("request {id} was already answered: it was {outcome}"),
                None => format!("no request {id} is waiting; `wisp approvals pending` lists those that are"),
            })
        })
    }

    fn take(&mut self, index: usize, outcome: Settlement) -> Waiting {
        let waiting = self.waiting.remove(index);
        self.settled.truncate(REMEMBERED - 1);
        self.settled.push_front((waiting.ticket.request.id.clone(), outcome));
        waiting
    }
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
}

/// Withdraws a request whose asker has stopped waiting, however that came about.
struct Filed<'a> {
    inbox: &'a Inbox,
    id: String,
}

impl Filed<'_> {
    /// False if an answer got there first.
    fn close(&self, outcome: Settlement) -> bool {
        let mut state = self.inbox.state.lock();
        let index = state.find(&self.id).map(|(index, _)| index);
        index.map(|index| state.take(index, outcome).settle(outcome, None)).is_ok()
    }
}

impl Drop for Filed<'_> {
    fn drop(&mut self) {
        self.close(Settlement::Withdrawn);
    }
}

impl Inbox {
    /// Files a request and waits for it to be settled.
    pub async fn ask(&self, subject: Subject, asker: &Asker, recorder: &Recorder, stop: &CancellationToken) -> Outcome {
        let request = Request {
            id: id::random(8),
            subject,
            client: asker.client.clone(),
            thread: asker.thread.clone(),
            asked_at: jiff::Timestamp::now(),
        };
        let ticket = Ticket { request: request.clone(), secret: id::random(32) };
        let (sender, mut answer) = oneshot::channel();
        let filed = Filed { inbox: self, id: request.id.clone() };
        {
            // Under the lock, so that it is in the record before anyone can answer, and answerable once it is.
            let mut state = self.state.lock();
            recorder.record(ApprovalPending {
                request: request.id,
                kind: request.subject.kind,
                command: request.subject.command,
                thread: request.thread,
            });
            if asker.has_dialog {
                recorder.tell(Update::Asked(Box::new(ticket.clone())));
            }
            state.waiting.push(Waiting {
                ticket,
                out_of_band: asker.out_of_band,
                recorder: recorder.clone(),
                asker: sender,
            });
        }
        let deadline = async {
            match asker.patience {
                Some(patience) => tokio::time::sleep(patience).await,
                None => std::future::pending().await,
            }
        };
        let answered = tokio::select! {
            answered = &mut answer => answered,
            () = stop.cancelled() => return Outcome::Withdrawn,
            () = deadline => match filed.close(Settlement::TimedOut) {
                true => return Outcome::TimedOut,
                false => answer.await,
            },
        };
        answered.map_or(Outcome::Withdrawn, Outcome::Answered)
    }

    /// Oldest first.
    pub fn pending(&self) -> Vec<Request> {
        self.state.lock().waiting.iter().map(|waiting| waiting.ticket.request.clone()).collect()
    }

    /// The ticket for a request. Only for a peer that may answer.
    pub fn claim(&self, id: &str) -> Result<Ticket, Failure> {
        match self.state.lock().find(id)? {
            (_, waiting) if waiting.out_of_band => Ok(waiting.ticket.clone()),
            _ => Err(Failure::forbidden("approval.outOfBand is off, so this can be answered only where it was asked")),
        }
    }

    /// Returns once the answer, and whatever it grants, is on the disk.
    pub async fn submit(&self, answer: Answer, via: Via) -> Result<(), Failure> {
        let (outcome, decision) = match &answer.decision {
            Decision::Approve(scope) => (Settlement::Approved, scope.name()),
            Decision::Deny(_) => (Settlement::Denied, "no"),
        };
        let waiting = {
            let mut state = self.state.lock();
            let (index, Waiting { ticket, .. }) = state.find(&answer.id)?;
            // Digests are compared, so that the time taken says nothing about the secret.
            if id::sha256(&answer.secret) != id::sha256(&ticket.secret) || answer.digest != ticket.request.digest() {
                return Err(Failure::forbidden("that answer is not for this request as it stands, so it was ignored"));
            }
            state.take(index, outcome)
        };
        // A task of its own, so that an answerer who hangs up cannot leave the request half settled.
        let delivery = tokio::spawn(async move {
            let Request { id, subject, thread, .. } = waiting.ticket.request.clone();
            let answered = ApprovalAnswered {
                request: id,
                command: subject.command.clone(),
                thread,
                decision: decision.into(),
                via,
            };
            waiting.recorder.commit(answered).await.inspect_err(|_| waiting.settle(Settlement::Withdrawn, None))?;
            waiting.settle(outcome, Some(via));
            let (receipt, stored) = oneshot::channel();
            let delivered = waiting.asker.send(Answered { subject, decision: answer.decision, _receipt: receipt });
            delivered.map_err(|_| Failure::runtime("its asker has just stopped waiting, so nothing will run"))?;
            _ = stored.await;
            Ok(())
        });
        delivery.await.map_err(Failure::runtime)?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use wisp_store::Home;
    use wisp_store::journal::Journal;
    use wisp_types::request::RequestKind;
    use wisp_types::{Level, Scope};

    use super::*;

    #[tokio::test]
    async fn an_answer_needs_the_secret_and_the_digest_and_is_good_once() {
        let folder = tempfile::tempdir().unwrap();
        let recorder = Recorder::for_daemon(Arc::new(
            Journal::open(&Home::open(folder.path()).unwrap(), Default::default()).unwrap(),
        ));
        let asker =
            Asker { client: "test".into(), thread: "t".into(), has_dialog: false, out_of_band: true, patience: None };
        let subject = Subject {
            kind: RequestKind::Command,
            command: "touch a".into(),
            directory: "/p".into(),
            level: Level::Moderate,
            parts: Vec::new(),
            detail: None,
            widest_scope: None,
        };
        let (inbox, stop) = (Inbox::default(), CancellationToken::new());
        let asking = async {
            let outcome = inbox.ask(subject, &asker, &recorder, &stop).await;
            matches!(outcome, Outcome::Answered(it) if it.decision() == &Decision::Approve(Scope::Once))
        };
        let answering = async {
            let ticket = inbox.claim(&inbox.pending()[0].id).unwrap();
            let answer = ticket.answer(Decision::Approve(Scope::Once));
            let mut swapped = ticket.clone();
            swapped.request.subject.command = "touch b".into();
            for forged in [Answer { secret: "guess".into(), ..answer.clone() }, swapped.answer(Decision::Deny(None))] {
                assert!(inbox.submit(forged, Via::Terminal).await.is_err());
            }
            inbox.submit(answer.clone(), Via::Terminal).await.unwrap();
            assert!(inbox.submit(answer, Via::Terminal).await.unwrap_err().message.contains("already answered"));
            assert!(!std::fs::read_to_string(folder.path().join("logs/audit.jsonl")).unwrap().contains(&ticket.secret));
        };
        assert!(tokio::join!(biased; asking, answering).0);
    }
}
