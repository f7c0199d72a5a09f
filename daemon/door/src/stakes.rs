//! What the person is told before they answer: which files would be lost, and what undo could not bring back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wisp_gate::reach::{Discard, Reach, Target};
use wisp_types::changes::{ChangeKind, ChangedPath};
use wisp_types::text::{clip, inert_line, shell_quote};
use wisp_undo::{Gap, Survey};

use crate::Visit;
use crate::paths::{matches, real_path};

/// How many paths one sentence names.
const MAX_NAMED: usize = 8;
const MAX_PATHS: usize = 10_000;
const MAX_SEARCHED_ENTRIES: usize = 200_000;
const MAX_QUERIES: usize = 4;
const MAX_LISTING_BYTES: u64 = 1 << 20;

fn named<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Option<String> {
    let names: Vec<_> = names.into_iter().collect();
    let first: Vec<_> =
        names.iter().take(MAX_NAMED).map(|it| inert_line(&clip(it.as_ref(), 80)).into_owned()).collect();
    let more = names.len().checked_sub(MAX_NAMED).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    (!first.is_empty()).then(|| first.join(", ") + &more.unwrap_or_default())
}

/// With no link in their folders. A pattern gives what it matches.
fn paths(targets: &[Target]) -> Result<Vec<PathBuf>, String> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let (mut found, mut entries) = (Vec::new(), MAX_SEARCHED_ENTRIES);
    for Target { path, is_pattern, .. } in targets {
        if *is_pattern {
            // To the shell `**` is only a star.
            let matched = matches(Path::new("/"), &path.replace("**", "*"), options, &mut entries)?;
            found.extend(matched.into_iter().filter(|path| path.symlink_metadata().is_ok()).take(MAX_PATHS));
        } else {
            found.push(path.into());
        }
    }
    Ok(found.iter().filter_map(|path| Some(real_path(path.parent()?).join(path.file_name()?))).collect())
}

/// Each thing that undo could not bring back, of those at `touched` and those that nobody would expect.
fn uncovered(survey: &Survey, touched: &[&Path], is_all_known: bool) -> Vec<String> {
    let anywhere = survey.gaps(Path::new("")).into_iter().filter(|(_, gap)| gap.is_surprising() && !is_all_known);
    let mut gaps: Vec<_> = touched.iter().flat_map(|path| survey.gaps(path)).chain(anywhere).collect();
    gaps.retain(|(_, gap)| *gap != Gap::Special);
    gaps.sort_by(|a, b| (a.1.reason(), &a.0).cmp(&(b.1.reason(), &b.0)));
    gaps.dedup();
    let sentence = |gaps: &[(PathBuf, Gap)]| {
        let names = named(gaps.iter().map(|(path, _)| path.to_string_lossy()))?;
        Some(format!("cannot be undone for {names} ({})", gaps[0].1.reason()))
    };
    gaps.chunk_by(|a, b| a.1 == b.1).filter_map(sentence).collect()
}

impl Visit {
    async fn discarded(&self, Discard { directory, query, deletes }: &Discard) -> Vec<(PathBuf, ChangeKind)> {
        let words: Vec<_> = query.iter().map(|word| shell_quote(word)).collect();
        let line = format!("git -c core.fsmonitor=false -c core.quotePath=false {}", words.join(" "));
        let listed = self.ask_git(line, directory.as_ref(), MAX_LISTING_BYTES).await.unwrap_or_default();
        let directory = real_path(directory.as_ref());
        if *deletes {
            let names = listed.lines().filter_map(|line| line.strip_prefix("Would remove "));
            return names.map(|name| (directory.join(name.trim_end_matches('/')), ChangeKind::Delete)).collect();
        }
        let top = wisp_sandbox::Repository::around(&directory).map_or(directory, |it| it.work_tree);
        listed.lines().map(|name| (top.join(name), ChangeKind::Change)).collect()
    }

    /// What the line's git commands would throw away.
    async fn discarded_by(&self, reach: &Reach) -> Vec<(PathBuf, ChangeKind)> {
        let queries = reach.discards.iter().take(MAX_QUERIES).map(|discard| self.discarded(discard));
        futures_util::future::join_all(queries).await.concat()
    }

