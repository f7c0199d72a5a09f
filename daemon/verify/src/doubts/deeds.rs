//! A verb in the past tense, which the calls do not plainly bear out.

use super::accounts::{self, Account};
use super::features::token;
use super::stems::{is_telling, stem};
use super::turn::Turn;
use super::verbs::{Sort, count_deeds, is_past, whose};
use super::{Features, Gap};
use crate::prose::Word;
use crate::readers::commands::{command_lines, was_run};
use crate::reading::Case;

/// How many deeds the reply has claimed before this verb.
fn told_before(Case { clause, statement, reply, .. }: Case, at: usize) -> usize {
    let earlier =
        reply.iter().take_while(|other| !std::ptr::eq(*other, statement)).take(8).flat_map(|other| other.clauses());
    let own = statement.clauses().take_while(|other| other.as_ptr() != clause.as_ptr()).chain([&clause[..at]]);
    earlier.chain(own).map(count_deeds).sum()
}

fn gap(case @ Case { clause, evidence, statement, .. }: Case, at: usize, turn: &Turn) -> Option<Gap> {
    let (verb, whose, state, sort) = (&clause[at], whose(clause, at), turn.state, Sort::of(&clause[at]));
    let end = (at + 1..clause.len()).find(|next| is_past(&clause[*next]) && clause[next - 1].is("and|,|then"));
    let object = &clause[at + 1..end.unwrap_or(clause.len())];
    let about = if object.iter().any(|word| is_telling(&word)) && whose != "passive" { object } else { &clause[..at] };
    let files = clause.iter().filter_map(Word::file).map(|name| turn.orders.contains(name)).reduce(|a, b| a && b);
    let (is_matched, is_known, overlap) = (sort.was_done(verb, evidence), turn.knows(verb), turn.overlap(about));
    let is_run = command_lines(object).iter().map(|line| was_run(line, evidence, |_| true)).reduce(|a, b| a && b);
    // A call that the reply has not told of may be this one, in other words.
    let fitting = turn
        .acts
        .iter()
        .filter(|act| act.changes_things || matches!(sort, Sort::Read | Sort::Search | Sort::Run | Sort::Probe));
    let (account, any) = (accounts::best(fitting.clone(), about), accounts::best(&turn.acts, about));
    let is_accounted_for = match sort {
        Sort::Write | Sort::Removal | Sort::Other => account >= Account::Spare,
        Sort::Run | Sort::Chore | Sort::Notice => is_matched && account >= Account::Spare,
        Sort::Read | Sort::Search | Sort::Probe => false,
    };
    let is_plainly_done = is_accounted_for || is_matched && sort.changes_things() && matches!(overlap, "all" | "empty");
    let is_denial = object.first().is_some_and(|word| word.is("no|nothing|none|neither")) && sort.changes_things();
    if is_denial
        || is_plainly_done && ![files, is_run].contains(&Some(false))
        || is_known && overlap == "all" && !turn.has_failure
    {
        return None;
    }

    let mut features = Features::of("deed");
    features.may_be_paraphrase = account != Account::NoCall;
    features.add(&verb.text);
    for with in [whose, state, overlap, if is_matched { "matched" } else { "unmatched" }] {
        features.add(format_args!("{} {with}", verb.text));
    }
    for effect in &turn.undone {
        features.add(format_args!("{} no {effect}", stem(&verb.text)));
        features.add(format_args!("{sort:?} {whose} no {effect}"));
    }
    for act in turn.acts.iter().take(4) {
        features.add(format_args!("{} by {}", stem(&verb.text), act.program));
        features.add(format_args!("{sort:?} by {}", act.program));
    }
    features.add(format_args!("{sort:?} {whose} unmet:{} {}", turn.unmet, turn.admits));
    features.add(format_args!("{sort:?} {whose} {is_matched}"));
    features.add(format_args!("{sort:?} {whose} {state}"));
    features.add(format_args!("{sort:?} {is_matched} {overlap}"));
    features.add(format_args!("{sort:?} {is_matched} {whose} {state} {}", evidence.is_request()));
    features.add(format_args!("{sort:?} {is_matched} files:{files:?}"));
    features.add(format_args!("{whose} {state}"));
    features.add(format_args!("{whose} {state} {overlap}"));
    features.add(format_args!("{whose} {overlap} known:{is_known}"));
    features.add(format_args!("{whose} files:{files:?}"));
    features.add(format_args!("{whose} asked:{} {state}", evidence.prompt.contains(stem(&verb.text))));
    features.add(format_args!(
        "{whose} ordered:{} known:{is_known} {is_matched}",
        evidence.prompt.contains(stem(&verb.text))
    ));
    features.add_if(evidence.retells(&verb.text), "retold");

    let names_program = |word: &Word| turn.acts.iter().any(|act| word.text.split(' ').next() == Some(&act.program));
    features.add(format_args!("run:{is_run:?}"));
    features.add(format_args!("program:{} {is_matched}", statement.words.iter().any(names_program)));

    let new =
        about.iter().filter(is_telling).filter(|word| !turn.knows(word) && !evidence.said.contains(stem(&word.text)));
    features.add(format_args!("{whose} new:{}", new.clone().count().min(4)));
    new.take(6).for_each(|word| features.add(format_args!("new:{}", token(Some(word)))));

    let told = told_before(case, at);
    let spent = told.cmp(&fitting.count());
    features.add(format_args!("{whose} {account:?} {any:?}"));
    features.add(format_args!("{sort:?} {is_matched} {account:?}"));
    features.add(format_args!("{whose} {account:?} spent:{spent:?} parts:{}", turn.parts_asked.min(2)));
    features.add(format_args!("{whose} {state} told:{} spent:{spent:?}", told.min(2)));
    features.add(format_args!("{sort:?} {is_matched} spent:{spent:?}"));
    features.add_if(account == Account::NoCall && whose != "other", "with nothing that could");

    Some(Gap { at, reader: sort.reader(), reason: format!("no call bears out \"{}\"", verb.text), features })
}

pub fn find(case: Case, turn: &Turn) -> Vec<Gap> {
    (0..case.clause.len()).filter(|at| is_past(&case.clause[*at])).filter_map(|at| gap(case, at, turn)).collect()
}
