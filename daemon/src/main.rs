//! `wispd`: owns the models, the gate, everything that waits for the person, and the record.

mod access;
mod doctor;
mod peer;
mod server;
mod services;
mod startup;
mod state;

use std::process::ExitCode;

use clap::Parser;

/// The wisp daemon. Any `wisp` command starts it; WISP_HOME says where it keeps its files.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Leave the terminal, and close standard output and error once the socket is ready
    #[arg(long)]
    detach: bool,
}

fn main() -> ExitCode {
    let Arguments { detach } = Arguments::parse();
    match startup::start(detach).and_then(server::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
