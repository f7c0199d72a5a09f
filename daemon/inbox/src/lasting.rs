//! Requests that outlive their asker and the daemon: facts, and parked questions. The shelf is where they wait.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use wisp_store::Recorder;
use wisp_store::database::Change;
use wisp_store::facts::check_for_credentials;
use wisp_types::event::{Details, InquiryParked, Place};
use wisp_types::fact::Fact;
use wisp_types::request::{Decision, Request, RequestKind, Settlement, Subject};
use wisp_types::{Failure, Level};

use crate::table::Waiting;
use crate::{Asker, Inbox, events};

const REQUESTS: &str = "request/";
const REPLIES: &str = "reply/";
/// More than anyone would answer.
const MAX_FACT_REQUESTS: usize = 200;
/// A thread that has not come back for its answer by then never will.
const REPLY_LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);

/// After longer than this, an agent's process id may be another program's.
const AGENT_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

#[derive(Serialize, Deserialize)]
struct Shelved {
    request: Request,
    place: Place,
    deadline: Option<Timestamp>,
    #[serde(default)]
    agent: Option<i32>,
}

/// What came of a parked question, until its thread has taken it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LateReply {
    pub request: Request,
    pub outcome: Settlement,
    pub answer: Option<String>,
    at: Timestamp,
}

fn removal(prefix: &str, id: &str) -> Change {
    Change::Remove(format!("{prefix}{id}").into())
}

