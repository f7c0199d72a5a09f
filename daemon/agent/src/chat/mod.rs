//! The lines of chat that are not for the model. They are understood here, so that every client has the same ones.

mod facts;
mod models;
mod thread;

use wisp_door::{Refusal, Step, Stop};
use wisp_types::event::{CommandTyped, Details, Origin, Verdict};
use wisp_types::thread::Seen;
use wisp_types::{Failure, Update};

use crate::session::{Session, exec_report};

const HELP: &[(&str, &str)] = &[
    ("!COMMAND", "run your own command, inside the sandbox"),
    ("!!COMMAND", "run it outside the sandbox"),
    ("/tools", "the model's tools"),
    ("/model [NAME]", "the model in use, or switch to another"),
    ("/models", "list them; also enable, disable or check NAME, pull ORG/NAME, trust PUBLISHER, cancel"),
    ("/think [LEVEL]", "whether the model thinks: on, off, low, medium, high or max"),
    ("/show [ID]", "a whole output, by its entry's number or its call's id; /last is the latest"),
    (
        "/inspect WHAT",
        "context (just what the model gets; saved too), context next, turns or N; facts; summary; thinking",
    ),
    ("/tokens", "how full the model's window is"),
    ("/task [TEXT]", "what the conversation is for, which the model never loses"),
    ("/facts", "what is remembered"),
    ("/fact", "SUBJECT [NAME] = VALUE states one; ID permanent, session or thread moves one; delete ID"),
    ("/save [NAME]", "keep this thread, for wisp chat --resume NAME"),
    ("/new", "start another thread"),
    ("/help [WORD]", "this, or the lines that mention a word"),
    ("/quit", "leave; so do /exit, /q and Ctrl-D"),
    ("Ctrl-C", "stop the turn or command"),
];

impl Session {
    pub(crate) async fn chat_line(&mut self, line: &str, stop: &Stop) -> Result<Update, Failure> {
        if let Some(command) = line.strip_prefix('!') {
            let (command, outside_sandbox) =
                command.strip_prefix('!').map_or((command, false), |command| (command, true));
            return self.typed_command(command.trim(), outside_sandbox, stop).await;
        }
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let text = match word {
            "/help" | "/?" => help(rest.trim()),
            _ if word.starts_with('?') && rest.is_empty() => help(&word[1..]),
            "/tools" => self
                .tools
                .specs(&self.visit)
                .iter()
                .map(|tool| format!("{:<14}{}\n", tool.name, tool.description))
                .collect(),
            "/model" => self.switch_model(rest.trim())?,
            "/models" => self.manage_models(rest.trim(), stop).await?,
            "/think" => self.set_thinking(rest.trim())?,
            "/new" => self.start_anew()?,
            "/save" => self.save_as(rest.trim())?,
            "/show" | "/last" => self.show(rest.trim()).await?,
            "/inspect" => self.inspect(rest.trim(), stop).await?,
            "/tokens" => self.inspect("tokens", stop).await?,
            "/facts" => self.inspect("facts all", stop).await?,
            "/fact" => self.change_fact(rest.trim()).await?,
            "/task" => self.set_task(rest.trim()).await?,
            // A path, as in `/etc/hosts has a typo`, is for the model.
            _ if word.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic())) => {
                return Err(Failure::usage(format!("there is no {word}; /help lists the commands")));
            }
            _ => return self.prompt(line, stop).await,
        };
        self.recorder.tell(Update::Delta(text));
        Ok(Update::Done)
    }

    async fn typed_command(&mut self, line: &str, outside_sandbox: bool, stop: &Stop) -> Result<Update, Failure> {
        let recorder = self.next_turn();
        let outcome = self.execute(Step { recorder: &recorder, stop }, line, Origin::Person, outside_sandbox).await?;
        let output = outcome.as_ref().map_or_else(Refusal::to_string, |ran| ran.text());
        if outcome.is_ok() {
            let shown = recorder.markers().mask_command(line);
            let news = format!("(I, the user, ran this command myself; you did not.)\n$ {shown}\n{output}");
            self.thread.add_news(news, Some(Seen { command: shown.into(), output: output.clone() }));
            let kept = |event: &wisp_types::event::Event| {
                if let Details::OutputKept(it) = &event.details { Some(it.path.clone()) } else { None }
            };
            self.thread.new_files.extend(recorder.with_trail(|events| events.iter().find_map(kept)));
        }
        recorder.record(CommandTyped {
            command: line.into(),
            working_directory: self.visit.caller.directory.clone(),
            verdict: if outcome.is_ok() { Verdict::Allowed } else { Verdict::Denied },
            output,
            exit_status: outcome.as_ref().ok().map(|ran| ran.status),
        });
        Ok(Update::Executed(exec_report(outcome)))
    }
}

fn help(word: &str) -> String {
    let lines = HELP.iter().map(|(command, purpose)| format!("{command:<16}{purpose}\n"));
    let found: String = lines.filter(|line| line.to_lowercase().contains(&word.to_lowercase())).collect();
    if found.is_empty() { format!("Nothing in the help mentions `{word}`.") } else { found }
}
