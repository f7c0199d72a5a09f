//! `wisp`: stateless views of the daemon. It holds nothing and decides nothing.

mod chat;
mod cli;
mod daemon;
mod error;
mod hook;
mod inbox;
mod mcp;
mod pipe;
mod render;
mod request;
mod session;
mod terminal;
mod tui;

use std::process::ExitCode;

use error::{EXIT_USAGE, Error};

fn main() -> ExitCode {
    let arguments = match cli::Arguments::read() {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { EXIT_USAGE } else { 0 });
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ran = runtime.map_err(Error::from).and_then(|runtime| {
        let ran = runtime.block_on(cli::run(arguments));
        // A thread may be waiting for a line that will never come.
        runtime.shutdown_background();
        ran
    });
    ran.map_or_else(Error::report, |()| ExitCode::SUCCESS)
}
