use futures_util::stream;
use tonic::{Request, Response};
use wisp_proto::v1;
use wisp_proto::v1::threads_server::Threads;
use wisp_types::thread::Transcript;

use super::{Api, Reply, Updates, document};

/// Few enough that even the longest entries fit in one message.
const ENTRIES_IN_PART: usize = 6;

#[tonic::async_trait]
impl Threads for Api {
    type ShowStream = Updates<v1::Document>;

    async fn list(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.blocking(|state| state.services.threads.list()).await?)
    }

    async fn show(&self, request: Request<v1::ThreadName>) -> Reply<Self::ShowStream> {
        let reading = self.blocking(move |state| {
            let about = state.services.threads.find(&request.get_ref().name, None)?;
            let stored = state.services.threads.state(&about.id)?;
            Ok(Transcript {
                about,
                facts: stored.facts,
                summary: stored.summary,
                sessions: stored.sessions,
                messages: Vec::new(),
            })
        });
        let (api, head) = (self.clone(), reading.await?);
        let starts = (1..=head.about.entries.max(1)).step_by(ENTRIES_IN_PART);
        let parts = stream::StreamExt::then(stream::iter(starts), move |from| {
            let (api, head) = (api.clone(), head.clone());
            async move {
                let id = head.about.id.clone();
                let messages =
                    api.blocking(move |state| state.services.threads.entries(&id, from, ENTRIES_IN_PART)).await?;
                Ok(v1::Document::of(&Transcript { messages, ..head }))
            }
        });
        Ok(Response::new(Box::pin(parts)))
    }

    async fn output(&self, request: Request<v1::OutputName>) -> Reply<v1::Document> {
        let v1::OutputName { session, thread, id } = request.into_inner();
        document(&self.blocking(move |state| state.services.output(&session, &thread, &id)).await?)
    }

    async fn delete(&self, request: Request<v1::ThreadName>) -> Reply<v1::Document> {
        document(&self.blocking(move |state| state.services.delete_thread(&request.get_ref().name)).await?)
    }
}
