//! `wisp chat --json`: the chat for a program to draw, one object a line each way.

mod asking;
mod wire;

use std::collections::VecDeque;
use std::time::Instant;

use asking::Asking;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use wire::{In, merged};
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{Empty, OutputName, SessionStart};
use wisp_types::Update;
use wisp_types::event::{Details, Event, Route};
use wisp_types::report::ExecReport;
use wisp_types::view::{Page, PageKind, Standing, Vcs};

use crate::error::Result;
use crate::session::{Decoder, Link};
use crate::{pipe, terminal};

/// Reading cannot pause instead, since answers come by the same pipe.
const MAX_QUEUED: usize = 1000;
const MAX_QUEUED_BYTES: usize = 64 << 20;

fn emit(kind: &str, fields: Value) -> Result {
    let mut line = serde_json::Map::from_iter([("type".into(), kind.into())]);
    line.extend(if let Value::Object(fields) = fields { fields } else { Default::default() });
    terminal::print_json(&line)
}

fn say(kind: &str, text: &str) -> Result {
    emit(kind, json!({ "text": text }))
}

/// The message that the session has in hand.
struct Work {
    since: Instant,
    /// Set once it has turned out to be a prompt.
    turn: Option<u64>,
    is_stopping: bool,
    is_thinking: bool,
}

struct Chat {
    link: Link,
    standing: Standing,
    vcs: Option<Vcs>,
    asking: Asking,
    work: Option<Work>,
    queued: VecDeque<String>,
    decoder: Decoder,
    has_spoken: bool,
}

pub async fn chat(start: SessionStart) -> Result {
    let ended = converse(start).await;
    if let Err(error) = &ended {
        _ = say("note", &error.message());
    }
    emit("exit", json!({})).and(ended)
}

async fn converse(start: SessionStart) -> Result {
    let mut early = Vec::new();
    let link = Link::open(SessionStart { rich: true, ..start }, |update| {
        early.push(update);
        Ok(())
    });
    let link = link.await?;
    let (mut lists, mut lines) = (link.daemon.watch_inbox().await?, pipe::lines());
    let (standing, asking, queued, decoder) = Default::default();
    let mut chat = Chat { link, standing, vcs: None, asking, work: None, queued, decoder, has_spoken: false };
    early
        .into_iter()
        .filter(|update| !matches!(update, Update::Event(_)))
        .try_for_each(|update| chat.update(update))?;
    emit("status", wire::status(&chat.standing, chat.vcs.as_ref()))?;

    let (mut is_open, mut interrupts) = (true, signal(SignalKind::interrupt())?);
    while is_open || chat.work.is_some() || !chat.queued.is_empty() {
        match chat.queued.pop_front_if(|_| chat.work.is_none()) {
            Some(line) if super::is_farewell(&line) => break,
            Some(line) => chat.begin(&line),
            None => {}
        }
        tokio::select! {
            line = lines.recv(), if is_open => match line.map(|line| line.ok_or(pipe::TOO_LONG.into()).and_then(In::read)) {
                Some(Ok(input)) => chat.take(input).await?,
                Some(Err(problem)) => say("note", &problem)?,
                None => {
                    is_open = false;
                    chat.asking.close(&chat.link);
                }
            },
            update = chat.link.next() => chat.update(update?)?,
            Ok(Some(list)) = lists.message() => chat.asking.list(list.parse()?, &chat.standing.thread)?,
            _ = interrupts.recv() => if chat.work.is_some() { chat.take(In::Interrupt).await? } else { break },
        }
    }
    chat.link.close().await;
    Ok(())
}

impl Chat {
    fn begin(&mut self, line: &str) {
        self.work = Some(Work { since: Instant::now(), turn: None, is_stopping: false, is_thinking: false });
        self.link.send(Input::Line(super::tidied(line).into()));
    }

