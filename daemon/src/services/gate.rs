use tonic::Request;
use wisp_proto::v1::gate_server::Gate;
use wisp_proto::v1::revoke_request::Which;
use wisp_proto::{status_of, v1};

use wisp_types::report::ListedGrant;
use wisp_types::{Failure, Grant, Scope};

use super::{Api, Reply, document, mode};

fn is_gone(grant: &Grant) -> bool {
    grant.scope == Scope::Project && !grant.working_directory.exists()
}

#[tonic::async_trait]
impl Gate for Api {
    async fn check(&self, request: Request<v1::CheckRequest>) -> Reply<v1::Document> {
        let v1::CheckRequest { caller, lines, mode: name } = request.into_inner();
        let visit = self
            .0
            .services
            .settings()
            .and_then(|settings| self.onlooker(caller, settings, mode(&name)?))
            .map_err(status_of)?;
        let mut reports = Vec::with_capacity(lines.len());
        for line in &lines {
            reports.push(visit.check(line).await);
            tokio::task::consume_budget().await;
        }
        document(&reports)
    }

    async fn list_grants(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        let grants = self.0.services.door.grants.all().map_err(status_of)?;
        document(&grants.into_iter().map(|grant| ListedGrant { gone: is_gone(&grant), grant }).collect::<Vec<_>>())
    }

    async fn revoke(&self, request: Request<v1::RevokeRequest>) -> Reply<v1::Document> {
        let which = request
            .into_inner()
            .which
            .ok_or_else(|| status_of(Failure::usage("the request does not say what to revoke")))?;
        let revoking = self.blocking(move |state| {
            let removed = state.services.revoke(|grant| match &which {
                Which::Id(id) => grant.id == *id,
                Which::Gone(_) => is_gone(grant),
                Which::All(_) => true,
            })?;

            match which {
                Which::Id(id) if removed.is_empty() => {
                    Err(Failure::runtime(format!("there is no approval {id}; `wisp approvals list` names them")))
                }
                _ => Ok(removed),
            }
        });
        document(&revoking.await?)
    }
}