impl Inbox {
    async fn with_shelf<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let inbox = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || work(&inbox)).await.map_err(Failure::runtime)?;
        done.map_err(|error| {
            let path = self.shelf.path().display();
            Failure::runtime(format!(
                "{path} cannot be used ({error}); make room on its disk, or if it is damaged move it away"
            ))
        })
    }

    async fn shelve(
        self: &Arc<Self>,
        request: &Request,
        recorder: &Recorder,
        deadline: Option<Timestamp>,
        agent: Option<i32>,
    ) -> Result<(), Failure> {
        self.resume().await?;
        let shelved = Shelved { request: request.clone(), place: recorder.place().clone(), deadline, agent };
        let key = format!("{REQUESTS}{}", request.id);
        self.with_shelf(move |inbox| inbox.shelf.apply(vec![Change::put_json(key, &shelved)?])).await
    }

    /// Files a request to keep a fact for good, unless the same is waiting already.
    pub async fn propose(
        self: &Arc<Self>,
        fact: Fact,
        directory: PathBuf,
        asker: &Asker,
        recorder: &Recorder,
    ) -> Result<Request, Failure> {
        check_for_credentials(&fact, recorder)?;
        let subject = Subject::new(RequestKind::Fact, fact.to_string(), directory, Level::Safe);
        let proposed: Vec<_> = self.pending().into_iter().filter(|it| it.subject.kind == RequestKind::Fact).collect();
        if let Some(same) = proposed.iter().find(|it| it.subject.command == subject.command) {
            return Ok(same.clone());
        }
        if proposed.len() >= MAX_FACT_REQUESTS {
            return Err(Failure::runtime(format!(
                "{MAX_FACT_REQUESTS} facts are waiting already; answer some in `wisp inbox`"
            )));
        }
        let (request, recorder) = (asker.request(Subject { fact: Some(fact), ..subject }), recorder.detached());
        self.shelve(&request, &recorder, None, asker.agent).await?;
        self.file(Waiting::new(request.clone(), recorder), asker);
        Ok(request)
    }

    /// Lets a question wait without its asker. False if it could not be stored, or was answered meanwhile.
    pub(crate) async fn park(self: &Arc<Self>, request: &Request, asker: &Asker, recorder: &Recorder) -> bool {
        let deadline = asker.patience.and_then(|patience| request.asked_at.checked_add(patience).ok());
        if let Err(failure) = self.shelve(request, recorder, deadline, asker.agent).await {
            tracing::warn!("a question was not parked: {failure}");
            return false;
        }
        if let Ok(waiting) = self.table.lock().find(&request.id) {
            recorder.record(InquiryParked { inquiry: request.id.clone(), question: request.subject.command.clone() });
            (waiting.asker, waiting.recorder) = (None, recorder.detached());
            waiting.deadline = deadline;
            self.expire(waiting);
            return true;
        }
        let change = removal(REQUESTS, &request.id);
        _ = self.with_shelf(|inbox| inbox.shelf.apply(vec![change])).await;
        false
    }

    pub(crate) fn expire(self: &Arc<Self>, waiting: &Waiting) {
        let Some(deadline) = waiting.deadline else { return };
        let (inbox, request, over) = (Arc::clone(self), waiting.ticket.request.clone(), waiting.over.clone());
        tokio::spawn(async move {
            let left = Duration::try_from(deadline.duration_since(Timestamp::now())).unwrap_or_default();
            over.run_until_cancelled(tokio::time::sleep(left)).await?;
            let Waiting { recorder, .. } = inbox.table.lock().take(&request.id, Settlement::TimedOut)?;
            inbox.conclude(request.clone(), None, &recorder).await.ok()?;
            recorder.record(events::settled(events::filed(&request), Settlement::TimedOut));
            Some(())
        });
    }

    /// Carries out an answer, or with none the lack of one, and takes the request off the shelf. It can be repeated.
    pub(crate) async fn conclude(
        self: &Arc<Self>,
        request: Request,
        decision: Option<Decision>,
        recorder: &Recorder,
    ) -> Result<(), Failure> {
        if let (Some(Decision::Keep), Some(fact)) = (&decision, &request.subject.fact) {
            self.facts.keep(fact.clone(), recorder)?;
        }
        self.with_shelf(move |inbox| {
            let (id, outcome) =
                (request.id.clone(), decision.as_ref().map_or(Settlement::TimedOut, Decision::settlement));
            let answer = if let Some(Decision::Reply(text)) = decision { Some(text) } else { None };
            let reply = (request.subject.kind == RequestKind::Question).then(|| LateReply {
                request,
                outcome,
                answer,
                at: Timestamp::now(),
            });
            let kept = reply.as_ref().map(|reply| Change::put_json(format!("{REPLIES}{id}"), reply)).transpose()?;
            inbox.shelf.apply([removal(REQUESTS, &id)].into_iter().chain(kept).collect())?;
            inbox.late_replies.lock().extend(reply);
            Ok(())
        })
        .await
    }

    pub fn late_replies(&self, thread: &str) -> Vec<LateReply> {
        self.late_replies.lock().iter().filter(|reply| reply.request.thread == thread).cloned().collect()
    }

    /// For once the thread has them.
    pub async fn forget(self: &Arc<Self>, replies: &[LateReply]) -> Result<(), Failure> {
        if replies.is_empty() {
            return Ok(());
        }
        self.late_replies.lock().retain(|kept| !replies.iter().any(|reply| reply.request.id == kept.request.id));
        let changes = replies.iter().map(|reply| removal(REPLIES, &reply.request.id)).collect();
        self.with_shelf(|inbox| inbox.shelf.apply(changes)).await
    }

    /// Reads the shelf, and finishes what the daemon before this one left. An answer that the journal has is carried
    /// out, and whatever needed its asker is withdrawn. What fails is tried again by the next call.
    pub async fn resume(self: &Arc<Self>) -> Result<(), Failure> {
        let mut leftovers = self.leftovers.lock().await;
        let Some(unsettled) = leftovers.as_mut() else { return Ok(()) };
        let is_approval = |(_, details): &mut (Place, Details)| {
            details.kind().starts_with("approval") && events::lasting_decision(details).is_none()
        };
        for (place, details) in unsettled.extract_if(.., is_approval) {
            self.recorder.at(place).record(events::settled(details, Settlement::Withdrawn));
        }
        let read = self.with_shelf(|inbox| Ok((inbox.shelf.scan_json(REQUESTS)?, inbox.shelf.scan_json(REPLIES)?)));
        let (mut shelved, replies): (Vec<Shelved>, Vec<LateReply>) = read.await?;
        let (stale, fresh): (Vec<_>, _) =
            replies.into_iter().partition(|it| Timestamp::now().duration_since(it.at) > REPLY_LIFETIME);
        *self.late_replies.lock() = fresh;
        _ = self.forget(&stale).await;

        for (place, details) in leftovers.take().unwrap_or_default() {
            let (recorder, decision) = (self.recorder.at(place.clone()), events::lasting_decision(&details));
            let index = shelved.iter().position(|it| Some(it.request.id.as_str()) == events::request_of(&details));
            match (index, &decision) {
                (Some(index), Some(_))
                    if self.conclude(shelved[index].request.clone(), decision.clone(), &recorder).await.is_ok() =>
                {
                    shelved.remove(index);
                }
                (Some(index), None) => {
                    let Request { id, subject, .. } = shelved[index].request.clone();
                    recorder.record(InquiryParked { inquiry: id, question: subject.command });
                    continue;
                }
                (Some(index), Some(_)) => {
                    shelved.remove(index);
                    leftovers.get_or_insert_default().push((place, details));
                    continue;
                }
                (None, _) => {}
            }
            recorder.record(events::settled(details, decision.map_or(Settlement::Withdrawn, |it| it.settlement())));
        }
        for Shelved { request, place, deadline, agent } in shelved {
            let agent = agent.filter(|_| Timestamp::now().duration_since(request.asked_at) < AGENT_LIFETIME);
            let (mut table, waiting) =
                (self.table.lock(), Waiting { deadline, agent, ..Waiting::new(request, self.recorder.at(place)) });
            if !table.has_seen(&waiting.ticket.request.id) {
                self.expire(&waiting);
                table.insert(waiting);
            }
        }
        Ok(())
    }
}
