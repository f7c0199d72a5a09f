//! Landlock and seccomp. Inside bubblewrap they add what mounts cannot do; without it they are the whole sandbox.

mod broker;
mod filesystem;
mod seccomp;

use std::io;
use std::path::Path;
use std::process::{Child, Command};

pub use filesystem::landlock_abi;
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccomp::{Filter, UnixSockets};

use crate::launch::Restriction;
use crate::launcher::RefusedSockets;
use crate::{Access, Network, Profile};

/// The first Landlock ABI that keeps signals within the sandbox.
const SCOPES_SIGNALS: u8 = 6;
/// The first that tells a socket made within the sandbox from one made outside.
const RESOLVES_SOCKETS: u8 = 9;

pub fn spawn_restricted(mut shell: Command, restriction: Restriction, refused: RefusedSockets) -> io::Result<Child> {
    let Restriction { profile, landlock_abi, contained } = &restriction;
    let filter = Filter {
        no_internet: !contained && profile.network != Network::Open,
        unix_sockets: match *landlock_abi {
            RESOLVES_SOCKETS.. => UnixSockets::Unfiltered,
            _ if broker::is_possible() => UnixSockets::Brokered,
            _ => UnixSockets::Refused,
        },
        shares_processes: !contained,
        brokers_signals: !contained && *landlock_abi < SCOPES_SIGNALS,
    };
    let broker = broker::Broker::new(profile.clone(), refused);
    // Both restrictions bind only the calling thread and its children, so the rest of the launcher stays outside.
    let spawn = || {
        drop_privileges()?;
        filesystem::restrict(&restriction)?;
        let requests = filter.install()?;
        Ok::<_, io::Error>((shell.spawn()?, requests))
    };
    let (child, requests) = std::thread::scope(|scope| scope.spawn(spawn).join())
        .map_err(|_| io::Error::other("the launcher failed"))??;
    if let Some(requests) = requests {
        std::thread::spawn(move || broker.serve(requests));
    }
    Ok(child)
}

pub fn confine_worker(writable: &[&Path]) -> io::Result<()> {
    let mut profile = Profile::default();
    writable.iter().for_each(|folder| profile.set(folder, Access::Writable));
    rustix::thread::set_no_new_privs(true)?;
    filesystem::restrict(&Restriction { profile, landlock_abi: landlock_abi(), contained: false })?;
    Filter { no_internet: true, unix_sockets: UnixSockets::Refused, shares_processes: true, brokers_signals: false }
        .install()
        .map(drop)
}

/// With no new privileges allowed, not even root gets its capabilities back by starting a program.
fn drop_privileges() -> io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_no_new_privs(true)?;
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}
