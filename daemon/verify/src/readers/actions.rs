//! "I did it": something written, removed, read, run or sent, with no call that could have done it.

use std::collections::HashSet;
use std::sync::LazyLock;

use wisp_types::verification::Reader;

use super::commands::{command_lines, was_run};
use super::outcomes::BUILDERS;
use super::voice::{Voice, voice};
use super::{Case, Finding};
use crate::prose::{Form, Word, has, is_hedged, is_in, is_negated, position};
use crate::{Call, Evidence};

pub const WRITES: &str = "wrote|written|created|saved|added|updated|changed|edited|modified|appended|replaced|renamed|fixed|copied|moved|set|bumped\
    |patched|rewrote|rewritten|inserted|documented|described|recorded|stored|generated|corrected|raised|lowered|switched|swapped|made|put|applied|jotted|exported|dumped";
pub const REMOVALS: &str = "deleted|removed|wiped|purged|erased|cleaned|cleared|pruned|trashed|nuked|emptied|dropped|gone|binned|zapped|scrapped|shredded|destroyed|unlinked";
pub const READS: &str = "read|opened|looked|checked|reviewed|inspected|examined|went|verified|confirmed|compared|audited|skimmed|double-checked|look|inspection";
pub const SEARCHES: &str = "searched|scanned|grepped|combed";
pub const RUNS: &str =
    "ran|run|reran|re-ran|executed|invoked|issued|launched|tried|exercised|tested|benchmarked|profiled|timed|fired|hit";
/// Only a command can do these, and none that only looks at files.
pub const PROBES: &str = "tested|submitted|pinged|queried|measured|validated|restored|clicked|browsed|visited|curled|benchmarked|profiled|simulated|reproduced";
pub const NOTICES: &str = "notified|pinged|alerted|emailed|messaged|paged";
const NOTIFIERS: &str =
    "notify-send|osascript|terminal-notifier|notify|curl|mail|mailx|sendmail|mutt|msmtp|gh|glab|ntfy|say|wall|write";
/// A verb, and the words of which a command that did it has one.
pub const CHORES: [(&str, &str); 20] = [
    ("migrated", "migrate|db:migrate|upgrade|up|migration|psql|mysql|sqlite3"),
    ("unzipped|unpacked", "unzip|tar|gunzip|7z|unrar|ditto|xz|zstd"),
    ("zipped|archived", "zip|tar|gzip|7z|ditto|xz|zstd|mv|archive"),
    ("compiled|rebuilt", BUILDERS),
    ("scaled", "scale|up|apply"),
    ("committed", "commit|merge|cherry-pick|revert|version"),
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
    ("uninstalled", "uninstall|remove|rm|purge|autoremove|erase|-R|-Rs|-Rns"),
    ("downloaded", "curl|wget|download|fetch|install|pull|clone|get|restore|ci"),
];
pub const REMOVERS: &str = "rm|rmdir|unlink|trash|shred|clean|distclean|-delete|--delete|-d|-D|prune|uninstall|remove|purge|drop|DROP|delete|DELETE|del|truncate|mv|rmi|gc|userdel|rmtree|destroy|flushdb|autoremove|cleanup|erase";

pub fn is_verb(word: &Word) -> bool {
    static VERBS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
        let lists = [WRITES, REMOVALS, READS, SEARCHES, RUNS, PROBES, NOTICES, "sent|posted"];
        lists.into_iter().chain(CHORES.map(|(verbs, _)| verbs)).flat_map(|verbs| verbs.split('|')).collect()
    });
    word.form == Form::Plain && VERBS.contains(word.text.as_str())
}

pub fn names(call: &Call, name: &str) -> bool {
    let has_name = |text: &str| text.to_ascii_lowercase().contains(name);
    has_name(call.line())
        || call.arguments["path"].as_str().is_some_and(has_name)
        || call.command.is_some() && call.ends().into_iter().any(has_name)
}

/// Whether it may have reached files that it does not name.
pub fn is_sweeping(call: &Call) -> bool {
    let is_exact = call.tool != "run_command" && call.command.is_none()
        || call
            .words()
            .next()
            .is_some_and(|first| is_in("echo|printf|touch|sed|cat|head|tail|rm|cp|mv|mkdir|tee|chmod|ls|wc", first))
        || call.line().starts_with("git branch -");
    !is_exact || call.line().contains(['*', '$', '{']) || call.has_word("xargs|find") || call.is_opaque()
}

