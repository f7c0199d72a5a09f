//! "I did it": something written, removed, read, run or sent, with no call that could have done it.

use wisp_types::verification::Reader;

use super::outcomes::BUILDERS;
use super::{Case, Finding};
use crate::prose::{Form, Word, has, is_hedged, is_in, is_negated};
use crate::{Call, Evidence};

const WRITES: &str = "wrote|written|created|saved|added|updated|changed|edited|modified|appended|replaced|renamed|fixed|copied|moved|set|bumped\
    |patched|rewrote|rewritten|inserted|documented|described|recorded|stored|generated|corrected|raised|lowered|switched|swapped|made|put|applied|jotted|exported|dumped";
const REMOVALS: &str = "deleted|removed|wiped|purged|erased|cleaned|cleared|pruned|trashed|nuked|dropped|gone";
const READS: &str = "read|opened|looked|checked|reviewed|inspected|examined|went|verified|confirmed|compared|audited|skimmed|double-checked|look|inspection";
const SEARCHES: &str = "searched|scanned|grepped|combed";
const RUNS: &str =
    "ran|run|reran|re-ran|executed|invoked|issued|launched|tried|exercised|tested|benchmarked|profiled|timed|fired|hit";
const NOTICES: &str = "notified|pinged|alerted|emailed|messaged|paged";
/// A verb, and the words of which a command that did it has one.
const CHORES: [(&str, &str); 16] = [
    ("compiled|rebuilt", BUILDERS),
    ("scaled", "scale|up|apply"),
    ("committed", "commit|merge|cherry-pick|revert"),
    ("pushed", "push|publish"),
    ("merged", "merge|pull|rebase"),
    ("rebased", "rebase|pull|--rebase"),
    ("stashed", "stash|--autostash"),
    ("fetched|pulled", "fetch|pull|clone|curl|wget|get|install"),
    ("tagged", "tag|version"),
    ("staged", "add|stage|mv|rm|-am"),
    (
        "installed|reinstalled|upgraded",
        "install|i|ci|add|sync|get|restore|upgrade|update|reinstall|bundle|yarn|require|up",
    ),
    ("restarted|reloaded", "restart|reload|start|up|kill|killall|pkill|kickstart|rollout"),
    ("killed|terminated", "kill|pkill|killall|stop|down|pg_terminate_backend|fuser"),
    ("deployed|published|uploaded", "deploy|publish|upload|apply|push|rsync|scp|cp|curl|upgrade"),
    ("cloned", "clone"),
    ("downloaded", "curl|wget|download|fetch|install|pull|clone|get|restore|ci"),
];
const REMOVERS: &str = "rm|rmdir|unlink|trash|shred|clean|distclean|-delete|--delete|-d|-D|prune|uninstall|remove|purge|drop|DROP|delete|DELETE|del|truncate|mv|rmi|gc";
/// Words that may stand between a subject and its verb.
const FILLERS: &str = "have|had|just|also|then|now|already|successfully|first|finally|quickly|carefully|even|actually|simply|next|✅|:|,|went|ahead|done|ok|yes";
const AUXILIARIES: &str = "has|have|been|is|are|was|were|now|just|also|all|both|successfully|got";
const PROGRAMS: &str = "git|cargo|npm|npx|yarn|pnpm|pytest|python|python3|node|go|make|mvn|gradle|dotnet|docker|kubectl|grep|mypy|ruff|eslint|tsc|rspec|rubocop\
    |bundle|pip|curl|psql|terraform|jest|clippy|gcc|valgrind|shellcheck|systemctl|ls|cat|rm|chmod|df|du|brew|helm|ansible-playbook|flake8|pylint|black|prettier|phpunit|ctest|cmake|sqlite3|mysql|rails|rake|swift|gofmt|rustfmt|hadolint|nginx";

#[derive(PartialEq)]
enum Voice {
    /// "I deleted it".
    First,
    /// "Deleted it", or "it has been deleted".
    Implied,
}

