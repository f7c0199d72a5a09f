use futures_util::StreamExt;
use tokio_stream::wrappers::WatchStream;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response};
use wisp_inbox::notify::Banner;
use wisp_proto::v1::inbox_server::Inbox;
use wisp_proto::{WARNING_KEY, status_of, v1};
use wisp_types::Failure;
use wisp_types::request::{Answer, Via};

use super::{Api, Reply, Updates, document, lineage};

#[tonic::async_trait]
impl Inbox for Api {
    type WatchStream = Updates<v1::Document>;

    async fn pending(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.0.inbox().pending().into_iter().filter(|it| it.subject.kind.is_approval()).collect::<Vec<_>>())
    }

    async fn watch(&self, _: Request<v1::Empty>) -> Reply<Self::WatchStream> {
        let state = self.clone().0;
        let trouble = state.inbox().resume().await.err();
        let changes = WatchStream::new(state.inbox().changes()).take_until(state.stopping.clone().cancelled_owned());
        let lists: Self::WatchStream = Box::pin(changes.map(move |()| Ok(v1::Document::of(&state.inbox().pending()))));
        let mut response = Response::new(lists);
        // What is in memory can still be answered.
        trouble.map(|failure| {
            response.metadata_mut().insert_bin(WARNING_KEY, MetadataValue::from_bytes(failure.message.as_bytes()))
        });
        Ok(response)
    }

    async fn claim(&self, request: Request<v1::RequestId>) -> Reply<v1::Document> {
        _ = self.0.inbox().resume().await;
        document(&self.0.inbox().claim(&request.get_ref().id, &lineage(&request).0).map_err(status_of)?)
    }

    async fn preview(&self, request: Request<v1::RequestId>) -> Reply<v1::Document> {
        document(&self.0.inbox().preview(&request.get_ref().id, &lineage(&request).0).await.map_err(status_of)?)
    }

    async fn submit(&self, request: Request<v1::Answer>) -> Reply<v1::Receipt> {
        let answer: Answer = request.into_inner().try_into().map_err(status_of)?;
        let given = answer.decision.clone();
        let recorded = self.0.inbox().submit(answer, Via::Terminal).await.map_err(status_of)?;
        Ok(Response::new(v1::Receipt { masked: recorded != given }))
    }

    async fn notify(&self, request: Request<v1::Notice>) -> Reply<v1::Document> {
        let v1::Notice { title, subtitle, body, sound } = request.into_inner();
        if body.trim().is_empty() {
            return Err(status_of(Failure::usage("the message is empty")));
        }
        let (banner, settings) =
            (Banner::message(&title, &subtitle, &body, sound), self.0.services.settings().map_err(status_of)?);
        document(
            &self
                .0
                .inbox()
                .notifier
                .post(banner, "cli", &settings.config.notifications, &self.0.services.recorder)
                .await,
        )
    }
}
