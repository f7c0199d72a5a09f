//! wisp's entry in another agent's settings. The rest of the file stays as it is, comments and all.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstNode, CstRootNode};
use jsonc_parser::{ParseOptions, json};
use wisp_types::Failure;
use wisp_types::agent::Hooked;
use wisp_types::text::shell_word;

use super::protocol::names;
use crate::error::{EXIT_FAILURE, Error, Result};
use crate::render::{Para, code, span};
use crate::terminal::{self, print};

/// The agent is told to wait this long for the hook, and the hook waits a little less for the person.
const TIMEOUT_SECONDS: u32 = 600;
const MARK: &str = "\u{feff}";

fn path(agent: Hooked) -> Result<PathBuf> {
    let (variable, folder, file) = match agent {
        Hooked::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
        Hooked::Codex => ("CODEX_HOME", ".codex", "hooks.json"),
        Hooked::Gemini => ("", ".gemini", "settings.json"),
    };
    let named = std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(folder)));
    Ok(folder.ok_or_else(|| Failure::runtime("there is no home folder; set HOME"))?.join(file))
}

fn is_ours(handler: &CstNode, agent: Hooked) -> bool {
    let command = handler.as_object().and_then(|fields| fields.get("command")).map(|it| it.to_string());
    command.is_some_and(|text| text.contains("wisp") && text.contains(&format!(" hook {agent}")))
}

/// The text without any hook of wisp's but `command`.
fn edited(text: &str, agent: Hooked, command: Option<&str>) -> Result<String, String> {
    let (mark, text) = text.strip_prefix(MARK).map_or(("", text), |rest| (MARK, rest));
    let root = CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())?;
    let [event, shell] = names(agent);
    let groups = root.object_value().and_then(|settings| settings.object_value("hooks")?.array_value(event));
    for group in groups.iter().flat_map(|groups| groups.elements()) {
        let handlers = group.as_object().and_then(|group| group.array_value("hooks")).map(|it| it.elements());
        let (ours, others): (Vec<_>, Vec<_>) = handlers.into_iter().flatten().partition(|it| is_ours(it, agent));
        match (&ours[..], command) {
            ([], _) => {}
            ([only], Some(command)) if only.to_string().contains(&serde_json::Value::from(command).to_string()) => {
                return Ok(format!("{mark}{text}"));
            }
            _ if others.is_empty() => group.remove(),
            _ => ours.into_iter().for_each(CstNode::remove),
        }
    }
    if let Some(command) = command {
        let groups = root
            .object_value_or_create()
            .and_then(|it| it.object_value_or_create("hooks")?.array_value_or_create(event));
        let timeout = if agent == Hooked::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
        let group =
            json!({ "matcher": shell, "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
        groups.ok_or(format!("it is not an object in which hooks.{event} is a list"))?.append(group);
    }
    Ok(format!("{mark}{root}"))
}

/// At once, through any link, and with the mode that it had.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(&path);
    let mut file = std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder))?;
    path.metadata().map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
    Ok(file.persist(&path).map(drop)?)
}

/// Shows the change, asks unless `is_agreed`, and makes it.
pub fn change(agent: Hooked, installs: bool, is_agreed: bool) -> Result {
    let (path, program) = (path(agent)?, crate::daemon::beside("wisp")?);
    let unusable = |problem: &dyn std::fmt::Display| {
        Failure::runtime(format!(
            "{} was left alone: {problem}; mend it, or save it as UTF-8, and try again",
            path.display()
        ))
    };
    let old = match std::fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(|error| unusable(&error))?,
    };
    let command = format!("{} hook {agent} --wait {}", shell_word(&program.to_string_lossy()), TIMEOUT_SECONDS - 10);
    let new = edited(&old, agent, installs.then_some(&command)).map_err(|problem| unusable(&problem))?;
    if new == old {
        return print(&format!("{} needs no change", path.display()));
    }
    let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().missing_newline_hint(false).to_string();
    let diff = format!("{}\n{diff}", path.display());
    terminal::show(
        &diff.lines().map(|line| Para::new([span(code::diff_style(line), line)]).verbatim()).collect::<Vec<_>>(),
    );
    if !is_agreed && !terminal::can_ask() {
        return Err(Failure::usage("nothing was changed; without a terminal to ask at, pass --yes").into());
    }
    if !is_agreed && !terminal::confirm("Make this change?")? {
        return print("nothing was changed").and(Err(Error::Exit(EXIT_FAILURE)));
    }
    replace(&path, &new).map_err(|error| Failure::runtime(format!("{} cannot be written: {error}", path.display())))?;
    print(&match (installs, agent) {
        (false, _) => format!("{} no longer asks wisp.", agent.title()),
        (true, Hooked::Codex) => {
            "Trust the hook under /hooks in Codex. Commands run in its sandbox, not wisp's.".into()
        }
        (true, _) => format!("New {} sessions ask wisp. Commands run in its sandbox, not wisp's.", agent.title()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_the_file_is_kept_to_the_byte() {
        let old = "\u{feff}{\r\n\t// mine\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{ \"hooks\": [{ \"command\": \"lint\" }] }\r\n\t\t]\r\n\t},\r\n\t\"n\": 1.50\r\n}\r\n";
        let edit = |text: &str, command| edited(text, Hooked::Codex, command).unwrap();
        let new = edit(old, Some("/a/wisp hook codex"));
        assert!(new.contains("/a/wisp hook codex") && !new.replace("\r\n", "").contains('\n'), "{new}");
        assert_eq!(edit(&new, Some("/a/wisp hook codex")), new);
        assert_eq!(edit(&new, Some("/b/wisp hook codex")), new.replace("/a/", "/b/"));
        assert_eq!(edit(&new, None), old);
        assert!(["[]", "{\"hooks\": 1}", "{"].iter().all(|text| edited(text, Hooked::Codex, Some("wisp")).is_err()));
    }
}
