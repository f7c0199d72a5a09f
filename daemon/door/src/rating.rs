//! Rating a line with the session's classifier.

use std::path::Path;

use wisp_gate::{Assessment, decide, grants};
use wisp_store::config::ClassifierKind;
use wisp_types::event::Source;
use wisp_types::report::CheckReport;
use wisp_types::{Grant, Level};

use crate::Visit;

/// A model is slow. Parts beyond this many count as ones that it failed to rate.
const MAX_SECOND_OPINIONS: usize = 16;

/// A model that rates commands.
#[async_trait::async_trait]
pub trait SecondOpinion: Send + Sync {
    async fn rate(&self, command: &str) -> Result<Level, String>;
}

impl Visit {
    /// Reads and rates a line. A classifier that fails makes a part moderate.
    pub async fn assess(&self, line: &str, directory: &Path) -> Assessment {
        let kind = self.config().approval.classifier;
        let trained = (kind == ClassifierKind::Trained).then(|| self.door.classifiers.in_use());
        let classifier = trained.as_ref().and_then(|loaded| loaded.as_deref().ok());
        let mut assessment = wisp_gate::assess(line, &self.surroundings(directory), classifier);
        if assessment.fault.is_some() {
            return assessment;
        }
        for (index, part) in assessment.parts.iter_mut().filter(|part| part.is_open_to_opinion()).enumerate() {
            let (source, opinion) = match (kind, &trained, &self.second_opinion) {
                (_, Some(Err(failure)), _) => (Source::Trained, Err(failure.message.clone())),
                (ClassifierKind::Model, _, Some(model)) if index < MAX_SECOND_OPINIONS => {
                    (Source::Model, model.rate(&part.command).await)
                }
                (ClassifierKind::Model, ..) => (Source::Model, Err("no model could be asked".into())),
                _ => continue,
            };
            match opinion {
                Ok(level) => part.raise(level, source, format!("is {level} in the model's view")),
                Err(problem) => part.raise(Level::Moderate, source, format!("could not be classified: {problem}")),
            }
        }
        assessment
    }

    pub(crate) fn held_for(&self, assessment: &Assessment) -> Vec<Grant> {
        self.held(|grant| assessment.all_parts().any(|part| grants::covers(grant, part)))
    }

    /// What would happen to a line. Nothing is run or recorded.
    pub async fn check(&self, line: &str) -> CheckReport {
        let assessment = self.assess(line, &self.caller.directory).await;
        wisp_gate::report(&assessment, &decide(&assessment, &self.policy, &self.held_for(&assessment)))
    }
}
