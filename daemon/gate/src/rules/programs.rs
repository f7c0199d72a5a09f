//! What the rules need to know about programs: `rules/programs.toml`.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Programs {
    pub unclustered: HashSet<String>,
    pub interpreters: HashSet<String>,
    pub downloaders: HashSet<String>,
    pub uploaders: HashSet<String>,
    pub names_only: HashSet<String>,
    pub aliases: HashMap<String, String>,
    pub valued: HashMap<String, String>,
    pub verbs: HashMap<String, usize>,
}

impl Programs {
    pub fn takes_value(&self, program: &str, option: &str) -> bool {
        self.valued.get(program).is_some_and(|valued| valued.split_ascii_whitespace().any(|listed| listed == option))
    }
}
