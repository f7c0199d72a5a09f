//! Answering a request from outside its session.

use wisp_proto::v1;
use wisp_types::Failure;
use wisp_types::request::{Decision, Request, RequestKind, Ticket};

use crate::daemon::Daemon;
use crate::error::Result;
use crate::terminal::{self, print};

/// The ticket for a request that `decision` is the right kind of answer to.
pub async fn claim(daemon: &Daemon, id: String, decision: &Decision) -> Result<Ticket> {
    if !terminal::can_ask() {
        return Err(
            Failure::forbidden("only a person can answer; run this in a terminal, with nothing piped in").into()
        );
    }
    let ticket: Ticket = daemon.inbox().claim(v1::RequestId { id }).await?.get_ref().parse()?;
    if decision.fits(ticket.request.subject.kind) { Ok(ticket) } else { Err(ticket.request.misdirected().into()) }
}

/// Gives what came of it, in a few words.
pub async fn submit(daemon: &Daemon, ticket: &Ticket, decision: Decision) -> Result<String> {
    let receipt = daemon.inbox().submit(v1::Answer::from(ticket.answer(decision.clone()))).await?.into_inner();
    let subject = &ticket.request.subject;
    Ok(match (decision, subject.widest_scope) {
        (Decision::Approve(_), None) if subject.kind == RequestKind::OutsideSandbox => {
            "approved once, OUTSIDE the sandbox".into()
        }
        (Decision::Approve(_), None) if subject.kind == RequestKind::Trust => "approved".into(),
        (Decision::Approve(_), None) => "approved once".into(),
        (Decision::Approve(scope), Some(widest)) => format!("approved ({})", scope.min(widest).label()),
        _ if receipt.masked => "answered, with a marker in place of the credential".into(),
        (other, _) => other.settlement().to_string(),
    })
}

/// Answers a request by its id, and prints what it was.
pub async fn answer(daemon: &Daemon, id: String, decision: Decision) -> Result {
    let ticket = claim(daemon, id, &decision).await?;
    let (outcome, subject) = (submit(daemon, &ticket, decision).await?, &ticket.request.subject);
    print(&format!("{outcome}: {}", subject.command))?;
    if subject.kind.is_approval() { print(&format!("  in {}", subject.directory.display())) } else { Ok(()) }
}

/// The answer is bound to the request as it was shown. Gives what came of it, or why it was not taken.
pub async fn answer_shown(daemon: &Daemon, shown: &Request, decision: Decision) -> Result<String, String> {
    let answering = async {
        let ticket = Ticket { request: shown.clone(), ..claim(daemon, shown.id.clone(), &decision).await? };
        submit(daemon, &ticket, decision).await
    };
    answering.await.map_err(|error| error.message())
}
