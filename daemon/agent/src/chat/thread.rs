//! `/new`, `/save`, `/show` and `/inspect`.

use wisp_door::{Step, Stop};
use wisp_store::journal::Query;
use wisp_store::write_private;
use wisp_types::chat::{Message, Prompt, ToolSpec};
use wisp_types::event::{Details, Event};
use wisp_types::fact::FactScope;
use wisp_types::text::clip;
use wisp_types::thread::{About, Source};
use wisp_types::view::{Page, PageKind};
use wisp_types::{Failure, id};

use crate::session::Session;
use crate::thread::{Thread, condense};
use crate::turn::Halt;

/// A terminal is no place for more, and a message has a limit.
const MAX_SHOWN_CHARS: usize = 1 << 20;

fn markdown(prompt: &Prompt) -> String {
    let tools = prompt
        .tools
        .iter()
        .map(|ToolSpec { name, description, parameters }| format!("## tool {name}\n{description}\n{parameters}\n"));
    let messages = prompt.messages.iter().map(|message| {
        let json = message.to_chat_completions();
        let calls = if let Message::Assistant { calls, .. } = message { &calls[..] } else { &[] };
        let calls: String = calls.iter().map(|call| format!("call: {} {}\n", call.name, call.arguments)).collect();
        format!("## {}\n{}\n{calls}", json["role"].as_str().unwrap_or_default(), message.text())
    });
    tools.chain(messages).collect::<Vec<_>>().join("\n")
}

impl Session {
    /// The session's facts go along.
    pub(super) fn start_anew(&mut self) -> Result<String, Failure> {
        let about = About {
            id: id::random(8),
            name: None,
            title: String::new(),
            turns: 0,
            entries: 0,
            ..self.thread.about.clone()
        };
        let mut old = std::mem::replace(&mut self.thread, Thread::new(about, &self.services.threads)?);
        self.services.models.release(&old.about.id);
        self.visit.terms.thread.clone_from(&self.thread.about.id);
        self.thread.join(&self.visit.terms.session);
        self.visit.forget_files();
        old.state.facts.retain(|fact| fact.scope == FactScope::Session);
        old.state.facts.iter().for_each(|fact| self.thread.add_news(format!("(Remember: {fact})"), None));
        let state = &mut self.thread.state;
        (state.instructions, state.facts, state.facts_made) =
            (old.state.instructions, old.state.facts, old.state.facts_made);
        // Permanent facts may have changed.
        self.speaker = None;
        Ok("This is a new thread. The model has forgotten the conversation.".into())
    }

    pub(super) fn save_as(&mut self, name: &str) -> Result<String, Failure> {
        let name = Some(name)
            .filter(|name| !name.is_empty())
            .or(self.thread.about.name.as_deref())
            .unwrap_or(&self.thread.about.id)
            .to_owned();
        self.services.name_thread(&mut self.thread.about, &name)?;
        Ok(format!("This thread is kept: wisp chat --resume {name}"))
    }

    pub(super) async fn show(&mut self, which: &str) -> Result<Page, Failure> {
        let text = match which.parse().ok().filter(|number| *number <= self.thread.about.entries || which.len() < 4) {
            Some(number) => self.thread.entry_text(&self.services, number).await?,
            // The journal has the person's own commands too, and the thread has earlier sessions' calls.
            None => {
                match tokio::task::block_in_place(|| self.services.recorded_output(&self.visit.terms.session, which))? {
                    Some(output) => output.text,
                    None => self.thread.output_text(&self.services, which).await?,
                }
            }
        };
        Ok(Page { kind: PageKind::Output, turn: None, text: clip(&text, MAX_SHOWN_CHARS).into() })
    }

    /// With the prompt that is yet to be typed left out.
    async fn context(&mut self, stop: &Stop) -> Result<(Prompt, u32), Failure> {
        let recorder = self.recorder.clone();
        let speaker = self.speaker(Step { recorder: &recorder, stop }).await.map_err(|halt| match halt {
            Halt::Failed(failure) => failure,
            _ => Failure::runtime("stopped"),
        })?;
        let mut prompt = self.next_prompt(&speaker, None);
        prompt
            .messages
            .extend((!self.thread.state.news.is_empty()).then(|| Message::user(self.thread.state.news.join("\n\n"))));
        Ok((speaker.backend.as_sent(prompt), speaker.capabilities.window))
    }

