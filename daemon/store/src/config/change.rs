//! `wisp config set` and `unset`.

use serde_json::{Map, Value};
use wisp_types::Failure;
use wisp_types::text::clip;

use super::keys::{NOT_A_SETTING, shown, unknown_key};
use super::{ConfigFile, MAX_BYTES, loosens, parse};
use crate::write_private;

/// No setting is deeper.
const MAX_KEY_DEPTH: usize = 8;

/// A change that was made. Keys are hidden in both values.
pub struct Change {
    pub old: Value,
    pub new: Value,
}

impl ConfigFile {
    /// Sets a dotted key, or with no value unsets it. `may_loosen` is whether a person is asking.
    pub fn change(&self, key: &str, value: Option<&str>, may_loosen: bool) -> Result<Change, Failure> {
        let _editing = self.editing.lock();
        let text = self.text()?;
        let document: Value = serde_json::from_str(&text).map_err(|error| self.malformed(error))?;
        // A file with a bad value can still be mended with `config set`, by a person.
        let (before, path) = (parse(&text).ok(), key_path(key));
        if path.len() > MAX_KEY_DEPTH {
            return Err(Failure::usage(unknown_key(&clip(key, 80))));
        }
        let attempt = |value: Option<Value>| {
            let mut changed = document.clone();
            put(&mut changed, &path, value);
            let text = format!("{changed:#}\n");
            if text.len() as u64 > MAX_BYTES {
                return Err("the file would be larger than 1 MiB".into());
            }
            parse(&text).map(|loaded| (text, loaded))
        };
        let attempted = match value.map(|text| (text, serde_json::from_str(text))) {
            None => attempt(None),
            Some((text, Ok(json))) => {
                attempt(Some(json)).or_else(|problem| attempt(Some(text.into())).map_err(|_| problem))
            }
            Some((text, Err(_))) => attempt(Some(text.into())),
        };
        let refused = |problem: &str| Failure::usage(format!("{key} was not changed: {problem}"));
        let (text, after) = attempted.map_err(|problem| match before {
            Some(_) => refused(&in_plain_words(&problem)),
            None => self.malformed(problem),
        })?;
        let (old, new) =
            (before.as_ref().map(|loaded| shown(&loaded.config)).unwrap_or_default(), shown(&after.config));
        if lookup(&new, &path).is_none() && (value.is_some() || lookup(&document, &path).is_none()) {
            return Err(Failure::usage(unknown_key(key)));
        }
        let is_new = |warning: &&String| before.as_ref().is_some_and(|before| !before.warnings.contains(warning));
        if let Some(misspelt) = after.warnings.iter().filter(is_new).find(|it| it.contains(NOT_A_SETTING)) {
            return Err(refused(misspelt));
        }
        let at_key = |settings: &Value| lookup(settings, &path).cloned().unwrap_or_default();
        check_usable(path.last().unwrap_or(&key), &at_key(&new)).map_err(refused)?;
        if !may_loosen && before.is_none_or(|before| loosens(&before.config, &after.config)) {
            return Err(Failure::forbidden(format!(
                "this change to {key} loosens the rules, so it must be made at a terminal"
            )));
        }
        write_private(&self.path, text.as_bytes())
            .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", self.path.display())))?;
        Ok(Change { old: at_key(&old), new: at_key(&new) })
    }
}

/// serde names Rust's types, and a line of a file that was never written.
fn in_plain_words(problem: &str) -> String {
    let problem = problem.split(" at line ").next().unwrap_or_default();
    let wanted = match problem.rsplit_once(", expected ").unwrap_or_default().1 {
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => r#"a list, such as '["a", "b"]'"#,
        _ => return problem.into(),
    };
    format!("it takes {wanted}")
}

/// Refuses what would be well-formed in the file, and yet stop every session or mean something else.
fn check_usable(name: &str, value: &Value) -> Result<(), &'static str> {
    let number = value.as_f64();
    match (name, value) {
        (_, Value::Object(group)) => group.iter().try_for_each(|(name, value)| check_usable(name, value)),
        ("baseURL", Value::String(url)) if !url.starts_with("http://") && !url.starts_with("https://") => {
            Err("baseURL must start with http:// or https://")
        }
        ("contextLength" | "callsPerTurn" | "maxThreads", _) if number == Some(0.0) => Err("it must be 1 or more"),
        ("target" | "share" | "summaryShare", _) if number.is_some_and(|share| share > 0.9) => {
            Err("it is a share of the window, from 0 to 0.9")
        }
        _ if number.is_some_and(|number| number < 0.0) => Err("it cannot be negative"),
        _ => Ok(()),
    }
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
        value => {
            let group = object.entry(*name).or_insert(Value::Null);
            if group.is_null() && value.is_some() {
                *group = Map::new().into();
            }
            put(group, below, value);
        }
    }
}
