//! How a run ends, and its exit code.

use std::io;
use std::process::ExitCode;

use wisp_types::{Failure, FailureKind};

use crate::render::ALARM;
use crate::terminal;

pub const EXIT_FAILURE: u8 = 1;
pub const EXIT_USAGE: u8 = 64;
pub const EXIT_REFUSED: u8 = 126;
pub const EXIT_INTERRUPTED: u8 = 130;

#[derive(Debug)]
pub enum Error {
    Failure(Failure),
    /// Whatever there was to say has been said.
    Exit(u8),
}

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

impl Error {
    /// For a face that goes on after it.
    pub fn message(&self) -> String {
        if let Self::Failure(failure) = self { failure.message.clone() } else { "it was stopped".into() }
    }

    pub fn report(self) -> ExitCode {
        match self {
            Self::Exit(code) => code.into(),
            Self::Failure(failure) => {
                terminal::say(ALARM, &format!("wisp: {failure}"));
                if failure.kind == FailureKind::Usage { EXIT_USAGE } else { EXIT_FAILURE }.into()
            }
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

impl From<tonic::Status> for Error {
    fn from(status: tonic::Status) -> Self {
        wisp_proto::failure_of(&status).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // A reader such as `head` has all that it wants.
        if error.kind() == io::ErrorKind::BrokenPipe { Self::Exit(0) } else { Failure::runtime(error).into() }
    }
}
