use tonic::{Request, Response};
use wisp_proto::v1::config_server::Config;
use wisp_proto::{status_of, v1};
use wisp_store::config;
use wisp_types::Failure;
use wisp_types::event::ConfigChange;

use super::{Api, Reply, is_person};
use crate::state::State;

impl State {
    /// Recorded under the settings from before it, so that switching the journal off is the last thing in it.
    pub(super) fn change_setting(
        &self,
        key: &str,
        value: Option<&str>,
        by_person: bool,
        source: &str,
    ) -> Result<(), Failure> {
        let config::Change { old, new } = self.services.config.change(key, value, by_person)?;
        if new == true && key == "audit.enabled" {
            self.services.settings()?;
        }
        self.recorder.record(ConfigChange { path: key.into(), old, new, source: source.into() });
        Ok(())
    }
}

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
        self.blocking(move |state| state.change_setting(&key, value.as_deref(), by_person, "wisp config")).await?;
        self.show(Request::new(v1::Empty {})).await
    }
}
