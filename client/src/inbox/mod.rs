//! `wisp inbox`: everything that waits, live, answered with a key.

mod screen;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, Event, EventStream};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use screen::{Intent, Screen};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;
use tokio_stream::StreamExt;
use wisp_types::Failure;

use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::painted;
use crate::request::{answer_shown, asker, seconds_waited};
use crate::terminal;

/// A key pressed sooner than this after a request appeared was meant for something else.
const READING_TIME: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_secs(1);

/// The whole terminal, until this is dropped.
struct FullScreen;

impl FullScreen {
    fn enter() -> io::Result<Self> {
        crossterm::terminal::enable_raw_mode()?;
        execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste, cursor::Hide).map(|()| Self)
    }

    fn draw(&self, screen: &mut Screen) -> io::Result<()> {
        let rows = screen.rows(terminal::columns(), terminal::rows());
        let rows: Vec<_> = rows.iter().map(|row| format!("\x1b[2K{}", painted(row))).collect();
        write!(io::stdout(), "\x1b[H{}", rows.join("\r\n")).and_then(|()| io::stdout().flush())
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        _ = execute!(io::stdout(), cursor::Show, DisableBracketedPaste, LeaveAlternateScreen);
        _ = crossterm::terminal::disable_raw_mode();
    }
}

pub async fn inbox(json: bool) -> Result {
    let daemon = Daemon::connect().await?;
    if json || !terminal::can_ask() || !terminal::is_live() || !io::stdout().is_terminal() {
        return terminal::list(
            &daemon.waiting().await?,
            json,
            "Nothing is waiting.",
            ["id", "kind", "seconds", "asker", "directory", "about"],
            |it| {
                let (kind, directory) = (it.subject.kind.to_string(), it.subject.directory.display().to_string());
                [it.id.clone(), kind, seconds_waited(it).to_string(), asker(it), directory, it.subject.command.clone()]
            },
        );
    }
    let mut lists = daemon.watch_inbox().await?;
    let (mut ended, mut interrupted) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (terminal, mut events, mut screen) = (FullScreen::enter()?, EventStream::new(), Screen::default());
    let (mut armed_at, mut previews) = (Instant::now(), tokio::task::JoinSet::new());
    loop {
        let shown = screen.selected().map(|request| request.id.clone());
        terminal.draw(&mut screen)?;
        tokio::select! {
            list = lists.message() => {
                let list = list.ok().flatten().ok_or_else(|| Failure::runtime("the daemon has stopped; run `wisp inbox` again"))?;
                if screen.update(list.parse()?) {
                    terminal::ring();
                }
            }
            event = events.next() => match event.transpose()?.map_or(Some(Intent::Quit), |event: Event| screen.handle(event)) {
                Some(Intent::Quit) => return Ok(()),
                Some(Intent::Answer(request, decision)) => screen.report(answer_shown(&daemon, &request, decision).await, &request),
                Some(Intent::Preview(id)) => {
                    let previewing = daemon.clone().preview_text(id.clone());
                    previews.spawn(async { (id, previewing.await) });
                }
                None => {}
            },
            Some(Ok((id, text))) = previews.join_next() => screen.show_preview(id, text),
            () = tokio::time::sleep_until(armed_at), if !screen.is_armed => screen.is_armed = true,
            () = tokio::time::sleep(TICK), if shown.is_some() => {}
            _ = ended.recv() => return Ok(()),
            _ = interrupted.recv() => return Ok(()),
        }
        if screen.selected().map(|request| &request.id) != shown.as_ref() {
            (screen.is_armed, armed_at) = (false, Instant::now() + READING_TIME);
        }
    }
}
