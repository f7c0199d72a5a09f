//! The models on this machine: `models/ORG/NAME/QUANT.gguf` in wisp's home, a file or a link into the hub's cache.

use std::path::{Path, PathBuf};

use wisp_store::{Home, create_private_folder};
use wisp_types::pull::PullFile;
use wisp_types::{Failure, id};

use crate::name::is_plain;
use crate::pull::choose;
use crate::{ModelName, Repository};

pub struct Library {
    folder: PathBuf,
}

pub struct Installed {
    pub repository: Repository,
    pub path: PathBuf,
    pub bytes: u64,
}

pub struct Source {
    pub file: PathBuf,
    /// A folder of safetensors, from which the file is made when it is first needed.
    pub weights: Option<PathBuf>,
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut found: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    found.sort();
    found
}

impl Library {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.models() }
    }

    pub(crate) fn path(&self, id: &str, quantisation: &str) -> PathBuf {
        self.folder.join(id).join(format!("{quantisation}.gguf"))
    }

    pub fn installed(&self) -> Vec<Installed> {
        let files =
            children(&self.folder).into_iter().flat_map(|owner| children(&owner)).flat_map(|name| children(&name));
        let installed = files.filter_map(|path| {
            let (id, quantisation) =
                path.strip_prefix(&self.folder).ok()?.to_str()?.strip_suffix(".gguf")?.rsplit_once('/')?;
            let repository = Repository { id: id.into(), quantisation: Some(quantisation.into()) };
            Some(Installed { repository, bytes: size(&path)?, path })
        });
        installed.collect()
    }

    /// The file for a model that is not on a server.
    pub(crate) fn source(&self, name: &ModelName) -> Result<Source, Failure> {
        let ready = |file| Ok(Source { file, weights: None });
        let ModelName::Path(path) = name else {
            let found =
                self.installed().into_iter().find(|model| name.covers(&ModelName::Local(model.repository.clone())));
            let pull = name.to_string().replacen("local:", "wisp models pull ", 1);
            return found.map_or_else(
                || Err(Failure::usage(format!("{name} is not on this machine; run `{pull}`"))),
                |model| ready(model.path),
            );
        };
        if path.is_file() {
            return ready(path.clone());
        }
        let selection =
            if path.is_dir() { choose(listing(path), None) } else { Err("there is no such file or folder".into()) };
        let selection =
            selection.map_err(|problem| Failure::usage(format!("{} is no model: {problem}", path.display())))?;
        match selection.files.first() {
            Some(first) if !selection.import => ready(path.join(&first.name)),
            _ => {
                // Weights that have been trained further are imported again.
                let stamps: Vec<_> = selection
                    .files
                    .iter()
                    .map(|file| path.join(&file.name).metadata().and_then(|it| it.modified()).ok())
                    .collect();
                Ok(Source {
                    file: self.imports_of(path).join(format!("{}.gguf", &id::sha256(format!("{stamps:?}"))[..16])),
                    weights: Some(path.clone()),
                })
            }
        }
    }

    /// Links a whole GGUF that the hub's cache already has, whoever put it there. It downloads nothing.
    pub fn adopt(&self, repository: &Repository, cached: &Path) -> Result<(), Failure> {
        let Err(missing) = self.source(&ModelName::Local(repository.clone())) else { return Ok(()) };
        let commit = std::fs::read_to_string(cached.join("refs/main")).ok().filter(|commit| is_plain(commit.trim()));
        let snapshot = cached.join("snapshots").join(commit.ok_or_else(|| missing.clone())?.trim());
        let selection = choose(listing(&snapshot), repository.quantisation.as_deref())
            .ok()
            .filter(|it| !it.import && is_plain(&it.quantisation));
        let (selection, parts) = selection.map(|it| (it.quantisation, it.files)).ok_or_else(|| missing.clone())?;
        let is_whole = |first: &&PullFile| {
            parts.len() == 1 && !first.name.contains("-of-0")
                || first.name.contains(&format!("-00001-of-{:05}", parts.len()))
        };
        let (first, link) = (parts.first().filter(is_whole).ok_or(missing)?, self.path(&repository.id, &selection));
        let linked = link
            .parent()
            .map(create_private_folder)
            .transpose()
            .and_then(|_| std::os::unix::fs::symlink(snapshot.join(&first.name), &link));
        linked.map_err(|error| Failure::runtime(format!("{} cannot be written: {error}", link.display())))
    }

    fn imports_of(&self, weights: &Path) -> PathBuf {
        self.folder.join(format!(".import-{}", &id::sha256(weights.as_os_str().as_encoded_bytes())[..16]))
    }

    /// Deletes what wisp's home has of a model, and gives how many bytes that was. A file named by path is never touched.
    pub fn remove(&self, name: &ModelName) -> Result<u64, Failure> {
        let files = match name {
            ModelName::Local(_) => vec![self.source(name)?.file],
            ModelName::Path(path) => children(&self.imports_of(path)),
            ModelName::Served(..) => Vec::new(),
        };
        if files.is_empty() {
            return Err(Failure::usage(format!(
                "wisp keeps nothing of {name}; `wisp models disable` stops it from being used"
            )));
        }
        let remove = |file: &PathBuf| {
            let bytes = file.symlink_metadata().map_or(0, |it| if it.is_file() { it.len() } else { 0 });
            std::fs::remove_file(file)
                .map_err(|error| Failure::runtime(format!("{} cannot be removed: {error}", file.display())))?;
            file.ancestors()
                .skip(1)
                .take_while(|folder| *folder != self.folder)
                .for_each(|folder| _ = std::fs::remove_dir(folder));
            Ok(bytes)
        };
        files.iter().map(remove).sum()
    }
}

/// With all its parts, if it is split.
fn size(file: &Path) -> Option<u64> {
    let first = file.read_link().unwrap_or_else(|_| file.into());
    let Some((stem, _)) = first.file_name()?.to_str()?.split_once("-00001-of-") else {
        return Some(file.metadata().ok()?.len());
    };
    let parts = children(first.parent()?)
        .into_iter()
        .filter(|part| part.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&format!("{stem}-0"))));
    parts.map(|part| part.metadata().ok().map(|it| it.len())).sum::<Option<u64>>().filter(|bytes| *bytes > 0)
}

fn listing(folder: &Path) -> Vec<PullFile> {
    let sized = |file: &PathBuf| {
        Some(PullFile {
            name: file.file_name()?.to_str()?.into(),
            bytes: file.metadata().ok()?.len(),
            ..PullFile::default()
        })
    };
    children(folder).iter().filter_map(sized).collect()
}
