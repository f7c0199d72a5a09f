//! What a line of chat could be completed to, and the lines that were typed before.

use wisp_door::Caller;
use wisp_store::config;
use wisp_store::journal::Query;
use wisp_types::event::Details;
use wisp_types::view::{Completions, Pick};
use wisp_types::{Failure, Scope};

use super::help::COMMANDS;
use crate::Services;

const MAX_CANDIDATES: usize = 200;
/// A folder of more entries than this is not read to its end.
const MAX_ENTRIES: usize = 20_000;
const HISTORY_EVENTS: usize = 600;
const MAX_HISTORY_LINE_BYTES: usize = 4096;

fn paths(word: &str, caller: &Caller) -> Vec<Pick> {
    let (folder, start) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    let pick = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok().filter(|name| name.starts_with(start))?;
        let label = format!("{name}{}", if entry.path().is_dir() { "/" } else { "" });
        let is_shown = (!name.starts_with('.') || !start.is_empty()) && !name.contains(char::is_control);
        is_shown.then(|| Pick { value: format!("{folder}{label}"), label, detail: String::new() })
    };
    let entries = caller.path(folder).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.take(MAX_ENTRIES).filter_map(pick).collect();
    found.sort_by(|a, b| a.value.cmp(&b.value));
    found
}

/// So that a file's name stays one word of a shell line, and no more than a word.
fn escaped(path: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./~,+@%:=".contains(c);
    path.chars().flat_map(|c| (!is_plain(c)).then_some('\\').into_iter().chain([c])).collect()
}

impl Services {
    /// `before` is the line up to the cursor.
    pub async fn complete(&self, before: &str, caller: &Caller) -> Completions {
        let is_start = |c: char| c.is_whitespace() || "!`\"'(".contains(c);
        let from = before.trim_end_matches(|c| !is_start(c)).len();
        let (word, earlier) = (&before[from..], before[..from].split_whitespace().collect::<Vec<_>>());
        let bare = |names: &mut dyn Iterator<Item = &str>| names.map(|name| Pick::new(name, "")).collect::<Vec<_>>();
        let mut candidates = match earlier[..] {
            [] if word.starts_with('/') && !word[1..].contains('/') => {
                COMMANDS.iter().map(|entry| Pick::new(entry.name(), entry.purpose)).collect()
            }
            ["/model"] | ["/models", "enable" | "disable" | "check"] => {
                self.model_picks(caller).await.unwrap_or_default()
            }
            ["/config", "get" | "set" | "unset"] => bare(&mut config::keys().iter().map(String::as_str)),
            ["/approvals", "revoke"] => self.grant_picks().unwrap_or_default(),
            ["/approvals", "approve", _] => bare(&mut Scope::ALL.iter().map(|scope| scope.name())),
            [desk @ ("/approvals" | "/facts" | "/questions"), verb] if verb != "pending" => {
                self.request_picks(&desk[1..])
            }
            [name] if let Some(entry) = COMMANDS.iter().find(|entry| entry.name() == name) => {
                bare(&mut entry.words.split_whitespace())
            }
            [name, ..] if COMMANDS.iter().any(|entry| entry.name() == name) => Vec::new(),
            _ => tokio::task::block_in_place(|| paths(word, caller)),
        };
        candidates.retain(|pick| pick.value.starts_with(word));
        candidates.truncate(MAX_CANDIDATES);
        if before.starts_with('!') {
            candidates.iter_mut().for_each(|pick| pick.value = escaped(&pick.value));
        }
        Completions { from, candidates }
    }

    /// The latest prompts and `!` lines of any chat, oldest first. They come from the journal, so no face keeps a file.
    pub fn history(&self) -> Result<Vec<String>, Failure> {
        let query = Query {
            kinds: ["prompt", "command.typed"].map(String::from).into(),
            most_bytes: Some(64 << 10),
            ..Query::default()
        };
        let mut lines = Vec::new();
        for event in self.journal.last_events(&query, HISTORY_EVENTS).map_err(Failure::runtime)? {
            match event.details {
                Details::PromptGiven(it) if it.chat => lines.push(it.text),
                Details::CommandTyped(it) => lines.push(format!("!{}", it.command)),
                _ => {}
            }
        }
        lines.retain(|line| line.len() <= MAX_HISTORY_LINE_BYTES);
        lines.dedup();
        Ok(lines)
    }
}
