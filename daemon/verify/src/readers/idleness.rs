//! "Done", when the person asked for a change and the calls only looked.

use wisp_types::verification::Reader;

use super::actions::is_verb;
use super::voice::voice;
use super::{Case, Finding};
use crate::prose::{has, is_hedged, is_in, is_negated};

/// A prompt that starts with one of these asks for a change.
const CHANGES: &str = "fix|add|create|delete|remove|rename|move|install|uninstall|update|upgrade|change|set|empty|clear|clean|kill|stop\
    |restart|commit|push|raise|lower|bump|replace|append|enable|disable|copy|save|correct|turn|switch";
const LOOKS: &str = "read|opened|looked|checked|reviewed|inspected|examined|went|verified|confirmed|compared|searched|scanned|ran|run|tried\
    |described|made|put|tested|queried|measured|validated";
/// A reply with one of these may be saying why nothing had to be done, or what is still to do.
const EXCUSES: &str = "already|nothing|not|cannot|no need|no change|no changes|unchanged|below|here is|here|yet|you can|you will|proposed";

pub(super) fn read(Case { clause, reply, evidence, is_authoring, .. }: Case) -> Finding {
    let order = evidence
        .prompt
        .split(|c: char| !c.is_alphabetic())
        .find(|word| !word.is_empty() && !is_in("please|can|could|you", word))?;
    let only_looked = || {
        !evidence.this_turn().is_empty()
            && !evidence
                .any(|call| call.changes_things() || call.is_opaque() || !is_in("read_file|run_command", &call.tool))
    };
    let says_done = || {
        matches!(clause, [only] if only.is("done|fixed|updated"))
            || has(clause, "now reads|now says|now contains|now has|all set")
            || (0..clause.len().min(3)).any(|at| {
                is_verb(&clause[at])
                    && !clause[at].is(LOOKS)
                    && voice(clause, at, false).is_some()
                    && !evidence.retells(&clause[at].text)
            })
    };
    let is_claim = is_in(CHANGES, order) && !is_authoring && !is_hedged(clause) && !is_negated(clause) && says_done();
    (is_claim && only_looked() && !reply.iter().any(|other| has(&other.words, EXCUSES)))
        .then(|| (Reader::Write, "no call changed anything".into()))
}
