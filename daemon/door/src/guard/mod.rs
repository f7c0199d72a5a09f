//! After each confined command, takes back what it changed that would run code later, outside the sandbox.
//!
//! A repository's config cannot simply be read-only: `git push -u` and `git remote add` write it. So it is compared
//! before and after, along with `commondir`, the hooks, and the project's `.wisp` folder.

mod git_config;
mod search;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wisp_sandbox::{Access, Profile};
use wisp_store::{Home, write_private};
use wisp_types::event::SetAside;
use wisp_types::id;

use crate::commands::real_path;

/// A larger file cannot be put back, though a change to it is still noticed.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SETTINGS_FILES: usize = 256;

#[derive(Clone, PartialEq)]
enum Content {
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, unreadable or not a file: known by its inode and the time it last changed.
    Opaque(u64, i64, i64),
}

/// The guarded files of one folder, by their paths within it.
type Files = BTreeMap<PathBuf, Content>;

pub struct Baseline {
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
pub struct Baselines(Mutex<HashMap<Option<PathBuf>, Weak<Baseline>>>);

impl Baselines {
    pub fn before(&self, profile: &Profile) -> Arc<Baseline> {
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

fn inode(path: &Path) -> u64 {
    path.metadata().map_or(0, |folder| folder.ino())
}

fn content(path: &Path) -> Option<Content> {
    let entry = path.symlink_metadata().ok()?;
    let read = || {
        let mut bytes = Vec::new();
        fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)).ok()?;
        Some(Content::File { bytes, mode: entry.mode() & 0o7777 })
    };
    let known = match entry.is_symlink() {
        true => path.read_link().ok().map(Content::Link),
        false => (entry.is_file() && entry.len() <= MAX_FILE_BYTES).then(read).flatten(),
    };
    known.or(Some(Content::Opaque(entry.ino(), entry.ctime(), entry.ctime_nsec())))
}

fn read_all(folder: &Path, names: impl Iterator<Item = PathBuf>) -> Files {
    names.filter_map(|name| Some((name.clone(), content(&folder.join(name))?))).collect()
}

fn git_files(folder: &Path) -> Files {
    let hooks = folder.join("hooks");
    // git can run a hook from a folder that cannot be listed.
    let listing = hooks.symlink_metadata().is_ok_and(|entry| entry.is_dir()).then(|| hooks.read_dir().ok()).flatten();
    let hooks: Vec<_> = match listing {
        Some(listing) => listing.flatten().map(|entry| Path::new("hooks").join(entry.file_name())).collect(),
        None => vec!["hooks".into()],
    };
    // git runs no hook whose name has a dot, such as its own samples.
    let hooks = hooks.into_iter().filter(|name| name.extension().is_none());
    read_all(folder, ["config", "config.worktree", "commondir"].map(PathBuf::from).into_iter().chain(hooks))
}

/// Included config, and the one hook that `git status` runs where hooks are kept among the project's own files.
fn pointed_to(folder: &Path) -> Vec<(PathBuf, bool)> {
    let config = if let Some(Content::File { bytes, .. }) = content(&folder.join("config")) {
        String::from_utf8_lossy(&bytes).into_owned()
    } else {
        String::new()
    };
    let included = ["include", "includeif"]
        .into_iter()
        .flat_map(|section| git_config::values(&config, section, "path"))
        .map(|path| (folder.join(path), true));
    let configured =
        git_config::values(&config, "core", "hookspath").into_iter().map(|path| folder.with_file_name("").join(path));
    let hooks = configured
        .chain(Some(folder.join("hooks")).filter(|hooks| hooks.is_symlink()))
        .map(|hooks| (hooks.join("post-index-change"), false));
    included.chain(hooks).map(|(path, is_config)| (real_path(&path), is_config)).collect()
}

fn settings_files(project: &Path) -> Option<Files> {
    project.join(".wisp").symlink_metadata().ok()?;
    let (mut pending, mut names) = (vec![PathBuf::from(".wisp")], Vec::new());
    while let Some(name) = pending.pop().filter(|_| names.len() < MAX_SETTINGS_FILES) {
        match project.join(&name).symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            true => pending.extend(
                project
                    .join(&name)
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| name.join(entry.file_name())),
            ),
            false => names.push(name),
        }
    }
    Some(read_all(project, names.into_iter()))
}

