//! Classifiers that the person has trained, and which one is in use.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use wisp_gate::classifier::Classifier;
use wisp_types::Failure;
use wisp_types::report::ListedClassifier;

use crate::{Home, write_private};

const BUILT_IN: &str = "built-in";

pub struct Classifiers {
    folder: PathBuf,
    /// The version last loaded. A version never changes once it is saved.
    loaded: Mutex<Option<(String, Arc<Classifier>)>>,
}

fn version_of(name: &str) -> Result<&str, Failure> {
    let is_version = |version: &&str| *version == BUILT_IN || version.parse::<u32>().is_ok();
    Some(name.strip_prefix("risk@").unwrap_or(name)).filter(is_version).ok_or_else(|| unknown(name))
}

fn unknown(name: &str) -> Failure {
    Failure::usage(format!("there is no classifier `{name}`; `wisp classifier list` names them"))
}

impl Classifiers {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.classifiers(), loaded: Mutex::default() }
    }

    fn version_in_use(&self) -> String {
        fs::read_to_string(self.folder.join("in-use")).map_or_else(|_| BUILT_IN.into(), |text| text.trim().into())
    }

    fn saved(&self) -> Vec<u32> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut versions: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        versions.sort_unstable();
        versions
    }

    pub fn in_use(&self) -> Result<Arc<Classifier>, Failure> {
        self.load(&self.version_in_use())
    }

    pub fn load(&self, name: &str) -> Result<Arc<Classifier>, Failure> {
        let version = version_of(name)?;
        let mut loaded = self.loaded.lock();
        if let Some((_, classifier)) = loaded.as_ref().filter(|(held, _)| held == version) {
            return Ok(Arc::clone(classifier));
        }
        let classifier = match fs::read_to_string(self.folder.join(version).join("weights")) {
            _ if version == BUILT_IN => Ok(Classifier::built_in().clone()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(unknown(name)),
            text => text.map_err(|error| error.to_string()).and_then(|text| text.parse()),
        };
        let broken = |problem| {
            Failure::runtime(format!("risk@{version} is broken: {problem}; run `wisp classifier use risk@{BUILT_IN}`"))
        };
        Ok(Arc::clone(&loaded.insert((version.into(), Arc::new(classifier.map_err(broken)?))).1))
    }

    pub fn list(&self) -> Vec<ListedClassifier> {
        let in_use = self.version_in_use();
        let versions =
            [BUILT_IN.to_owned()].into_iter().chain(self.saved().iter().map(u32::to_string).collect::<Vec<_>>());
        let listed = versions.map(|version| {
            let (examples, features) = self.load(&version).map_or((0, 0), |it| (it.examples, it.feature_count()));
            ListedClassifier { name: format!("risk@{version}"), examples, features, in_use: version == in_use }
        });
        listed.collect()
    }

    pub fn save(&self, classifier: &Classifier) -> Result<ListedClassifier, Failure> {
        let mut loaded = self.loaded.lock();
        let version = self.saved().last().map_or(1, |last| last.saturating_add(1));
        self.write(&format!("{version}/weights"), &classifier.to_string())?;
        // The number of a removed version may be given again.
        *loaded = None;
        Ok(ListedClassifier {
            name: format!("risk@{version}"),
            examples: classifier.examples,
            features: classifier.feature_count(),
            in_use: false,
        })
    }

    pub fn choose(&self, name: &str) -> Result<(), Failure> {
        self.load(name)?;
        self.write("in-use", version_of(name)?)
    }

    pub fn remove(&self, name: &str) -> Result<(), Failure> {
        let version = version_of(name)?;
        if version == BUILT_IN || version == self.version_in_use() {
            return Err(Failure::usage(format!(
                "risk@{version} is built in or in use; choose another with `wisp classifier use` first"
            )));
        }
        *self.loaded.lock() = None;
        fs::remove_dir_all(self.folder.join(version)).map_err(|_| unknown(name))
    }

    fn write(&self, name: &str, text: &str) -> Result<(), Failure> {
        let path = self.folder.join(name);
        write_private(&path, text.as_bytes())
            .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", path.display())))
    }
}
