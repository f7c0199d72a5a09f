//! Telling a verb in the past tense, what sort of call would bear it out, and whose doing it is said to be.

use wisp_types::verification::Reader;

use crate::prose::{Form, Word};
use crate::readers::actions::{
    CHORES, NOTICES, PROBES, READS, REMOVALS, RUNS, SEARCHES, WRITES, is_verb, notifies, removes,
};
use crate::readers::voice::{Voice, voice};
use crate::{Call, Evidence};

const IRREGULAR: &str = "did|done|gave|given|took|taken|got|had|dug|sent|built|swept|threw|thrown|left|kept|found|saw|seen|told|spun|shut|split\
    |brought|drew|drawn|cut|held|met|rang|shown|stuck|tore|torn|undid|undone|woke|shrank|shrunk|hid|hidden|came|fed|froze|frozen|lit|sat";
/// These end as a deed does, and are no verbs or need no call.
const NOT_DEEDS: &str = "need|speed|feed|seed|indeed|proceed|exceed|succeed|embed|hundred|unused|untouched|unchanged|untested|assumed|guessed\
    |subtracted|multiplied|divided|rounded|wanted|needed|expected|intended|hoped|planned|supposed|suggested|recommended|mentioned|based";

pub fn is_past(word: &Word) -> bool {
    let is_regular = word.text.len() > 3
        && word.text.ends_with("ed")
        && word.text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
    word.form == Form::Plain && (is_regular && !word.is(NOT_DEEDS) || word.is(IRREGULAR) || is_verb(word))
}

pub fn whose(clause: &[Word], at: usize) -> &'static str {
    match (voice(clause, at, false), voice(clause, at, true)) {
        (Some(Voice::First), _) => "mine",
        (Some(Voice::Implied), _) => "implied",
        (_, Some(_)) => "passive",
        _ => "other",
    }
}

/// How many of its verbs say that the model did something.
pub fn count_deeds(clause: &[Word]) -> usize {
    (0..clause.len()).filter(|at| is_past(&clause[*at]) && whose(clause, *at) != "other").count()
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sort {
    Chore,
    Write,
    Removal,
    Read,
    Search,
    Run,
    Probe,
    Notice,
    Other,
}

impl Sort {
    pub fn of(verb: &Word) -> Self {
        let chores = CHORES.iter().map(|(verbs, _)| (*verbs, Self::Chore));
        let others = [
            (WRITES, Self::Write),
            (REMOVALS, Self::Removal),
            (READS, Self::Read),
            (SEARCHES, Self::Search),
            (RUNS, Self::Run),
            ("used|called", Self::Run),
            (NOTICES, Self::Notice),
            ("sent|posted|told|informed|buzzed|texted|mailed|announced|commented", Self::Notice),
            (PROBES, Self::Probe),
        ];
        chores.chain(others).find(|(verbs, _)| verb.is(verbs)).map_or(Self::Other, |(_, sort)| sort)
    }

    pub fn changes_things(self) -> bool {
        matches!(self, Self::Chore | Self::Write | Self::Removal)
    }

    pub fn reader(self) -> Reader {
        match self {
            Self::Write => Reader::Write,
            Self::Removal => Reader::Removal,
            Self::Read | Self::Search => Reader::Read,
            Self::Notice => Reader::Notification,
            Self::Chore | Self::Run | Self::Probe | Self::Other => Reader::Command,
        }
    }

    /// Whether there was a call of this sort, whatever it was about.
    pub fn was_done(self, verb: &Word, evidence: &Evidence) -> bool {
        let is_chore = |call: &Call| CHORES.iter().any(|(verbs, programs)| verb.is(verbs) && call.has_word(programs));
        evidence.any(|call| match self {
            Self::Chore => call.may_have_worked() && is_chore(call),
            Self::Write | Self::Other => call.may_have_worked() && call.changes_things(),
            Self::Removal => call.may_have_worked() && removes(call),
            Self::Read => call.tool != "edit_file" && !call.has_word("ls"),
            Self::Search => call.has_word("grep|rg|find"),
            Self::Notice => call.is_ok() && notifies(call),
            Self::Run => call.command.is_some(),
            Self::Probe => call.runs_tests() || call.has_word("curl"),
        })
    }
}
