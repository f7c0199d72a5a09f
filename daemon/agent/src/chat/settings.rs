//! `/config` and `/mode`.

use serde_json::Value;
use wisp_store::config;
use wisp_types::event::ModeChanged;
use wisp_types::text::dotted;
use wisp_types::view::{Choice, Pick};
use wisp_types::{Failure, Mode};

use super::Said;
use crate::session::Session;

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::ReadOnly => "only what is rated safe; nothing is written",
        Mode::AskAll => "nothing",
        Mode::Standard => "what is rated safe, or remembered",
        Mode::AcceptEdits => "what is safe or remembered, and edits here",
        Mode::Autopilot => "all but what is catastrophic or unsandboxed",
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

impl Session {
    pub(super) fn set_mode(&mut self, name: &str) -> Result<Said, Failure> {
        let from = self.visit.terms.mode;
        if name.is_empty() {
            let options = Mode::ALL.iter().map(|mode| Pick::new(mode, meaning(*mode))).collect();
            return Ok(Said::choice("What runs without asking?", "/mode", options, Some(from.to_string())));
        }
        let to = name.parse().map_err(Failure::usage)?;
        // From read-only to ask-all is a step towards writing, and back is one towards running unasked.
        if !self.is_person && (to > from || (from, to) == (Mode::AskAll, Mode::ReadOnly)) {
            return Err(Failure::forbidden("only a person at a terminal can loosen the mode; start wisp with --mode"));
        }
        self.visit.set_mode(to)?;
        self.recorder.record(ModeChanged { from, to });
        // The instructions say whether anything can be written.
        self.speaker.take_if(|_| from == Mode::ReadOnly || to == Mode::ReadOnly);
        Ok(Said::text(format!("The mode is {to}. Without asking, it runs {}.", meaning(to))))
    }

    pub(super) fn configure(&self, words: &str) -> Result<Said, Failure> {
        let settings = || Ok::<_, Failure>(config::shown(&self.services.settings()?.config));
        let (verb, rest) = words.split_once(' ').unwrap_or((words, ""));
        let (key, value) = rest.trim().split_once(' ').map_or((rest.trim(), ""), |(key, value)| (key, value.trim()));
        let value_in = |all: &Value| dotted(all).into_iter().find(|(known, _)| known == key).map(|(_, it)| it.clone());
        let before = settings()?;
        match (verb, key, value) {
            ("" | "list", ..) => {
                return Ok(Said::listing(dotted(&before).iter().map(|(key, it)| format!("{key} = {}", plain(it))), ""));
            }
            ("get" | "set" | "unset", "", _) => {
                let options = dotted(&before).into_iter().map(|(key, it)| Pick::new(key, plain(it))).collect();
                return Ok(Said::choice("Which setting?", &format!("/config {verb}"), options, None));
            }
            ("set", _, "") => {
                let current = value_in(&before).unwrap_or_default();
                let options =
                    ["true", "false"].into_iter().filter(|_| current.is_boolean()).map(|it| Pick::new(it, ""));
                return Ok(Said::Choice(Choice {
                    title: format!("{key}, now {}", plain(&current)),
                    line: format!("/config set {key}"),
                    options: options.collect(),
                    current: vec![plain(&current)],
                    accepts_text: !current.is_boolean(),
                    toggles: false,
                }));
            }
            ("get", ..) => {}
            ("set" | "unset", ..) => {
                let change =
                    || self.services.change_setting(key, (verb == "set").then_some(value), self.is_person, "chat");
                tokio::task::block_in_place(change)?;
            }
            _ => return Err(Failure::usage("write /config, or add: get KEY, set KEY VALUE, or unset KEY")),
        }
        match (value_in(&settings()?), verb) {
            (None, "get") => Err(Failure::usage(format!("`{key}` is not a setting; /config lists them"))),
            (Some(value), "get") => Ok(Said::text(format!("{key} = {}", plain(&value)))),
            (value, _) => Ok(Said::text(format!("{key} = {}, for new sessions", plain(&value.unwrap_or_default())))),
        }
    }
}