/// Compares the project with its baseline, and puts back what must not have changed.
pub fn after(baseline: &Baseline, profile: &Profile, home: &Home) -> Vec<SetAside> {
    let mut shelf = Shelf { folder: home.set_aside(), events: Vec::new() };
    let known = baseline
        .git_folders
        .iter()
        .map(|(folder, ..)| folder.clone())
        .filter(|folder| folder.canonicalize().is_ok_and(|real| real == *folder));
    let folders: BTreeSet<_> =
        search::search(profile, &baseline.unsearched).git_folders.into_iter().chain(known).collect();
    for folder in folders {
        let by_path = baseline.git_folders.iter().find(|(path, ..)| *path == folder);
        let before = by_path
            .or_else(|| baseline.git_folders.iter().find(|(_, known, _)| *known == inode(&folder)))
            .map(|(.., files)| files);
        for (name, now) in git_files(&folder) {
            let was = before.and_then(|files| files.get(&name));
            if let Some((restored, what)) =
                (was != Some(&now)).then(|| review_git_file(&folder, &name, was, &now)).flatten()
            {
                shelf.put_back(&folder.join(name), Some(&now), restored.as_ref(), what);
            }
        }
    }
    for (path, was, is_config) in &baseline.pointed_to {
        if let Some(now) = content(path).filter(|now| Some(now) != was.as_ref())
            && let Some((restored, what)) =
                review_git_file(path, if *is_config { "config" } else { "hook" }.as_ref(), was.as_ref(), &now)
        {
            shelf.put_back(path, Some(&now), restored.as_ref(), what);
        }
    }
    let Some(project) = &profile.project else { return shelf.events };
    match (&baseline.settings, settings_files(project)) {
        (None, None) => {}
        (None, Some(_)) => {
            let what = "a command made this folder; wisp does not trust what is in it".into();
            shelf.events.push(SetAside { path: project.join(".wisp"), what, kept_at: None });
        }
        (Some(before), now) => {
            let now = now.unwrap_or_default();
            for name in before
                .keys()
                .chain(now.keys())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .filter(|name| before.get(*name) != now.get(*name))
            {
                shelf.put_back(
                    &project.join(name),
                    now.get(name),
                    before.get(name),
                    "a change to wisp's project settings was taken back".into(),
                );
            }
        }
    }
    shelf.events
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

/// Where what was taken back is kept for the person.
struct Shelf {
    folder: PathBuf,
    events: Vec<SetAside>,
}

impl Shelf {
    fn put_back(&mut self, path: &Path, now: Option<&Content>, restored: Option<&Content>, mut what: String) {
        let kept_at = self.folder.join(id::random(8)).join(path.file_name().unwrap_or_default());
        let is_kept = matches!(now, Some(Content::File { bytes, .. }) if write_private(&kept_at, bytes).is_ok());
        if let Err(error) = replace(path, now, restored) {
            what = format!(
                "WARNING: it was changed so that it could run code, and could not be put back ({error}); check it \
                    before you run git"
            );
        }
        self.events.push(SetAside { path: path.into(), what, kept_at: is_kept.then_some(kept_at) });
    }
}

fn replace(path: &Path, now: Option<&Content>, restored: Option<&Content>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // The command may have left a link on the way, or closed the folder, to stop this.
    if folder.canonicalize()? != folder {
        return Err(io::Error::other("a link is in the way"));
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(folder.metadata()?.mode() | 0o700))?;
    match now {
        // What cannot be copied is not deleted either, only renamed to something that git ignores.
        Some(Content::Opaque(..)) => {
            fs::rename(path, path.with_added_extension(format!("set-aside-{}", id::random(4))))?
        }
        Some(_) if !matches!(restored, Some(Content::File { .. })) => fs::remove_file(path)?,
        _ => {}
    }
    match restored {
        None | Some(Content::Opaque(..)) => Ok(()),
        Some(Content::Link(target)) => std::os::unix::fs::symlink(target, path),
        Some(Content::File { bytes, mode }) => {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(bytes)?;
            draft.as_file().set_permissions(fs::Permissions::from_mode(*mode))?;
            Ok(draft.persist(path).map(drop)?)
        }
    }
}
