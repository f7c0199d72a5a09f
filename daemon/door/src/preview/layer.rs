//! Reading what an overlay's upper folder says was done to the lower.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{BufReader, Read};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use wisp_types::changes::{ChangeKind, ChangedPath};

/// A listing stops here.
const MAX_PATHS: usize = 100_000;
const MAX_DEPTH: usize = 100;

fn names(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

fn is_whiteout(entry: &Metadata) -> bool {
    entry.file_type().is_char_device() && entry.rdev() == 0
}

/// It was removed and made again, so nothing of the lower shows through.
fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

/// A file is copied up when it is only opened for writing.
fn is_same((old, was): (&Path, &Metadata), (new, is): (&Path, &Metadata)) -> bool {
    let bytes = |path| File::open(path).map(|file| BufReader::new(file).bytes().map(Result::ok));
    match was.mode() == is.mode() {
        true if was.is_symlink() => fs::read_link(old).ok() == fs::read_link(new).ok(),
        true if was.is_file() => was.len() == is.len() && bytes(old).is_ok_and(|a| bytes(new).is_ok_and(|b| a.eq(b))),
        has_same_mode => has_same_mode,
    }
}

struct Layers<'a> {
    lower: &'a Path,
    upper: &'a Path,
    found: Vec<ChangedPath>,
}

pub fn changes(lower: &Path, upper: &Path) -> Vec<ChangedPath> {
    let mut layers = Layers { lower, upper, found: Vec::new() };
    names(upper).collect::<BTreeSet<_>>().iter().for_each(|name| layers.compare(name.as_ref(), (true, true), false));
    layers.found
}

impl Layers<'_> {
    /// `within` says in which layers the path's parent is a folder. `is_masked`: the lower does not show through.
    fn compare(&mut self, path: &Path, within: (bool, bool), is_masked: bool) {
        let (old, new) = (self.lower.join(path), self.upper.join(path));
        let was = old.symlink_metadata().ok().filter(|_| within.0);
        let is = new.symlink_metadata().ok().filter(|entry| within.1 && !is_whiteout(entry));
        let folders = (was.as_ref().is_some_and(Metadata::is_dir), is.as_ref().is_some_and(Metadata::is_dir));
        let kind = ChangeKind::between(was.is_some(), is.is_some());
        let slash = if folders.1 || folders.0 && is.is_none() { "/" } else { "" };
        let shown = ChangedPath::new(format!("{}{slash}", path.display()), kind);
        if path.ends_with(".git") {
            // git rewrites its index even when it only looks.
            let is_touched = !folders.1 || names(&new).any(|name| name != "index");
            self.found.extend(is_touched.then(|| ChangedPath { note: Some("git's own files".into()), ..shown }));
            return;
        }
        match (&was, &is) {
            (None, None) => return,
            (Some(was), Some(is)) if is_same((&old, was), (&new, is)) => {}
            _ => self.found.push(shown),
        }
        let is_masked = is_masked || !folders.1 || is_opaque(&new);
        let (below, above) = ((folders.0 && is_masked).then(|| names(&old)), folders.1.then(|| names(&new)));
        for name in below.into_iter().chain(above).flatten().collect::<BTreeSet<_>>() {
            if self.found.len() < MAX_PATHS && path.iter().count() < MAX_DEPTH {
                self.compare(&path.join(name), folders, is_masked);
            }
        }
    }
}
