//! Runs one shell line for `wispd`. See [`wisp_sandbox::launch`].

use std::process::ExitCode;

fn main() -> ExitCode {
    match wisp_sandbox::launcher::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("wisp-launcher is started by wispd, not by hand ({error})");
            ExitCode::FAILURE
        }
    }
}
