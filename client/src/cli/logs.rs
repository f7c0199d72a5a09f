//! `wisp logs`.

use std::io::{self, BufWriter, Write};

use clap::{Args, Subcommand};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use wisp_proto::v1::{AuditQuery, ChainReport, Empty};
use wisp_types::Failure;
use wisp_types::event::{Details, Event};
use wisp_types::text::inert_line;

use super::Listing;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::CAUTION;
use crate::terminal;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Logs {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this session, by its id or the start of it
    #[arg(long)]
    session: Option<String>,
    /// Only this kind, such as approval.decided, or family, such as approval; can be repeated
    #[arg(long = "kind", value_name = "KIND")]
    kinds: Vec<String>,
    /// Only this tool's calls and results
    #[arg(long)]
    tool: Option<String>,
    /// Only the last N that match
    #[arg(short, long, value_name = "N")]
    last: Option<u64>,
    /// Only from this time on: 10m, 2h, 3d, 2026-01-31 or 2026-01-31T09:00
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<Timestamp>,
    /// Keep printing as events happen
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// Check the hash chain, and name the first bad line
    Verify,
}

fn since(text: &str) -> Result<Timestamp, String> {
    let local = || text.parse::<civil::DateTime>()?.to_zoned_datetime(TimeZone::system());
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>()?.abs());
    let time = text.parse().or_else(|_| local().or_else(|_| ago()).map(|zoned| zoned.timestamp()));
    time.map_err(|_| "write a time like 10m, 2h, 3d, 2026-01-31 or 2026-01-31T09:00".into())
}

fn readable(line: &str, zone: &TimeZone) -> Option<String> {
    let event: Event = serde_json::from_str(line).ok()?;
    let time = event.time.to_zoned_datetime(zone.clone()).strftime("%F %T");
    Some(format!("{time} {:<8} {:<18} {}", event.place.session, event.details.kind(), event.details.summary()))
}

impl Logs {
    pub async fn run(self) -> Result {
        let daemon = Daemon::connect().await?;
        if let Some(Action::Verify) = self.action {
            return match daemon.audit().verify(Empty {}).await?.into_inner() {
                ChainReport { problem: Some(problem), .. } => {
                    Err(Failure::runtime(format!("the journal's chain is broken: {problem}")).into())
                }
                ChainReport { events, .. } => terminal::print(&format!("the chain is whole: {events} events")),
            };
        }
        let Self { session, kinds, tool, last, since, follow, listing, .. } = self;
        let is_known =
            |kind: &&String| Details::KINDS.iter().any(|known| known == kind || known.split('.').next() == Some(kind));
        for kind in kinds.iter().filter(|kind| !is_known(kind)) {
            terminal::say(
                CAUTION,
                &format!("this release records no `{kind}`; its kinds are {}", Details::KINDS.join(", ")),
            );
        }
        let query =
            AuditQuery { session, kinds, tool, last, since_unix_ms: since.map(Timestamp::as_millisecond), follow };
        let (mut batches, mut out, zone) =
            (daemon.audit().read(query).await?.into_inner(), BufWriter::new(io::stdout()), TimeZone::system());
        while let Some(batch) = batches.message().await? {
            for line in batch.lines {
                let shown = if listing.json {
                    terminal::json_for_terminal(&line)
                } else {
                    inert_line(&readable(&line, &zone).unwrap_or(line)).into_owned()
                };
                writeln!(out, "{shown}")?;
            }
            out.flush()?;
        }
        Ok(())
    }
}
