//! The models on this machine: `models/ORG/NAME/QUANT.gguf` in wisp's home, a file or a link into the hub's cache.

use std::path::{Path, PathBuf};

use wisp_store::Home;

use crate::Repository;

pub struct Library {
    folder: PathBuf,
}

pub struct Installed {
    pub repository: Repository,
    pub path: PathBuf,
    pub bytes: u64,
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
            Some(Installed { repository, bytes: path.metadata().ok()?.len(), path })
        });
        installed.collect()
    }

    pub fn find(&self, wanted: &Repository) -> Option<PathBuf> {
        let is_wanted = |model: &Installed| {
            model.repository.id.eq_ignore_ascii_case(&wanted.id)
                && (wanted.quantisation.is_none() || model.repository.quantisation == wanted.quantisation)
        };
        self.installed().into_iter().find(is_wanted).map(|model| model.path)
    }
}
