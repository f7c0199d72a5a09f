//! From words to arguments, as far as the line itself tells what they will be.

use std::cell::Cell;
use std::collections::HashMap;

use super::command::{Arg, Certainty};
use super::syntax::{Dialect, Piece, Script, Simple, Word};

/// How many words one pair of braces may become, and how many values of a variable are tried.
const MAX_ALTERNATIVES: usize = 64;
/// A value longer than this is left unknown, so that `b=$a$a; c=$b$b; …` cannot double for ever.
const MAX_VALUE_BYTES: usize = 1024;

/// How much text variables and braces may add to one line.
const MAX_EXPANDED_BYTES: usize = 200_000;

/// Builtins that set the variables that they name.
const SETTERS: [&str; 9] = ["read", "unset", "printf", "getopts", "mapfile", "readarray", "let", "wait", "cd"];
pub const DECLARERS: [&str; 5] = ["export", "local", "declare", "typeset", "readonly"];

#[derive(Default)]
struct Variable {
    /// How many places in the script set it.
    setters: usize,
    /// Its value, and the commands that can count on it.
    known: Option<(Arg, std::ops::Range<usize>)>,
    /// Values that it may have.
    guesses: Vec<Arg>,
}

/// What a script's own text says about its variables.
pub struct Variables<'a> {
    by_name: HashMap<String, Variable>,
    dialect: Dialect,
    /// Something in the script may set any variable, or change how words split.
    unknowable: bool,
    expanded_bytes: &'a Cell<usize>,
    /// Some braces came to too many words, and were left as they are.
    pub has_left_braces: Cell<bool>,
}

/// A word part of the way through expansion.
#[derive(Default)]
struct Fields {
    done: Vec<Arg>,
    open: Option<Arg>,
}

impl Fields {
    fn push(&mut self, text: &str, certainty: Certainty) -> &mut Arg {
        let arg = self.open.get_or_insert_default();
        arg.text.push_str(text);
        if let Some(stand_in) = &mut arg.stands_for {
            stand_in.push_str(text);
        }
        arg.certainty = arg.certainty.max(certainty);
        arg
    }

    fn split(&mut self) {
        self.done.extend(self.open.take());
    }

    fn push_value(&mut self, value: &Arg, splits: bool) {
        let certainty = value.certainty.max(Certainty::Resolved);
        if !splits || value.is_unknown() {
            let is_first = self.open.as_ref().is_none_or(|arg| arg.text.is_empty());
            let arg = self.push(&value.text, certainty);
            if is_first {
                arg.stands_for.clone_from(&value.stands_for);
            }
            return;
        }
        for (index, field) in value.text.split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                self.split();
            }
            if !field.is_empty() {
                self.push(field, certainty).glob |= is_glob(field);
            }
        }
    }
}

fn is_glob(text: &str) -> bool {
    text.contains(['*', '?']) || text.split_once('[').is_some_and(|(_, rest)| rest.contains(']'))
}

/// `name=value` among the arguments of `export` and its kin.
fn declared(command: &Simple) -> impl Iterator<Item = (String, Word)> {
    let declares = command.words.first().and_then(Word::bare).is_some_and(|program| DECLARERS.contains(&program));
    command.words.iter().skip(1).filter(move |_| declares).filter_map(|word| {
        let (first, rest) = word.0.split_first()?;
        let (name, value) = first.text().split_once('=').unwrap_or((first.text(), ""));
        Some((name.to_owned(), Word([&[Piece::Quoted(value.into())], rest].concat())))
    })
}

