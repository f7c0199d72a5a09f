//! `config.json`: read afresh for each session, and changed only to something that is valid.

mod change;
mod custom_tool;
mod extensions;
mod keys;
mod loosening;
pub mod project;
mod settings;

use std::path::PathBuf;
use std::sync::Arc;

pub use change::Change;
pub use custom_tool::{Argument, CustomTool};
pub use extensions::{Hook, Hooks, Server, names_tool};
use keys::unknown_key;
pub use keys::{keys, shown};
pub use loosening::loosens;
use parking_lot::Mutex;
pub use settings::*;
use wisp_types::Failure;
use wisp_types::chat::OWN_TOOLS;
use wisp_types::extension::SERVER_MARK;

use crate::{Home, read_text};

pub const MAX_BYTES: u64 = 1 << 20;
/// How many are warned of. Finding the nearest setting to each takes a while.
const MAX_UNKNOWN_KEYS: usize = 20;

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    pub config: Config,
    /// About whatever in the file does nothing.
    pub warnings: Vec<String>,
}

pub struct ConfigFile {
    path: PathBuf,
    /// The text last read, so that its patterns are not compiled again for every session.
    last: Mutex<Option<(String, Arc<Loaded>)>>,
    editing: Mutex<()>,
}

impl ConfigFile {
    pub fn new(home: &Home) -> Self {
        Self { path: home.config(), last: Mutex::default(), editing: Mutex::default() }
    }

    fn malformed(&self, problem: impl std::fmt::Display) -> Failure {
        Failure::usage(format!(
            "{} is malformed: {problem}. Mend it, or delete it to get the defaults",
            self.path.display()
        ))
    }

    fn text(&self) -> Result<String, Failure> {
        let text = read_text(&self.path, MAX_BYTES).map_err(|error| self.malformed(error))?.unwrap_or_default();
        Ok(if text.trim().is_empty() { "{}".into() } else { text })
    }

    pub fn load(&self) -> Result<Arc<Loaded>, Failure> {
        let text = self.text()?;
        let mut last = self.last.lock();
        if let Some((_, loaded)) = last.as_ref().filter(|(seen, _)| *seen == text) {
            return Ok(Arc::clone(loaded));
        }
        let loaded = Arc::new(parse(&text).map_err(|problem| self.malformed(problem))?);
        *last = Some((text, Arc::clone(&loaded)));
        Ok(loaded)
    }
}

fn parse(text: &str) -> Result<Loaded, String> {
    if !text.trim_start().starts_with('{') {
        return Err("it must be one JSON object, starting with `{` at line 1".into());
    }
    let (mut unknown, mut reader) = (Vec::new(), serde_json::Deserializer::from_str(text));
    let config: Config = serde_ignored::deserialize(&mut reader, |key| unknown.push(key.to_string()))
        .and_then(|config| reader.end().map(|()| config))
        .map_err(|error| error.to_string())?;
    if config.version != 1 {
        return Err(format!("its version is {}, and this release reads only 1", config.version));
    }
    for (index, tool) in config.tools.custom.iter().enumerate() {
        let is_repeated = config.tools.custom[..index].iter().any(|earlier| earlier.name == tool.name);
        let checked = if is_repeated { Err("its name is used twice".into()) } else { tool.check() };
        let line =
            || text.lines().position(|line| line.contains(&format!("\"{}\"", tool.name))).map_or(1, |index| index + 1);
        checked.map_err(|problem| format!("the custom tool `{}`: {problem} at line {}", tool.name, line()))?;
    }
    let mut warnings: Vec<_> = unknown.iter().take(MAX_UNKNOWN_KEYS).map(|key| unknown_key(key)).collect();
    let unusable = config.mcp_servers.iter().filter_map(|(name, server)| Some((name, server.check(name).err()?)));
    warnings.extend(unusable.map(|(name, problem)| format!("the server `{name}` is skipped: {problem}")));
    warnings.extend(idle_settings(&config));
    Ok(Loaded { config: config.with_usual_addresses(), warnings })
}

/// Settings that are meant to restrict, and as they stand do nothing.
pub fn idle_settings(config: &Config) -> impl Iterator<Item = String> {
    let (tools, sandbox) = (&config.tools, &config.command_policy.sandbox);
    let is_tool = |name: &&String| {
        OWN_TOOLS.contains(&name.as_str())
            || name.contains(SERVER_MARK)
            || tools.custom.iter().any(|tool| tool.name == **name)
    };
    let misnamed = tools
        .disabled
        .iter()
        .filter(move |name| !is_tool(name))
        .map(|name| format!("tools.disabled has `{name}`, which is not a tool"));
    let is_ungated = !sandbox.denied_domains.is_empty() && sandbox.allowed_domains.is_empty();
    let pasted = config.command_policy.deny.iter().filter(|pattern| pattern.text.contains('\u{a0}'));
    let pasted =
        pasted.map(|it| format!("the deny pattern `{}` has a no-break space, which matches no ordinary one", it.text));
    misnamed.chain(pasted).chain(is_ungated.then(|| {
        "deniedDomains does nothing while allowedDomains is empty; set that to [\"*\"] to allow the rest".into()
    }))
}