    fn shown(&self, path: &Path) -> String {
        let slash = if path.symlink_metadata().is_ok_and(|it| it.is_dir()) { "/" } else { "" };
        let below = path.strip_prefix(&self.caller.directory).ok().filter(|it| !it.as_os_str().is_empty());
        format!("{}{slash}", below.unwrap_or(path).display())
    }

    /// What `rm` and git would take, file by file.
    pub(crate) async fn at_stake(&self, reach: &Reach) -> Vec<ChangedPath> {
        let removed = paths(&reach.removes).unwrap_or_default().into_iter().map(|path| (path, ChangeKind::Delete));
        let (mut pending, mut found): (Vec<_>, _) =
            (removed.chain(self.discarded_by(reach).await).collect(), Vec::new());
        let hides = self.hides();
        while let Some((path, kind)) = pending.pop().filter(|_| found.len() < MAX_PATHS) {
            let Ok(entry) = path.symlink_metadata() else { continue };
            if entry.is_dir() && !hides(&path) {
                pending.extend(path.read_dir().into_iter().flatten().flatten().map(|it| (it.path(), kind)));
            }
            found.push(ChangedPath::new(self.shown(&path), kind));
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found.dedup();
        found
    }

    /// `is_all_known` says that nothing but `touched` can change.
    pub(crate) async fn beyond_undo(&self, touched: Vec<PathBuf>, is_all_known: bool) -> Vec<String> {
        let project = match self.checkpointed() {
            Ok(project) => project,
            Err(why) => return vec![format!("cannot be undone: {why}")],
        };
        let (checkpoints, root) = (Arc::clone(&self.door.checkpoints), self.caller.directory.clone());
        let outside = touched.iter().filter(|path| !path.starts_with(&root)).map(|path| path.to_string_lossy());
        let outside = named(outside).map(|names| format!("cannot be undone for {names} (outside the project)"));
        let surveying = tokio::task::spawn_blocking(move || {
            let within: Vec<_> = touched.iter().filter_map(|path| path.strip_prefix(&root).ok()).collect();
            checkpoints.survey(&project).map(|survey| uncovered(&survey, &within, is_all_known))
        });
        match surveying.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(within) => within.into_iter().chain(outside).collect(),
            Err(error) => {
                if wisp_undo::is_too_large(&error) {
                    self.note_too_large();
                }
                vec![format!("cannot be undone: no checkpoint of this project can be taken ({error})")]
            }
        }
    }

    pub(crate) async fn cautions(&self, reach: &Reach, is_confined: bool) -> Vec<String> {
        let discarded = self.discarded_by(reach).await;
        let lost =
            [(ChangeKind::Change, "discards the uncommitted changes in"), (ChangeKind::Delete, "deletes untracked")];
        let lost = lost.into_iter().filter_map(|(wanted, what)| {
            let names = discarded.iter().filter(|(_, kind)| *kind == wanted).map(|(path, _)| self.shown(path));
            Some(format!("{what} {}", named(names)?))
        });
        let mut cautions: Vec<_> = lost.collect();
        let found = tokio::task::block_in_place(|| Ok((paths(&reach.removes)?, paths(&reach.writes)?)));
        let (removed, written) = found.unwrap_or_else(|why: String| {
            cautions.push(format!("may do what cannot be undone: {why}"));
            Default::default()
        });
        let written = written.iter().map(|path| real_path(path));
        // Something that is put into a folder leaves the rest of it alone.
        let written = written.filter(|path| !path.is_dir() || !path.starts_with(&self.caller.directory));
        let touched = removed.into_iter().chain(written).chain(discarded.into_iter().map(|it| it.0));
        cautions.extend(self.beyond_undo(touched.collect(), false).await);
        let others = [
            (reach.changes_repository, "git history or the index"),
            (reach.uses_network, "what it does on the network"),
            (!is_confined, "anything outside the project"),
        ];
        let others: Vec<_> = others.into_iter().filter(|(applies, _)| *applies).map(|(_, what)| what).collect();
        cautions.extend((!others.is_empty()).then(|| format!("undo does not cover {}", others.join(", or "))));
        cautions
    }
}
