//! A permitted program that the daemon talks to while it runs.

use std::io;
use std::os::fd::OwnedFd;

use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, ChildStdout};
use tokio::sync::oneshot;
use wisp_sandbox::launch::{self, Report, TERMINATE};

use super::{Standby, receive_report, send};
use crate::permit::Permit;

/// All of its processes are killed when this is dropped.
pub struct Attached {
    /// Held, so that its id stays its own.
    _launcher: Child,
    control: UnixStream,
}

impl Attached {
    pub async fn start(permit: Permit<Standby>) -> io::Result<(Self, ChildStdout, ChildStderr)> {
        let Standby { mut child, control, order } = permit.redeem();
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        // If the launcher has failed already, its standard error says why.
        _ = send(&control, &order).await;
        Ok((Self { _launcher: child, control }, stdout, stderr))
    }

    /// The next one that the launcher sends.
    pub async fn descriptor(&self) -> io::Result<OwnedFd> {
        let received = self.control.async_io(Interest::READABLE, || launch::receive(&self.control, &mut [0])).await;
        received?.1.ok_or_else(|| io::Error::other("its launcher failed"))
    }

    /// Waits until all of its processes have gone. A signal is negated.
    pub async fn status(&self) -> Result<i32, String> {
        match receive_report(&self.control, oneshot::channel().0).await {
            Some(Report::Ended { status, .. }) => Ok(status),
            Some(Report::NotStarted(why)) => Err(why),
            None => Err("its launcher ended without a word".into()),
        }
    }

    /// SIGTERM, and SIGKILL for what is left two seconds later.
    pub fn terminate(&self) {
        // The launcher has read its order, so there is room for this.
        _ = rustix::io::write(&self.control, &[TERMINATE]);
    }
}
