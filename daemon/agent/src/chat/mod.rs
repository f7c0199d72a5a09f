//! The lines of chat that are not for the model. They are understood here, so that every client has the same ones.

mod completion;
mod facts;
mod help;
mod inbox;
mod models;
mod settings;
mod state;
mod thread;
mod undo;

pub use state::Tally;
use wisp_door::{Refusal, Step, Stop};
use wisp_types::changes::Direction;
use wisp_types::event::{CommandTyped, Origin, Verdict};
use wisp_types::text::clip;
use wisp_types::thread::Seen;
use wisp_types::view::{Choice, Page, PageKind, Pick};
use wisp_types::{Failure, Update};

use crate::session::{Session, exec_report};

/// What comes of a slash command.
pub enum Said {
    Page(Page),
    Choice(Choice),
}

impl Said {
    fn text(text: impl Into<String>) -> Self {
        Self::Page(Page { kind: PageKind::Text, turn: None, text: text.into() })
    }

    fn listing(rows: impl Iterator<Item = String>, empty: &str) -> Self {
        Self::text(rows.reduce(|all, row| all + "\n" + &row).unwrap_or_else(|| empty.into()))
    }

    fn choice(title: &str, line: &str, options: Vec<Pick>, current: Option<String>) -> Self {
        let (title, line, current) = (title.into(), line.into(), Vec::from_iter(current));
        Self::Choice(Choice { title, line, options, current, ..Choice::default() })
    }
}

impl Session {
    /// A client that is not rich has it as text.
    pub(crate) fn tell(&self, said: Said) {
        self.recorder.tell(match said {
            Said::Page(page) if self.is_rich => Update::Page(page),
            Said::Choice(choice) if self.is_rich => Update::Choice(Box::new(choice)),
            Said::Page(page) => Update::Delta(page.text),
            Said::Choice(choice) => Update::Delta(choice.to_string()),
        });
    }

    pub(crate) async fn chat_line(&mut self, line: &str, stop: &Stop) -> Result<Update, Failure> {
        if let Some(command) = line.strip_prefix('!') {
            let (command, outside_sandbox) =
                command.strip_prefix('!').map_or((command, false), |command| (command, true));
            return self.typed_command(command.trim(), outside_sandbox, stop).await;
        }
        let (word, rest) = line.split_once(' ').map_or((line, ""), |(word, rest)| (word, rest.trim()));
        let said = match word {
            "/help" | "/?" => Said::text(help::help(rest)),
            _ if word.starts_with('?') && rest.is_empty() => Said::text(help::help(&word[1..])),
            "/tools" => {
                let tools = self.tools.specs(&self.visit).into_iter();
                Said::listing(
                    tools.map(|tool| format!("{:<14}{}", tool.name, tool.description)),
                    "The model has no tools.",
                )
            }
            "/status" => self.status(),
            "/stats" => Said::text(self.tally.describe()),
            "/history" => self.prompts().await?,
            "/audit" => self.audit(rest)?,
            "/diff" => self.diff(rest)?,
            "/undo" => self.revert(Direction::Undo, rest).await?,
            "/redo" => self.revert(Direction::Redo, rest).await?,
            "/mode" => self.set_mode(rest)?,
            "/config" => self.configure(rest)?,
            "/model" => self.switch_model(rest).await?,
            "/models" => self.manage_models(rest, stop).await?,
            "/think" => self.set_thinking(rest)?,
            "/new" => Said::text(self.start_anew()?),
            "/save" => Said::text(self.save_as(rest)?),
            "/show" | "/last" => Said::Page(self.show(rest).await?),
            "/inspect" => Said::Page(self.inspect(rest, stop).await?),
            "/tokens" => Said::Page(self.inspect("tokens", stop).await?),
            "/facts" if rest.is_empty() => Said::Page(self.inspect("facts all", stop).await?),
            "/approvals" | "/questions" | "/facts" => self.attend(&word[1..], rest).await?,
            "/fact" => Said::text(self.change_fact(rest).await?),
            "/task" => Said::text(self.set_task(rest).await?),
            // A path, as in `/etc/hosts has a typo`, is for the model.
            _ if word.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic())) => {
                return Err(Failure::usage(format!("there is no {word}; /help lists the commands")));
            }
            _ => return self.prompt(line, stop).await,
        };
        self.tell(said);
        Ok(Update::Done)
    }

    async fn typed_command(&mut self, line: &str, outside_sandbox: bool, stop: &Stop) -> Result<Update, Failure> {
        let recorder = self.next_turn(line);
        let outcome = self.execute(Step { recorder: &recorder, stop }, line, Origin::Person, outside_sandbox).await?;
        let output = outcome.as_ref().map_or_else(Refusal::to_string, |ran| ran.text());
        if outcome.is_ok() {
            let shown = recorder.markers().mask_command(line);
            let news = format!("(I, the user, ran this command myself; you did not.)\n$ {shown}\n{output}");
            self.thread.add_news(news, Some(Seen { command: shown.into(), output: output.clone() }));
            self.thread.new_files.extend(recorder.kept_outputs().into_iter().map(|(_, kept)| kept.path));
        }
        recorder.record(CommandTyped {
            command: clip(line, wisp_door::MAX_LINE_BYTES).into(),
            working_directory: self.visit.caller.directory.clone(),
            verdict: if outcome.is_ok() { Verdict::Allowed } else { Verdict::Denied },
            output,
            exit_status: outcome.as_ref().ok().map(|ran| ran.status),
        });
        Ok(Update::Executed(exec_report(outcome)))
    }
}
