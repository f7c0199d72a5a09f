use tonic::Request;
use wisp_inbox::Asker;
use wisp_proto::v1::facts_server::Facts;
use wisp_proto::{status_of, v1};
use wisp_store::Run;
use wisp_types::Failure;
use wisp_types::fact::{Fact, FactSource};
use wisp_types::request::RequestKind;

use super::{Api, Reply, caller, document, is_person, lineage};

#[tonic::async_trait]
impl Facts for Api {
    async fn list(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.0.inbox().facts.all().map_err(status_of)?)
    }

    async fn of_run(&self, request: Request<v1::RunId>) -> Reply<v1::Document> {
        let pid = lineage(&request).0.first().copied().unwrap_or(0);
        document(&self.0.services.facts_of(&Run { pid, id: request.into_inner().id }))
    }

    async fn propose(&self, request: Request<v1::Proposal>) -> Reply<v1::Document> {
        let source = if is_person(&request) { FactSource::Person } else { FactSource::Tool };
        let (state, v1::Proposal { caller: from, text }) = (self.clone().0, request.into_inner());
        // A task of its own, so that a client who hangs up cannot leave it stored and not listed.
        let filing = tokio::spawn(async move {
            let asker = Asker::new(RequestKind::Fact, "facts", "-", false, &state.services.settings()?.config);
            let fact = Fact::parse(&text, source).map_err(Failure::usage)?;
            fact.check_subject(&state.services.settings()?.config.facts.kinds).map_err(Failure::usage)?;
            state.inbox().propose(fact, caller(from)?.directory, &asker, &state.services.recorder).await
        });
        document(&filing.await.map_err(Failure::runtime).flatten().map_err(status_of)?)
    }

    async fn delete(&self, request: Request<v1::FactId>) -> Reply<v1::Document> {
        let deleting = self.blocking(move |state| {
            let deleted = state.inbox().facts.delete(&request.get_ref().id, &state.services.recorder);
            deleted.inspect(|_| state.services.clear_engine_cache())
        });
        document(&deleting.await?)
    }
}
