//! What a checkpoint leaves out as build output.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use wisp_types::encoding;

use crate::git_index;
use crate::tree::Stamp;
use crate::{Git, Project};

/// An ignored file up to this size may well be someone's settings, and is kept.
const SMALL_BYTES: u64 = 256 << 10;
const COMPILED: &str = "o a so dylib obj d pyc pyo class beam hi elc gcda gcno profraw";
/// Left out even where nothing ignores them.
const INSTALLED: [&str; 2] = ["node_modules", "__pycache__"];
/// A folder with one of these in it is a cache, or a virtual environment.
pub const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const MAX_RULES_BYTES: u64 = 256 << 10;
const MAX_INDEX_BYTES: u64 = 64 << 20;
const MAX_REMEMBERED: usize = 512;

type Tracked = Arc<Vec<Vec<u8>>>;

/// What is slow to work out again: compiled rules by their text, and the last index that was read.
#[derive(Default)]
pub struct Memo {
    rules: Mutex<HashMap<Vec<u8>, Arc<Gitignore>>>,
    index: Mutex<Option<(Stamp, Tracked)>>,
}

/// A regular file. A link or a pipe in its place is not followed or waited for.
fn open(path: &Path) -> Option<File> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

fn read(file: File, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes).ok().map(|_| bytes)
}

impl Memo {
    fn rules(&self, path: &Path) -> Option<Arc<Gitignore>> {
        let text = read(open(path)?, MAX_RULES_BYTES)?;
        if let Some(known) = self.rules.lock().get(&text) {
            return Some(Arc::clone(known));
        }
        let mut builder = GitignoreBuilder::new("");
        // A line that is no pattern ignores nothing, as in git.
        encoding::decode(&text).lines().for_each(|line| _ = builder.add_line(None, line));
        let (compiled, mut rules) = (Arc::new(builder.build().ok()?), self.rules.lock());
        if rules.len() >= MAX_REMEMBERED {
            rules.clear();
        }
        rules.insert(text, Arc::clone(&compiled));
        Some(compiled)
    }

    fn tracked(&self, index: &Path) -> Option<Tracked> {
        let (file, mut last) = (open(index)?, self.index.lock());
        let stamp = Stamp::of(&rustix::fs::fstat(&file).ok()?);
        if last.as_ref().is_none_or(|(seen, _)| *seen != stamp) {
            let entries = |path: PathBuf| git_index::entries(&read(open(&path)?, MAX_INDEX_BYTES)?);
            let files = git_index::files(index.parent()?).into_iter();
            let mut paths: Vec<_> = files.filter_map(entries).flatten().map(|entry| entry.path).collect();
            paths.sort();
            *last = Some((stamp, Arc::new(paths)));
        }
        last.as_ref().map(|(_, paths)| Arc::clone(paths))
    }
}

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// Each with the folder that its patterns start from, the outermost first.
    layers: Vec<(PathBuf, Arc<Gitignore>)>,
    /// The folder is ignored, and was entered only for what git tracks in it.
    pub is_within_ignored: bool,
}

/// For one scan.
pub struct Ignoring<'a> {
    memo: &'a Memo,
    git: Option<&'a Git>,
    tracked: OnceLock<Tracked>,
}

impl<'a> Ignoring<'a> {
    /// Also gives the rules that come from above the project's root.
    pub fn new(memo: &'a Memo, project: &'a Project) -> (Self, Rules) {
        let (ignoring, mut rules) =
            (Self { memo, git: project.git.as_ref(), tracked: OnceLock::new() }, Rules::default());
        if let Some(Git { work_tree, exclude, .. }) = ignoring.git {
            rules.layers.extend(memo.rules(exclude).map(|found| (work_tree.clone(), found)));
            let above: Vec<_> = project.root.ancestors().skip(1).take_while(|it| it.starts_with(work_tree)).collect();
            above.into_iter().rev().for_each(|folder| ignoring.enter(&mut rules, folder));
        }
        (ignoring, rules)
    }

    /// Adds the folder's own `.gitignore`.
    pub fn enter(&self, rules: &mut Rules, folder: &Path) {
        rules.layers.extend(self.memo.rules(&folder.join(".gitignore")).map(|found| (folder.into(), found)));
    }

    /// Whether git tracks the path, or anything below it.
    pub fn is_tracked(&self, path: &Path, is_folder: bool) -> bool {
        let Some((git, Ok(path))) = self.git.map(|git| (git, path.strip_prefix(&git.work_tree))) else { return false };
        let tracked = self.tracked.get_or_init(|| self.memo.tracked(&git.index).unwrap_or_default());
        let wanted = [path.as_os_str().as_bytes(), if is_folder { b"/" } else { b"" }].concat();
        let next = tracked.get(tracked.partition_point(|known| *known < wanted));
        next.is_some_and(|next| if is_folder { next.starts_with(&wanted) } else { *next == wanted })
    }

    pub fn leaves_out_file(&self, rules: &Rules, path: &Path, size: u64) -> bool {
        let is_compiled = path.extension().is_some_and(|ending| COMPILED.split(' ').any(|it| ending == it));
        let is_unwanted = rules.is_within_ignored || (size > SMALL_BYTES || is_compiled) && rules.matches(path, false);
        is_unwanted && !self.is_tracked(path, false)
    }
}

impl Rules {
    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        let verdicts = self.layers.iter().rev();
        let mut verdicts = verdicts.filter_map(|(base, it)| Some(it.matched(path.strip_prefix(base).ok()?, is_folder)));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }

    pub fn ignore_folder(&self, path: &Path) -> bool {
        self.is_within_ignored
            || INSTALLED.iter().any(|name| path.file_name() == Some(OsStr::new(name)))
            || self.matches(path, true)
    }
}
