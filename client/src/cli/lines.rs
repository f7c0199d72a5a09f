//! `wisp exec` and `wisp check`: a shell line, with no model.

use std::io;

use clap::Args;
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{CheckRequest, Empty, SessionStart};
use wisp_types::report::{CheckReport, ExecReport};
use wisp_types::text::{inert_line, shell_word};
use wisp_types::{Failure, Update};

use super::{Listing, Posture, asking, config};
use crate::daemon::{Daemon, caller};
use crate::error::{EXIT_FAILURE, EXIT_REFUSED, Error, Result};
use crate::pipe;
use crate::render::ALARM;
use crate::session::{Link, View};
use crate::terminal;

/// How much is judged in one call.
const BATCH_LINES: usize = 500;
const BATCH_BYTES: usize = 200_000;
/// Past the gate's limit, so that it is the gate that refuses such a line.
const MAX_LINE_BYTES: usize = 200_000;

/// One argument is a line. Several are a command's words, and one with blanks in it stays one word.
fn line(words: &[String]) -> String {
    match words {
        [line] => line.clone(),
        _ => words
            .iter()
            .map(|word| {
                if word.is_empty() || word.contains([' ', '\t', '\n', '\'', '"']) {
                    shell_word(word)
                } else {
                    word.into()
                }
            })
            .collect::<Vec<_>>()
            .join(" "),
    }
}

#[derive(Args)]
pub struct Exec {
    #[command(flatten)]
    posture: Posture,
    /// Wait for approval from another terminal when there is none here
    #[arg(long)]
    ask: bool,
    /// Drop the deny list and the sandbox; rating, approval and the journal remain
    #[arg(long = "unsafe")]
    is_unsafe: bool,
    /// The line, for /bin/sh. The exit status is the command's, or 126 if it was refused
    #[arg(required = true, trailing_var_arg = true)]
    line: Vec<String>,
}

impl Exec {
    pub async fn run(self) -> Result {
        let asking = asking(self.ask || terminal::can_ask());
        let start = SessionStart {
            entry_point: "exec".into(),
            mode: self.posture.mode(),
            r#unsafe: self.is_unsafe,
            asking,
            ..SessionStart::default()
        };
        let mut view = View::raw();
        let mut link = Link::open(start, |update| view.show(&update)).await?;
        let ending = link.exchange(Input::Exec(line(&self.line)), &mut view).await?;
        link.close().await;
        match ending {
            // As a shell gives it: 128 and the signal.
            Update::Executed(ExecReport::Exited(status)) => {
                Err(Error::Exit(u8::try_from(if status < 0 { 128 - status } else { status }).unwrap_or(EXIT_FAILURE)))
            }
            Update::Executed(ExecReport::Refused(why)) => {
                terminal::say(ALARM, &format!("wisp: {why}"));
                Err(Error::Exit(EXIT_REFUSED))
            }
            Update::Failed(failure) => Err(failure.into()),
            _ => Err(Error::Exit(EXIT_FAILURE)),
        }
    }
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    posture: Posture,
    /// Judge each line of standard input, and print one result a line
    #[arg(long, conflicts_with = "line")]
    lines: bool,
    /// The line, for /bin/sh
    #[arg(required_unless_present = "lines", trailing_var_arg = true)]
    line: Vec<String>,
}

impl Check {
    pub async fn run(self) -> Result {
        let daemon = Daemon::connect().await?;
        // This is where a new rule is tried, so a slip in its key must show.
        config::warn(daemon.config().show(Empty {}).await?.get_ref());
        if !self.lines {
            let line = Some(line(&self.line))
                .filter(|line| !line.trim().is_empty())
                .ok_or_else(|| Failure::usage("there is no command to judge"))?;
            return self.judge(&daemon, vec![line]).await;
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(read) = pipe::start_of_line(&mut io::stdin().lock(), MAX_LINE_BYTES)? {
            let line = pipe::text_of(&read);
            bytes += line.len();
            batch.push(line);
            if batch.len() == BATCH_LINES || bytes > BATCH_BYTES || terminal::can_ask() {
                self.judge(&daemon, std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
        }
        self.judge(&daemon, batch).await
    }

    async fn judge(&self, daemon: &Daemon, lines: Vec<String>) -> Result {
        let request = CheckRequest { caller: Some(caller()?), lines: lines.clone(), mode: self.posture.mode() };
        let reports: Vec<CheckReport> = daemon.gate().check(request).await?.get_ref().parse()?;
        reports.iter().zip(&lines).try_for_each(|(report, line)| match report {
            _ if self.listing.json => terminal::print_json(report),
            CheckReport { level, decision, .. } if self.lines => {
                terminal::print(&format!("{level}\t{decision}\t{}", inert_line(line)))
            }
            _ => explain(report),
        })
    }
}

fn explain(CheckReport { level, decision, reasons, parts, .. }: &CheckReport) -> Result {
    terminal::print(&format!("{level}: {decision}"))?;
    reasons.iter().try_for_each(|reason| terminal::print(&format!("  {}", inert_line(reason))))?;
    parts.iter().try_for_each(|part| {
        terminal::print(&format!("{:<10} {}   [{}]", part.level, inert_line(&part.command), inert_line(&part.pattern)))
    })
}
