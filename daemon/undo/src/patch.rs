//! A change as a unified diff, and its count of lines.

use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::{DiffTag, TextDiff};
use wisp_types::encoding;
use wisp_types::text::inert_line;

use crate::objects::Objects;
use crate::records::Change;
use crate::tree::State;

const MAX_TEXT_BYTES: u64 = 2 << 20;
const MAX_PATCH_BYTES: usize = 16 << 20;
/// After this long a diff is still right, but not the shortest.
const PATIENCE_FOR_A_FILE: Duration = Duration::from_millis(200);
const PATIENCE_FOR_ALL: Duration = Duration::from_secs(2);

/// `began` is when the first of these files was compared.
fn compare<'a>(old: &'a str, new: &'a str, began: Instant) -> TextDiff<'a, 'a, str> {
    let deadline = (Instant::now() + PATIENCE_FOR_A_FILE).min(began + PATIENCE_FOR_ALL);
    TextDiff::configure().deadline(deadline).diff_lines(old, new)
}

/// `None` for what is not text, or too long to compare.
fn text(objects: &Objects, state: Option<&State>) -> Option<String> {
    match state {
        None | Some(State::Folder { .. }) => Some(String::new()),
        Some(State::Link(target)) => Some(target.to_string_lossy().into()),
        Some(State::Unkept(_)) => None,
        Some(State::File { content, .. }) => {
            let path =
                Some(objects.path(*content)).filter(|it| it.metadata().is_ok_and(|it| it.len() <= MAX_TEXT_BYTES));
            let text =
                String::from_utf8(std::fs::read(path?).ok()?).unwrap_or_else(|it| encoding::decode(it.as_bytes()));
            Some(text).filter(|text| !text.contains('\0'))
        }
    }
}

/// Added and removed.
pub fn lines(objects: &Objects, before: Option<&State>, after: Option<&State>, began: Instant) -> (u64, u64) {
    let Some((old, new)) = text(objects, before).zip(text(objects, after)) else { return (0, 0) };
    if old.is_empty() || new.is_empty() {
        return (new.lines().count() as u64, old.lines().count() as u64);
    }
    let diff = compare(&old, &new, began);
    let edits = diff.ops().iter().map(|edit| edit.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
    edits.fold((0, 0), |(added, removed), (_, old, new)| (added + new.len() as u64, removed + old.len() as u64))
}

/// As git writes it.
fn mode(state: Option<&State>) -> Option<u32> {
    match state? {
        State::File { mode, .. } => Some(0o100_000 | mode),
        State::Link(_) => Some(0o120_000),
        State::Folder { .. } | State::Unkept(_) => None,
    }
}

/// In git's form, so that `git apply` takes it. Folders, and what there is no copy of, are not in it.
pub fn patch(objects: &Objects, changes: &[Change]) -> String {
    let (mut patch, began) = (String::new(), Instant::now());
    for (index, Change { path, before, after, .. }) in changes.iter().enumerate() {
        let (before, after, path) = (before.as_ref(), after.as_ref(), path.to_string_lossy());
        let (name, is_unkept) = (inert_line(&path), before.into_iter().chain(after).any(|it| it.gap().is_some()));
        let modes = match (mode(before), mode(after)) {
            _ if patch.len() > MAX_PATCH_BYTES => return patch + &format!("… and {} more\n", changes.len() - index),
            _ if is_unkept => continue,
            (None, None) => continue,
            (None, Some(new)) => format!("new file mode {new:o}\n"),
            (Some(old), None) => format!("deleted file mode {old:o}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
            _ => String::new(),
        };
        _ = write!(patch, "diff --git a/{name} b/{name}\n{modes}");
        let side = |letter, state| mode(state).map_or_else(|| "/dev/null".into(), |_| format!("{letter}/{name}"));
        let (old_name, new_name) = (side('a', before), side('b', after));
        _ = match text(objects, before).zip(text(objects, after)) {
            Some((old, new)) => {
                let diff = compare(&old, &new, began);
                write!(patch, "{}", diff.unified_diff().header(&old_name, &new_name))
            }
            None if before.map(State::content) == after.map(State::content) => Ok(()),
            None => writeln!(patch, "Binary files {old_name} and {new_name} differ"),
        };
    }
    patch
}
