//! What the daemon and the launcher say to each other, over a socket that is the launcher's standard input.
//!
//! The daemon sends one [`Order`] as a line of JSON, then perhaps [`TERMINATE`]. If it hangs up, everything is killed.
//! The launcher sends the job's input pipe and the proxy's listening socket, if the job has them, then one [`Report`].

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::Profile;

/// Asks for SIGTERM, and SIGKILL two seconds later. Sent again, it kills at once.
pub const TERMINATE: u8 = b't';

/// Where the proxy listens in a command's own network namespace.
pub const PRIVATE_PROXY_PORT: u16 = 61080;

/// A shell line and the caller's context for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub line: String,
    pub directory: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub umask: u32,
    /// Its standard input is a pipe from the daemon, and not empty.
    #[serde(default)]
    pub has_input: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    /// What to run the shell under, such as `sandbox-exec` and its arguments.
    pub prefix: Vec<String>,
    pub restriction: Option<Restriction>,
}

/// What the launcher enforces itself, on Linux.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Restriction {
    pub profile: Profile,
    /// 0 when the kernel has no Landlock.
    pub landlock_abi: u8,
    /// bubblewrap has already given it mounts and namespaces of its own.
    pub contained: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    Ended {
        /// A signal is negated.
        status: i32,
        /// How many processes were still running when the shell ended, and were stopped.
        leftovers: usize,
        /// Sockets outside the sandbox that it was kept from, where the launcher itself did that.
        refused_sockets: Vec<PathBuf>,
    },
    NotStarted(String),
}

/// A launcher that is ready to be spawned, with pipes for its output.
pub struct Launch {
    pub command: Command,
    pub control: UnixStream,
    /// To be written to `control` once it has been spawned.
    pub order: Vec<u8>,
}

impl Launch {
    pub(crate) fn new(mut command: Command, order: &Order) -> io::Result<Self> {
        let (control, theirs) = UnixStream::pair()?;
        command.env_clear().current_dir("/").stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut order = serde_json::to_vec(order)?;
        order.push(b'\n');
        Ok(Self { command, control, order })
    }

    /// No sandbox: the launcher only watches over the processes.
    pub fn unconfined(launcher: &Path, job: Job) -> io::Result<Self> {
        Self::new(Command::new(launcher), &Order { job, prefix: Vec::new(), restriction: None })
    }

    /// Runs a job that prints little, and waits for it. Gives its standard error too.
    pub fn run(self) -> io::Result<(Option<Report>, String)> {
        let Self { mut command, mut control, order } = self;
        let child = command.spawn()?;
        drop(command);
        // If it has already failed, its own message says more than a broken pipe would.
        _ = control.write_all(&order);
        let report = serde_json::Deserializer::from_reader(&control).into_iter().next().and_then(Result::ok);
        Ok((report, String::from_utf8_lossy(&child.wait_with_output()?.stderr).trim().to_owned()))
    }
}

/// Sends a descriptor with a blank, which a JSON reader skips.
pub(crate) fn send_descriptor(control: impl AsFd, descriptor: impl AsFd) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    let descriptors = [descriptor.as_fd()];
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(control, &[IoSlice::new(b" ")], &mut ancillary, SendFlags::empty())?;
    Ok(())
}

/// Reads from the launcher, taking any descriptor that comes with the bytes.
pub fn receive(control: impl AsFd, buffer: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let received = rustix::net::recvmsg(control, &mut [IoSliceMut::new(buffer)], &mut ancillary, flags)?;
    let descriptor = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    #[cfg(not(target_os = "linux"))]
    descriptor.iter().try_for_each(|it| rustix::io::fcntl_setfd(it, rustix::io::FdFlags::CLOEXEC))?;
    Ok((received.bytes, descriptor))
}
