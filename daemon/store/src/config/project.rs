//! What a project's `.wisp/config.json` and `.mcp.json` may say.
//!
//! Nothing is merged. Each setting that a project can tighten has a line here that can only tighten it, so one that is
//! added to the config later is out of a project's reach until it is given a line too.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use wisp_types::Mode;
use wisp_types::text::{clip, dotted};

use super::{Checked, Config, FullPath, Hooks, Server};

pub const MAX_BYTES: u64 = 64 << 10;
/// A short pattern can compile to a great deal.
const MAX_PATTERNS: usize = 100;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_WARNINGS: usize = 20;

const LOOSER: &str = "it is looser than your own setting";

/// What a project's config says besides the settings that it has tightened.
#[derive(Debug, Default)]
pub struct ProjectConfig {
    /// No session has a looser one.
    pub mode: Option<Mode>,
    /// None of them runs until it is trusted.
    pub hooks: Hooks,
    pub warnings: Vec<String>,
}

fn object(text: &str) -> Result<Value, String> {
    let document = serde_json::from_str::<Value>(if text.trim().is_empty() { "{}" } else { text });
    Some(document.map_err(|error| error.to_string())?)
        .filter(Value::is_object)
        .ok_or_else(|| "it must be one JSON object".into())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| error.to_string())
}

fn patterns(value: &Value) -> Result<Vec<Checked<regex::Regex>>, String> {
    let texts: Vec<String> = read(value)?;
    if texts.len() > MAX_PATTERNS {
        return Err(format!("it has more than {MAX_PATTERNS} patterns"));
    }
    let compile = |text: String| {
        let value = regex::RegexBuilder::new(&text).size_limit(MAX_PATTERN_BYTES).build();
        Ok(Checked { value: value.map_err(|error| error.to_string())?, text })
    };
    texts.into_iter().map(compile).collect()
}

/// Each of these gives why the project's value was not taken, if it was not.
type Ignored = Option<&'static str>;

fn lower<T: Ord + Copy>(own: &mut T, wanted: T) -> Ignored {
    *own = wanted.min(*own);
    (*own != wanted).then_some(LOOSER)
}

fn raise(own: &mut bool, wanted: bool) -> Ignored {
    *own |= wanted;
    (*own != wanted).then_some(LOOSER)
}

fn add<T>(own: &mut Vec<T>, more: Vec<T>) -> Ignored {
    own.extend(more);
    None
}

/// For a list that restricts only once it has entries. Dropping one of the person's could turn a refusal into a question.
fn fill<T: PartialEq>(own: &mut Vec<T>, wanted: Vec<T>) -> Ignored {
    if own.is_empty() || *own == wanted {
        *own = wanted;
        return None;
    }
    Some("you have such a list of your own")
}

/// A path below a dropped one goes too: it may be a link that a command planted there.
fn narrow(own: &mut Vec<Checked<FullPath>>, wanted: &[Checked<FullPath>]) -> Ignored {
    let asks_more = wanted.iter().any(|path| !own.contains(path));
    let dropped: Vec<_> = own.extract_if(.., |path| !wanted.contains(path)).collect();
    own.retain(|path| !dropped.iter().any(|above| Path::new(path.text.trim()).starts_with(above.text.trim())));
    asks_more.then_some("of its paths only those that your own config lists count")
}

fn tighten_one(config: &mut Config, key: &str, value: &Value, folder: &Path) -> Result<Ignored, String> {
    let (approval, policy) = (&mut config.approval, &mut config.command_policy);
    let sandbox = &mut policy.sandbox;
    let anchored = |path: String| match path.trim() {
        full if full.starts_with(['/', '~', '$']) => full.into(),
        relative => folder.join(relative).to_string_lossy().into_owned(),
    };
    Ok(match key {
        "approval.threshold" => lower(&mut approval.threshold, read(value)?),
        "approval.allowUnattended" => lower(&mut approval.allow_unattended, read(value)?),
        "approval.review" => lower(&mut approval.review, read(value)?),
        "commandPolicy.deny" => add(&mut policy.deny, patterns(value)?),
        "commandPolicy.allow" => fill(&mut policy.allow, patterns(value)?),
        "commandPolicy.sandbox.enabled" => {
            // Without the sandbox the person has no reviewer, and it must not give them one.
            approval.review &= sandbox.enabled;
            raise(&mut sandbox.enabled, read(value)?)
        }
        "commandPolicy.sandbox.confineReads" => raise(&mut sandbox.confine_reads, read(value)?),
        "commandPolicy.sandbox.allowNetwork" => lower(&mut sandbox.allow_network, read(value)?),
        "commandPolicy.sandbox.allowOutsideSandbox" => lower(&mut sandbox.allow_outside_sandbox, read(value)?),
        "commandPolicy.sandbox.allowedDomains" => fill(&mut sandbox.allowed_domains, read(value)?),
        "commandPolicy.sandbox.deniedDomains" => add(&mut sandbox.denied_domains, read(value)?),
        "commandPolicy.sandbox.denyRead" => {
            add(&mut sandbox.deny_read, read::<Vec<String>>(value)?.into_iter().map(anchored).collect())
        }
        "commandPolicy.sandbox.allowSockets" => narrow(&mut sandbox.allow_sockets, &read::<Vec<_>>(value)?),
        "commandPolicy.sandbox.writablePaths" => match (&mut sandbox.writable_paths, read::<Vec<_>>(value)?) {
            (None, wanted) if !wanted.is_empty() => Some(LOOSER),
            (own, wanted) => narrow(own.get_or_insert_default(), &wanted),
        },
        _ => Some("a project can only tighten the rules"),
    })
}

