//! A profile as Landlock rules.
//!
//! A rule grants a whole tree and none can take away. So a folder with a protected path below it is granted child by
//! child, which leaves the folder itself closed to new files. The project is always granted whole.

use std::io;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope,
};

use crate::launch::Restriction;
use crate::{Access, Profile};

/// The newest ABI whose rights are known here.
const NEWEST: u8 = 9;

const DEVICES: [&str; 9] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// Services that answer name and user look-ups, without which ordinary programs fail.
pub const LOOKUP_SOCKETS: [&str; 4] =
    ["/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve", "/run/systemd/userdb", "/var/lib/sss/pipes/nss"];

/// 0 when the kernel has no Landlock.
#[expect(unsafe_code, reason = "the landlock crate does not give the number")]
pub fn landlock_abi() -> u8 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no attributes.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0, VERSION) };
    u8::try_from(abi).unwrap_or(0)
}

pub fn restrict(Restriction { profile, landlock_abi, contained }: &Restriction) -> io::Result<()> {
    if *landlock_abi == 0 || *contained && *landlock_abi < 2 {
        // ABI 1 forbids moving a file between folders, which no command could work with.
        return Ok(());
    }
    let abi = ABI::from(i32::from(*landlock_abi.min(&NEWEST)));
    let sockets = AccessFs::from_all(abi) & AccessFs::ResolveUnix;
    let reading = if *contained { BitFlags::EMPTY } else { BitFlags::from(AccessFs::ReadFile) };
    let writing = AccessFs::from_write(abi) & !sockets & !AccessFs::IoctlDev;

    let mut grants: Vec<(PathBuf, BitFlags<AccessFs>)> = Vec::new();
    if *contained {
        // The mounts have hidden what must be hidden, and /dev is its own.
        grants
            .extend(profile.writable_roots().into_iter().chain([Path::new("/dev")]).map(|root| (root.into(), writing)));
    } else {
        grants.extend(trees(profile, Path::new("/"), Access::ReadOnly).into_iter().map(|tree| (tree, reading)));
        let writable = profile.writable_roots().into_iter().flat_map(|root| trees(profile, root, Access::Writable));
        grants.extend(writable.chain(DEVICES.map(PathBuf::from)).map(|tree| (tree, writing | reading)));
    }
    let reachable = profile.sockets.iter().cloned().chain(LOOKUP_SOCKETS.map(PathBuf::from));
    grants.extend(reachable.filter(|_| !sockets.is_empty()).map(|socket| (socket, sockets)));

    let apply = || {
        let mut ruleset = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(writing | reading | sockets)?;
        if !Scope::from_all(abi).is_empty() {
            ruleset = ruleset.scope(Scope::from_all(abi))?;
        }
        let mut ruleset = ruleset.create()?;
        for (path, rights) in grants {
            // What has gone, or is not ours to open, needs no grant.
            let Ok(opened) = PathFd::new(&path) else { continue };
            let rights = if path.is_dir() { rights } else { rights & AccessFs::from_file(abi) };
            ruleset = ruleset.add_rule(PathBeneath::new(opened, rights))?;
        }
        ruleset.restrict_self()
    };
    apply().map(drop).map_err(io::Error::other)
}

/// The largest trees below `root` that have at least `wanted` throughout.
fn trees(profile: &Profile, root: &Path, wanted: Access) -> Vec<PathBuf> {
    let is_granted_whole = |path: &Path| profile.granted_whole().any(|whole| path.starts_with(whole));
    let excluded: Vec<_> = profile
        .rules()
        .filter(|&(path, access)| access < wanted && !is_granted_whole(path))
        .map(|(path, _)| path)
        .collect();
    let (mut pending, mut found) = (vec![root.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        if excluded.contains(&path.as_path()) {
            continue;
        }
        if !excluded.iter().any(|below| below.starts_with(&path)) {
            found.push(path);
            continue;
        }
        // A link is skipped: what it points to is granted where it really is, or not at all.
        let children = path.read_dir().into_iter().flatten().flatten();
        pending.extend(
            children.filter(|child| child.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|child| child.path()),
        );
    }
    found
}
