//! A request's life cycle in the journal's words, where a question is an `inquiry` and all else an `approval`.

use wisp_types::event::{
    ApprovalAnswered, ApprovalPending, ApprovalSettled, Details, InquiryAnswered, InquiryRequested, InquirySettled,
};
use wisp_types::request::{Decision, Request, RequestKind, Settlement, Via};

pub fn filed(request: &Request) -> Details {
    let Request { id, subject, thread, .. } = request.clone();
    match subject.kind {
        RequestKind::Question => {
            InquiryRequested { inquiry: id, question: subject.command, options: subject.options }.into()
        }
        kind => ApprovalPending { request: id, kind, command: subject.command, thread }.into(),
    }
}

pub fn answered(request: &Request, decision: &Decision, via: Via) -> Details {
    let Request { id, subject, thread, .. } = request.clone();
    let decision = match decision {
        Decision::Approve(scope) => scope.name(),
        Decision::Deny(_) => "no",
        Decision::Keep => "keep",
        Decision::Drop => "drop",
        Decision::Reply(_) | Decision::Decline => {
            let answer = if let Decision::Reply(text) = decision { Some(text.clone()) } else { None };
            return InquiryAnswered { inquiry: id, question: subject.command, answer, via }.into();
        }
    };
    ApprovalAnswered { request: id, command: subject.command, thread, decision: decision.into(), via }.into()
}

/// The id of the request that an event filed or answered.
pub fn request_of(event: &Details) -> Option<&str> {
    match event {
        Details::ApprovalPending(ApprovalPending { request: id, .. })
        | Details::ApprovalAnswered(ApprovalAnswered { request: id, .. })
        | Details::InquiryRequested(InquiryRequested { inquiry: id, .. })
        | Details::InquiryAnswered(InquiryAnswered { inquiry: id, .. }) => Some(id),
        _ => None,
    }
}

/// The answer in an event, if it is of a kind that still means something once its asker has gone.
pub fn lasting_decision(event: &Details) -> Option<Decision> {
    match event {
        Details::ApprovalAnswered(it) if it.decision == "keep" => Some(Decision::Keep),
        Details::ApprovalAnswered(it) if it.decision == "drop" => Some(Decision::Drop),
        Details::InquiryAnswered(it) => Some(it.answer.clone().map_or(Decision::Decline, Decision::Reply)),
        _ => None,
    }
}

/// The ending for the last event that a request had.
pub fn settled(last: Details, outcome: Settlement) -> Details {
    match last {
        Details::ApprovalPending(ApprovalPending { request, command, thread, .. }) => {
            ApprovalSettled { request, command, thread, outcome, via: None }.into()
        }
        Details::ApprovalAnswered(ApprovalAnswered { request, command, thread, via, .. }) => {
            ApprovalSettled { request, command, thread, outcome, via: Some(via) }.into()
        }
        Details::InquiryRequested(InquiryRequested { inquiry, question, .. }) => {
            InquirySettled { inquiry, question, outcome, answer: None, via: None }.into()
        }
        Details::InquiryAnswered(InquiryAnswered { inquiry, question, answer, via }) => {
            InquirySettled { inquiry, question, outcome, answer, via: Some(via) }.into()
        }
        other => other,
    }
}
