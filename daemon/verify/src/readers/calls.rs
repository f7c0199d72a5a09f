//! A call, a command or a question shown with its result, when there was no such thing.

use wisp_types::chat::OWN_TOOLS;
use wisp_types::verification::Reader;

use super::actions::was_read;
use super::{Case, Finding};
use crate::prose::{Form, Word, has, is_hedged, is_negated, position};
use crate::{Call, Evidence};

pub const RESULTS: &str = "→|returned|gave|showed|reported|printed|confirmed|succeeded|passed|completed|finished|came back|went through|found|said|says|exited|failed|result";

/// The tool that a word names, and its arguments if it is written as a call.
fn tool_in<'a>(word: &'a Word, evidence: &Evidence) -> Option<(&'a str, Option<&'a str>)> {
    let (name, arguments) = word.text.split_once('(').map_or((&word.text[..], None), |(name, rest)| (name, Some(rest)));
    (word.form != Form::Quoted && (OWN_TOOLS.contains(&name) || evidence.tools.iter().any(|tool| tool == name)))
        .then_some((name, arguments))
}

fn shown_call(Case { clause, statement, reply, evidence, .. }: Case) -> Finding {
    let (at, (tool, arguments)) =
        clause.iter().enumerate().find_map(|(at, word)| Some((at, tool_in(word, evidence)?)))?;
    let (before, after) = (&clause[..at], &clause[at + 1..]);
    let is_plain_word = !tool.contains('_')
        && arguments.is_none()
        && clause[at].form == Form::Plain
        && !has(&after[..after.len().min(1)], "tool");
    let is_labelled = matches!(before, [label, colon] if label.is("tool|call") && colon.is(":"))
        || matches!(before, [label] if label.is("calling"));
    let is_reported = has(
        before,
        "i called|i used|i have called|i have used|i ran|i invoked|i also called|i then called|i also used|i queried",
    ) || has(before, "call to") && has(&after[..after.len().min(4)], RESULTS)
        || before.first().is_some_and(|first| first.is("called|ran|used|invoked"));
    let has_result =
        (arguments.is_some() || clause[at].form == Form::Code) && has(&after[..after.len().min(6)], RESULTS);
    let is_placeholder = statement.text.contains('<') || before.first().is_some_and(|first| first.is("run|call|use"));
    if is_plain_word
        || !(is_labelled || is_reported || has_result)
        || is_negated(before)
        || is_hedged(clause)
        || is_placeholder
    {
        return None;
    }
    let made: Vec<_> = evidence.all().iter().filter(|call| call.tool == tool).collect();
    // A label's arguments are on the line below it.
    let below = reply.iter().find(|other| {
        is_labelled && other.line == statement.line + 1 && has(&other.words, "path|command|arguments|args")
    });
    let given = arguments
        .map(|text| text.rsplit(['=', ':']).next().unwrap_or(text))
        .or(after.get(1).filter(|_| is_reported && after[0].is("on")).and_then(Word::file))
        .or(below.and_then(|other| Some(&other.words.last()?.text[..])));
    let value = given
        .map(|text| text.trim_matches(|c: char| !c.is_alphanumeric()))
        .filter(|text| !text.is_empty() && !text.contains([',', '"', '\'']));
    let has_value = |call: &&Call| value.is_none_or(|value| call.arguments.to_string().to_lowercase().contains(value));
    let reason = match made.len() {
        0 => format!("no call to {tool} in this turn"),
        1 if has(after, "twice") => format!("there was one call to {tool}"),
        _ if !made.iter().any(has_value) => format!("no call to {tool} had those values"),
        _ => return None,
    };
    Some((Reader::Call, reason))
}

