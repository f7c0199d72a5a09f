//! `wisp chat`, on rustyline.

mod announcer;
mod editor;
pub mod json;

use announcer::Announcer;
use editor::{Editor, Typed};
use wisp_proto::v1::SessionStart;
use wisp_proto::v1::session_input::Input;
use wisp_types::report::ExecReport;
use wisp_types::{Update, VERSION};

use crate::error::Result;
use crate::render::{ALARM, CAUTION, MUTED, PLAIN};
use crate::session::{Link, View};
use crate::terminal;

pub fn is_farewell(line: &str) -> bool {
    matches!(line.trim(), "/quit" | "/exit" | "/q")
}

/// Blanks around one line are a slip, but several lines are sent exactly.
pub fn tidied(line: &str) -> &str {
    if line.contains('\n') { line } else { line.trim() }
}

/// `is_plain` leaves out Markdown, the status line and pickers.
pub async fn chat(start: SessionStart, is_plain: bool) -> Result {
    let is_interactive = terminal::can_ask();
    let mut view = View::chat(is_plain);
    let mut link = Link::open(SessionStart { rich: view.is_rich(), ..start }, |update| view.show(&update)).await?;
    let mut editor = Editor::new(&link.daemon, is_interactive).await?;
    let mut announcer = None;
    if is_interactive {
        // The status line names the model, where there is one.
        let model = if view.is_rich() { String::new() } else { format!(" · {}", link.model) };
        terminal::say(MUTED, &format!("wisp {VERSION}{model} · /help for commands, Ctrl-D to leave"));
        announcer = Some(Announcer::new(&link.daemon, &mut editor).await?);
    }
    let mut was_interrupted = false;
    loop {
        let choice = view.before_prompt();
        let (prompt, early) = (if choice.is_some() { "choose › " } else { "› " }, view.typeahead.lines.pop_front());
        let reading = async {
            let Some(line) = early else { return editor.read(prompt, std::mem::take(&mut view.typeahead.draft)).await };
            terminal::say(PLAIN, &format!("{prompt}{line}"));
            Ok((Typed::Line(line), editor))
        };
        let announcing = async {
            match &mut announcer {
                Some(announcer) => announcer.run().await,
                None => std::future::pending().await,
            }
        };
        let typed;
        (typed, editor) = tokio::select! {
            read = reading => read?,
            never = announcing => match never {},
        };
        let line = match (typed, choice) {
            (Typed::Line(line), _) if line.trim().is_empty() => continue,
            (Typed::Line(line), Some(choice)) if !line.starts_with(['/', '!']) => editor::chosen(&choice, &line),
            (Typed::Line(line), _) => editor.remember(line),
            (Typed::Interrupt, _) if !std::mem::replace(&mut was_interrupted, true) => {
                terminal::say(MUTED, "Ctrl-C again leaves.");
                continue;
            }
            (Typed::Interrupt | Typed::End, _) => break,
        };
        was_interrupted = false;
        if is_farewell(&line) {
            break;
        }
        match link.exchange(Input::Line(tidied(&line).into()), &mut view).await? {
            Update::Failed(failure) => terminal::say(ALARM, &failure.message),
            Update::Executed(ExecReport::Refused(why)) => terminal::say(CAUTION, &why),
            Update::Executed(ExecReport::Exited(status)) if status != 0 => {
                terminal::say(MUTED, &format!("exit status: {status}"))
            }
            _ => {}
        }
    }
    link.close().await;
    Ok(())
}
