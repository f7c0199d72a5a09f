//! What a command may touch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    ReadOnly,
    Writable,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    #[default]
    Open,
    Off,
    /// The daemon's proxy is the only way out.
    Proxy,
}

/// Where what is written to a folder goes instead of into it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Overlay {
    pub upper: PathBuf,
    pub work: PathBuf,
}

/// Every path in it is absolute and has no symlink in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The rule for the nearest folder above a path decides; with none, the path is read-only.
    rules: BTreeMap<PathBuf, Access>,
    /// Folders that stay writable, but cannot be renamed or replaced.
    pinned: BTreeSet<PathBuf>,
    /// With any, nothing else is writable. Only bubblewrap has them.
    overlays: BTreeMap<PathBuf, Overlay>,
    pub project: Option<PathBuf>,
    /// A folder of the session's own, for `TMPDIR`.
    pub scratch: Option<PathBuf>,
    /// Unix sockets, or folders of them, that it may connect to besides its own.
    pub sockets: Vec<PathBuf>,
    pub network: Network,
}

impl Profile {
    /// Gives a path its access, leaving the rules below it as they are.
    pub fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        self.rules.insert(path.into(), access);
    }

    /// Takes away writing, or more, from a path and all that is below it.
    pub fn limit(&mut self, path: &Path, most: Access) {
        self.rules.insert(path.into(), self.access(path).min(most));
        let below = self.rules.iter_mut().filter(|(below, _)| below.starts_with(path));
        below.for_each(|(_, access)| *access = most.min(*access));
    }

    pub fn pin(&mut self, folder: impl Into<PathBuf>) {
        self.pinned.insert(folder.into());
    }

    /// The same, but what is written to the project or its git folder goes to an overlay, and nothing else is written.
    pub fn rehearsed(mut self, overlay: impl Fn(&str) -> Overlay) -> Self {
        let is_top = |folder: &&PathBuf| !self.pinned.iter().any(|other| other != *folder && folder.starts_with(other));
        let tops = self.pinned.iter().filter(is_top).enumerate();
        self.overlays = tops.map(|(index, top)| (top.clone(), overlay(&index.to_string()))).collect();
        self.pinned.clear();
        self.rules.retain(|path, access| *access != Access::Writable || self.overlays.contains_key(path));
        self
    }

    pub fn overlays(&self) -> impl Iterator<Item = (&Path, &Overlay)> {
        self.overlays.iter().map(|(folder, overlay)| (folder.as_path(), overlay))
    }

    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.rules.get(above)).copied().unwrap_or(Access::ReadOnly)
    }

    fn inherited(&self, path: &Path) -> Access {
        path.parent().map_or(Access::ReadOnly, |parent| self.access(parent))
    }

    /// The rules that make a difference, each folder before what is in it.
    pub fn rules(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.rules
            .iter()
            .map(|(path, access)| (path.as_path(), *access))
            .filter(|(path, access)| *access != self.inherited(path))
    }

    /// Where it may write, the project first.
    pub fn writable_roots(&self) -> Vec<&Path> {
        let project = self.project.as_deref().filter(|project| self.access(project) == Access::Writable);
        let others = self.rules().filter(|&(path, access)| access == Access::Writable && Some(path) != project);
        project.into_iter().chain(others.map(|(path, _)| path)).collect()
    }

    /// The project and its git folder, where work is impossible unless new files can be made at the top.
    pub fn granted_whole(&self) -> impl Iterator<Item = &Path> {
        self.pinned.iter().map(PathBuf::as_path)
    }

    /// Whether Landlock has to grant this folder's children one by one, because a protected path is below it.
    pub fn is_granted_by_child(&self, folder: &Path) -> bool {
        let is_whole = |path: &Path| self.granted_whole().any(|whole| path.starts_with(whole));
        self.rules().any(|(path, access)| access != Access::Writable && path.starts_with(folder) && !is_whole(path))
    }

    /// Writable folders that must stay where they are: moving one would move a protected path out of its rule.
    pub fn pins(&self) -> BTreeSet<&Path> {
        let protected = self.rules().filter(|(_, access)| *access != Access::Writable).map(|(path, _)| path);
        let anchors = protected.chain(self.pinned.iter().map(PathBuf::as_path));
        let is_movable =
            |folder: &&Path| self.access(folder) == Access::Writable && self.inherited(folder) == Access::Writable;
        anchors.flat_map(Path::ancestors).filter(is_movable).collect()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn example() -> Profile {
        let mut profile = Profile {
            project: Some("/tmp/a/project".into()),
            sockets: vec!["/run/agent.sock".into()],
            ..Profile::default()
        };
        for folder in ["/tmp", "/tmp/a/project", "/home/me/.cache"] {
            profile.set(folder, Access::Writable);
        }
        profile.limit("/tmp/a/project/.git/hooks".as_ref(), Access::ReadOnly);
        profile.limit("/home/me/.wisp".as_ref(), Access::Hidden);
        profile.limit("/home/me/\") (allow default".as_ref(), Access::Hidden);
        profile
    }

    #[test]
    fn the_nearest_rule_decides() {
        let access = |path: &str| example().access(path.as_ref());
        assert_eq!(access("/tmp/a/project/.git/config"), Access::Writable);
        assert_eq!(access("/tmp/a/project/.git/hooks/pre-commit"), Access::ReadOnly);
        assert_eq!(access("/home/me/.wisp/config.json"), Access::Hidden);
        assert_eq!(access("/tmpfile"), Access::ReadOnly);
    }

    #[test]
    fn a_limit_reaches_the_rules_below_it_and_never_loosens() {
        let mut profile = example();
        profile.limit("/home".as_ref(), Access::ReadOnly);
        assert_eq!(profile.access("/home/me/.cache".as_ref()), Access::ReadOnly);
        assert_eq!(profile.access("/home/me/.wisp".as_ref()), Access::Hidden);
    }

    #[test]
    fn every_folder_above_a_protected_path_is_pinned() {
        assert_eq!(example().pins(), ["/tmp/a", "/tmp/a/project", "/tmp/a/project/.git"].map(Path::new).into());
    }
}
