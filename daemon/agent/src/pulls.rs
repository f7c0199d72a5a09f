//! Pulls that the person has agreed to, in the foreground or behind a conversation.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wisp_door::{Caller, Refusal, Step, Visit};
use wisp_inbox::notify::Banner;
use wisp_models::pull::{self, Hub, Progress};
use wisp_types::Failure;
use wisp_types::event::{ModelPublisher, ModelPull};
use wisp_types::pull::{PullPlan, PullProgress};
use wisp_types::request::RequestKind;
use wisp_types::text::size;

use crate::Services;

#[derive(Default)]
pub struct Pulls {
    pub tasks: TaskTracker,
    /// How each background pull stands, and what stops it.
    background: Mutex<BTreeMap<String, (String, CancellationToken)>>,
}

impl Pulls {
    pub(crate) fn report(&self) -> Vec<String> {
        self.background.lock().iter().map(|(repository, (state, _))| format!("pull of {repository}: {state}")).collect()
    }

    /// Gives how many were running.
    pub(crate) fn cancel(&self) -> usize {
        let background = self.background.lock();
        let running: Vec<_> = background.values().map(|(_, over)| over).filter(|over| !over.is_cancelled()).collect();
        running.iter().for_each(|over| over.cancel());
        running.len()
    }

    /// Gives what stops it. Two pulls of one repository would write the same files.
    fn begin(&self, repository: &str) -> Result<CancellationToken, Refusal> {
        let (mut background, over) = (self.background.lock(), CancellationToken::new());
        if background.get(repository).is_some_and(|(_, over)| !over.is_cancelled()) {
            return Err(Refusal::Failed(format!("{repository} is being pulled already; /models cancel stops that")));
        }
        background.insert(repository.into(), ("starting".into(), over.clone()));
        Ok(over)
    }

    fn set_state(&self, repository: &str, state: String) {
        self.background.lock().entry(repository.into()).and_modify(|entry| entry.0 = state);
    }
}

pub fn hub(caller: &Caller) -> Hub {
    let variable = |name| caller.text_variable(name).map(String::from);
    Hub { endpoint: variable("HF_ENDPOINT"), token: variable("HF_TOKEN"), cache: caller.hub_cache() }
}

impl Services {
    /// With no model named, the best recommended one.
    pub async fn plan_pull(&self, hub: &Hub, model: Option<&str>) -> Result<PullPlan, Failure> {
        let config = &self.settings()?.config;
        match model {
            Some(model) => pull::plan(hub, &model.parse().map_err(Failure::usage)?, config).await,
            None => pull::recommend(hub, config).await,
        }
    }

    pub fn record_publisher(&self, plan: &PullPlan, decision: &str) {
        let (publisher, repository, licence) = (plan.publisher().into(), plan.repository.clone(), plan.licence.clone());
        self.recorder.record(ModelPublisher { publisher, repository, licence, decision: decision.into() });
    }

    pub fn trust_publisher(&self, publisher: &str, by_person: bool) -> Result<(), Failure> {
        let mut trusted = self.settings()?.config.models.trusted_publishers.clone();
        trusted.retain(|other| other != publisher);
        trusted.push(publisher.into());
        self.change_setting("models.trustedPublishers", Some(&json!(trusted).to_string()), by_person, "models")
    }

    /// Gives the name to use the model by.
    pub async fn pull(&self, hub: &Hub, plan: &PullPlan, progress: Progress<'_>) -> Result<String, Failure> {
        let record = |outcome: &str| {
            let (repository, commit) = (plan.repository.clone(), plan.commit.clone());
            self.recorder.record(ModelPull {
                repository,
                commit,
                bytes: plan.bytes_to_fetch(),
                outcome: outcome.into(),
            });
        };
        record("started");
        self.models
            .pull(hub, plan, progress)
            .await
            .inspect(|_| record("pulled"))
            .inspect_err(|failure| record(&failure.message))
    }

    /// Puts a pull to the person, and if they agree starts it behind the conversation. Their yes trusts nobody for later.
    pub(crate) async fn offer_pull(
        self: &Arc<Self>,
        visit: &Visit,
        step: Step<'_>,
        model: &str,
    ) -> Result<String, Refusal> {
        let hub = hub(&visit.caller);
        let plan = step.stop.asked.run_until_cancelled(self.plan_pull(&hub, Some(model))).await;
        let plan = plan
            .unwrap_or_else(|| Err(Failure::runtime("it was stopped")))
            .map_err(|it| Refusal::Failed(it.message))?;
        let trust = if plan.publisher_trusted { "trust" } else { "do NOT trust" };
        let reasons = vec![
            format!("is published by {}, whom you {trust}", plan.publisher()),
            format!("has the licence {}", plan.licence),
            format!("downloads {} into {}", size(plan.bytes_to_fetch()), plan.destination.display()),
        ];
        let command = format!("wisp models pull {}:{}", plan.repository, plan.quantisation);
        let agreed = visit.consent(step, RequestKind::Pull, command, reasons, &plan).await;
        let decision = match (&agreed, plan.publisher_trusted) {
            (Err(_), _) => "refused",
            (Ok(_), true) => "trusted",
            (Ok(_), false) => "once",
        };
        self.record_publisher(&plan, decision);
        let (plan, services) = (agreed?.clone(), Arc::clone(self));
        let (repository, notifications) = (plan.repository.clone(), visit.config().notifications.clone());
        let over = self.pulls.begin(&repository)?;
        self.pulls.tasks.spawn(async move {
            let progress = |step| {
                services.pulls.set_state(
                    &plan.repository,
                    match step {
                        PullProgress::Fetching { file, done, total } => {
                            format!("{file}, {} of {}", size(done), size(total))
                        }
                        _ => "checking and converting".into(),
                    },
                )
            };
            let ending = match over.run_until_cancelled(services.pull(&hub, &plan, &progress)).await {
                Some(Ok(name)) => format!("{name} is ready"),
                Some(Err(failure)) => failure.message,
                None => "it was cancelled; pull again to resume".into(),
            };
            over.cancel();
            services.pulls.set_state(&plan.repository, ending.clone());
            let banner = Banner::message("wisp", "", &ending, false);
            services.door.inbox.notifier.post(banner, "pull", &notifications, &services.recorder).await;
        });
        Ok(format!("the pull of {repository} has started in the background; listing the models shows how far it is"))
    }
}
