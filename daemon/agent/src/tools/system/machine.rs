//! The machine itself.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, Networks, RefreshKind, System};
use wisp_types::text::size;

use super::Rows;

pub fn system() -> Rows {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()).with_memory(MemoryRefreshKind::everything()),
    )?;
    let (load, minutes) = (System::load_average()?, System::uptime()? / 60);
    Ok(vec![
        format!("system: {}", System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into())),
        format!("kernel: {}", System::kernel_long_version()?),
        format!("host: {}", System::host_name().unwrap_or_default()),
        format!(
            "processor: {} ({}), {} threads",
            system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim()),
            System::cpu_arch(),
            system.cpus().len()
        ),
        format!("memory: {}", size(system.total_memory())),
        format!("load: {:.2} {:.2} {:.2}", load.one, load.five, load.fifteen),
        format!("up: {} h {} min", minutes / 60, minutes % 60),
    ])
}

pub fn network() -> Rows {
    let networks = Networks::new_with_refreshed_list()?;
    let row = |(name, data): (&std::ffi::OsString, &sysinfo::NetworkData)| {
        let addresses: Vec<_> = data.ip_networks().iter().map(ToString::to_string).collect();
        (!addresses.is_empty()).then(|| {
            format!(
                "{}: {}; {} in, {} out",
                name.display(),
                addresses.join(", "),
                size(data.total_received()),
                size(data.total_transmitted())
            )
        })
    };
    let mut rows: Vec<_> = networks.iter().filter_map(row).collect();
    rows.sort();
    Ok(rows)
}

#[cfg(target_os = "linux")]
pub fn battery() -> Vec<String> {
    let row = |supply: std::fs::DirEntry| {
        let read = |name: &str| Some(std::fs::read_to_string(supply.path().join(name)).ok()?.trim().to_lowercase());
        Some(format!(
            "{}: {}%, {}",
            supply.file_name().display(),
            read("capacity")?,
            read("status").unwrap_or_default()
        ))
    };
    std::fs::read_dir("/sys/class/power_supply").into_iter().flatten().flatten().filter_map(row).collect()
}

#[cfg(not(target_os = "linux"))]
pub fn battery() -> Vec<String> {
    let output = std::process::Command::new("/usr/bin/pmset").args(["-g", "batt"]).env_clear().output();
    output
        .iter()
        .flat_map(|output| {
            String::from_utf8_lossy(&output.stdout)
                .lines()
                .map(|line| line.trim().replace('\t', " "))
                .collect::<Vec<_>>()
        })
        .collect()
}
