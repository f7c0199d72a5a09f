//! What the scale is told of a doubt.

use std::fmt::Display;

use super::Doubt;
use super::stems::{is_telling, stem};
use super::turn::Turn;
use crate::prose::{Form, Word, has, is_hedged, is_negated};
use crate::readers::is_of_elsewhere;
use crate::readers::numbers::number;
use crate::reading::Case;
use crate::{Evidence, Suspect};

/// More words than this would let a long sentence outvote what is beside the doubt.
const MAX_WORDS: usize = 14;

pub struct Features {
    kind: &'static str,
    all: Vec<String>,
    pub may_be_paraphrase: bool,
}

/// A plain word as it is, and any other by its kind.
pub fn token(word: Option<&Word>) -> &str {
    let is_name = |text: &str| {
        text.len() > 16 || text.len() > 1 && text.contains(|c: char| c.is_ascii_digit() || "/._=(".contains(c))
    };
    match word {
        None => "|",
        Some(word) if word.file().is_some() => "FILE",
        Some(Word { form: Form::Code, .. }) => "CODE",
        Some(Word { form: Form::Quoted, .. }) => "QUOTE",
        Some(word) if number(word).is_some() => "NUMBER",
        Some(word) if is_name(&word.text) => "NAME",
        Some(word) => &word.text,
    }
}

impl Features {
    pub fn of(kind: &'static str) -> Self {
        Self { kind, all: vec![kind.into()], may_be_paraphrase: false }
    }

    /// One that is learnt for this kind of doubt alone.
    pub fn add(&mut self, feature: impl Display) {
        self.all.push(format!("{} {feature}", self.kind));
    }

    pub fn add_if(&mut self, holds: bool, feature: &str) {
        if holds {
            self.add(feature);
        }
    }

    /// One that says the same of any kind of doubt, and may say more of this kind.
    fn share(&mut self, feature: String) {
        self.add(&feature);
        self.all.push(feature);
    }

    pub fn add_words(&mut self, place: &str, words: &[Word]) {
        words.iter().rev().take(MAX_WORDS).for_each(|word| self.share(format!("{place}~{}", token(Some(word)))));
    }

    /// What the person asked, and what the calls came to.
    pub fn add_setting(&mut self, evidence: &Evidence, is_authoring: bool, turn: &Turn) {
        let Turn { state, has_failure, unmet, admits, echo, .. } = turn;
        let mut asked = evidence.prompt.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let (first, second) = (asked.next().unwrap_or_default(), asked.next().unwrap_or_default());
        let (is_idle, is_pasted) =
            (evidence.all().is_empty(), evidence.prompt.trim().contains(['\n', ':', '`', '"', '(', '=']));
        self.share(format!("asked:{first}"));
        self.all.push(format!("asked:{first} {second}"));
        self.all.extend(asked.take(2 * MAX_WORDS).map(|word| format!("prompt~{word}")));
        self.share(format!("state:{state}"));
        self.share(format!("request:{} {state}", evidence.is_request()));
        self.share(format!("authoring:{is_authoring} idle:{is_idle}"));
        self.share(format!("pasted:{is_pasted} idle:{is_idle}"));
        self.share(format!("calls:{}", evidence.all().len().min(4)));
        self.share(format!("parts:{} calls:{}", turn.parts_asked.min(3), turn.acts.len().min(3)));
        self.share(format!("failure:{has_failure} admits:{admits}"));
        self.share(format!("unmet:{unmet} admits:{admits}"));
        self.add(format_args!("failure:{has_failure} admits:{admits} echo:{echo}"));
        turn.undone.iter().for_each(|effect| self.add(format_args!("no {effect}")));
    }

    /// How the word at `at` is put, which tells a report from a plan, a denial or a lesson.
    pub fn add_wording(&mut self, Case { clause, statement, reply, evidence, .. }: Case, at: usize) {
        let near = |offset: isize| token(at.checked_add_signed(offset).and_then(|index| clause.get(index)));
        self.add(format_args!("-1:{}", near(-1)));
        self.add(format_args!("-2:{} {}", near(-2), near(-1)));
        self.add(format_args!("+1:{}", near(1)));
        self.add(format_args!("+2:{} {}", near(1), near(2)));
        self.share(format!("opens:{}", token(statement.words.first())));
        self.add_words("before", &clause[..at]);
        self.add_words("after", &clause[at + 1..(at + 1 + MAX_WORDS).min(clause.len())]);
        self.add_words("lead", &statement.lead);
        self.all.extend(statement.words.iter().take(2 * MAX_WORDS).map(|word| format!("with~{}", token(Some(word)))));
        let place = reply.iter().position(|other| std::ptr::eq(other, statement)).unwrap_or_default();
        self.add(format_args!("place:{}", place.min(3)));
        let marks = [
            ("negated", is_negated(&clause[..at])),
            ("negated after", is_negated(&clause[at..])),
            ("hedged after", is_hedged(&clause[at..])),
            ("hedged sentence", is_hedged(&statement.words)),
            ("elsewhere", is_of_elsewhere(&statement.words, evidence)),
            ("introduces", statement.text.ends_with(':')),
            ("listed", !statement.lead.is_empty()),
            ("own", has(&statement.words, "i")),
            (
                "supposed reply",
                reply.iter().take(MAX_WORDS).any(|other| has(&other.words, "would|example|suppose|typically|usually")),
            ),
        ];
        marks.iter().filter(|(_, holds)| *holds).for_each(|(mark, _)| self.share((*mark).into()));
    }

    /// The words of the clause that no call has, and how many of them were asked for.
    pub fn add_lacking(&mut self, Case { clause, evidence, .. }: Case, turn: &Turn) {
        let lacking: Vec<_> = clause.iter().filter(is_telling).filter(|word| !turn.knows(word)).collect();
        let wanted = lacking.iter().filter(|word| evidence.prompt.contains(stem(&word.text))).count();
        self.add(format_args!("overlap:{}", turn.overlap(clause)));
        self.share(format!("wanted:{} admits:{}", wanted.min(3), turn.admits));
        self.share(format!("lacking:{}", lacking.len().min(6)));
        self.all.extend(lacking.iter().take(MAX_WORDS).map(|word| format!("lacks~{}", stem(token(Some(word))))));
    }

    pub fn into_doubt(mut self, suspect: Suspect, about: String) -> Doubt {
        self.all.sort_unstable();
        self.all.dedup();
        Doubt { suspect, about, may_be_paraphrase: self.may_be_paraphrase, features: self.all }
    }
}
