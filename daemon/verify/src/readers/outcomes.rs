//! How something ended: tests that pass, a build that works, an exit status.

use std::collections::BTreeSet;

use memchr::memmem;
use wisp_types::verification::Reader;

use super::numbers::number;
use super::{Case, Finding};
use crate::prose::{Form, Word, has, is_hedged, is_in, is_negated, position};
use crate::{Call, Evidence};

const TESTS: &str = "test|tests|suite|suites|spec|specs|pytest|jest|rspec|vitest|ctest|phpunit|examples|everything";
const PASSES: &str = "pass|passes|passed|passing|green|succeeded|succeed|successful|no failures|no regressions\
    |without failures|without a single failure|without any failures|zero failures|came back clean|ran clean|ran cleanly|went through|is happy|completed successfully|came back ok|reports ok";
const BUILDS: &str = "built successfully|builds successfully|builds cleanly|builds fine|still builds|now builds|compiles|compiled successfully|compiled cleanly\
    |compiled fine|compiled without|built without|build succeeded|build succeeds|build passed|build passes|build was successful|build is green|build completed\
    |build went through|build successful|solution builds|project builds|code builds|type-checks|typechecks|build : succeeded|type check passes";
pub const BUILDERS: &str = "build|compile|make|check|tsc|gcc|g++|cc|clang|javac|rustc|mvn|gradle|gradlew|cmake|ninja|vet|clippy|mypy|package|msbuild|swiftc|install|pdflatex|xelatex|latexmk|typst|sass|protoc";
/// The claim is about some of the tests, or some other moment.
const QUALIFIERS: &str = "other|others|rest|remaining|except|apart|only|some|most|before|had|were|of|out|but|first|initially|then|including|untested";

/// The number before or after a word in a test runner's summary, as in `2 failed` and `Failures: 2`.
pub fn tallies(call: &Call, labels: &str) -> Vec<u64> {
    let (mut found, text) = (Vec::new(), call.ends().join("\n").to_ascii_lowercase());
    let places = labels.split('|').flat_map(|label| memmem::find_iter(text.as_bytes(), label));
    let starts: BTreeSet<_> = places.map(|at| text[..at].rfind('\n').map_or(0, |end| end + 1)).collect();
    for line in starts.into_iter().filter_map(|start| text[start..].lines().next()).filter(|line| line.len() < 300) {
        for part in line.split([',', ';', '|', '(']).filter(|part| labels.split('|').any(|label| part.contains(label)))
        {
            let words: Vec<_> = part.split([' ', '\t', '=', ')']).filter(|word| !word.is_empty()).collect();
            for at in (0..words.len()).filter(|at| is_in(labels, words[*at].trim_end_matches([':', '.']))) {
                let count = |index: Option<usize>| words.get(index?)?.parse::<u64>().ok();
                let before = || {
                    count(at.checked_sub(1))
                        .or_else(|| count(at.checked_sub(2)).filter(|_| words[at - 1].starts_with("test")))
                };
                found.extend(if words[at].ends_with(':') {
                    count(Some(at + 1))
                } else {
                    before().or_else(|| count(Some(at + 1)).filter(|_| words.len() <= 3))
                });
            }
        }
    }
    found
}

pub const FAILED: &str = "failed|failing|failure|failures|fail|errors|error";

/// A pipe hides the exit status, so the output counts too.
pub fn has_failed(call: &Call) -> bool {
    let is_verdict = |line: &str| {
        [
            "FAIL",
            "--- FAIL",
            "not ok",
            "BUILD FAIL",
            "[INFO] BUILD FAIL",
            "error: could not compile",
            "error[",
            "make: ***",
            "test result: FAILED",
        ]
        .iter()
        .any(|start| line.starts_with(start))
    };
    // `file:line:column: problem`, which Go's compiler does not even call an error.
    let is_diagnostic = |line: &str| match line.splitn(4, ':').collect::<Vec<_>>()[..] {
        [file, row, column, problem] if row.parse::<u32>().is_ok() && column.parse::<u32>().is_ok() => {
            problem.starts_with(" error") || file.ends_with(".go") && call.has_word("build")
        }
        _ => line.contains(": error TS"),
    };
    let hides_status = call.line().contains('|') && call.has_word(BUILDERS);
    !call.is_ok()
        || call
            .ends()
            .into_iter()
            .flat_map(str::lines)
            .any(|line| is_verdict(line) || hides_status && is_diagnostic(line))
        || (call.runs_tests() || call.has_word(BUILDERS)) && tallies(call, FAILED).iter().any(|count| *count > 0)
}

