//! Between the wire's messages and the plain types, which is as far as prost's types go.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::{Code, Status};
use wisp_types::request::{Answer, Decision};
use wisp_types::{Failure, FailureKind, Stream, Update};

use crate::v1::{self, answer, session_update};

impl v1::Document {
    pub fn of(value: &impl Serialize) -> Self {
        // Only a path that is not UTF-8 can fail here, and the reader then reports an unreadable reply.
        Self { json: serde_json::to_string(value).unwrap_or_default() }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_str(&self.json).map_err(|error| {
            Failure::runtime(format!("the daemon's reply could not be read ({error}); try `wisp daemon restart`"))
        })
    }
}

pub fn status_of(Failure { kind, message }: Failure) -> Status {
    match kind {
        FailureKind::Usage => Status::invalid_argument(message),
        FailureKind::Forbidden => Status::permission_denied(message),
        FailureKind::NoModel => Status::not_found(message),
        FailureKind::Runtime => Status::failed_precondition(message),
    }
}

pub fn failure_of(status: &Status) -> Failure {
    let kind = match status.code() {
        Code::InvalidArgument => FailureKind::Usage,
        Code::PermissionDenied => FailureKind::Forbidden,
        Code::NotFound => FailureKind::NoModel,
        Code::FailedPrecondition | Code::OutOfRange | Code::ResourceExhausted => FailureKind::Runtime,
        Code::Unimplemented => return Failure::runtime("the running daemon cannot do this; run `wisp daemon restart`"),
        _ => {
            return Failure::runtime(
                "the daemon went away. Nothing is run again by itself; `wisp logs --last 10` shows how far it got",
            );
        }
    };
    Failure::new(kind, status.message())
}

impl From<Answer> for v1::Answer {
    fn from(Answer { id, secret, digest, decision }: Answer) -> Self {
        let decision = match decision {
            Decision::Approve(scope) => answer::Decision::Approve(scope.to_string()),
            Decision::Deny(reason) => answer::Decision::Deny(reason.unwrap_or_default()),
            Decision::Keep => answer::Decision::Keep(true),
            Decision::Drop => answer::Decision::Keep(false),
            Decision::Reply(text) => answer::Decision::Reply(text),
            Decision::Decline => answer::Decision::Decline(v1::Empty {}),
        };
        Self { id, secret, digest, decision: Some(decision) }
    }
}

impl TryFrom<v1::Answer> for Answer {
    type Error = Failure;

    fn try_from(v1::Answer { id, secret, digest, decision }: v1::Answer) -> Result<Self, Failure> {
        let decision = match decision.ok_or_else(|| Failure::usage("the answer has no decision"))? {
            answer::Decision::Approve(scope) => Decision::Approve(scope.parse().map_err(Failure::usage)?),
            answer::Decision::Deny(reason) => Decision::Deny(Some(reason).filter(|reason| !reason.is_empty())),
            answer::Decision::Keep(true) => Decision::Keep,
            answer::Decision::Keep(false) => Decision::Drop,
            answer::Decision::Reply(text) => Decision::Reply(text),
            answer::Decision::Decline(_) => Decision::Decline,
        };
        Ok(Self { id, secret, digest, decision })
    }
}

impl From<Update> for v1::SessionUpdate {
    fn from(update: Update) -> Self {
        use session_update::Update as Wire;
        let update = match update {
            Update::Ready { session, model } => Wire::Ready(v1::SessionReady { session, model }),
            Update::Event(event) => Wire::Event(v1::Document::of(&event)),
            Update::Delta(text) => Wire::Delta(text),
            Update::Thinking(text) => Wire::Thinking(text),
            Update::Activity(text) => Wire::Activity(text),
            Update::Note(text) => Wire::Note(text),
            Update::Output(Stream::Stdout, bytes) => Wire::Stdout(bytes),
            Update::Output(Stream::Stderr, bytes) => Wire::Stderr(bytes),
            Update::Asked(ticket) => Wire::Asked(v1::Document::of(&ticket)),
            Update::Replied(report) => Wire::Replied(v1::Document::of(&report)),
            Update::Executed(report) => Wire::Executed(v1::Document::of(&report)),
            Update::Standing(standing) => Wire::Standing(v1::Document::of(&standing)),
            Update::Vcs(vcs) => Wire::Vcs(v1::Document::of(&vcs)),
            Update::Page(page) => Wire::Page(v1::Document::of(&page)),
            Update::Choice(choice) => Wire::Choice(v1::Document::of(&choice)),
            Update::Returned(content) => Wire::Returned(v1::Document::of(&content)),
            Update::Judged(judgement) => Wire::Judged(v1::Document::of(&judgement)),
            Update::Done => Wire::Done(v1::Empty {}),
            Update::Failed(failure) => Wire::Failed(v1::Document::of(&failure)),
        };
        Self { update: Some(update) }
    }
}

impl v1::SessionUpdate {
    /// `None` for a kind of update that a later release added.
    pub fn into_update(self) -> Result<Option<Update>, Failure> {
        use session_update::Update as Wire;
        let Some(update) = self.update else { return Ok(None) };
        Ok(Some(match update {
            Wire::Ready(v1::SessionReady { session, model }) => Update::Ready { session, model },
            Wire::Event(event) => Update::Event(event.parse()?),
            Wire::Delta(text) => Update::Delta(text),
            Wire::Thinking(text) => Update::Thinking(text),
            Wire::Activity(text) => Update::Activity(text),
            Wire::Note(text) => Update::Note(text),
            Wire::Stdout(bytes) => Update::Output(Stream::Stdout, bytes),
            Wire::Stderr(bytes) => Update::Output(Stream::Stderr, bytes),
            Wire::Asked(ticket) => Update::Asked(ticket.parse()?),
            Wire::Replied(report) => Update::Replied(report.parse()?),
            Wire::Executed(report) => Update::Executed(report.parse()?),
            Wire::Standing(standing) => Update::Standing(standing.parse()?),
            Wire::Vcs(vcs) => Update::Vcs(vcs.parse()?),
            Wire::Page(page) => Update::Page(page.parse()?),
            Wire::Choice(choice) => Update::Choice(choice.parse()?),
            Wire::Returned(content) => Update::Returned(content.parse()?),
            Wire::Judged(judgement) => Update::Judged(judgement.parse()?),
            Wire::Done(_) => Update::Done,
            Wire::Failed(failure) => Update::Failed(failure.parse()?),
        }))
    }
}
