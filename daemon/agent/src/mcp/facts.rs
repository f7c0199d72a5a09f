//! Facts that a calling agent moves between its thread, its run and the person's own.

use serde_json::{Value, json};
use wisp_store::Run;
use wisp_types::Failure;
use wisp_types::event::FactMoved;
use wisp_types::fact::{Fact, FactScope, FactSource};

use crate::Services;
use crate::session::Session;
use crate::thread::Thread;

impl Services {
    /// The facts that last as long as one `wisp mcp`.
    pub fn facts_of(&self, run: &Run) -> Vec<Fact> {
        let mut runs = self.run_facts.lock();
        runs.retain(|run, _| !run.is_over());
        runs.get(run).cloned().unwrap_or_default()
    }
}

fn number_of(fact: &Fact) -> u64 {
    fact.id.get(1..).and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

impl Thread {
    pub(crate) fn share(&mut self, facts: Vec<Fact>) {
        for fact in facts {
            let news = format!("(Remember: {fact})");
            if !self.window.iter().any(|slot| slot.entry.message.text().contains(&news))
                && !self.state.news.contains(&news)
            {
                self.add_news(news, None);
            }
            self.state.facts_made = self.state.facts_made.max(number_of(&fact));
            self.state.facts.push(fact);
        }
    }
}

impl Session {
    pub(super) async fn set_fact_scope(&mut self, id: &str, to: FactScope) -> Result<Value, Failure> {
        if id.starts_with(FactScope::Permanent.letter()) {
            return Err(Failure::forbidden("only the person can change a permanent fact"));
        }
        let thread = self.thread.about.id.clone();
        let fact = self.thread.state.facts.iter().find(|fact| fact.id == id).cloned();
        let fact = fact.ok_or_else(|| {
            Failure::usage(format!("there is no fact {id}; wisp://threads/{thread}/facts lists them"))
        })?;
        let mut result = json!({ "thread_id": thread, "from": fact.scope, "fact": fact });
        if to == FactScope::Permanent {
            let request = self.propose(fact).await?.id;
            (result["state"], result["uri"]) = ("pending".into(), "wisp://facts/proposed".into());
            result["request"] = request.into();
        } else if to != fact.scope {
            let run = self.visit.terms.agent.as_ref().map(|agent| agent.run.clone());
            let mut runs = self.services.run_facts.lock();
            let shared = runs.entry(run.ok_or_else(|| Failure::usage("this session has no run"))?).or_default();
            // It keeps its number, unless another thread's fact has that.
            let number = shared.iter().map(number_of).chain([self.thread.state.facts_made]).max().unwrap_or(0);
            let is_taken = |it: &Fact| it.scope == to && number_of(it) == number_of(&fact);
            let number =
                if shared.iter().chain(&self.thread.state.facts).any(is_taken) { number + 1 } else { number_of(&fact) };
            let moved = Fact { id: format!("{}{number}", to.letter()), scope: to, ..fact.clone() };
            shared.retain(|other| !other.is_about_same(&fact));
            shared.extend(Some(moved.clone()).filter(|_| to == FactScope::Session));

            let state = &mut self.thread.state;
            state.facts.retain(|other| *other != fact);
            (state.facts_made, result["fact"]) = (state.facts_made.max(number), json!(moved));
            state.facts.push(moved);
            self.recorder.record(FactMoved { from: fact.scope, fact, to, by: FactSource::Tool });
        }
        Ok(result)
    }
}
