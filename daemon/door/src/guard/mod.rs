//! After each confined command, takes back what it changed that would run code later, outside the sandbox.
//!
//! A repository's config cannot simply be read-only: `git push -u` and `git remote add` write it. So it is compared
//! before and after, along with `commondir`, the hooks, and the project's `.wisp` folder.

mod git_config;
mod search;
mod set_aside;
mod snapshot;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use set_aside::Keeper;
use snapshot::{Content, Files, content, git_files, inode, pointed_to, settings_files};
use tokio::task::block_in_place;
use wisp_sandbox::{Access, Profile};
use wisp_store::Home;
use wisp_types::event::SetAside;

struct Baseline {
    /// Each git folder with its inode, by which it is still known if it is moved.
    git_folders: Vec<(PathBuf, u64, Files)>,
    /// Files in the project that those folders point to, each as it was and with whether it is config.
    pointed_to: Vec<(PathBuf, Option<Content>, bool)>,
    unsearched: HashSet<PathBuf>,
    /// `None` when the project has no `.wisp`.
    settings: Option<Files>,
}

/// Commands that overlap in one project share a baseline, so that one cannot take another's change for the person's.
#[derive(Default)]
pub struct Guard(Mutex<HashMap<Option<PathBuf>, Weak<Baseline>>>);

/// Lasts as long as one command.
pub struct Watch<'a> {
    baseline: Arc<Baseline>,
    profile: &'a Profile,
    is_enforced: bool,
}

impl Guard {
    /// `is_enforced` says that what the profile makes read-only within the project really is, as under Landlock it is not.
    pub fn watch<'a>(&self, profile: &'a Profile, is_enforced: bool) -> Watch<'a> {
        Watch { baseline: block_in_place(|| self.baseline(profile)), profile, is_enforced }
    }

    fn baseline(&self, profile: &Profile) -> Arc<Baseline> {
        if let Some(shared) = self.0.lock().get(&profile.project).and_then(Weak::upgrade) {
            return shared;
        }
        let found = search::search(profile, &HashSet::new());
        let pointed_to = found
            .git_folders
            .iter()
            .flat_map(|folder| pointed_to(folder))
            .filter(|(path, _)| profile.access(path) == Access::Writable);
        let pointed_to = pointed_to.map(|(path, is_config)| (path.clone(), content(&path), is_config)).collect();
        let git_folders =
            found.git_folders.into_iter().map(|folder| (folder.clone(), inode(&folder), git_files(&folder))).collect();
        let baseline = Arc::new(Baseline {
            git_folders,
            pointed_to,
            unsearched: found.unsearched,
            settings: profile.project.as_deref().and_then(settings_files),
        });
        let mut running = self.0.lock();
        running.retain(|_, baseline| baseline.strong_count() > 0);
        running
            .entry(profile.project.clone())
            .or_insert_with(|| Arc::downgrade(&baseline))
            .upgrade()
            .unwrap_or(baseline)
    }
}

impl Watch<'_> {
    /// Compares the project with its baseline, and puts back what must not have changed.
    pub fn end(self, home: &Home) -> Vec<SetAside> {
        let mut keeper = Keeper { folder: home.set_aside(), events: Vec::new() };
        block_in_place(|| {
            self.check_git_folders(&mut keeper);
            self.check_pointed_to(&mut keeper);
            self.check_settings(&mut keeper);
        });
        keeper.events
    }

    fn check_git_folders(&self, keeper: &mut Keeper) {
        let Baseline { git_folders, unsearched, .. } = &*self.baseline;
        let known = git_folders.iter().map(|(folder, ..)| folder.clone());
        let known = known.filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder));
        let folders: BTreeSet<_> =
            search::search(self.profile, unsearched).git_folders.into_iter().chain(known).collect();
        for folder in folders {
            let by_path = git_folders.iter().find(|(path, ..)| *path == folder);
            let before = by_path.or_else(|| git_folders.iter().find(|(_, known, _)| *known == inode(&folder)));
            for (name, now) in git_files(&folder) {
                let was = before.and_then(|(.., files)| files.get(&name));
                if was != Some(&now)
                    && let Some((restored, what)) = review_git_file(&folder, &name, was, &now)
                {
                    keeper.put_back(&folder.join(name), Some(&now), restored.as_ref(), what);
                }
            }
        }
    }

    fn check_pointed_to(&self, keeper: &mut Keeper) {
        for (path, was, is_config) in &self.baseline.pointed_to {
            let name = Path::new(if *is_config { "config" } else { "hook" });
            if let Some(now) = content(path).filter(|now| Some(now) != was.as_ref())
                && let Some((restored, what)) = review_git_file(path, name, was.as_ref(), &now)
            {
                keeper.put_back(path, Some(&now), restored.as_ref(), what);
            }
        }
    }

    fn check_settings(&self, keeper: &mut Keeper) {
        let Some(project) = &self.profile.project else { return };
        let folder = project.join(".wisp");
        match (&self.baseline.settings, settings_files(project)) {
            (None, None) => {}
            (None, Some(_)) => {
                let what =
                    "a command made this folder; its config can only tighten the rules, and its hooks need your trust"
                        .into();
                keeper.events.push(SetAside { path: folder, what, kept_at: None });
            }
            // The command could not write there, so a change is the person's.
            (Some(_), _) if self.is_enforced && self.profile.access(&folder) != Access::Writable => {}
            (Some(before), now) => {
                let now = now.unwrap_or_default();
                let names: BTreeSet<_> = before.keys().chain(now.keys()).collect();
                for name in names.into_iter().filter(|name| before.get(*name) != now.get(*name)) {
                    let what = "a change to wisp's project settings was taken back".into();
                    keeper.put_back(&project.join(name), now.get(name), before.get(name), what);
                }
            }
        }
    }
}

/// What to put in the file's place and why, unless its change is harmless.
fn review_git_file(
    folder: &Path,
    name: &Path,
    was: Option<&Content>,
    now: &Content,
) -> Option<(Option<Content>, String)> {
    let text = |content: &Content| {
        if let Content::File { bytes, mode } = content {
            Some((String::from_utf8_lossy(bytes).into_owned(), *mode))
        } else {
            None
        }
    };
    let is_worktree = folder.parent().is_some_and(|parent| parent.ends_with("worktrees"));
    match (name.to_str(), was.map(text), text(now)) {
        (Some("commondir"), _, Some((target, _))) if is_worktree && target.trim_end() == "../.." => None,
        (Some("config" | "config.worktree"), old @ (None | Some(Some(_))), Some((new, mode))) => {
            let is_submodule = folder.iter().any(|part| part == "modules");
            let review = git_config::review(&old.flatten().unwrap_or_default().0, &new, is_submodule)?;
            let what = format!("{} could make git run code, and was set aside", review.removed.join(", "));
            Some((Some(Content::File { bytes: review.safe_text.into(), mode }), what))
        }
        _ => Some((was.cloned(), "a change that could make git run code was set aside".into())),
    }
}
