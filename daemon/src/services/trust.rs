use tonic::{Request, Status};
use wisp_door::Visit;
use wisp_proto::v1::trust_server::Trust;
use wisp_proto::{status_of, v1};
use wisp_types::Mode;
use wisp_types::extension::{Extensions, ListedExtension};

use super::{Api, Reply, document, done};

impl Api {
    fn in_project(&self, caller: Option<v1::Caller>) -> Result<Visit, Status> {
        self.0
            .services
            .settings()
            .and_then(|settings| self.onlooker(caller, settings, Mode::Standard))
            .map_err(status_of)
    }
}

#[tonic::async_trait]
impl Trust for Api {
    async fn list(&self, request: Request<v1::TrustScope>) -> Reply<v1::Document> {
        let v1::TrustScope { caller, everywhere } = request.into_inner();
        if everywhere {
            let all = self.0.services.door.trusts.all().map_err(status_of)?.into_iter();
            let extensions = all.map(|(extension, trust)| ListedExtension { extension, trust, dangers: Vec::new() });
            return document(&Extensions { extensions: extensions.collect(), warnings: Vec::new() });
        }
        let visit = self.in_project(caller)?;
        document(&self.blocking(move |_| Ok(visit.extensions())).await?)
    }

    async fn grant(&self, request: Request<v1::TrustGrant>) -> Reply<v1::Empty> {
        let v1::TrustGrant { caller, digests } = request.into_inner();
        self.in_project(caller)?.trust(&digests, &self.0.services.recorder).await.map_err(status_of)?;
        done()
    }

    async fn revoke(&self, request: Request<v1::TrustScope>) -> Reply<v1::Document> {
        let v1::TrustScope { caller, everywhere } = request.into_inner();
        // It works in a project whose config is malformed too.
        let caller = super::caller(caller).map_err(status_of)?;
        let revoking = self.blocking(move |state| {
            let (top, folder) = (state.services.door.project_top(&caller), caller.directory);
            let is_here =
                |it: &std::path::Path| it.starts_with(&top) && (it.starts_with(&folder) || folder.starts_with(it));
            state.services.door.revoke_trust(|it| everywhere || is_here(&it.folder), &state.services.recorder)
        });
        document(&revoking.await?)
    }
}
