//! `wisp config`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use wisp_proto::v1::{ConfigEdit, Empty, Settings};
use wisp_types::Failure;
use wisp_types::text::dotted;

use super::Listing;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::CAUTION;
use crate::terminal;

#[derive(Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// Print the settings in force as JSON (the default)
    Show,
    /// List each key and its value
    List,
    /// Print one value
    Get { key: String },
    /// Change a setting for new sessions. Loosening the rules needs a terminal
    Set {
        key: String,
        /// JSON, or bare text for a string
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Restore a setting's default
    Unset { key: String },
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub fn warn(settings: &Settings) {
    settings.warnings.iter().for_each(|warning| terminal::say(CAUTION, &format!("config.json: {warning}")));
}

impl Config {
    pub async fn run(self) -> Result {
        let (mut service, action) = (Daemon::connect().await?.config(), self.action.unwrap_or(Action::Show));
        let settings = match &action {
            Action::Set { key, value } => {
                service.change(ConfigEdit { key: key.clone(), value: Some(value.clone()) }).await?
            }
            Action::Unset { key } => service.change(ConfigEdit { key: key.clone(), value: None }).await?,
            Action::Show | Action::List | Action::Get { .. } => service.show(Empty {}).await?,
        };
        let settings = settings.into_inner();
        warn(&settings);
        let values: Value = serde_json::from_str(&settings.json).map_err(Failure::runtime)?;
        let value_of = |key: &str| {
            values
                .pointer(&format!("/{}", key.replace('.', "/")))
                .or_else(|| dotted(&values).into_iter().find(|(known, _)| known == key).map(|(_, value)| value))
        };
        match action {
            Action::Show => terminal::print(&terminal::json_for_terminal(&format!("{values:#}"))),
            Action::List => {
                let rows: Vec<_> =
                    dotted(&values).into_iter().map(|(key, value)| json!({ "key": key, "value": value })).collect();
                terminal::list(&rows, self.listing.json, "", ["key", "value"], |row| {
                    [plain(&row["key"]), plain(&row["value"])]
                })
            }
            Action::Get { key } => match value_of(&key) {
                None => Err(Failure::usage(format!("`{key}` is not a setting; `wisp config list` names them")).into()),
                Some(value) if self.listing.json => terminal::print_json(value),
                Some(value) => terminal::print(&plain(value)),
            },
            Action::Set { key, .. } | Action::Unset { key } => {
                terminal::print(&format!("{key} = {}", value_of(&key).map_or_else(|| "null".into(), plain)))
            }
        }
    }
}
