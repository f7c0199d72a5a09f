//! The command line. Each subcommand's arguments stand beside what it does.

mod approvals;
mod classifier;
mod completions;
mod config;
mod examples;
mod facts;
mod lines;
mod logs;
mod models;
mod notify;
pub mod pull;
mod questions;
mod respond;
mod service;
mod threads;
pub mod tools;
mod trust;
mod turns;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, CommandFactory, Parser, Subcommand};
use wisp_proto::v1::{Asking, SessionStart, ToolNames};
use wisp_types::changes::Direction;
use wisp_types::{Failure, Mode};

use crate::error::Result;
use crate::terminal;

/// An agent for your own machine, on a local model. Nothing risky runs without your say-so.
#[derive(Parser)]
#[command(name = "wisp", version, args_conflicts_with_subcommands = true, after_help = examples::WISP)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    respond: respond::Respond,
}

impl Arguments {
    /// Since any word may be a prompt, a slip could otherwise be sent to the model, or be blamed on the wrong word.
    pub fn read() -> Result<Self, clap::Error> {
        let names =
            || Self::command().get_subcommands().map(|command| command.get_name().to_owned()).collect::<Vec<_>>();
        let misplaced = |name: &str| format!("flags go after the subcommand, as in `wisp {name} --flag`");
        let advice = match Self::try_parse() {
            Ok(Self { command: None, respond }) => {
                match respond.prompt.as_deref().filter(|prompt| names().iter().any(|name| name == prompt)) {
                    Some(name) => misplaced(name),
                    None => return Ok(Self { command: None, respond }),
                }
            }
            Err(error)
                if error.get(ContextKind::InvalidSubcommand).is_some()
                    && error.kind() == ErrorKind::ArgumentConflict =>
            {
                let words: Vec<_> =
                    std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
                match names()
                    .iter()
                    .find(|name| words.iter().take(4).any(|word| word == *name))
                    .filter(|_| words[0].starts_with('-'))
                {
                    Some(name) => misplaced(name),
                    None => format!(
                        "put a prompt in quotes, as in `wisp \"what is this?\"`. The subcommands are {}",
                        names().join(", ")
                    ),
                }
            }
            parsed => return parsed,
        };
        Err(Self::command().error(ErrorKind::InvalidValue, advice))
    }
}

#[derive(Subcommand)]
enum Command {
    /// Answer one prompt (the default)
    #[command(after_help = examples::RESPOND)]
    Respond(respond::Respond),
    /// Talk with the model, a line at a time
    #[command(after_help = examples::CHAT)]
    Chat {
        #[command(flatten)]
        conversation: Conversation,
        /// List the threads that can be resumed
        #[arg(long)]
        list: bool,
        /// Leave out Markdown, the status line and pickers
        #[arg(long, conflicts_with = "json")]
        plain: bool,
        /// Read and write one JSON object a line, for a program to draw
        #[arg(long)]
        json: bool,
    },
    /// Talk with the model, above a pinned input; also wisp-tui
    #[command(after_help = examples::TUI)]
    Tui(Conversation),
    /// Serve MCP on standard input and output, for another agent to call
    #[command(after_help = examples::MCP, mut_args(|it| match it.get_id().as_str() {
        "resume" | "save" | "ask" => it.hide(true),
        _ => it,
    }))]
    Mcp(Conversation),
    /// Give another agent's shell commands wisp's rating, inbox and journal
    #[command(subcommand, after_help = examples::HOOK)]
    Hook(crate::hook::Hook),
    /// List, read, export and delete conversations
    #[command(after_help = examples::THREADS)]
    Threads(threads::Threads),
    /// Show what a turn changed in this project
    #[command(after_help = examples::DIFF)]
    Diff(turns::Diff),
    /// Take back what a turn changed, by commands too; needs a terminal
    #[command(after_help = examples::UNDO)]
    Undo(turns::Revert),
    /// Bring back what was undone; needs a terminal
    #[command(mut_arg("all", |it| it.hide(true)))]
    Redo(turns::Revert),
    /// Review, trust or revoke this project's hooks and servers
    #[command(after_help = examples::TRUST)]
    Trust(trust::Trusting),
    /// List the model's tools
    Tools(tools::Tools),
    /// Run one shell line through the gate, the sandbox and the journal, with no model
    #[command(after_help = examples::EXEC)]
    Exec(lines::Exec),
    /// Say what the gate would do with a shell line, and why; runs nothing
    #[command(after_help = examples::CHECK)]
    Check(lines::Check),
    /// See everything that waits for you, live, and answer it with a key
    Inbox(Listing),
    /// Answer waiting requests, and manage remembered approvals
    #[command(after_help = examples::APPROVALS)]
    Approvals(approvals::Approvals),
    /// Keep or drop proposed facts, and manage permanent ones
    #[command(after_help = examples::FACTS)]
    Facts(facts::Facts),
    /// Answer the model's questions
    Questions(questions::Questions),
    /// Post a desktop notification
    Notify(notify::Notify),
    /// Read the audit journal
    #[command(after_help = examples::LOGS)]
    Logs(logs::Logs),
    /// List, pull, choose and check models
    #[command(after_help = examples::MODELS)]
    Models(models::Models),
    /// Show and change settings
    #[command(after_help = examples::CONFIG)]
    Config(config::Config),
    /// Train, choose and measure the classifier that rates commands
    Classifier(classifier::Classifier),
    /// Show what the daemon is doing
    Status(Listing),
    /// Check the home, config, sandbox, classifier and model
    Doctor(Listing),
    /// Start or stop the daemon, or have it start at login
    #[command(subcommand)]
    Daemon(service::Control),
    /// Print or install shell completions and man pages
    #[command(subcommand)]
    Completions(completions::Completions),
}

