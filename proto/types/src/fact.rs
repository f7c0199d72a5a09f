//! Something worth remembering, and whose word it is.

use serde::{Deserialize, Serialize};

use crate::named_enum;

pub const MAX_NAME_CHARS: usize = 80;
pub const MAX_VALUE_CHARS: usize = 2000;

/// Facts about these are usually wanted in every conversation.
pub const LASTING_SUBJECTS: [&str; 3] = ["decision", "preference", "entity"];
pub const PASSING_SUBJECTS: [&str; 8] = ["task", "tests", "file", "service", "machine", "workdir", "branch", "answer"];

named_enum! {
    /// How long a fact lasts, shortest first.
    pub enum FactScope {
        Thread = "thread",
        Session = "session",
        Permanent = "permanent",
    }
}

impl FactScope {
    /// What the ids of its facts start with.
    pub fn letter(self) -> char {
        match self {
            Self::Thread => 'c',
            Self::Session => 's',
            Self::Permanent => 'p',
        }
    }
}

named_enum! {
    /// Weakest first.
    pub enum FactSource {
        Model = "model",
        Tool = "tool",
        Person = "person",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub id: String,
    pub scope: FactScope,
    /// Its kind, such as `decision` or `branch`.
    pub subject: String,
    /// Which one of that kind. It may be empty.
    #[serde(default)]
    pub name: String,
    pub value: String,
    pub source: FactSource,
}

impl Fact {
    /// Reads `SUBJECT [NAME] = VALUE`. The fact has no id yet.
    pub fn parse(text: &str, source: FactSource) -> Result<Self, String> {
        let form = || "write a fact as SUBJECT [NAME] = VALUE, as in `preference indent = tabs`".to_owned();
        let (about, value) = text.split_once('=').ok_or_else(form)?;
        let mut words = about.split_whitespace();
        let (subject, name) = (words.next().ok_or_else(form)?.to_lowercase(), words.collect::<Vec<_>>().join(" "));
        // On one line, so that a value cannot pass for a second fact.
        let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
        if value.is_empty() {
            return Err(form());
        }
        if subject.chars().count().max(name.chars().count()) > MAX_NAME_CHARS || value.chars().count() > MAX_VALUE_CHARS
        {
            return Err(format!(
                "a fact's name has at most {MAX_NAME_CHARS} characters, and its value {MAX_VALUE_CHARS}"
            ));
        }
        Ok(Self { id: String::new(), scope: FactScope::Thread, subject, name, value, source })
    }

    /// `kinds` are the config's own subjects.
    pub fn check_subject(&self, kinds: &[String]) -> Result<(), String> {
        let all: Vec<_> =
            LASTING_SUBJECTS.into_iter().chain(PASSING_SUBJECTS).chain(kinds.iter().map(String::as_str)).collect();
        let is_known = all.iter().any(|subject| subject.eq_ignore_ascii_case(&self.subject));
        is_known.then_some(()).ok_or_else(|| format!("a fact's subject is one of {}", all.join(", ")))
    }

    pub fn is_lasting(&self) -> bool {
        LASTING_SUBJECTS.contains(&self.subject.as_str())
    }

    /// Whether one would take the other's place.
    pub fn is_about_same(&self, other: &Self) -> bool {
        self.subject == other.subject && self.name.eq_ignore_ascii_case(&other.name)
    }
}

impl std::fmt::Display for Fact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gap = if self.name.is_empty() { "" } else { " " };
        write!(f, "{}{gap}{} = {}", self.subject, self.name, self.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_is_one_line_with_a_subject_and_a_value() {
        let read = |text| Fact::parse(text, FactSource::Model).map(|fact| fact.to_string());
        assert_eq!(read(" Entity  code name= a = b\n- c").unwrap(), "entity code name = a = b - c");
        assert_eq!(read("task=ship").unwrap(), "task = ship");
        assert!(["task", "= x", "task = "].into_iter().all(|text| read(text).is_err()));
    }
}
