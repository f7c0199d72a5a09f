//! Who is at the other end of a connection, as the daemon itself finds it. Nothing that a peer says counts.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::UnixStream;
use tonic::transport::server::Connected;
use wisp_agent::Lineage;
use wisp_door::Door;
use wisp_sandbox::processes;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    /// Another user, or a process that had gone before it could be looked at.
    Stranger,
    /// It descends from a command, a hook or a server that the daemon started.
    Command,
    /// A script, or another agent.
    Program,
    /// It has a terminal.
    Person,
}

impl Peer {
    /// As the request's connection found it.
    pub fn behind(extensions: &http::Extensions) -> (Self, Lineage) {
        extensions.get().cloned().unwrap_or((Self::Stranger, Lineage::default()))
    }

    fn of(stream: &UnixStream, door: &Door) -> (Self, Lineage) {
        let Some(credentials) =
            stream.peer_cred().ok().filter(|peer| peer.uid() == rustix::process::geteuid().as_raw())
        else {
            return (Self::Stranger, Lineage::default());
        };
        // A peer outside this pid namespace has no pid here, and cannot be one of the daemon's descendants.
        let Some(pid) = credentials.pid().filter(|pid| *pid > 0) else { return (Self::Program, Lineage::default()) };
        let pin = Pinned::new(stream, pid);
        let lineage = Lineage([pid].into_iter().chain(processes::ancestors(pid)).collect());
        let found = match processes::parent(pid) {
            None => Self::Stranger,
            // Never a person, whatever terminal it makes itself.
            Some(_) if door.exempts(&lineage.0) => Self::Program,
            Some(_) if lineage.0.contains(&std::process::id().cast_signed()) => Self::Command,
            Some(_) if processes::has_terminal(pid) && !processes::is_sandboxed(pid) => Self::Person,
            Some(_) => Self::Program,
        };
        // If it has ended, its id may since have been given to the process that was looked at.
        (if pin.has_ended() { Self::Stranger } else { found }, lineage)
    }
}

/// The peer's process, by a descriptor that no other can take over.
#[cfg(target_os = "linux")]
struct Pinned(Result<std::os::fd::OwnedFd, rustix::io::Errno>);

#[cfg(target_os = "linux")]
impl Pinned {
    #[expect(unsafe_code, reason = "SO_PEERPIDFD has no safe wrapper")]
    fn new(stream: &UnixStream, pid: i32) -> Self {
        use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

        use rustix::io::Errno;
        use rustix::process::{Pid, PidfdFlags, pidfd_open};

        const SO_PEERPIDFD: i32 = 77;
        let (mut descriptor, mut length) = (-1_i32, size_of::<i32>() as libc::socklen_t);
        // SAFETY: the buffer has the length that is passed.
        if unsafe {
            libc::getsockopt(
                stream.as_raw_fd(),
                libc::SOL_SOCKET,
                SO_PEERPIDFD,
                (&raw mut descriptor).cast(),
                &raw mut length,
            )
        } == 0
        {
            // SAFETY: the kernel has just made this descriptor for us.
            return Self(Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }));
        }
        // Before Linux 6.5 the process can only be pinned by its id, a moment late.
        let is_unsupported = io::Error::last_os_error().raw_os_error() == Some(libc::ENOPROTOOPT);
        Self(
            Pid::from_raw(pid)
                .filter(|_| is_unsupported)
                .ok_or(Errno::SRCH)
                .and_then(|pid| pidfd_open(pid, PidfdFlags::empty())),
        )
    }

    fn has_ended(&self) -> bool {
        use rustix::event::{PollFd, PollFlags, Timespec, poll};
        match &self.0 {
            Ok(process) => poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&Timespec::default())) != Ok(0),
            Err(error) => *error == rustix::io::Errno::SRCH,
        }
    }
}

#[cfg(not(target_os = "linux"))]
struct Pinned(i32);

#[cfg(not(target_os = "linux"))]
impl Pinned {
    fn new(_: &UnixStream, pid: i32) -> Self {
        Self(pid)
    }

    fn has_ended(&self) -> bool {
        processes::parent(self.0).is_none()
    }
}

/// A stream that tells each of its requests who the peer is.
pub struct Connection {
    stream: UnixStream,
    peer: (Peer, Lineage),
}

impl Connection {
    pub fn new(stream: UnixStream, door: &Door) -> Self {
        Self { peer: Peer::of(&stream, door), stream }
    }
}

impl Connected for Connection {
    type ConnectInfo = (Peer, Lineage);

    fn connect_info(&self) -> Self::ConnectInfo {
        self.peer.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
