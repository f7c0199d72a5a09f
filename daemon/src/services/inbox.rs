use tonic::Request;
use wisp_proto::v1::inbox_server::Inbox;
use wisp_proto::{status_of, v1};
use wisp_types::request::Via;

use super::{Api, Reply, document, done};

#[tonic::async_trait]
impl Inbox for Api {
    async fn pending(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.0.services.door.inbox.pending())
    }

    async fn claim(&self, request: Request<v1::RequestId>) -> Reply<v1::Document> {
        document(&self.0.services.door.inbox.claim(&request.get_ref().id).map_err(status_of)?)
    }

    async fn submit(&self, request: Request<v1::Answer>) -> Reply<v1::Empty> {
        let answer = request.into_inner().try_into().map_err(status_of)?;
        self.0.services.door.inbox.submit(answer, Via::Terminal).await.map_err(status_of)?;
        done()
    }
}
