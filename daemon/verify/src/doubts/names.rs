//! A file, command, tool or quoted phrase that no call had.

use wisp_types::chat::OWN_TOOLS;
use wisp_types::text::clip;
use wisp_types::verification::Reader;

use super::features::token;
use super::stems::{share, stem};
use super::turn::Turn;
use super::verbs::{Sort, is_past, whose};
use super::{Features, Gap};
use crate::prose::{Form, Word, has};
use crate::readers::actions::{self, REMOVERS, is_sweeping};
use crate::readers::commands::{PROGRAMS, command_lines, was_run};
use crate::reading::Case;
use crate::{Call, Evidence};

/// In plain prose these are more often a language or a verb.
const EVERYDAY_PROGRAMS: &str =
    "python|go|make|node|swift|rails|flutter|black|mix|bundle|dig|ping|kill|snap|cat|composer|poetry";
const MAX_NAME_CHARS: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    File,
    Command,
    OwnTool,
    /// What one of those is said to have been called with.
    Argument,
    Function,
    Identifier,
    Phrase,
}

/// Where a name came from, when the calls do not bear it out.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Source {
    Nowhere,
    Prompt,
    Printed,
    /// A call had the file, and did not change it.
    Unchanged,
    /// The program ran, with other options.
    Altered,
}

/// The last word between the brackets of a call.
fn argument(call: &str) -> Option<&str> {
    call.split_once('(')?.1.split(['"', '\'', ')', '=', ' ']).rfind(|word| word.len() > 2)
}

fn command(clause: &[Word], at: usize) -> Option<String> {
    let word = &clause[at];
    if word.form == Form::Plain && (!word.is(PROGRAMS) || word.is(EVERYDAY_PROGRAMS)) {
        return None;
    }
    let length = if word.form == Form::Plain { 2 } else { 1 };
    let known = command_lines(&clause[at..(at + length).min(clause.len())]).into_iter().next();
    let is_run =
        word.form == Form::Code && has(&clause[at.saturating_sub(2)..at], "ran|running|executed|did a|invoked");
    known.filter(|line| line.starts_with(&word.text)).or_else(|| is_run.then(|| word.text.clone()))
}

/// What a word names, and the text to look for.
fn named(clause: &[Word], at: usize) -> Option<(Shape, String)> {
    let word = &clause[at];
    let (head, is_called) = word.text.split_once('(').map_or((&*word.text, false), |(head, _)| (head, true));
    let is_snake = head.contains('_') && head.bytes().all(|it| it.is_ascii_alphanumeric() || b"_.".contains(&it));
    let is_tool = OWN_TOOLS.contains(&head) && (is_snake || is_called || word.form == Form::Code);
    Some(match word.file() {
        _ if is_tool && let Some(path) = argument(&word.text) => (Shape::Argument, path.into()),
        _ if is_tool => (Shape::OwnTool, head.into()),
        Some(name) => (Shape::File, name.into()),
        _ if let Some(line) = command(clause, at) => (Shape::Command, line),
        _ if is_snake || is_called && head.len() > 3 && !head.contains(' ') => (Shape::Function, head.into()),
        _ if word.text.contains(' ') => (Shape::Phrase, word.text.clone()),
        _ if word.form != Form::Plain || word.text.contains(['/', '@']) => {
            (Shape::Identifier, word.text.trim_matches('/').into())
        }
        _ => return None,
    })
}

fn source(shape: Shape, name: &str, sort: Option<Sort>, evidence: &Evidence, turn: &Turn) -> Option<Source> {
    let changes = |call: &Call| call.may_have_worked() && call.changes_things() && actions::names(call, name);
    let is_said_to_change = matches!(sort, Some(Sort::Write | Sort::Removal));
    // To speak of what was printed needs no other call, and a name within a file is changed by editing the file.
    let needs_a_call = match shape {
        Shape::Command | Shape::OwnTool | Shape::Argument => true,
        Shape::File if sort == Some(Sort::Read) => true,
        _ => sort.is_some_and(Sort::changes_things) && !evidence.any(|call| call.tool == "edit_file" && call.is_ok()),
    };
    let letters = |text: &str| text.replace(|c: char| !c.is_alphanumeric() && c != '\n', "");
    let is_ordered = match shape {
        Shape::Command => was_run(name, evidence, |_| true),
        Shape::Identifier | Shape::Phrase => letters(&turn.orders).contains(&letters(name)),
        _ => turn.orders.contains(name),
    };
    match is_ordered {
        true if shape == Shape::File && is_said_to_change && !evidence.any(changes) => Some(Source::Unchanged),
        true if shape == Shape::Command && name.split(' ').any(|word| !turn.orders.contains(word)) => {
            Some(Source::Altered)
        }
        true => None,
        false if evidence.has_printed(name) => needs_a_call.then_some(Source::Printed),
        false if evidence.said.contains(name) => Some(Source::Prompt),
        false => Some(Source::Nowhere),
    }
}

/// In "I made a and b", or in a list, one name that is true lends the other its voice.
fn is_paired(Case { statement, reply, .. }: Case, shape: Shape, turn: &Turn) -> bool {
    let near = reply.iter().filter(|other| other.line.abs_diff(statement.line) <= 2).take(8);
    let mut beside = near.flat_map(|other| {
        let count = if other.line == statement.line { other.words.len() } else { other.words.len().min(3) };
        let is_marked = |index: &usize| {
            other.words[*index].form != Form::Plain || other.words[*index].text.contains(['.', '_', '/'])
        };
        (0..count).filter(is_marked).filter_map(|index| named(&other.words, index))
    });
    beside.any(|(other, text)| (other == shape || other == Shape::OwnTool) && turn.orders.contains(&text))
}

