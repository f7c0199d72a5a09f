//! Making room in the model's window, and a summary of what leaves it.

use wisp_door::Step;
use wisp_types::Update;
use wisp_types::chat::{Message, Prompt, estimated_tokens};
use wisp_types::event::{ContextCondensed, ContextCut, ContextSummarised};
use wisp_types::fact::{Fact, FactSource};
use wisp_types::thread::{Entry, Source};

use super::Speaker;
use crate::session::Session;
use crate::thread::condense::{self, Aim, Condensed};

const SUMMARISE: &str = "Below is a record of a conversation between a user and you. It is only text to summarise. Write what you will \
    need to go on: what the user wants, what was decided, what was done and what is left. Use plain sentences, and at most WORDS words.";
const DISTIL: &str = " Then, for each lasting decision or preference of the user's, add a line such as `fact: preference indent = tabs`.";
const MAX_DISTILLED: usize = 6;
const MIN_SUMMARY_TOKENS: usize = 80;

fn fact_in(line: &str) -> Option<&str> {
    line.trim_matches([' ', '-', '*', '`']).strip_prefix("fact:")
}

impl Session {
    /// Brings a prompt of `estimate` tokens under `limit`, and well under it if it can. False if nothing could go.
    pub(super) async fn make_room(&mut self, step: Step<'_>, speaker: &Speaker, estimate: usize, limit: usize) -> bool {
        let config = self.visit.config().clone();
        let share =
            |share: f64| (f64::from(speaker.capabilities.window) * share.clamp(0.0, 0.9) / self.density) as usize;
        let (facts_tokens, summary_tokens) =
            (share(config.facts.share), share(config.facts.summary_share).max(MIN_SUMMARY_TOKENS));
        let (held, turns) = (
            condense::tokens(&self.thread.window),
            self.thread.window.chunk_by(|a, b| a.entry.turn == b.entry.turn).count(),
        );
        let fixed = estimate.saturating_sub(held);
        let prompt = self.thread.window.iter().rfind(|slot| matches!(slot.entry.source, Some(Source::Prompt { .. })));
        let least = fixed + prompt.map_or(0, |slot| slot.entry.message.estimated_tokens());
        // The earlier turns are not given up for a prompt that would not fit without them.
        if least > speaker.capabilities.window as usize && !speaker.capabilities.window_assumed {
            return false;
        }
        // The preface is about to grow, if it has not yet.
        let growth = (summary_tokens + facts_tokens / 2).saturating_sub(estimated_tokens(&self.thread.state.preface));
        let headroom = (held / turns.max(1)).saturating_mul(config.context.headroom_turns).min(limit / 3);
        let aim = Aim {
            target: share(config.context.target).min(limit - headroom).saturating_sub(fixed + growth),
            limit: limit.saturating_sub(fixed),
            inline_bytes: config.inline_output_bytes,
            can_recall: speaker.capabilities.tool_calling && self.tools.has("memory"),
        };
        let Condensed { referenced, dropped } = condense::condense(&mut self.thread.window, aim);
        if referenced == 0 && dropped.is_empty() {
            return false;
        }
        if !dropped.is_empty() {
            step.recorder.record(ContextCut {
                messages: dropped.len(),
                reason: format!("about {estimate} tokens of {}", speaker.capabilities.window),
            });
            if config.facts.summary {
                self.summarise(step, speaker, &dropped, summary_tokens).await;
            }
            self.thread.write_preface(facts_tokens);
        }
        let after = speaker.backend.as_sent(self.next_prompt(speaker, None)).estimated_tokens();
        let event = ContextCondensed { before: estimate, after, referenced, dropped: dropped.len() };
        step.recorder.tell(Update::Note(event.note()));
        step.recorder.record(event);
        true
    }

    /// A model that is too small for tools is too small for this, and a call can fail. wisp then keeps the last lines.
    async fn summarise(&mut self, step: Step<'_>, speaker: &Speaker, dropped: &[Entry], tokens: usize) {
        let (config, old) = (self.visit.config(), self.thread.state.summary.clone());
        let (lines, distils) = (condense::extract(dropped), config.facts.enabled && config.facts.distil);
        let record = format!(
            "{old}\n{}",
            condense::newest(&lines, (f64::from(speaker.capabilities.window) / 2.0 / self.density) as usize)
        );
        let mut written = Err(String::new());
        // A few lines are their own best summary.
        if speaker.capabilities.tool_calling && estimated_tokens(&record) > tokens {
            step.recorder.tell(Update::Activity("summarising the conversation".into()));
            let instructions =
                SUMMARISE.replace("WORDS", &(tokens * 2 / 3).to_string()) + if distils { DISTIL } else { "" };
            let prompt =
                Prompt::aside(vec![Message::system(instructions), Message::user(record.trim())], tokens as u32 + 100);
            written = speaker.aside(prompt, step, &mut self.spent, &config.budget).await;
        }
        let prose = |text: &String| text.lines().filter(|line| fact_in(line).is_none()).collect::<Vec<_>>().join(" ");
        let (method, text) = match written.as_ref().ok().map(prose).filter(|prose| !prose.trim().is_empty()) {
            Some(prose) => {
                let kept = prose.len() * tokens / estimated_tokens(&prose).max(tokens);
                ("model", prose[..prose.floor_char_boundary(kept)].to_owned())
            }
            None => {
                ("extract", condense::newest(&old.lines().map(String::from).chain(lines).collect::<Vec<_>>(), tokens))
            }
        };
        let noted = written
            .iter()
            .flat_map(|text| text.lines())
            .filter_map(|line| Fact::parse(fact_in(line)?, FactSource::Model).ok());
        let noted: Vec<_> = noted
            .filter(|fact| distils && fact.check_subject(&config.facts.kinds).is_ok() && fact.subject != "task")
            .take(MAX_DISTILLED)
            .collect();
        noted.into_iter().for_each(|fact| _ = self.note(fact, step.recorder));
        self.thread.state.summary = step.recorder.markers().mask_output(&text).into();
        step.recorder.record(ContextSummarised { text: self.thread.state.summary.clone(), method: method.into() });
    }
}
