//! `wisp chat`, on rustyline.

use rustyline::DefaultEditor;
use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;
use wisp_proto::v1::SessionStart;
use wisp_proto::v1::session_input::Input;
use wisp_types::report::ExecReport;
use wisp_types::{Failure, Update, VERSION};

use crate::error::Result;
use crate::session::{Link, View};
use crate::terminal::{self, Style};

pub async fn chat(start: SessionStart) -> Result {
    let is_interactive = terminal::can_ask();
    let mut view = View::conversation(true);
    let mut link = Link::open(start, &mut view).await?;
    if is_interactive {
        terminal::say(Style::Muted, &format!("wisp {VERSION} · {} · /help for commands, Ctrl-D to leave", link.model));
    }
    // The prompt goes to the terminal itself, so that standard output has only replies.
    let behavior = if is_interactive { Behavior::PreferTerm } else { Behavior::Stdio };
    let mut editor = DefaultEditor::with_config(Config::builder().behavior(behavior).auto_add_history(true).build())
        .map_err(Failure::runtime)?;
    let mut was_interrupted = false;
    loop {
        // Off this thread, which has to keep the connection alive meanwhile.
        let reading =
            tokio::task::spawn_blocking(move || (editor.readline(if is_interactive { "› " } else { "" }), editor));
        let read;
        (read, editor) = reading.await.map_err(Failure::runtime)?;
        let line = match read {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) if !std::mem::replace(&mut was_interrupted, true) => {
                terminal::say(Style::Muted, "Ctrl-C again leaves.");
                continue;
            }
            Err(ReadlineError::Interrupted | ReadlineError::Eof) => break,
            Err(error) => return Err(Failure::runtime(format!("the line could not be read: {error}")).into()),
        };
        was_interrupted = false;
        match line.trim() {
            "" => {}
            "/quit" | "/exit" | "/q" => break,
            line => match link.exchange(Input::Line(line.into()), &mut view).await? {
                Update::Failed(failure) => terminal::say(Style::Alarm, &failure.message),
                Update::Executed(ExecReport::Refused(why)) => terminal::say(Style::Caution, &why),
                Update::Executed(ExecReport::Exited(status)) if status != 0 => {
                    terminal::say(Style::Muted, &format!("exit status: {status}"))
                }
                _ => {}
            },
        }
    }
    link.close().await;
    Ok(())
}
