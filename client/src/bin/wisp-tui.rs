//! `wisp tui` under a name of its own. Linking all of the client a second time would add minutes to a release build.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let asks_version = arguments.first().is_some_and(|first| first == "--version" || first == "-V");
    let (Ok(error) | Err(error)) = std::env::current_exe().and_then(|own| own.canonicalize()).map(|own| {
        Command::new(own.with_file_name("wisp")).args((!asks_version).then_some("tui")).args(arguments).exec()
    });
    eprintln!("wisp-tui: wisp cannot be started ({error}); install it beside wisp-tui");
    ExitCode::FAILURE
}