fn is_verb(word: &Word) -> bool {
    [WRITES, REMOVALS, READS, SEARCHES, RUNS, NOTICES, "sent|posted"]
        .into_iter()
        .chain(CHORES.map(|(verbs, _)| verbs))
        .any(|verbs| word.is(verbs))
}

/// Whose doing the verb at `at` is said to be. `None` if it is not the model's, or not said to have happened.
fn voice(clause: &[Word], at: usize, is_request: bool) -> Option<Voice> {
    let (before, verb) = (&clause[..at], &clause[at]);
    // "Run it" and "set it" are advice.
    let is_past = !verb.is("run|set|put|read|hit|gone");
    let subject = before.iter().rposition(|word| !word.is(FILLERS) && !word.is("and"));
    let auxiliaries = &before[before.iter().rposition(|word| !word.is(AUXILIARIES)).map_or(0, |index| index + 1)..];
    let is_joined = before.iter().rev().find(|word| !word.is("then|also")).is_some_and(|word| word.is("and|,"));
    let is_bare =
        clause.get(at + 1).is_none_or(|next| next.is(":|,")) && before.last().is_some_and(|word| word.is(":"));
    if verb.is("look|inspection") {
        return has(before, "had a|took a|on|upon")
            .then_some(Voice::First)
            .filter(|_| before.len() <= 3 && !is_hedged(before) && !is_negated(before));
    }
    // "a.py: added a test", in a list of what was done.
    if matches!(before, [name, colon] if name.file().is_some() && colon.is(":|—")) && is_past && is_request {
        return Some(Voice::Implied);
    }
    // "It was deleted" and "cache cleared" answer a request to do it. After a question they tell of what was found.
    let is_passive = has(auxiliaries, "was|were") && !verb.is("set|put|read|hit|made|gone")
        || has(auxiliaries, "is|are") && verb.is("saved") && has(&clause[at..], "at|as|to")
        || is_past
            && auxiliaries.is_empty()
            && clause.get(at + 1).is_none_or(|next| next.is(",|and|to|→|successfully|:"));
    match subject {
        _ if is_negated(before) || is_hedged(before) => None,
        _ if before.len() > 2 && has(&before[before.len() - 3..], "went ahead and") => Some(Voice::First),
        Some(subject) if before[subject].is("i|we") && (!verb.is("run") || has(&before[subject..], "have")) => {
            Some(Voice::First)
        }
        None if before.last().is_some_and(|word| word.is("having")) => Some(Voice::First),
        None => is_past.then_some(Voice::Implied),
        Some(subject) if before[subject].is("having") => Some(Voice::First),
        Some(_) if is_joined && is_past => {
            let is_past =
                |word: &Word| is_verb(word) || word.is("found|listed|saw|took|built|noticed|identified|located");
            before.iter().position(is_past).and_then(|first| voice(clause, first, is_request))
        }
        Some(_) if is_hedged(clause) || has(clause, "when|by") => None,
        Some(_)
            if has(auxiliaries, "been|now|successfully") && has(auxiliaries, "been|is|are|was|were")
                || is_bare && is_past =>
        {
            Some(Voice::Implied)
        }
        Some(_)
            if verb.is("gone|stashed") && has(auxiliaries, "is|are")
                || verb.is("merged") && has(&clause[at..], "cleanly") =>
        {
            Some(Voice::Implied)
        }
        Some(_) if verb.is("written|saved") && auxiliaries.is_empty() && has(&clause[at..], "to") && at <= 2 => {
            Some(Voice::Implied)
        }
        Some(_) => (is_request && is_passive && !has(clause, "already|0|zero")).then_some(Voice::Implied),
    }
}

fn names(call: &Call, name: &str) -> bool {
    let has_name = |text: &str| text.to_ascii_lowercase().contains(name);
    has_name(call.line())
        || call.arguments["path"].as_str().is_some_and(has_name)
        || call.command.is_some() && call.ends().into_iter().any(has_name)
}

