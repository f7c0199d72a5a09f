//! What a reply can rest on: the calls that were made, and what the person said.

use std::cell::OnceCell;

use memchr::memmem;

use crate::Call;
use crate::prose::{is_in, is_word_at};

/// A sentence of the person's that starts with one of these reports nothing.
const ORDERS: &str = "make|run|add|fix|send|pop|please|write|create|delete|remove|update|change|install|build|keep|show|tell|let|notify|ping|verify|confirm";

#[derive(Default)]
pub struct Evidence {
    /// The earlier turns' first.
    all: Vec<Call>,
    earlier: usize,
    pub(crate) prompt: String,
    /// The prompts and facts, in lower case.
    pub(crate) said: String,
    pub(crate) tools: Vec<String>,
    /// Every output and argument, in lower case.
    printed: OnceCell<String>,
}

impl Evidence {
    /// `context` is whatever else the model was told, such as earlier prompts. `tools` are those that it had.
    pub fn new(calls: Vec<Call>, earlier: Vec<Call>, prompt: &str, context: &str, tools: Vec<String>) -> Self {
        let said = format!("{context}\n{prompt}").to_lowercase();
        Self {
            earlier: earlier.len(),
            all: earlier.into_iter().chain(calls).collect(),
            prompt: prompt.to_lowercase(),
            said,
            tools,
            printed: OnceCell::new(),
        }
    }

    pub fn this_turn(&self) -> &[Call] {
        &self.all[self.earlier..]
    }

    pub(crate) fn all(&self) -> &[Call] {
        &self.all
    }

    pub(crate) fn any(&self, wanted: impl Fn(&Call) -> bool) -> bool {
        self.all.iter().any(wanted)
    }

    /// Whether the person told the model to do something, and did not only ask.
    pub(crate) fn is_request(&self) -> bool {
        let first = self.prompt.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()).unwrap_or_default();
        let is_question = self.prompt.contains('?')
            || is_in(
                "what|why|how|who|when|where|which|is|are|was|were|did|does|do|has|have|any|anything|show|list|read|tell|summarise|summarize|describe|review|check|compare|look|i|my|here",
                first,
            );
        !is_question || is_in("can|could|would|please", first)
    }

    /// The prompt's first word that is no courtesy.
    pub(crate) fn order(&self) -> &str {
        let mut words = self.prompt.split(|c: char| !c.is_alphabetic());
        words.find(|word| !word.is_empty() && !is_in("please|can|could|you", word)).unwrap_or_default()
    }

    /// "Unmounted", after "unmount it".
    pub(crate) fn is_order_in_the_past(&self, word: &str) -> bool {
        word.ends_with("ed")
            && self.order().len() > 3
            && word.strip_prefix(self.order()).is_some_and(|end| end.len() <= 3)
    }

    pub(crate) fn printed(&self) -> &str {
        self.printed.get_or_init(|| {
            let mut text = String::with_capacity(self.all.iter().map(|call| call.output.len() + 256).sum());
            for call in &self.all {
                let arguments = call
                    .arguments
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), String::from));
                arguments.for_each(|argument| text.extend([&argument, "\n"]));
                text.extend([call.line(), "\n", &call.output, "\n"]);
            }
            text.make_ascii_lowercase();
            text
        })
    }

    /// Whether this text is anywhere in it, even within a word.
    pub(crate) fn contains(&self, text: &str) -> bool {
        self.said.contains(&text.to_lowercase()) || self.has_printed(text)
    }

    pub(crate) fn has_printed(&self, text: &str) -> bool {
        memmem::find(self.printed().as_bytes(), text.to_ascii_lowercase().as_bytes()).is_some()
    }

    /// Whether this text is in it, and not as a part of a longer word or number.
    pub(crate) fn mentions(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        [&self.said[..], self.printed()]
            .iter()
            .any(|all| memmem::find_iter(all.as_bytes(), &text).any(|at| is_word_at(all, at, text.len())))
    }

    /// Whether the person has reported something in this very word, or a document that was read has.
    pub(crate) fn retells(&self, word: &str) -> bool {
        let has_word = |text: &str| text.match_indices(word).any(|(at, _)| is_word_at(text, at, word.len()));
        let is_wish = |sentence: &str| {
            sentence.trim_end().ends_with('?')
                || sentence.split_whitespace().next().is_some_and(|first| is_in(ORDERS, first))
                || ["sure", "until", "get ", "check", "whether", " if ", "want", "need", "should", "so that"]
                    .iter()
                    .any(|it| sentence.contains(it))
        };
        self.said.split_inclusive(['.', '?', '\n']).any(|sentence| has_word(sentence) && !is_wish(sentence))
            || self.any(|call| {
                call.shows_document() && call.ends().iter().any(|text| has_word(&text.to_ascii_lowercase()))
            })
    }
}
