//! An extension's way through the door: recorded, confined like a command, and watched while it works.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio::process::ChildStdout;
use tokio::task::JoinHandle;
use wisp_sandbox::launch::Job;
use wisp_sandbox::{Access, Network, Repository};
use wisp_types::event::{Action, Origin, PolicyDecision};
use wisp_types::extension::{Extension, Role};

use super::{Declared, Enlisted};
use crate::admission::Admitted;
use crate::confinement::Prepared;
use crate::egress::Proxy;
use crate::outcome::report_set_aside;
use crate::permit::Permit;
use crate::runner::Attached;
use crate::{Door, Refusal, Step, Visit};

const MAX_SAID_BYTES: u64 = 8 << 10;
/// For its standard error to end, once it has.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// What the daemon has to know of the extensions that are running, in any session.
#[derive(Default)]
pub(crate) struct Running {
    /// The launchers of those that the person has exempted.
    exempt: Mutex<HashSet<i32>>,
    of_projects: Mutex<Vec<(Extension, Weak<Attached>)>>,
}

impl Running {
    fn add(&self, extension: &Extension, attached: &Arc<Attached>) {
        let mut all = self.of_projects.lock();
        all.retain(|(_, attached)| attached.strong_count() > 0);
        all.push((extension.clone(), Arc::downgrade(attached)));
    }

    pub(super) fn terminate(&self, unwanted: &[Extension]) {
        let all = self.of_projects.lock();
        let is_unwanted = |it: &Extension| unwanted.iter().any(|other| other.folder == it.folder);
        all.iter().filter(|(it, _)| is_unwanted(it)).filter_map(|(_, it)| it.upgrade()).for_each(|it| it.terminate());
    }
}

struct Exemption(Arc<Door>, i32);

impl Drop for Exemption {
    fn drop(&mut self) {
        self.0.running.exempt.lock().remove(&self.1);
    }
}

impl Door {
    /// Whether one of these processes is the launcher of an exempt hook or server.
    pub fn exempts(&self, lineage: &[i32]) -> bool {
        lineage.iter().any(|pid| self.running.exempt.lock().contains(pid))
    }
}

pub struct Process {
    _exemption: Option<Exemption>,
    pub attached: Arc<Attached>,
    proxy: Option<Proxy>,
    folder: PathBuf,
    stderr: JoinHandle<String>,
}

/// The start of what a reader gives. The rest is read and dropped, so that its writer never waits.
pub async fn start_of(mut reader: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    _ = (&mut reader).take(MAX_SAID_BYTES).read_to_end(&mut bytes).await;
    _ = tokio::io::copy(&mut reader, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&bytes).trim().into()
}

impl Process {
    /// Stops what is left of it, and gives the start of its standard error.
    pub async fn end(mut self) -> String {
        self.attached.terminate();
        _ = self.attached.status().await;
        tokio::time::timeout(LAST_WORDS, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl Visit {
    fn extension_on_standby(&self, declared: &Declared, is_own: bool, is_confined: bool) -> Result<Prepared, Refusal> {
        // The person's own server may be given even what is kept from commands.
        let variable = |name: &str| match is_own {
            true => self.caller.text_variable(name).map(String::from),
            false => self.caller.passed_variable(name),
        };
        let (line, mut variables) = declared.program.expanded(variable).map_err(Refusal::Failed)?;
        variables.push(("WISP_DIRECTORY", self.caller.directory.clone().into()));
        let confinement = is_confined.then(|| self.confinement(&Default::default())).transpose()?;
        let confinement = confinement.map(|(sandbox, mut profile)| {
            // It runs between calls too, when no guard is watching git's folder.
            let repository = Repository::around(&self.caller.directory).filter(|_| declared.role == Role::Server);
            repository.iter().for_each(|repository| profile.limit(&repository.common, Access::ReadOnly));
            (sandbox, profile)
        });
        let job = Job { line, directory: declared.folder.clone(), has_input: true, ..Job::default() };
        self.stand_by(job, variables, confinement)
    }

    pub(super) async fn start_extension(
        &self,
        step: Step<'_>,
        Enlisted { declared, trusted_as }: &Enlisted,
    ) -> Result<(Process, ChildStdout, pipe::Sender), String> {
        let is_confined = self.is_confined() && !declared.is_exempt;
        let ready = self.extension_on_standby(declared, trusted_as.is_none(), is_confined);
        let ready = ready.map_err(|refusal| refusal.verdict_and_reason().1)?;
        let exemption = ready.launch.pid().filter(|_| declared.is_exempt).map(|pid| {
            self.door.running.exempt.lock().insert(pid);
            Exemption(Arc::clone(&self.door), pid)
        });
        let decision = PolicyDecision {
            working_directory: declared.folder.clone(),
            sandbox: is_confined,
            network: !is_confined || self.network() != Network::Off,
            origin: Origin::Person,
            ..self.decision(Action::Extension, step.recorder.markers().mask_output(&declared.program.line()).into())
        };
        let whose = if trusted_as.is_some() { "that the person has trusted" } else { "in the person's config" };
        let admitted = Admitted::by_person(&format!("a {} {whose}", declared.title()));
        let permit = Permit::issue(ready.launch, admitted, decision, step.recorder).await;
        let started = Attached::start(permit.map_err(|refusal| refusal.verdict_and_reason().1)?).await;
        let (attached, stdout, stderr) = started.map_err(|error| error.to_string())?;
        let attached = Arc::new(attached);
        trusted_as.iter().for_each(|extension| self.door.running.add(extension, &attached));
        let (folder, stderr) = (declared.folder.clone(), tokio::spawn(start_of(stderr)));
        let mut process = Process { _exemption: exemption, attached, proxy: ready.proxy, folder, stderr };
        let connecting = async {
            let stdin = pipe::Sender::from_owned_fd(process.attached.descriptor().await?)?;
            if let Some(proxy) = process.proxy.as_mut().filter(|proxy| proxy.awaits_listener()) {
                proxy.listen_on(process.attached.descriptor().await?);
            }
            std::io::Result::Ok(stdin)
        };
        match connecting.await {
            Ok(stdin) => Ok((process, stdout, stdin)),
            Err(error) => Err(format!("{error}: {}", process.end().await)),
        }
    }

    /// Waits for what a process is doing, and serves its proxy meanwhile.
    pub(super) async fn attend<T>(
        &self,
        step: Step<'_>,
        process: &Process,
        patience: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, String> {
        let serving = async {
            self.serve_proxy(step, process.proxy.as_ref(), &process.folder).await;
            std::future::pending().await
        };
        tokio::select! {
            done = work => Ok(done),
            () = step.stop.asked.cancelled() => Err("it was stopped by the person".into()),
            () = tokio::time::sleep(patience) => Err(format!("it gave no answer in {} s", patience.as_secs())),
            never = serving => never,
        }
    }

    /// Takes back what `work` plants in git's folder or wisp's, as after a command.
    pub(super) async fn guarded<T>(&self, step: Step<'_>, enlisted: &Enlisted, work: impl Future<Output = T>) -> T {
        let profile = (self.is_confined() && !enlisted.declared.is_exempt).then(|| self.profile(&Default::default()));
        // A server runs under the profile that it started with, which may have protected less.
        let watch = profile.as_ref().map(|profile| self.door.guard.watch(profile, false));
        let done = work.await;
        let set_aside = watch.map(|watch| watch.end(&self.door.home));
        set_aside.into_iter().flatten().for_each(|event| report_set_aside(step, event, None));
        done
    }
}
