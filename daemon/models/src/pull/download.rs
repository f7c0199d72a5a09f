//! Fetching one file into the hub's cache, in the layout that Hugging Face's own tools share.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use sha2::Digest;
use tokio::io::AsyncWriteExt;
use wisp_types::pull::{PullFile, PullPlan, PullProgress};

use super::Progress;
use super::hub::{Hub, PATIENCE};
use crate::http;

const REPORT_EVERY: Duration = Duration::from_millis(100);

fn blob(destination: &Path, file: &PullFile) -> PathBuf {
    destination.join("blobs").join(&file.digest)
}

fn partial(destination: &Path, file: &PullFile) -> PathBuf {
    blob(destination, file).with_added_extension("incomplete")
}

pub fn snapshot(plan: &PullPlan) -> PathBuf {
    plan.destination.join("snapshots").join(&plan.commit)
}

/// How much of the file is there already.
pub fn cached_bytes(destination: &Path, file: &PullFile) -> u64 {
    let found = blob(destination, file).metadata().or_else(|_| partial(destination, file).metadata());
    found.map(|found| found.len()).ok().filter(|length| *length <= file.bytes).unwrap_or(0)
}

fn hash<D: Digest>(prefix: &str, path: &Path) -> io::Result<String> {
    let (mut digest, mut file, mut buffer) = (D::new_with_prefix(prefix), File::open(path)?, vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(hex::encode(digest.finalize()))
}

async fn is_intact(path: PathBuf, file: &PullFile, progress: Progress<'_>) -> bool {
    if !path.metadata().is_ok_and(|found| found.len() == file.bytes) {
        return false;
    }
    progress(PullProgress::Checking { file: file.name.clone() });
    let (is_git_blob, bytes) = (file.digest.len() == 40, file.bytes);
    let hashing = move || {
        if is_git_blob {
            hash::<sha1::Sha1>(&format!("blob {bytes}\0"), &path)
        } else {
            hash::<sha2::Sha256>("", &path)
        }
    };
    tokio::task::spawn_blocking(hashing)
        .await
        .is_ok_and(|digest| digest.is_ok_and(|digest| digest.eq_ignore_ascii_case(&file.digest)))
}

pub async fn fetch(hub: &Hub, plan: &PullPlan, file: &PullFile, progress: Progress<'_>) -> Result<(), String> {
    let unwritable = |error: io::Error| {
        format!("{} cannot be written ({error}); make room, and pull again to resume", plan.destination.display())
    };
    let (blob, partial, link) =
        (blob(&plan.destination, file), partial(&plan.destination, file), snapshot(plan).join(&file.name));
    let locks = hub.cache.join(".locks").join(plan.destination.file_name().unwrap_or_default());
    [&locks, &plan.destination.join("blobs"), &snapshot(plan)]
        .into_iter()
        .try_for_each(fs::create_dir_all)
        .map_err(unwritable)?;
    let lock = File::create(locks.join(format!("{}.lock", file.digest))).map_err(unwritable)?;
    lock.try_lock()
        .map_err(|_| format!("something else is downloading {}; pull again when it has finished", file.name))?;

    if !is_intact(blob.clone(), file, progress).await {
        let out = OpenOptions::new().create(true).append(true).open(&partial).map_err(unwritable)?;
        transfer(hub, plan, file, out.into(), progress).await?.map_err(unwritable)?;
        if !is_intact(partial.clone(), file, progress).await {
            _ = fs::remove_file(&partial);
            return Err(format!(
                "{} does not have the size and digest that the hub lists, so it was deleted; pull again",
                file.name
            ));
        }
        fs::rename(&partial, &blob).map_err(unwritable)?;
    }
    _ = fs::remove_file(&link);
    std::os::unix::fs::symlink(Path::new("../../blobs").join(&file.digest), link).map_err(unwritable)
}

/// Adds what `out` lacks. The outer error is the network's, and the inner the disk's.
async fn transfer(
    hub: &Hub,
    plan: &PullPlan,
    file: &PullFile,
    mut out: tokio::fs::File,
    progress: Progress<'_>,
) -> Result<io::Result<()>, String> {
    let mut done = out.metadata().await.map_or(0, |found| found.len());
    if done >= file.bytes {
        return Ok(Ok(()));
    }
    let mut response = hub.get(&format!("{}/resolve/{}/{}", plan.repository, plan.commit, file.name), done).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        done = 0;
    }
    let mut written = out.set_len(done).await;
    let mut reported: Option<Instant> = None;
    // Past the listed size there is no point in going on: the check will fail.
    while written.is_ok() && done <= file.bytes {
        if reported.is_none_or(|at| at.elapsed() > REPORT_EVERY) || done == file.bytes {
            progress(PullProgress::Fetching { file: file.name.clone(), done, total: file.bytes });
            reported = Some(Instant::now());
        }
        let cause = match tokio::time::timeout(PATIENCE, response.chunk()).await {
            Ok(Ok(Some(chunk))) => {
                done += chunk.len() as u64;
                written = out.write_all(&chunk).await;
                continue;
            }
            Ok(Ok(None)) if done == file.bytes => break,
            Ok(Ok(None)) => "it ended early".into(),
            Ok(Err(error)) => http::cause(&error),
            Err(_) => "the hub fell silent".into(),
        };
        _ = out.flush().await;
        return Err(format!("the download of {} broke off ({cause}); pull again to resume", file.name));
    }
    Ok(written.and(out.flush().await).and(out.sync_all().await))
}
