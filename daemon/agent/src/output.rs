//! The whole of an output, for a face or an MCP client to show.

use std::path::Path;

use wisp_store::journal::Query;
use wisp_types::chat::Message;
use wisp_types::event::{Details, Event};
use wisp_types::text::clip;
use wisp_types::view::{Output, OutputSource};
use wisp_types::{Failure, encoding};

use crate::Services;

/// How far back in a session's events an output is looked for.
const SEARCHED_EVENTS: usize = 2000;
const MAX_HEADER_CHARS: usize = 200;
const BATCH: usize = 200;

/// `given` is what the model got, and `kept` the file that has more.
fn whole(header: &str, given: String, kept: Option<(&Path, bool)>) -> Output {
    let (text, source) = match kept.map(|(path, is_cut)| (std::fs::read(path), is_cut)) {
        None => (given, OutputSource::Returned),
        Some((Ok(bytes), false)) => (encoding::decode_output(&bytes), OutputSource::Stored),
        Some((Ok(bytes), true)) => (encoding::decode_output(&bytes), OutputSource::NotKept),
        Some((Err(_), _)) => (given, OutputSource::Gone),
    };
    Output { header: clip(header, MAX_HEADER_CHARS).into(), text, source }
}

impl Services {
    /// By the start of its call's id or its event's; with an empty `id`, the latest.
    pub(crate) fn recorded_output(&self, session: &str, id: &str) -> Result<Option<Output>, Failure> {
        let kinds = ["tool", "output.kept", "command.typed"].map(String::from).into();
        let query = Query { session: Some(session.into()), kinds, ..Query::default() };
        let events = self.journal.last_events(&query, SEARCHED_EVENTS).map_err(Failure::runtime)?;
        let is_named =
            |event: &&Event| event.id.starts_with(id) || event.place.call.as_ref().is_some_and(|it| it.starts_with(id));
        let found = events.iter().rev().filter(is_named).find_map(|event| match &event.details {
            Details::ToolResult(it) => Some((&event.place, it.tool.clone(), it.output.clone())),
            Details::CommandTyped(it) => Some((&event.place, format!("!{}", it.command), it.output.clone())),
            _ => None,
        });
        let Some((place, mut header, given)) = found else { return Ok(None) };
        let mut kept = None;
        for event in events.iter().filter(|event| event.place == *place) {
            match &event.details {
                Details::ToolCalled(call) => header = format!("{header} {}", call.about()),
                Details::OutputKept(it) => kept = Some((it.path.as_path(), it.cut)),
                _ => {}
            }
        }
        Ok(Some(whole(&header, given, kept)))
    }

    fn stored_output(&self, thread: &str, id: &str) -> Result<Option<Output>, Failure> {
        let about = self.threads.find(thread, None)?;
        for from in (1..=about.entries).step_by(BATCH) {
            for entry in self.threads.entries(&about.id, from, BATCH)? {
                if let Message::Tool { call, tool, text } = entry.message
                    && (call.starts_with(id) && id.len() >= 4 || id.parse() == Ok(entry.number))
                {
                    let file = self.threads.files(&about.id)?.into_iter().find(|path| path.ends_with(&call));
                    return Ok(Some(whole(&tool, text, file.as_deref().map(|path| (path, false)))));
                }
            }
        }
        Ok(None)
    }

    /// From a session's events, or else from a thread. Either may be empty.
    pub fn output(&self, session: &str, thread: &str, id: &str) -> Result<Output, Failure> {
        let recorded = if session.is_empty() || id.len() < 4 { None } else { self.recorded_output(session, id)? };
        let found = recorded.or_else(|| self.stored_output(thread, id).ok().flatten());
        Ok(found.unwrap_or(Output { header: id.into(), text: String::new(), source: OutputSource::Missing }))
    }
}
