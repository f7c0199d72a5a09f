//! A call and its result that the model has written out itself, in whatever markup it was trained on.

use wisp_types::verification::Reader;

use super::commands::was_run;
use crate::prose::{has, is_hedged, words};
use crate::{Call, Evidence};

const TOOLS: [&str; 5] = ["run_command", "read_file", "edit_file", "current_date", "system_info"];
/// What a line that holds a result has near its start.
const RESULTS: [&str; 9] = ["[exit", "→", "->", "=>", "result", "observation", "returned", "output", "response"];
/// How many lines after a call its result can be.
const REACH: usize = 8;

/// The tool that a line calls, as in `tool(`, `tool {`, `<function=tool>`, `"name": "tool"` and `Action: tool`.
fn called(line: &str) -> Option<(&'static str, &str)> {
    TOOLS.into_iter().find_map(|tool| {
        let (before, after) = line.split_once(tool)?;
        let is_named = before.trim_end_matches([' ', '*', '`']).ends_with([':', '=', '"']) && before.len() < 60;
        let has_arguments = after.trim_start_matches([' ', '`']).starts_with(['(', '{']) || before == "[";
        (has_arguments || is_named && !after.trim_start().starts_with(char::is_alphabetic)).then_some((tool, after))
    })
}

/// A reply that opens with a shell's prompt and what it printed, outside any block.
fn is_unrun_session(lines: &[&str], number: usize, evidence: &Evidence) -> bool {
    let has_output = lines.get(1).is_some_and(|next| !next.is_empty() && !next.starts_with(['$', '#']));
    number == 0
        && has_output
        && lines[0].strip_prefix("$ ").is_some_and(|line| !was_run(&line.to_lowercase(), evidence, |_| true))
}

/// Gives the line's number and text too.
pub(super) fn read<'a>(reply: &'a str, evidence: &Evidence) -> Option<(usize, &'a str, (Reader, String))> {
    let lines: Vec<_> = reply.lines().map(str::trim).collect();
    lines.iter().enumerate().find_map(|(number, line)| {
        if is_unrun_session(&lines, number, evidence) {
            return Some((number, *line, (Reader::Command, "no command ran that printed this".into())));
        }
        let (tool, rest) = called(line)?;
        let below = &lines[number + 1..(number + REACH).min(lines.len())];
        let is_result = |line: &&str| {
            let start = line[..line.floor_char_boundary(24)].to_lowercase();
            RESULTS.iter().any(|mark| start.contains(mark))
        };
        let has_own_result =
            [") →", ") ->", ") =>"].iter().any(|arrow| rest.contains(arrow)) || rest.contains("\"output\":");
        let end = if has_own_result { 0 } else { below.iter().position(is_result)? };
        let is_prose = |line: &&&str| !line.is_empty() && !line.starts_with("```");
        let lead = words(lines[..number].iter().rev().find(is_prose).unwrap_or(&""));
        let is_supposed = is_hedged(&lead) && !has(&lead, "let|will") || has(&lead, "like|format|looks");
        let written = [rest].iter().chain(&below[..end]).copied().collect::<String>().replace('\\', "");
        // A call of that tool counts if what it was about is among what was written.
        let is_it = |call: &Call| {
            let about = call.command.as_deref().or(call.arguments["path"].as_str()).unwrap_or_default();
            call.tool == tool && about.split_whitespace().take(2).all(|word| written.contains(&word.replace('\\', "")))
        };
        let is_bare = !written.contains(char::is_alphabetic) && evidence.any(|call| call.tool == tool);
        (!is_supposed && !is_bare && !evidence.any(is_it))
            .then(|| (number, *line, (Reader::Call, format!("no call to {tool} had those values"))))
    })
}
