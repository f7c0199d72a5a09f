//! The wire contract between `wispd` and its clients, and where they meet.

mod convert;
pub mod socket;

pub use convert::{failure_of, status_of};

/// The generated messages and services.
#[allow(clippy::all, clippy::restriction)]
pub mod v1 {
    tonic::include_proto!("wisp.v1");
}

/// Rises when a client and a daemon of different releases can no longer work together.
pub const PROTOCOL: u32 = 1;

/// The largest message that either side accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// The metadata in which a reply that has worked says what is wrong all the same.
pub const WARNING_KEY: &str = "wisp-warning-bin";

/// The contract itself, for server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
