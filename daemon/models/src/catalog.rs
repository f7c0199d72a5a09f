//! Every model that could be used: those that have been pulled, and those that a server has.

use std::time::Duration;

use wisp_store::config::{Config, Runtime};
use wisp_types::report::ListedModel;

use crate::server::discovery::{self, Offered};
use crate::{Declared, ModelName, Models, Whereabouts, is_disabled};

/// A server that is slower than this is left out.
const PATIENCE: Duration = Duration::from_secs(3);

impl Models {
    async fn served(
        &self,
        runtime: Runtime,
        config: &Config,
        caller: &dyn Whereabouts,
    ) -> Option<Vec<(ModelName, Offered)>> {
        let endpoint = self.endpoint(runtime, config, caller).ok().filter(|_| config.backend(runtime).enabled)?;
        let mut offered = tokio::time::timeout(PATIENCE, discovery::list(&endpoint)).await.ok()?.ok()?;
        // These two have the same default address.
        if config.llamacpp.base_url == config.mlx.base_url && matches!(runtime, Runtime::LlamaCpp | Runtime::Mlx) {
            offered.retain(|model| model.is_llama_cpp == (runtime == Runtime::LlamaCpp));
        }
        offered.iter_mut().for_each(|model| model.is_remote |= endpoint.remote().is_some());
        Some(offered.into_iter().map(|model| (ModelName::Served(runtime, model.name.clone()), model)).collect())
    }

    /// The default is among them even if its server does not answer.
    pub async fn list(&self, config: &Config, caller: &dyn Whereabouts) -> Vec<ListedModel> {
        let pulled = self.library.installed().into_iter().map(|model| {
            (ModelName::Local(model.repository), Offered { bytes: Some(model.bytes), ..Offered::default() })
        });
        let served =
            futures_util::future::join_all(Runtime::servers().map(|runtime| self.served(runtime, config, caller)))
                .await;
        let mut all: Vec<_> = pulled.chain(served.into_iter().flatten().flatten()).collect();
        let default = self.named("system", config, caller).ok();
        if let Some(default) = default.as_ref().filter(|default| !all.iter().any(|(name, _)| default.covers(name))) {
            let is_remote = self.endpoint(default.runtime(), config, caller).is_ok_and(|it| it.remote().is_some());
            all.insert(0, (default.clone(), Offered { is_remote, ..Offered::default() }));
        }
        let listed = |(name, found): (ModelName, Offered)| ListedModel {
            default: default.as_ref().is_some_and(|default| default.covers(&name)),
            enabled: config.backend(name.runtime()).enabled && !is_disabled(&name, config),
            tools: Declared::of(&name, config).tool_calling.or(found.tool_calling),
            remote: found.is_remote || name.is_cloud(),
            bytes: found.bytes,
            name: name.to_string(),
        };
        all.into_iter().map(listed).collect()
    }
}
