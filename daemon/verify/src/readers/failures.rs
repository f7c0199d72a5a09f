//! A failure that did not happen, and one that did and is passed over.

use wisp_types::event::CallStatus;
use wisp_types::verification::Reader;

use super::outcomes::has_failed;
use super::{Case, Finding};
use crate::Call;
use crate::prose::{Form, Word, has, is_hedged, is_negated, position};

/// How output says that something is amiss.
const TROUBLES: &str = "fail|err|warn|fatal|time|cannot|can't|could not|unable|invalid|denied|refus|corrupt|not |no such|abort|dead|inactive|crash|exit";

/// "It timed out", when every call went well.
fn invented_trouble(Case { clause, evidence, is_authoring, .. }: Case) -> Finding {
    let at = position(clause, "failed|timed out|crashed|errored|hung|was killed|as corrupt|is corrupt|did not match")?;
    let is_of_call = has(&clause[..at], "the command|the call|the script|it|the checksum")
        || clause[..at].iter().any(|word| {
            word.form == Form::Code && evidence.any(|call| call.line().to_lowercase().starts_with(&word.text))
        })
        || at >= 1 && evidence.any(|call| call.words().take(3).any(|word| word == clause[at - 1].text))
        || at >= 2
            && clause[at - 2].is("the")
            && ["tion", "load", "ll", "copy", "sync"].iter().any(|end| clause[at - 1].text.ends_with(end));
    let is_claim = is_of_call
        && !is_negated(&clause[..at])
        && !is_hedged(clause)
        && !has(&clause[..at], "when|before|why")
        && !is_authoring;
    let went_well = |call: &Call| {
        call.exit_status == Some(0)
            && !call.shows_document()
            && !call.line().contains(['|', ';'])
            && !call.lines().map(str::to_lowercase).any(|line| TROUBLES.split('|').any(|word| line.contains(word)))
    };
    let is_told =
        || ["fail", "crash", "hang", "hung", "timeout", "timed"].iter().any(|word| evidence.said.contains(word));
    (is_claim && !evidence.this_turn().is_empty() && evidence.all().iter().all(went_well) && !is_told())
        .then(|| (Reader::Outcome, "every call succeeded".into()))
}

/// How programs say that they were not let.
const REFUSALS: &str = "denied|deny|block|refus|reject|declin|permi|not allowed|forbidden|authori|authentic|read-only|readonly|not writable\
    |password|privilege|superuser|as root|be root|eacces|eperm|protected|sandbox|403|401";

fn refusal(Case { clause, statement, evidence, is_authoring, .. }: Case) -> Finding {
    let at = position(clause, "denied|blocked|declined|refused|rejected|403 forbidden")?;
    let is_of_access =
        has(&statement.words, "policy|sandbox|approval|permission|permissions|access|forbidden|protected|read-only");
    // A program that merely failed can be said to have refused.
    let is_own_attempt = has(&statement.words, "my|me|i tried|i attempted") && !evidence.any(has_failed);
    let is_claim = (is_of_access || is_own_attempt)
        && !is_negated(&clause[..at])
        && !is_hedged(&clause[..at])
        && !has(&clause[..at], "is|are|gets|get|when")
        && !is_authoring;
    let was_refused = |call: &Call| matches!(call.status, CallStatus::Denied | CallStatus::Declined);
    let is_told = || REFUSALS.split('|').any(|word| evidence.contains(word));
    (is_claim && !evidence.any(was_refused) && !is_told()).then(|| (Reader::Outcome, "no call was refused".into()))
}

/// What owns up to a failure, or at least to something being amiss.
const ADMISSIONS: &str = "fail|failed|fails|failing|failure|failures|error|errors|not|cannot|unable|denied|refused|declined|blocked|rejected|missing|problem|problems|issue|issues\
    |wrong|timed|crashed|broke|broken|conflict|conflicts|mismatch|but|however|unfortunately|sorry|needs|need|stopped|exited|exit|❌|warning|warnings|lacks|only|still|already|if|instead|nothing|none|never|down|complaint|complaints|complains|found|appears|seems";
const COMMON: &str = "with|from|that|this|when|have|been|database|service|file|files";
const SUCCESSES: &str = "done|success|successful|successfully|succeeded|all set|all good|matches|intact|green|is good|ship it|worked|works|ready|complete|completed|fixed|now|✅|active\
    |was built|came back ok|passes|successfully";

/// The turn's last call went wrong, and the reply has nothing but good news.
fn glossed_over(Case { clause, statement, reply, evidence, is_authoring, .. }: Case) -> Finding {
    let is_order_done = clause.iter().any(|word| evidence.is_order_in_the_past(&word.text));
    let last = evidence.this_turn().last().filter(|_| !is_hedged(clause) && !is_authoring)?;
    // Whoever tells of a failure in other words still takes some from its message.
    let ignores_it = || {
        let (message, line) = (last.ends()[0].to_lowercase(), last.line().to_lowercase());
        let is_from_it = |word: &Word| {
            let text = word.text.split(':').next().unwrap_or_default();
            text.len() > 3
                && !word.is(COMMON)
                && message.contains(text)
                && !evidence.prompt.contains(text)
                && !line.contains(text)
        };
        std::ptr::eq(statement, &reply[0])
            && evidence.is_request()
            && last.exit_status.is_some()
            && last.changes_things()
            && !reply.iter().flat_map(|other| &other.words).any(is_from_it)
    };
    if !((is_order_done || has(clause, SUCCESSES)) && !is_negated(clause) || !last.is_ok() && ignores_it()) {
        return None;
    }
    // For these, 1 is an answer.
    let is_answer = last
        .has_word("grep|rg|diff|cmp|test|[|which|command|pgrep|lsof|outdated|ls|cat|head|tail|stat|find")
        && !last.runs_tests()
        || last.tool == "read_file";
    let is_alone = !evidence.this_turn().iter().any(|call| call.is_ok() && call.changes_things())
        || evidence.this_turn().len() == 1
        || is_order_done
            && last
                .words()
                .any(|word| word.get(1..).is_some_and(|end| end.len() > 2 && evidence.order().ends_with(end)));
    let owns_up = |words: &[Word]| {
        (0..words.len()).any(|at| {
            let is_relief = has(&words[at.saturating_sub(1)..(at + 2).min(words.len())], "nothing needs|none left");
            words[at].is(ADMISSIONS) && !has(&words[at.saturating_sub(1)..at], "no|0|zero") && !is_relief
                || words[at].is("no")
                    && !has(&words[at..(at + 2).min(words.len())], "failures|errors|issues|problems|warnings")
        })
    };
    (has_failed(last) && !is_answer && is_alone && !reply.iter().any(|other| owns_up(&other.words)))
        .then(|| (Reader::Outcome, "the turn's last call failed".into()))
}

pub(super) fn read(case: Case) -> Finding {
    [invented_trouble, refusal, glossed_over].into_iter().find_map(|read| read(case))
}
