//! `config.json`: read afresh for each session, and changed only to something that is valid.

mod custom_tool;
mod extensions;
mod loosening;
pub mod project;
mod settings;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

pub use custom_tool::{Argument, CustomTool};
pub use extensions::{Hook, Hooks, Server, names_tool};
pub use loosening::loosens;
use parking_lot::Mutex;
use serde_json::{Map, Value};
pub use settings::*;
use wisp_types::chat::OWN_TOOLS;
use wisp_types::extension::SERVER_MARK;
use wisp_types::{Failure, encoding};

use crate::{Home, write_private};

pub const MAX_BYTES: u64 = 1 << 20;
const HIDDEN: &str = "(hidden)";

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    pub config: Config,
    /// One for each key that is not a setting.
    pub warnings: Vec<String>,
}

pub struct ConfigFile {
    path: PathBuf,
    /// The text last read, so that its patterns are not compiled again for every session.
    last: Mutex<Option<(String, Arc<Loaded>)>>,
    editing: Mutex<()>,
}

/// A change that was made. Keys are hidden in both values.
pub struct Change {
    pub old: Value,
    pub new: Value,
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
        let mut bytes = Vec::new();
        match std::fs::File::open(&self.path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(self.malformed(error)),
            Ok(length) if length as u64 > MAX_BYTES => return Err(self.malformed("it is larger than 1 MiB")),
            _ => {}
        }
        let text = encoding::decode(&bytes);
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

    /// Sets a dotted key, or with no value unsets it. `may_loosen` is whether a person is asking.
    pub fn change(&self, key: &str, value: Option<&str>, may_loosen: bool) -> Result<Change, Failure> {
        value.map(|value| check_usable(key, value)).transpose()?;
        let _editing = self.editing.lock();
        let text = self.text()?;
        let document: Value = serde_json::from_str(&text).map_err(|error| self.malformed(error))?;
        // A file with a bad value can still be mended with `config set`, by a person.
        let before = parse(&text).ok();
        let path = key_path(key);
        let attempt = |value: Option<Value>| {
            let mut changed = document.clone();
            put(&mut changed, &path, value);
            let text = format!("{changed:#}\n");
            parse(&text).map(|loaded| (text, loaded))
        };
        let (text, after) = match value {
            None => attempt(None),
            Some(text) => match serde_json::from_str(text) {
                Ok(json) => attempt(Some(json)).or_else(|problem| attempt(Some(text.into())).map_err(|_| problem)),
                Err(_) => attempt(Some(text.into())),
            },
        }
        .map_err(|problem| {
            Failure::usage(format!("{key} was not changed: {}", problem.split(" at line ").next().unwrap_or_default()))
        })?;
        let (old, new) =
            (before.as_ref().map(|loaded| shown(&loaded.config)).unwrap_or_default(), shown(&after.config));
        if lookup(&new, &path).is_none() && (value.is_some() || lookup(&document, &path).is_none()) {
            return Err(Failure::usage(unknown_key(key)));
        }
        if !may_loosen && before.is_none_or(|before| loosens(&before.config, &after.config)) {
            return Err(Failure::forbidden(format!(
                "this change to {key} loosens the rules, so it must be made at a terminal"
            )));
        }
        write_private(&self.path, text.as_bytes())
            .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", self.path.display())))?;
        let at_key = |settings: &Value| lookup(settings, &path).cloned().unwrap_or_default();
        Ok(Change { old: at_key(&old), new: at_key(&new) })
    }
}

fn parse(text: &str) -> Result<Loaded, String> {
    if !text.trim_start().starts_with('{') {
        return Err("it must be one JSON object, starting with `{` at line 1".into());
    }
    let (mut warnings, mut reader) = (Vec::new(), serde_json::Deserializer::from_str(text));
    let config: Config = serde_ignored::deserialize(&mut reader, |key| warnings.push(unknown_key(&key.to_string())))
        .and_then(|config| reader.end().map(|()| config))
        .map_err(|error| error.to_string())?;
    if config.version != 1 {
        return Err(format!("its version is {}, and this release reads only 1", config.version));
    }
    for (index, tool) in config.tools.custom.iter().enumerate() {
        let is_repeated = config.tools.custom[..index].iter().any(|earlier| earlier.name == tool.name);
        let checked = if is_repeated { Err("its name is used twice".into()) } else { tool.check() };
        let line =
            text.lines().position(|line| line.contains(&format!("\"{}\"", tool.name))).map_or(1, |index| index + 1);
        checked.map_err(|problem| format!("the custom tool `{}`: {problem} at line {line}", tool.name))?;
    }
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
    misnamed.chain(is_ungated.then(|| {
        "deniedDomains does nothing while allowedDomains is empty; set that to [\"*\"] to allow the rest".into()
    }))
}