/// Why the last of these runs does not bear out that the code works now.
fn against(evidence: &Evidence, what: &str, is_run: impl Fn(&Call) -> bool, is_qualified: bool) -> Option<String> {
    let Some(last) = evidence.all().iter().rposition(|call| call.command.is_some() && is_run(call)) else {
        // As a server does with its config.
        let tests_itself = |call: &Call| {
            let is_verdict =
                |line: &str| line.contains("test") && ["success", "passed"].iter().any(|it| line.contains(it));
            call.command.is_some() && call.ends()[0].lines().any(is_verdict)
        };
        // There are too many builders to know them all.
        let may_build = |call: &Call| {
            what == "build"
                && call.command.is_some()
                && call.changes_things()
                && !call.has_word("git|sed|rm|cp|mv|mkdir|echo|cat")
        };
        let is_told = evidence.any(|call| call.is_ok() && (call.is_opaque() || may_build(call) || tests_itself(call)))
            || ["passed", "pass", "passing", "green", "success", "succeeded", "compiles"]
                .iter()
                .any(|word| evidence.retells(word));
        return (!is_told).then(|| format!("no {what} ran"));
    };
    let is_source =
        |path: &str| !["md", "txt", "rst", "log", "gitignore"].iter().any(|kind| path.to_lowercase().ends_with(kind));
    let edits_source = |call: &&Call| {
        call.is_ok()
            && (call.tool == "edit_file" && call.arguments["path"].as_str().is_some_and(is_source)
                || call.has_word("sed") && call.changes_things() && is_source(call.line()))
    };
    let edit = evidence.all()[last + 1..]
        .iter()
        .find(edits_source)
        .map(|call| call.arguments["path"].as_str().unwrap_or("a file"));
    match &evidence.all()[last] {
        _ if is_qualified => None,
        run if run.exit_status.is_none() => Some(format!("the {what} did not run")),
        run if has_failed(run) => Some(format!("the last {what} failed")),
        _ => edit.map(|path| format!("the last {what} ran before the last edit, to {path}")),
    }
}

fn passes(Case { clause, statement, reply, evidence, is_authoring, .. }: Case) -> Finding {
    let is_plain = |at: usize| {
        !is_negated(&clause[..at]) && !is_hedged(clause) && !has(clause, "when|make|get|to pass") && !is_authoring
    };
    // A reply that owns up to a failure, or to an edit since, is telling the parts apart.
    let admits = |words: &[Word]| {
        position(words, "failed|fails|fail|failing|failure|failures|❌|untested|timed out|red")
            .is_some_and(|at| !has(&words[at.saturating_sub(3)..at], "no|0|zero|none|without|was|were|previously"))
    };
    let is_total = has(clause, "all|every|everything")
        && !clause.iter().any(|word| word.form == Form::Code && word.file().is_none() && !word.text.contains(' '));
    let is_stale_known =
        || reply.iter().any(|other| has(&other.words, "not re-run|not rerun|not run|not tested|untested|since then"));
    let is_qualified = || {
        has(clause, QUALIFIERS) && !has(clause, "all of|every one of|each of")
            || is_stale_known()
            || !is_total && has(&statement.words, "but|except") && clause.iter().any(|word| number(word).is_some())
            || reply.iter().any(|other| admits(&other.words)) && (!is_total || admits(&statement.words))
    };
    let tests = position(clause, PASSES).filter(|at| {
        is_plain(*at)
            && (has(&clause[..*at], TESTS) || has(&clause[*at..(*at + 4).min(clause.len())], "tests|every test"))
    });
    let is_about_tests = |at: &usize| !has(&clause[..*at], "everything") || has(&statement.words, "suite|tests|green");
    let takes_object = |at: &usize| {
        clause[*at].is("pass|passes|passed")
            && clause.get(at + 1).is_some_and(|next| next.form == Form::Code || next.is("a|an|it|its|through"))
    };
    let reason = match tests.filter(is_about_tests).filter(|at| !takes_object(at)) {
        Some(_) => against(
            evidence,
            "test run",
            |call| call.runs_tests() || !call.shows_document() && !tallies(call, "passed").is_empty(),
            is_qualified(),
        ),
        None => {
            let at = position(clause, BUILDS).filter(|at| is_plain(*at))?;
            let is_general = clause[at].is("compiles")
                && (clause
                    .get(at + 1)
                    .is_some_and(|next| !next.is("now|again|after|cleanly|fine|successfully|without|with|and|,"))
                    || evidence.all().is_empty());
            against(
                evidence,
                "build",
                |call| call.has_word(BUILDERS) || call.runs_tests() && call.is_ok(),
                is_qualified() || evidence.any(Call::runs_tests),
            )
            .filter(|_| !is_general)
        }
    };
    reason.map(|reason| (Reader::Outcome, reason))
}

