//! `trust.json`: what the person has said of each project's hooks and servers.

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wisp_types::Failure;
use wisp_types::extension::{Extension, Trust};

use crate::Home;
use crate::list_file::ListFile;

#[derive(Clone, Serialize, Deserialize)]
struct Ruling {
    #[serde(flatten)]
    extension: Extension,
    trusted: bool,
    at: Timestamp,
}

impl Ruling {
    fn trust(&self) -> Trust {
        if self.trusted { Trust::Trusted } else { Trust::Refused }
    }

    /// Whether it is about this extension, whatever its files held then.
    fn is_about(&self, other: &Extension) -> bool {
        self.has_place_of(other) && self.extension.command == other.command
    }

    fn has_place_of(&self, other: &Extension) -> bool {
        let own = &self.extension;
        (&own.folder, own.role, &own.name) == (&other.folder, other.role, &other.name)
    }
}

pub struct Trusts(Mutex<ListFile<Ruling>>);

impl Trusts {
    pub fn new(home: &Home) -> Self {
        Self(Mutex::new(ListFile::new(home.trust(), "extensions")))
    }

    pub fn of(&self, extension: &Extension) -> Result<Trust, Failure> {
        let mut file = self.0.lock();
        let rulings = file.items()?;
        let was_trusted = || rulings.iter().any(|it| it.trusted && it.has_place_of(extension));
        let exact = rulings.iter().find(|it| it.extension == *extension);
        Ok(exact.map_or_else(|| if was_trusted() { Trust::Changed } else { Trust::New }, Ruling::trust))
    }

    pub fn all(&self) -> Result<Vec<(Extension, Trust)>, Failure> {
        Ok(self.0.lock().items()?.iter().map(|it| (it.extension.clone(), it.trust())).collect())
    }

    pub fn rule(&self, extensions: &[Extension], trusted: bool) -> Result<(), Failure> {
        let mut file = self.0.lock();
        let kept = file.items()?.iter().filter(|old| !extensions.iter().any(|new| old.is_about(new))).cloned();
        let new = extensions.iter().map(|it| Ruling { extension: it.clone(), trusted, at: Timestamp::now() });
        let rulings: Vec<_> = kept.chain(new).collect();
        file.save(&rulings)
    }

    /// Gives those that it forgot.
    pub fn forget(&self, unwanted: impl Fn(&Extension) -> bool) -> Result<Vec<Extension>, Failure> {
        let mut file = self.0.lock();
        let (gone, kept): (Vec<_>, Vec<_>) = file.items()?.iter().cloned().partition(|it| unwanted(&it.extension));
        if !gone.is_empty() {
            file.save(&kept)?;
        }
        Ok(gone.into_iter().map(|it| it.extension).collect())
    }
}
