//! Where a chat stands: its status line, `/status`, `/stats`, `/history` and `/audit`.

use jiff::tz::TimeZone;
use wisp_store::journal::Query;
use wisp_types::chat::Usage;
use wisp_types::event::{Details, Event};
use wisp_types::report::TurnReport;
use wisp_types::text::{clip, count, inert_line};
use wisp_types::thread::{Entry, Source};
use wisp_types::view::Standing;
use wisp_types::{Failure, Update};

use super::Said;
use crate::session::Session;

const LISTED_EVENTS: usize = 30;
const LISTED_CHARS: usize = 100;

/// What a session's replies have taken.
#[derive(Default)]
pub struct Tally {
    turns: usize,
    calls: usize,
    flagged: usize,
    usage: Usage,
    seconds: f64,
}

impl Tally {
    pub fn add(&mut self, report: &TurnReport) {
        (self.turns, self.calls) = (self.turns + 1, self.calls + report.calls.len());
        self.flagged += usize::from(report.verification.as_ref().is_some_and(|it| !it.claims.is_empty()));
        self.usage += report.receipt.usage;
        self.seconds += report.receipt.seconds;
    }

    pub fn describe(&self) -> String {
        let Self { turns, calls, flagged, usage: Usage { input, output, cached, .. }, seconds } = self;
        format!(
            "{} with {}, in {seconds:.1} s\n{input} tokens read ({cached} from the cache), {output} written\n{flagged} with an unsupported claim",
            count(*turns, "turn"),
            count(*calls, "call"),
        )
    }
}

impl Session {
    fn standing(&self) -> Standing {
        let (config, about) = (self.visit.config(), &self.thread.about);
        let used = |speaker: &crate::turn::Speaker| {
            let tokens = speaker.backend.as_sent(self.next_prompt(speaker, None)).estimated_tokens();
            (tokens as f64 * self.density / f64::from(speaker.capabilities.window.max(1))).min(1.0)
        };
        Standing {
            thread: about.id.clone(),
            turns: about.turns,
            model: about.model.clone(),
            directory: self.visit.caller.directory.clone(),
            mode: self.visit.terms.mode,
            is_confined: self.visit.is_confined(),
            context_used: self.speaker.as_ref().map(used),
            think: self.think.or(self.model().ok().and_then(|model| model.think)).map(|think| think.to_string()),
            shown_output_lines: config.shown_output_lines,
            persist_days: config.approval.persist_days,
        }
    }

    /// The repository's state follows when git has given it.
    pub(crate) fn tell_standing(&self, is_first: bool) {
        if !self.is_rich {
            return;
        }
        if let Some((branch, survey)) = self.visit.vcs() {
            is_first.then(|| self.recorder.tell(Update::Vcs(branch)));
            let recorder = self.recorder.clone();
            let told = async move { survey.await.map(|vcs| recorder.tell(Update::Vcs(vcs))) };
            tokio::spawn(self.over.clone().run_until_cancelled_owned(told));
        }
        self.recorder.tell(Update::Standing(Box::new(self.standing())));
    }

    pub(super) fn status(&self) -> Said {
        let Standing { thread, turns, model, directory, mode, is_confined, context_used, .. } = self.standing();
        let sandbox = self.services.door.sandbox(self.visit.config().command_policy.sandbox.backend);
        let rows = [
            ("model", model),
            ("folder", directory.display().to_string()),
            ("mode", mode.to_string()),
            (
                "sandbox",
                if is_confined { sandbox.map_or_else(|why| why, |it| it.backend.name().into()) } else { "none".into() },
            ),
            ("thread", format!("{thread}, {}", count(turns as usize, "turn"))),
            ("session", self.visit.terms.session.clone()),
            (
                "context",
                context_used.map_or_else(|| "not measured yet".into(), |used| format!("{:.0}% used", used * 100.0)),
            ),
            ("waiting", count(self.visit.inbox().pending().len(), "request")),
        ];
        Said::listing(rows.into_iter().map(|(name, value)| format!("{name:<9}{value}")), "")
    }

    pub(super) async fn prompts(&mut self) -> Result<Said, Failure> {
        let is_prompt = |entry: &Entry| matches!(entry.source, Some(Source::Prompt { .. }));
        let entries = self.thread.stored(&self.services, 1, is_prompt, |_| false).await?;
        let row = |entry: Entry| match entry.source {
            Some(Source::Prompt { text, .. }) => {
                Some(format!("{:>4}  {}", entry.turn, inert_line(&clip(&text, LISTED_CHARS))))
            }
            _ => None,
        };
        Ok(Said::listing(entries.into_iter().filter_map(row), "There has been no prompt yet."))
    }

    pub(super) fn audit(&self, which: &str) -> Result<Said, Failure> {
        let query = match which {
            "sessions" => Query { kinds: vec!["session.start".into()], ..Query::default() },
            "" => Query { session: Some(self.visit.terms.session.clone()), ..Query::default() },
            id => Query { session: Some(id.into()), ..Query::default() },
        };
        let events = tokio::task::block_in_place(|| self.services.journal.last_events(&query, LISTED_EVENTS));
        let row = |event: Event| {
            let time = event.time.to_zoned_datetime(TimeZone::system());
            let (id, about) = match &event.details {
                Details::SessionStart(it) if which == "sessions" => {
                    (event.place.session, format!("{} {} in {}", time.date(), it.entry_point, it.directory.display()))
                }
                other => (
                    event.id[..event.id.floor_char_boundary(6)].into(),
                    format!("{} {}", other.kind(), other.summary()),
                ),
            };
            format!("{} {id} {}", time.strftime("%T"), inert_line(&clip(&about, LISTED_CHARS)))
        };
        Ok(Said::listing(events.map_err(Failure::runtime)?.into_iter().map(row), "The journal has nothing of it."))
    }
}
