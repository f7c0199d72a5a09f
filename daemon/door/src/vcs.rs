//! Asking git about the project, as for a status line. A repository's config can name programs for git to run, so
//! git runs with nothing writable and no network, whatever the session's own rules are.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use wisp_sandbox::launch::{Job, Launch};
use wisp_sandbox::{Network, Repository, Site};
use wisp_types::view::Vcs;

use crate::Visit;

const SURVEY: &str = "git -c core.fsmonitor=false status --porcelain | head -c 1; echo; \
    git -c core.fsmonitor=false diff --no-ext-diff --no-textconv --shortstat HEAD --";
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 1024;

fn branch(directory: &Path) -> Option<String> {
    let dot_git = Repository::around(directory)?.work_tree.join(".git");
    let (head, mut text) = (Repository::follow(&dot_git).unwrap_or(dot_git).join("HEAD"), String::new());
    // A pipe of that name would block the read.
    std::fs::File::open(Some(head).filter(|head| head.is_file())?)
        .ok()?
        .take(MAX_BYTES)
        .read_to_string(&mut text)
        .ok()?;
    Some(text.trim().strip_prefix("ref: refs/heads/").map_or_else(|| text.chars().take(7).collect(), String::from))
}

fn read(branch: String, printed: &str) -> Vcs {
    let (changes, lines) = printed.split_once('\n').unwrap_or_default();
    let count = |noun| lines.split(',').find(|part| part.contains(noun))?.split_whitespace().next()?.parse().ok();
    let [added, removed] = ["insertion", "deletion"].map(|noun| count(noun).unwrap_or(0));
    Vcs { branch, dirty: !changes.is_empty(), added, removed }
}

/// The launcher ends what it started when its socket is dropped.
async fn printed(Launch { command, control, order }: Launch, most: u64) -> std::io::Result<String> {
    let mut child = tokio::process::Command::from(command).spawn()?;
    control.set_nonblocking(true)?;
    let (mut control, mut text) = (tokio::net::UnixStream::from_std(control)?, Vec::new());
    control.write_all(&order).await?;
    if let Some(stdout) = child.stdout.take() {
        stdout.take(most).read_to_end(&mut text).await?;
    }
    Ok(String::from_utf8_lossy(&text).into())
}

impl Visit {
    /// What a line of wisp's own printed. `None` if there is no sandbox, or it took too long.
    pub(crate) fn ask_git(
        &self,
        line: String,
        directory: &Path,
        most: u64,
    ) -> impl Future<Output = Option<String>> + Send + use<> {
        let site =
            Site { scratch_only: true, network: Network::Off, sockets: Vec::new(), ..self.site(&Default::default()) };
        let variables = [("PATH", "/opt/homebrew/bin:/usr/bin:/bin"), ("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0")];
        let environment = variables.map(|(name, value)| (name.into(), value.into())).into_iter();
        let environment = environment.chain([("HOME".into(), self.home.clone().into())]).collect();
        let job = Job { line, directory: directory.into(), environment, umask: 0o077, has_input: false };
        let (sandbox, profile) = (self.sandbox().ok(), site.profile());
        let sandbox =
            sandbox.filter(|sandbox| self.check_launcher(sandbox, &self.profile(&Default::default())).is_ok());
        let launch = sandbox.and_then(|sandbox| sandbox.launch(&profile, job, 0).ok());
        async move { tokio::time::timeout(PATIENCE, printed(launch?, most)).await.ok()?.ok() }
    }

    /// The branch, which is known at once, and the rest once git has answered. `None` outside a repository.
    pub fn vcs(&self) -> Option<(Vcs, impl Future<Output = Option<Vcs>> + Send + use<>)> {
        let branch = branch(&self.caller.directory)?;
        let known = Vcs { branch: branch.clone(), ..Vcs::default() };
        let asking = self.ask_git(SURVEY.into(), &self.caller.directory, MAX_BYTES);
        Some((known, async move { Some(read(branch, &asking.await?)) }))
    }
}