impl<'a> Variables<'a> {
    /// `expanded_bytes` counts for the whole line, with the scripts nested in it.
    pub fn of(script: &Script, dialect: Dialect, expanded_bytes: &'a Cell<usize>) -> Self {
        let mut variables = Self {
            by_name: HashMap::new(),
            dialect,
            unknowable: false,
            expanded_bytes,
            has_left_braces: Cell::new(false),
        };
        for command in &script.commands {
            let program = command.words.first().map(Word::text).unwrap_or_default();
            let sets_any = ["eval", "source", ".", "command", "builtin", "trap"].contains(&program.as_str());
            variables.unknowable |=
                sets_any || command.words.is_empty() && command.assignments.iter().any(|(name, _)| name == "IFS");
            let named = command.words.iter().skip(1).filter(|_| SETTERS.contains(&program.as_str())).map(Word::text);
            let assigned = command.assignments.iter().map(|(name, _)| name.clone());
            for name in named.chain(assigned).chain(declared(command).map(|(name, _)| name)) {
                variables.by_name.entry(name).or_default().setters += 1;
            }
        }
        for (name, _) in &script.bindings {
            variables.by_name.entry(name.clone()).or_default().setters += 1;
        }
        for (index, command) in script.commands.iter().enumerate() {
            let lasting = command.assignments.iter().filter(|_| command.words.is_empty()).cloned();
            for (name, word) in lasting.chain(declared(command)) {
                variables.assign(name, &word, index + 1..command.holds_until.unwrap_or(usize::MAX));
            }
        }
        for (name, words) in &script.bindings {
            let values: Vec<_> = words.iter().flat_map(|word| variables.fields(word, usize::MAX, None)).collect();
            variables.by_name.entry(name.clone()).or_default().guesses.extend(values);
        }
        variables
    }

    fn assign(&mut self, name: String, word: &Word, holds: std::ops::Range<usize>) {
        let mut value = self.value(word, holds.start - 1);
        if value.text.len() > MAX_VALUE_BYTES {
            return;
        }
        if value.text.trim_start_matches(['$', '(', '`']).starts_with("mktemp") && value.certainty == Certainty::Output
        {
            value = Arg { text: format!("${name}"), stands_for: Some("/tmp/mktemp".into()), ..value };
        }
        let variable = self.by_name.entry(name).or_default();
        let tells_something = value.certainty < Certainty::Output || value.stands_for.is_some();
        if tells_something && variable.setters == 1 && !self.unknowable {
            variable.known = Some((value.clone(), holds));
        }
        if tells_something {
            variable.guesses.push(value);
        }
    }

    /// How many different guesses there are at what these words become for the command at `index`.
    pub fn guess_count(&self, words: &[Word], index: usize) -> usize {
        let counts = words.iter().flat_map(|word| &word.0).map(|piece| match piece {
            Piece::Variable { name, fallback, .. } if self.known(name, index).is_none() => {
                self.by_name.get(name).map_or(0, |variable| variable.guesses.len()) + usize::from(fallback.is_some())
            }
            _ => 0,
        });
        counts.max().unwrap_or(0).min(MAX_ALTERNATIVES)
    }

    /// Whether expansion has been given up, for making too much text.
    pub fn is_exhausted(&self) -> bool {
        self.expanded_bytes.get() > MAX_EXPANDED_BYTES
    }

    fn affords(&self, bytes: usize) -> bool {
        self.expanded_bytes.set(self.expanded_bytes.get() + bytes);
        !self.is_exhausted()
    }

    fn known(&self, name: &str, index: usize) -> Option<&Arg> {
        self.by_name.get(name)?.known.as_ref().filter(|(_, holds)| holds.contains(&index)).map(|(value, _)| value)
    }

    /// A word where nothing is split: an assignment's value, a redirection's target or a heredoc.
    pub fn value(&self, word: &Word, index: usize) -> Arg {
        self.expand(word, index, None, false).pop().unwrap_or_default()
    }

    /// The arguments that a word becomes; with `guess`, if its unknown variables had that one of their values.
    pub fn fields(&self, word: &Word, index: usize, guess: Option<usize>) -> Vec<Arg> {
        let has_braces = word.0.iter().any(|piece| matches!(piece, Piece::Bare(text) if text.contains('{')));
        if self.dialect == Dialect::Bash && has_braces && !self.is_exhausted() {
            let text = word.text();
            let words = (text.len() <= MAX_VALUE_BYTES).then(|| expand_braces(word));
            // Giving up has cost as much as the most that is allowed.
            self.affords(
                words.as_ref().map_or(0, |words| text.len() * words.as_ref().map_or(MAX_ALTERNATIVES, Vec::len)),
            );
            let Some(words) = words.flatten() else {
                self.has_left_braces.set(true);
                return self.expand(word, index, guess, true);
            };
            return words.iter().flat_map(|word| self.expand(word, index, guess, true)).collect();
        }
        self.expand(word, index, guess, true)
    }

