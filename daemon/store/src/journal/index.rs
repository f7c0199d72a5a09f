//! The journal's index: for each block of lines, a Bloom filter of its kinds, tools and sessions.
//!
//! That is about half a kilobyte for 128 KiB of journal, so sled's slow opening and its appetite for space never
//! matter. It is brought up to date when a query needs it, and rebuilt if it is lost or does not fit the journal.

use std::io;

use parking_lot::Mutex;
use wisp_types::id;

use super::Journal;
use super::files::{Position, read_range};
use super::query::{Fields, Query};
use crate::Home;
use crate::database::{Change, Database};

const BLOCK_BYTES: u64 = 128 << 10;
const FILTER_BYTES: usize = 512;
/// How much of a session's id is indexed. A shorter start of one is looked for in every block.
const SESSION_PREFIX: usize = 4;
/// The bytes at the end of a block that tell whether the journal is still the one that was indexed.
const SEAL_BYTES: u64 = 512;

/// Whole lines within one file.
pub struct Block {
    pub start: Position,
    pub end: u64,
}

#[derive(Clone)]
struct Entry {
    start: Position,
    end: u64,
    newest_ms: i64,
    seal: [u8; 16],
    filter: [u8; FILTER_BYTES],
}

/// The three bits that stand for a term. FNV-1a, because the standard hasher may change between releases.
fn bits(class: u8, term: &str) -> [usize; 3] {
    let hash = [class]
        .iter()
        .chain(term.as_bytes())
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let hash = (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    [16, 32, 48].map(|shift| (hash >> shift) as usize % (FILTER_BYTES * 8))
}

impl Entry {
    fn at(start: Position) -> Self {
        Self { start, end: start.offset, newest_ms: i64::MIN, seal: [0; 16], filter: [0; FILTER_BYTES] }
    }

    fn add(&mut self, fields: &Fields) {
        let session = fields.session.get(..SESSION_PREFIX).unwrap_or_default();
        let terms = [
            bits(b'k', &fields.kind),
            bits(b'k', fields.family()),
            bits(b't', &fields.details.tool),
            bits(b's', session),
        ];
        terms.as_flattened().iter().for_each(|bit| self.filter[bit / 8] |= 1 << (bit % 8));
        self.newest_ms = self.newest_ms.max(fields.time.as_millisecond());
    }

    fn may_match(&self, query: &Query) -> bool {
        let has = |class, term: &str| bits(class, term).iter().all(|bit| self.filter[bit / 8] & 1 << (bit % 8) != 0);
        (query.kinds.is_empty() || query.kinds.iter().any(|kind| has(b'k', kind)))
            && query.tool.as_ref().is_none_or(|tool| has(b't', tool))
            && query
                .session
                .as_ref()
                .and_then(|session| session.get(..SESSION_PREFIX))
                .is_none_or(|prefix| has(b's', prefix))
            && query.since.is_none_or(|since| self.newest_ms >= since.as_millisecond())
    }

    fn after(&self) -> Position {
        Position { offset: self.end, ..self.start }
    }

    fn encode(&self) -> (Vec<u8>, Vec<u8>) {
        let key = [&self.start.file.to_be_bytes()[..], &self.start.offset.to_be_bytes()].concat();
        (key, [&self.end.to_be_bytes()[..], &self.newest_ms.to_be_bytes(), &self.seal, &self.filter].concat())
    }

    fn decode(key: &[u8], value: &[u8]) -> Option<Self> {
        let (file, offset) = key.split_first_chunk()?;
        let (end, value) = value.split_first_chunk()?;
        let (newest, value) = value.split_first_chunk()?;
        let (seal, filter) = value.split_first_chunk()?;
        let start = Position { file: u32::from_be_bytes(*file), offset: u64::from_be_bytes(offset.try_into().ok()?) };
        Some(Self {
            start,
            end: u64::from_be_bytes(*end),
            newest_ms: i64::from_be_bytes(*newest),
            seal: *seal,
            filter: filter.try_into().ok()?,
        })
    }
}

pub struct Index {
    database: Database,
    /// Read from sled when first needed.
    entries: Mutex<Option<Vec<Entry>>>,
}

impl Index {
    pub fn new(home: &Home) -> Self {
        Self { database: Database::new(home, "index", "blocks-1"), entries: Mutex::default() }
    }

    fn load(&self) -> Option<Vec<Entry>> {
        self.database.scan([]).ok()?.iter().map(|(key, value)| Entry::decode(key, value)).collect()
    }

    fn save(&self, entries: &[Entry]) -> io::Result<()> {
        self.database.apply(entries.iter().map(Entry::encode).map(|(key, value)| Change::Put(key, value)).collect())
    }
}

impl Journal {
    fn seal(&self, entry: &Entry) -> Option<[u8; 16]> {
        let (file, _) = self.file(entry.start.file).ok()??;
        let tail = read_range(&file, entry.end.saturating_sub(SEAL_BYTES), entry.end).ok()?;
        id::sha256(tail).as_bytes().first_chunk().copied()
    }

    /// Indexes the blocks that have been completed since it was last called.
    fn update_index(&self, entries: &mut Vec<Entry>, end: Position) -> io::Result<()> {
        let is_gapless = entries.windows(2).all(|pair| pair[1].start == pair[0].after() || pair[1].start.offset == 0);
        if !is_gapless || entries.last().is_none_or(|last| self.seal(last) != Some(last.seal)) {
            entries.clear();
            self.index.database.destroy();
        }
        let (known, start) = (entries.len(), entries.last().map_or(Position::default(), Entry::after));
        if start.file == end.file && end.offset < start.offset + BLOCK_BYTES {
            return Ok(());
        }
        let mut open = Entry::at(start);
        self.each_line(start, |line, after| {
            if after.file != open.start.file {
                let full = std::mem::replace(&mut open, Entry::at(Position { offset: 0, ..after }));
                entries.extend((full.end > full.start.offset).then_some(full));
            }
            open.end = after.offset;
            if let Some(fields) = Fields::of(line) {
                open.add(&fields);
            }
            if open.end - open.start.offset >= BLOCK_BYTES {
                entries.push(std::mem::replace(&mut open, Entry::at(after)));
            }
            true
        })?;
        entries.extend((open.start.file < end.file && open.end > open.start.offset).then_some(open));
        let fresh = &mut entries[known..];
        if let Some(last) = fresh.last_mut() {
            last.seal = self.seal(last).unwrap_or_default();
            self.index.save(fresh).unwrap_or_else(|error| tracing::warn!("the journal's index was not saved: {error}"));
        }
        Ok(())
    }

    /// Does now what the next query would have to.
    pub fn catch_up_index(&self) -> io::Result<()> {
        self.blocks(&Query::default(), Position::default()).map(drop)
    }

    /// The blocks from `start` on that may have a match, and the position after the last line.
    pub(super) fn blocks(&self, query: &Query, start: Position) -> io::Result<(Vec<Block>, Position)> {
        let mut entries = self.index.entries.lock();
        let entries = entries.get_or_insert_with(|| self.index.load().unwrap_or_default());
        let end = self.writer.lock().end;
        self.update_index(entries, end)?;
        let indexed_to = entries.last().map_or(Position::default(), Entry::after);
        let later = &entries[entries.partition_point(|entry| entry.after() <= start)..];
        let mut blocks: Vec<_> = later
            .iter()
            .filter(|entry| entry.may_match(query))
            .map(|entry| Block { start: entry.start, end: entry.end })
            .collect();
        let tail = indexed_to.max(Position { offset: 0, ..end });
        blocks.extend((tail < end).then_some(Block { start: tail, end: end.offset }));
        Ok((blocks, end.max(indexed_to)))
    }
}
