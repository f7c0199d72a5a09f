//! The checks beside a reply.

use std::time::Instant;

use wisp_door::Step;
use wisp_store::config::VerificationMode;
use wisp_types::event::ResponseVerified;
use wisp_types::fact::FactSource;
use wisp_types::report::{ProposedFacts, TurnReport};
use wisp_types::verification::{Method, Verification};
use wisp_types::{Update, encoding};
use wisp_verify::{Evidence, second_look};

use crate::session::Session;

/// How much of the turn's kept output is read back.
const MAX_KEPT_BYTES: u64 = 32 << 20;

impl Session {
    /// From the turn's events, with each output whole, and not only the part that the model was given.
    fn evidence(&self, step: Step<'_>, prompt: &str) -> Evidence {
        let (mut calls, mut room) = (step.recorder.with_trail(wisp_verify::calls), MAX_KEPT_BYTES);
        for (id, output) in step.recorder.kept_outputs().into_iter().rev() {
            if let Some(call) = calls.iter_mut().find(|call| Some(&call.id) == id.as_ref())
                && let Some(left) = room.checked_sub(output.bytes)
                && let Ok(bytes) = tokio::task::block_in_place(|| std::fs::read(output.path))
            {
                call.output =
                    format!("{}\n{}", call.output.lines().next().unwrap_or_default(), encoding::decode_output(&bytes));
                room = left;
            }
        }
        let (earlier, said) = self.thread.support();
        let permanent = self.visit.inbox().facts.all().unwrap_or_default();
        let stated =
            permanent.iter().chain(self.thread.state.facts.iter().filter(|fact| fact.source == FactSource::Person));
        let context: Vec<_> = stated
            .map(ToString::to_string)
            .chain(self.thread.state.instructions.clone())
            .chain(self.speaker.iter().map(|it| it.projects.clone()))
            .chain([said])
            .collect();
        Evidence::new(calls, earlier, prompt, &context.join("\n"), self.tools.names())
    }

    async fn verify(&mut self, step: Step<'_>, reply: &str, evidence: Evidence) -> Verification {
        let (claims, calls) = (wisp_verify::unsupported(reply, &evidence), evidence.this_turn().len());
        let config = self.visit.config();
        let wants_more = claims.is_empty() && config.verification.mode == VerificationMode::Model;
        let question = wants_more.then(|| second_look::question(reply, evidence.this_turn())).flatten();
        let Some((question, speaker)) = question.zip(self.speaker.as_ref()) else {
            return Verification::new(Method::Readers, claims, calls);
        };
        step.recorder.tell(Update::Activity("checking the reply".into()));
        match speaker
            .aside(question, step, &mut self.spent, &config.budget)
            .await
            .and_then(|answer| second_look::verdict(&answer))
        {
            Ok(claim) => Verification::new(Method::Model, Vec::from_iter(claim), calls),
            Err(failure) => {
                Verification { failure: Some(failure), ..Verification::new(Method::Readers, claims, calls) }
            }
        }
    }

    pub(super) async fn report(&mut self, step: Step<'_>, prompt: &str, reply: &str) -> TurnReport {
        let (since, evidence) = (Instant::now(), self.evidence(step, prompt));
        let unknown_entries = wisp_verify::unknown_entries(reply, self.thread.about.entries, &evidence);
        if self.visit.config().verification.mode != VerificationMode::Off && !reply.trim().is_empty() {
            let verification = self.verify(step, reply, evidence).await;
            step.recorder.record(ResponseVerified { verification, seconds: since.elapsed().as_secs_f64() });
        }
        let thread = self.thread.about.id.clone();
        let count = self.thread.state.facts.iter().filter(|fact| fact.is_lasting()).count();
        TurnReport {
            facts_proposed: ProposedFacts {
                count,
                uri: format!("wisp://threads/{thread}/facts"),
                thread: thread.clone(),
            },
            created: self.thread.about.turns == 1,
            output: self.schema.as_ref().and_then(|schema| schema.read(reply).ok()).unwrap_or_default(),
            cited: wisp_verify::cited(&unknown_entries),
            unknown_entries,
            ..step.recorder.with_trail(|events| wisp_verify::report(&thread, events, &self.tools.names()))
        }
    }
}
