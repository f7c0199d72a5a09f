//! The pattern language of `rules/README.md`.

use std::sync::OnceLock;

use regex::Regex;

use super::call::{Call, Opt, Place};
use crate::paths::{self, Surroundings};
use crate::shell::Arg;

#[derive(Debug)]
pub struct Pattern {
    pub programs: Vec<String>,
    /// Each term, and whether it must hold rather than fail.
    terms: Vec<(Term, bool)>,
}

#[derive(Debug)]
enum Term {
    Operand(Vec<String>),
    End,
    Option(Vec<String>),
    Anywhere(Vec<String>),
    /// Compiled when first needed: most are never reached.
    Text(String, OnceLock<Option<Regex>>),
    Is(Property),
}

#[derive(Debug, Clone, Copy)]
enum Property {
    Local,
    Disposable,
    Unknown,
    Sweeping,
    Root,
    System,
    Startup,
}

/// Whether `text` fits `glob`, in which `*` is any text.
pub fn fits(glob: &str, text: &str) -> bool {
    let Some((head, tail)) = glob.split_once('*') else { return glob == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(last));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

impl std::str::FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let alternatives = |term: &str| term.split('|').map(String::from).collect();
        let mut words = text.split_ascii_whitespace();
        let programs = alternatives(words.next().ok_or("a pattern is empty")?);
        let terms = words.map(|word| {
            let (term, wanted) = word.strip_prefix('!').map_or((word, true), |term| (term, false));
            let regex = term.strip_prefix('/').and_then(|term| term.strip_suffix('/'));
            let term = match (term.split_at_checked(1), regex) {
                (_, Some(regex)) => Term::Text(regex.into(), OnceLock::new()),
                (Some(("$", "")), _) => Term::End,
                (Some(("-", rest)), _) if !rest.is_empty() => Term::Option(alternatives(term)),
                (Some(("~", rest)), _) => Term::Anywhere(alternatives(rest)),
                (Some(("@", name)), _) => {
                    Term::Is(Property::named(name).ok_or(format!("`{text}` has an unknown property"))?)
                }
                _ => Term::Operand(alternatives(term)),
            };
            Ok((term, wanted))
        });
        Ok(Self { programs, terms: terms.collect::<Result<_, String>>()? })
    }
}

impl Pattern {
    pub fn names(&self, call: &Call) -> bool {
        self.programs.iter().any(|program| match program.strip_prefix("./") {
            Some(script) => call.place == Place::Script && fits(script, call.command.program_file_name()),
            None => fits(program, call.name),
        })
    }

    /// Whether the terms hold. A pattern that `raises` the level takes abbreviated options, and any doubt, as a match.
    pub fn holds(&self, call: &Call, here: &Surroundings, raises: bool) -> bool {
        let mut operands = call.operands.as_slice();
        self.terms.iter().all(|(term, wanted)| {
            // Leaning towards the higher level: a raising pattern holds more easily, a lowering one less.
            let generous = raises == *wanted;
            let found = match term {
                Term::Operand(globs) => {
                    let found =
                        operands.first().is_some_and(|operand| globs.iter().any(|glob| fits(glob, &operand.text)));
                    if found && *wanted {
                        operands = &operands[1..];
                    }
                    found
                }
                Term::End => operands.is_empty(),
                Term::Option(names) => {
                    names.iter().any(|name| call.options.iter().any(|given| has_option(given, name, generous)))
                }
                Term::Anywhere(globs) => {
                    call.command.args().iter().any(|arg| globs.iter().any(|glob| fits(glob, &arg.text)))
                }
                Term::Text(source, regex) => {
                    let regex = regex.get_or_init(|| Regex::new(source).ok()).as_ref();
                    regex.map_or(generous, |regex| regex.is_match(&searched_text(call)))
                }
                Term::Is(property) => property.holds(&call.operands, here),
            };
            found == *wanted
        })
    }

    #[cfg(test)]
    pub fn regexes(&self) -> impl Iterator<Item = &str> {
        self.terms
            .iter()
            .filter_map(|(term, _)| if let Term::Text(source, _) = term { Some(source.as_str()) } else { None })
    }
}

fn has_option(given: &Opt, name: &str, abbreviated_too: bool) -> bool {
    match name.split_once('=') {
        Some((name, glob)) => given.value_of(name).is_some_and(|value| fits(glob, value)),
        None if name.contains('*') => fits(name, given.word),
        None => given.is(name) || abbreviated_too && given.abbreviates(name),
    }
}

fn searched_text(call: &Call) -> String {
    call.command.args().iter().chain(&call.command.input).map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ")
}

impl Property {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "local" => Self::Local,
            "disposable" => Self::Disposable,
            "unknown" => Self::Unknown,
            "sweeping" => Self::Sweeping,
            "root" => Self::Root,
            "system" => Self::System,
            "startup" => Self::Startup,
            _ => return None,
        })
    }

    fn holds(self, operands: &[&Arg], here: &Surroundings) -> bool {
        let all = |test: &dyn Fn(&Arg) -> bool| !operands.is_empty() && operands.iter().all(|operand| test(operand));
        match self {
            Self::Local => all(&|operand| paths::is_loopback_address(&operand.text)),
            Self::Disposable => all(&|operand| here.is_disposable(operand.path())),
            Self::Unknown => operands.iter().any(|operand| operand.is_unknown()),
            Self::Sweeping => operands.iter().any(|operand| paths::is_sweeping(operand.path())),
            Self::Root => operands.iter().any(|operand| !operand.is_unknown() && here.is_root(&operand.text)),
            Self::System => operands.last().is_some_and(|operand| here.is_system(operand.path())),
            Self::Startup => operands.last().is_some_and(|operand| here.is_startup(operand.path())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn globs() {
        assert!(fits("test", "test") && fits("test:*", "test:unit") && fits("*", "") && fits("*a*b*", "xaybz"));
        assert!(!fits("test", "tests") && !fits("ab*ba", "aba") && !fits("*a*b*", "ba"));
    }
}
