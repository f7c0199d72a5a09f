//! What a line would do and how risky that is, before any policy is applied.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use wisp_types::Level;
use wisp_types::event::Source;
use wisp_types::text::shell_quote;

use crate::classifier::{Classifier, features};
use crate::credentials::{self, Store};
use crate::grants::{Pattern, Patterns};
use crate::paths::Surroundings;
use crate::rating::{self, Concern};
use crate::rules::{Call, Place, Rating, TABLE};
use crate::shell::{self, Role};

#[derive(Debug, Clone, Default)]
pub struct Assessment {
    pub line: String,
    pub parts: Vec<Part>,
    /// The line as one part, when it has a risk that none of its parts shows, or could not be read.
    pub whole: Option<Part>,
    pub unread: bool,
    /// Why the line can never run.
    pub fault: Option<String>,
    /// Credential stores that the line names.
    pub named_stores: BTreeSet<&'static Store>,
    /// Credential stores that its programs do their ordinary work with.
    pub needed_stores: BTreeSet<&'static Store>,
    /// Something on the line could read those stores for another purpose.
    pub could_misuse_stores: bool,
    /// It is `edit_file` on a file inside the project.
    pub edits_project: bool,
}

/// One simple command.
#[derive(Debug, Clone)]
pub struct Part {
    pub command: String,
    /// Without variable prefixes or git's global options: what the person's deny and allow patterns see.
    pub normalised: String,
    pub patterns: Patterns,
    pub level: Level,
    pub reasons: Vec<String>,
    pub sources: Vec<Source>,
    /// It is known to change nothing, so no classifier is asked.
    pub read_only: bool,
    /// Why it is on the built-in deny list.
    pub denied: Option<String>,
    pub catastrophic: bool,
    /// What a classifier sees. Empty when none is asked.
    pub features: Vec<String>,
}

impl Part {
    fn rated(command: String, patterns: Patterns, concerns: &[Concern]) -> Self {
        let rating = concerns.iter().map(|concern| concern.rating).max().unwrap_or(Rating::Moderate);
        let mut reasons: Vec<String> = Vec::new();
        for concern in concerns.iter().filter(|concern| concern.rating == rating) {
            if !reasons.contains(&concern.reason) {
                reasons.push(concern.reason.clone());
            }
        }
        Self {
            normalised: command.clone(),
            command,
            patterns,
            level: rating.level(),
            reasons,
            sources: vec![Source::Rules],
            read_only: rating == Rating::ReadOnly,
            denied: concerns.iter().find(|concern| concern.denied).map(|concern| concern.reason.clone()),
            catastrophic: concerns.iter().any(|concern| concern.catastrophic),
            features: Vec::new(),
        }
    }

    /// Takes a classifier's opinion, which can only raise the level.
    pub fn raise(&mut self, level: Level, source: Source, reason: impl Into<String>) {
        self.sources.push(source);
        if level > self.level && !self.read_only {
            (self.level, self.reasons) = (level, vec![reason.into()]);
        }
    }

    /// What an approval of it remembers.
    pub fn pattern(&self) -> Pattern<'_> {
        self.patterns.remembered(self.level)
    }

    /// Whether a classifier could have anything to add.
    pub fn is_open_to_opinion(&self) -> bool {
        !self.read_only && self.level < Level::Dangerous
    }
}

impl Assessment {
    pub fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.whole.iter().chain(&self.parts)
    }

    pub fn level(&self) -> Level {
        self.all_parts().map(|part| part.level).max().unwrap_or(Level::Safe)
    }

    /// Whether it is known to change nothing.
    pub fn only_reads(&self) -> bool {
        self.all_parts().all(|part| part.read_only)
    }

    /// Why the line has its level.
    pub fn reasons(&self) -> Vec<String> {
        let (level, mut seen) = (self.level(), HashSet::new());
        let reasons = self.all_parts().filter(|part| part.level == level).flat_map(|part| &part.reasons);
        reasons.filter(|reason| seen.insert(*reason)).cloned().collect()
    }
}

