//! The file tools' way through the door. They work inside the daemon, and obey the profile that commands run under.

mod disk;
mod edit;
mod glance;
mod lines;

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use disk::Replacement;
pub use edit::{Edit, EditMode};
use tokio::task::block_in_place;
use wisp_sandbox::Access;
use wisp_store::secrets::has_marker;
use wisp_types::event::{Action, FileWrite};
use wisp_types::request::RequestKind;
use wisp_types::{Level, Mode};
use wisp_undo::Claim;

use crate::admission::{Authority, Effect, Occasion};
use crate::paths::{open_regular, real_path};
use crate::permit::{Permit, recording_refusal};
use crate::{Refusal, Step, Visit};

/// How many an approval shows. It shows every line that is added.
const MAX_REMOVED_LINES: usize = 500;

impl Visit {
    /// Where a written path really leads.
    fn locate(&self, written: &str) -> Result<(PathBuf, String), Refusal> {
        let path = real_path(&self.caller.path(written));
        let text = path.to_str().filter(|_| !path.iter().any(|name| name == "..")).map(String::from);
        text.map(|text| (path, text)).ok_or_else(|| Refusal::Failed(format!("{written}: there is no such file")))
    }

    /// Opens a regular file for `read_file`, which is rated as `cat` of where its path really leads.
    pub async fn open(&self, step: Step<'_>, written: &str) -> Result<File, Refusal> {
        let (since, (path, text)) = (Instant::now(), self.locate(written)?);
        let here = self.surroundings(&self.caller.directory);
        // The name that it is known by may say more than its target's does.
        let (as_written, as_found) = (wisp_gate::assess_read(written, &here), wisp_gate::assess_read(&text, &here));
        let assessment = if as_found.level() > Level::Safe { as_found } else { as_written };
        let decision = self.decision(Action::Read, assessment.line.clone());
        let admitting = async {
            self.check_in_sight(&path)?;
            let private = || Refusal::Denied(format!("the sandbox keeps {text} private"));
            let is_hidden = |opened| self.is_confined() && self.profile(opened).access(&path) == Access::Hidden;
            // Through /proc the daemon would read its own memory, and see what a confined command cannot.
            let is_process = path.starts_with("/proc")
                && path.iter().nth(2).is_some_and(|name| name.to_string_lossy().parse::<u32>().is_ok());
            if is_process || is_hidden(&assessment.named_stores) {
                return Err(private());
            }
            let occasion = Occasion {
                kind: RequestKind::Command,
                directory: &self.caller.directory,
                detail: None,
                effect: Effect::None,
            };
            let admitted = self.admit(step, &assessment, since, occasion).await?;
            if admitted.by() == Authority::Policy && !assessment.named_stores.is_empty() && is_hidden(&BTreeSet::new())
            {
                Err(private())
            } else {
                Ok(admitted)
            }
        };
        let admitted = recording_refusal(step, &decision, admitting.await)?;
        let permit = Permit::issue(path, admitted, decision, step.recorder).await?;
        let path = permit.redeem();
        let opened = open_regular(&path).and_then(|file| Ok((disk::fingerprint(&file)?, file)));
        let (fingerprint, file) = opened.map_err(|error| Refusal::Failed(format!("cannot read {written}: {error}")))?;
        self.seen.lock().insert(path, fingerprint);
        Ok(file)
    }

