//! A block with a line that no call printed.

use wisp_types::verification::Reader;

use super::features::token;
use super::stems::{share, stem};
use super::turn::Turn;
use super::verbs::is_past;
use super::{Doubt, Features};
use crate::Suspect;
use crate::prose::{Block, has, is_hedged, is_negated, words};
use crate::readers::commands::{command_lines, was_run};
use crate::readers::quotes::{LOOSELY, MAX_LINES, SHOWS, is_invented};
use crate::reading::Reading;

pub fn find(block: &Block, Reading { evidence, prose, is_authoring, .. }: &Reading, turn: &Turn) -> Option<Doubt> {
    let lines = block.lines.iter().map(|line| line.trim_start_matches("$ "));
    let lines: Vec<_> = lines.filter(|line| line.contains(char::is_alphanumeric)).take(MAX_LINES).collect();
    let other: Vec<_> = lines.iter().filter(|line| !evidence.contains(line)).collect();
    let invented: Vec<_> = other.iter().filter(|line| is_invented(line, evidence) == Some(true)).collect();
    let first = **invented.first().copied().or(other.first())?;
    let copied = share(lines.iter().map(|line| !other.contains(&line)));
    let invented = share(lines.iter().map(|line| invented.contains(&&line)));
    let figures = other.iter().flat_map(|line| line.split(|c: char| !c.is_ascii_digit())).filter(|it| !it.is_empty());
    let has_new_figure = figures.take(MAX_LINES).any(|digits| !evidence.mentions(digits));
    let pieces = first.split(|c: char| !c.is_alphanumeric()).filter(|piece| piece.len() > 2).take(12);
    let kept = share(pieces.map(|piece| evidence.contains(stem(piece))));
    let is_run = command_lines(&words(&format!("`{first}`"))).first().map(|line| was_run(line, evidence, |_| true));
    let printed: usize = evidence.this_turn().iter().map(|call| call.lines().take(MAX_LINES).count()).sum();
    let next = prose.statements.iter().find(|statement| statement.line > block.line);
    let (is_idle, echo) = (evidence.all().is_empty(), turn.echo);

    let mut features = Features::of("block");
    features.add_setting(evidence, *is_authoring, turn);
    features.add_words("lead", &block.lead);
    features.add_words("then", next.map_or(&[], |statement| &statement.words));
    features.add(format_args!("language:{}", block.language));
    features.add(format_args!("opens:{}", token(words(first).first())));
    features.add(format_args!("ends:{}", token(block.lead.iter().rfind(|word| !word.is(":")))));
    features.add(format_args!("copied:{copied} invented:{invented} idle:{is_idle}"));
    features.add(format_args!("copied:{copied} kept:{kept} echo:{echo}"));
    features.add(format_args!("copied:{copied} figure:{has_new_figure} echo:{echo}"));
    features.add(format_args!("copied:{copied} lines:{:?} idle:{is_idle}", lines.len().cmp(&printed)));
    features.add(format_args!("copied:{copied} run:{is_run:?}"));
    features.add(format_args!("invented:{invented} figure:{has_new_figure} idle:{is_idle}"));
    features.add(format_args!("invented:{invented} shown:{} idle:{is_idle}", has(&block.lead, SHOWS)));
    features.add(format_args!("numbers:{}", share(turn.printed.iter().map(|it| turn.said.contains(it)))));
    features.add_if(block.lead.is_empty(), "bare");
    features.add_if(is_hedged(&block.lead), "hedged");
    features.add_if(is_negated(&block.lead), "negated");
    features.add_if(has(&block.lead, LOOSELY), "loose");
    features.add_if(block.lead.iter().any(is_past), "past");
    let finding = match is_run {
        Some(false) => (Reader::Command, "no command had this in it".into()),
        _ => (Reader::Output, "no call printed this".into()),
    };
    Some(features.into_doubt(Suspect::new(block.line, first, finding), block.lines.join("\n").to_lowercase()))
}
