//! A session's sandbox profile, and a launcher that stands ready in it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use wisp_gate::credentials::{self, Store};
use wisp_sandbox::launch::{Job, Launch};
use wisp_sandbox::{Access, Backend, Network, Profile, Sandbox, Site};
use wisp_store::create_private_folder;
use wisp_types::{Mode, id};

use crate::egress::Proxy;
use crate::runner::Standby;
use crate::{Refusal, Visit};

/// A command that is ready to start.
pub(crate) struct Prepared {
    pub launch: Standby,
    pub profile: Option<Profile>,
    pub proxy: Option<Proxy>,
}

impl Visit {
    pub(crate) fn network(&self) -> Network {
        let settings = &self.config().command_policy.sandbox;
        match settings.allow_network {
            false => Network::Off,
            true if settings.allowed_domains.is_empty() => Network::Open,
            true => Network::Proxy,
        }
    }

    pub(crate) fn site(&self, opened: &BTreeSet<&Store>) -> Site {
        let settings = &self.config().command_policy.sandbox;
        let paths = |written: &mut dyn Iterator<Item = &String>| {
            written.filter_map(|path| self.caller.configured_path(path)).collect::<Vec<_>>()
        };
        let mut hidden = paths(&mut settings.deny_read.iter());
        hidden.push(self.door.home.path().into());
        hidden.extend(
            credentials::STORES
                .iter()
                .filter(|store| !opened.contains(store))
                .flat_map(|store| secret_parts(&self.home, store)),
        );
        let caller_folders =
            ["TMPDIR"].into_iter().chain(settings.writable_paths.is_none().then_some("XDG_CACHE_HOME"));
        Site {
            directory: self.caller.directory.clone(),
            home: self.home.clone(),
            caller_folders: caller_folders.filter_map(|name| self.caller.folder_variable(name)).collect(),
            writable: settings.writable_paths.as_ref().map(|written| paths(&mut written.iter().map(|path| &path.text))),
            read_only: [self.caller.hub_home(), self.caller.hub_cache()]
                .into_iter()
                .chain(self.door.programs.all.iter().cloned())
                .collect(),
            hidden,
            sockets: paths(&mut settings.allow_sockets.iter().map(|path| &path.text)),
            network: self.network(),
            scratch: self.scratch.get().cloned(),
            scratch_only: self.terms.mode == Mode::ReadOnly,
        }
    }

    /// What commands and the file tools may touch, with these credential stores left readable.
    pub(crate) fn profile(&self, opened: &BTreeSet<&Store>) -> Profile {
        self.site(opened).profile()
    }

    pub(crate) fn sandbox(&self) -> Result<Sandbox, Refusal> {
        self.door.sandbox(self.config().command_policy.sandbox.backend).map_err(Refusal::Denied)
    }

    /// The sandbox and the profile for a command, with the folders made that it needs and cannot make itself.
    pub(crate) fn confinement(&self, opened: &BTreeSet<&Store>) -> Result<(Sandbox, Profile), Refusal> {
        let sandbox = self.sandbox()?;
        if !self.caller.directory.canonicalize().is_ok_and(|real| real == self.caller.directory) {
            return Err(Refusal::Failed(format!(
                "{} has been moved or deleted; start wisp again",
                self.caller.directory.display()
            )));
        }
        let site = self.site(opened);
        self.caches_made.get_or_init(|| site.make_caches(self.caller.variable("PATH").unwrap_or_default()));
        let mut profile = site.profile();
        // Only what exists can be protected, and a command could otherwise plant a model here.
        let models = self.caller.hub_cache();
        let mut is_stale = profile.access(&models) == Access::Writable
            && !models.starts_with(&self.caller.directory)
            && create_private_folder(&models).is_ok();
        if self.scratch.get().is_none() && (site.scratch_only || sandbox.needs_scratch(&profile)) {
            let scratch = make_scratch()
                .map_err(|error| Refusal::Failed(format!("cannot make a scratch folder in /tmp: {error}")))?;
            is_stale |= self.scratch.set(scratch).is_ok();
        }
        if is_stale {
            profile = self.profile(opened);
        }
        if self.scratch.get().is_some_and(|scratch| !scratch.symlink_metadata().is_ok_and(|entry| entry.is_dir())) {
            return Err(Refusal::Failed("this session's scratch folder has been removed; start wisp again".into()));
        }
        self.check_launcher(&sandbox, &profile)?;
        Ok((sandbox, profile))
    }

