//! `wisp models`.

use clap::{Args, Subcommand};
use serde_json::json;
use wisp_proto::v1::{LoginRequest, ModelOutcome, NamedModel, RemoveRequest};
use wisp_types::Failure;
use wisp_types::report::{ListedModel, Probe};
use wisp_types::text::{inert_line, size};

use super::Listing;
use super::pull::{self, Consent};
use crate::daemon::{Daemon, caller};
use crate::error::{EXIT_FAILURE, Error, Result};
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Models {
    #[command(subcommand)]
    action: Option<Action>,
    /// List disabled models too
    #[arg(long, global = true)]
    all: bool,
    /// List only the models that are known to have no tools, and so run commands through bash blocks
    #[arg(long, global = true)]
    no_tools: bool,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List the models that have been pulled, and those that a running server has (the default)
    List,
    /// Download a model from Hugging Face, after saying what and asking
    Pull {
        /// ORG/NAME or ORG/NAME:QUANT. Without one: the best for this machine, unless there is a model already
        model: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Make a model the default
    Use { name: String },
    /// Let models be used again
    Enable {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Stop models from being used; the default cannot be disabled
    Disable {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Try a reply, a tool call and a reply to a schema, and note in the config what works
    Check {
        /// [default: the default model]
        names: Vec<String>,
    },
    /// Delete a pulled model
    Remove {
        name: String,
        /// Delete the repository from the Hugging Face cache too, in every size
        #[arg(long)]
        cache: bool,
    },
    /// Put a server's key in the system's keychain. It is prompted for, or read from a pipe
    Login { backend: String },
    /// Take a server's key out of the keychain
    Logout { backend: String },
}

pub async fn listed(daemon: &Daemon) -> Result<Vec<ListedModel>> {
    Ok(daemon.models().list(caller()?).await?.get_ref().parse()?)
}

fn named(name: String) -> Result<NamedModel> {
    Ok(NamedModel { caller: Some(caller()?), name })
}

fn report(reply: tonic::Response<ModelOutcome>) -> Result {
    print(&format!("{} {}", reply.get_ref().name, reply.get_ref().outcome))
}

impl Models {
    pub async fn run(self) -> Result {
        let daemon = Daemon::connect().await?;
        let (mut service, json) = (daemon.models(), self.listing.json);
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let mut models = listed(&daemon).await?;
                models.retain(|model| (model.enabled || self.all) && (model.tools == Some(false) || !self.no_tools));
                terminal::list(
                    &models,
                    json,
                    "There is no model yet; `wisp models pull` offers one.",
                    ["model", "size", "", ""],
                    |model| {
                        let notes = [
                            (!model.enabled, "disabled"),
                            (model.tools == Some(false), "no tools"),
                            (model.remote, "not on this machine"),
                        ];
                        let notes: Vec<_> =
                            notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
                        [
                            model.name.clone(),
                            model.bytes.map(size).unwrap_or_default(),
                            if model.default { "default" } else { "" }.into(),
                            notes.join(", "),
                        ]
                    },
                )
            }
            Action::Pull { model: None, consent } => match listed(&daemon).await?.iter().find(|model| model.default) {
                Some(default) => print(&format!("{} is the model already; name another to pull it", default.name)),
                None => print(&pull::offer(&daemon, consent).await?),
            },
            Action::Pull { model, consent } => print(&pull::pull(&daemon, model, consent).await?),
            Action::Use { name } => report(service.r#use(named(name)?).await?),
            Action::Enable { names } => {
                for name in names {
                    report(service.enable(named(name)?).await?)?;
                }
                Ok(())
            }
            Action::Disable { names } => {
                for name in names {
                    report(service.disable(named(name)?).await?)?;
                }
                Ok(())
            }
            Action::Check { names } => {
                check(&daemon, if names.is_empty() { vec!["system".into()] } else { names }, json).await
            }
            Action::Remove { name, cache } => {
                report(service.remove(RemoveRequest { model: Some(named(name)?), cache }).await?)
            }
            Action::Login { backend } => {
                let key = Some(terminal::read_secret(&format!("Key for {backend}: "))?).filter(|key| !key.is_empty());
                let key = key.ok_or_else(|| Failure::usage("the key is empty, so nothing was stored"))?;
                service.login(LoginRequest { backend: backend.clone(), key: Some(key) }).await?;
                print(&format!("the key for {backend} is in the keychain"))
            }
            Action::Logout { backend } => {
                service.login(LoginRequest { backend: backend.clone(), key: None }).await?;
                print(&format!("the keychain has no key for {backend}"))
            }
        }
    }
}

/// Fails if one gives no reply at all.
async fn check(daemon: &Daemon, names: Vec<String>, json: bool) -> Result {
    let (mut results, mut all_reply) = (Vec::new(), true);
    for name in names {
        let probes: Vec<Probe> = daemon.models().check(named(name.clone())?).await?.get_ref().parse()?;
        all_reply &= probes.first().is_some_and(|reply| reply.passed);
        if !json {
            print(&name)?;
            probes.iter().try_for_each(|probe| print(&format!("  {}", inert_line(&probe.to_string()))))?;
        }
        results.push(json!({ "model": name, "probes": probes }));
    }
    json.then(|| terminal::print_json(&results)).transpose()?;
    if all_reply { Ok(()) } else { Err(Error::Exit(EXIT_FAILURE)) }
}
