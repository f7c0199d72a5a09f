//! `/model`, `/models` and `/think`.

use wisp_door::{Caller, Step, Stop};
use wisp_types::Failure;
use wisp_types::report::ListedModel;
use wisp_types::text::count;
use wisp_types::view::{Choice, Pick};

use super::Said;
use crate::Services;
use crate::models::describe;
use crate::session::Session;

impl Services {
    pub(super) async fn model_picks(&self, caller: &Caller) -> Result<Vec<Pick>, Failure> {
        let pick =
            |model: ListedModel| Pick::new(&model.name, describe(&model).split_once(" · ").unwrap_or_default().1);
        Ok(self.list_models(caller).await?.into_iter().map(pick).collect())
    }
}

impl Session {
    /// The conversation goes on with the new model.
    pub(super) async fn switch_model(&mut self, name: &str) -> Result<Said, Failure> {
        if name.is_empty() {
            let (current, options) =
                (self.model()?.name.to_string(), self.services.model_picks(&self.visit.caller).await?);
            let (title, line) = (format!("The model is {current}."), "/model".into());
            return Ok(Said::Choice(Choice {
                title,
                line,
                options,
                current: vec![current],
                accepts_text: true,
                toggles: false,
            }));
        }
        let settings = self.services.settings()?;
        self.adopt(self.services.model(name, &settings.config, &self.visit.caller)?);
        Ok(Said::text(format!("The model is {}.", self.model()?.name)))
    }

    pub(super) fn set_thinking(&mut self, level: &str) -> Result<Said, Failure> {
        if !level.is_empty() {
            self.think = Some(level.parse().map_err(Failure::usage)?);
        }
        let current = self.think.or(self.model()?.think).map(|think| think.to_string());
        let title = format!("Thinking is {}.", current.as_deref().unwrap_or("left to the model"));
        let options = ["on", "off", "low", "medium", "high", "max"].map(|level| Pick::new(level, "")).into();
        Ok(if level.is_empty() { Said::choice(&title, "/think", options, current) } else { Said::text(title) })
    }

    pub(super) async fn manage_models(&mut self, words: &str, stop: &Stop) -> Result<Said, Failure> {
        let (services, caller) = (&self.services, &self.visit.caller);
        let lines = match words.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => {
                services.list_models(caller).await?.iter().map(describe).chain(services.pulls.report()).collect()
            }
            ["enable" | "disable"] => {
                let current =
                    services.list_models(caller).await?.into_iter().filter(|it| it.enabled).map(|it| it.name).collect();
                let (title, line, options) =
                    ("Which are enabled?".into(), "/models only".into(), services.model_picks(caller).await?);
                return Ok(Said::Choice(Choice { title, line, options, current, accepts_text: false, toggles: true }));
            }
            ["only", ref names @ ..] => {
                let mut lines = Vec::new();
                for model in
                    services.list_models(caller).await?.iter().filter(|it| it.enabled != names.contains(&&*it.name))
                {
                    let name = services.model_name(&model.name, caller)?;
                    lines.push(format!("{name} {}", services.set_enabled(&name, !model.enabled, caller)?));
                }
                lines
            }
            ["check"] => {
                return Ok(Said::choice("Check which?", "/models check", services.model_picks(caller).await?, None));
            }
            [verb @ ("enable" | "disable"), name] => {
                let name = services.model_name(name, caller)?;
                vec![format!("{name} {}", services.set_enabled(&name, verb == "enable", caller)?)]
            }
            ["check", name] => {
                let name = services.model_name(name, caller)?;
                let checked = stop.asked.run_until_cancelled(services.check_model(&name, caller)).await;
                checked.transpose()?.into_iter().flatten().map(|probe| probe.to_string()).collect()
            }
            ["pull", name] => {
                let step = Step { recorder: &self.recorder, stop };
                vec![services.offer_pull(&self.visit, step, name).await.map_err(Failure::runtime)?]
            }
            ["trust", publisher] => {
                services.trust_publisher(publisher, self.is_person)?;
                vec![format!("{publisher} is trusted from now on")]
            }
            ["cancel"] => vec![format!("{} cancelled", count(services.pulls.cancel(), "pull"))],
            _ => {
                return Err(Failure::usage(
                    "write /models, or add: enable, disable or check NAME, pull ORG/NAME, trust PUBLISHER, or cancel",
                ));
            }
        };
        Ok(Said::listing(lines.into_iter(), "Nothing has changed."))
    }
}