    async fn take(&mut self, input: In) -> Result {
        let is_first = !std::mem::replace(&mut self.has_spoken, true);
        match input {
            In::Hello { effects } if is_first => self.asking.declare(effects, &self.standing.thread)?,
            In::Message { text }
                if self.queued.len() >= MAX_QUEUED
                    || self.queued.iter().chain([&text]).map(String::len).sum::<usize>() > MAX_QUEUED_BYTES =>
            {
                say("note", "too many messages are waiting, so that one was skipped")?
            }
            In::Message { text } => self.queued.push_back(text),
            In::Answer { id, decision } => match wire::decision(&decision) {
                Ok(decision) => self.asking.answer(&id, decision, &self.link).await?,
                Err(problem) => say("note", &problem)?,
            },
            In::Choose { id, value, values } => {
                let values = values.or(value.map(|value| vec![value]));
                self.queued.extend(self.asking.choose(&id, values, &self.link).await?);
            }
            In::Complete { id, text, cursor } => {
                let cursor = cursor.and_then(|at| text.char_indices().nth(at)).map_or(text.len(), |(byte, _)| byte);
                let found = self.link.daemon.complete(&text, cursor).await;
                let candidates: Vec<_> = found.candidates.into_iter().map(|pick| pick.value).collect();
                emit(
                    "completions",
                    json!({ "id": id, "from": text[..found.from].chars().count(), "candidates": candidates }),
                )?;
            }
            In::Output { id, session, page } => {
                let id = id.as_str().map_or_else(|| id.to_string(), String::from);
                let session = session.unwrap_or_else(|| self.link.session.clone());
                let name =
                    OutputName { session: session.clone(), thread: self.standing.thread.clone(), id: id.clone() };
                match self.link.daemon.output(name).await {
                    Ok(output) => {
                        let page = wire::output(&output, &id, &session, page.unwrap_or(1));
                        emit("view", merged(json!({ "turn": null, "turns": self.standing.turns }), page))?;
                    }
                    Err(error) => say("note", &error.message())?,
                }
            }
            In::Interrupt => {
                self.work.iter_mut().for_each(|work| work.is_stopping = true);
                self.link.send(Input::Interrupt(Empty {}));
                self.activity(Some("stopping"))?;
            }
            In::Hello { .. } | In::Unknown => {}
        }
        Ok(())
    }

    fn activity(&self, doing: Option<&str>) -> Result {
        let Some(Work { since, is_stopping, is_thinking, .. }) = &self.work else { return Ok(()) };
        let own =
            json!({ "doing": doing, "asking": self.asking.holds_turn(), "turnSeconds": since.elapsed().as_secs_f64() });
        let flags = json!({
            "thinking": is_thinking.then_some(true), "stoppable": doing.map(|_| true), "stopping": is_stopping.then_some(true),
        });
        emit("activity", merged(own, flags))
    }

    fn update(&mut self, update: Update) -> Result {
        let is_thinking = matches!(update, Update::Thinking(_));
        let was_thinking = self.work.as_mut().is_some_and(|work| std::mem::replace(&mut work.is_thinking, is_thinking));
        match update {
            Update::Delta(text) => say("delta", &text),
            Update::Note(text) => say("note", &text),
            Update::Thinking(_) if !was_thinking => self.activity(Some("thinking")),
            Update::Activity(doing) => self.activity(Some(&doing)),
            Update::Output(_, bytes) => match self.decoder.decode(&bytes) {
                text if text.is_empty() => Ok(()),
                text => say("output", &text),
            },
            Update::Event(event) => self.event(&event),
            Update::Asked(ticket) => {
                self.asking.asked(*ticket, &self.link).and_then(|()| self.activity(Some("asking")))
            }
            Update::Standing(standing) => {
                self.standing = *standing;
                Ok(())
            }
            // The first is in the first status.
            Update::Vcs(vcs) => match self.vcs.replace(vcs.clone()).is_some_and(|known| known != vcs) {
                true => emit("vcs", wire::vcs(Some(&vcs))),
                false => Ok(()),
            },
            Update::Page(Page { kind: PageKind::Text, text, .. }) if text.is_empty() => Ok(()),
            Update::Page(Page { kind: PageKind::Text, text, .. }) => say("output", &text),
            Update::Page(page) => emit("view", merged(json!(page), json!({ "turns": self.standing.turns }))),
            Update::Choice(choice) => self.asking.offer(*choice),
            ending if ending.ends_input() => self.end(ending),
            _ => Ok(()),
        }
    }

    fn event(&mut self, event: &Event) -> Result {
        if let (Details::PromptGiven(_), Some(work)) = (&event.details, &mut self.work) {
            work.turn = event.place.turn;
            emit("turn", json!({ "phase": "start", "turn": work.turn }))?;
        }
        emit("event", wire::event(event, self.standing.shown_output_lines))?;
        match &event.details {
            Details::ToolCalled(call) => self.activity(Some(&format!("running {}", call.tool))),
            Details::ApprovalSettled(it) => self.asking.settled(&it.request),
            Details::InquirySettled(it) => self.asking.settled(&it.inquiry),
            // With no desktop to post it on, it falls to the program.
            Details::Notified(it) if it.route == Some(Route::Bell) && self.asking.can("notify") => {
                emit("notify", json!({ "title": it.title, "subtitle": "", "body": it.body, "sound": false }))
            }
            _ => Ok(()),
        }
    }

    fn end(&mut self, ending: Update) -> Result {
        match &ending {
            Update::Failed(failure) => say("note", &failure.message)?,
            Update::Executed(ExecReport::Refused(why)) => say("note", why)?,
            _ => {}
        }
        self.activity(None)?;
        if let Some(Work { since, turn: Some(turn), .. }) = self.work.take() {
            let report = if let Update::Replied(report) = &ending { Some(&**report) } else { None };
            say("output", "")?;
            emit("turn", wire::turn_end(turn, since.elapsed().as_secs_f64(), report))?;
        }
        emit("status", wire::status(&self.standing, self.vcs.as_ref()))
    }
}
