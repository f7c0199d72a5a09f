//! What is running. Arguments are left out, since passwords get into them.

use std::collections::BTreeSet;

use listeners::{Protocol, SocketState};
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use wisp_types::text::size;

use super::Rows;

fn snapshot(measures_load: bool) -> Result<System, sysinfo::Error> {
    let (mut system, kind) = (
        System::new()?,
        ProcessRefreshKind::nothing().with_cpu().with_memory().with_exe(UpdateKind::OnlyIfNotSet).without_tasks(),
    );
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
    if measures_load {
        std::thread::sleep(MINIMUM_CPU_UPDATE_INTERVAL);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
    }
    Ok(system)
}

fn is_named(wanted: &str, pid: u32, name: &str) -> bool {
    wanted == pid.to_string() || name.to_lowercase().contains(wanted)
}

fn name(process: &Process) -> String {
    process.name().to_string_lossy().into()
}

/// Those with `wanted` in their name, or as their pid.
pub fn busiest(wanted: &str) -> Rows {
    let system = snapshot(true)?;
    let program = |process: &Process| {
        process.exe().and_then(|path| path.file_name()).unwrap_or_default().to_string_lossy().into_owned()
    };
    let mut found: Vec<_> = system
        .processes()
        .values()
        .filter(|it| is_named(wanted, it.pid().as_u32(), &format!("{} {}", name(it), program(it))))
        .collect();
    found.sort_by(|a, b| b.cpu_usage().total_cmp(&a.cpu_usage()).then(b.memory().cmp(&a.memory())));
    let row = |it: &Process| {
        format!(
            "{} (pid {}): {:.0}% CPU, {}, running for {} min",
            name(it),
            it.pid(),
            it.cpu_usage(),
            size(it.memory()),
            it.run_time() / 60
        )
    };
    Ok(found.into_iter().map(row).collect())
}

pub fn memory() -> Rows {
    let system = snapshot(false)?;
    let mut largest: Vec<_> = system.processes().values().collect();
    largest.sort_by_key(|process| std::cmp::Reverse(process.memory()));
    let totals = [
        format!(
            "memory: {} in all, {} used, {} available",
            size(system.total_memory()),
            size(system.used_memory()),
            size(system.available_memory())
        ),
        format!("swap: {} in all, {} used", size(system.total_swap()), size(system.used_swap())),
    ];
    Ok(totals
        .into_iter()
        .chain(largest.iter().take(10).map(|it| format!("{} (pid {}): {}", name(it), it.pid(), size(it.memory()))))
        .collect())
}

/// The listening sockets whose owners this user may see.
pub fn ports(port: Option<u16>, wanted: &str) -> Rows {
    let all = listeners::get_all().map_err(|error| format!("the ports cannot be listed: {error}"))?;
    let listening = all.iter().filter(|it| it.protocol == Protocol::UDP || it.state == SocketState::Listen);
    let found = listening.filter(|it| {
        port.is_none_or(|port| it.socket.port() == port) && is_named(wanted, it.process.pid, &it.process.name)
    });
    let rows: BTreeSet<_> = found
        .map(|it| {
            (
                it.protocol == Protocol::UDP,
                it.socket.port(),
                format!("{} {}: {} (pid {})", it.protocol, it.socket, it.process.name, it.process.pid),
            )
        })
        .collect();
    let none =
        rows.is_empty().then(|| "no process of this user's is listening there; another user's would not show".into());
    Ok(rows.into_iter().map(|(.., row)| row).chain(none).collect())
}
