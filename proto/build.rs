//! Compiles the contract with protox, so that building needs no protoc.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

const CONCERNS: [&str; 12] =
    ["audit", "common", "config", "daemon", "facts", "gate", "inbox", "models", "session", "threads", "trust", "turns"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=wisp");
    let descriptors = protox::compile(CONCERNS.map(|name| format!("wisp/v1/{name}.proto")), ["."])?;
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure().build_transport(false).compile_fds(descriptors)?;
    Ok(())
}
