//! `wispd`: owns the models, the gate, everything that waits for the person, and the record.

mod access;
mod doctor;
mod peer;
mod server;
mod services;
mod startup;
mod state;
mod tenure;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The wisp daemon. Any `wisp` command starts it; WISP_HOME says where it keeps its files.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Leave the terminal, and close standard output and error once the socket is ready
    #[arg(long)]
    detach: bool,
    #[command(subcommand)]
    errand: Option<Errand>,
}

/// What the daemon has a process of its own do.
#[derive(Subcommand)]
enum Errand {
    #[command(hide = true)]
    Banner,
    #[command(hide = true)]
    Keychain,
    #[command(hide = true)]
    Program,
    #[command(hide = true)]
    Store { path: PathBuf },
}

fn main() -> ExitCode {
    let Arguments { detach, errand } = Arguments::parse();
    let outcome = match errand {
        None => startup::start(detach).and_then(server::run),
        Some(Errand::Banner) => wisp_inbox::notify::present().map_err(Into::into),
        Some(Errand::Keychain) => wisp_models::keychain::serve().map_err(Into::into),
        Some(Errand::Program) => wisp_program::serve().map_err(Into::into),
        Some(Errand::Store { path }) => wisp_store::database::keep(&path).map_err(Into::into),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
