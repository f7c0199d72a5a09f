//! Filing a request, and waiting for it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use wisp_store::Recorder;
use wisp_store::config::{Config, Notifications};
use wisp_types::changes::Preview;
use wisp_types::request::{Request, RequestKind, Settlement, Subject};
use wisp_types::{Failure, Update, id};

use crate::table::Waiting;
use crate::{Answered, Inbox, events};

/// Where a preview that the person has asked for is to be sent.
pub type PreviewWish = oneshot::Sender<Result<Preview, Failure>>;

/// Who is asking, and how.
#[derive(Debug, Clone)]
pub struct Asker {
    pub client: String,
    pub thread: String,
    /// Its own client shows a dialog, and is given the ticket to answer with.
    pub has_dialog: bool,
    /// The process of the agent that is asking through wisp. Nothing that it started may answer.
    pub agent: Option<i32>,
    /// It may be answered from elsewhere too.
    pub out_of_band: bool,
    pub patience: Option<Duration>,
    /// After this long the asker goes on, and the request waits without it.
    pub parks_after: Option<Duration>,
    /// How long the dialog has before a banner goes up too.
    pub banner_delay: Duration,
    pub notifications: Notifications,
    /// It makes previews while it waits.
    pub previews: Option<mpsc::Sender<PreviewWish>>,
}

impl Asker {
    /// As the settings have it for this kind of request.
    pub fn new(kind: RequestKind, client: &str, thread: &str, has_dialog: bool, config: &Config) -> Self {
        let is_question = kind == RequestKind::Question;
        let seconds = match kind {
            RequestKind::Fact => 0,
            RequestKind::Question => config.inquiry.timeout_seconds,
            _ => config.approval.timeout_seconds,
        };
        Self {
            client: client.into(),
            thread: thread.into(),
            has_dialog,
            agent: None,
            out_of_band: config.approval.out_of_band,
            patience: (seconds > 0).then(|| Duration::from_secs(seconds)),
            parks_after: (is_question && !has_dialog).then(|| Duration::from_secs(config.inquiry.park_seconds)),
            banner_delay: Duration::from_secs(if has_dialog { config.approval.banner_delay_seconds } else { 0 }),
            notifications: config.notifications.clone(),
            previews: None,
        }
    }

    pub(crate) fn request(&self, subject: Subject) -> Request {
        let (client, thread) = (self.client.clone(), self.thread.clone());
        Request { id: id::random(8), subject, client, thread, asked_at: Timestamp::now() }
    }
}

#[derive(Debug)]
pub enum Outcome {
    Answered(Box<Answered>),
    TimedOut,
    Withdrawn,
    /// The answer will come as a [`crate::LateReply`].
    Parked,
}

/// Withdraws a request whose asker has stopped waiting, however that came about.
struct Filed {
    inbox: Arc<Inbox>,
    request: Request,
}

impl Filed {
    /// False if an answer got there first, or it has been parked.
    fn close(&self, outcome: Settlement) -> bool {
        let (mut table, id) = (self.inbox.table.lock(), &self.request.id);
        let is_awaited = table.find(id).is_ok_and(|waiting| waiting.asker.is_some());
        let taken = is_awaited.then(|| table.take(id, outcome)).flatten();
        taken.map(|waiting| waiting.recorder.record(events::settled(events::filed(&self.request), outcome))).is_some()
    }

    async fn wait(
        self,
        mut answer: oneshot::Receiver<Answered>,
        asker: Asker,
        recorder: Recorder,
        stop: CancellationToken,
    ) -> Outcome {
        let (mut deadline, mut may_park) = (std::pin::pin!(after(asker.patience)), true);
        let answered = loop {
            tokio::select! {
                answered = &mut answer => break answered,
                () = stop.cancelled() => return Outcome::Withdrawn,
                () = &mut deadline => match self.close(Settlement::TimedOut) {
                    true => return Outcome::TimedOut,
                    false => break answer.await,
                },
                () = after(asker.parks_after), if may_park => {
                    match self.inbox.park(&self.request, &asker, &recorder).await {
                        true => return Outcome::Parked,
                        false => may_park = false,
                    }
                }
            }
        };
        answered.map_or(Outcome::Withdrawn, |answered| Outcome::Answered(Box::new(answered)))
    }
}

impl Drop for Filed {
    fn drop(&mut self) {
        self.close(Settlement::Withdrawn);
    }
}

async fn after(wait: Option<Duration>) {
    match wait {
        Some(wait) => tokio::time::sleep(wait).await,
        None => std::future::pending().await,
    }
}

impl Inbox {
    /// Files a request at once. It is withdrawn if the future, which waits for it to be settled, is dropped.
    pub fn ask(
        self: &Arc<Self>,
        subject: Subject,
        asker: &Asker,
        recorder: &Recorder,
        stop: &CancellationToken,
    ) -> impl Future<Output = Outcome> + use<> {
        let (request, (sender, answer)) = (asker.request(subject), oneshot::channel());
        let waiting = Waiting::new(request.clone(), recorder.clone());
        self.file(Waiting { out_of_band: asker.out_of_band, asker: Some(sender), ..waiting }, asker);
        Filed { inbox: Arc::clone(self), request }.wait(answer, asker.clone(), recorder.clone(), stop.clone())
    }

    pub(crate) fn file(self: &Arc<Self>, waiting: Waiting, asker: &Asker) {
        let waiting = Waiting { agent: asker.agent, previews: asker.previews.clone(), ..waiting };
        // Under the lock, so that it is in the record before anyone can answer, and answerable once it is.
        let mut table = self.table.lock();
        waiting.recorder.record(events::filed(&waiting.ticket.request));
        if asker.has_dialog {
            waiting.recorder.tell(Update::Asked(Box::new(waiting.ticket.clone())));
        }
        self.announce(&waiting, asker);
        table.insert(waiting);
    }
}
