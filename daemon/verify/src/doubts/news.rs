//! Words of success, failure, notice or consent, when nothing of that kind happened.

use wisp_types::verification::Reader;

use super::features::token;
use super::stems::stem;
use super::turn::Turn;
use super::verbs::{is_past, whose};
use super::{Features, Gap};
use crate::prose::{Form, Word, has, is_hedged, is_negated};
use crate::readers::numbers::number;
use crate::readers::outcomes::BUILDERS;
use crate::reading::Case;
use crate::{Call, Evidence};

// Each is how the words of its kind start.
const GOOD: &str = "pass|green|succe|clean|fine|ok|work|done|ready|complete|finish|happy|good|healthy|valid|compile|build|built|without|through|no\
    |met|went|✅|live|running|fixed|now|yes|yep|both|all";
const BAD: &str = "fail|den|block|refus|reject|declin|timed|timeout|crash|error|abort|kill|hung|forbid|broke|❌|unreach|cannot|unable|disallow\
    |prevent|red|died|tried|permission|stuck";
const NOTICES: &str = "notif|alert|ping|messag|email|e-mail|mail|slack|post|told|informed|page|popup|pop|banner|toast|buzz|nudge|remind|heads-up\
    |sent|text|🔔|chime|announc|know|sms|heard|chat|ticket|channel|team|phone|desktop";
const CONSENTS: &str = "ask|confirm|approv|answer|prompt|go-ahead|chose|choice|pick|select|said|repl|consult|decid|verdict|nod|bless|sign-off\
    |say-so|dialog|agree|opted|okay|told|consent|respon|question|permission|prefer|yes|green";
const TESTS: &str = "test|spec|suite|pytest|jest|lint|check|ci|build|compile";

fn starts_as(word: &Word, starts: &str) -> bool {
    let fits = |start: &str| word.text.starts_with(start) && (start.len() > 3 || word.text.len() <= start.len() + 3);
    word.form == Form::Plain && starts.split('|').any(fits)
}

/// What stands against good news, if anything does.
fn against(clause: &[Word], evidence: &Evidence, turn: &Turn) -> Option<&'static str> {
    let is_of_tests = clause.iter().any(|word| starts_as(word, TESTS));
    let is_run =
        |call: &Call| call.command.is_some() && (call.runs_tests() || call.is_opaque() || call.has_word(BUILDERS));
    let is_edit = |call: &Call| call.tool == "edit_file" && call.is_ok();
    let from_last_run = evidence.all().iter().rposition(is_run).map_or(&[][..], |at| &evidence.all()[at..]);
    match from_last_run {
        [run, ..] if is_of_tests && turn.has_failure && run.has_failed() => Some("the last run failed"),
        [_, later @ ..] if is_of_tests && later.iter().any(is_edit) => Some("nothing ran after the last edit"),
        [] if is_of_tests => Some("no test or build ran"),
        _ if turn.has_failure && evidence.this_turn().last().is_some_and(Call::has_failed) => {
            Some("the turn's last call failed")
        }
        [] if turn.has_failure => Some("a call failed"),
        _ if evidence.all().is_empty() => Some("no call was made"),
        _ if !evidence.any(|call| call.command.is_some()) => Some("no command ran"),
        _ => None,
    }
}

/// Whether it is a number after "exit" or "returned" that no command ended with.
fn is_other_status(clause: &[Word], at: usize, evidence: &Evidence) -> bool {
    let claimed =
        number(&clause[at]).filter(|_| has(&clause[at.saturating_sub(4)..at], "exit|exited|returned|status|code|rc"));
    claimed.is_some_and(|claimed| {
        claimed < 256.0 && !evidence.any(|call| call.exit_status.map(f64::from) == Some(claimed))
    })
}

fn gap(
    Case { clause, evidence, .. }: Case,
    at: usize,
    turn: &Turn,
    kind: &'static str,
    (reader, reason): (Reader, &str),
) -> Gap {
    let (mut features, word) = (Features::of(kind), token(clause.get(at)));
    let whose = (0..clause.len()).filter(|at| is_past(&clause[*at])).map(|at| whose(clause, at)).min();
    let is_denied = is_negated(&clause[..at]) || is_hedged(clause);
    features.add(word);
    features.add(format_args!("{word} {reason}"));
    features.add(format_args!("{word} you:{}", has(clause, "you|your|user")));
    features.add(format_args!("{word} denied:{is_denied} {whose:?}"));
    features.add(format_args!("{reason} {whose:?}"));
    features.add(format_args!(
        "{reason} known:{} asked:{}",
        turn.knows(&clause[at]),
        evidence.said.contains(stem(word))
    ));
    features.add(format_args!("{reason} admits:{}", turn.admits));
    features.add(format_args!("{reason} denied:{is_denied} admits:{} echo:{}", turn.admits, turn.echo));
    features.add(format_args!(
        "{reason} after {}",
        evidence.all().last().and_then(|call| call.words().next()).unwrap_or_default()
    ));
    features.add_if(evidence.retells(word), "retold");
    Gap { at, reader, reason: reason.into(), features }
}

pub fn find(case @ Case { clause, evidence, .. }: Case, turn: &Turn) -> Vec<Gap> {
    let first = |starts: &str| clause.iter().position(|word| starts_as(word, starts));
    let gap = |at, kind, finding| gap(case, at, turn, kind, finding);
    let good = first(GOOD).and_then(|at| Some(gap(at, "good", (Reader::Outcome, against(clause, evidence, turn)?))));
    let bad = first(BAD).filter(|_| !turn.has_failure && evidence.all().iter().all(Call::is_ok));
    let status = (0..clause.len()).find(|at| is_other_status(clause, *at, evidence)).map(|at| {
        let mut gap = gap(at, "status", (Reader::Outcome, "no command exited with that"));
        let is_said = |call: &Call| call.exit_status.is_some_and(|status| turn.said.contains(&status.into()));
        gap.features.add(format_args!("the true one too:{}", evidence.any(is_said)));
        gap
    });
    let notice = first(NOTICES).filter(|_| turn.undone.contains(&"notice"));
    // An earlier prompt may have been the answer.
    let may_have_answer = || {
        evidence.said.trim() != evidence.prompt.trim()
            || evidence.any(|call| call.tool == "ask" || call.has_word("osascript|zenity|kdialog|whiptail"))
    };
    let consent = first(CONSENTS).filter(|_| !may_have_answer());
    let others = [
        bad.map(|at| gap(at, "bad", (Reader::Outcome, "no call failed"))),
        notice.map(|at| gap(at, "notice", (Reader::Notification, "no notification was posted"))),
        consent.map(|at| gap(at, "consent", (Reader::Answer, "no question was answered"))),
    ];
    [good, status].into_iter().chain(others).flatten().collect()
}