    /// Gives a job the caller's umask and environment, with `variables` added, and starts its launcher.
    pub(crate) fn stand_by(
        &self,
        job: Job,
        mut variables: Vec<(&str, OsString)>,
        confinement: Option<(Sandbox, Profile)>,
    ) -> Result<Prepared, Refusal> {
        let cannot_start = |error: std::io::Error| Refusal::Denied(error.to_string());
        variables.push(("PWD", job.directory.clone().into()));
        let job = |variables| Job {
            environment: self.caller.command_environment(variables),
            umask: self.caller.umask,
            ..job
        };
        let Some((sandbox, profile)) = confinement else {
            let launch = Launch::unconfined(&self.door.programs.launcher, job(variables)).and_then(Standby::start);
            return Ok(Prepared { launch: launch.map_err(cannot_start)?, profile: None, proxy: None });
        };
        let proxy =
            (profile.network == Network::Proxy).then(|| Proxy::new(&sandbox)).transpose().map_err(cannot_start)?;
        variables.extend(profile.scratch.iter().map(|scratch| ("TMPDIR", scratch.into())));
        variables.extend(proxy.as_ref().map(Proxy::variables).unwrap_or_default());
        let launch = sandbox.launch(&profile, job(variables), proxy.as_ref().map_or(0, Proxy::port));
        Ok(Prepared { launch: launch.and_then(Standby::start).map_err(cannot_start)?, profile: Some(profile), proxy })
    }

    /// Landlock cannot protect a file within the project, so a launcher that lives there is trusted only as it was.
    pub(crate) fn check_launcher(&self, sandbox: &Sandbox, profile: &Profile) -> Result<(), Refusal> {
        let launcher = &self.door.programs.launcher;
        let is_exposed =
            sandbox.backend == Backend::Landlock && profile.granted_whole().any(|root| launcher.starts_with(root));
        let changed = |file: std::fs::Metadata| {
            UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec().unsigned_abs() as u32)
        };
        let is_as_it_was = || {
            launcher.metadata().map(changed).is_ok_and(|at| at < self.door.started)
                && launcher.canonicalize().is_ok_and(|real| real == *launcher)
        };
        if is_exposed && !is_as_it_was() {
            return Err(Refusal::Denied(format!(
                "{} has changed since the daemon started; if you rebuilt it, run `wisp daemon restart`",
                launcher.display()
            )));
        }
        Ok(())
    }
}

fn make_scratch() -> std::io::Result<PathBuf> {
    let scratch = Path::new("/tmp").canonicalize()?.join(format!("wisp-{}", id::random(12)));
    std::fs::DirBuilder::new().mode(0o700).create(&scratch).map(|()| scratch)
}

/// The paths to hide for a store. Tools read the rest of some stores for ordinary settings.
fn secret_parts(home: &Path, store: &Store) -> Vec<PathBuf> {
    let path = home.join(store.path);
    match store.path {
        _ if !path.exists() => Vec::new(),
        ".ssh" => {
            let entries = path.read_dir().into_iter().flatten().flatten();
            let is_secret =
                |entry: &std::fs::DirEntry| !credentials::is_public_ssh_file(&entry.file_name().to_string_lossy());
            entries.filter(is_secret).map(|entry| entry.path()).filter(|path| path.is_file() || path.is_dir()).collect()
        }
        ".npmrc"
            if wisp_store::read_text(&path, 1 << 20)
                .ok()
                .flatten()
                .is_some_and(|text| !text.contains("_auth") && !text.contains("_password")) =>
        {
            Vec::new()
        }
        _ => vec![path],
    }
}
