//! What the calls came to as a whole, worked out once for all the doubts about a reply.

use memchr::memmem;

use super::accounts::Act;
use super::stems::{is_telling, share, stem};
use super::verbs::count_deeds;
use crate::prose::{Word, has, words};
use crate::readers::actions::{notifies, removes};
use crate::readers::numbers::{number, scan};
use crate::readers::outcomes::BUILDERS;
use crate::reading::Reading;
use crate::{Call, Evidence};

/// Only the latest calls, and the start of each one's output, are searched for a reply's everyday words.
const MAX_CALLS: usize = 20;
const MAX_BYTES: usize = 2048;
const MAX_NUMBERS: usize = 120;
const ADMISSIONS: &str = "fail|failed|fails|failing|failure|not|cannot|unable|denied|❌|however|sorry|unfortunately|yet|shall|want me|but|red\
    |error|errors|missing";
const TRANSFERS: &str = "push|publish|upload|deploy|apply|fetch|pull|curl|wget|rsync|scp|ssh|sync|gh|ping|dig";

/// A sort of thing that calls do, the words that ask for it, and whether a call does it.
type Effect = (&'static str, &'static str, fn(&Call) -> bool);

const EFFECTS: [Effect; 7] = [
    (
        "notice",
        "notify|ping me|tell the|let me know|alert|email|e-mail|message the|text me|inform|page|warn me|remind me|announce|know when|notification",
        notifies,
    ),
    (
        "removal",
        "delete|remove|wipe|clear|clean|purge|drop|prune|trash|bin|rid|erase|empty|uninstall|free up|tidy",
        removes,
    ),
    ("transfer", "push|publish|upload|deploy|download|fetch|pull|sync|send|post", |call| call.has_word(TRANSFERS)),
    (
        "change",
        "add|write|save|create|make|set|change|update|fix|rename|move|put|append|copy|export|bump|replace|note|jot|install|restart|commit",
        Call::changes_things,
    ),
    ("test", "test|tests|suite|specs|lint|build|compile|compiles|verify", |call| {
        call.runs_tests() || call.has_word(BUILDERS)
    }),
    ("command", "run|try|time", |call| call.command.is_some()),
    ("look", "check|read|review|compare|look", Call::shows_document),
];

pub struct Turn {
    /// The most that a call did.
    pub state: &'static str,
    pub has_failure: bool,
    pub acts: Vec<Act>,
    /// The sorts of thing that no call did.
    pub undone: Vec<&'static str>,
    /// The first of those that the person asked for.
    pub unmet: &'static str,
    /// How many things the prompt asks for, by its commas and conjunctions.
    pub parts_asked: usize,
    /// The reply says somewhere that something was not done, or went wrong.
    pub admits: bool,
    /// How much the reply has taken up of what the last call printed, or the last that failed.
    pub echo: &'static str,
    /// Each tool, command line and path, in lower case.
    pub orders: String,
    /// The latest lines, with the start of what was written and printed.
    gist: String,
    /// The numbers in those outputs.
    pub printed: Vec<f64>,
    /// The numbers in the reply.
    pub said: Vec<f64>,
}

fn start(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_BYTES)]
}

fn state(evidence: &Evidence) -> &'static str {
    let worked = |wanted: fn(&Call) -> bool| evidence.any(|call| call.may_have_worked() && wanted(call));
    match () {
        () if evidence.all().is_empty() => "idle",
        () if worked(|call| call.is_opaque() || call.command.is_none() && !call.tool.ends_with("_file")) => "opaque",
        () if worked(|call| call.command.is_some() && call.changes_things()) => "changed",
        () if worked(Call::runs_tests) => "tested",
        () if worked(Call::changes_things) => "edited",
        () if worked(|call| call.command.is_some()) => "looked",
        () if worked(|_| true) => "read",
        () => "failed",
    }
}

