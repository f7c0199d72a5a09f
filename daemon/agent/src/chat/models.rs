//! `/model`, `/models` and `/think`.

use wisp_door::{Step, Stop};
use wisp_types::Failure;
use wisp_types::text::count;

use crate::models::describe;
use crate::session::Session;

impl Session {
    /// The conversation goes on with the new model.
    pub(super) fn switch_model(&mut self, name: &str) -> Result<String, Failure> {
        if !name.is_empty() {
            let settings = self.services.settings()?;
            self.adopt(self.services.model(name, &settings.config, &self.visit.caller)?);
        }
        Ok(format!("The model is {}.", self.model()?.name))
    }

    pub(super) fn set_thinking(&mut self, level: &str) -> Result<String, Failure> {
        if !level.is_empty() {
            self.think = Some(level.parse().map_err(Failure::usage)?);
        }
        Ok(self
            .think
            .or(self.model()?.think)
            .map_or_else(|| "Thinking is left to the model.".into(), |think| format!("Thinking is {think}.")))
    }

    pub(super) async fn manage_models(&mut self, words: &str, stop: &Stop) -> Result<String, Failure> {
        let (services, caller) = (&self.services, &self.visit.caller);
        let lines = match words.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["list"] => {
                services.list_models(caller).await?.iter().map(describe).chain(services.pulls.report()).collect()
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
        Ok(lines.join("\n"))
    }
}
