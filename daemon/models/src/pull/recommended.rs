//! The models that a first run offers, best first.

use crate::Repository;

const GIB: u64 = 1 << 30;

/// Each with the memory that a machine needs to run it beside other work. The last is only a fallback.
const RANKED: [(&str, u64); 6] = [
    ("ggml-org/gemma-4-26B-A4B-it-GGUF", 30 * GIB),
    ("ggml-org/gpt-oss-20b-GGUF", 22 * GIB),
    ("ggml-org/gemma-4-12B-it-GGUF", 15 * GIB),
    ("ibm-granite/granite-4.2-8b-GGUF", 11 * GIB),
    ("ibm-granite/granite-4.2-3b-GGUF", 6 * GIB),
    (FALLBACK, 0),
];

pub const FALLBACK: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

pub fn fitting(memory: u64) -> impl Iterator<Item = Repository> {
    RANKED
        .into_iter()
        .filter(move |(_, needed)| *needed <= memory)
        .map(|(id, _)| Repository { id: id.into(), quantisation: None })
}

/// Lower is better. A model that the person chose for themselves comes after the recommended ones.
pub fn rank(repository: &Repository) -> usize {
    RANKED.iter().position(|(id, _)| *id == repository.id).unwrap_or(RANKED.len())
}

/// The machine's memory in bytes, or its container's limit if that is less.
#[cfg(target_os = "linux")]
pub fn memory() -> u64 {
    let system = rustix::system::sysinfo();
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    (system.totalram * u64::from(system.mem_unit)).min(limit.unwrap_or(u64::MAX))
}

#[cfg(not(target_os = "linux"))]
pub fn memory() -> u64 {
    let output = std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).env_clear().output();
    output.ok().and_then(|output| String::from_utf8_lossy(&output.stdout).trim().parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_that_fits_comes_first_and_the_fallback_last() {
        let offered = |gib| fitting(gib * GIB).map(|repository| repository.id).collect::<Vec<_>>();
        assert_eq!(offered(4), [FALLBACK]);
        assert_eq!(offered(8), ["ibm-granite/granite-4.2-3b-GGUF", FALLBACK]);
        assert_eq!(offered(64).len(), RANKED.len());
    }
}
