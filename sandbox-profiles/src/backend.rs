//! Choosing a backend by trying it, and starting a job under it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use wisp_types::named_enum;
use wisp_types::text::shell_quote;

use crate::launch::{Job, Launch, Order, Report, Restriction};
use crate::{Access, Network, Profile, bubblewrap, seatbelt};

/// Only the system's own: never one from a `PATH` that a command could have written to.
const BUBBLEWRAP_PATHS: [&str; 4] =
    ["/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];

/// Below this, Landlock cannot stop a file from being truncated.
const OLDEST_LANDLOCK: u8 = 3;

named_enum! {
    pub enum Backend {
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        Seatbelt = "seatbelt",
    }
}

/// A backend that has been seen to allow one write and refuse another.
#[derive(Debug, Clone)]
pub struct Sandbox {
    pub backend: Backend,
    /// 0 when the kernel has none.
    pub landlock_abi: u8,
    launcher: PathBuf,
}

impl Sandbox {
    /// The first backend that passes its trial, which writes in `trial_folder`. The error says how to get one.
    pub fn detect(only: Option<Backend>, launcher: &Path, trial_folder: &Path, abi_cap: u8) -> Result<Self, String> {
        #[cfg(target_os = "linux")]
        let (candidates, landlock_abi) = ([Backend::Bubblewrap, Backend::Landlock], crate::linux::landlock_abi());
        #[cfg(not(target_os = "linux"))]
        let (candidates, landlock_abi) = ([Backend::Seatbelt], 0);
        let mut problems = Vec::new();
        for backend in only.map_or(candidates.to_vec(), |backend| vec![backend]) {
            let sandbox = Self { backend, landlock_abi: abi_cap.min(landlock_abi), launcher: launcher.into() };
            match sandbox.trial(trial_folder) {
                Ok(()) => return Ok(sandbox),
                Err(problem) => problems.push(format!("{backend}: {problem}")),
            }
        }
        let fix = match cfg!(target_os = "linux") {
            true => {
                "Install bubblewrap (apt install bubblewrap) and let it use user namespaces, or use Linux 6.2 or \
                    later with Landlock on"
            }
            false => "Start wisp outside any other sandbox",
        };
        Err(format!(
            "no sandbox works here ({}). {fix}; commandPolicy.sandbox.backend should be auto",
            problems.join("; ")
        ))
    }

    fn trial(&self, folder: &Path) -> io::Result<()> {
        let open = folder.join("open");
        // Not the folders above: a home that has just been deleted must stay so.
        std::fs::create_dir(folder).and_then(|()| std::fs::create_dir(&open))?;
        let (allowed, refused) = (open.join("written"), folder.join("written"));
        let mut profile = Profile::default();
        profile.set(open.canonicalize()?, Access::Writable);
        let quoted = |path: &Path| shell_quote(&path.to_string_lossy());
        let line = format!("echo > {}; echo > {}", quoted(&allowed), quoted(&refused));
        let ran = self
            .launch(&profile, Job { line, directory: "/".into(), umask: 0o077, ..Job::default() }, 0)
            .and_then(Launch::run);
        let outcome = (allowed.exists(), refused.exists());
        std::fs::remove_dir_all(folder)?;
        match (outcome, ran?) {
            ((true, false), _) => Ok(()),
            ((_, true), _) => Err(io::Error::other("it let a forbidden write through")),
            (_, (Some(Report::NotStarted(why)), _) | (_, why)) => Err(io::Error::other(why)),
        }
    }

    /// Whether the proxy listens on the machine's own loopback, rather than in a namespace of the command's.
    pub fn shares_loopback(&self) -> bool {
        self.backend == Backend::Seatbelt
    }

    /// Whether it can be given a profile with overlays. An old bubblewrap or kernel says so when it is tried.
    pub fn has_overlays(&self) -> bool {
        self.backend == Backend::Bubblewrap
    }

    /// Whether commands need a temporary folder of their own to work as usual under this profile.
    pub fn needs_scratch(&self, profile: &Profile) -> bool {
        match self.backend {
            Backend::Bubblewrap => false,
            // The folder above a protected path is granted child by child, so no new child can be made in it.
            Backend::Landlock => ["/tmp", "/var/tmp"].iter().any(|folder| profile.is_granted_by_child(folder.as_ref())),
            // It is where they may make sockets.
            Backend::Seatbelt => true,
        }
    }

    /// What this backend cannot do, for `wisp doctor`.
    pub fn weaknesses(&self) -> Vec<&'static str> {
        let mut found = Vec::new();
        if self.backend == Backend::Landlock {
            found.extend([
                "commands can see your other processes and open your terminals",
                "they can change the mode and times of files that they cannot write",
                "git's hooks and .wisp/ are put back after a command, not kept read-only during it",
                "allowedDomains, and denyRead within the project, are refused",
            ]);
        }
        if self.backend != Backend::Seatbelt && self.landlock_abi < 9 {
            found.push(
                "this kernel cannot tell Unix sockets apart, so the launcher does, and Unix datagram sockets \
                are refused",
            );
        }
        found
    }

    /// `proxy_port` matters only when the profile has a proxy and the backend shares loopback.
    pub fn launch(&self, profile: &Profile, job: Job, proxy_port: u16) -> io::Result<Launch> {
        let restriction =
            |contained| Some(Restriction { profile: profile.clone(), landlock_abi: self.landlock_abi, contained });
        let (command, prefix, restriction) = match self.backend {
            Backend::Bubblewrap => {
                let path = BUBBLEWRAP_PATHS.iter().find(|path| Path::new(path).exists());
                let mut command = Command::new(path.ok_or_else(|| io::Error::other("it is not installed"))?);
                command.args(bubblewrap::arguments(profile, Path::is_dir)).arg("--").arg(&self.launcher);
                (command, Vec::new(), restriction(true))
            }
            _ if profile.overlays().next().is_some() => return Err(io::Error::other("only bubblewrap has overlays")),
            Backend::Landlock => {
                self.check_landlock(profile).map_err(io::Error::other)?;
                (Command::new(&self.launcher), Vec::new(), restriction(false))
            }
            Backend::Seatbelt => {
                let prefix =
                    [vec![seatbelt::SANDBOX_EXEC.into()], seatbelt::arguments(profile, proxy_port), vec!["--".into()]];
                (Command::new(&self.launcher), prefix.concat(), None)
            }
        };
        Launch::new(command, &Order { job, prefix, restriction })
    }

    fn check_landlock(&self, profile: &Profile) -> Result<(), String> {
        const FIX: &str = "let bubblewrap use user namespaces (see `wisp doctor`)";
        let is_in_project = |path: &Path| profile.granted_whole().any(|whole| path.starts_with(whole));
        if self.landlock_abi < OLDEST_LANDLOCK {
            Err(format!("this kernel has ABI {} and wisp needs {OLDEST_LANDLOCK}", self.landlock_abi))
        } else if profile.network == Network::Proxy {
            Err(format!("Landlock alone cannot enforce allowedDomains; unset it, or {FIX}"))
        } else if let Some((path, _)) =
            profile.rules().find(|&(path, access)| access == Access::Hidden && is_in_project(path))
        {
            Err(format!("Landlock alone cannot hide {} within the project; move it out, or {FIX}", path.display()))
        } else {
            Ok(())
        }
    }
}
