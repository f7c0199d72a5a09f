//! `wisp-tui`: the conversation in the terminal's own scrollback, above a pinned input.

mod activity;
mod app;
mod composer;
mod dialog;
mod editor;
mod keys;
mod pager;
mod panel;
mod picker;
mod requests;
mod screen;
#[cfg(test)]
mod tests;
mod transcript;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use app::{App, Effect};
use crossterm::event::{Event, EventStream};
use screen::Screen;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_stream::StreamExt;
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{Empty, OutputName, SessionStart};
use wisp_types::Failure;
use wisp_types::chat::Message;
use wisp_types::request::Request;
use wisp_types::text::clip;
use wisp_types::thread::Source;
use wisp_types::view::{Completions, Output};

use crate::error::Result;
use crate::render::{ALARM, GOOD, MUTED};
use crate::request;
use crate::session::Link;
use crate::terminal;

/// Changes that come closer together than this are drawn as one.
const FRAME: Duration = Duration::from_millis(12);
/// How many turns of a resumed thread are shown again.
const RECALLED_TURNS: u64 = 3;

/// What came of a call to the daemon, made beside the session.
enum Errand {
    Completed(String, Completions),
    Fetched(usize, Output),
    Answered(Box<Request>, Result<String, String>),
    Previewed(String, String),
    Failed(String),
}

struct Tui {
    app: App,
    link: Link,
    screen: Screen,
    errands: JoinSet<Errand>,
}

pub async fn tui(start: SessionStart) -> Result {
    if !terminal::can_ask() || !terminal::is_live() || !io::stdout().is_terminal() {
        return Err(Failure::usage("the TUI needs a terminal; in a pipe, use `wisp chat`").into());
    }
    let (is_resumed, mut early) = (start.resume.is_some(), Vec::new());
    let link = Link::open(SessionStart { rich: true, ..start }, |update| {
        early.push(update);
        Ok(())
    });
    let link = link.await?;
    let mut app = App::new(link.daemon.history().await, screen::size().0);
    early.into_iter().for_each(|update| app.update(update, Instant::now()));
    if is_resumed {
        recall(&mut app, &link).await?;
    }
    let mut tui = Tui { app, link, screen: Screen::enter()?, errands: JoinSet::new() };
    let ended = tui.run().await;
    let Tui { mut app, link, mut screen, .. } = tui;
    app.transcript.gap();
    app.pager = None;
    _ = screen.draw(&mut app);
    drop(screen);
    if app.standing.turns > 0 || app.activity.is_some() {
        terminal::say(MUTED, &format!("To go on: wisp tui --resume {}", app.standing.thread));
    }
    // A turn that would not stop is not waited for.
    if app.activity.is_none() {
        link.close().await;
    }
    ended
}

async fn recall(app: &mut App, link: &Link) -> Result {
    let transcript = link.daemon.transcript(&app.standing.thread).await?;
    for entry in transcript.messages.iter().filter(|entry| entry.turn + RECALLED_TURNS > transcript.about.turns) {
        match (&entry.message, &entry.source) {
            (_, Some(Source::Prompt { text, .. })) => app.transcript.prompt(text),
            (Message::Assistant { text, .. }, _) => app.transcript.reply(text),
            (Message::Tool { call, .. }, _) => app.outputs.push(call.clone()),
            _ => {}
        }
        app.transcript.add([]);
    }
    Ok(())
}

impl Tui {
    async fn run(&mut self) -> Result {
        let (mut lists, mut events) = (self.link.daemon.watch_inbox().await?, EventStream::new());
        let (mut ended, mut interrupted) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut due = Some(Instant::now());
        loop {
            let wake = due.or(self.app.deadline(Instant::now()));
            tokio::select! {
                () = tokio::time::sleep_until(wake.unwrap_or_else(Instant::now).into()), if wake.is_some() => {
                    self.app.tick(Instant::now());
                    self.screen.draw(&mut self.app)?;
                    due = None;
                    if self.app.effects.is_empty() {
                        continue;
                    }
                }
                event = events.next() => match event.transpose()? {
                    Some(Event::Key(key)) => self.app.press(key, Instant::now()),
                    Some(Event::Paste(text)) => self.app.paste(&text),
                    Some(_) => {}
                    None => return Ok(()),
                },
                update = self.link.next() => self.app.update(update?, Instant::now()),
                Ok(Some(list)) = lists.message() => self.app.list(list.parse()?, Instant::now()),
                Some(Ok(errand)) = self.errands.join_next() => self.conclude(errand),
                _ = ended.recv() => return Ok(()),
                _ = interrupted.recv() => return Ok(()),
            }
            for effect in std::mem::take(&mut self.app.effects) {
                if !self.perform(effect)? {
                    return Ok(());
                }
            }
            due.get_or_insert(Instant::now() + FRAME);
        }
    }

    /// False to leave.
    fn perform(&mut self, effect: Effect) -> Result<bool> {
        let daemon = self.link.daemon.clone();
        match effect {
            Effect::Send(line) => self.link.send(Input::Line(crate::chat::tidied(&line).into())),
            Effect::Interrupt => self.link.send(Input::Interrupt(Empty {})),
            Effect::AnswerOwn(answer) => self.link.send(Input::Answer(answer.into())),
            Effect::AnswerOther(shown, decision) => {
                _ = self.errands.spawn(async move {
                    let outcome = request::answer_shown(&daemon, &shown, decision).await;
                    Errand::Answered(shown, outcome)
                });
            }
            Effect::Preview(id) => {
                _ = self.errands.spawn(async { Errand::Previewed(id.clone(), daemon.preview_text(id).await) })
            }
            Effect::Complete(text, cursor) => {
                _ = self.errands.spawn(async move {
                    let found = daemon.complete(&text, cursor).await;
                    Errand::Completed(text, found)
                });
            }
            Effect::Fetch(index, id) => {
                let name =
                    OutputName { thread: self.app.standing.thread.clone(), session: self.link.session.clone(), id };
                _ = self.errands.spawn(async move {
                    let fetched = daemon.output(name).await;
                    fetched.map_or_else(|error| Errand::Failed(error.message()), |it| Errand::Fetched(index, it))
                });
            }
            Effect::Ring => terminal::ring(),
            Effect::Redraw => self.screen.invalidate(),
            Effect::Suspend => self.screen.suspend()?,
            Effect::Quit => return Ok(false),
        }
        Ok(true)
    }

    fn conclude(&mut self, errand: Errand) {
        match errand {
            Errand::Completed(text, found) => self.app.composer.suggest(&text, found),
            Errand::Fetched(index, output) => self.app.show(index, output),
            Errand::Answered(request, Ok(outcome)) => {
                self.app.transcript.note(GOOD, &format!("{outcome}: {}", clip(&request.subject.command, 200)));
            }
            Errand::Answered(request, Err(why)) => {
                self.app.requests.reopen(&request.id);
                self.app.transcript.note(ALARM, &why);
            }
            Errand::Previewed(id, text) => {
                self.app.hint = None;
                if let Some(dialog) = self.app.requests.dialog.as_mut().filter(|dialog| dialog.request.id == id) {
                    dialog.show_preview(text);
                }
            }
            Errand::Failed(why) => self.app.transcript.note(ALARM, &why),
        }
    }
}
