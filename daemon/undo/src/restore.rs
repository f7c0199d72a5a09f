//! Carrying out a plan. Each path is reached without following a link, and each file is replaced in one step, so at any
//! moment every file is whole, as the turn left it or as it found it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::objects::Objects;
use crate::plan::{Step, is_folder};
use crate::scan::{NO_LINK, mode_of, open_root};
use crate::tree::{Stamp, State};

/// Always the same, so that the next try replaces one that a crash left.
pub const DRAFT_NAME: &str = ".wisp-undo-draft";
const OWNER: u32 = 0o700;

fn mode(bits: u32) -> Mode {
    Mode::from_bits_truncate(bits as _)
}

struct Restorer<'a> {
    root: OwnedFd,
    objects: &'a Objects,
    /// What each folder's mode is to be in the end. Until then its owner can do anything in it.
    modes: BTreeMap<PathBuf, u32>,
}

/// Gives the steps that failed, by their place, each with why.
pub fn restore(root: &Path, steps: &[Step], objects: &Objects) -> io::Result<BTreeMap<usize, io::Error>> {
    let (mut restorer, mut failed) =
        (Restorer { root: open_root(root)?, objects, modes: BTreeMap::new() }, BTreeMap::new());
    let is_in_the_way =
        |step: &Step| step.from.is_some() && is_folder(step.from.as_ref()) != is_folder(step.to.as_ref());
    // What is missing comes back before anything is removed, so that a file that was moved is always somewhere.
    let mut later = Vec::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.to.is_some()) {
        if is_in_the_way(step) || later.last().is_some_and(|(_, top)| step.path.starts_with(top)) {
            let top = later.last().map(|(_, top)| *top).filter(|top| step.path.starts_with(top));
            later.push((index, top.unwrap_or(step.path.as_path())));
        } else if let Err(error) = restorer.place(step, step.stamp) {
            failed.insert(index, error);
        }
    }
    for (index, step) in steps.iter().enumerate().rev().filter(|(_, step)| step.to.is_none() || is_in_the_way(step)) {
        failed.extend(restorer.remove(step).err().map(|error| (index, error)));
    }
    for (index, _) in later {
        if !failed.contains_key(&index) {
            failed.extend(restorer.place(&steps[index], None).err().map(|error| (index, error)));
        }
    }
    while let Some((path, bits)) = restorer.modes.pop_last() {
        let set = restorer.reach(&path).and_then(|folder| Ok(fs::fchmod(folder, mode(bits))?));
        restorer.modes.remove(&path);
        failed.extend(steps.binary_search_by(|step| step.path.cmp(&path)).ok().zip(set.err()));
    }
    Ok(failed)
}

/// Whether it is still what the plan found there.
fn check(folder: impl AsFd, name: &OsStr, planned: Option<Stamp>) -> io::Result<()> {
    // Removing another link to it changes its other time.
    let essence = |stamp: Stamp| (stamp.inode, stamp.size, stamp.modified);
    let found = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(|stat| Stamp::of(&stat));
    if found.map(essence) == planned.map(essence) { Ok(()) } else { Err(io::Error::other("it has just changed")) }
}

impl Restorer<'_> {
    /// A folder of the project, opened up to its owner as is each one on the way.
    fn reach(&mut self, path: &Path) -> io::Result<OwnedFd> {
        let (mut folder, mut reached) = (self.root.try_clone()?, PathBuf::new());
        for name in [OsStr::new(".")].into_iter().chain(path) {
            reached.extend((name != ".").then_some(name));
            let open = |above| fs::openat(above, name, NO_LINK | OFlags::DIRECTORY, Mode::empty());
            let stat =
                if name == "." { fs::fstat(&folder) } else { fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW) };
            let bits = mode_of(&stat?);
            if bits & OWNER != OWNER {
                self.modes.entry(reached.clone()).or_insert(bits);
                match open(&folder) {
                    // A link would have failed in another way.
                    Err(Errno::ACCESS) => fs::chmodat(&folder, name, mode(bits | OWNER), AtFlags::empty()),
                    opened => fs::fchmod(opened?, mode(bits | OWNER)),
                }?;
            }
            folder = open(&folder)?;
        }
        Ok(folder)
    }

    fn parent<'p>(&mut self, path: &'p Path) -> io::Result<(OwnedFd, &'p OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        let folder = self.reach(parent)?;
        _ = fs::unlinkat(&folder, DRAFT_NAME, AtFlags::empty());
        Ok((folder, name))
    }

    fn remove(&mut self, step: &Step) -> io::Result<()> {
        let (folder, name) = self.parent(&step.path)?;
        if step.takes_folder_away() {
            _ = self.reach(&step.path).map(|within| fs::unlinkat(within, DRAFT_NAME, AtFlags::empty()));
            fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?;
            self.modes.remove(&step.path);
            return Ok(());
        }
        self.check_copy(step)?;
        check(&folder, name, step.stamp)?;
        Ok(fs::unlinkat(folder, name, AtFlags::empty())?)
    }

    /// Nothing is replaced or removed unless it could be brought back.
    fn check_copy(&self, step: &Step) -> io::Result<()> {
        step.from.as_ref().and_then(State::content).map_or(Ok(()), |content| self.objects.copy_out(content, io::sink()))
    }

    /// `there` is the stamp of what it replaces.
    fn place(&mut self, step: &Step, there: Option<Stamp>) -> io::Result<()> {
        if let Some(State::Folder { mode: bits }) = step.to {
            if !is_folder(step.from.as_ref()) {
                let (folder, name) = self.parent(&step.path)?;
                fs::mkdirat(folder, name, mode(OWNER))?;
            }
            self.modes.insert(step.path.clone(), bits);
            return Ok(());
        }
        let (folder, name) = self.parent(&step.path)?;
        let placing = || {
            match &step.to {
                Some(State::File { mode: bits, content }) => {
                    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                    let draft = File::from(fs::openat(&folder, DRAFT_NAME, flags, mode(0o600))?);
                    self.objects.copy_out(*content, &draft)?;
                    fs::fchmod(&draft, mode(*bits))?;
                }
                Some(State::Link(target)) => fs::symlinkat(target, &folder, DRAFT_NAME)?,
                _ => return Err(io::ErrorKind::InvalidInput.into()),
            }
            self.check_copy(step)?;
            check(&folder, name, there)?;
            Ok(fs::renameat(&folder, DRAFT_NAME, &folder, name)?)
        };
        placing().inspect_err(|_: &io::Error| _ = fs::unlinkat(&folder, DRAFT_NAME, AtFlags::empty()))
    }
}