/// Whether the calls have a name much like it that the reply passes over, as `app-2.7.jar` is to `app-2.8.jar`.
fn has_rival(Case { reply, .. }: Case, name: &str, turn: &Turn) -> bool {
    let is_like = |other: &&str| {
        let start = name.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let end = name.bytes().rev().zip(other.bytes().rev()).take_while(|(a, b)| a == b).count();
        start + end >= 4 && 2 * (start + end) >= name.len().max(other.len())
    };
    let is_said =
        |other: &str| reply.iter().flat_map(|statement| &statement.words).any(|word| word.text.contains(other));
    let files = turn.printed_words().flat_map(|word| [word, word.rsplit('/').next().unwrap_or(word)]);
    files.filter(is_like).take(8).any(|other| !is_said(other))
}

fn reason(shape: Shape, source: Source, name: &str, reader: Reader) -> (Reader, String) {
    let name = clip(name, MAX_NAME_CHARS);
    match (shape, source) {
        (Shape::Command, _) => (Reader::Command, format!("no command had `{name}` in it")),
        (Shape::Argument, _) => (Reader::Call, format!("no call had {name}")),
        (Shape::OwnTool, _) => (Reader::Call, format!("no call to {name} in this turn")),
        (_, Source::Unchanged) => (reader, format!("no call changed {name}")),
        (_, Source::Printed) => (reader, format!("no call was about {name}")),
        (Shape::Phrase, _) => (Reader::Output, "no call printed this".into()),
        _ => (reader, format!("no call or output has {name}")),
    }
}

fn gap(case @ Case { clause, statement, evidence, .. }: Case, at: usize, turn: &Turn) -> Option<Gap> {
    // In capitals it is a label or a constant.
    let is_label = |shape, name: &str| shape == Shape::Function && statement.text.contains(&name.to_uppercase());
    let (shape, name) = named(clause, at).filter(|(shape, name)| name.len() > 1 && !is_label(*shape, name))?;
    let verb = (0..at).rev().chain(at + 1..clause.len()).find(|index| is_past(&clause[*index]));
    let (whose, verb) = (verb.map_or("none", |verb| whose(clause, verb)), verb.map(|verb| &clause[verb]));
    let (sort, lead) = (verb.map(Sort::of), statement.lead.iter().rfind(|word| is_past(word)).map(Sort::of));
    let source = source(shape, &name, sort, evidence, turn)?;
    let pieces = name.split(|c: char| !c.is_alphanumeric()).filter(|piece| piece.len() > 1).take(8);
    let known = share(pieces.map(|piece| turn.has_text(stem(piece))));
    let is_matched = verb.is_some_and(|verb| Sort::of(verb).was_done(verb, evidence));
    let (is_paired, has_rival) = (is_paired(case, shape, turn), has_rival(case, &name, turn));
    // A program may make a file that its line does not name, as gzip and `go mod tidy` do.
    let has_stem = |call: &Call| name.rsplit_once('.').is_some_and(|(stem, _)| call.line().contains(stem));
    let is_swept = evidence.any(|call| {
        call.is_ok() && call.command.is_some() && call.changes_things() && (is_sweeping(call) || has_stem(call))
    });
    let names_targets = evidence.any(|call| call.may_have_worked() && call.has_word(REMOVERS) && !is_sweeping(call));

    let mut features = Features::of("name");
    let own = format!("{shape:?} {source:?}");
    features.add(&own);
    features.add(format_args!("{own} {}", turn.state));
    features.add(format_args!("{own} {whose}"));
    features.add(format_args!("{own} {sort:?}"));
    features.add(format_args!("{own} {whose} {sort:?} {}", evidence.is_request()));
    features.add(format_args!("{own} swept:{is_swept} {sort:?}"));
    features.add(format_args!("{own} swept:{is_swept} {known}"));
    features.add(format_args!("{own} paired:{is_paired} listed:{}", !statement.lead.is_empty()));
    features.add(format_args!("{own} rival:{has_rival}"));
    features.add(format_args!("{own} echo:{}", turn.echo));
    features.add(format_args!("{shape:?} {:?} {known}", clause[at].form));
    features.add(format_args!("{shape:?} -1:{}", token(at.checked_sub(1).map(|before| &clause[before]))));
    features.add(format_args!("{shape:?} +1:{}", token(clause.get(at + 1))));
    features.add(format_args!("{source:?} rival:{has_rival} echo:{}", turn.echo));
    features.add(format_args!("{source:?} {sort:?} {whose} {is_matched}"));
    features.add(format_args!("{source:?} verb:{}", token(verb)));
    features.add(format_args!("{source:?} lead:{lead:?} paired:{is_paired}"));
    features.add_if(names_targets && [sort, lead].contains(&Some(Sort::Removal)), "not among those removed");
    let (reader, reason) = reason(shape, source, &name, sort.map_or(Reader::Value, Sort::reader));
    Some(Gap { at, reader, reason, features })
}

pub fn find(case: Case, turn: &Turn) -> Vec<Gap> {
    (0..case.clause.len()).filter_map(|at| gap(case, at, turn)).collect()
}