/// Tightens `config` as the text of the project's config in `folder` asks. An error leaves it half done.
pub fn tighten(config: &mut Config, text: &str, folder: &Path) -> Result<ProjectConfig, String> {
    let (mut document, mut project) = (object(text)?, ProjectConfig::default());
    let mut ignored = Vec::new();
    if let Some(hooks) = document.as_object_mut().and_then(|entries| entries.remove("hooks")) {
        let unknown = |key: serde_ignored::Path| ignored.push((format!("hooks.{key}"), "hooks have no such key"));
        project.hooks = serde_ignored::deserialize(hooks, unknown).map_err(|error| format!("`hooks`: {error}"))?;
    }
    if project.hooks.all().any(|(_, hook)| hook.sandbox == Some(false)) {
        ignored.push(("sandbox".into(), "only your own config can exempt a hook"));
    }
    let says_something = |(_, value): &(String, &Value)| !value.is_null() && value.as_object().is_none();
    for (key, value) in dotted(&document).into_iter().filter(says_something) {
        let why = match key.as_str() {
            "version" | "$schema" => Ok(None),
            "mode" => read::<Mode>(value).map(|mode| {
                project.mode = Some(mode);
                (mode > Mode::default()).then_some("a project's mode is only the loosest that you can pick")
            }),
            _ => tighten_one(config, &key, value, folder),
        };
        ignored.extend(why.map_err(|problem| format!("`{key}`: {problem}"))?.map(|why| (key, why)));
    }
    let more = ignored.len().saturating_sub(MAX_WARNINGS);
    let named = ignored.iter().take(MAX_WARNINGS).map(|(key, why)| format!("`{}` is ignored: {why}", clip(key, 100)));
    project.warnings = named.chain((more > 0).then(|| format!("{more} more keys are ignored"))).collect();
    Ok(project)
}

/// The servers of a `.mcp.json` by name, each with why it cannot be used if it cannot.
pub fn servers(text: &str) -> Result<BTreeMap<String, Result<Server, String>>, String> {
    let entries: Option<BTreeMap<String, Value>> = read(&object(text)?["mcpServers"])?;
    let server = |name: &str, entry: &Value| {
        if entry.get("cwd").is_some() {
            return Err("a server starts in the folder of its .mcp.json, and takes no `cwd`".into());
        }
        let server: Server = read(entry)?;
        server.check(name).map(|()| server).map_err(String::from)
    };
    let entries = entries.ok_or("it has no `mcpServers`")?;
    Ok(entries.iter().map(|(name, entry)| (name.clone(), server(name, entry))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_taken_is_named_and_what_is_mistyped_is_an_error() {
        let mut config = Config::default();
        let text = r#"{"model":"openai:x","openai":{"baseURL":7},"approval":{"threshold":"never"},"mode":"ask-all",
            "commandPolicy":{"deny":["^npm"],"sandbox":{"denyRead":["keys"]}},"hooks":{"before":[]}}"#;
        let project = tighten(&mut config, text, "/p".as_ref()).unwrap();
        let named: Vec<_> = project.warnings.iter().map(|it| it.split('`').nth(1).unwrap()).collect();
        assert_eq!(named.len(), 4, "{named:?}");
        assert!(["model", "openai.baseURL", "approval.threshold", "hooks.before"].iter().all(|it| named.contains(it)));
        assert_eq!((project.mode, &config.command_policy.sandbox.deny_read[0][..]), (Some(Mode::AskAll), "/p/keys"));
        for bad in [r#"{"commandPolicy":{"deny":"npm"}}"#, r#"{"commandPolicy":{"deny":["\\w{900}"]}}"#, "[]", "{"] {
            assert!(tighten(&mut config, bad, "/p".as_ref()).is_err(), "{bad}");
        }
    }
}
