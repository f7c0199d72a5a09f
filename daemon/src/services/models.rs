use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status};
use wisp_models::pull::{self, Hub, Progress};
use wisp_proto::v1::PublisherConsent;
use wisp_proto::v1::models_server::Models;
use wisp_proto::{status_of, v1};
use wisp_types::Failure;
use wisp_types::event::{ModelPublisher, ModelPull};
use wisp_types::pull::{PullPlan, PullProgress};

use super::{Api, Reply, caller, document, is_person};

fn hub(from: Option<v1::Caller>) -> Result<Hub, Failure> {
    let caller = caller(from)?;
    let variable = |name| caller.text_variable(name).map(String::from);
    Ok(Hub { endpoint: variable("HF_ENDPOINT"), token: variable("HF_TOKEN"), cache: caller.hub_cache() })
}

impl Api {
    async fn plan_pull(&self, hub: &Hub, model: Option<&str>) -> Result<PullPlan, Failure> {
        let config = &self.0.services.settings()?.config;
        match model {
            Some(model) => pull::plan(hub, &model.parse().map_err(Failure::usage)?, config).await,
            None => pull::recommend(hub, config).await,
        }
    }

    fn settle_publisher(&self, plan: &PullPlan, consent: PublisherConsent, by_person: bool) -> Result<(), Failure> {
        let publisher = plan.publisher().to_owned();
        let (decision, outcome) = match consent {
            _ if plan.publisher_trusted => ("trusted", Ok(())),
            PublisherConsent::Once => ("once", Ok(())),
            PublisherConsent::Always => {
                let trusted =
                    [self.0.services.settings()?.config.models.trusted_publishers.clone(), vec![publisher.clone()]]
                        .concat();
                let value = serde_json::Value::from(trusted).to_string();
                (
                    "trust",
                    self.0.change_setting("models.trustedPublishers", Some(&value), by_person, "wisp models pull"),
                )
            }
            PublisherConsent::None => (
                "refused",
                Err(Failure::forbidden(format!(
                    "{publisher} is not a publisher that you trust; pass --trust-publisher to pull this once"
                ))),
            ),
        };
        self.0.recorder.record(ModelPublisher {
            publisher,
            repository: plan.repository.clone(),
            licence: plan.licence.clone(),
            decision: decision.into(),
        });
        outcome
    }

    async fn pull_agreed(
        &self,
        request: v1::PullRequest,
        by_person: bool,
        progress: Progress<'_>,
    ) -> Result<(), Failure> {
        let (consent, hub) = (request.publisher(), hub(request.caller)?);
        let plan = self.plan_pull(&hub, Some(&request.model)).await?;
        if plan.commit != request.commit {
            return Err(Failure::runtime(format!(
                "{} has changed on the hub since you were shown it; pull it again",
                plan.repository
            )));
        }
        self.settle_publisher(&plan, consent, by_person)?;
        let record = |outcome: &str| {
            let (repository, commit) = (plan.repository.clone(), plan.commit.clone());
            self.0.recorder.record(ModelPull {
                repository,
                commit,
                bytes: plan.bytes_to_fetch(),
                outcome: outcome.into(),
            });
        };
        record("started");
        let model =
            self.0.services.models.pull(&hub, &plan, progress).await.inspect_err(|failure| record(&failure.message))?;
        record("pulled");
        progress(PullProgress::Ready { model });
        Ok(())
    }
}

#[tonic::async_trait]
impl Models for Api {
    type PullStream = UnboundedReceiverStream<Result<v1::Document, Status>>;

    async fn list(&self, _: Request<v1::Caller>) -> Reply<v1::Document> {
        document(&self.0.services.models.list(&self.0.services.settings().map_err(status_of)?.config))
    }

    async fn plan(&self, request: Request<v1::PlanRequest>) -> Reply<v1::Document> {
        let v1::PlanRequest { caller, model } = request.into_inner();
        document(&self.plan_pull(&hub(caller).map_err(status_of)?, model.as_deref()).await.map_err(status_of)?)
    }

    async fn pull(&self, request: Request<v1::PullRequest>) -> Reply<Self::PullStream> {
        let (api, by_person, (client, updates)) = (self.clone(), is_person(&request), mpsc::unbounded_channel());
        self.0.pulls.spawn(async move {
            let progress = |step| _ = client.send(Ok(v1::Document::of(&step)));
            tokio::select! {
                pulled = api.pull_agreed(request.into_inner(), by_person, &progress) => {
                    _ = pulled.map_err(|failure| client.send(Err(status_of(failure))));
                }
                () = client.closed() => {}
            }
        });
        Ok(Response::new(UnboundedReceiverStream::new(updates)))
    }
}