    /// An edit must rest on the file as it is.
    fn check_seen(&self, path: &Path, edit: &Edit, is_empty: bool) -> Result<(), &'static str> {
        let now = open_regular(path).and_then(|file| disk::fingerprint(&file)).ok();
        match (edit.mode, self.seen.lock().get(path)) {
            _ if is_empty => Ok(()),
            (EditMode::Write, None) => Err(
                "it exists and you have not read it, and mode write would replace all of it. To add to it use mode append; to change \
                 a part use mode replace; to overwrite it read it first",
            ),
            (EditMode::Write | EditMode::Replace, Some(seen)) if Some(seen) != now.as_ref() => {
                Err("it has changed since you read it, so nothing was written; read it again")
            }
            _ => Ok(()),
        }
    }

    /// Gives what to tell the model.
    pub async fn edit(&self, step: Step<'_>, edit: &Edit) -> Result<String, Refusal> {
        let (since, (path, text)) = (Instant::now(), self.locate(&edit.path)?);
        let failed = |problem: &dyn std::fmt::Display| Refusal::Failed(format!("cannot edit {}: {problem}", edit.path));
        let in_project = wisp_sandbox::project_root(&self.caller.directory, &self.home)
            .and_then(|root| path.strip_prefix(root).ok()?.to_str());
        let assessment = wisp_gate::assess_edit(
            in_project.unwrap_or(&text),
            in_project.is_some(),
            &self.surroundings(&self.caller.directory),
        );
        let decision = self.decision(Action::Edit, assessment.line.clone());
        recording_refusal(step, &decision, self.check_writable(&path, edit))?;

        let before = block_in_place(|| disk::current(&path)).map_err(|error| failed(&error))?.map(|(bytes, _)| bytes);
        self.check_seen(&path, edit, before.as_ref().is_none_or(Vec::is_empty)).map_err(|problem| failed(&problem))?;
        let is_known = before.is_none()
            || edit.mode == EditMode::Write
            || self.check_seen(&path, &Edit { mode: EditMode::Write, ..edit.clone() }, false).is_ok();
        let edited = edit.apply(before.as_deref()).map_err(|problem| failed(&problem))?;
        let difference = block_in_place(|| difference(before.as_deref().unwrap_or_default(), &edited.bytes));
        let detail = step.recorder.markers().mask_output(&difference).into_owned();
        let occasion = Occasion {
            kind: RequestKind::Edit,
            directory: &self.caller.directory,
            detail: Some(detail),
            effect: Effect::Edit(&path),
        };
        let admitted = recording_refusal(step, &decision, self.admit(step, &assessment, since, occasion).await)?;

        let event = FileWrite {
            path: path.clone(),
            mode: edit.mode.to_string(),
            created: before.is_none(),
            bytes_before: before.as_ref().map_or(0, Vec::len) as u64,
            bytes_after: edited.bytes.len() as u64,
        };
        recording_refusal(step, &decision, self.before_action(step, Claim::File(path.clone())).await)?;
        let replacement = Replacement { path, before, after: edited.bytes, umask: self.caller.umask };
        let permit = Permit::issue(replacement, admitted, decision, step.recorder).await?;
        let written = block_in_place(|| disk::write(permit));
        self.after_action(step).await;
        written.map_err(|error| failed(&error))?;
        if let Ok(fingerprint) = open_regular(&event.path).and_then(|file| disk::fingerprint(&file))
            && is_known
        {
            self.seen.lock().insert(event.path.clone(), fingerprint);
        }
        let told = match (edited.at, edit.mode) {
            (Some((line, now)), _) => format!("replaced at line {line} of {}\n{line}\t{now}", edit.path),
            _ if event.created => format!("created {}; now {} bytes", edit.path, event.bytes_after),
            (None, EditMode::Append) => format!("appended to {}; now {} bytes", edit.path, event.bytes_after),
            (None, _) => format!("overwrote {}; now {} bytes", edit.path, event.bytes_after),
        };
        step.recorder.record(event);
        Ok(told)
    }

    fn check_in_sight(&self, path: &Path) -> Result<(), Refusal> {
        match self.confined_to().filter(|project| !path.starts_with(project)) {
            Some(project) => Err(Refusal::Denied(format!(
                "commandPolicy.sandbox.confineReads keeps the file tools to {}",
                project.display()
            ))),
            None => Ok(()),
        }
    }

    fn check_writable(&self, path: &Path, edit: &Edit) -> Result<(), Refusal> {
        self.check_in_sight(path)?;
        if has_marker(&edit.content) {
            return Err(Refusal::Denied(
                "the content has a [secret#N] marker in it, which would be written in place of the secret".into(),
            ));
        }
        // Before the file is read: how an edit fails says something about what is in it.
        if self.terms.mode == Mode::ReadOnly {
            return Err(Refusal::Denied("this session is read-only".into()));
        }
        if !self.is_confined() {
            return Ok(());
        }
        let profile = self.profile(&BTreeSet::new());
        if profile.access(path) != Access::Writable {
            let roots: Vec<_> = profile.writable_roots().iter().map(|root| root.to_string_lossy()).collect();
            return Err(Refusal::Denied(format!(
                "the sandbox refuses writing to {}; you may write only under {}",
                path.display(),
                roots.join(", ")
            )));
        }
        // No guard runs after an edit, so git's own files are not edited at all.
        let is_git_folder = |folder: &Path| {
            let has = |name: &str| folder.join(name).exists() || folder.join(name) == path;
            has("HEAD") && (has("objects") || has("commondir"))
        };
        let is_guarded_name =
            |name: &std::ffi::OsStr| name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case(".wisp");
        if path.iter().any(is_guarded_name) || path.ancestors().skip(1).any(is_git_folder) {
            return Err(Refusal::Denied("edit_file does not change git's own files or wisp's project settings".into()));
        }
        Ok(())
    }
}

fn difference(before: &[u8], after: &[u8]) -> String {
    let [before, after] =
        [before, after].map(|bytes| wisp_types::encoding::decode(bytes).replace("\r\n", "\n").replace('\r', "\n"));
    let whole = similar::TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(&before, &after)
        .unified_diff()
        .missing_newline_hint(false)
        .to_string();
    let mut removed = 0;
    let is_shown = |line: &&str| {
        removed += usize::from(line.starts_with('-'));
        !line.starts_with('-') || removed <= MAX_REMOVED_LINES
    };
    let shown: String = whole.split_inclusive('\n').filter(is_shown).collect();
    match removed.saturating_sub(MAX_REMOVED_LINES) {
        0 => shown,
        more => format!("{shown}… and {more} more lines are removed\n"),
    }
}
