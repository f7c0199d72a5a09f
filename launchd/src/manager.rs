//! Installing, starting and removing the service, through `launchctl` or `systemctl`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Service, agent, name_for, units};

const IS_LAUNCHD: bool = cfg!(target_os = "macos");

/// This user's service manager, as it concerns one home's service.
pub struct Manager {
    folder: PathBuf,
    name: String,
}

fn control(arguments: &[&str]) -> Result<(), String> {
    let line: &[&str] = if IS_LAUNCHD { &["/bin/launchctl"] } else { &["systemctl", "--user"] };
    let failed = |problem: &str| format!("`{} {}` failed: {}", line.join(" "), arguments.join(" "), problem.trim());
    let output = Command::new(line[0]).args(&line[1..]).args(arguments).stdin(Stdio::null()).output();
    match output.map_err(|error| failed(&error.to_string()))? {
        output if output.status.success() => Ok(()),
        output => Err(failed(&String::from_utf8_lossy(&output.stderr))),
    }
}

fn login_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

impl Manager {
    /// `config_home` is `XDG_CONFIG_HOME`.
    pub fn new(home: &Path, user_home: &Path, config_home: Option<PathBuf>) -> Self {
        let name = name_for(home, user_home);
        if IS_LAUNCHD {
            return Self { folder: user_home.join("Library/LaunchAgents"), name: format!("dev.wisp.{name}") };
        }
        let config_home = config_home.filter(|path| path.is_absolute()).unwrap_or_else(|| user_home.join(".config"));
        Self { folder: config_home.join("systemd/user"), name }
    }

    /// The service's files that are there, in the order in which they start.
    pub fn installed(&self) -> Vec<PathBuf> {
        let kinds: &[&str] = if IS_LAUNCHD { &["plist"] } else { &["socket", "service"] };
        kinds
            .iter()
            .map(|kind| self.folder.join(format!("{}.{kind}", self.name)))
            .filter(|path| path.exists())
            .collect()
    }

    /// A `systemctl` verb, for each installed unit.
    fn control_units(&self, verb: &[&str]) -> Result<(), String> {
        let files = self.installed();
        control(
            &verb.iter().copied().chain(files.iter().filter_map(|path| path.file_name()?.to_str())).collect::<Vec<_>>(),
        )
    }

    /// Replaces any earlier installation, and starts it. If that fails, nothing is left behind.
    pub fn install(&self, service: &Service) -> Result<Vec<PathBuf>, String> {
        self.uninstall()?;
        let files = match IS_LAUNCHD {
            true => vec![(format!("{}.plist", self.name), agent::plist(service, &self.name))],
            false => units::files(service, &self.name),
        };
        let written = fs::create_dir_all(&self.folder)
            .and_then(|()| files.iter().try_for_each(|(name, text)| fs::write(self.folder.join(name), text)))
            .map_err(|error| format!("{} cannot be written: {error}", self.folder.display()));
        let enable = || {
            if IS_LAUNCHD { Ok(()) } else { control(&["daemon-reload"]).and_then(|()| self.control_units(&["enable"])) }
        };
        written.and_then(|()| enable()).and_then(|()| self.start()).inspect_err(|_| _ = self.uninstall())?;
        Ok(self.installed())
    }

    /// Has the socket made afresh and the daemon started. Only for when no daemon answers.
    pub fn start(&self) -> Result<(), String> {
        if IS_LAUNCHD {
            self.stop();
            return self
                .installed()
                .iter()
                .try_for_each(|plist| control(&["bootstrap", &login_domain(), &plist.to_string_lossy()]));
        }
        _ = self.control_units(&["reset-failed"]);
        self.control_units(&["restart"])
    }

    /// It fails only if the manager does not have the service, which is then stopped.
    fn stop(&self) {
        _ = match IS_LAUNCHD {
            true => control(&["bootout", &format!("{}/{}", login_domain(), self.name)]),
            false => self.control_units(&["disable", "--now"]),
        };
    }

    /// Stops the daemon too. Gives the files that it removed.
    pub fn uninstall(&self) -> Result<Vec<PathBuf>, String> {
        let files = self.installed();
        if !files.is_empty() {
            self.stop();
            for file in &files {
                fs::remove_file(file).map_err(|error| format!("{} cannot be removed: {error}", file.display()))?;
            }
            _ = (!IS_LAUNCHD).then(|| control(&["daemon-reload"]));
        }
        Ok(files)
    }
}
