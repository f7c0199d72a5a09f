//! `wisp models pull`, and the offer of a model on a first run.

use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use wisp_proto::v1::{NamedModel, PlanRequest, PublisherConsent, PullRequest};
use wisp_types::Failure;
use wisp_types::pull::{PullPlan, PullProgress};
use wisp_types::report::ListedModel;
use wisp_types::text::{inert_line, shell_word, size};

use super::models::listed;
use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::terminal::{self, Style, say};

/// How long a run with no terminal waits for the hub, only to name a model in its advice.
const ADVICE_PATIENCE: Duration = Duration::from_secs(5);
const MAX_OFFERED: usize = 9;

#[derive(Args, Default)]
pub struct Consent {
    /// Do not ask before downloading
    #[arg(short, long)]
    yes: bool,
    /// Pull this once from a publisher that is not in models.trustedPublishers
    #[arg(long)]
    trust_publisher: bool,
}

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
    say(Style::Plain, "wisp has no model yet. A server on this machine has these, which need no download:");
    for (number, model) in (1..).zip(models) {
        let note = if model.tools == Some(false) { " (no tools)" } else { "" };
        say(Style::Plain, &format!("  {number}  {} {}{note}", model.name, model.bytes.map(size).unwrap_or_default()));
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
    say(Style::Plain, "This is the best model that fits this machine and that the hub serves:");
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

async fn plan(daemon: &Daemon, model: Option<String>) -> Result<PullPlan> {
    Ok(daemon.models().plan(PlanRequest { caller: Some(caller()?), model }).await?.get_ref().parse()?)
}

fn describe(plan: &PullPlan) {
    say(Style::Strong, &format!("{} ({}), licence: {}", plan.repository, plan.quantisation, inert_line(&plan.licence)));
    for file in &plan.files {
        let held = if file.cached == 0 { String::new() } else { format!(" ({} already here)", size(file.cached)) };
        say(Style::Plain, &format!("  {:>9}  {}{held}", size(file.bytes), file.name));
    }
    say(
        Style::Plain,
        &format!(
            "{} ({} bytes) to download into {}",
            size(plan.bytes_to_fetch()),
            plan.bytes_to_fetch(),
            plan.destination.display()
        ),
    );
    if !plan.alternatives.is_empty() {
        say(
            Style::Muted,
            &format!("For another size, add one of these after a colon: {}", plan.alternatives.join(", ")),
        );
    }
    if plan.import {
        say(Style::Plain, &format!("The weights are then converted to {} and kept in wisp's home.", plan.quantisation));
    }
    if plan.fallback {
        say(
            Style::Caution,
            "This is only the fallback: no better model both fits and is served. It is small, and often wrong.",
        );
    }
}

fn publisher_consent(plan: &PullPlan, consent: &Consent) -> Result<PublisherConsent> {
    if plan.publisher_trusted || consent.trust_publisher {
        return Ok(PublisherConsent::Once);
    }
    say(
        Style::Caution,
        &format!(
            "{} is not a publisher that you trust. Its files will be loaded and run on this machine.",
            plan.publisher()
        ),
    );
    if !terminal::can_ask() {
        return Ok(PublisherConsent::None);
    }
    match terminal::ask("o pulls this once, t trusts the publisher from now on, anything else stops: ")?.as_str() {
        "o" => Ok(PublisherConsent::Once),
        "t" => Ok(PublisherConsent::Always),
        _ => Ok(PublisherConsent::None),
    }
}

/// Gives the model's name.
pub async fn pull(daemon: &Daemon, model: Option<String>, consent: Consent) -> Result<String> {
    let plan = plan(daemon, model).await?;
    describe(&plan);
    let publisher = publisher_consent(&plan, &consent)?;
    // A refused publisher is left to the daemon, which records it.
    if publisher != PublisherConsent::None
        && !consent.yes
        && !(terminal::can_ask() && terminal::confirm("Download it?")?)
    {
        return Err(Failure::runtime(format!(
            "nothing was downloaded; to pull it, run `wisp models pull {} --yes`",
            plan.repository
        ))
        .into());
    }
    let model = format!("{}:{}", plan.repository, plan.quantisation);
    let request = PullRequest { caller: Some(caller()?), model, commit: plan.commit, publisher: publisher.into() };
    let (mut steps, mut meter) = (daemon.models().pull(request).await?.into_inner(), Meter::default());
    while let Some(step) = steps.message().await? {
        match step.parse()? {
            PullProgress::Fetching { file, done, total } => meter.fetching(&file, done, total),
            PullProgress::Checking { file } => meter.waiting(format!("checking the digest of {file}")),
            PullProgress::Importing => meter.waiting("converting and quantising, which takes a minute or two".into()),
            PullProgress::Ready { model } => return Ok(model),
        }
    }
    Err(tonic::Status::unavailable("the pull has ended").into())
}

/// A bar on a terminal; elsewhere a line for each step and each tenth of a file.
#[derive(Default)]
struct Meter {
    bar: Option<ProgressBar>,
    label: String,
}

impl Meter {
    fn begin(&mut self, label: String, template: &str, done: u64, total: u64) {
        if self.label == label {
            return;
        }
        self.bar.take().inspect(|bar| bar.finish_and_clear());
        if terminal::is_live() {
            let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = self
                .bar
                .insert(ProgressBar::new(total).with_style(style).with_message(label.clone()).with_position(done));
            bar.reset_eta();
            bar.enable_steady_tick(Duration::from_millis(200));
        } else {
            say(Style::Plain, &label);
        }
        self.label = label;
    }

    fn fetching(&mut self, file: &str, done: u64, total: u64) {
        let label = if terminal::is_live() {
            file.into()
        } else {
            format!("{file}: {}%", done.saturating_mul(10) / total.max(1) * 10)
        };
        self.begin(
            label,
            "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {decimal_bytes_per_sec} {eta} left",
            done,
            total,
        );
        self.bar.iter().for_each(|bar| bar.set_position(done));
    }

    fn waiting(&mut self, label: String) {
        self.begin(label, "{spinner} {msg} ({elapsed})", 0, 0);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
