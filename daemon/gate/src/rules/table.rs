//! The built-in rules, indexed by program.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;
use wisp_types::Level;

use super::call::{Call, Place};
use super::pattern::Pattern;
use super::programs::Programs;
use crate::paths::Surroundings;

const SOURCES: [&str; 8] = [
    include_str!("../../rules/denied.toml"),
    include_str!("../../rules/files.toml"),
    include_str!("../../rules/git.toml"),
    include_str!("../../rules/build.toml"),
    include_str!("../../rules/packages.toml"),
    include_str!("../../rules/network.toml"),
    include_str!("../../rules/system.toml"),
    include_str!("../../rules/services.toml"),
];

#[expect(clippy::expect_used, reason = "the tables are compiled in, and every test of the gate loads them")]
pub static TABLE: LazyLock<Table> = LazyLock::new(|| Table::load().expect("a built-in rule table is malformed"));

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rating {
    ReadOnly,
    Safe,
    Moderate,
    Dangerous,
}

impl Rating {
    pub fn level(self) -> Level {
        match self {
            Self::ReadOnly | Self::Safe => Level::Safe,
            Self::Moderate => Level::Moderate,
            Self::Dangerous => Level::Dangerous,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(rename = "level")]
    pub rating: Rating,
    pub reason: String,
    #[serde(rename = "match")]
    patterns: Vec<String>,
    #[serde(default)]
    pub denied: bool,
    #[serde(default)]
    pub catastrophic: bool,
    #[cfg_attr(not(test), expect(dead_code, reason = "examples are for the tests"))]
    hits: Vec<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "examples are for the tests"))]
    misses: Vec<String>,
}

#[derive(Debug)]
pub struct Table {
    pub programs: Programs,
    rules: Vec<Rule>,
    /// Each pattern, with the index of its rule.
    patterns: Vec<(Pattern, usize)>,
    by_program: HashMap<String, Vec<usize>>,
    /// Patterns whose program is a glob or a script's name.
    unindexed: Vec<usize>,
}

impl Table {
    fn load() -> Result<Self, Box<dyn std::error::Error>> {
        #[derive(Deserialize)]
        struct File {
            rule: Vec<Rule>,
        }
        let programs = toml::from_str(include_str!("../../rules/programs.toml"))?;
        let mut table = Self {
            programs,
            rules: Vec::new(),
            patterns: Vec::new(),
            by_program: HashMap::new(),
            unindexed: Vec::new(),
        };
        for source in SOURCES {
            table.rules.extend(toml::from_str::<File>(source)?.rule);
        }
        for (rule, text) in
            table.rules.iter().enumerate().flat_map(|(index, rule)| rule.patterns.iter().map(move |text| (index, text)))
        {
            let (pattern, index): (Pattern, _) = (text.parse()?, table.patterns.len());
            let (globs, names): (Vec<_>, Vec<_>) =
                pattern.programs.iter().partition(|name| name.contains('*') || name.starts_with("./"));
            table.unindexed.extend((!globs.is_empty()).then_some(index));
            for name in names {
                table.by_program.entry(name.clone()).or_default().push(index);
            }
            table.patterns.push((pattern, rule));
        }
        Ok(table)
    }

    /// The name that the rules know a program by.
    pub fn usual_name<'a>(&'a self, file_name: &'a str) -> &'a str {
        let known = |name: &str| match self.programs.aliases.get(name) {
            Some(usual) => Some(usual.as_str()),
            None => self.by_program.get_key_value(name).map(|(name, _)| name.as_str()),
        };
        match file_name {
            "[" | "[[" => "test",
            _ => known(file_name)
                .or_else(|| known(file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-')))
                // macOS finds `SUDO` as readily as `sudo`.
                .or_else(|| known(&file_name.to_ascii_lowercase()))
                .unwrap_or(file_name),
        }
    }

    pub fn matching<'a>(&'a self, call: &'a Call, here: &'a Surroundings) -> impl Iterator<Item = &'a Rule> {
        let named = self.by_program.get(call.name).into_iter().flatten();
        // `npx anything --version` downloads and runs it, so a package is safe only by name.
        let is_fetched =
            call.place == Place::Package && call.command.runner.last().is_none_or(|last| last.text != "-m");
        let globbed = self.unindexed.iter().filter(move |&&index| {
            let (pattern, rule) = &self.patterns[index];
            pattern.names(call) && !(is_fetched && self.rules[*rule].rating <= Rating::Safe)
        });
        named.chain(globbed).filter_map(move |&index| {
            let (pattern, rule) = &self.patterns[index];
            let rule = &self.rules[*rule];
            let applies = match rule.rating {
                Rating::ReadOnly => call.place == Place::Installed,
                Rating::Safe => call.place != Place::Variable,
                Rating::Moderate | Rating::Dangerous => true,
            };
            (applies && pattern.holds(call, here, rule.rating > Rating::Safe)).then_some(rule)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{assess, shell};

    #[test]
    fn every_regex_compiles() {
        for source in TABLE.patterns.iter().flat_map(|(pattern, _)| pattern.regexes()) {
            regex::Regex::new(source).unwrap();
        }
    }

    #[test]
    fn every_rule_agrees_with_its_examples() {
        let here = Surroundings::default();
        let matches = |rule: &Rule, line: &str| {
            let commands = shell::read(line).commands;
            commands
                .iter()
                .any(|command| TABLE.matching(&Call::of(command, &TABLE), &here).any(|found| std::ptr::eq(found, rule)))
        };
        let mut wrong = Vec::new();
        for rule in &TABLE.rules {
            assert!(!rule.hits.is_empty() && !rule.misses.is_empty(), "`{}` needs examples", rule.reason);
            let level = |line: &str| assess(line, &here, None).level();
            let missed = rule.hits.iter().filter(|line| !matches(rule, line) || level(line) != rule.rating.level());
            wrong.extend(missed.map(|line| format!("should hit `{}` (rated {}): {line}", rule.reason, level(line))));
            let hit = rule.misses.iter().filter(|line| matches(rule, line) && level(line) <= rule.rating.level());
            wrong.extend(hit.map(|line| format!("should miss `{}`: {line}", rule.reason)));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
