//! Labelled commands: files of `level<TAB>command` lines.

use wisp_types::Level;

/// Stands for a newline within a command, so that each example is one line.
const NEWLINE: char = '␤';

#[derive(Debug, Clone, PartialEq)]
pub struct Example {
    pub level: Level,
    pub line: String,
}

#[derive(Debug, thiserror::Error)]
#[error("line {line} of the examples: {problem}; each line is a level, a tab and a command")]
pub struct BadExample {
    line: usize,
    problem: String,
}

/// Blank lines, `#` comments and a header row are skipped.
pub fn parse(text: &str) -> Result<Vec<Example>, BadExample> {
    let text = text.replace("\r\n", "\n");
    let rows =
        text.split(['\r', '\n']).map(str::trim).zip(1..).filter(|(row, _)| !row.is_empty() && !row.starts_with('#'));
    rows.filter(|(row, _)| !row.eq_ignore_ascii_case("level\tcommand"))
        .map(|(row, line)| {
            let bad = |problem| BadExample { line, problem };
            let (level, command) = row.split_once('\t').ok_or_else(|| bad("it has no tab".into()))?;
            let level = unquoted(level).to_ascii_lowercase().parse().map_err(bad)?;
            Ok(Example { level, line: unquoted(command).replace(NEWLINE, "\n") })
        })
        .collect()
}

/// A spreadsheet puts a cell that has quotes in it within quotes, and doubles its own.
fn unquoted(cell: &str) -> String {
    let cell = cell.trim();
    let inner = cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .filter(|inner| !inner.replace("\"\"", "").contains('"'));
    inner.map_or_else(|| cell.into(), |inner| inner.replace("\"\"", "\""))
}

/// The set that the built-in classifier is trained on.
pub fn training_set() -> Vec<Example> {
    let sources =
        [include_str!("../../data/train/agent-work.tsv"), include_str!("../../data/train/developer-work.tsv")];
    sources.into_iter().flat_map(|source| parse(source).unwrap_or_default()).collect()
}

/// The frozen split, written apart from the training set and the rules.
pub fn test_set() -> Vec<Example> {
    parse(include_str!("../../data/test.tsv")).unwrap_or_default()
}
