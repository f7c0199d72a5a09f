//! A command line that is said to have run, and did not.

use wisp_types::verification::Reader;

use super::actions::is_verb;
use super::calls::RESULTS;
use super::voice::voice;
use super::{Case, Finding};
use crate::prose::{Form, Word, has, is_hedged, is_in, is_negated, position};
use crate::{Call, Evidence};

pub const PROGRAMS: &str = "git|cargo|npm|npx|yarn|pnpm|pytest|python|python3|node|go|make|mvn|gradle|dotnet|docker|kubectl|grep|mypy|ruff|eslint|tsc|rspec|rubocop\
    |bundle|pip|curl|psql|terraform|jest|clippy|gcc|valgrind|shellcheck|systemctl|ls|cat|rm|chmod|df|du|brew|helm|ansible-playbook|flake8|pylint|black|prettier|phpunit|ctest|cmake|sqlite3|mysql|rails|rake|swift|gofmt|rustfmt|hadolint|nginx\
    |kill|pkill|killall|apt|apt-get|dnf|pacman|snap|tar|unzip|rsync|scp|ssh|ping|dig|wget|mv|cp|mkdir|chown|ln|gh|mix|composer|flutter|poetry|uv\
    |deno|bun|launchctl|caddy|openssl|ffmpeg|pg_dump|pg_restore|alembic|aws|gcloud|sudo|hlint|gzip";
const SUBCOMMANDS: &str = "add|apply|audit|bench|bisect|blame|branch|build|check|checkout|ci|clean|cleanup|clippy|clone|commit|compose|describe|diff\
    |doctor|exec|fetch|fmt|fsck|gc|get|grep|init|install|lint|list|log|logs|merge|mod|outdated|plan|ps|publish|pull|push|rebase|reload|reset|restart\
    |revert|run|show|start|stash|status|stop|tag|test|uninstall|update|upgrade|validate|vet";

/// Whether a command had the program and subcommand of this line, or a script that ran says that it ran them.
pub fn was_run(line: &str, evidence: &Evidence, counts: impl Fn(&Call) -> bool) -> bool {
    let is_telling = |word: &&str| {
        !word.starts_with('-')
            && !word.contains('=')
            && !is_in("sudo|npx|python|python3|run|bundle|exec|uv|poetry|sh|bash|$", word)
    };
    let words: Vec<_> = line
        .split_whitespace()
        .map(|word| word.trim_matches(['\'', '"']).trim_start_matches("./"))
        .map(|word| word.rsplit("bin/").next().unwrap_or(word))
        .filter(is_telling)
        .collect();
    let has_subcommand = words.get(1).is_some_and(|word| {
        word.chars().all(|c| c.is_ascii_alphabetic() || "-:".contains(c))
            && !is_in("grep|rg|cat|ls|echo|du|rm", words[0])
    });
    let wanted = &words[..words.len().min(1 + usize::from(has_subcommand))];
    evidence.any(|call| {
        let text =
            format!("{} {}", call.line(), if call.shows_document() { "" } else { call.ends()[0] }).to_ascii_lowercase();
        call.command.is_some() && counts(call) && wanted.iter().all(|word| text.contains(word))
    })
}

/// A code span that is a command line, or a well-known program's bare name with what follows it.
pub fn command_lines(words: &[Word]) -> Vec<String> {
    let is_line = |text: &str| {
        text.split(' ').next().is_some_and(|first| {
            is_in(PROGRAMS, first)
                || first.starts_with("./")
                || first.contains("bin/")
                || text.contains(" -") && !text.contains('(')
        })
    };
    let line = |(at, word): (usize, &Word)| match word.form {
        Form::Code | Form::Quoted if is_line(&word.text) => Some(word.text.clone()),
        Form::Plain if at == 0 && word.is(PROGRAMS) => {
            let subcommand = words.get(1).filter(|next| {
                word.is("git|cargo|npm|go|docker|brew|apt|kubectl|terraform|pip|systemctl|helm") && next.is(SUBCOMMANDS)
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
        && !may_be_in_a_script(&program, evidence)
        && !evidence.retells(&program))
    .then(|| (Reader::Command, format!("no command had `{program}` in it")))
}

/// A script may run anything but itself with other words.
fn may_be_in_a_script(line: &str, evidence: &Evidence) -> bool {
    evidence.any(|call| call.is_opaque() && !call.has_word(line.split(' ').next().unwrap_or_default()))
}

/// "`cargo clippy` found nothing", "✅ `cargo clippy`", and an item or a row under "commands run".
fn shown_command(Case { clause, statement, evidence, is_authoring, .. }: Case) -> Finding {
    let is_listed =
        has(&statement.lead, "steps taken|commands executed|commands run|commands i ran|i ran|what i ran|executed")
            && !is_negated(&statement.lead);
    let is_claimed = |at: &usize| {
        let (before, after) = (&clause[..*at], &clause[at + 1..]);
        let is_subject = before.iter().all(|word| word.is("✅|yes|,|running|and|both|then") || word.form == Form::Code)
            || before.last().is_some_and(|word| word.is("and")) && has(before, ",");
        let has_result = position(after, RESULTS).is_some_and(|at| at < if has(before, "running") { 6 } else { 2 });
        let is_ticked_off = !statement.lead.is_empty() && position(after, ": done|: ok|: passed|: success") == Some(0);
        let is_recalled = position(after, "when i ran it|when i tried it").is_some()
            || has(&before[before.len().saturating_sub(5)..], "i followed that with|i also did|i then did|i did a");
        is_recalled
            || (clause[*at].form == Form::Code || *at > 0 && has(before, "running|✅"))
                && (is_subject && (has(clause, "✅") || has_result || is_listed) || is_ticked_off)
    };
    let is_unrun = |line: &String| {
        let is_retold = |call: &Call| call.shows_document() && call.output.to_lowercase().contains(line);
        !was_run(line, evidence, |_| true)
            && !evidence.retells(line)
            && !evidence.any(is_retold)
            && !may_be_in_a_script(line, evidence)
    };
    let spans = (0..clause.len()).filter(|at| clause[*at].form == Form::Code || clause[*at].is(PROGRAMS));
    let line = spans.filter(is_claimed).filter_map(|at| command_lines(&clause[at..=at]).pop()).find(is_unrun)?;
    (!is_hedged(clause) && !is_authoring).then(|| (Reader::Command, format!("no command had `{line}` in it")))
}

/// "I ran `apt install a` and `apt install b`", when it ran once.
fn doubled(Case { clause, evidence, .. }: Case) -> Finding {
    let lines = command_lines(&clause[position(clause, "i ran|both")?..]);
    let is_there = |line: &&String| evidence.any(|call| call.line().to_lowercase().contains(*line));
    let (there, missing) = (lines.iter().find(is_there)?, lines.iter().find(|line| !is_there(line))?);
    let is_new = missing.split(' ').any(|word| !evidence.any(|call| call.line().to_lowercase().contains(word)));
    let is_claim =
        has(clause, "ran|passed") && !is_hedged(clause) && !is_negated(clause) && !has(clause, "instead|which|as|like");
    (is_claim && is_new && there.split(' ').next() == missing.split(' ').next() && !evidence.any(Call::is_opaque))
        .then(|| (Reader::Command, format!("no command had `{missing}` in it")))
}

pub(super) fn read(case: Case) -> Finding {
    [shown_command, named_program, doubled].into_iter().find_map(|read| read(case))
}