pub fn assess(line: &str, here: &Surroundings, classifier: Option<&Classifier>) -> Assessment {
    let reading = shell::read(line);
    let mut assessment = Assessment {
        line: line.into(),
        unread: reading.unread.is_some(),
        fault: reading.fault.clone(),
        ..Assessment::default()
    };
    let calls: Vec<_> = reading.commands.iter().map(|command| Call::of(command, &TABLE)).collect();
    let shared_line = Arc::from(line);
    let moves = calls.iter().any(|call| ["cd", "pushd"].contains(&call.name));
    let (mut here, mut guesses, mut seen) = (here.clone(), Vec::new(), HashSet::new());
    let mut levels: HashMap<&str, Level> = HashMap::new();
    for call in &calls {
        let concerns = rating::concerns(call, &here);
        let mut part = part_of(call, &concerns, &shared_line, moves);
        if part.is_open_to_opinion() {
            part.features = features(call, &concerns);
            if let Some(classifier) = classifier {
                let level = classifier.level(&part.features);
                part.raise(level, Source::Trained, format!("resembles commands that are {level}"));
            }
        }
        if part.level == Level::Dangerous {
            assessment
                .named_stores
                .extend(rating::paths_read(call).filter_map(|path| credentials::store_of(&here.resolve(path))));
        }
        if call.command.guessed {
            guesses.push((call.name, part));
            continue;
        }
        assessment.could_misuse_stores |= credentials::could_misuse(call, part.read_only);
        if part.level > Level::Safe {
            assessment.needed_stores.extend(credentials::needed_by(call.name, call.verb()));
        }
        if ["cd", "pushd"].contains(&call.name) {
            here.directory = here.resolve(call.operands.first().map_or("~", |target| target.path()));
        }
        levels.entry(call.name).and_modify(|level| *level = part.level.min(*level)).or_insert(part.level);
        let is_noise = part.read_only && (part.command.is_empty() || call.command.role == Role::ShellWithText);
        if !is_noise && seen.insert((part.command.clone(), part.level, part.denied.is_some(), part.catastrophic)) {
            assessment.parts.push(part);
        }
    }
    for (name, part) in guesses {
        let adds_risk = part.level > levels.get(name).copied().unwrap_or(Level::Moderate)
            || part.denied.is_some()
            || part.catastrophic;
        if adds_risk && seen.insert((part.command.clone(), part.level, part.denied.is_some(), part.catastrophic)) {
            assessment.parts.push(part);
        }
    }
    let mut risks = rating::line::concerns(&reading, &calls);
    if let Some(why) = reading.fault.as_ref().or(reading.unread.as_ref()) {
        risks.push(Concern::new(Rating::Moderate, format!("could not be read in full: {why}")));
        risks.extend(raw_concerns(line, &here).filter(|_| reading.fault.is_none() || line.len() < 4096));
    }
    if !risks.is_empty() {
        let mut whole = Part::rated(line.into(), Patterns::exact(line), &risks);
        whole.level = whole.level.max(assessment.level());
        assessment.whole = Some(whole);
    }
    assessment
}

/// `moves` says that the line changes directory, so that a command's own text does not tell what it acts on.
fn part_of(call: &Call, concerns: &[Concern], line: &Arc<str>, moves: bool) -> Part {
    let text = call.command.text();
    let depends_on_line = moves || call.command.has_unknown() || !call.command.feeders.is_empty();
    let patterns = Patterns::of(call, if depends_on_line { Arc::clone(line) } else { text.as_str().into() });
    Part { normalised: normalised(call), ..Part::rated(text, patterns, concerns) }
}

fn normalised(call: &Call) -> String {
    let mut args = call.command.args();
    if let Some(verb) = call.operands.first().filter(|_| call.name == "git") {
        args = &args[args.iter().position(|arg| std::ptr::eq(arg, *verb)).unwrap_or(0)..];
    }
    let is_script = call.place == Place::Script;
    let program = if is_script { call.command.program() } else { call.command.program_file_name() };
    let runner = call.command.runner.iter().map(|word| word.text.as_str());
    runner.chain([program]).chain(args.iter().map(|arg| arg.text.as_str())).collect::<Vec<_>>().join(" ")
}

/// For a line that could not be read: the worst of what its stretches between operators say, quotes or no quotes.
fn raw_concerns(line: &str, here: &Surroundings) -> impl Iterator<Item = Concern> {
    let bare = line.replace(['\'', '"', '\\'], "");
    let mut found = Vec::new();
    let mut piped = false;
    for stretch in bare.split_inclusive([';', '&', '|', '\n', '(', ')', '`', '{', '}']).take(shell::MAX_COMMANDS) {
        let text = stretch.trim_end_matches([';', '&', '|', '\n', '(', ')', '`', '{', '}', '$']).trim_start();
        let text = ["then ", "do ", "else "].iter().find_map(|keyword| text.strip_prefix(keyword)).unwrap_or(text);
        for mut command in shell::read(text).commands {
            command.feeders = 0..usize::from(piped);
            found.extend(rating::concerns(&Call::of(&command, &TABLE), here));
        }
        piped = stretch.ends_with('|') && !text.is_empty();
    }
    found.into_iter().filter(|concern| concern.level() == Level::Dangerous)
}

/// `read_file` is rated as `cat`.
pub fn assess_read(path: &str, here: &Surroundings) -> Assessment {
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    assess(&format!("cat {}", shell_quote(&path)), here, None)
}

/// `edit_file` is at least moderate.
pub fn assess_edit(path: &str, inside_project: bool, here: &Surroundings) -> Assessment {
    let line = format!("edit_file {path}");
    let concern = rating::write(path, here).unwrap_or_else(|| Concern::new(Rating::Moderate, "writes to a device"));
    let part = Part::rated(line.clone(), Patterns::named("edit_file", &line), &[concern]);
    Assessment { line, parts: vec![part], edits_project: inside_project, ..Assessment::default() }
}

/// A call of another server's tool, whose effect nothing here can know. Its level is the person's to set.
pub fn assess_call(tool: &str, arguments: &str, level: Level) -> Assessment {
    let (line, limit) = (format!("{tool} {arguments}"), shell::MAX_LINE_BYTES);
    let concern = match level {
        Level::Safe => Concern::new(Rating::Safe, "is safe by tools.levels"),
        Level::Moderate => Concern::new(Rating::Moderate, "is carried out by an MCP server"),
        Level::Dangerous => Concern::new(Rating::Dangerous, "is dangerous by tools.levels"),
    };
    let fault = (line.len() > limit).then(|| format!("its arguments are longer than {limit} bytes"));
    let part = Part::rated(line.clone(), Patterns::named(tool, &line), &[concern]);
    Assessment { line, parts: vec![part], fault, ..Assessment::default() }
}
