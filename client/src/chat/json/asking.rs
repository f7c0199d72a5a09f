//! What the program has been asked, and its answers.

use serde_json::json;
use wisp_proto::v1::session_input::Input;
use wisp_types::request::{Decision, MAX_REPLY_BYTES, Request, RequestKind, Ticket};
use wisp_types::view::Choice;

use super::{emit, say, wire};
use crate::error::Result;
use crate::request::answer_shown;
use crate::session::Link;

/// What the ids of other sessions' requests start with.
const FOREIGN: &str = "mcp-";

#[derive(Default)]
pub struct Asking {
    /// What `hello` said that the program can do.
    effects: Option<Vec<String>>,
    /// The program's input has ended, so it will answer nothing more.
    is_closed: bool,
    own: Vec<Ticket>,
    listed: Vec<Request>,
    /// Those of `listed` that the program has been shown.
    foreign: Vec<Request>,
    choice: Option<(String, Choice)>,
    choices: usize,
}

fn refuse(ticket: &Ticket, link: &Link) {
    let reason = Some("the program that drives this chat cannot ask the person".into());
    let decision = if ticket.request.subject.kind.is_approval() { Decision::Deny(reason) } else { Decision::Decline };
    link.send(Input::Answer(ticket.answer(decision).into()));
}

impl Asking {
    /// With no `hello`, a program is taken to answer its own approvals.
    pub fn can(&self, effect: &str) -> bool {
        self.effects.as_ref().map_or(effect == "approve", |effects| effects.iter().any(|it| it == effect))
    }

    pub fn holds_turn(&self) -> bool {
        !self.own.is_empty()
    }

    pub fn declare(&mut self, effects: Vec<String>, thread: &str) -> Result {
        self.effects = Some(effects);
        self.list(self.listed.clone(), thread)
    }

    pub fn close(&mut self, link: &Link) {
        self.is_closed = true;
        self.own.drain(..).for_each(|ticket| refuse(&ticket, link));
    }

    pub fn asked(&mut self, ticket: Ticket, link: &Link) -> Result {
        if self.is_closed || ticket.request.subject.kind.is_approval() && !self.can("approve") {
            refuse(&ticket, link);
            return Ok(());
        }
        let (kind, fields) = wire::request(&ticket.request.id, &ticket.request, true);
        self.own.push(ticket);
        emit(kind, fields)
    }

    pub fn settled(&mut self, id: &str) -> Result {
        self.own
            .extract_if(.., |ticket| ticket.request.id == id)
            .try_for_each(|_| emit("withdrawn", json!({ "id": id })))
    }

    /// `thread` is this chat's.
    pub fn list(&mut self, requests: Vec<Request>, thread: &str) -> Result {
        for gone in self.foreign.extract_if(.., |shown| !requests.iter().any(|request| request.id == shown.id)) {
            emit("withdrawn", json!({ "id": format!("{FOREIGN}{}", gone.id) }))?;
        }
        for request in &requests {
            let effect = match request.subject.kind {
                RequestKind::Fact => "keep-facts",
                RequestKind::Question => "answer-questions",
                _ => "approve-mcp",
            };
            let is_own = request.thread == thread && request.subject.kind != RequestKind::Fact;
            if self.can(effect) && !is_own && !self.foreign.iter().any(|shown| shown.id == request.id) {
                let (kind, fields) = wire::request(&format!("{FOREIGN}{}", request.id), request, false);
                self.foreign.push(request.clone());
                emit(kind, fields)?;
            }
        }
        self.listed = requests;
        Ok(())
    }

    pub fn offer(&mut self, choice: Choice) -> Result {
        self.choices += 1;
        let (id, choice) = self.choice.insert((format!("choice-{}", self.choices), choice));
        emit("choice", wire::choice(id, choice))
    }

    /// Another session's request needs a person at a terminal, which the daemon judges.
    pub async fn answer(&mut self, id: &str, decision: Decision, link: &Link) -> Result {
        if matches!(&decision, Decision::Reply(text) if text.len() > MAX_REPLY_BYTES) {
            return say(
                "note",
                &format!("an answer has at most {MAX_REPLY_BYTES} bytes; the question is still waiting"),
            );
        }
        let fits = |ticket: &mut Ticket| ticket.request.id == id && decision.fits(ticket.request.subject.kind);
        let own = self.own.extract_if(.., fits).next();
        if let Some(ticket) = own {
            link.send(Input::Answer(ticket.answer(decision).into()));
            return Ok(());
        }
        let Some(shown) = self.foreign.iter().find(|shown| id.strip_prefix(FOREIGN) == Some(&shown.id)) else {
            return say("note", &format!("no request {id} is waiting for that kind of answer"));
        };
        say("note", &answer_shown(&link.daemon, shown, decision).await.unwrap_or_else(|why| why))
    }

    /// Gives the line of chat that makes a choice, unless it was a question's.
    pub async fn choose(&mut self, id: &str, values: Option<Vec<String>>, link: &Link) -> Result<Option<String>> {
        if let Some((_, choice)) = self.choice.take_if(|(own, _)| own == id) {
            return Ok(values.map(|values| choice.line_with(&values)));
        }
        let text = values.map(|values| values.join(", ")).filter(|text| !text.trim().is_empty());
        self.answer(id, text.map_or(Decision::Decline, Decision::Reply), link).await.map(|()| None)
    }
}
