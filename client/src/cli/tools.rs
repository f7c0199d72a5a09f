//! `wisp tools`.

use clap::Args;
use wisp_types::report::ListedTool;

use super::Listing;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::render::MUTED;
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Tools {
    #[command(flatten)]
    listing: Listing,
    /// Print each with its arguments, as Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn markdown(ListedTool { spec, default }: &ListedTool) -> String {
    let rows = spec.parameters["properties"].as_object().into_iter().flatten().map(|(name, about)| {
        let is_required = spec.parameters["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
        let text = |key: &str| {
            about
                .get(key)
                .map(|it| it.as_str().map_or_else(|| it.to_string(), String::from))
                .unwrap_or_default()
                .replace('|', "\\|")
        };
        format!(
            "| `{name}` | {} | {} | {} |\n",
            text("type"),
            if is_required { "yes" } else { "" },
            (text("description") + &text("enum")).trim()
        )
    });
    let off = if *default { "" } else { " It is off unless its setting or `--tool` turns it on." };
    format!(
        "## {}\n\n{}{off}\n\n| Argument | Type | Required | |\n|---|---|---|---|\n{}",
        spec.name,
        spec.description,
        rows.collect::<String>()
    )
}

impl Tools {
    pub async fn run(self) -> Result {
        let tools: Vec<ListedTool> = Daemon::connect().await?.sessions().tools(caller()?).await?.get_ref().parse()?;
        if self.markdown {
            return tools.iter().try_for_each(|tool| print(&markdown(tool)));
        }
        terminal::list(&tools, self.listing.json, "", ["tool", "description"], |tool| {
            [tool.spec.name.clone(), tool.spec.description.clone()]
        })?;
        let off: Vec<_> = tools.iter().filter(|tool| !tool.default).map(|tool| tool.spec.name.as_str()).collect();
        if !off.is_empty() && !self.listing.json && terminal::is_live() {
            terminal::say(MUTED, &format!("Off unless a setting or --tool turns them on: {}", off.join(", ")));
        }
        Ok(())
    }
}
