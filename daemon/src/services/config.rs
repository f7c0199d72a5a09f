use tonic::{Request, Response};
use wisp_proto::v1::config_server::Config;
use wisp_proto::{status_of, v1};
use wisp_store::config;

use super::{Api, Reply, is_person};

#[tonic::async_trait]
impl Config for Api {
    async fn show(&self, _: Request<v1::Empty>) -> Reply<v1::Settings> {
        let loaded = self.0.services.settings().map_err(status_of)?;
        Ok(Response::new(v1::Settings {
            json: config::shown(&loaded.config).to_string(),
            warnings: loaded.warnings.clone(),
        }))
    }

    async fn change(&self, request: Request<v1::ConfigEdit>) -> Reply<v1::Settings> {
        let (by_person, v1::ConfigEdit { key, value }) = (is_person(&request), request.into_inner());
        self.blocking(move |state| state.services.change_setting(&key, value.as_deref(), by_person, "wisp config"))
            .await?;
        self.show(Request::new(v1::Empty {})).await
    }
}