#[derive(Args, Clone, Copy)]
struct Listing {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

/// Accepts the names of a `named_enum`, and lists them in the help.
pub fn one_of<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: std::str::FromStr<Err = String> + Copy + Send + Sync + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|name| name.parse())
}

#[derive(Args)]
struct Posture {
    /// What runs without asking [default: standard]
    #[arg(long, value_parser = one_of(Mode::ALL, Mode::name))]
    mode: Option<Mode>,
    /// Run commands and edits without asking: --mode autopilot
    #[arg(short, long, conflicts_with = "mode")]
    yes: bool,
}

impl Posture {
    fn mode(&self) -> String {
        if self.yes { Mode::Autopilot } else { self.mode.unwrap_or_default() }.to_string()
    }
}

/// Where a session's requests go.
fn asking(waits: bool) -> i32 {
    match waits {
        false => Asking::Refuse,
        true if terminal::can_ask() => Asking::Dialog,
        true => Asking::Inbox,
    }
    .into()
}

#[derive(Args)]
struct Conversation {
    /// The model: local:ORG/NAME, a path, or NAME after ollama:, llamacpp:, lmstudio:, mlx: or openai:
    #[arg(short, long, value_name = "BACKEND:NAME")]
    model: Option<String>,
    /// Go on with a thread: its name, its id, or `last` for this folder's latest
    #[arg(short, long, value_name = "NAME")]
    resume: Option<String>,
    /// Keep the thread under this name
    #[arg(long, value_name = "NAME")]
    save: Option<String>,
    /// Whether a model that can think does, and how hard
    #[arg(long, value_name = "LEVEL", value_parser = ["on", "off", "low", "medium", "high", "max"])]
    think: Option<String>,
    /// More instructions for the model
    #[arg(short, long, value_name = "TEXT")]
    instructions: Option<String>,
    /// Give the model only this tool; can be repeated
    #[arg(long = "tool", value_name = "NAME")]
    tools: Vec<String>,
    /// Give the model no tools
    #[arg(long, conflicts_with = "tools")]
    no_tools: bool,
    #[command(flatten)]
    posture: Posture,
    /// Wait for approval of risky commands, from any terminal, instead of refusing them
    #[arg(long)]
    ask: bool,
    /// Drop the deny list and the sandbox; rating, approval and the journal remain
    #[arg(long = "unsafe")]
    is_unsafe: bool,
}

impl Conversation {
    fn start(self, entry_point: &str) -> SessionStart {
        let tools = (self.no_tools || !self.tools.is_empty()).then_some(ToolNames { names: self.tools });
        let (model, instructions, mode) = (self.model, self.instructions, self.posture.mode());
        SessionStart {
            entry_point: entry_point.into(),
            model,
            instructions,
            tools,
            mode,
            think: self.think,
            resume: self.resume,
            save: self.save,
            r#unsafe: self.is_unsafe,
            asking: asking(self.ask || entry_point != "respond" && terminal::can_ask()),
            ..SessionStart::default()
        }
    }
}

pub async fn run(arguments: Arguments) -> Result {
    match arguments.command.unwrap_or(Command::Respond(arguments.respond)) {
        Command::Respond(respond) => respond.run().await,
        Command::Chat { list: true, json, .. } => threads::list(json).await,
        Command::Chat { conversation, json: true, .. } => {
            crate::chat::json::chat(SessionStart { asking: Asking::Dialog.into(), ..conversation.start("chat") }).await
        }
        Command::Chat { conversation, plain, .. } => crate::chat::chat(conversation.start("chat"), plain).await,
        Command::Tui(conversation) => crate::tui::tui(conversation.start("tui")).await,
        Command::Mcp(Conversation { resume: Some(_), .. } | Conversation { save: Some(_), .. }) => {
            Err(Failure::usage("an MCP client names its threads with thread_id, and not by --resume or --save").into())
        }
        Command::Mcp(conversation) => crate::mcp::serve(conversation.start("mcp")).await,
        Command::Hook(hook) => hook.run().await,
        Command::Completions(completions) => completions.run(),
        Command::Threads(threads) => threads.run().await,
        Command::Diff(diff) => diff.run().await,
        Command::Undo(revert) => revert.run(Direction::Undo).await,
        Command::Redo(revert) => revert.run(Direction::Redo).await,
        Command::Trust(trusting) => trusting.run().await,
        Command::Tools(tools) => tools.run().await,
        Command::Exec(exec) => exec.run().await,
        Command::Check(check) => check.run().await,
        Command::Approvals(approvals) => approvals.run().await,
        Command::Inbox(listing) => crate::inbox::inbox(listing.json).await,
        Command::Facts(facts) => facts.run().await,
        Command::Questions(questions) => questions.run().await,
        Command::Notify(notify) => notify.run().await,
        Command::Logs(logs) => logs.run().await,
        Command::Models(models) => models.run().await,
        Command::Config(config) => config.run().await,
        Command::Classifier(classifier) => classifier.run().await,
        Command::Status(listing) => service::status(listing).await,
        Command::Doctor(listing) => service::doctor(listing).await,
        Command::Daemon(control) => control.run().await,
    }
}
