//! The settings by their dotted keys.

use serde_json::{Map, Value};

use super::Config;

const HIDDEN: &str = "(hidden)";
pub(super) const NOT_A_SETTING: &str = "is not a setting";

/// The settings as JSON, with keys hidden.
pub fn shown(config: &Config) -> Value {
    let mut settings = serde_json::to_value(config).unwrap_or_default();
    // Only this backend has the setting, and an empty list is not written.
    settings["mlx"]["trustedPublishers"] = config.mlx.trusted_publishers.clone().into();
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

pub(super) fn unknown_key(key: &str) -> String {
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
            "`{key}` {NOT_A_SETTING} as one key: in the file each dot is a nested object, as `wisp config set` \
                writes it"
        );
    }
    format!("`{key}` {NOT_A_SETTING}; the nearest is `{nearest}`")
}
