//! The directory, environment and umask that came with a session.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use wisp_types::Failure;

/// So that nothing waits for a pager, an editor or a password that nobody can give it.
const UNATTENDED: [(&str, &str); 9] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
];

const IS_MACOS: bool = cfg!(target_os = "macos");

/// macOS refuses a protected folder with EPERM, where a file's own mode gives EACCES.
fn privacy_advice(error: &std::io::Error, is_macos: bool) -> Option<String> {
    (is_macos && error.raw_os_error() == Some(rustix::io::Errno::PERM.raw_os_error())).then(|| {
        "macOS does not let wispd open it. Allow wispd in System Settings > Privacy & Security > Files & Folders, or \
         add it to Full Disk Access there, and then run `wisp daemon restart`"
            .into()
    })
}

fn is_own_secret(name: &str) -> bool {
    name.starts_with("WISP_") && name.ends_with("_API_KEY") || ["HF_TOKEN", "GPG_TTY"].contains(&name)
}

/// It has no `Debug` and no `Serialize`: the environment is never logged or stored.
#[derive(Clone)]
pub struct Caller {
    /// With no symlink in it.
    pub directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    pub umask: u32,
}

impl Caller {
    pub fn new(directory: &Path, environment: Vec<(OsString, OsString)>, umask: u32) -> Result<Self, Failure> {
        let unusable = |problem: &dyn std::fmt::Display| {
            Failure::runtime(format!("wisp cannot work in {}: {problem}", directory.display()))
        };
        let real = directory
            .canonicalize()
            .map_err(|error| unusable(&privacy_advice(&error, IS_MACOS).unwrap_or(error.to_string())))?;
        if !directory.is_absolute() || real.to_str().is_none() {
            return Err(unusable(&"its path must be absolute and valid UTF-8"));
        }
        Ok(Self { directory: real, environment, umask: umask & 0o777 })
    }

    /// The daemon may lack a permission that the caller's terminal has.
    pub fn check_access(&self) -> Result<(), Failure> {
        let advice = self.directory.read_dir().err().and_then(|error| privacy_advice(&error, IS_MACOS));
        advice.map_or(Ok(()), |advice| {
            Err(Failure::forbidden(format!("wisp cannot work in {}: {advice}", self.directory.display())))
        })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_os_str())
    }

    pub fn text_variable(&self, name: &str) -> Option<&str> {
        self.variable(name)?.to_str()
    }

    pub fn folder_variable(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    pub fn home(&self) -> PathBuf {
        let home = self.folder_variable("HOME").or_else(std::env::home_dir).unwrap_or_else(|| "/".into());
        home.canonicalize().unwrap_or(home)
    }

    /// The Hugging Face cache, as its own tools find it.
    pub fn hub_cache(&self) -> PathBuf {
        self.folder_variable("HF_HUB_CACHE").unwrap_or_else(|| self.hub_home().join("hub"))
    }

    pub(crate) fn hub_home(&self) -> PathBuf {
        let caches = || self.folder_variable("XDG_CACHE_HOME").unwrap_or_else(|| self.home().join(".cache"));
        self.folder_variable("HF_HOME").unwrap_or_else(|| caches().join("huggingface"))
    }

    /// A path as the person or the model wrote it: absolute, below `~`, or relative to the directory.
    pub fn path(&self, written: &str) -> PathBuf {
        match written.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => self.home().join(rest.trim_start_matches('/')),
            None => self.directory.join(written),
        }
    }

    /// As [`Self::path`], for a setting, which may also start with a `$VARIABLE`. `None` if that is unset.
    pub fn configured_path(&self, written: &str) -> Option<PathBuf> {
        let Some(rest) = written.trim().strip_prefix('$') else { return Some(self.path(written.trim())) };
        let (name, below) = rest.split_once('/').unwrap_or((rest, ""));
        let start = self.folder_variable(name.trim_matches(['{', '}']))?;
        Some(if below.is_empty() { start } else { start.join(below) })
    }

    /// A variable that a command would have too.
    pub(crate) fn passed_variable(&self, name: &str) -> Option<String> {
        self.text_variable(name).filter(|_| !is_own_secret(name)).map(String::from)
    }

    /// The environment for a command: the caller's own, without wisp's keys and with `overrides`.
    pub(crate) fn command_environment(&self, overrides: Vec<(&str, OsString)>) -> Vec<(OsString, OsString)> {
        let overrides: Vec<_> =
            UNATTENDED.map(|(name, value)| (name, value.into())).into_iter().chain(overrides).collect();
        let is_withheld = |name: &str| is_own_secret(name) || overrides.iter().any(|(set, _)| *set == name);
        let kept = self.environment.iter().filter(|(name, _)| !name.to_str().is_some_and(is_withheld)).cloned();
        kept.chain(overrides.iter().map(|(name, value)| (name.into(), value.clone()))).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_privacy_refusal_on_macos_names_the_setting() {
        let advice = |code, is_macos| super::privacy_advice(&std::io::Error::from_raw_os_error(code), is_macos);
        assert!(advice(1, true).unwrap().contains("Privacy & Security"));
        assert_eq!([advice(13, true), advice(1, false)], [None, None]);
    }
}
