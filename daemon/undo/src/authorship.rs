//! Whose change is it, when several sessions are at work in one project?

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::records::Doubt;
use crate::tree::{Difference, State};

/// What an action could change.
#[derive(Debug, Clone, PartialEq)]
pub enum Claim {
    /// It is known only to read.
    Nothing,
    /// By its absolute path.
    File(PathBuf),
    Anything,
}

/// Paths are absolute here, since one project may lie within another.
struct Open {
    root: PathBuf,
    claim: Claim,
    has_had_company: bool,
    /// What others are known to have made of a path meanwhile.
    theirs: HashMap<PathBuf, Option<State>>,
    /// What others may have changed meanwhile.
    contested: HashSet<PathBuf>,
}

/// The actions that are under way, by their ids.
#[derive(Default)]
pub struct Floor(HashMap<String, Open>);

impl Floor {
    pub fn has(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    fn near(&mut self, root: &Path) -> impl Iterator<Item = &mut Open> {
        self.0.values_mut().filter(move |other| other.root.starts_with(root) || root.starts_with(&other.root))
    }

    pub fn enter(&mut self, id: &str, root: &Path, claim: Claim) {
        let mut has_had_company = false;
        for other in self.near(root) {
            (other.has_had_company, has_had_company) = (true, true);
        }
        let (theirs, contested) = Default::default();
        self.0.insert(id.into(), Open { root: root.into(), claim, has_had_company, theirs, contested });
    }

    /// For what undo has done.
    pub fn announce(&mut self, root: &Path, path: &Path, state: Option<&State>) {
        self.near(root).for_each(|other| _ = other.theirs.insert(root.join(path), state.cloned()));
    }

    /// Of what differs since the action began, gives what may be its doing.
    pub fn leave(&mut self, id: &str, seen: Vec<Difference>) -> Vec<(Difference, Option<Doubt>)> {
        let Some(Open { root, claim, has_had_company, theirs, contested }) = self.0.remove(id) else {
            return Vec::new();
        };
        let mut own = Vec::new();
        for (path, before, after) in seen {
            let whole = root.join(&path);
            let could_have = |other: &mut Open| match &other.claim {
                Claim::Nothing => false,
                Claim::File(file) => *file == whole,
                Claim::Anything => whole.starts_with(&other.root),
            };
            let is_shared =
                theirs.contains_key(&whole) || contested.contains(&whole) || self.near(&root).any(could_have);
            let doubt = match &claim {
                Claim::File(file) if *file == whole => {
                    self.announce(&root, &path, after.as_ref());
                    None
                }
                Claim::Nothing if !has_had_company => Some(Doubt::Reader),
                Claim::Anything if theirs.get(&whole) != Some(&after) => {
                    self.near(&root).for_each(|other| _ = other.contested.insert(whole.clone()));
                    is_shared.then_some(Doubt::Overlap)
                }
                _ => continue,
            };
            own.push(((path, before, after), doubt));
        }
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made(names: &[&str]) -> Vec<Difference> {
        names.iter().map(|name| (name.into(), None, Some(State::Folder { mode: 0o755 }))).collect()
    }

    fn owned(floor: &mut Floor, id: &str, seen: &[&str]) -> Vec<(String, bool)> {
        let own = floor.leave(id, made(seen)).into_iter();
        own.map(|((path, ..), doubt)| (path.display().to_string(), doubt.is_some())).collect()
    }

    #[test]
    fn an_edit_is_its_own_and_what_two_commands_both_saw_is_in_doubt() {
        let (mut floor, root) = (Floor::default(), Path::new("/p"));
        floor.enter("long", root, Claim::Anything);
        floor.enter("edit", root, Claim::File("/p/edited".into()));
        assert_eq!(owned(&mut floor, "edit", &["early", "edited"]), [("edited".into(), false)]);
        floor.enter("reader", root, Claim::Nothing);
        assert_eq!(owned(&mut floor, "reader", &["middle"]), []);
        floor.enter("short", &root.join("sub"), Claim::Anything);
        assert_eq!(owned(&mut floor, "short", &["both"]), [("both".into(), true)]);
        floor.enter("elsewhere", Path::new("/q"), Claim::Anything);
        assert_eq!(
            owned(&mut floor, "long", &["early", "edited", "middle", "sub/both"]),
            [("early".into(), false), ("middle".into(), false), ("sub/both".into(), true)]
        );
    }
}
