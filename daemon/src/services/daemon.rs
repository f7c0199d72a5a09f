use tonic::{Request, Response};
use wisp_proto::v1::daemon_server::Daemon;
use wisp_proto::{PROTOCOL, status_of, v1};
use wisp_types::VERSION;
use wisp_types::report::Status;

use super::{Api, Reply, caller, document};
use crate::doctor;

#[tonic::async_trait]
impl Daemon for Api {
    async fn hello(&self, _: Request<v1::Empty>) -> Reply<v1::Identity> {
        Ok(Response::new(v1::Identity { protocol: PROTOCOL, version: VERSION.into(), pid: std::process::id() }))
    }

    async fn stop(&self, request: Request<v1::StopRequest>) -> Reply<v1::StopReply> {
        let stopping = !request.get_ref().only_if_idle || self.0.is_idle();
        if stopping {
            self.0.stopping.cancel();
        }
        Ok(Response::new(v1::StopReply { stopping }))
    }

    async fn status(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        let services = &self.0.services;
        let settings = services.settings().map_err(status_of)?;
        let choice = Some(&settings.config.command_policy.sandbox)
            .filter(|sandbox| sandbox.enabled)
            .map(|sandbox| sandbox.backend);
        document(&Status {
            pid: std::process::id(),
            version: VERSION.into(),
            home: self.0.home.path().into(),
            sandbox: choice
                .and_then(|choice| services.door.sandbox(choice).ok())
                .map_or("none", |sandbox| sandbox.backend.name())
                .into(),
            models: services.models.loaded(),
            sessions: self.0.sessions.len(),
            waiting: services.door.inbox.pending().len(),
        })
    }

    async fn doctor(&self, request: Request<v1::Caller>) -> Reply<v1::Document> {
        let caller = caller(Some(request.into_inner())).map_err(status_of)?;
        document(&doctor::examine(&self.0, &caller).await)
    }
}
