//! From a session's folder and settings to its [`Profile`], by looking at what is on the disk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::{Access, Network, Profile, Repository};

const SYSTEM_FOLDERS: &str = "/bin /boot /dev /etc /home /lib /lib64 /media /mnt /opt /proc /root /run /sbin /srv \
    /sys /usr \
    /usr/bin /usr/sbin /usr/lib /usr/local /usr/local/bin /usr/share /var /var/lib /var/log /opt/homebrew /private \
    /private/etc \
    /private/var /Applications /Library /System /Users /Volumes";

/// Files below home that a shell, git or the desktop runs by itself.
const STARTUP_PATHS: &str = ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv \
    .zprofile \
    .zlogin .zlogout .gitconfig .config/git .config/fish .config/autostart .config/systemd Library/LaunchAgents";

/// All that decides a profile.
#[derive(Debug, Clone, Default)]
pub struct Site {
    /// Where the client was started, with no symlink in it.
    pub directory: PathBuf,
    pub home: PathBuf,
    /// The caller's `TMPDIR` and `XDG_CACHE_HOME`.
    pub caller_folders: Vec<PathBuf>,
    /// `writablePaths`; unset means the package caches.
    pub writable: Option<Vec<PathBuf>>,
    /// Pulled models and wisp's own programs.
    pub read_only: Vec<PathBuf>,
    /// wisp's home, credential stores and `denyRead`.
    pub hidden: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub network: Network,
    pub scratch: Option<PathBuf>,
    /// Nothing but the scratch folder is writable.
    pub scratch_only: bool,
}

/// The folder itself, unless making it writable would open up home or the system.
pub fn project_root<'a>(directory: &'a Path, home: &Path) -> Option<&'a Path> {
    let is_system = SYSTEM_FOLDERS.split_ascii_whitespace().any(|folder| directory == Path::new(folder));
    (!is_system && !home.starts_with(directory)).then_some(directory)
}

/// Most of the paths that are asked about do not exist, which one call can tell.
fn real(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok()).flatten()
}

fn caches() -> impl Iterator<Item = (&'static str, impl Iterator<Item = &'static str>)> {
    let rows = include_str!("../profiles/caches.txt").lines().filter(|line| !line.starts_with('#'));
    rows.map(str::split_ascii_whitespace).filter_map(|mut words| Some((words.next()?, words)))
}

impl Site {
    /// Makes the caches of the programs on `search_path` that have none yet.
    pub fn make_caches(&self, search_path: &OsStr) {
        if self.writable.is_some() || self.scratch_only || !self.home.is_dir() {
            return;
        }
        let is_installed =
            |program: &str| std::env::split_paths(search_path).any(|folder| folder.join(program).exists());
        for (folder, mut programs) in caches() {
            let folder = self.home.join(folder);
            if !folder.exists() && programs.any(is_installed) {
                // A cache that cannot be made only means that its program will be refused there.
                _ = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
            }
        }
    }

    /// The hidden paths that exist, with no link in them.
    pub fn really_hidden(&self) -> impl Iterator<Item = PathBuf> {
        self.hidden.iter().filter_map(|path| real(path))
    }

    pub fn profile(&self) -> Profile {
        let mut profile = Profile::default();
        profile.project = project_root(&self.directory, &self.home).map(PathBuf::from);
        profile.sockets = self.sockets.iter().filter_map(|path| real(path)).collect();
        profile.network = self.network;
        profile.scratch = self.scratch.clone();
        // Home stays read-only even when it lies in a temporary folder.
        profile.set(&self.home, Access::ReadOnly);
        if !self.scratch_only {
            self.open_roots(&mut profile);
        }
        if let Some(scratch) = &self.scratch {
            profile.set(scratch, Access::Writable);
        }
        let startup = STARTUP_PATHS.split_ascii_whitespace().map(|path| self.home.join(path));
        let settings = profile.project.as_ref().map(|project| project.join(".wisp"));
        for path in startup.chain(settings).chain(self.read_only.iter().cloned()).filter_map(|path| real(&path)) {
            profile.limit(&path, Access::ReadOnly);
        }
        for path in self.really_hidden() {
            profile.limit(&path, Access::Hidden);
        }
        profile
    }

    fn open_roots(&self, profile: &mut Profile) {
        let temporary = ["/tmp", "/var/tmp"].into_iter().map(PathBuf::from);
        let configured =
            self.writable.clone().unwrap_or_else(|| caches().map(|(folder, _)| self.home.join(folder)).collect());
        let mut wanted: Vec<_> = temporary.chain(self.caller_folders.iter().cloned()).chain(configured).collect();
        // Parents first, so that a link that a command could have planted in one is never followed.
        wanted.sort();
        if let Some(project) = profile.project.clone() {
            profile.set(&project, Access::Writable);
            profile.pin(&project);
            self.open_repository(profile);
        }
        for path in wanted {
            let Some(real) = real(&path) else { continue };
            let is_asked_for = self.writable.as_ref().is_some_and(|paths| paths.contains(&path));
            let could_be_planted = || {
                path.ancestors().any(|link| {
                    link.is_symlink() && link.parent().is_some_and(|parent| profile.access(parent) == Access::Writable)
                })
            };
            let is_sane = is_asked_for || real.ends_with("tmp") || project_root(&real, &self.home).is_some();
            if is_sane && (real == path || !could_be_planted()) {
                profile.set(real, Access::Writable);
            }
        }
    }

    fn open_repository(&self, profile: &mut Profile) {
        let repository = Repository::around(&self.directory);
        // A repository that is all of home holds the person's start-up files, not this project.
        let Some(Repository { work_tree, common }) =
            repository.filter(|it| project_root(&it.work_tree, &self.home).is_some())
        else {
            return;
        };
        profile.set(&common, Access::Writable);
        profile.pin(&common);
        for guarded in [common.join("hooks"), work_tree.join(".git")] {
            if guarded != common && guarded.symlink_metadata().is_ok_and(|entry| !entry.is_symlink()) {
                profile.limit(&guarded, Access::ReadOnly);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn home_and_system_folders_are_no_project() {
        let root = |directory: &str| project_root(directory.as_ref(), "/home/me".as_ref()).is_some();
        assert!(["/", "/home", "/home/me", "/etc", "/usr", "/var"].iter().all(|directory| !root(directory)));
        assert!(["/home/me/app", "/var/www/app", "/usr/src/app"].iter().all(|directory| root(directory)));
    }

    #[test]
    fn a_link_planted_in_a_cache_opens_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for made in [".cache", "bin", "app", "big-disk"] {
            fs::create_dir(home.join(made)).unwrap();
        }
        std::os::unix::fs::symlink(home.join("bin"), home.join(".cache/pip")).unwrap();
        std::os::unix::fs::symlink(home.join("big-disk"), home.join(".npm")).unwrap();
        fs::write(home.join("app/.git"), format!("gitdir: {}", home.join("bin").display())).unwrap();
        let profile = Site { directory: home.join("app"), home: home.clone(), ..Site::default() }.profile();
        assert_eq!(profile.access(&home.join("bin")), Access::ReadOnly);
        assert_eq!(profile.access(&home.join("big-disk")), Access::Writable);
    }
}
