//! `wisp diff`, `wisp undo` and `wisp redo`.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use wisp_proto::v1::{Reversal, TurnName};
use wisp_types::Failure;
use wisp_types::changes::{Direction, ListedTurn, TurnDiff, UndoPlan};
use wisp_types::text::clip;

use super::Listing;
use crate::daemon::{Daemon, caller};
use crate::error::{EXIT_FAILURE, Error, Result};
use crate::render::{self, MUTED, code};
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Diff {
    /// The turn's number in this project [default: the latest]
    turn: Option<u64>,
    /// List the turns that are kept
    #[arg(long, conflicts_with = "turn")]
    list: bool,
    #[command(flatten)]
    listing: Listing,
}

impl Diff {
    pub async fn run(self) -> Result {
        let (mut turns, name) =
            (Daemon::connect().await?.turns(), TurnName { caller: Some(caller()?), turn: self.turn });
        if self.list {
            return list(&turns.list(name).await?.get_ref().parse::<Vec<_>>()?, self.listing.json);
        }
        let diff: TurnDiff = turns.diff(name).await?.get_ref().parse()?;
        if self.listing.json {
            return terminal::print_json(&diff);
        }
        print(&format!("{}\n", diff.heading()))?;
        if !io::stdout().is_terminal() {
            return Ok(io::stdout().write_all(diff.patch.as_bytes())?);
        }
        let rows = render::rows(&code::diff(&diff.patch).collect::<Vec<_>>(), usize::MAX);
        Ok(rows.iter().try_for_each(|row| writeln!(io::stdout(), "{}", render::painted(row)))?)
    }
}

fn list(turns: &[ListedTurn], json: bool) -> Result {
    terminal::list(
        turns,
        json,
        "No turn has changed anything here.",
        ["turn", "when", "by", "changed", "state", "about"],
        |it| {
            [
                it.turn.to_string(),
                it.at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string(),
                format!("{}/{}", it.client, it.thread),
                it.extent.to_string(),
                if it.undone { "undone" } else { "done" }.into(),
                clip(&it.title, 50).into(),
            ]
        },
    )
}

#[derive(Args)]
pub struct Revert {
    /// The turn's number, as `wisp diff --list` gives it [default: the latest that is left]
    turn: Option<u64>,
    /// Do not ask first; it still needs a terminal
    #[arg(short, long)]
    yes: bool,
    /// Take even what may not be the turn's own, as when two sessions ran at once
    #[arg(long)]
    all: bool,
}

impl Revert {
    pub async fn run(self, direction: Direction) -> Result {
        let (mut turns, name) =
            (Daemon::connect().await?.turns(), TurnName { caller: Some(caller()?), turn: self.turn });
        let wish = Reversal {
            name: Some(name.clone()),
            redo: direction == Direction::Redo,
            all: self.all,
            digest: String::new(),
        };
        let plan: UndoPlan = turns.plan(wish.clone()).await?.get_ref().parse()?;
        print(&plan.proposal())?;
        if plan.is_blocked() {
            return Err(Failure::runtime("nothing was changed; `wisp diff --list` names the other turns").into());
        }
        if !self.yes && !plan.steps.is_empty() && !terminal::confirm(&format!("{} it?", direction.title()))? {
            terminal::say(MUTED, "nothing was changed");
            return Ok(());
        }
        let name = Some(TurnName { turn: Some(plan.turn.turn), ..name });
        let done: UndoPlan =
            turns.revert(Reversal { name, digest: plan.digest.clone(), ..wish }).await?.get_ref().parse()?;
        print(&done.outcome(&plan))?;
        let is_whole = done.conflicts.len() == plan.conflicts.len() && (!done.steps.is_empty() || done.lost.is_empty());
        if is_whole { Ok(()) } else { Err(Error::Exit(EXIT_FAILURE)) }
    }
}
