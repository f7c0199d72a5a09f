//! An extension's way through the door: recorded, confined like a command, and watched while it works.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::unix::pipe;
use tokio::process::ChildStdout;
use tokio::task::JoinHandle;
use wisp_sandbox::Network;
use wisp_sandbox::launch::Job;
use wisp_types::event::{Action, Origin, PolicyDecision};

use super::Enlisted;
use crate::admission::Admitted;
use crate::egress::Proxy;
use crate::outcome::report_set_aside;
use crate::permit::Permit;
use crate::runner::Attached;
use crate::{Door, Step, Visit, guard};

const MAX_SAID_BYTES: u64 = 8 << 10;
/// For its standard error to end, once it has.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The launchers of the running extensions that the person has exempted.
#[derive(Default)]
pub(crate) struct Exempt(Mutex<HashSet<i32>>);

struct Exemption(Arc<Door>, i32);

impl Drop for Exemption {
    fn drop(&mut self) {
        self.0.exempt.0.lock().remove(&self.1);
    }
}

impl Door {
    /// Whether one of these processes is the launcher of an exempt hook or server.
    pub fn exempts(&self, lineage: &[i32]) -> bool {
        lineage.iter().any(|pid| self.exempt.0.lock().contains(pid))
    }
}

pub struct Process {
    _exemption: Option<Exemption>,
    pub attached: Attached,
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
        self.attached.stop().await;
        tokio::time::timeout(LAST_WORDS, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl Visit {
    pub(super) async fn start_extension(
        &self,
        step: Step<'_>,
        Enlisted { declared, trusted_as }: &Enlisted,
    ) -> Result<(Process, ChildStdout, pipe::Sender), String> {
        let sandbox = (self.is_confined() && !declared.is_exempt).then(|| self.sandbox());
        let sandbox = sandbox.transpose().map_err(|refusal| refusal.verdict_and_reason().1)?;
        let (line, variables) = declared.program.expanded(|name| self.caller.passed_variable(name))?;
        let job = Job { line, directory: declared.folder.clone(), has_input: true, ..Job::default() };
        let ready = self.stand_by(job, variables, sandbox.as_ref(), &Default::default());
        let ready = ready.map_err(|refusal| refusal.verdict_and_reason().1)?;
        let exemption = ready.launch.pid().filter(|_| declared.is_exempt).map(|pid| {
            self.door.exempt.0.lock().insert(pid);
            Exemption(Arc::clone(&self.door), pid)
        });
        let decision = PolicyDecision {
            working_directory: declared.folder.clone(),
            sandbox: sandbox.is_some(),
            network: sandbox.is_none() || self.network() != Network::Off,
            origin: Origin::Person,
            ..self.decision(Action::Extension, declared.program.line())
        };
        let whose = if trusted_as.is_some() { "that the person has trusted" } else { "in the person's config" };
        let admitted = Admitted::by_person(&format!("a {} {whose}", declared.title()));
        let permit = Permit::issue(ready.launch, admitted, decision, step.recorder).await;
        let started = Attached::start(permit.map_err(|refusal| refusal.verdict_and_reason().1)?).await;
        let (attached, stdout, stderr) = started.map_err(|error| error.to_string())?;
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
        let baseline = profile.as_ref().map(|profile| self.door.baselines.before(profile));
        let done = work.await;
        let set_aside = baseline.zip(profile).map(|(baseline, it)| guard::after(&baseline, &it, &self.door.home));
        set_aside.into_iter().flatten().for_each(|event| report_set_aside(step, event, None));
        done
    }
}
