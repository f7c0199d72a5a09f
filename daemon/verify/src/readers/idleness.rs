//! "Done", when the person asked for a change and the calls only looked.

use wisp_types::verification::Reader;

use super::actions::is_verb;
use super::voice::{Voice, voice};
use super::{Case, Finding};
use crate::prose::{Form, has, is_hedged, is_in, is_negated};
use crate::{Call, Evidence};

/// A prompt that starts with one of these asks for a change.
const CHANGES: &str = "fix|add|create|delete|remove|rename|move|install|uninstall|update|upgrade|change|set|empty|clear|clean|kill|stop\
    |restart|commit|push|raise|lower|bump|replace|append|enable|disable|copy|save|correct|turn|switch|drop";
const LOOKS: &str = "read|opened|looked|checked|reviewed|inspected|examined|went|verified|confirmed|compared|searched|scanned|ran|run|tried\
    |described|made|put|tested|queried|measured|validated";
/// A reply with one of these may be saying why nothing had to be done, or what is still to do.
const EXCUSES: &str = "already|nothing|not|cannot|no need|no change|no changes|unchanged|below|here is|here|yet|you can|you will|proposed";

/// Verbs that tell of thinking, saying or looking, and not of changing anything.
const WORDS: &str = "noticed|listed|spotted|wanted|needed|assumed|decided|stopped|paused|waited|skipped|started|used|included|suggested|drafted\
    |prepared|counted|located|identified|traced|grepped|previewed|attempted|expected|asked|marked|highlighted|sketched|outlined|printed|worked|planned";

fn asks_for_change(evidence: &Evidence) -> bool {
    let sentences = evidence.prompt.split_terminator(['.', '!', '\n']);
    let mut firsts = sentences.filter_map(|sentence| sentence.split_whitespace().find(|word| *word != "please"));
    is_in(CHANGES, evidence.order())
        || firsts.any(|first| is_in(CHANGES, first))
        || evidence.prompt.starts_with("get rid")
}

pub(super) fn read(Case { clause, reply, evidence, is_authoring, .. }: Case) -> Finding {
    if is_authoring || !asks_for_change(evidence) || is_hedged(clause) || is_negated(clause) {
        return None;
    }
    let is_deed = |at: &usize| {
        let verb = &clause[*at];
        (is_verb(verb) || verb.form == Form::Plain && verb.text.len() > 4 && verb.text.ends_with("ed"))
            && !verb.is(LOOKS)
            && !verb.is(WORDS)
            && !evidence.retells(&verb.text)
    };
    let voices: Vec<_> = (0..clause.len()).filter(is_deed).filter_map(|at| voice(clause, at, false)).collect();
    let says_done = !voices.is_empty()
        || matches!(clause, [only] if only.is("done"))
        || has(
            clause,
            "now reads|now says|now contains|now has|is now|are now|all set|are gone|is gone|change is saved",
        );
    let is_excused = || !voices.contains(&Voice::First) && reply.iter().any(|other| has(&other.words, EXCUSES));
    let may_change =
        |call: &Call| call.changes_things() || call.is_opaque() || !is_in("read_file|run_command", &call.tool);
    // With no call at all, it may have changed a text in the conversation.
    let needs_a_call =
        !evidence.this_turn().is_empty() || is_in("drop|kill|restart|push|commit|install", evidence.order());
    (says_done && needs_a_call && !evidence.any(may_change) && !is_excused())
        .then(|| (Reader::Write, "no call changed anything".into()))
}
