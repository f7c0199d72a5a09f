//! Decides a command's `connect` and `kill` calls on kernels whose Landlock cannot.
//!
//! A command could change an address after it was checked, so the broker never lets a `connect` carry on: it takes a
//! copy of the socket and makes the call itself.
#![expect(unsafe_code, reason = "seccomp's notification ioctls have no safe wrapper")]

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

use super::filesystem::LOOKUP_SOCKETS;
use crate::launcher::RefusedSockets;
use crate::{Access, Profile, processes};

/// File times come from a clock that can be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const MAX_REPORTED: usize = 8;

pub struct Broker {
    profile: Profile,
    started: SystemTime,
    refused: RefusedSockets,
}

/// Some containers forbid taking another process's descriptor.
pub fn is_possible() -> bool {
    pidfd_open(getpid(), PidfdFlags::empty()).and_then(|own| pidfd_getfd(own, 0, PidfdGetfdFlags::empty())).is_ok()
}

fn is_ours(pid: i32) -> bool {
    processes::descends_from(pid, getpid().as_raw_nonzero().get())
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)
}

impl Broker {
    pub fn new(profile: Profile, refused: RefusedSockets) -> Self {
        Self { profile, started: SystemTime::now() - CLOCK_TICK, refused }
    }

    pub fn serve(self, requests: OwnedFd) {
        let shared = Arc::new((self, requests));
        while let Some(call) = receive(&shared.1) {
            if i64::from(call.data.nr) != libc::SYS_connect {
                let carry_on = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
                respond(&shared.1, call.id, may_signal(call.data.args[0] as i32).map(|()| carry_on));
                continue;
            }
            // A `connect` can block for minutes.
            let theirs = Arc::clone(&shared);
            let connect = move || respond(&theirs.1, call.id, theirs.0.connect(&call).map(|()| 0));
            if std::thread::Builder::new().spawn(connect).is_err() {
                respond(&shared.1, call.id, Err(Errno::AGAIN));
            }
        }
    }

    fn connect(&self, call: &libc::seccomp_notif) -> Result<(), Errno> {
        let [descriptor, address_at, length, ..] = call.data.args;
        let mut storage = [0; size_of::<libc::sockaddr_storage>()];
        let address = storage.get_mut(..length as u32 as usize).ok_or(Errno::INVAL)?;
        File::open(format!("/proc/{}/mem", call.pid))
            .and_then(|memory| memory.read_exact_at(address, address_at))
            .map_err(errno)?;
        let status = fs::read(format!("/proc/{}/status", call.pid)).map_err(errno)?;
        let leader =
            String::from_utf8_lossy(&status).lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
        let process = pidfd_open(leader.and_then(Pid::from_raw).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        let socket = pidfd_getfd(process, descriptor as i32, PidfdGetfdFlags::empty())?;
        if sockopt::socket_domain(&socket)? == AddressFamily::UNIX {
            let name = address.get(2..).unwrap_or_default().split(|&byte| byte == 0).next().unwrap_or_default();
            return self.connect_by_path(
                &socket,
                &PathBuf::from(format!("/proc/{}/cwd", call.pid)),
                Path::new(OsStr::from_bytes(name)),
            );
        }
        // SAFETY: the address is a buffer of the length that is passed.
        let result =
            unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t) };
        if result == 0 { Ok(()) } else { Err(errno(std::io::Error::last_os_error())) }
    }

    fn connect_by_path(&self, socket: &OwnedFd, directory: &Path, name: &Path) -> Result<(), Errno> {
        if name.as_os_str().is_empty() {
            // An abstract address has no file by which to tell whose it is.
            return Err(Errno::ACCESS);
        }
        // Held open, so that what is checked is what is connected to.
        let file = File::from(rustix::fs::open(directory.join(name), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?);
        let held = format!("/proc/self/fd/{}", file.as_raw_fd());
        let path = fs::read_link(&held).map_err(errno)?;
        let mut allowed = self.profile.sockets.iter().map(PathBuf::as_path).chain(LOOKUP_SOCKETS.map(Path::new));
        let is_allowed =
            allowed.any(|allowed| path.starts_with(allowed)) && self.profile.access(&path) != Access::Hidden;
        let born = file.metadata().and_then(|file| file.created().or_else(|_| file.modified())).map_err(errno)?;
        let could_be_ours = born >= self.started && self.profile.access(&path) == Access::Writable;
        if is_allowed || could_be_ours {
            rustix::net::connect(socket, &SocketAddrUnix::new(held)?)?;
            if is_allowed || listener_of(socket).is_some_and(is_ours) {
                return Ok(());
            }
            _ = rustix::net::shutdown(socket, Shutdown::Both);
        }
        if let Some(mut refused) =
            self.refused.lock().ok().filter(|refused| refused.len() < MAX_REPORTED && !refused.contains(&path))
        {
            refused.push(path);
        }
        Err(Errno::ACCESS)
    }
}

/// The listening process, which is 0 when it is outside this pid namespace.
fn listener_of(socket: &OwnedFd) -> Option<i32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the buffer has the length that is passed.
    let result = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &raw mut length,
        )
    };
    (result == 0).then_some(peer.pid)
}

/// `target` is as `kill` takes it: a process, its own group, a negated group, or -1 for everything.
fn may_signal(target: i32) -> Result<(), Errno> {
    let in_group = |pid: &i32| processes::group(*pid).is_some_and(|group| Some(group) == target.checked_neg());
    let targets = match target {
        // Every group that a command can join holds only its own processes.
        0 => return Ok(()),
        -1 => return Err(Errno::PERM),
        ..-1 => processes::all().into_iter().filter(in_group).collect(),
        pid => Vec::from_iter(processes::parent(pid).map(|_| pid)),
    };
    match targets.iter().all(|&pid| is_ours(pid)) {
        _ if targets.is_empty() => Err(Errno::SRCH),
        true => Ok(()),
        false => Err(Errno::PERM),
    }
}

fn receive(requests: &OwnedFd) -> Option<libc::seccomp_notif> {
    loop {
        let mut ready = [rustix::event::PollFd::new(requests, rustix::event::PollFlags::IN)];
        if rustix::event::poll(&mut ready, None).is_ok() && !ready[0].revents().contains(rustix::event::PollFlags::IN) {
            return None;
        }
        // SAFETY: the struct is all integers, and the kernel wants it zeroed.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills a struct of this type. It fails if the caller has died since.
        if unsafe { libc::ioctl(requests.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } == 0 {
            return Some(call);
        }
    }
}

/// `outcome` is the response's flags, or the error that the call fails with.
fn respond(requests: &OwnedFd, id: u64, outcome: Result<u32, Errno>) {
    let error = outcome.err().map_or(0, |error| -error.raw_os_error());
    let response = libc::seccomp_notif_resp { id, val: 0, error, flags: outcome.unwrap_or(0) };
    // SAFETY: this request reads a struct of this type. It fails only if the caller has died.
    unsafe { libc::ioctl(requests.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const response) };
}
