//! What a daemon that was killed leaves for the next one to put right.

use std::fs::{self, File, OpenOptions};
use std::io;

use wisp_types::event::{Action, ApprovalSettled, AuditRecovered, CommandOutcome, Details, Event, Place, Verdict};
use wisp_types::id;
use wisp_types::request::Settlement;

use super::Journal;
use super::files::{Files, Head, NO_LINE, Position, line_start, read_range};
use super::query::Fields;
use crate::write_private;

/// Where the chain stands.
pub struct Found {
    pub number: u32,
    pub seq: u64,
    pub hash: String,
    pub settled: Position,
    pub problems: Vec<AuditRecovered>,
}

pub fn inspect(files: &Files) -> io::Result<Found> {
    let last_rotation = files.rotations().last().copied();
    let number = last_rotation.map_or(1, |last| last + 1);
    let head = fs::read(files.head()).ok().and_then(|text| serde_json::from_slice::<Head>(&text).ok());
    let settled = head.as_ref().map_or(Position { file: number, offset: 0 }, |head| head.settled);
    let mut found =
        Found { number, seq: 0, hash: NO_LINE.into(), settled, problems: Vec::from_iter(set_aside_torn_line(files)?) };
    let newest_first = [files.current()].into_iter().chain(last_rotation.map(|last| files.rotated(last)));
    for file in newest_first.filter_map(|path| File::open(path).ok()) {
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            let line = read_range(&file, line_start(&file, end)?, end)?;
            (found.seq, found.hash) = (Fields::of(&line).map_or(0, |fields| fields.seq), id::sha256(&line));
            break;
        }
    }
    // Going on from the head, not from the last line, keeps the gap there for `verify` to find.
    if let Some(head) = head.filter(|head| head.seq > found.seq || head.seq == found.seq && head.hash != found.hash) {
        let problem =
            format!("the journal ended at event {}, which is not event {} as it was written", found.seq, head.seq);
        found.problems.push(AuditRecovered { problem, kept_at: None });
        (found.seq, found.hash) = (head.seq, head.hash);
    }
    Ok(found)
}

fn set_aside_torn_line(files: &Files) -> io::Result<Option<AuditRecovered>> {
    let Ok(file) = OpenOptions::new().read(true).write(true).open(files.current()) else { return Ok(None) };
    let length = file.metadata()?.len();
    let whole = line_start(&file, length)?;
    if whole == length {
        return Ok(None);
    }
    let kept_at = files.folder.join(format!("torn-{}", id::random(8)));
    let kept_at = write_private(&kept_at, &read_range(&file, whole, length)?).ok().map(|()| kept_at);
    file.set_len(whole)?;
    Ok(Some(AuditRecovered { problem: format!("its last line was torn after {} bytes", length - whole), kept_at }))
}

/// For an event that begins or ends a command or a request: what it is about, and whether it is the beginning.
pub fn span(event: &Event) -> Option<(String, bool)> {
    // A session runs one command at a time.
    let command = || format!("command {}", event.place.session);
    match &event.details {
        Details::PolicyDecision(it) if it.verdict == Verdict::Allowed && it.action == Action::Command => {
            Some((command(), true))
        }
        Details::CommandOutcome(_) => Some((command(), false)),
        Details::ApprovalPending(it) => Some((it.request.clone(), true)),
        Details::ApprovalSettled(it) => Some((it.request.clone(), false)),
        _ => None,
    }
}

impl Journal {
    /// An ending for each command and request since `settled` that has none.
    pub(super) fn unfinished(&self, settled: Position) -> io::Result<Vec<(Place, Details)>> {
        let mut open: Vec<(String, Event)> = Vec::new();
        self.each_line(settled, |line, _| {
            if let Ok(event) = serde_json::from_slice(line)
                && let Some((key, begins)) = span(&event)
            {
                open.retain(|(other, _)| *other != key);
                open.extend(begins.then_some((key, event)));
            }
            true
        })?;
        Ok(open.into_iter().filter_map(|(_, event)| Some((event.place, ending(event.details)?))).collect())
    }
}

fn ending(beginning: Details) -> Option<Details> {
    Some(match beginning {
        Details::PolicyDecision(decision) => Details::from(CommandOutcome {
            command: decision.command,
            exit_status: None,
            timed_out: false,
            truncated: false,
            stdout: String::new(),
            stderr: "the daemon ended while this was running, so its outcome is unknown".into(),
            seconds: 0.0,
            stopped: true,
            origin: decision.origin,
            sandbox_refusal: None,
            sandbox_paths: Vec::new(),
        }),
        Details::ApprovalPending(it) => ApprovalSettled {
            request: it.request,
            command: it.command,
            thread: it.thread,
            outcome: Settlement::Withdrawn,
            via: None,
        }
        .into(),
        _ => return None,
    })
}
