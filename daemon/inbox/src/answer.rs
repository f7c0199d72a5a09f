//! Taking the person's answer.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wisp_types::request::{Answer, Decision, MAX_REPLY_BYTES, Settlement, Subject, Ticket, Via};
use wisp_types::{Failure, id};

use crate::table::Waiting;
use crate::{Inbox, events};

/// Proof that the person answered this very subject, and that the journal has the answer.
///
/// Whoever answered is told that it worked when this is dropped, so store what it grants before that.
#[derive(Debug)]
pub struct Answered {
    subject: Subject,
    decision: Decision,
    via: Via,
    _receipt: oneshot::Sender<()>,
}

impl Answered {
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    pub fn via(&self) -> Via {
        self.via
    }
}

fn check(answer: &Answer, Ticket { request, secret }: &Ticket) -> Result<(), Failure> {
    // Digests are compared, so that the time taken says nothing about the secret.
    if id::sha256(&answer.secret) != id::sha256(secret) || answer.digest != request.digest() {
        return Err(Failure::forbidden("that answer is not for this request as it stands, so it was ignored"));
    }
    match &answer.decision {
        decision if !decision.fits(request.subject.kind) => Err(request.misdirected()),
        Decision::Reply(text) if text.trim().is_empty() || text.len() > MAX_REPLY_BYTES => {
            Err(Failure::usage(format!("an answer has 1 to {MAX_REPLY_BYTES} bytes; the question is still waiting")))
        }
        _ => Ok(()),
    }
}

impl Inbox {
    /// Returns once the answer, and whatever it grants, is on the disk. Gives the decision as it was recorded.
    pub async fn submit(self: &Arc<Self>, answer: Answer, via: Via) -> Result<Decision, Failure> {
        let waiting = {
            let mut table = self.table.lock();
            check(&answer, &table.find(&answer.id)?.ticket)?;
            table.take(&answer.id, answer.decision.settlement())
        };
        let waiting = waiting.ok_or_else(|| Failure::runtime("that request has gone"))?;
        let decision = match answer.decision {
            Decision::Reply(text) => Decision::Reply(waiting.recorder.markers().mask_output(&text).into()),
            other => other,
        };
        // A task of its own, so that an answerer who hangs up cannot leave the request half settled.
        let delivery = tokio::spawn(Arc::clone(self).deliver(waiting, decision.clone(), via));
        delivery.await.map_err(Failure::runtime)?.map(|()| decision)
    }

    async fn deliver(self: Arc<Self>, mut waiting: Waiting, decision: Decision, via: Via) -> Result<(), Failure> {
        let (request, recorder) = (waiting.ticket.request.clone(), waiting.recorder.clone());
        let event = events::answered(&request, &decision, via);
        let committed = recorder.commit(event.clone()).await;
        let Some(asker) = waiting.asker.take() else {
            if let Err(failure) = committed {
                let (mut table, waiting) = (self.table.lock(), Waiting { over: CancellationToken::new(), ..waiting });
                self.expire(&waiting);
                table.insert(waiting);
                return Err(Failure::runtime(format!("{failure}. The request is still waiting")));
            }
            // Once the journal has the answer it stands, and what is left of it is tried until it works.
            let outcome = decision.settlement();
            if let Err(failure) = self.conclude(request, Some(decision), &recorder).await {
                self.leftovers.lock().await.get_or_insert_default().push((recorder.place().clone(), event));
                return Err(Failure::runtime(format!(
                    "{failure}. Your answer is recorded, and takes effect after that"
                )));
            }
            recorder.record(events::settled(event, outcome));
            return Ok(());
        };
        committed.inspect_err(|_| recorder.record(events::settled(events::filed(&request), Settlement::Withdrawn)))?;
        recorder.record(events::settled(event, decision.settlement()));
        let (receipt, stored) = oneshot::channel();
        let delivered = asker.send(Answered { subject: request.subject, decision, via, _receipt: receipt });
        delivered.map_err(|_| Failure::runtime("its asker has just stopped waiting, so nothing will run"))?;
        _ = stored.await;
        Ok(())
    }
}
