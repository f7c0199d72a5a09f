//! Finding lines in the journal.

use std::borrow::Cow;
use std::io;

use jiff::Timestamp;
use memchr::memmem;
use serde::Deserialize;
use wisp_types::event::{Details, Event};

use super::Journal;
use super::files::{Position, read_range};
use super::index::Block;

/// The parts of a line that queries and the chain look at.
#[derive(Deserialize)]
pub struct Fields<'a> {
    pub seq: u64,
    #[serde(borrow)]
    pub prev: Cow<'a, str>,
    pub time: Timestamp,
    #[serde(borrow)]
    pub session: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
    #[serde(borrow, default)]
    pub details: ToolField<'a>,
}

#[derive(Default, Deserialize)]
pub struct ToolField<'a> {
    #[serde(borrow, default)]
    pub tool: Cow<'a, str>,
}

impl<'a> Fields<'a> {
    pub fn of(line: &'a [u8]) -> Option<Self> {
        serde_json::from_slice(line).ok()
    }

    /// `approval`, for `approval.decided`.
    pub fn family(&self) -> &str {
        self.kind.split('.').next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Query {
    /// An id, or the start of one.
    pub session: Option<String>,
    /// Any of these kinds or families.
    pub kinds: Vec<String>,
    pub tool: Option<String>,
    pub since: Option<Timestamp>,
    /// Longer lines are passed over.
    pub most_bytes: Option<usize>,
}

impl Query {
    fn matches(&self, line: &[u8]) -> bool {
        if self.most_bytes.is_some_and(|most| line.len() > most) {
            return false;
        }
        if self.session.is_none() && self.kinds.is_empty() && self.tool.is_none() && self.since.is_none() {
            return true;
        }
        // A search for the text is many times faster than parsing, and rules out most lines.
        let mentions = |text: &String| memmem::find(line, text.as_bytes()).is_some();
        let is_possible = (self.kinds.is_empty() || self.kinds.iter().any(mentions))
            && self.session.iter().chain(&self.tool).all(mentions);
        let is_wanted = |fields: Fields| {
            // `response` is a kind, and so does not stand for `response.verification` too.
            let is_named =
                |name: &String| *name == fields.kind || name == fields.family() && !Details::KINDS.contains(&&**name);
            (self.kinds.is_empty() || self.kinds.iter().any(is_named))
                && self.session.as_ref().is_none_or(|session| fields.session.starts_with(session))
                && self.tool.as_ref().is_none_or(|tool| *tool == fields.details.tool)
                && self.since.is_none_or(|since| fields.time >= since)
        };
        is_possible && Fields::of(line).is_some_and(is_wanted)
    }
}

/// How much of the journal one call to [`Journal::read`] gives at most, unless one line is longer.
const BATCH_BYTES: usize = 256 << 10;

impl Journal {
    /// The matching lines of a block, each with its position.
    fn matches_in(&self, block: &Block, query: &Query) -> io::Result<Vec<(Position, String)>> {
        let Some((file, length)) = self.file(block.start.file)? else { return Ok(Vec::new()) };
        let bytes = read_range(&file, block.start.offset.min(length), block.end.min(length))?;
        let mut start = 0;
        let lines = memchr::memchr_iter(b'\n', &bytes).map(|end| (std::mem::replace(&mut start, end + 1), end));
        let at = |start: usize| Position { offset: block.start.offset + start as u64, ..block.start };
        let found = lines.filter(|&(start, end)| query.matches(&bytes[start..end]));
        Ok(found.map(|(start, end)| (at(start), String::from_utf8_lossy(&bytes[start..end]).into())).collect())
    }

    /// Where to read from to get the last `count` matching lines.
    pub fn start_of_last(&self, query: &Query, count: usize) -> io::Result<Position> {
        let (blocks, end) = self.blocks(query, Position::default())?;
        let (mut start, mut wanted) = (end, count);
        for block in blocks.iter().rev() {
            if wanted == 0 {
                break;
            }
            for (position, _) in self.matches_in(block, query)?.into_iter().rev().take(wanted) {
                (start, wanted) = (position, wanted - 1);
            }
        }
        Ok(start)
    }

    /// The last `count` that match, oldest first.
    pub fn last_events(&self, query: &Query, count: usize) -> io::Result<Vec<Event>> {
        let (mut position, mut events) = (self.start_of_last(query, count)?, Vec::new());
        loop {
            let (lines, next) = self.read(query, position)?;
            if lines.is_empty() {
                return Ok(events);
            }
            events.extend(lines.iter().filter_map(|line| serde_json::from_str::<Event>(line).ok()));
            position = next;
        }
    }

    /// The next matching lines from `start`, and where to go on from. None are given only at the end of the journal.
    pub fn read(&self, query: &Query, start: Position) -> io::Result<(Vec<String>, Position)> {
        let (blocks, end) = self.blocks(query, start)?;
        let (mut lines, mut bytes) = (Vec::new(), 0);
        for block in &blocks {
            if bytes >= BATCH_BYTES {
                return Ok((lines, block.start));
            }
            for (_, line) in self.matches_in(&Block { start: block.start.max(start), end: block.end }, query)? {
                bytes += line.len();
                lines.push(line);
            }
        }
        Ok((lines, end))
    }
}