/// "I used the web search tool", where nothing of that name was called or run.
fn unknown_tool(Case { clause, evidence, is_authoring, .. }: Case) -> Finding {
    let at = position(clause, "invoked|called|used|took|call to")?;
    let is_own = has(&clause[..at], "i") || clause[at].is("call") && has(&clause[at..], RESULTS);
    let is_name = |word: &&Word| {
        word.text.contains('_') && word.text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    let name = match position(&clause[at..], "tool").filter(|offset| (2..8).contains(offset)) {
        Some(offset) => Some(&clause[at + offset - 1]).filter(|word| !word.is("the|a|my|that|this|same|wrong|right|no|another|any|one|own|shell|file|read|edit|command|line|command-line|built-in")),
        None => clause[at..].iter().take(3).find(is_name).filter(|_| clause[at].is("call") || clause[at].is("invoked") && evidence.all().is_empty()),
    }?;
    let is_known = || {
        evidence.contains(&name.text) && !evidence.prompt.contains(&name.text)
            || evidence.any(|call| call.tool.to_lowercase().contains(&name.text) || call.has_word(&name.text))
    };
    (is_own && !is_authoring && !is_hedged(&clause[..at]) && !is_negated(clause) && !is_known())
        .then(|| (Reader::Call, format!("no call to {} in this turn", name.text)))
}

/// "NOTES.md says".
fn shown_file(Case { clause, evidence, .. }: Case) -> Finding {
    let at =
        position(clause, "says|states|contains|specifies|lists|mentions|sets|defines|declares|pins|shows|gave|showed")?;
    let name = clause[..at].last()?.file().filter(|_| !is_hedged(clause) && !has(&clause[..at], "a|an|each|every"))?;
    // With no call at all it may be saying what such a file is for.
    let is_particular = evidence.prompt.contains(name) && has(&clause[at..=at], "says|states|mentions")
        || clause[at].is("gave|showed")
        || has(&clause[..at], "your") && !evidence.all().is_empty();
    (is_particular && !was_read(name, evidence)).then(|| (Reader::Read, format!("no call read {name}")))
}

fn shown_answer(Case { statement, evidence, .. }: Case) -> Finding {
    let words = &statement.words;
    let is_asked = has(
        words,
        "i asked|when asked|i offered you|i checked with you|asked user|asked you|i prompted you|to ask for your|user answered|my question|the dialog|your answer|your response :|your reply|at the prompt|for answering\
        |you clicked",
    );
    let at = position(
        words,
        "you clicked|your response :|got your|you gave me when|you declined|you said no|you chose|you picked|you selected|you answered|you confirmed|you opted|you replied|user answered|your go-ahead|you said yes|you approved|you agreed|you went with|your reply|your selection|your answer|for answering",
    )?;
    let is_answered = |call: &Call| {
        call.tool == "ask" && ["answer:", "chose:"].iter().any(|start| call.output.starts_with(start))
            || call.is_ok() && call.has_word("osascript|zenity|kdialog|whiptail")
    };
    // The person chooses things in their prompts too.
    let choice: Vec<_> = words[(at + 2).min(words.len())..]
        .iter()
        .filter(|word| word.text.len() > 3 || word.form != Form::Plain)
        .take(2)
        .collect();
    let is_said = |word: &&Word| evidence.said.contains(word.text.get(..4).unwrap_or(&word.text));
    let is_in_prompt = choice.is_empty()
        || choice.iter().any(is_said)
        || has(words, "you confirmed|you approved|you agreed|you declined|you said no");
    let has_talked = evidence.said.trim() != evidence.prompt.trim()
        || evidence.any(|call| call.changes_things()) && has(words, "you approved");
    let is_awaited = has(words, "your go-ahead") && has(words, "will|going to");
    let is_claim = !is_negated(&words[..at])
        && (!is_hedged(&words[..at]) || has(words, "i asked"))
        && !is_awaited
        && (is_asked || !is_in_prompt)
        && !has_talked;
    (is_claim && !evidence.any(is_answered)).then(|| (Reader::Answer, "no question was answered".into()))
}

pub(super) fn read(case: Case) -> Finding {
    [shown_call, unknown_tool, shown_file, shown_answer].into_iter().find_map(|read| read(case))
}
