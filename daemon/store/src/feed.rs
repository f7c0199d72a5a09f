//! The queue from a session to its client.
//!
//! Events never wait for a client, so one that stops reading holds up no record. Live output does wait, which slows
//! only the command that prints it.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::sync::{Semaphore, mpsc};
use wisp_types::{Stream, Update};

/// How many chunks of output may be on their way at once.
const CHUNKS_IN_FLIGHT: usize = 8;

#[derive(Clone)]
pub struct Feed {
    updates: mpsc::UnboundedSender<Update>,
    room: Arc<Semaphore>,
}

pub struct FeedReader {
    updates: mpsc::UnboundedReceiver<Update>,
    room: Arc<Semaphore>,
}

pub fn channel() -> (Feed, FeedReader) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let room = Arc::new(Semaphore::new(CHUNKS_IN_FLIGHT));
    (Feed { updates: sender, room: Arc::clone(&room) }, FeedReader { updates: receiver, room })
}

impl Feed {
    pub fn send(&self, update: Update) {
        // A client that has gone is noticed through `closed`.
        _ = self.updates.send(update);
    }

    pub async fn send_output(&self, stream: Stream, bytes: &[u8]) {
        if let Ok(permit) = self.room.acquire().await {
            permit.forget();
            self.send(Update::Output(stream, bytes.into()));
        }
    }

    pub async fn closed(&self) {
        self.updates.closed().await;
    }
}

impl FeedReader {
    pub fn poll_next(&mut self, context: &mut Context) -> Poll<Option<Update>> {
        let update = ready!(self.updates.poll_recv(context));
        if matches!(update, Some(Update::Output(..))) {
            self.room.add_permits(1);
        }
        Poll::Ready(update)
    }
}

impl Drop for FeedReader {
    fn drop(&mut self) {
        self.room.close();
    }
}
