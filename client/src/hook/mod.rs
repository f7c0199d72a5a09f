//! `wisp hook`: another agent's shell commands, put through wisp's gate. An agent lets a command run when its hook
//! fails, so every failure here is turned into a plain refusal.

mod protocol;
mod settings;

use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::time::Duration;

use clap::{Args, Subcommand};
use protocol::Intent;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{Asking, CallingAgent, SessionStart};
use wisp_types::agent::{Hooked, Judgement};
use wisp_types::{Failure, Update};

use crate::cli::one_of;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::session::Link;
use crate::terminal;

const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Subcommand)]
pub enum Hook {
    /// Answer Claude Code's PreToolUse or PermissionRequest hook
    ClaudeCode(Terms),
    /// Answer Codex's PreToolUse or PermissionRequest hook
    Codex(Terms),
    /// Answer Gemini CLI's BeforeTool hook
    Gemini(Terms),
    /// Add the hook to an agent's settings, after showing the change
    Install(Change),
    /// Take it out again
    Uninstall(Change),
}

#[derive(Args)]
pub struct Terms {
    /// Refuse if nobody has answered by then; keep it below the agent's own timeout [default: 590, and 55 for gemini]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// Also allow what wisp would not ask about, instead of leaving it to the agent's own rules
    #[arg(long)]
    allow_safe: bool,
}

#[derive(Args)]
pub struct Change {
    #[arg(value_parser = one_of(Hooked::ALL, Hooked::name))]
    agent: Hooked,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

async fn judge(agent: Hooked, Intent { line, directory, conversation }: Intent) -> Result<Judgement> {
    let mut caller = caller()?;
    caller.directory = std::env::current_dir()?.join(directory).into_os_string().into_vec();
    let start = SessionStart {
        entry_point: "hook".into(),
        caller: Some(caller),
        asking: Asking::Inbox.into(),
        agent: Some(CallingAgent { name: agent.to_string(), run: conversation, ..CallingAgent::default() }),
        ..SessionStart::default()
    };
    let mut link = Link::start(Daemon::connect().await?, start, |_| Ok(())).await?;
    let ending = link.ending_of(Input::Judge(line)).await?;
    link.close().await;
    match ending {
        Update::Judged(judgement) => Ok(judgement),
        _ => Err(Failure::runtime("the daemon gave no verdict; try `wisp daemon restart`").into()),
    }
}

async fn consider(agent: Hooked, input: &Value, terms: &Terms) -> Result<Judgement> {
    let Some(intent) = protocol::read(agent, input).map_err(Failure::usage)? else {
        return Ok(Judgement::Unopposed("it is no shell command".into()));
    };
    let seconds = terms.wait.unwrap_or(if agent == Hooked::Gemini { 55 } else { 590 });
    let mut ended = signal(SignalKind::terminate())?;
    Ok(tokio::select! {
        judged = judge(agent, intent) => match judged? {
            Judgement::Unopposed(reason) if terms.allow_safe => Judgement::Approved(reason),
            judgement => judgement,
        },
        () = tokio::time::sleep(Duration::from_secs(seconds)) => {
            Judgement::Refused(format!("command not approved: the request went unanswered for {seconds} seconds; the person may be away"))
        }
        _ = ended.recv() => Judgement::Refused("command not approved: the hook was ended before anyone answered".into()),
    })
}

impl Hook {
    pub async fn run(self) -> Result {
        let (agent, terms) = match self {
            Self::ClaudeCode(terms) => (Hooked::ClaudeCode, terms),
            Self::Codex(terms) => (Hooked::Codex, terms),
            Self::Gemini(terms) => (Hooked::Gemini, terms),
            Self::Install(Change { agent, yes }) => return settings::change(agent, true, yes),
            Self::Uninstall(Change { agent, yes }) => return settings::change(agent, false, yes),
        };
        if terminal::can_ask() {
            return Err(Failure::usage(format!(
                "this is for {} to run; `wisp hook install {agent}` sets that up",
                agent.title()
            ))
            .into());
        }
        let mut bytes = Vec::new();
        _ = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
        let input = serde_json::from_str(&wisp_types::encoding::decode(&bytes)).unwrap_or_default();
        let judgement = match consider(agent, &input, &terms).await {
            Ok(Judgement::Refused(reason)) => Judgement::Refused(format!("wisp: {reason}")),
            Ok(judgement) => judgement,
            Err(error) => {
                Judgement::Refused(format!("wisp could not judge this command, so it is refused: {}", error.message()))
            }
        };
        protocol::reply(agent, &input, &judgement).map_or(Ok(()), |reply| terminal::print_json(&reply))
    }
}
