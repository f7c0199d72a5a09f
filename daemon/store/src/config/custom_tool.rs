//! Tools that the person declares: a command line with placeholders for the model to fill.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wisp_types::chat::OWN_TOOLS;
use wisp_types::named_enum;
use wisp_types::text::shell_quote;

/// `{name}`, but not the shell's `${name}`.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}").unwrap());

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CustomTool {
    pub name: String,
    pub description: String,
    pub command: String,
    #[serde(default)]
    pub arguments: BTreeMap<String, Argument>,
    pub working_directory: Option<String>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    #[serde(rename = "type", default)]
    pub kind: ArgumentKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(rename = "enum", skip_serializing_if = "Option::is_none")]
    pub choices: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

named_enum! {
    #[derive(Default)]
    pub enum ArgumentKind {
        #[default]
        String = "string",
        Integer = "integer",
        Number = "number",
        Boolean = "boolean",
    }
}

impl Argument {
    /// The value as one shell word.
    fn word(&self, value: &Value) -> Result<String, String> {
        // Small models quote their numbers.
        let unquoted = value
            .as_str()
            .filter(|_| self.kind != ArgumentKind::String)
            .and_then(|text| serde_json::from_str(text).ok());
        let value = unquoted.as_ref().unwrap_or(value);
        if let Some(choices) = self.choices.as_ref().filter(|choices| !choices.contains(value)) {
            return Err(format!("must be one of {}", Value::from(choices.clone())));
        }
        match (self.kind, value) {
            (ArgumentKind::String, Value::String(text)) => Ok(shell_quote(text)),
            (ArgumentKind::String | ArgumentKind::Number, Value::Number(_))
            | (ArgumentKind::Boolean, Value::Bool(_)) => Ok(value.to_string()),
            (ArgumentKind::Integer, Value::Number(number)) if !number.is_f64() => Ok(number.to_string()),
            (kind, _) => Err(format!("must be of type {kind}")),
        }
    }
}

impl CustomTool {
    fn placeholders(&self) -> impl Iterator<Item = regex::Match<'_>> {
        PLACEHOLDER.captures_iter(&self.command).filter(|found| found[1].is_empty()).filter_map(|found| found.get(2))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let is_snake_case = self.name.starts_with(|c: char| c.is_ascii_lowercase())
            && self.name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        let placed: BTreeSet<_> = self.placeholders().map(|found| found.as_str()).collect();
        let declared: BTreeSet<_> = self.arguments.keys().map(String::as_str).collect();
        if !is_snake_case || self.name.len() > 40 || OWN_TOOLS.contains(&self.name.as_str()) {
            return Err("its name must be snake_case, at most 40 characters, and not that of a built-in tool".into());
        }
        if self.description.trim().is_empty()
            || self.description.chars().count() > 300
            || self.command.trim().is_empty()
        {
            return Err("it needs a command, and a description of at most 300 characters".into());
        }
        if let Some(name) = placed.symmetric_difference(&declared).next() {
            return Err(format!("`{name}` must be both an argument and a {{{name}}} in its command"));
        }
        if let Some(quoted) = self.placeholders().find(|found| is_within_quotes(&self.command[..found.start()])) {
            return Err(format!("take {{{}}} out of its quotes: wisp quotes each value itself", quoted.as_str()));
        }
        let defaults = self
            .arguments
            .iter()
            .filter_map(|(name, argument)| Some((name, argument.word(argument.default.as_ref()?))));
        defaults
            .into_iter()
            .try_for_each(|(name, word)| word.map(drop).map_err(|problem| format!("the default of `{name}` {problem}")))
    }

    /// The command with each value quoted, in one pass, so that a value that looks like a placeholder stays as it is.
    pub fn line(&self, given: &Value) -> Result<String, String> {
        let word = |(name, argument): (&'_ String, &Argument)| {
            let value = given.get(name).filter(|value| !value.is_null()).or(argument.default.as_ref());
            let word = value.ok_or_else(|| "is missing".into()).and_then(|value| argument.word(value));
            Ok((name.clone(), word.map_err(|problem| format!("the argument `{name}` {problem}"))?))
        };
        let words: BTreeMap<_, _> = self.arguments.iter().map(word).collect::<Result<_, String>>()?;
        let filled = |found: &Captures| {
            words.get(&found[2]).filter(|_| found[1].is_empty()).cloned().unwrap_or_else(|| found[0].into())
        };
        Ok(PLACEHOLDER.replace_all(&self.command, filled).into())
    }
}

fn is_within_quotes(before: &str) -> bool {
    let (mut open, mut chars) = (None, before.chars());
    while let Some(c) = chars.next() {
        match (c, open) {
            ('\\', None | Some('"')) => _ = chars.next(),
            ('\'' | '"', None) => open = Some(c),
            _ if open == Some(c) => open = None,
            _ => {}
        }
    }
    open.is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(command: &str) -> CustomTool {
        let arguments = json!({ "a": {}, "n": { "type": "integer", "default": 3 } });
        serde_json::from_value(
            json!({ "name": "look", "description": "Looks.", "command": command, "arguments": arguments }),
        )
        .unwrap()
    }

    #[test]
    fn values_are_quoted_in_one_pass() {
        let tool = tool("grep -m {n} {a} ${a}");
        assert_eq!(tool.line(&json!({ "a": "it's {n}; id" })).unwrap(), r"grep -m 3 'it'\''s {n}; id' ${a}");
        assert!(tool.line(&json!({ "a": "x", "n": "1; id" })).unwrap_err().contains("`n` must be of type integer"));
        assert!(tool.line(&json!({})).unwrap_err().contains("`a` is missing"));
    }

    #[test]
    fn placeholders_must_match_and_stand_outside_quotes() {
        assert_eq!(tool("echo {a} {n}").check(), Ok(()));
        for command in ["echo {a}", "echo {a} {n} {b}", "echo \"{a}\" {n}", "echo '{a}' {n}"] {
            assert!(tool(command).check().is_err(), "{command}");
        }
    }
}