/// What would be well-formed in the file, and yet stop every session.
fn check_usable(key: &str, value: &str) -> Result<(), Failure> {
    let problem = match (key, value.trim_matches('"')) {
        ("model", name) if name != "system" && !name.contains(':') => {
            "write it as BACKEND:NAME; `wisp models list` names some"
        }
        (_, url) if key.ends_with(".baseURL") && !url.starts_with("http://") && !url.starts_with("https://") => {
            "it must start with http:// or https://"
        }
        _ => return Ok(()),
    };
    Err(Failure::usage(format!("{key} was not changed: {problem}")))
}

/// The settings as JSON, with keys hidden.
pub fn shown(config: &Config) -> Value {
    let mut settings = serde_json::to_value(config).unwrap_or_default();
    let groups = settings.as_object_mut().into_iter().flat_map(Map::values_mut);
    groups
        .filter_map(|group| group.get_mut("apiKey"))
        .filter(|key| !key.is_null())
        .for_each(|key| *key = HIDDEN.into());
    let servers = settings["mcpServers"].as_object_mut().into_iter().flat_map(Map::values_mut);
    servers.filter_map(|it| it["env"].as_object_mut()).flat_map(Map::values_mut).for_each(|it| *it = HIDDEN.into());
    settings
}

/// Every dotted key that is a setting whatever the file holds.
pub fn keys() -> Vec<String> {
    wisp_types::text::dotted(&shown(&Config::default())).into_iter().map(|(key, _)| key).collect()
}

fn unknown_key(key: &str) -> String {
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
    let groups = keys()
        .into_iter()
        .flat_map(|known| [known.rsplit_once('.').map(|(group, _)| group.to_owned()), Some(known)])
        .flatten();
    // A key in the wrong group is as likely a slip as one misspelt.
    let distance =
        |known: &String| strsim::levenshtein(key, known).min(strsim::levenshtein(&last(key), &last(known)) + 3);
    let nearest = groups.filter(|_| key.len() < 200).min_by_key(distance).unwrap_or_default();
    if nearest == key {
        return format!(
            "`{key}` is not a setting as one key: in the file each dot is a nested object, as `wisp config set` \
                writes it"
        );
    }
    format!("`{key}` is not a setting; the nearest is `{nearest}`")
}

/// A model's name may have dots in it: `openai.models.qwen3.5.contextLength`.
fn key_path(key: &str) -> Vec<&str> {
    match key.split_once(".models.") {
        Some((backend, rest)) => {
            let settings: [&[&str]; 7] = [
                &["contextLength"],
                &["capabilities"],
                &["think"],
                &["verified"],
                &["price"],
                &["price", "input"],
                &["price", "output"],
            ];
            let named = settings
                .into_iter()
                .find_map(|setting| Some((rest.strip_suffix(&format!(".{}", setting.join(".")))?, setting)));
            let (model, setting) = named.unwrap_or((rest, &[]));
            [&[backend, "models", model], setting].concat()
        }
        None => key.split('.').collect(),
    }
}

fn lookup<'a>(settings: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(settings, |value, name| value.get(name))
}

fn put(document: &mut Value, path: &[&str], value: Option<Value>) {
    let (Some(object), Some((name, below))) = (document.as_object_mut(), path.split_first()) else { return };
    match value {
        Some(value) if below.is_empty() => _ = object.insert((*name).into(), value),
        None if below.is_empty() => _ = object.shift_remove(*name),
        None if !object.contains_key(*name) => {}
        value => put(object.entry(*name).or_insert_with(|| Map::new().into()), below, value),
    }
}