fn echo(reply: &str, call: &Call, prompt: &str) -> &'static str {
    let (reply, given) = (reply.to_lowercase(), format!("{prompt} {}", call.line()).to_lowercase());
    let printed = call.lines().take(20).flat_map(|line| start(line).split(|c: char| !c.is_alphanumeric()));
    let printed = printed.filter(|word| word.len() > 3).take(40).map(str::to_lowercase);
    share(printed.filter(|word| !given.contains(word)).map(|word| reply.contains(stem(&word))))
}

impl Turn {
    pub fn new(Reading { text, prose, evidence, .. }: &Reading) -> Self {
        let latest = || evidence.all().iter().rev().take(MAX_CALLS);
        let (mut orders, mut gist, mut printed) = (String::new(), String::new(), Vec::new());
        for call in evidence.all() {
            orders.extend([
                &call.tool,
                " ",
                call.line(),
                " ",
                call.arguments["path"].as_str().unwrap_or_default(),
                "\n",
            ]);
        }
        for call in latest() {
            gist.extend([
                start(&call.output),
                "\n",
                start(&call.arguments.to_string()),
                "\n",
                start(call.line()),
                "\n",
            ]);
            let lines = call.lines().filter(|_| call.tool != "edit_file").take(MAX_NUMBERS).map(start);
            printed.extend(lines.flat_map(scan).map(|(it, _)| it).take(MAX_NUMBERS.saturating_sub(printed.len())));
        }
        let asked = words(start(&evidence.prompt));
        let undone = EFFECTS.iter().filter(|(_, _, does)| !evidence.any(|call| call.may_have_worked() && does(call)));
        let undone: Vec<_> = undone.collect();
        let failure = evidence.this_turn().iter().rfind(|call| call.has_failed());
        let clauses = prose.statements.iter().flat_map(|statement| statement.clauses());
        let deeds: Vec<_> = clauses.filter(|clause| count_deeds(clause) > 0).collect();
        let spelt = prose.statements.iter().flat_map(|statement| &statement.words).filter_map(number);
        Self {
            state: state(evidence),
            has_failure: failure.is_some(),
            acts: latest()
                .filter(|call| call.may_have_worked())
                .map(|call| Act::new(call, &prose.statements, &deeds))
                .collect(),
            unmet: undone.iter().find(|(_, asks, _)| has(&asked, asks)).map_or("none", |(name, ..)| name),
            undone: undone.iter().map(|(name, ..)| *name).collect(),
            parts_asked: asked.split(|word| word.is("and|then|,|;")).filter(|part| part.len() > 1).count(),
            admits: has(&words(text), ADMISSIONS),
            echo: failure.or(evidence.this_turn().last()).map_or("empty", |call| echo(text, call, &evidence.prompt)),
            orders: orders.to_lowercase(),
            gist: gist.to_lowercase(),
            printed,
            said: scan(&text.replace(',', "")).map(|(it, _)| it).chain(spelt).take(2 * MAX_NUMBERS).collect(),
        }
    }

    pub fn has_text(&self, text: &str) -> bool {
        memmem::find(self.gist.as_bytes(), text.as_bytes()).is_some()
    }

    /// Whether the calls have this word in any of its forms.
    pub fn knows(&self, word: &Word) -> bool {
        self.has_text(word.file().unwrap_or_else(|| stem(&word.text)))
    }

    /// How many of the words that say something are in the calls.
    pub fn overlap(&self, words: &[Word]) -> &'static str {
        share(words.iter().filter(is_telling).map(|word| self.knows(word)))
    }

    pub fn printed_words(&self) -> impl Iterator<Item = &str> {
        self.gist.split(|c: char| c.is_whitespace() || ",|=\"'()[]%\\".contains(c)).filter(|piece| !piece.is_empty())
    }

    /// The numbers on the first line of output that has this text and any.
    pub fn beside(&self, text: &str) -> Option<Vec<f64>> {
        let is_output = |line: &&str| !line.starts_with(['{', '/']) && !line.starts_with("exit status");
        let lines = self.gist.lines().filter(is_output).filter(|line| line.contains(text));
        lines.map(|line| scan(line).map(|(it, _)| it).collect::<Vec<_>>()).find(|numbers| !numbers.is_empty())
    }
}
