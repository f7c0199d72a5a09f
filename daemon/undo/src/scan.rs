//! Looking over a project. What has the stamp that it had is not read again, and no link is followed.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use crate::ignoring::{CACHE_MARKS, Ignoring, Memo, Rules};
use crate::objects::{Digest, Objects};
use crate::restore::DRAFT_NAME;
use crate::tree::{Folder, Gap, Leaf, Node, Stamp, State};
use crate::{Project, Watcher};

pub const MAX_ENTRIES: usize = 500_000;
/// No call on a file gives this kind of error.
pub const TOO_MANY_FILES: io::ErrorKind = io::ErrorKind::ArgumentListTooLong;
const MAX_DEPTH: usize = 100;
/// Below this, waking other threads takes longer than the work.
const PARALLEL_FROM: usize = 500;

pub const NO_LINK: OFlags = OFlags::RDONLY.union(OFlags::NOFOLLOW).union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only to learn what would be covered: nothing is read or stored.
    Survey,
    Checkpoint,
    /// What was covered stays so, even if the command has had git ignore it.
    Aftermath,
}

enum Seen {
    Same,
    Gone,
    New(Node),
}

pub struct Scan<'a> {
    pub project: &'a Project,
    pub objects: &'a Objects,
    pub memo: &'a Memo,
    pub purpose: Purpose,
    pub watcher: &'a dyn Watcher,
}

struct Walk<'a> {
    scan: &'a Scan<'a>,
    ignoring: Ignoring<'a>,
    now: i64,
    /// How many more bytes may be kept.
    room: AtomicU64,
    entries: AtomicUsize,
}

/// The folder whose entries are being looked at.
struct Here<'a> {
    folder: &'a OwnedFd,
    path: &'a Path,
    stat: &'a Stat,
    rules: &'a Rules,
    depth: usize,
}

#[allow(clippy::useless_conversion, reason = "a mode is 16 bits on macOS")]
pub fn mode_of(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

/// It must still be where it was, with no link on the way.
pub fn open_root(root: &Path) -> io::Result<OwnedFd> {
    if root.canonicalize()? != root {
        return Err(io::Error::other("it has been replaced by a link"));
    }
    Ok(rustix::fs::open(root, NO_LINK | OFlags::DIRECTORY, Mode::empty())?)
}

impl Scan<'_> {
    /// What is unchanged is shared with `last`.
    pub fn run(&self, last: Option<&Node>) -> io::Result<Node> {
        let (ignoring, rules) = Ignoring::new(self.memo, self.project);
        let walk = Walk {
            scan: self,
            ignoring,
            now: i64::try_from(jiff::Timestamp::now().as_nanosecond()).unwrap_or(0),
            room: self.project.max_bytes.saturating_sub(last.map_or(0, Node::kept_bytes)).into(),
            entries: 0.into(),
        };
        let folder = open_root(&self.project.root)?;
        let stat = rustix::fs::fstat(&folder)?;
        let here = Here { folder: &folder, path: &self.project.root, stat: &stat, rules: &rules, depth: 0 };
        match (walk.listing(&here, last.and_then(Node::folder))?, last) {
            (Seen::New(node), _) => Ok(node),
            (_, last) => last.cloned().ok_or_else(|| io::ErrorKind::NotFound.into()),
        }
    }
}

fn names(folder: &OwnedFd) -> io::Result<Vec<OsString>> {
    let entries = Dir::read_from(folder)?.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).into()));
    let mut names = entries.take(MAX_ENTRIES + 3).collect::<io::Result<Vec<OsString>>>()?;
    names.retain(|name| name != "." && name != ".." && name != DRAFT_NAME);
    names.sort_unstable();
    Ok(names)
}

fn settle(leaf: Leaf, last: Option<&Node>) -> Seen {
    if last.and_then(Node::leaf) == Some(&leaf) { Seen::Same } else { Seen::New(Node::Leaf(leaf)) }
}

fn left_out(gap: Gap, last: Option<&Node>) -> Seen {
    settle(Leaf { state: State::Unkept(gap), stamp: None, is_settled: true }, last)
}

