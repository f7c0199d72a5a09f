//! Disks, and what fills them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use wisp_types::text::size;

use super::Rows;

const PATIENCE: Duration = Duration::from_secs(10);

/// With a path, only the disk that it is on.
pub fn free_space(path: Option<&Path>) -> Rows {
    let (disks, path) = (sysinfo::Disks::new_with_refreshed_list()?, path.and_then(|path| path.canonicalize().ok()));
    let mut disks: Vec<_> = disks.iter().filter(|disk| disk.total_space() > 0).collect();
    if let Some(path) = path {
        disks = Vec::from_iter(
            disks
                .into_iter()
                .filter(|disk| path.starts_with(disk.mount_point()))
                .max_by_key(|disk| disk.mount_point().as_os_str().len()),
        );
    }
    Ok(disks
        .iter()
        .map(|disk| {
            format!(
                "{}: {} free of {}",
                disk.mount_point().display(),
                size(disk.available_space()),
                size(disk.total_space())
            )
        })
        .collect())
}

/// What each entry of a folder takes on its disk, the largest first. Links are not followed.
pub fn folder_sizes(folder: &Path, is_hidden: &dyn Fn(&Path) -> bool) -> Rows {
    let unreadable = |problem: &dyn std::fmt::Display| format!("{} cannot be listed: {problem}", folder.display());
    let folder = folder.canonicalize().map_err(|error| unreadable(&error))?;
    if is_hidden(&folder) {
        return Err(unreadable(&"the sandbox keeps it private").into());
    }
    let (since, disk) = (Instant::now(), folder.metadata().map_err(|error| unreadable(&error))?.dev());
    let measure = |top: PathBuf| {
        let (mut pending, mut bytes) = (vec![top.clone()], 0);
        while let Some(path) = pending.pop() {
            let Some(entry) = path.symlink_metadata().ok().filter(|entry| entry.dev() == disk) else { continue };
            bytes += entry.blocks() * 512;
            if since.elapsed() > PATIENCE {
                break;
            }
            if entry.is_dir() && !is_hidden(&path) {
                pending.extend(path.read_dir().into_iter().flatten().flatten().map(|child| child.path()));
            }
        }
        (bytes, top)
    };
    let mut sizes: Vec<_> =
        folder.read_dir().map_err(|error| unreadable(&error))?.flatten().map(|child| measure(child.path())).collect();
    sizes.sort_by(|a, b| b.cmp(a));
    let caveat = if since.elapsed() > PATIENCE { " or more: counting stopped after 10 seconds" } else { "" };
    let total = format!("{} in all{caveat}", size(sizes.iter().map(|(bytes, _)| bytes).sum()));
    Ok([total]
        .into_iter()
        .chain(
            sizes
                .iter()
                .map(|(bytes, path)| format!("{} {}", size(*bytes), path.file_name().unwrap_or_default().display())),
        )
        .collect())
}
