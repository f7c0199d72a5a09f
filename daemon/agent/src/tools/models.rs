//! `models`. It can look freely, and asks for every change. It can neither trust a publisher nor switch the model.

use serde_json::json;
use wisp_door::Visit;
use wisp_store::config::Config;
use wisp_types::named_enum;
use wisp_types::request::RequestKind;

use super::{Arguments, Problem, Reply, Scene, Tool, Usage};
use crate::models::describe;

const PAGE: usize = 20;

named_enum! {
    pub enum Action {
        List = "list",
        Show = "show",
        Pull = "pull",
        Enable = "enable",
        Disable = "disable",
        Check = "check",
    }
}

pub struct Models;

#[async_trait::async_trait]
impl Tool for Models {
    fn name(&self) -> &str {
        "models"
    }

    fn is_usual(&self, config: &Config) -> bool {
        config.tools.models
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties = json!({ "action": { "type": "string", "enum": Action::ALL }, "name": { "type": "string" }, "page": { "type": "integer" } });
        let description =
            "List or show language models; or ask the user to pull (ORG/NAME), enable, disable or check one.";
        Usage { description, properties, required: vec!["action"] }
    }

    async fn call(
        &self,
        Scene { services, visit, step, .. }: &mut Scene<'_>,
        arguments: Arguments<'_>,
    ) -> Result<Reply, Problem> {
        let (action, caller) = (arguments.required("action")?, &visit.caller);
        let reason = match action {
            Action::List => {
                let (all, page) =
                    (services.list_models(caller).await?, arguments.optional("page")?.unwrap_or(1_usize).max(1));
                let rows = all.iter().skip((page - 1).saturating_mul(PAGE)).take(PAGE).map(describe);
                let end = if all.len() > page.saturating_mul(PAGE) {
                    format!("[more: call again with page {}]", page + 1)
                } else {
                    "[end of list]".into()
                };
                return Ok(Reply::ok(
                    services.pulls.report().into_iter().chain(rows).chain([end]).collect::<Vec<_>>().join("\n"),
                ));
            }
            Action::Pull => {
                return Ok(Reply::ok(services.offer_pull(visit, *step, &arguments.required::<String>("name")?).await?));
            }
            Action::Show => None,
            Action::Enable | Action::Disable => Some("changes models.disabled in the config"),
            Action::Check => Some("loads the model, asks it three questions, and writes what passes to the config"),
        };
        let name = services.model_name(&arguments.required::<String>("name")?, caller)?;
        let Some(reason) = reason else {
            let all = services.list_models(caller).await?;
            let found = all.iter().find(|it| services.model_name(&it.name, caller).is_ok_and(|it| name.covers(&it)));
            return found
                .map(describe)
                .map(Reply::ok)
                .ok_or_else(|| Problem::failed(format!("there is no {name}; list the models")));
        };
        let name = visit
            .consent(*step, RequestKind::Model, format!("wisp models {action} {name}"), vec![reason.into()], name)
            .await?;
        if action != Action::Check {
            return Ok(Reply::ok(format!("{name} {}", services.set_enabled(&name, action == Action::Enable, caller)?)));
        }
        let checked = step.stop.asked.run_until_cancelled(services.check_model(&name, caller)).await;
        Ok(Reply::ok(
            checked
                .ok_or_else(|| Problem::failed("it was stopped"))??
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }
}
