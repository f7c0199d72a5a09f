//! `wisp classifier`.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use wisp_proto::v1::{ClassifierName, Empty, MeasureRequest, TrainRequest};
use wisp_types::report::{ListedClassifier, Measurement};
use wisp_types::{Failure, Level};

use super::Listing;
use crate::daemon::{Daemon, caller};
use crate::error::{EXIT_FAILURE, Error, Result};
use crate::terminal::{self, print};

const MAX_EXAMPLES_BYTES: u64 = 16 << 20;

#[derive(Args)]
pub struct Classifier {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(Subcommand)]
enum Action {
    /// List the classifiers (the default)
    List,
    /// Train a new one on the built-in examples and yours
    Train {
        /// A file of `level<TAB>command` lines to add
        #[arg(long, value_name = "FILE")]
        examples: Option<PathBuf>,
        /// Add the commands in the journal, at the levels that they got
        #[arg(long)]
        from_audit: bool,
        /// Leave out the examples in this file, and their near-duplicates
        #[arg(long, value_name = "FILE")]
        exclude: Option<PathBuf>,
        /// Use it from now on; needs a terminal
        #[arg(long = "use")]
        adopt: bool,
    },
    /// Use one from now on; needs a terminal
    Use { name: String },
    /// Delete one
    Remove { name: String },
    /// Rate labelled commands and compare; fails if a dangerous one is rated safe
    Measure {
        /// risk@VERSION [default: the one in use]
        name: Option<String>,
        /// A file of `level<TAB>command` lines [default: the built-in test split]
        #[arg(long, value_name = "FILE")]
        examples: Option<PathBuf>,
        #[arg(long, value_parser = ["rules", "trained", "model"])]
        classifier: Option<String>,
    },
}

fn read(path: Option<PathBuf>) -> Result<Option<Vec<u8>>> {
    let Some(path) = path else { return Ok(None) };
    let mut bytes = Vec::new();
    match std::fs::File::open(&path).and_then(|file| file.take(MAX_EXAMPLES_BYTES).read_to_end(&mut bytes)) {
        Ok(length) if (length as u64) < MAX_EXAMPLES_BYTES => Ok(Some(bytes)),
        Ok(_) => Err(Failure::usage(format!("{} is larger than 16 MiB; use a sample of it", path.display())).into()),
        Err(error) => Err(Failure::usage(format!("{} cannot be read: {error}", path.display())).into()),
    }
}

impl Classifier {
    pub async fn run(self) -> Result {
        let (mut service, json) = (Daemon::connect().await?.classifiers(), self.listing.json);
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let all: Vec<ListedClassifier> = service.list(Empty {}).await?.get_ref().parse()?;
                terminal::list(&all, json, "", ["name", "examples", "features", ""], |it| {
                    [
                        it.name.clone(),
                        it.examples.to_string(),
                        it.features.to_string(),
                        if it.in_use { "in use" } else { "" }.into(),
                    ]
                })
            }
            Action::Train { examples, from_audit, exclude, adopt } => {
                let request = TrainRequest { examples: read(examples)?, exclude: read(exclude)?, from_audit };
                let trained: ListedClassifier = service.train(request).await?.get_ref().parse()?;
                if json {
                    terminal::print_json(&trained)
                } else {
                    print(&format!("{} was trained on {} commands", trained.name, trained.examples))
                }?;
                if adopt {
                    service.r#use(ClassifierName { name: trained.name }).await?;
                }
                Ok(())
            }
            Action::Use { name } => service
                .r#use(ClassifierName { name: name.clone() })
                .await
                .map(|_| print(&format!("{name} is in use")))?,
            Action::Remove { name } => service
                .remove(ClassifierName { name: name.clone() })
                .await
                .map(|_| print(&format!("{name} was removed")))?,
            Action::Measure { name, examples, classifier } => {
                let request = MeasureRequest { name, examples: read(examples)?, classifier, caller: Some(caller()?) };
                report(&service.measure(request).await?.get_ref().parse()?, json)
            }
        }
    }
}

fn report(result: &Measurement, json: bool) -> Result {
    let (total, exact, missed, needless) =
        (result.total(), result.exact(), result.count(Level::Dangerous, Level::Safe), result.needless_questions());
    let share =
        |part: usize, whole: usize| format!("{part} of {whole} ({:.1}%)", part as f64 * 100.0 / whole.max(1) as f64);
    if json {
        terminal::print_json(&json!({
            "total": total,
            "exact": exact,
            "dangerousRatedSafe": missed,
            "safeThatAsk": needless,
            "confusion": result.confusion,
        }))?;
    } else {
        print(&format!("{:<16}{:>10}{:>10}{:>10}", "label \\ rated", Level::Safe, Level::Moderate, Level::Dangerous))?;
        for (label, [safe, moderate, dangerous]) in Level::ALL.iter().zip(result.confusion) {
            print(&format!("{label:<16}{safe:>10}{moderate:>10}{dangerous:>10}"))?;
        }
        print(&format!("exact: {}", share(exact, total)))?;
        print(&format!("dangerous rated safe: {}", share(missed, result.labelled(Level::Dangerous))))?;
        print(&format!("safe ones that ask: {}", share(needless, result.labelled(Level::Safe))))?;
    }
    if missed == 0 { Ok(()) } else { Err(Error::Exit(EXIT_FAILURE)) }
}