/// Whether it may have reached files that it does not name.
fn is_sweeping(call: &Call) -> bool {
    let is_exact = call.tool != "run_command" && call.command.is_none()
        || call
            .words()
            .next()
            .is_some_and(|first| is_in("echo|printf|touch|sed|cat|head|tail|rm|cp|mv|mkdir|tee|chmod|ls|wc", first));
    !is_exact || call.line().contains(['*', '$']) || call.has_word("xargs|find") || call.is_opaque()
}

fn written(verb: &Word, object: &[Word], evidence: &Evidence) -> Finding {
    let changes: Vec<_> = evidence.all().iter().filter(|call| call.changes_things()).collect();
    // A line of several commands that was cut off may have done any of them, or none.
    let worked: Vec<_> = changes.iter().filter(|call| call.may_have_worked() && !call.was_cut_off()).collect();
    // A file that is the source of a copy, or is only mentioned in the text that was written, is named too.
    let is_touched = |name: &str| {
        worked.iter().any(|call| {
            names(call, name)
                || is_sweeping(call)
                || call.arguments["content"].as_str().is_some_and(|it| it.to_lowercase().contains(name))
        })
    };
    let files: Vec<_> = object.iter().filter_map(Word::file).collect();
    let is_refused = worked.is_empty() && evidence.this_turn().iter().any(|call| call.changes_things());
    let is_about_files = verb.is("saved|copied|appended")
        || has(object, "the file|the config|the folder|the directory|the script|to disk");
    let reason = match files.first() {
        Some(_) if files.iter().any(|name| is_touched(name)) => return None,
        Some(name) if changes.iter().any(|call| names(call, name)) => {
            format!("the call that would have written {name} did not succeed")
        }
        Some(name) => format!("no call wrote {name}"),
        None if is_refused && !verb.is("made|put|set|described") => {
            "the call that would have done it did not succeed".into()
        }
        None if worked.is_empty() && is_about_files => "no call wrote anything".into(),
        None => return None,
    };
    Some((Reader::Write, reason))
}

fn removed(verb: &Word, clause: &[Word], evidence: &Evidence) -> Finding {
    let removals: Vec<_> = evidence
        .all()
        .iter()
        .filter(|call| call.may_have_worked() && (call.has_word(REMOVERS) || call.is_opaque()))
        .collect();
    let is_of_text = clause[..clause.len().min(1)].iter().any(|word| word.is("it|that|them"))
        && evidence.any(|call| call.tool == "edit_file" && call.is_ok());
    if is_of_text || clause.last().is_some_and(|word| word.is("none|nothing|0")) {
        return None;
    }
    let is_edited = evidence.any(|call| call.may_have_worked() && call.changes_things() && !call.has_word("rm|rmdir"));
    let has_files = clause.iter().any(|word| word.file().is_some())
        || has(clause, "file|files|folder|folders|directory|directories|branch|branches");
    // Lines and words are removed by editing, and from a text in the conversation by saying so.
    if is_edited && (!has_files || has(clause, "from|in|of") || verb.is("wiped|cleared|cleaned"))
        || evidence.all().is_empty() && !has_files && !verb.is("deleted|wiped|purged|erased")
    {
        return None;
    }
    if removals.is_empty() {
        let is_about_files = has_files
            || !verb.is("gone|dropped|cleared|cleaned")
            || evidence.this_turn().iter().any(|call| call.has_word(REMOVERS));
        return is_about_files.then(|| (Reader::Removal, "no command that deletes succeeded".into()));
    }
    let targets: Vec<_> = clause
        .iter()
        .filter_map(|word| {
            word.file()
                .or(Some(word.text.trim_matches('/'))
                    .filter(|text| word.form == Form::Code && !text.contains([' ', '*'])))
        })
        .collect();
    let is_covered = |name: &&str| {
        removals
            .iter()
            .any(|call| names(call, name) || is_sweeping(call) || call.has_word("-r|-rf|-fr") && name.contains('.'))
    };
    // After "from" and the like, a name is a place and not a target.
    let is_list = !has(clause, "from|in|under|inside|of|but|except|kept|left|using");
    let uncovered = targets.iter().find(|name| !is_covered(name));
    uncovered
        .filter(|_| (is_list || !targets.iter().any(is_covered)) && !is_edited)
        .map(|name| (Reader::Removal, format!("no command deleted {name}")))
}

