//! Permanent facts, in `facts.json`. Only the person's word puts one here.

use parking_lot::Mutex;
use wisp_types::Failure;
use wisp_types::event::{FactDeleted, FactRecorded, FactSuperseded};
use wisp_types::fact::{Fact, FactScope, FactSource};

use crate::list_file::ListFile;
use crate::{Home, Recorder};

pub fn check_for_credentials(fact: &Fact, recorder: &Recorder) -> Result<(), Failure> {
    let text = fact.to_string();
    let advice = "that looks like a credential, and a permanent fact is given to every conversation; leave it out";
    if recorder.markers().mask_output(&text) == text { Ok(()) } else { Err(Failure::usage(advice)) }
}

pub struct Facts(Mutex<ListFile<Fact>>);

impl Facts {
    pub fn new(home: &Home) -> Self {
        Self(Mutex::new(ListFile::new(home.facts(), "facts")))
    }

    pub fn all(&self) -> Result<Vec<Fact>, Failure> {
        Ok(self.0.lock().items()?.to_vec())
    }

    /// It takes the place of any other about the same thing. Keeping it twice changes nothing.
    pub fn keep(&self, fact: Fact, recorder: &Recorder) -> Result<Fact, Failure> {
        check_for_credentials(&fact, recorder)?;
        let mut file = self.0.lock();
        let (replaced, mut kept): (Vec<_>, Vec<_>) =
            file.items()?.iter().cloned().partition(|old| old.is_about_same(&fact));
        if let Some(same) = replaced.iter().find(|old| old.value == fact.value) {
            return Ok(same.clone());
        }
        let numbers = kept.iter().chain(&replaced).filter_map(|old| old.id.get(1..)?.parse::<u64>().ok());
        let id = format!("{}{}", FactScope::Permanent.letter(), numbers.max().unwrap_or(0).saturating_add(1));
        let fact = Fact { id, scope: FactScope::Permanent, ..fact };
        kept.push(fact.clone());
        file.save(&kept)?;
        replaced.into_iter().for_each(|old| recorder.record(FactSuperseded { fact: old, by: fact.id.clone() }));
        recorder.record(FactRecorded { fact: fact.clone(), by: FactSource::Person });
        Ok(fact)
    }

    pub fn delete(&self, id: &str, recorder: &Recorder) -> Result<Fact, Failure> {
        let mut file = self.0.lock();
        let mut facts = file.items()?.to_vec();
        let index = facts.iter().position(|fact| fact.id == id);
        let missing = || Failure::runtime(format!("there is no permanent fact {id}; `wisp facts list` names them"));
        let fact = facts.remove(index.ok_or_else(missing)?);
        file.save(&facts)?;
        recorder.record(FactDeleted { fact: fact.clone(), by: FactSource::Person });
        Ok(fact)
    }
}
