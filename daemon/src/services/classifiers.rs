use std::collections::BTreeMap;
use std::sync::Arc;

use tonic::Request;
use wisp_gate::Surroundings;
use wisp_gate::classifier::{self, Example, examples};
use wisp_proto::v1::classifiers_server::Classifiers;
use wisp_proto::{status_of, v1};
use wisp_store::config::{ClassifierKind, Loaded};
use wisp_store::journal::{Journal, Position, Query};
use wisp_types::Failure;
use wisp_types::encoding;
use wisp_types::event::{ClassifierTrained, Details, Event};
use wisp_types::report::Measurement;

use super::{Api, Reply, document, done};

fn read_examples(bytes: Option<&[u8]>) -> Result<Option<Vec<Example>>, Failure> {
    match bytes.map(|bytes| examples::parse(&encoding::decode(bytes))).transpose().map_err(Failure::usage)? {
        Some(none) if none.is_empty() => {
            Err(Failure::usage("the file has no examples; each line is a level, a tab and a command"))
        }
        examples => Ok(examples),
    }
}

/// Each command that a classifier was asked about, with the level that it last got.
fn audited_examples(journal: &Journal) -> Result<Vec<Example>, Failure> {
    let (query, mut position) =
        (Query { kinds: vec!["classifier.verdict".into()], ..Query::default() }, Position::default());
    let mut levels = BTreeMap::new();
    loop {
        let (lines, next) = journal.read(&query, position).map_err(Failure::runtime)?;
        if lines.is_empty() {
            return Ok(levels.into_iter().map(|(line, level)| Example { level, line }).collect());
        }
        for event in lines.iter().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
            if let Details::ClassifierVerdict(verdict) = event.details
                && verdict.sources.len() > 1
            {
                levels.insert(verdict.command, verdict.level);
            }
        }
        position = next;
    }
}

#[tonic::async_trait]
impl Classifiers for Api {
    async fn list(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.blocking(|state| Ok(state.services.door.classifiers.list())).await?)
    }

    async fn train(&self, request: Request<v1::TrainRequest>) -> Reply<v1::Document> {
        let v1::TrainRequest { examples: own, exclude, from_audit } = request.into_inner();
        let training = self.blocking(move |state| {
            let audited = if from_audit { audited_examples(&state.services.journal)? } else { Vec::new() };
            let from_audit = audited.len();
            let shipped = classifier::apart_from(examples::training_set(), &examples::test_set());
            let all = [shipped, read_examples(own.as_deref())?.unwrap_or_default(), audited].concat();
            let all = classifier::apart_from(all, &read_examples(exclude.as_deref())?.unwrap_or_default());
            let listed = state.services.door.classifiers.save(&classifier::train(&all))?;
            state.services.recorder.record(ClassifierTrained {
                version: listed.name.clone(),
                examples: listed.examples,
                from_audit,
            });
            Ok(listed)
        });
        document(&training.await?)
    }

    async fn r#use(&self, request: Request<v1::ClassifierName>) -> Reply<v1::Empty> {
        self.blocking(move |state| state.services.door.classifiers.choose(&request.get_ref().name))
            .await
            .and_then(|()| done())
    }

    async fn remove(&self, request: Request<v1::ClassifierName>) -> Reply<v1::Empty> {
        self.blocking(move |state| state.services.door.classifiers.remove(&request.get_ref().name))
            .await
            .and_then(|()| done())
    }

    async fn measure(&self, request: Request<v1::MeasureRequest>) -> Reply<v1::Document> {
        let v1::MeasureRequest { name, examples: own, classifier: kind, caller } = request.into_inner();
        let examples = read_examples(own.as_deref()).map_err(status_of)?.unwrap_or_else(examples::test_set);
        let kind = kind
            .map_or(Ok(ClassifierKind::Trained), |kind| kind.parse())
            .map_err(|problem| status_of(Failure::usage(problem)))?;
        if kind == ClassifierKind::Model {
            return document(&self.measure_model(caller, &examples).await.map_err(status_of)?);
        }
        let measuring = self.blocking(move |state| {
            let saved = &state.services.door.classifiers;
            let trained = (kind == ClassifierKind::Trained)
                .then(|| name.map_or_else(|| saved.in_use(), |name| saved.load(&name)))
                .transpose()?;
            Ok(classifier::measure(&examples, trained.as_deref()))
        });
        document(&measuring.await?)
    }
}

impl Api {
    async fn measure_model(&self, from: Option<v1::Caller>, examples: &[Example]) -> Result<Measurement, Failure> {
        let mut config = self.0.services.settings()?.config.clone();
        config.approval.classifier = ClassifierKind::Model;
        let visit =
            self.onlooker(from, Arc::new(Loaded { config, warnings: Vec::new() }), wisp_types::Mode::Standard)?;
        self.0.services.model("system", visit.config(), &visit.caller)?.backend.capabilities().await?;
        let mut measurement = Measurement::default();
        for example in examples {
            measurement.add(
                example.level,
                visit.assess(&example.line, Surroundings::default().directory.as_ref()).await.level(),
            );
        }
        Ok(measurement)
    }
}