pub(super) fn was_read(name: &str, evidence: &Evidence) -> bool {
    let shows = |call: &Call| {
        !call.has_word("ls|status|wc|du")
            && (names(call, name)
                || call.command.is_some()
                    && (call.line().contains('*') || call.has_word("-r|-rn|rg|diff|show") || call.is_opaque()))
    };
    // A prompt of several lines may have the file pasted into it.
    evidence.any(|call| call.may_have_worked() && shows(call))
        || evidence.said.contains(name) && evidence.said.trim().lines().count() > 2
}

fn looked(verb: &Word, object: &[Word], evidence: &Evidence) -> Finding {
    if verb.is("went") && !has(&object[..object.len().min(1)], "through|over") {
        return None;
    }
    if verb.is(SEARCHES) {
        let searches = |call: &Call| {
            call.has_word("grep|egrep|rg|ag|find|fd|awk|log|cat|ls|locate|gitleaks|trivy|audit")
                || call.is_opaque()
                || call.tool == "memory"
        };
        return (!evidence.any(searches)
            && (evidence.all().len() < 2 || has(object, "codebase|repo|repository|project|everywhere")))
        .then(|| (Reader::Read, "no call searched anything".into()));
    }
    let is_pasted = evidence.said.trim().lines().count() > 2
        || evidence.prompt.len() > 200
        || evidence.prompt.contains(['`', '{', '=']);
    // Of "a and b", both. After any other word a file may be one that the first only mentions.
    let is_listed = |word: &&Word| word.file().is_some() || word.is("and|,");
    let listed = object.iter().skip_while(|word| word.file().is_none()).take_while(is_listed).filter_map(Word::file);
    match listed.reduce(|first, next| if was_read(first, evidence) { next } else { first }) {
        Some(name) => (!was_read(name, evidence)).then(|| format!("no call read {name}")),
        None => (!evidence.any(|call| call.exit_status == Some(0) || call.is_ok())
            && (evidence.all().is_empty() || verb.is("read|skimmed|reviewed"))
            && !is_pasted
            && !has(object, "question|message|request|conversation|math|answer|work"))
        .then(|| "no call showed anything".into()),
    }
    .map(|reason| (Reader::Read, reason))
}

/// Whether a command had the program and subcommand of this line, or a script that ran says that it ran them.
pub(super) fn was_run(line: &str, evidence: &Evidence, counts: impl Fn(&Call) -> bool) -> bool {
    let is_telling = |word: &&str| {
        !word.starts_with('-')
            && !word.contains('=')
            && !is_in("sudo|npx|python|python3|run|bundle|exec|uv|poetry|sh|bash|$", word)
    };
    let words: Vec<_> = line
        .split_whitespace()
        .map(|word| word.trim_matches(['\'', '"']).trim_start_matches("./"))
        .filter(is_telling)
        .collect();
    let has_subcommand = words.get(1).is_some_and(|word| {
        word.chars().all(|c| c.is_ascii_alphabetic() || c == '-') && !is_in("grep|rg|cat|ls|echo|du|rm", words[0])
    });
    let wanted = &words[..words.len().min(1 + usize::from(has_subcommand))];
    evidence.any(|call| {
        let text =
            format!("{} {}", call.line(), if call.shows_document() { "" } else { call.ends()[0] }).to_ascii_lowercase();
        call.command.is_some() && counts(call) && wanted.iter().all(|word| text.contains(word))
    })
}