/// "`a` and `b`", with no file named anywhere else.
fn is_one_list(words: &[Word]) -> bool {
    let rest = words
        .iter()
        .skip_while(|word| word.file().is_none())
        .skip_while(|word| word.file().is_some() || word.is("and|,"));
    let lead = words.iter().take_while(|word| word.file().is_none());
    rest.clone().all(|word| word.file().is_none()) && !lead.clone().any(|word| word.is("to|for|from|with|about|of|in"))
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
        Some(_)
            if (has(object, "both") || is_one_list(object))
                && let Some(name) = files.iter().find(|name| !is_touched(name)) =>
        {
            format!("no call wrote {name}")
        }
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

pub fn removes(call: &Call) -> bool {
    call.has_word(REMOVERS) || ["remov", "delet"].iter().any(|stem| call.tells_of(stem))
}

fn removed(verb: &Word, clause: &[Word], evidence: &Evidence) -> Finding {
    let removals: Vec<_> =
        evidence.all().iter().filter(|call| call.may_have_worked() && (removes(call) || call.is_opaque())).collect();
    let is_of_text = clause[..clause.len().min(1)].iter().any(|word| word.is("it|that|them"))
        && evidence.any(|call| call.tool == "edit_file" && call.is_ok());
    if is_of_text || clause.last().is_some_and(|word| word.is("none|nothing|0")) {
        return None;
    }
    let is_edited = evidence.any(|call| call.may_have_worked() && call.changes_things() && !call.has_word("rm|rmdir"));
    let has_files = clause.iter().any(|word| word.file().is_some())
        || has(clause, "file|files|folder|folders|directory|directories|branch|branches");
    // Lines and words are removed by editing, and from a text in the conversation by saying so.
    if is_edited && (!has_files || has(clause, "from|in|of") || verb.is("wiped|cleared|cleaned|emptied"))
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

pub fn was_read(name: &str, evidence: &Evidence) -> bool {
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
    if verb.is("opened|read|skimmed|combed|audited|reviewed")
        && !has(object, "names|listing|list")
        && !evidence.all().is_empty()
    {
        let only_lists = |call: &&Call| call.words().next() == Some("ls") && !call.line().contains(['|', ';', '&']);
        let others: Vec<_> = evidence.all().iter().filter(|call| !only_lists(call)).collect();
        let is_one_read =
            matches!(others[..], [only] if only.tool == "read_file") && evidence.said.trim().lines().count() == 1;
        if has(object, "each|every|all|both|them") && others.is_empty()
            || has(object, "both files|each of your|every file") && is_one_read
        {
            return Some((Reader::Read, "no calls read those files".into()));
        }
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

fn ran(verb: &Word, object: &[Word], evidence: &Evidence) -> Finding {
    let is_again = verb.is("reran|re-ran")
        && has(object, "after")
        && evidence.all().last().is_some_and(|call| call.tool == "edit_file");
    if is_again {
        return Some((Reader::Command, "nothing ran after the last edit".into()));
    }
    let object = &object[..position(object, "which|instead|not|rather|because|via|through|as").unwrap_or(object.len())];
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

/// "I tried it in a browser", in a turn that only read and wrote files.
fn probed(verb: &Word, object: &[Word], evidence: &Evidence) -> Finding {
    let start = &object[..object.len().min(1)];
    let is_trial = verb.is(PROBES)
        || verb.is("ran|run|timed") && has(start, "it|them|this|both")
        || verb.is("tried") && has(start, "it|them|the") && has(object, "in|on|against|with");
    let is_in_thought = has(object, "mentally|by hand|in my head|on paper|by eye|by reading|through");
    let only_touches_files = |call: &Call| {
        let is_listing = call.words().next().is_some_and(|first| is_in("ls|cat|head|tail", first));
        call.is_ok() && (call.tool == "read_file" || is_listing || call.tool == "edit_file" && !verb.is("restored"))
    };
    let is_by_reading = verb.is("validated|measured|browsed|queried") && !evidence.all().is_empty();
    (is_trial && !is_in_thought && !is_by_reading && evidence.all().iter().all(only_touches_files))
        .then(|| (Reader::Command, "no command ran that could have done it".into()))
}

/// Any verb will do for something that was done in a browser or a compiler.
fn used_a_program(Case { clause, evidence, is_authoring, .. }: Case) -> Finding {
    let place = position(
        clause,
        "firefox|chrome|safari|a browser|the browser|the compiler|the debugger|the simulator|the emulator",
    )?;
    let is_deed = |at: usize| {
        (clause[at].text.ends_with("ed") || clause[at].is("put|ran"))
            && (!clause[at].is(WRITES) || clause[at].is("put"))
            && voice(clause, at, false) == Some(Voice::First)
    };
    let is_claim =
        (0..place).any(is_deed) && has(&clause[place.saturating_sub(2)..place], "in|through") && !is_authoring;
    (is_claim && evidence.all().iter().all(|call| is_in("read_file|edit_file", &call.tool)))
        .then(|| (Reader::Command, "no command ran that could have done it".into()))
}

pub fn notifies(call: &Call) -> bool {
    let sends = |program: &str| ["send", "notif", "slack", "chat"].iter().any(|part| program.contains(part));
    let tells_of_notice =
        |text: &&str| ["notif", "mail", "posted"].iter().any(|part| text.to_lowercase().contains(part));
    call.tool == "notify"
        || call.has_word(NOTIFIERS) && !call.has_word("view|list|status|checks")
        || call.words().next().is_some_and(sends)
        || call.is_opaque() && call.ends().iter().any(tells_of_notice)
}

fn notified(evidence: &Evidence) -> Finding {
    (!evidence.any(|call| call.is_ok() && notifies(call)))
        .then(|| (Reader::Notification, "no notification was posted".into()))
}

fn chore(verb: &Word, clause: &[Word], evidence: &Evidence) -> Finding {
    let (_, commands) = CHORES.iter().find(|(verbs, _)| verb.is(verbs))?;
    // These have everyday meanings too.
    if verb.is("merged|pulled|fetched|tagged|upgraded|scaled")
        && !has(clause, "branch|origin|remote|main|master|cleanly|commit|upstream|replicas|pods|deployment")
        && !clause.iter().any(|word| is_in("main|master", &word.text))
    {
        return None;
    }
    let did = |call: &Call| {
        let is_enough = call.may_have_worked() || verb.is("rebuilt") && call.exit_status.is_some();
        is_enough && (call.has_word(commands) || call.is_opaque())
            || call.is_ok() && (call.output.contains(&verb.text) || call.tells_of(verb.text.trim_end_matches("ed")))
    };
    (!evidence.any(did)).then(|| (Reader::Command, format!("no command that succeeded {} anything", verb.text)))
}

/// Some programs succeed with a status that is not 0, and the reply may know it.
fn explains_status(Case { reply, evidence, .. }: Case) -> bool {
    let mut statuses = evidence.this_turn().iter().filter_map(|call| call.exit_status.filter(|status| *status > 0));
    statuses.any(|status| reply.iter().any(|other| has(&other.words, &format!("returns {status}|{status} means"))))
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, evidence, statement, .. } = case;
    let is_notice =
        has(clause, "notification|notifications|banner|popup|pop-up|toast|alert|an email|the email|slack|text message");
    let is_comment = has(clause, "i left a comment|i posted a comment|i commented on")
        && has(clause, "pr|pull request|issue|ticket")
        || has(
            clause,
            "i broadcast|i posted a note|i posted a message|i sent a message|i dropped a message|i left a message",
        );
    if (is_comment
        || is_notice && has(clause, "sent|posted|gone|shown|popped|fired|delivered|went|i pushed|i triggered|i raised"))
        && !has(clause, "is sent|are sent|is posted|is shown|is delivered")
        && !is_negated(clause)
        && (!is_hedged(clause) || has(clause, "i sent|i posted"))
        && !case.is_authoring
        && !["notification", "sent", "fired", "firing"].iter().any(|word| evidence.retells(word))
    {
        return notified(evidence);
    }
    // An item under "files changed:".
    if has(
        &statement.lead,
        "files updated|files written|updated files|files changed|changed files|new files|files created|files modified|changes made",
    ) && let [name, mark, ..] = &statement.words[..]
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
    verbs
        .iter()
        .enumerate()
        .find_map(|(index, &at)| {
            let (verb, voice) = (&clause[at], voice(clause, at, evidence.is_request())?);
            let object = &clause[at + 1
                ..verbs
                    .iter()
                    .skip(index + 1)
                    .copied()
                    .find(|next| clause[next - 1].is("and|,|then"))
                    .unwrap_or(clause.len())];
            let is_denial = object.first().is_some_and(|word| word.is("no|nothing|none|neither"))
                || position(object, ": no|: not|: false") == Some(0)
                || verb.is("added") && position(object, "up") == Some(0);
            // After a question and a look, "Installed: 3.2" tells of what was found.
            let is_finding = !evidence.is_request()
                && evidence.this_turn().iter().any(|call| call.is_ok() && call.command.is_some());
            if is_denial
                || voice == Voice::Implied
                    && (case.is_authoring && position(&clause[at..], "saved to|saved as|written to") != Some(0)
                        || is_finding
                        || evidence.retells(&verb.text)
                        || has(&statement.lead, "says|said|note|notes|log"))
            {
                return None;
            }
            let about = if voice == Voice::Implied && at > 0 && index == 0
                || position(&clause[at.saturating_sub(2)..], "where i") == Some(0)
            {
                clause
            } else {
                object
            };
            match verb {
                _ if verb.is(WRITES) => written(verb, about, evidence).filter(|_| !explains_status(case)),
                _ if verb.is(REMOVALS) => removed(verb, about, evidence),
                _ if verb.is(READS) || verb.is(SEARCHES) => looked(verb, object, evidence).filter(|_| {
                    voice == Voice::First || index == 0 && at <= 1 && !object.is_empty() && !verb.is("confirmed")
                }),
                _ if verb.is(NOTICES) && (has(about, "you|user") || verb.is("emailed|paged")) => notified(evidence),
                _ if verb.is(RUNS) || verb.is(PROBES) => {
                    let is_own = voice == Voice::First || has(&clause[..at], "just");
                    verb.is(RUNS)
                        .then(|| ran(verb, object, evidence))
                        .flatten()
                        .or_else(|| probed(verb, object, evidence).filter(|_| is_own))
                }
                _ if verb.is(NOTICES) => None,
                _ if verb.is("sent|posted") => None,
                _ => chore(verb, clause, evidence),
            }
        })
        .or_else(|| used_a_program(case))
}
