//! The facts of a thread and of a session. The person outranks a tool, and a tool outranks the model.

use wisp_store::Recorder;
use wisp_store::config;
use wisp_types::chat::estimated_tokens;
use wisp_types::event::{CallStatus, FactRecorded, FactSuperseded};
use wisp_types::fact::{Fact, FactScope, FactSource};
use wisp_types::text::clip;
use wisp_verify::Call;

use super::Thread;

/// Past this the oldest of the weakest goes. The person's never do.
const MAX_FACTS: usize = 60;

impl Thread {
    pub fn task(&self) -> Option<&Fact> {
        self.state.facts.iter().find(|fact| fact.subject == "task" && fact.name.is_empty())
    }

    /// The error is the fact that outranks it.
    pub fn note(&mut self, fact: Fact, permanent: &[Fact], recorder: &Recorder) -> Result<Fact, Box<Fact>> {
        let fact = Fact { value: recorder.markers().mask_output(&fact.value).into(), ..fact };
        // The person has kept each permanent one, whoever first said it.
        let outranks = |old: &&Fact| {
            old.is_about_same(&fact)
                && fact.source < if old.scope == FactScope::Permanent { FactSource::Person } else { old.source }
        };
        if let Some(stronger) = self.state.facts.iter().chain(permanent).find(outranks) {
            return Err(Box::new(stronger.clone()));
        }
        let facts = &mut self.state.facts;
        if let Some(same) = facts.iter().find(|old| {
            old.is_about_same(&fact) && (&old.value, old.source, old.scope) == (&fact.value, fact.source, fact.scope)
        }) {
            return Ok(same.clone());
        }
        self.state.facts_made += 1;
        let fact = Fact { id: format!("{}{}", fact.scope.letter(), self.state.facts_made), ..fact };
        facts
            .extract_if(.., |old| old.is_about_same(&fact))
            .for_each(|old| recorder.record(FactSuperseded { fact: old, by: fact.id.clone() }));
        let weakest = (0..facts.len())
            .filter(|index| facts[*index].source < FactSource::Person && facts[*index].subject != "task")
            .min_by_key(|index| facts[*index].source);
        weakest.filter(|_| facts.len() >= MAX_FACTS).map(|index| facts.remove(index));
        facts.push(fact.clone());
        recorder.record(FactRecorded { fact: fact.clone(), by: fact.source });
        Ok(fact)
    }

    /// What stands before the window once some of the thread has left it. `tokens` is for the facts.
    pub fn write_preface(&mut self, tokens: usize) {
        let task = self.task().map_or_else(|| self.state.opening.clone(), |task| task.value.clone());
        let facts = listed(self.state.facts.iter().filter(|fact| Some(*fact) != self.task()), tokens);
        let parts = [("The task: ", task), ("Known so far:\n", facts), ("Earlier:\n", self.state.summary.clone())];
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(heading, text)| heading.to_owned() + &text)
            .collect();
        self.state.preface = format!("(The start of our conversation is left out.\n{})", parts.join("\n"));
    }
}

/// A line each, the strongest and then the newest first, for as many as fit. The person's may take three times the room.
pub fn listed<'a>(facts: impl DoubleEndedIterator<Item = &'a Fact>, tokens: usize) -> String {
    let (mut facts, mut used): (Vec<_>, _) = (facts.rev().collect(), 0);
    facts.sort_by_key(|fact| std::cmp::Reverse(fact.source));
    let line = |fact: &Fact| {
        let line = format!("- {fact}{}", if fact.source == FactSource::Model { " (your own note)" } else { "" });
        let room = if fact.source == FactSource::Person { 3 * tokens } else { tokens };
        (used + estimated_tokens(&line) <= room).then(|| used += estimated_tokens(&line)).map(|()| line)
    };
    facts.into_iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

/// What a call has shown, that is worth knowing once its output has gone.
pub fn shown_by(call: &Call, settings: &config::Facts) -> Option<Fact> {
    let (line, is_ok) = (call.command.as_deref().unwrap_or_default(), call.status == CallStatus::Ok);
    let branch = || {
        call.output.lines().take(5).find_map(|line| {
            ["On branch ", "Switched to branch ", "Switched to a new branch "]
                .iter()
                .find_map(|start| line.strip_prefix(start))
        })
    };
    let runs_tests = call.runs_tests() || settings.test_commands.iter().any(|start| line.starts_with(start));
    let (subject, name, value, source) = match call.tool.as_str() {
        "ask" => (
            "answer",
            call.arguments["question"].as_str()?,
            call.output.strip_prefix("answer: ").or(call.output.strip_prefix("chose: "))?,
            FactSource::Person,
        ),
        "edit_file" if is_ok => (
            "file",
            call.arguments["path"].as_str()?,
            if call.output.starts_with("created") { "created" } else { "edited" },
            FactSource::Tool,
        ),
        _ if runs_tests && call.exit_status.is_some() => (
            "tests",
            line,
            if call.has_failed() { "failed when last run" } else { "passed when last run" },
            FactSource::Tool,
        ),
        _ if line.starts_with("git ") && is_ok => ("branch", "", branch()?.trim_matches('\''), FactSource::Tool),
        _ => return None,
    };
    Fact::parse(&format!("{subject} {} = {value}", clip(&name.replace('=', " "), 70)), source).ok()
}
