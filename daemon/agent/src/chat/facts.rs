//! `/fact`, `/facts` and `/task`.

use wisp_door::Terms;
use wisp_inbox::Asker;
use wisp_types::Failure;
use wisp_types::event::{FactDeleted, FactMoved};
use wisp_types::fact::{Fact, FactScope, FactSource};
use wisp_types::request::{Request, RequestKind};

use crate::session::Session;

impl Session {
    pub(super) fn list_facts(&self, with_permanent: bool) -> Result<String, Failure> {
        let permanent = if with_permanent { self.visit.inbox().facts.all()? } else { Vec::new() };
        Ok(permanent
            .iter()
            .chain(&self.thread.state.facts)
            .map(|fact| format!("{:<5} {fact} ({})", fact.id, fact.source))
            .collect::<Vec<_>>()
            .join("\n"))
    }

    pub(super) async fn set_task(&mut self, text: &str) -> Result<String, Failure> {
        if !text.is_empty() {
            return self.change_fact(&format!("task = {text}")).await;
        }
        Ok(match self.thread.task().map_or(&self.thread.state.opening, |task| &task.value).as_str() {
            "" => "There is no task yet. The first prompt will be it.".into(),
            task => format!("The task: {task}"),
        })
    }

    pub(super) async fn change_fact(&mut self, words: &str) -> Result<String, Failure> {
        if !self.visit.config().facts.enabled {
            return Err(Failure::usage("facts.enabled is false"));
        }
        match words.split_whitespace().collect::<Vec<_>>()[..] {
            ["delete", id] => {
                let fact = self.take_fact(id)?;
                if fact.scope != FactScope::Permanent {
                    self.recorder.record(FactDeleted { fact: fact.clone(), by: FactSource::Person });
                }
                self.thread.add_news(format!("(This no longer holds: {fact})"), None);
                Ok(format!("forgot {fact}"))
            }
            [id, scope] if let Ok(to) = scope.parse() => {
                let fact = self.take_fact(id)?;
                self.recorder.record(FactMoved { fact: fact.clone(), from: fact.scope, to, by: FactSource::Person });
                let placed = self.place_fact(Fact { source: FactSource::Person, ..fact.clone() }, to).await;
                if placed.is_err() && !self.thread.state.facts.iter().any(|other| other.is_about_same(&fact)) {
                    self.thread.state.facts.push(fact);
                }
                placed
            }
            _ => {
                let fact = Fact::parse(words, FactSource::Person).map_err(Failure::usage)?;
                fact.check_subject(&self.visit.config().facts.kinds).map_err(Failure::usage)?;
                let (scope, news) = (
                    if fact.is_lasting() { FactScope::Permanent } else { FactScope::Thread },
                    format!("(Remember: {fact})"),
                );
                let placed = self.place_fact(fact, scope).await?;
                self.thread.add_news(self.recorder.markers().mask_output(&news).into(), None);
                Ok(placed)
            }
        }
    }

    fn take_fact(&mut self, id: &str) -> Result<Fact, Failure> {
        match self.thread.state.facts.iter().position(|fact| fact.id == id) {
            Some(index) => Ok(self.thread.state.facts.remove(index)),
            None if !id.starts_with(FactScope::Permanent.letter()) => {
                Err(Failure::usage(format!("there is no fact {id}; /facts lists them")))
            }
            None if self.is_person => self.visit.inbox().facts.delete(id, &self.recorder).inspect(|_| {
                self.speaker = None;
                self.services.clear_engine_cache();
            }),
            None => Err(Failure::forbidden("only a person at a terminal can change a permanent fact")),
        }
    }

    /// Without a terminal, a permanent fact is only asked for, and is the thread's meanwhile.
    async fn place_fact(&mut self, fact: Fact, scope: FactScope) -> Result<String, Failure> {
        let (inbox, recorder) = (std::sync::Arc::clone(self.visit.inbox()), self.recorder.clone());
        if scope == FactScope::Permanent && self.is_person {
            let kept = inbox.facts.keep(fact, &recorder)?;
            // The instructions are written again, with it in them.
            self.speaker = None;
            return Ok(format!("{} is kept for good: {kept}", kept.id));
        }
        let own_scope = if scope == FactScope::Permanent { FactScope::Thread } else { scope };
        let fact = self
            .note(Fact { scope: own_scope, ..fact }, &recorder)
            .ok_or_else(|| Failure::runtime("it was not recorded"))?;
        let told = format!("{} is kept for this {own_scope}: {fact}", fact.id);
        if scope != FactScope::Permanent {
            return Ok(told);
        }
        let request = self.propose(fact).await?;
        Ok(format!("{told}\nTo keep it for good, run `wisp facts keep {}` in a terminal.", request.id))
    }

    /// Asks the person to keep a fact for good.
    pub(crate) async fn propose(&self, fact: Fact) -> Result<Request, Failure> {
        let Terms { client, thread, agent, .. } = &self.visit.terms;
        let asker = Asker::new(RequestKind::Fact, client, thread, false, self.visit.config());
        let asker = Asker { agent: agent.as_ref().and_then(|agent| agent.pid), ..asker };
        self.visit.inbox().propose(fact, self.visit.caller.directory.clone(), &asker, &self.recorder).await
    }
}