    fn save_context(&mut self, prompt: &Prompt) -> Result<String, Failure> {
        let stem = self
            .services
            .door
            .home
            .contexts()
            .join(format!("{}-turn{}", self.visit.terms.session, self.thread.about.turns));
        let messages: Vec<_> = prompt.messages.iter().map(Message::to_chat_completions).collect();
        let json = serde_json::json!({ "messages": messages, "tools": prompt.tools.iter().map(ToolSpec::to_chat_completions).collect::<Vec<_>>() });
        for (path, text) in
            [(stem.with_extension("md"), markdown(prompt)), (stem.with_extension("json"), format!("{json:#}\n"))]
        {
            write_private(&path, text.as_bytes())
                .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", path.display())))?;
            self.thread.new_files.push(path);
        }
        Ok(format!("{}\nSaved as {}.md and .json", markdown(prompt), stem.display()))
    }

    fn turns_in_window(&self) -> String {
        let turns = self.thread.window.chunk_by(|a, b| a.entry.turn == b.entry.turn).filter_map(|slots| {
            let (first, last) = (&slots.first()?.entry, &slots.last()?.entry);
            let prompt = if let Some(Source::Prompt { text, .. }) = &first.source { text.lines().next() } else { None };
            Some(format!(
                "turn {}: entries {}–{}, about {} tokens: {}",
                first.turn,
                first.number,
                last.number,
                condense::tokens(slots),
                clip(prompt.unwrap_or_default(), 50)
            ))
        });
        turns.collect::<Vec<_>>().join("\n")
    }

    /// From the journal, since thinking is no part of the thread.
    fn thinking(&self, turn: Option<u64>) -> Result<String, Failure> {
        let query = Query {
            session: Some(self.visit.terms.session.clone()),
            kinds: vec!["model.reasoning".into()],
            ..Query::default()
        };
        let mut events =
            tokio::task::block_in_place(|| self.services.journal.last_events(&query, 200)).map_err(Failure::runtime)?;
        let turn = turn.map(|turn| self.thread.journal_turn(turn)).or(events.last().and_then(|event| event.place.turn));
        events.retain(|event| event.place.turn == turn);
        let thought = |event: Event| if let Details::ModelReasoning(it) = event.details { Some(it.text) } else { None };
        Ok(events.into_iter().filter_map(thought).collect::<Vec<_>>().join("\n\n"))
    }

    pub(crate) async fn inspect(&mut self, what: &str, stop: &Stop) -> Result<Page, Failure> {
        let text = match what.split_whitespace().collect::<Vec<_>>()[..] {
            ["context"] => {
                let (prompt, _) = self.context(stop).await?;
                self.save_context(&prompt)?
            }
            ["context", "next"] => markdown(&self.context(stop).await?.0),
            ["context", "turns"] => self.turns_in_window(),
            ["context", turn] if let Ok(turn) = turn.parse() => self.thread.turn_text(&self.services, turn).await?,
            ["tokens"] => {
                let (prompt, window) = self.context(stop).await?;
                let used = prompt.estimated_tokens() as f64 * self.density;
                format!("About {used:.0} of {window} tokens ({:.0}%) are in use.", used * 100.0 / f64::from(window))
            }
            ["facts", ..] => self.list_facts(what.ends_with("all"))?,
            ["summary"] => self.thread.state.summary.clone(),
            ["summary", "all"] => self.thread.state.preface.clone(),
            ["thinking", ref turn @ ..] => self.thinking(turn.first().and_then(|turn| turn.parse().ok()))?,
            _ => {
                return Err(Failure::usage(
                    "write /inspect and then: context [next, turns or N], facts [all], summary [all], or thinking [N]",
                ));
            }
        };
        let kind = what.split_whitespace().rev().find_map(|word| word.parse().ok()).unwrap_or(PageKind::Text);
        let turn = what.split_whitespace().find_map(|word| word.parse().ok());
        Ok(Page { kind, turn, text: if text.is_empty() { "There is none.".into() } else { text } })
    }
}
