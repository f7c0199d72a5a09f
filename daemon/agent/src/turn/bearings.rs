//! What a model is shown before a prompt, when it is too small to think of looking.

use wisp_door::{Step, Visit};
use wisp_types::thread::Seen;

use super::Speaker;

const MAX_PEEKS: usize = 2;

/// Whether the prompt has the file's name, or the part of it before the dot if that is in capitals, as README is.
fn is_named(path: &str, prompt: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.split('.').next().filter(|stem| stem.len() > 3 && stem.chars().all(|c| c.is_ascii_uppercase()));
    let mut words =
        prompt.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).map(|word| word.trim_end_matches('.'));
    !name.is_empty() && words.any(|word| word == name || stem.is_some_and(|stem| word.eq_ignore_ascii_case(stem)))
}

/// The folder's files, and for a model without tools the start of those that the prompt names: a note for each, and
/// the look that it stands for.
pub async fn bearings(visit: &Visit, step: Step<'_>, speaker: &Speaker, prompt: &str) -> Vec<(String, Seen)> {
    let has_tools = speaker.capabilities.tool_calling;
    // The engine's models are small, and what they are shown stays on the machine.
    if has_tools && !speaker.is_built_in {
        return Vec::new();
    }
    let names = visit.glance();
    let listing =
        || (wisp_models::files_note(&names.join(", ")), Seen { command: "ls".into(), output: names.join("\n") });
    let mut notes = Vec::from_iter((!names.is_empty()).then(listing));
    for name in names.iter().filter(|name| !has_tools && is_named(name, prompt)).take(MAX_PEEKS) {
        let Some((output, is_whole)) = visit.peek(step, name).await else { continue };
        let note = format!("({name} {}:\n{output}\n)", if is_whole { "has" } else { "is long, and starts" });
        notes.push((note, Seen { command: format!("head {name}"), output }));
    }
    notes
}