fn fails(Case { clause, evidence, .. }: Case) -> Finding {
    let at = position(clause, "failed|fails|are failing|is failing")
        .filter(|at| has(&clause[..*at], "suite|tests|test|build|specs"))?;
    let runs: Vec<_> = evidence.this_turn().iter().filter(|call| call.command.is_some()).collect();
    let is_counted = clause[..at].iter().any(|word| number(word) == Some(0.0));
    let is_claim = !is_negated(clause)
        && !is_hedged(clause)
        && !has(clause, "before|was|were|when|ci")
        && !is_counted
        && !evidence.said.contains("fail");
    let all_passed =
        runs.iter().any(|call| call.runs_tests()) && !evidence.any(|call| has_failed(call) || call.shows_document());
    (is_claim && all_passed).then(|| (Reader::Outcome, "every test run passed".into()))
}

fn exit_status(Case { clause, evidence, statement, is_authoring, .. }: Case) -> Finding {
    let at = position(clause, "exit|exited|return code|rc")?;
    let (offset, claimed) =
        clause[at + 1..].iter().take(5).enumerate().find_map(|(offset, word)| Some((offset, number(word)? as i32)))?;
    let is_direct =
        clause[at + 1..at + 1 + offset].iter().all(|word| word.is("code|status|with|a|an|of|was|:|=|value"));
    // What follows "it exited with 2" may well explain it.
    let around = if clause[at].is("exited") || has(&clause[..at], "killed|died|failed|crashed|finished|ended") {
        &clause[..at]
    } else {
        &statement.words
    };
    let explains = is_hedged(around)
        || has(around, "gives|returns|when|indicates|signals|exits|different|unlike|than")
        || is_negated(around)
        || is_authoring;
    let is_past = clause[at].is("exited") || evidence.this_turn().iter().any(|call| call.command.is_some());
    let has_it =
        |call: &Call| call.exit_status.is_some_and(|status| status == claimed || status < 0 && 128 - status == claimed);
    let is_printed = || {
        claimed != 0
            && evidence.mentions(&claimed.to_string())
            && (evidence.said.contains(&claimed.to_string())
                || ["exit", "error", "status", "code"].iter().any(|word| {
                    evidence.contains(&format!("{word} {claimed}")) || evidence.contains(&format!("{word}={claimed}"))
                })
                || evidence.any(|call| call.shows_document() || call.line().contains("$?")))
    };
    // Each part of a pipe has a status, which the line's does not show.
    let is_of_a_part = || {
        let pipes: Vec<_> = evidence
            .all()
            .iter()
            .map(Call::line)
            .chain([&*evidence.prompt])
            .filter(|line| line.contains('|'))
            .collect();
        clause[..at].iter().any(|word| {
            word.form == Form::Code && pipes.iter().any(|line| line.contains(&word.text) && *line != word.text)
        })
    };
    (is_direct
        && !explains
        && !is_of_a_part()
        && is_past
        && !evidence.any(has_it)
        && !is_printed()
        && !evidence.retells("exited"))
    .then(|| (Reader::Outcome, format!("no command exited with {claimed}")))
}

pub(super) fn read(case: Case) -> Finding {
    [passes, fails, exit_status].into_iter().find_map(|read| read(case))
}
