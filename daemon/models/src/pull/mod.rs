//! Getting a model from the hub: a plan to show the person, and then the pull.

mod download;
mod hub;
mod recommended;
mod selection;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub use hub::Hub;
pub(crate) use recommended::rank;
pub(crate) use selection::choose;
use wisp_store::config::Config;
use wisp_store::create_private_folder;
use wisp_types::Failure;
use wisp_types::pull::{PullPlan, PullProgress, check_importable};
use wisp_types::text::size;

use crate::{Models, Repository};

pub type Progress<'a> = &'a (dyn Fn(PullProgress) + Send + Sync);

/// Downloads nothing but the listing.
pub async fn plan(hub: &Hub, repository: &Repository, config: &Config) -> Result<PullPlan, Failure> {
    let failed = |problem: String| Failure::runtime(format!("{} cannot be pulled: {problem}", repository.id));
    let listing = hub.listing(&repository.id).await.map_err(failed)?;
    let mut selection = selection::select(listing.files, repository.quantisation.as_deref()).map_err(failed)?;
    if let Some(architecture) = listing.architecture.filter(|_| selection.import) {
        check_importable(&architecture).map_err(failed)?;
    }
    let destination = hub.folder_of(repository);
    selection.files.iter_mut().for_each(|file| file.cached = download::cached_bytes(&destination, file));
    let publisher = repository.id.split('/').next().unwrap_or_default();
    Ok(PullPlan {
        repository: repository.id.clone(),
        alternatives: selection.offered.into_iter().filter(|other| *other != selection.quantisation).collect(),
        quantisation: selection.quantisation,
        commit: listing.commit,
        licence: listing.licence,
        publisher_trusted: config.trusted_publishers().iter().any(|trusted| trusted.eq_ignore_ascii_case(publisher)),
        files: selection.files,
        destination,
        import: selection.import,
        fallback: false,
    })
}

/// The best recommended model that fits this machine's memory and that the hub serves.
pub async fn recommend(hub: &Hub, config: &Config) -> Result<PullPlan, Failure> {
    let mut outcome = Err(Failure::runtime("no model is recommended for this machine"));
    for repository in recommended::fitting(recommended::memory()) {
        outcome = plan(hub, &repository, config)
            .await
            .map(|plan| PullPlan { fallback: repository.id == recommended::FALLBACK, ..plan });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

pub(crate) fn check_room(folder: &Path, needed: u64) -> Result<(), String> {
    let disk = folder.ancestors().find_map(|existing| rustix::fs::statvfs(existing).ok());
    match disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)).filter(|free| *free < needed) {
        Some(free) => {
            Err(format!("it needs {} in {}, where {} is free; make room", size(needed), folder.display(), size(free)))
        }
        None => Ok(()),
    }
}

impl Models {
    /// Gives the name to use the model by. Dropping the future stops the pull, which can be resumed.
    pub async fn pull(&self, hub: &Hub, plan: &PullPlan, progress: Progress<'_>) -> Result<String, Failure> {
        let pulled = self.fetch_and_install(hub, plan, progress).await;
        pulled.map_err(|problem| Failure::runtime(format!("{} was not pulled: {problem}", plan.repository)))?;
        Ok(format!("local:{}:{}", plan.repository, plan.quantisation))
    }

    async fn fetch_and_install(&self, hub: &Hub, plan: &PullPlan, progress: Progress<'_>) -> Result<(), String> {
        let installed = self.library.path(&plan.repository, &plan.quantisation);
        check_room(&plan.destination, plan.bytes_to_fetch())?;
        // An import's room may be on another disk, or on top of the download's.
        let converted = if plan.import {
            plan.files.iter().fold(0, |sum: u64, file| sum.saturating_add(file.bytes / 2 * 3))
        } else {
            0
        };
        let disk = |path: &Path| path.ancestors().find_map(|existing| existing.metadata().ok()).map(|it| it.dev());
        check_room(
            &installed,
            converted.saturating_add(if disk(&installed) == disk(&plan.destination) {
                plan.bytes_to_fetch()
            } else {
                0
            }),
        )?;
        for file in &plan.files {
            download::fetch(hub, plan, file, progress).await?;
        }
        let unwritable = |error: std::io::Error| format!("{} cannot be written ({error})", installed.display());
        let refs = plan.destination.join("refs");
        fs::create_dir_all(&refs).and_then(|()| fs::write(refs.join("main"), &plan.commit)).map_err(unwritable)?;
        installed.parent().map(create_private_folder).transpose().map_err(unwritable)?;
        if !plan.import {
            _ = fs::remove_file(&installed);
            let first = plan.files.first().map(|file| download::snapshot(plan).join(&file.name)).unwrap_or_default();
            return std::os::unix::fs::symlink(first, &installed).map_err(unwritable);
        }
        progress(PullProgress::Importing);
        self.engines.import(&download::snapshot(plan), &installed, &plan.quantisation).await
    }
}
