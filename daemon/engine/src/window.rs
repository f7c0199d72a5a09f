//! How long a window the free memory allows.

use anyhow::{Result, ensure};
use llama_cpp_2::model::LlamaModel;

/// Past this a local model reads too slowly to be of use, and the config can ask for more.
const LONGEST: u32 = 32_768;
const SHORTEST: u32 = 4096;

/// The window takes at most half of what the weights leave.
fn fitting(free: u64, weights: u64, bytes_per_token: u64, trained: u32) -> u32 {
    let tokens = free.saturating_sub(weights) / 2 / bytes_per_token.max(1);
    (u32::try_from(tokens).unwrap_or(u32::MAX) / 1024 * 1024).clamp(SHORTEST, LONGEST).min(trained.max(1))
}

/// Some models need far less than `bytes_per_token`, so a window that the model was trained for is always tried.
fn allowed(window: u32, free: u64, bytes_per_token: u64, trained: u32) -> Result<u32> {
    ensure!(
        window <= trained || u64::from(window).saturating_mul(bytes_per_token) <= free,
        "a window of {window} tokens needs more memory than is free, and the model was trained for {trained}; \
         lower local.contextLength"
    );
    Ok(window)
}

/// A number from what the file says about the model's attention.
pub fn attention(model: &LlamaModel, name: &str) -> Option<u64> {
    model
        .meta_val_str(&format!("{}.attention.{name}", model.meta_val_str("general.architecture").ok()?))
        .ok()?
        .parse()
        .ok()
}

/// `free` is from before the weights were loaded.
pub fn for_model(model: &LlamaModel, free: u64, wanted: Option<u32>) -> Result<u32> {
    let usual = u64::from(model.n_embd().unsigned_abs() / model.n_head().max(1));
    let length = |kind: &str| attention(model, &format!("{kind}_length")).unwrap_or(usual);
    // Keys and values, in 16 bits. A hybrid's first layer may have no heads at all.
    let heads = if model.n_head_kv() == 0 { 8 } else { model.n_head_kv() };
    let bytes_per_token = u64::from(model.n_layer()) * u64::from(heads) * (length("key") + length("value")) * 2;
    match wanted {
        Some(window) => allowed(window, free, bytes_per_token, model.n_ctx_train()),
        None => Ok(fitting(free, model.size(), bytes_per_token, model.n_ctx_train())),
    }
}

/// In bytes: what the system could give without swapping, or the container's limit if that is less.
#[cfg(target_os = "linux")]
pub fn free_memory() -> u64 {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let kilobytes = read("/proc/meminfo")
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    (kilobytes.unwrap_or(0) << 10).min(read("/sys/fs/cgroup/memory.max").trim().parse().unwrap_or(u64::MAX))
}

/// In bytes. macOS keeps little memory free, and says what share it could give.
#[cfg(not(target_os = "linux"))]
pub fn free_memory() -> u64 {
    let output =
        std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize", "kern.memorystatus_level"]).output();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    match text.lines().filter_map(|line| line.parse::<u64>().ok()).collect::<Vec<_>>()[..] {
        [total, percent] => total / 100 * percent,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_window_follows_the_free_memory_within_its_bounds() {
        let window = |free_gib: u64, trained| super::fitting(free_gib << 30, 5 << 30, 160 << 10, trained);
        assert_eq!(
            [window(2, 131_072), window(9, 131_072), window(64, 131_072), window(64, 2048)],
            [4096, 12_288, 32_768, 2048]
        );
    }
}
