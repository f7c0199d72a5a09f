//! Putting a project's extensions to the person, and keeping what they say.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wisp_inbox::{Asker, Outcome};
use wisp_store::Recorder;
use wisp_types::event::{TrustDecided, TrustRevoked};
use wisp_types::extension::{Extension, Extensions, ListedExtension, MEANING};
use wisp_types::request::{Decision, RequestKind, Subject};
use wisp_types::text::{count, shell_word};
use wisp_types::{Failure, Level};

use super::Declared;
use super::named_files::named_files;
use crate::{Door, Step, Visit};

/// The request that waits for each project: what it shows, and how to withdraw it.
#[derive(Default)]
pub(crate) struct TrustRequests(Mutex<HashMap<PathBuf, (Vec<ListedExtension>, CancellationToken)>>);

impl Door {
    /// Only for the person's own word. It is in the journal before it counts.
    async fn rule(&self, extensions: Vec<Extension>, trusted: bool, recorder: &Recorder) -> Result<(), Failure> {
        for extension in &extensions {
            recorder.commit(TrustDecided { extension: extension.clone(), trusted }).await?;
        }
        self.trusts.rule(&extensions, trusted)
    }

    /// Gives those that it forgot.
    pub fn revoke_trust(
        &self,
        unwanted: impl Fn(&Extension) -> bool,
        recorder: &Recorder,
    ) -> Result<Vec<Extension>, Failure> {
        let forgotten = self.trusts.forget(unwanted)?;
        forgotten.iter().for_each(|extension| recorder.record(TrustRevoked { extension: extension.clone() }));
        self.running.terminate(&forgotten);
        Ok(forgotten)
    }
}

impl Visit {
    /// A project's extension with its files as they are now.
    pub(super) fn seal(&self, declared: &Declared) -> Result<Extension, String> {
        let (command, folder) = (declared.program.whole(), declared.folder.clone());
        // With a variable that it lacks it cannot start, and is known by what is written.
        let line = declared.program.expanded(|name| self.caller.passed_variable(name)).ok().map(|(line, variables)| {
            variables.iter().fold(line, |line, (_, value)| format!("{line} {}", shell_word(&value.to_string_lossy())))
        });
        let top = self.folders.top().unwrap_or(&folder);
        let files =
            tokio::task::block_in_place(|| named_files(line.as_ref().unwrap_or(&command), &folder, top, &self.home))?;
        Ok(Extension { folder, role: declared.role, name: declared.name(), command, files })
    }

    pub(super) fn project_extensions(&self) -> (Vec<(Declared, ListedExtension)>, Vec<String>) {
        let (declared, mut warnings) = self.declared_by_project();
        let listed = |declared: &Declared| {
            let extension = self.seal(declared)?;
            let rating = wisp_gate::assess(&extension.command, &self.surroundings(&extension.folder), None);
            let dangers = if rating.level() == Level::Dangerous { rating.reasons() } else { Vec::new() };
            Ok(ListedExtension { trust: self.door.trusts.of(&extension).map_err(|it| it.message)?, extension, dangers })
        };
        let found = declared.into_iter().filter_map(|declared| {
            let skip = |why: String| warnings.push(format!("this project's {} is skipped: {why}", declared.title()));
            listed(&declared).map_err(skip).ok().map(|listed| (declared, listed))
        });
        (found.collect(), warnings)
    }

    pub fn extensions(&self) -> Extensions {
        let (found, warnings) = self.project_extensions();
        Extensions { extensions: found.into_iter().map(|(_, listed)| listed).collect(), warnings }
    }

    /// Only for the person, who has seen the extensions with these digests.
    pub async fn trust(&self, digests: &[String], recorder: &Recorder) -> Result<(), Failure> {
        let present = self.extensions().extensions.into_iter().map(|listed| listed.extension);
        let seen: Vec<_> = present.filter(|extension| digests.contains(&extension.digest())).collect();
        if seen.len() < digests.len() {
            return Err(Failure::runtime("the project has changed since it was shown, so nothing was trusted"));
        }
        self.door.rule(seen, true, recorder).await?;
        let waiting = self.folders.top().and_then(|top| self.door.trust_requests.0.lock().remove(top));
        if let Some((_, over)) = waiting {
            over.cancel();
        }
        Ok(())
    }

    /// Files a request that no session waits for, in place of any that shows the project as it was.
    pub(super) fn request_trust(&self, step: Step<'_>, shown: Vec<ListedExtension>) {
        let Some(top) = self.folders.top().filter(|_| self.config().approval.out_of_band) else { return };
        let (over, mut requests) = (CancellationToken::new(), self.door.trust_requests.0.lock());
        if requests.get(top).is_some_and(|(waiting, over)| *waiting == shown && !over.is_cancelled()) {
            return;
        }
        requests.retain(|_, (_, over)| !over.is_cancelled());
        if let Some((_, older)) = requests.insert(top.into(), (shown.clone(), over.clone())) {
            older.cancel();
        }

        let level = if shown.iter().all(|it| it.dangers.is_empty()) { Level::Moderate } else { Level::Dangerous };
        let name = top.file_name().unwrap_or_default().display();
        let subject = Subject {
            detail: Some(shown.iter().map(ListedExtension::describe).collect::<Vec<_>>().join("\n")),
            cautions: vec![MEANING.into()],
            ..Subject::new(
                RequestKind::Trust,
                format!("trust {} of {name}", count(shown.len(), "extension")),
                top.into(),
                level,
            )
        };
        let asker = Asker {
            agent: self.terms.agent.as_ref().and_then(|agent| agent.pid),
            ..Asker::new(RequestKind::Trust, &self.terms.client, &self.terms.thread, false, self.config())
        };
        let (door, recorder) = (Arc::clone(&self.door), step.recorder.detached());
        let request = door.inbox.ask(subject, &asker, &recorder, &over);
        tokio::spawn(async move {
            let _over = over.drop_guard();
            if let Outcome::Answered(answered) = request.await {
                let extensions = shown.into_iter().map(|listed| listed.extension).collect();
                let ruling = door.rule(extensions, matches!(answered.decision(), Decision::Approve(_)), &recorder);
                _ = ruling.await.inspect_err(|failure| tracing::error!("an answer on trust was not kept: {failure}"));
            }
        });
    }
}
