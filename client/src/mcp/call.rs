//! One tool call: a session in the daemon, and the dialogs that it needs on the way.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ProgressNotificationParam, ProtocolVersion, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestContext, RequestHandle};
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, mpsc};
use wisp_proto::v1::SessionStart;
use wisp_proto::v1::session_input::Input;
use wisp_types::event::Details;
use wisp_types::request::Ticket;
use wisp_types::{Failure, Update};

use super::elicitation;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::session::Link;

/// Clients give up on a call that has shown no progress for a while.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Each session holds a descriptor, and macOS gives a process 256. Calls past this wait.
static SESSIONS: Semaphore = Semaphore::const_new(128);

pub enum Stage {
    Done(Result<Value>),
    /// From 2026-07-28 a server cannot send a request. It returns the form, and the client calls again with the answer.
    NeedsInput(Box<Ticket>),
}

/// Dropping it stops whatever the session is doing.
pub struct Call {
    inputs: mpsc::UnboundedSender<Input>,
    updates: mpsc::UnboundedReceiver<Result<Update>>,
}

/// It goes on while the client is away at a dialog, and lets its thread go when it ends, whether or not anyone is back.
async fn drive(
    start: SessionStart,
    mut inputs: mpsc::UnboundedReceiver<Input>,
    updates: &mpsc::UnboundedSender<Result<Update>>,
) -> Result<Update> {
    let forward = |update| {
        _ = updates.send(Ok(update));
        Ok(())
    };
    let mut link = Link::start(Daemon::connect().await?, start, forward).await?;
    let ending = loop {
        tokio::select! {
            input = inputs.recv() => match input {
                Some(input) => link.send(input),
                None => break Update::Done,
            },
            update = link.next() => match update? {
                ending if ending.ends_input() => break ending,
                Update::Delta(_) | Update::Thinking(_) => {}
                update => forward(update)?,
            },
        }
    };
    link.close().await;
    Ok(ending)
}

fn doing(update: &Update) -> Option<String> {
    let text = match update {
        Update::Activity(text) | Update::Note(text) => text.clone(),
        Update::Event(event) => match &event.details {
            Details::ToolCalled(call) => format!("{} {}", call.tool, call.about()),
            Details::ApprovalPending(it) => format!("waiting for the person: wisp approvals approve {}", it.request),
            Details::InquiryRequested(it) => format!("waiting for the person: wisp questions answer {}", it.inquiry),
            _ => return None,
        },
        _ => return None,
    };
    Some(wisp_types::text::inert_line(&text).into())
}

async fn show(ticket: &Ticket, context: &RequestContext<RoleServer>) -> Option<RequestHandle<RoleServer>> {
    let request: ServerRequest = serde_json::from_value(elicitation::form(&ticket.request)).ok()?;
    context.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await.ok()
}

impl Call {
    /// `turn` is its thread's, which runs one call at a time.
    pub fn start(start: SessionStart, input: Input, turn: Arc<Mutex<()>>) -> Self {
        let ((inputs, queue), (sender, updates)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        _ = inputs.send(input);
        tokio::spawn(async move {
            let _turn = turn.lock().await;
            let _session = SESSIONS.acquire().await;
            if !sender.is_closed() {
                _ = sender.send(drive(start, queue, &sender).await);
            }
        });
        Self { inputs, updates }
    }

    pub fn answer(&self, ticket: &Ticket, result: &Value) {
        if let Some(decision) = elicitation::decision(&ticket.request.subject, result) {
            _ = self.inputs.send(Input::Answer(ticket.answer(decision).into()));
        }
    }

    pub async fn follow(&mut self, context: &RequestContext<RoleServer>) -> Stage {
        let can_be_asked = context.protocol_version().is_none_or(|version| version < ProtocolVersion::V_2026_07_28);
        let (mut dialog, mut latest, mut steps) =
            (None::<(Ticket, RequestHandle<RoleServer>)>, String::from("starting"), 0.0);
        let stage = loop {
            let answered = async {
                match &mut dialog {
                    Some((_, handle)) => (&mut handle.rx).await,
                    None => std::future::pending().await,
                }
            };
            let update = tokio::select! {
                update = self.updates.recv() => update.unwrap_or(Ok(Update::Done)),
                () = context.ct.cancelled() => Ok(Update::Done),
                () = tokio::time::sleep(HEARTBEAT) => Ok(Update::Activity(latest.clone())),
                answer = answered => {
                    // A client that cannot show it leaves it to the inbox.
                    if let (Some((ticket, _)), Ok(Ok(result))) = (dialog.take(), answer) {
                        self.answer(&ticket, &serde_json::to_value(result).unwrap_or_default());
                    }
                    continue;
                }
            };
            if let Some((token, text)) = context.meta.get_progress_token().zip(update.as_ref().ok().and_then(doing)) {
                (latest, steps) = (text, steps + 1.0);
                _ = context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, steps).with_message(&latest))
                    .await;
            }
            match update {
                Ok(Update::Asked(ticket)) if can_be_asked => {
                    dialog = show(&ticket, context).await.map(|it| (*ticket, it))
                }
                Ok(Update::Asked(ticket)) => break Stage::NeedsInput(ticket),
                Ok(Update::Event(event))
                    if matches!(
                        event.details,
                        Details::ApprovalSettled(_) | Details::InquirySettled(_) | Details::InquiryParked(_)
                    ) =>
                {
                    withdraw(dialog.take()).await;
                }
                Ok(Update::Returned(content)) => break Stage::Done(Ok(content)),
                Ok(Update::Failed(failure)) => break Stage::Done(Err(failure.into())),
                Ok(ending) if ending.ends_input() => {
                    break Stage::Done(Err(Failure::runtime("the call was stopped").into()));
                }
                Ok(_) => {}
                Err(error) => break Stage::Done(Err(error)),
            }
        };
        withdraw(dialog).await;
        stage
    }
}

async fn withdraw(dialog: Option<(Ticket, RequestHandle<RoleServer>)>) {
    if let Some((_, handle)) = dialog {
        _ = handle.cancel(Some("it no longer waits for this answer".into())).await;
    }
}