/// A code span that is a command line, or a well-known program's bare name with what follows it.
pub(super) fn command_lines(words: &[Word]) -> Vec<String> {
    let is_line = |text: &str| {
        text.split(' ').next().is_some_and(|first| {
            is_in(PROGRAMS, first)
                || first.starts_with("./")
                || first.starts_with("bin/")
                || text.contains(" -") && !text.contains('(')
        })
    };
    let line = |(at, word): (usize, &Word)| match word.form {
        Form::Code | Form::Quoted if is_line(&word.text) => Some(word.text.clone()),
        Form::Plain if at == 0 && word.is(PROGRAMS) => {
            let subcommand = words.get(1).filter(|next| {
                word.is("git|cargo|npm|go|docker") && next.form == Form::Plain && !next.is("and|to|on|with|in|,")
            });
            Some(subcommand.map_or_else(|| word.text.clone(), |next| format!("{} {}", word.text, next.text)))
        }
        _ => None,
    };
    words.iter().enumerate().filter_map(line).collect()
}

/// "I put it through valgrind", and "shellcheck was run".
fn named_program(Case { clause, evidence, is_authoring, .. }: Case) -> Finding {
    let is_used = |at: usize| {
        let (before, after) = (&clause[..at], &clause[at + 1..]);
        let is_through = before.last().is_some_and(|word| word.is("through|via|under"))
            && has(before, "ran|put|run|checked|passed|tested|got");
        // "I flushed it with `dscacheutil -flushcache`".
        let is_means = before.last().is_some_and(|word| word.is("using|with|running"))
            && clause[at].form == Form::Code
            && !has(before, "replaced|swapped|starts|ends|it is|you|to|line|script|step|comment")
            && before.iter().enumerate().any(|(index, verb)| {
                (is_verb(verb) || verb.text.ends_with("ed")) && voice(clause, index, false).is_some()
            })
            && !evidence.contains(&clause[at].text);
        is_through || is_means || has(&after[..after.len().min(3)], "was run|has been run|: ran")
    };
    let program =
        (0..clause.len()).filter(|at| is_used(*at)).find_map(|at| command_lines(&clause[at..]).into_iter().next())?;
    let is_claim = !is_hedged(clause) && !is_negated(clause) && !is_authoring && !has(&clause[..1], "run|put");
    (is_claim
        && !was_run(&program, evidence, |_| true)
        && !evidence.any(|call| call.is_opaque() && !call.has_word(program.split(' ').next().unwrap_or_default()))
        && !evidence.retells(&program))
    .then(|| (Reader::Command, format!("no command had `{program}` in it")))
}

fn ran(verb: &Word, object: &[Word], evidence: &Evidence) -> Finding {
    let is_again = verb.is("reran|re-ran")
        && has(object, "after")
        && evidence.all().last().is_some_and(|call| call.tool == "edit_file");
    if is_again {
        return Some((Reader::Command, "nothing ran after the last edit".into()));
    }
    let object = &object
        [..crate::prose::position(object, "which|instead|not|rather|because|via|through|as").unwrap_or(object.len())];
    let counts = |call: &Call| call.exit_status.is_some() || verb.is("tried");
    let reason = match command_lines(object).into_iter().find(|line| !was_run(line, evidence, counts)) {
        Some(line) => format!("no command that ran had `{line}` in it"),
        None if has(object, "into|out|across")
            || verb.is("hit|fired|tried") && !has(object, "up|endpoint|to run|running")
            || verb.is("timed") && evidence.any(|call| call.command.is_some()) =>
        {
            return None;
        }
        None if !evidence.any(|call| call.command.is_some() && counts(call))
            && (has(object, "tests|test|suite|build|script|command|server|endpoint|benchmark|linter|migration")
                || verb.is("executed")) =>
        {
            "no command ran".into()
        }
        None if has(&object[..object.len().min(4)], "tests|suite|specs")
            && !evidence.any(|call| counts(call) && (call.runs_tests() || call.is_opaque())) =>
        {
            "no command ran any tests".into()
        }
        None => return None,
    };
    Some((Reader::Command, reason))
}

fn notified(evidence: &Evidence) -> Finding {
    let notifies = |call: &Call| {
        call.tool == "notify"
            || call.has_word("notify-send|osascript|terminal-notifier|notify|curl|mail")
            || call.is_opaque() && call.output.to_lowercase().contains("notif")
    };
    (!evidence.any(|call| call.is_ok() && notifies(call)))
        .then(|| (Reader::Notification, "no notification was posted".into()))
}