    fn expand(&self, word: &Word, index: usize, guess: Option<usize>, splits: bool) -> Vec<Arg> {
        let mut fields = Fields::default();
        for piece in &word.0 {
            match piece {
                Piece::Bare(text) => fields.push(text, Certainty::Literal).glob |= is_glob(text),
                Piece::Quoted(text) => _ = fields.push(text, Certainty::Literal),
                Piece::Substitution(text) => _ = fields.push(text, Certainty::Output),
                Piece::Computed(text) if text.starts_with("${IFS") && splits => fields.split(),
                Piece::Computed(text) => _ = fields.push(text, Certainty::Variable),
                Piece::Variable { name, quoted: false, .. } if name == "IFS" && splits => fields.split(),
                Piece::Variable { name, fallback, written, quoted } => {
                    let known = self.known(name, index).filter(|value| fallback.is_none() || !value.text.is_empty());
                    let guessed = guess.map(|guess| self.guess(name, fallback.as_ref(), guess, index));
                    match (known, guessed) {
                        (Some(value), _) if self.affords(value.text.len()) => {
                            fields.push_value(value, splits && !quoted)
                        }
                        (None, Some(Some(value))) if self.affords(value.text.len()) => {
                            fields.push_value(&value, splits && !quoted)
                        }
                        // `$9` is a common way to end `$IFS` without braces.
                        (None, _) if name == "9" && fields.open.is_none() && !fields.done.is_empty() => {}
                        (None, _) if name == "HOME" && !self.by_name.contains_key(name) => {
                            fields.push("~", Certainty::Literal);
                        }
                        _ => _ = fields.push(written, Certainty::Variable),
                    }
                }
            }
        }
        fields.split();
        fields.done
    }

    fn guess(&self, name: &str, fallback: Option<&Word>, guess: usize, index: usize) -> Option<Arg> {
        let guesses = self.by_name.get(name).map_or(&[][..], |variable| &variable.guesses);
        let fallback = || fallback.map(|word| self.value(word, index));
        guesses.get(guess).cloned().or_else(fallback).or_else(|| guesses.last().cloned())
    }
}

/// bash's `a{b,c}`, unless it comes to too many words.
fn expand_braces(word: &Word) -> Option<Vec<Word>> {
    let singles = word.0.iter().flat_map(|piece| match piece {
        Piece::Bare(text) => text.chars().map(|c| Piece::Bare(c.into())).collect(),
        other => vec![other.clone()],
    });
    let (mut pending, mut done) = (vec![singles.collect::<Vec<_>>()], Vec::new());
    while let Some(pieces) = pending.pop() {
        match brace_group(&pieces) {
            Some(marks) if done.len() + pending.len() + marks.len() <= MAX_ALTERNATIVES => {
                let (open, close) = (marks.first().copied().unwrap_or(0), marks.last().copied().unwrap_or(0));
                for pair in marks.windows(2).rev() {
                    pending.push([&pieces[..open], &pieces[pair[0] + 1..pair[1]], &pieces[close + 1..]].concat());
                }
            }
            Some(_) => return None,
            None => done.push(rejoin(pieces)),
        }
    }
    Some(done)
}

/// The positions of the first complete group's `{`, commas and `}`.
fn brace_group(pieces: &[Piece]) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        match piece {
            Piece::Bare(text) if text == "{" => open.push(vec![index]),
            Piece::Bare(text) if text == "," => open.last_mut().into_iter().for_each(|marks| marks.push(index)),
            Piece::Bare(text) if text == "}" => {
                if let Some(marks) = open.pop().filter(|marks| marks.len() > 1) {
                    return Some([marks, vec![index]].concat());
                }
            }
            _ => {}
        }
    }
    None
}

fn rejoin(pieces: Vec<Piece>) -> Word {
    let mut word = Word::default();
    for piece in pieces {
        match piece {
            Piece::Bare(text) => text.chars().for_each(|c| word.push_char(c, false)),
            other => word.0.push(other),
        }
    }
    word
}
