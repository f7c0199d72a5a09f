//! Checking the hash chain from the first line to the head.

use std::io;

use wisp_types::event::{Details, Event};
use wisp_types::id;

use super::Journal;
use super::files::{NO_LINE, Position};
use super::query::Fields;

#[derive(Debug, PartialEq)]
pub struct Chain {
    pub events: u64,
    /// The first break, with its file and line.
    pub problem: Option<String>,
}

impl Journal {
    pub fn verify(&self) -> io::Result<Chain> {
        let (head_seq, head_hash, current) = {
            let writer = self.writer.lock();
            (writer.seq, writer.hash.clone(), writer.end.file)
        };
        let name = |file, line| {
            if file == current { format!("audit.jsonl line {line}") } else { format!("audit.{file}.jsonl line {line}") }
        };
        let mut chain = Chain { events: 0, problem: None };
        let (mut seq, mut hash, mut at) = (0, NO_LINE.to_owned(), (current, 0));
        let (mut first, mut pruned_to) = (None, 1);
        self.each_line(Position::default(), |line, Position { file, .. }| {
            let before = at;
            at = (file, if file == at.0 { at.1 + 1 } else { 1 });
            let here = name(at.0, at.1);
            chain.problem = match Fields::of(line) {
                None => Some(format!("{here} is not an event")),
                Some(fields) if first.is_none() && fields.seq > 1 => {
                    (first, seq) = (Some((fields.seq, here)), fields.seq);
                    None
                }
                Some(fields) if fields.seq != seq + 1 => Some(format!(
                    "{here} is event {} where {} should be: lines were removed, added or moved",
                    fields.seq,
                    seq + 1
                )),
                Some(fields) if fields.prev != hash && seq == 0 => Some(format!("{here} was changed")),
                Some(fields) if fields.prev != hash => {
                    Some(format!("{} was changed: {here} has the hash of another text", name(before.0, before.1)))
                }
                Some(fields) => {
                    first.get_or_insert((1, here));
                    seq = fields.seq;
                    None
                }
            };
            if let Some(Event { details: Details::AuditPruned(pruned), .. }) = mentions_pruning(line) {
                pruned_to = pruned.first_seq;
            }
            hash = id::sha256(line);
            chain.events += u64::from(chain.problem.is_none());
            chain.problem.is_none() && seq != head_seq
        })?;
        let last = name(at.0, at.1);
        chain.problem = chain.problem.or_else(|| match first {
            Some((first, here)) if first > pruned_to => {
                Some(format!("{here} is event {first}, and no record says that earlier ones were pruned"))
            }
            _ if seq < head_seq => {
                Some(format!("the journal stops after {last}, at event {seq} of {head_seq}: its tail was cut off"))
            }
            _ => (hash != head_hash).then(|| format!("{last} was changed")),
        });
        Ok(chain)
    }
}

fn mentions_pruning(line: &[u8]) -> Option<Event> {
    memchr::memmem::find(line, br#""kind":"audit.pruned""#).and_then(|_| serde_json::from_slice(line).ok())
}