impl Walk<'_> {
    fn listing(&self, here: &Here, last: Option<&Arc<Folder>>) -> io::Result<Seen> {
        let (stamp, fresh) = (Stamp::of(here.stat), &mut Vec::new());
        let unchanged = last.filter(|last| last.stamp == Some(stamp));
        let entries: Vec<(&OsStr, Option<&Node>)> = match unchanged {
            Some(last) => last.entries.iter().map(|(name, node)| (&**name, Some(node))).collect(),
            None => {
                *fresh = names(here.folder)?;
                fresh.iter().map(|name| (&**name, last.and_then(|last| last.get(name)))).collect()
            }
        };
        let so_far = self.entries.fetch_add(entries.len(), Relaxed) + entries.len();
        if so_far > MAX_ENTRIES {
            return Err(io::Error::new(TOO_MANY_FILES, format!("it has over {MAX_ENTRIES} files")));
        }
        let has = |name: &str| entries.binary_search_by(|(known, _)| known.cmp(&OsStr::new(name))).is_ok();
        let mut rules = Cow::Borrowed(here.rules);
        if here.depth > 0 && CACHE_MARKS.into_iter().any(has) && !self.stays(last.is_some()) {
            if !self.ignoring.is_tracked(here.path, true) {
                return Ok(left_out(Gap::Ignored, None));
            }
            rules.to_mut().is_within_ignored = true;
        }
        if has(".gitignore") {
            self.ignoring.enter(rules.to_mut(), here.path);
        }
        let within = Here { rules: &rules, ..*here };
        let look = |(name, last): &(&OsStr, Option<&Node>)| self.entry(&within, name, *last);
        let has_folders = || entries.iter().any(|(_, last)| last.is_none_or(|node| node.folder().is_some()));
        let seen: io::Result<Vec<_>> = match so_far >= PARALLEL_FROM && (entries.len() > PARALLEL_FROM || has_folders())
        {
            true => entries.par_iter().map(look).collect(),
            false => entries.iter().map(look).collect(),
        };
        let seen = seen?;
        if unchanged.is_some() && seen.iter().all(|seen| matches!(seen, Seen::Same)) {
            return Ok(Seen::Same);
        }
        let entries = entries.into_iter().zip(seen).filter_map(|((name, last), seen)| match seen {
            Seen::Same => Some((name.into(), last?.clone())),
            Seen::Gone => None,
            Seen::New(node) => Some((name.into(), node)),
        });
        self.folder(mode_of(here.stat), Some(stamp).filter(|it| it.is_settled(self.now)), entries.collect())
    }

    fn folder(&self, mode: u32, stamp: Option<Stamp>, entries: Vec<(OsString, Node)>) -> io::Result<Seen> {
        let kept_bytes = entries.iter().map(|(_, node)| node.kept_bytes()).sum();
        let mut folder = Folder { digest: Digest::default(), mode, stamp, entries, kept_bytes };
        if self.scan.purpose != Purpose::Survey {
            folder.digest = self.scan.objects.put_folder(&folder)?;
        }
        Ok(Seen::New(Node::Folder(Arc::new(folder))))
    }

    fn stays(&self, was_covered: bool) -> bool {
        was_covered && self.scan.purpose == Purpose::Aftermath
    }

    fn entry(&self, here: &Here, name: &OsStr, last: Option<&Node>) -> io::Result<Seen> {
        let stat = match rustix::fs::statat(here.folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat,
            Err(Errno::NOENT) => return Ok(Seen::Gone),
            // Its folder cannot be searched, so nothing in it can have been changed since that was so.
            Err(_) => return Ok(if last.is_some() { Seen::Same } else { left_out(Gap::Unreadable, None) }),
        };
        let stamp = Stamp::of(&stat);
        let is_known = |leaf: &Leaf| leaf.is_settled && leaf.stamp == Some(stamp) && leaf.state.gap().is_none();
        if last.and_then(Node::leaf).is_some_and(is_known) {
            return Ok(Seen::Same);
        }
        let path = here.path.join(name);
        let state = match FileType::from_raw_mode(stat.st_mode) {
            _ if name == ".git" => return Ok(left_out(Gap::Git, last)),
            _ if self.scan.project.hidden.contains(&path) => return Ok(left_out(Gap::Hidden, last)),
            FileType::Directory => return self.enter(here, &path, &stat, last),
            FileType::RegularFile => self.file(here, &path, &stat, last)?,
            FileType::Symlink => match rustix::fs::readlinkat(here.folder, name, Vec::new()) {
                Ok(target) => State::Link(OsString::from_vec(target.into_bytes())),
                Err(_) => return Ok(Seen::Gone),
            },
            _ => State::Unkept(Gap::Special),
        };
        Ok(match state.gap() {
            Some(gap) if !gap.is_surprising() => left_out(gap, last),
            _ => settle(Leaf { state, stamp: Some(stamp), is_settled: stamp.is_settled(self.now) }, last),
        })
    }

    fn enter(&self, above: &Here, path: &Path, stat: &Stat, last: Option<&Node>) -> io::Result<Seen> {
        let (known, mut rules) = (last.and_then(Node::folder), Cow::Borrowed(above.rules));
        if stat.st_dev != above.stat.st_dev {
            return Ok(left_out(Gap::OtherDisk, last));
        }
        if above.depth >= MAX_DEPTH {
            return Ok(left_out(Gap::TooDeep, last));
        }
        if rules.ignore_folder(path) {
            if !self.stays(known.is_some()) && !self.ignoring.is_tracked(path, true) {
                return Ok(left_out(Gap::Ignored, last));
            }
            rules.to_mut().is_within_ignored = true;
        }
        let name = path.file_name().unwrap_or_default();
        let opened = rustix::fs::openat(above.folder, name, NO_LINK | OFlags::DIRECTORY, Mode::empty());
        match (opened.and_then(|folder| rustix::fs::statat(&folder, ".", AtFlags::empty()).map(|_| folder)), known) {
            (Ok(folder), _) => {
                let here = Here { folder: &folder, path, stat, rules: &rules, depth: above.depth + 1 };
                Ok(match self.listing(&here, known)? {
                    Seen::New(Node::Leaf(leaf)) => settle(leaf, last),
                    seen => seen,
                })
            }
            (Err(Errno::NOENT), _) => Ok(Seen::Gone),
            // It has been closed, as by `chmod 000`, with what was in it.
            (Err(Errno::ACCESS), Some(known)) => self.folder(mode_of(stat), None, known.entries.clone()),
            (Err(error @ (Errno::MFILE | Errno::NFILE)), _) => Err(error.into()),
            (Err(_), _) => Ok(left_out(Gap::Unreadable, last)),
        }
    }

    fn file(&self, here: &Here, path: &Path, stat: &Stat, last: Option<&Node>) -> io::Result<State> {
        let (Stamp { inode, size, modified, .. }, mode) = (Stamp::of(stat), mode_of(stat));
        let kept = last.and_then(Node::leaf).and_then(|leaf| leaf.state.content().zip(leaf.stamp));
        if !self.stays(kept.is_some()) && self.ignoring.leaves_out_file(here.rules, path, size) {
            return Ok(State::Unkept(Gap::Ignored));
        }
        if size > self.scan.project.max_file_bytes {
            return Ok(State::Unkept(Gap::TooLarge));
        }
        let given_back = last.map_or(0, Node::kept_bytes);
        if self.room.fetch_update(Relaxed, Relaxed, |room| room.saturating_add(given_back).checked_sub(size)).is_err() {
            return Ok(State::Unkept(Gap::NoRoom));
        }
        if self.scan.purpose == Purpose::Survey {
            return Ok(State::File { mode, content: Digest::default() });
        }
        self.scan.watcher.reading(size)?;
        let opened = rustix::fs::openat(here.folder, path.file_name().unwrap_or_default(), NO_LINK, Mode::empty());
        Ok(match (opened.map(File::from), kept) {
            (Ok(file), _) if file.metadata()?.is_file() => {
                State::File { mode, content: self.scan.objects.put(file, size)? }
            }
            // Only its mode has changed, to one that keeps its owner out.
            (_, Some((content, was))) if (was.inode, was.size, was.modified) == (inode, size, modified) => {
                State::File { mode, content }
            }
            _ => State::Unkept(Gap::Unreadable),
        })
    }
}