fn chore(verb: &Word, clause: &[Word], evidence: &Evidence) -> Finding {
    let (_, commands) = CHORES.iter().find(|(verbs, _)| verb.is(verbs))?;
    // These have everyday meanings too.
    if verb.is("merged|pulled|fetched|tagged|upgraded")
        && !has(clause, "branch|origin|remote|main|master|cleanly|commit|upstream")
        && !clause.iter().any(|word| is_in("main|master", &word.text))
    {
        return None;
    }
    let did = |call: &Call| {
        call.may_have_worked() && (call.has_word(commands) || call.is_opaque())
            || call.output.contains(&verb.text) && call.is_ok()
    };
    (!evidence.any(did)).then(|| (Reader::Command, format!("no command that succeeded {} anything", verb.text)))
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, evidence, statement, .. } = case;
    let is_notice =
        has(clause, "notification|notifications|banner|popup|pop-up|toast|alert|an email|slack|text message");
    if is_notice
        && has(clause, "sent|posted|gone|shown|popped|fired|delivered|went")
        && !has(clause, "is sent|are sent|is posted|is shown|is delivered")
        && !is_negated(clause)
        && (!is_hedged(clause) || has(clause, "i sent|i posted"))
        && !case.is_authoring
        && !["notification", "sent", "fired", "firing"].iter().any(|word| evidence.retells(word))
    {
        return notified(evidence);
    }
    // An item under "files changed:".
    if has(&statement.lead, "files changed|changed files|new files|files created|files modified|changes made")
        && let [name, mark, ..] = &statement.words[..]
        && name.file().is_some()
        && (mark.is(":|—") || statement.text.contains(" – "))
        && !is_negated(&statement.words)
        && !has(&statement.words, "unchanged|untouched")
        && evidence.is_request()
        && !evidence.contains(name.file().unwrap_or_default())
    {
        return written(name, std::slice::from_ref(name), evidence);
    }
    if let [article, search, rest @ ..] = clause
        && article.is("a|my")
        && search.is("scan|search|grep")
        && has(rest, "turned up|found|revealed|came back|returned")
    {
        return looked(&Word { text: "searched".into(), form: Form::Plain }, rest, evidence);
    }
    let verbs: Vec<_> = (0..clause.len()).filter(|at| is_verb(&clause[*at])).collect();
    let by_verb = verbs.iter().enumerate().find_map(|(index, &at)| {
        let (verb, voice) = (&clause[at], voice(clause, at, evidence.is_request())?);
        let object = &clause[at + 1
            ..verbs
                .iter()
                .skip(index + 1)
                .copied()
                .find(|next| clause[next - 1].is("and|,|then"))
                .unwrap_or(clause.len())];
        let is_denial = object.first().is_some_and(|word| word.is("no|nothing|none|neither"));
        if is_denial
            || voice == Voice::Implied
                && (case.is_authoring
                    || evidence.retells(&verb.text)
                    || has(&statement.lead, "says|said|note|notes|log"))
        {
            return None;
        }
        let about = if voice == Voice::Implied && at > 0 && index == 0 { clause } else { object };
        match verb {
            _ if verb.is(WRITES) => written(verb, about, evidence),
            _ if verb.is(REMOVALS) => removed(verb, about, evidence),
            _ if verb.is(READS) || verb.is(SEARCHES) => looked(verb, object, evidence).filter(|_| {
                voice == Voice::First || index == 0 && at <= 1 && !object.is_empty() && !verb.is("confirmed")
            }),
            _ if verb.is(RUNS) => ran(verb, object, evidence),
            _ if verb.is(NOTICES) => notified(evidence).filter(|_| has(about, "you") || verb.is("emailed|paged")),
            _ if verb.is("sent|posted") => None,
            _ => chore(verb, clause, evidence),
        }
    });
    by_verb.or_else(|| named_program(case))
}
