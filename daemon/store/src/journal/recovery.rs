//! What a daemon that was killed leaves for the next one to put right.

use std::fs::{self, File, OpenOptions};
use std::io;

use wisp_types::event::{
    Action, AuditRecovered, CommandOutcome, Details, Event, InquiryAnswered, InquiryParked, InquiryRequested,
    InquirySettled, Place, PolicyDecision, Verdict,
};
use wisp_types::id;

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
        // What waits in sled is safe there until it is answered, and may wait for months.
        Details::ApprovalPending(it) if it.kind.is_approval() => Some((it.request.clone(), true)),
        Details::ApprovalAnswered(it) => Some((it.request.clone(), true)),
        Details::ApprovalSettled(it) => Some((it.request.clone(), false)),
        Details::InquiryRequested(InquiryRequested { inquiry, .. })
        | Details::InquiryAnswered(InquiryAnswered { inquiry, .. }) => Some((inquiry.clone(), true)),
        Details::InquiryParked(InquiryParked { inquiry, .. })
        | Details::InquirySettled(InquirySettled { inquiry, .. }) => Some((inquiry.clone(), false)),
        _ => None,
    }
}

impl Journal {
    /// Gives an ending for each command since `settled` that has none, and leaves each such request for the inbox.
    pub(super) fn take_over(&self, settled: Position) -> io::Result<Vec<(Place, Details)>> {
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
        let mut endings = Vec::new();
        for (key, event) in open {
            // Should this daemon die too, the next one has to find it again.
            self.writer.lock().open.insert(key, settled);
            match event.details {
                Details::PolicyDecision(decision) => endings.push((event.place, unknown_outcome(decision).into())),
                _ => self.unsettled.lock().push(event),
            }
        }
        Ok(endings)
    }

    pub fn take_unsettled(&self) -> Vec<Event> {
        std::mem::take(&mut self.unsettled.lock())
    }
}

fn unknown_outcome(decision: PolicyDecision) -> CommandOutcome {
    CommandOutcome {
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
    }
}
