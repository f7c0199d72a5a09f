//! A model download, as it is put to the person.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::named_enum;

named_enum! {
    /// What an import can make, the most usual first.
    pub enum Quantisation {
        Q4Medium = "Q4_K_M",
        Q4Zero = "Q4_0",
        Q5Medium = "Q5_K_M",
        Q6 = "Q6_K",
        Q8Zero = "Q8_0",
    }
}

/// The import takes the architectures whose tensors are llama's.
pub fn check_importable(architecture: &str) -> Result<(), String> {
    match architecture {
        "llama" | "smollm3" => Ok(()),
        other => Err(format!(
            "its architecture is {other}, and only llama and smollm3 can be imported; pull a GGUF of this model instead"
        )),
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullPlan {
    /// `ORG/NAME`.
    pub repository: String,
    pub quantisation: String,
    pub commit: String,
    pub licence: String,
    pub publisher_trusted: bool,
    pub files: Vec<PullFile>,
    /// The repository's folder in the Hugging Face cache.
    pub destination: PathBuf,
    /// The weights are safetensors, to be converted and quantised.
    pub import: bool,
    /// It was chosen only because no better model fits this machine or is served.
    pub fallback: bool,
    /// The other quantisations that could be asked for.
    #[serde(default)]
    pub alternatives: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PullFile {
    pub name: String,
    pub bytes: u64,
    /// SHA-256 for a large file; for a small one, git's SHA-1 of the blob.
    pub digest: String,
    /// How many bytes the cache already has.
    pub cached: u64,
}

impl PullPlan {
    pub fn publisher(&self) -> &str {
        self.repository.split('/').next().unwrap_or_default()
    }

    pub fn bytes_to_fetch(&self) -> u64 {
        self.files.iter().fold(0, |sum, file| sum.saturating_add(file.bytes.saturating_sub(file.cached)))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub enum PullProgress {
    Fetching { file: String, done: u64, total: u64 },
    Checking { file: String },
    Importing,
    Ready { model: String },
}
