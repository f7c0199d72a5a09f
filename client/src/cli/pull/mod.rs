//! `wisp models pull`.

mod meter;
mod offer;

use clap::Args;
use meter::Meter;
pub use offer::{offer, without_asking};
use wisp_proto::v1::{PlanRequest, PublisherConsent, PullRequest};
use wisp_types::Failure;
use wisp_types::pull::{PullPlan, PullProgress};
use wisp_types::text::{inert_line, size};

use crate::daemon::{Daemon, caller};
use crate::error::Result;
use crate::render::{CAUTION, MUTED, PLAIN, STRONG};
use crate::terminal::{self, say};

#[derive(Args, Default)]
pub struct Consent {
    /// Do not ask before downloading
    #[arg(short, long)]
    yes: bool,
    /// Pull this once from a publisher that is not in models.trustedPublishers
    #[arg(long)]
    trust_publisher: bool,
}

async fn plan(daemon: &Daemon, model: Option<String>) -> Result<PullPlan> {
    Ok(daemon.models().plan(PlanRequest { caller: Some(caller()?), model }).await?.get_ref().parse()?)
}

fn describe(plan: &PullPlan) {
    say(STRONG, &format!("{} ({}), licence: {}", plan.repository, plan.quantisation, inert_line(&plan.licence)));
    for file in &plan.files {
        let held = if file.cached == 0 { String::new() } else { format!(" ({} already here)", size(file.cached)) };
        say(PLAIN, &format!("  {:>9}  {}{held}", size(file.bytes), file.name));
    }
    say(
        PLAIN,
        &format!(
            "{} ({} bytes) to download into {}",
            size(plan.bytes_to_fetch()),
            plan.bytes_to_fetch(),
            plan.destination.display()
        ),
    );
    if !plan.alternatives.is_empty() {
        say(MUTED, &format!("For another size, add one of these after a colon: {}", plan.alternatives.join(", ")));
    }
    if plan.import {
        say(PLAIN, &format!("The weights are then converted to {} and kept in wisp's home.", plan.quantisation));
    }
    if plan.fallback {
        say(
            CAUTION,
            "This is only the fallback: no better model both fits and is served. It is small, and often wrong.",
        );
    }
}

fn publisher_consent(plan: &PullPlan, consent: &Consent) -> Result<PublisherConsent> {
    if plan.publisher_trusted || consent.trust_publisher {
        return Ok(PublisherConsent::Once);
    }
    say(
        CAUTION,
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
