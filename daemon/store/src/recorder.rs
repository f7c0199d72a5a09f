//! One session's handle on the stream of events.

use std::sync::Arc;

use parking_lot::Mutex;
use wisp_types::event::{Details, Event, OutputKept, Place};
use wisp_types::{Failure, Stream, Update};

use crate::feed::Feed;
use crate::journal::Journal;
use crate::secrets::Markers;

/// Sends each event to the journal, to the session's client, and to the trail that the turn's report is made from.
#[derive(Clone)]
pub struct Recorder {
    journal: Arc<Journal>,
    place: Place,
    markers: Arc<Markers>,
    client: Option<Feed>,
    trail: Option<Arc<Mutex<Vec<Event>>>>,
}

impl Recorder {
    pub fn new(journal: Arc<Journal>, session: String, markers: Markers, client: Option<Feed>) -> Self {
        Self { journal, place: Place { session, ..Place::default() }, markers: Arc::new(markers), client, trail: None }
    }

    /// For what the daemon does outside any session.
    pub fn for_daemon(journal: Arc<Journal>) -> Self {
        Self::new(journal, "daemon".into(), Markers::new(true), None)
    }

    /// For what goes on after its session has ended.
    pub fn at(&self, place: Place) -> Self {
        Self { place, client: None, trail: None, ..self.clone() }
    }

    /// For what neither the client nor the turn's report is to hear of.
    pub fn detached(&self) -> Self {
        self.at(self.place.clone())
    }

    /// Starts a new trail.
    pub fn in_turn(&self, turn: u64) -> Self {
        Self { place: Place { turn: Some(turn), ..self.place.clone() }, trail: Some(Arc::default()), ..self.clone() }
    }

    pub fn in_call(&self, call: &str) -> Self {
        Self { place: Place { call: Some(call.into()), ..self.place.clone() }, ..self.clone() }
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn markers(&self) -> &Markers {
        &self.markers
    }

    /// Looks at the turn's events so far. `look` must record nothing.
    pub fn with_trail<T>(&self, look: impl FnOnce(&[Event]) -> T) -> T {
        match &self.trail {
            Some(trail) => look(&trail.lock()),
            None => look(&[]),
        }
    }

    /// How many of the turn's events so far are `wanted`.
    pub fn count(&self, wanted: impl Fn(&Details) -> bool) -> usize {
        self.with_trail(|trail| trail.iter().filter(|event| wanted(&event.details)).count())
    }

    /// The outputs that this turn has kept whole, oldest first, each with its call.
    pub fn kept_outputs(&self) -> Vec<(Option<String>, OutputKept)> {
        let kept = |event: &Event| match &event.details {
            Details::OutputKept(it) => Some((event.place.call.clone(), it.clone())),
            _ => None,
        };
        self.with_trail(|trail| trail.iter().filter_map(kept).collect())
    }

    /// Records what has happened. If the journal cannot take it, the next [`Self::commit`] will refuse to act.
    pub fn record(&self, details: impl Into<Details>) {
        let mut details = details.into();
        self.markers.mask_event(&mut details);
        let (event, written) = self.journal.append(&self.place, details);
        if let Err(error) = written {
            tracing::error!("the journal lost an event of kind {}: {error}", event.details.kind());
        }
        self.publish(event);
    }

    /// Records what is about to happen, and returns once that is on the disk.
    pub async fn commit(&self, details: impl Into<Details>) -> Result<(), Failure> {
        let mut details = details.into();
        self.markers.mask_event(&mut details);
        let (journal, place) = (Arc::clone(&self.journal), self.place.clone());
        let committing = tokio::task::spawn_blocking(move || {
            let (event, written) = journal.append(&place, details);
            written.and_then(|()| journal.sync()).map(|()| event)
        });
        let event = committing.await.map_err(Failure::runtime)?.map_err(|error| {
            Failure::runtime(format!(
                "the audit journal cannot be written ({error}), and nothing acts unrecorded; make room on its disk"
            ))
        })?;
        self.publish(event);
        Ok(())
    }

    fn publish(&self, event: Event) {
        if let Some(trail) = &self.trail {
            trail.lock().push(event.clone());
        }
        self.tell(Update::Event(Box::new(event)));
    }

    /// Tells the client something that is not for the journal.
    pub fn tell(&self, update: Update) {
        if let Some(client) = &self.client {
            client.send(update);
        }
    }

    /// Passes on live output, waiting while the client is behind.
    pub async fn stream(&self, stream: Stream, bytes: &[u8]) {
        if let Some(client) = &self.client {
            client.send_output(stream, bytes).await;
        }
    }
}
