//! The offer of a model on a first run.

use std::time::Duration;

use wisp_proto::v1::NamedModel;
use wisp_types::Failure;
use wisp_types::report::ListedModel;
use wisp_types::text::{shell_word, size};

use super::{Consent, plan, pull};
use crate::cli::models::listed;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::render::PLAIN;
use crate::terminal::{self, say};

/// How long a run with no terminal waits for the hub, only to name a model in its advice.
const ADVICE_PATIENCE: Duration = Duration::from_secs(5);
const MAX_OFFERED: usize = 9;

/// What a server on this machine has already, with those that call tools first.
async fn at_hand(daemon: &Daemon) -> Result<Vec<ListedModel>> {
    let mut models = listed(daemon).await?;
    models.retain(|model| model.enabled && !model.remote && !model.name.starts_with("local:"));
    models.sort_by_key(|model| model.tools.map_or(1, |has_tools| if has_tools { 0 } else { 2 }));
    models.truncate(MAX_OFFERED);
    Ok(models)
}

fn choose<'a>(models: &'a [ListedModel], consent: &Consent) -> Result<Option<&'a ListedModel>> {
    if models.is_empty() || consent.yes {
        return Ok(models.first());
    }
    say(PLAIN, "wisp has no model yet. A server on this machine has these, which need no download:");
    for (number, model) in (1..).zip(models) {
        let note = if model.tools == Some(false) { " (no tools)" } else { "" };
        say(PLAIN, &format!("  {number}  {} {}{note}", model.name, model.bytes.map(size).unwrap_or_default()));
    }
    if !terminal::can_ask() {
        return Err(
            Failure::runtime(format!("to use one, run `wisp models use {}`", shell_word(&models[0].name))).into()
        );
    }
    match terminal::ask("Type its number (Enter takes 1), or d to download another: ")?.as_str() {
        "d" => Ok(None),
        "" | "y" | "yes" => Ok(models.first()),
        typed => {
            let chosen = typed.parse::<usize>().ok().and_then(|number| models.get(number.checked_sub(1)?));
            Ok(Some(chosen.ok_or_else(|| Failure::runtime("no model was chosen"))?))
        }
    }
}

/// Gives the name of the model that wisp then has.
pub async fn offer(daemon: &Daemon, consent: Consent) -> Result<String> {
    if let Some(model) = choose(&at_hand(daemon).await?, &consent)? {
        daemon.models().r#use(NamedModel { caller: Some(caller()?), name: model.name.clone() }).await?;
        return Ok(model.name.clone());
    }
    say(PLAIN, "This is the best model that fits this machine and that the hub serves:");
    pull(daemon, None, consent).await
}

/// The failure, with the very command that would pull the model that is on offer.
pub async fn without_asking(daemon: &Daemon, failure: Failure) -> Failure {
    if let Some(model) = at_hand(daemon).await.unwrap_or_default().first() {
        let advice = format!("a server on this machine has one: run `wisp models use {}`", shell_word(&model.name));
        return Failure { message: format!("there is no model yet, but {advice}"), ..failure };
    }
    let Ok(Ok(plan)) = tokio::time::timeout(ADVICE_PATIENCE, plan(daemon, None)).await else { return failure };
    let fallback = if plan.fallback { ", only a fallback" } else { "" };
    let advice = format!(
        "wisp models pull {} --yes` ({}, {}{fallback})",
        plan.repository,
        size(plan.bytes_to_fetch()),
        plan.licence
    );
    Failure {
        message: format!("there is no model yet, and nothing is downloaded unasked. To get one, run `{advice}"),
        ..failure
    }
}
