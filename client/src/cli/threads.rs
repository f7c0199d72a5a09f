//! `wisp threads`.

use clap::{Args, Subcommand};
use jiff::tz::TimeZone;
use wisp_proto::v1::{Empty, ThreadName};
use wisp_types::chat::Message;
use wisp_types::text::{clip, count};
use wisp_types::thread::{About, Entry, Source, Transcript};

use super::Listing;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::terminal::{self, print};

/// How much of a tool's result `show` gives.
const SHOWN_LINES: usize = 6;

#[derive(Args)]
pub struct Threads {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List them, the most recent first (the default)
    List,
    /// Read one, with its outputs shortened
    Show { name: String },
    /// Print all of one as Markdown, or with --json as JSON
    Export { name: String },
    /// Delete one, with its outputs and what the engine has saved
    Delete { name: String },
}

pub async fn list(json: bool) -> Result {
    let threads: Vec<About> = Daemon::connect().await?.threads().list(Empty {}).await?.get_ref().parse()?;
    terminal::list(&threads, json, "There are no threads.", ["id", "name", "used", "turns", "folder", "about"], |it| {
        let used = it.updated.to_zoned_datetime(TimeZone::system()).strftime("%F %R").to_string();
        [
            it.id.clone(),
            it.name.clone().unwrap_or_default(),
            used,
            it.turns.to_string(),
            it.directory.display().to_string(),
            clip(&it.title, 40).into(),
        ]
    })
}

/// A fence that the text itself cannot close.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

fn markdown(Entry { number, turn, message, source }: &Entry, most_lines: usize) -> String {
    match (message, source) {
        (_, Some(Source::Prompt { text, .. })) => format!("## Turn {turn}\n\n> {}", text.replace('\n', "\n> ")),
        (Message::Assistant { text, calls }, _) => {
            let calls = calls.iter().map(|call| fenced(&format!("{} {}", call.name, call.arguments)));
            Some(text.clone()).into_iter().filter(|text| !text.is_empty()).chain(calls).collect::<Vec<_>>().join("\n\n")
        }
        (Message::Tool { text, .. }, _) => {
            let more = text
                .lines()
                .count()
                .checked_sub(most_lines)
                .filter(|more| *more > 0)
                .map(|more| format!("… {} more in entry {number}", count(more, "line")));
            fenced(&text.lines().take(most_lines).map(String::from).chain(more).collect::<Vec<_>>().join("\n"))
        }
        (other, _) => format!("*wisp: {}*", other.text()),
    }
}

impl Threads {
    pub async fn run(self) -> Result {
        let (name, most_lines) = match self.action.unwrap_or(Action::List) {
            Action::List => return list(self.listing.json).await,
            Action::Show { name } => (name, SHOWN_LINES),
            Action::Export { name } => (name, usize::MAX),
            Action::Delete { name } => {
                let daemon = Daemon::connect().await?;
                let mut parts = daemon.threads().show(ThreadName { name: name.clone() }).await?.into_inner();
                let head: Option<Transcript> = parts.message().await?.map(|part| part.parse()).transpose()?;
                drop(parts);
                let About { id, .. } = daemon.threads().delete(ThreadName { name }).await?.get_ref().parse()?;
                return print(&format!(
                    "Thread {id} is deleted, with its kept outputs and the engine's saved state.\n\
                     The journal still has its prompts, replies, calls and results: `wisp logs --session` {}.",
                    head.map(|head| head.sessions.join(", ")).unwrap_or_default()
                ));
            }
        };
        let transcript = Daemon::connect().await?.transcript(&name).await?;
        if self.listing.json {
            return terminal::print_json(&transcript);
        }
        let About { id, name, model, directory, .. } = &transcript.about;
        print(&format!("# {}\n\n{model}, in {}", name.as_ref().unwrap_or(id), directory.display()))?;
        transcript
            .facts
            .iter()
            .enumerate()
            .try_for_each(|(index, fact)| print(&format!("{}- {fact}", if index == 0 { "\n" } else { "" })))?;
        transcript.messages.iter().try_for_each(|entry| print(&format!("\n{}", markdown(entry, most_lines))))
    }
}
