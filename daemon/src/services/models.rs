use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status};
use wisp_agent::hub;
use wisp_door::Caller;
use wisp_models::ModelName;
use wisp_models::pull::Progress;
use wisp_proto::v1::PublisherConsent;
use wisp_proto::v1::models_server::Models;
use wisp_proto::{status_of, v1};
use wisp_store::config::Runtime;
use wisp_types::Failure;
use wisp_types::pull::PullProgress;

use super::{Api, Reply, caller, document, done, is_person};

fn outcome(name: &ModelName, outcome: Result<String, Failure>) -> Reply<v1::ModelOutcome> {
    Ok(Response::new(v1::ModelOutcome { name: name.to_string(), outcome: outcome.map_err(status_of)? }))
}

impl Api {
    fn named(&self, v1::NamedModel { caller: from, name }: v1::NamedModel) -> Result<(ModelName, Caller), Status> {
        caller(from).and_then(|caller| Ok((self.0.services.model_name(&name, &caller)?, caller))).map_err(status_of)
    }

    async fn pull_agreed(
        &self,
        request: v1::PullRequest,
        by_person: bool,
        progress: Progress<'_>,
    ) -> Result<(), Failure> {
        let (services, consent, hub) = (&self.0.services, request.publisher(), hub(&caller(request.caller)?));
        let plan = services.plan_pull(&hub, Some(&request.model)).await?;
        if plan.commit != request.commit {
            return Err(Failure::runtime(format!(
                "{} has changed on the hub since you were shown it; pull it again",
                plan.repository
            )));
        }
        let untrusted =
            format!("{} is not a publisher that you trust; pass --trust-publisher to pull this once", plan.publisher());
        let (decision, settled) = match consent {
            _ if plan.publisher_trusted => ("trusted", Ok(())),
            PublisherConsent::Once => ("once", Ok(())),
            PublisherConsent::Always => ("trust", services.trust_publisher(plan.publisher(), by_person)),
            PublisherConsent::None => ("refused", Err(Failure::forbidden(untrusted))),
        };
        services.record_publisher(&plan, decision);
        settled?;
        progress(PullProgress::Ready { model: services.pull(&hub, &plan, progress).await? });
        Ok(())
    }
}

#[tonic::async_trait]
impl Models for Api {
    type PullStream = UnboundedReceiverStream<Result<v1::Document, Status>>;

    async fn list(&self, request: Request<v1::Caller>) -> Reply<v1::Document> {
        // The caller is optional here.
        let from = Some(request.into_inner())
            .filter(|it| !it.directory.is_empty())
            .or(Some(v1::Caller { directory: "/".into(), ..Default::default() }));
        document(&self.0.services.list_models(&caller(from).map_err(status_of)?).await.map_err(status_of)?)
    }

    async fn plan(&self, request: Request<v1::PlanRequest>) -> Reply<v1::Document> {
        let v1::PlanRequest { caller: from, model } = request.into_inner();
        let hub = hub(&caller(from).map_err(status_of)?);
        document(&self.0.services.plan_pull(&hub, model.as_deref()).await.map_err(status_of)?)
    }

    async fn pull(&self, request: Request<v1::PullRequest>) -> Reply<Self::PullStream> {
        let (api, by_person, (client, updates)) = (self.clone(), is_person(&request), mpsc::unbounded_channel());
        self.0.services.pulls.tasks.spawn(async move {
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

    async fn r#use(&self, request: Request<v1::NamedModel>) -> Reply<v1::ModelOutcome> {
        let (by_person, (name, caller)) = (is_person(&request), self.named(request.into_inner())?);
        outcome(&name, self.0.services.use_model(&name, &caller, by_person).await)
    }

    async fn enable(&self, request: Request<v1::NamedModel>) -> Reply<v1::ModelOutcome> {
        let (name, caller) = self.named(request.into_inner())?;
        outcome(&name, self.0.services.set_enabled(&name, true, &caller))
    }

    async fn disable(&self, request: Request<v1::NamedModel>) -> Reply<v1::ModelOutcome> {
        let (name, caller) = self.named(request.into_inner())?;
        outcome(&name, self.0.services.set_enabled(&name, false, &caller))
    }

    async fn remove(&self, request: Request<v1::RemoveRequest>) -> Reply<v1::ModelOutcome> {
        let v1::RemoveRequest { model, cache } = request.into_inner();
        let (name, caller) = self.named(model.unwrap_or_default())?;
        outcome(&name, self.0.services.remove_model(&name, cache, &caller))
    }

    async fn check(&self, request: Request<v1::NamedModel>) -> Reply<v1::Document> {
        let (name, caller) = self.named(request.into_inner())?;
        document(&self.0.services.check_model(&name, &caller).await.map_err(status_of)?)
    }

    async fn login(&self, request: Request<v1::LoginRequest>) -> Reply<v1::Empty> {
        let v1::LoginRequest { backend, key } = request.into_inner();
        let runtime = Runtime::servers().find(|runtime| runtime.name() == backend);
        let runtime = runtime.ok_or_else(|| {
            status_of(Failure::usage(format!("`{backend}` is not ollama, llamacpp, lmstudio, mlx or openai")))
        })?;
        self.0.services.log_in(runtime, key).await.map_err(status_of).and_then(|()| done())
    }
}
