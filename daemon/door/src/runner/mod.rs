//! Runs a permitted command under the launcher, and watches it to its end.

mod attached;
mod capture;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

pub use attached::Attached;
pub use capture::Capture;
use tokio::io::{AsyncRead, AsyncReadExt, Interest};
use tokio::net::UnixStream;
use tokio::process::Child;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use wisp_sandbox::launch::{self, Launch, Report, TERMINATE};
use wisp_types::Stream;
use wisp_types::event::Origin;

use crate::permit::Permit;
use crate::{Command, Step};

const CHUNK_BYTES: usize = 64 << 10;
/// More than the pipes can have held when the launcher went.
const MAX_LATE_READS: usize = 64;

/// A launcher that is setting up its sandbox while the decision is being recorded. It does not know the line, which
/// only a permit's holder tells it, and it ends when this is dropped.
pub struct Standby {
    child: Child,
    control: UnixStream,
    order: Vec<u8>,
}

impl Standby {
    pub fn start(Launch { command, control, order }: Launch) -> io::Result<Self> {
        control.set_nonblocking(true)?;
        Ok(Self {
            child: tokio::process::Command::from(command).spawn()?,
            control: UnixStream::from_std(control)?,
            order,
        })
    }

    pub fn pid(&self) -> Option<i32> {
        self.child.id().map(u32::cast_signed)
    }
}

pub struct Ended {
    pub status: i32,
    pub timed_out: bool,
    pub leftovers: usize,
    pub refused_sockets: Vec<PathBuf>,
}

/// `egress` serves the proxy for as long as the command runs, on a socket that the launcher may send.
pub async fn run<Egress: Future<Output = ()>>(
    permit: Permit<Standby>,
    step: Step<'_>,
    command: &Command,
    capture: &mut Capture<'_>,
    egress: impl FnOnce(oneshot::Receiver<OwnedFd>) -> Egress,
) -> Result<Ended, String> {
    let Standby { mut child, control, order } = permit.redeem();
    let (mut stdout, mut stderr) = (Pipe::new(child.stdout.take()), Pipe::new(child.stderr.take()));
    let (listener_sender, listener) = oneshot::channel();
    let over = CancellationToken::new();
    let mut timed_out = false;

    let supervising = async {
        let stopping = async {
            // If the launcher has failed already, its standard error says why.
            _ = send(&control, &order).await;
            tokio::select! {
                () = step.stop.asked.cancelled() => {}
                () = tokio::time::sleep(command.time_limit.unwrap_or(Duration::MAX)) => timed_out = true,
            }
            _ = send(&control, &[TERMINATE]).await;
            step.stop.insisted.cancelled().await;
            _ = send(&control, &[TERMINATE]).await;
        };
        let others = async { tokio::join!(stopping, egress(listener), std::future::pending::<()>()) };
        let report = tokio::select! {
            report = receive_report(&control, listener_sender) => report,
            _ = others => None,
        };
        over.cancel();
        report
    };
    let pumping = async {
        let mut take = async |stream, bytes: &[u8]| {
            capture.add(stream, bytes);
            if command.origin != Origin::Model && !bytes.is_empty() {
                step.recorder.stream(stream, bytes).await;
            }
        };
        loop {
            let (stream, bytes) = tokio::select! {
                bytes = stdout.read(), if stdout.is_open() => (Stream::Stdout, bytes),
                bytes = stderr.read(), if stderr.is_open() => (Stream::Stderr, bytes),
                () = over.cancelled() => break,
            };
            take(stream, bytes).await;
        }
        // All that was printed is in the pipes by now. Their end would come only once the namespaces are torn down.
        for _ in 0..MAX_LATE_READS {
            take(Stream::Stdout, stdout.read_now()).await;
            take(Stream::Stderr, stderr.read_now()).await;
            if !stdout.is_open() && !stderr.is_open() {
                break;
            }
        }
    };
    // The child is not waited for: the launcher reports once every process has gone, and tokio reaps it.
    match tokio::join!(supervising, pumping).0 {
        Some(Report::Ended { status, leftovers, refused_sockets }) => {
            Ok(Ended { status, timed_out, leftovers, refused_sockets })
        }
        Some(Report::NotStarted(why)) => Err(format!("the command could not be started: {why}\n")),
        None => Err("the command's launcher ended without saying how the command did\n".into()),
    }
}

struct Pipe<Reader> {
    reader: Option<Reader>,
    buffer: Vec<u8>,
}

impl<Reader: AsyncRead + AsFd + Unpin> Pipe<Reader> {
    fn new(reader: Option<Reader>) -> Self {
        Self { reader, buffer: Vec::with_capacity(CHUNK_BYTES) }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    /// What is in the pipe already. Finding nothing there ends it.
    fn read_now(&mut self) -> &[u8] {
        self.buffer.clear();
        let read = self
            .reader
            .as_ref()
            .map(|reader| rustix::io::read(reader, rustix::buffer::spare_capacity(&mut self.buffer)));
        if !matches!(read, Some(Ok(1..))) {
            self.reader = None;
        }
        &self.buffer
    }

    /// Empty at the end.
    async fn read(&mut self) -> &[u8] {
        self.buffer.clear();
        if let Some(reader) = &mut self.reader
            && !matches!(reader.read_buf(&mut self.buffer).await, Ok(1..))
        {
            self.reader = None;
        }
        &self.buffer
    }
}

async fn send(control: &UnixStream, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let written = control.async_io(Interest::WRITABLE, || Ok(rustix::io::write(control, bytes)?)).await?;
        bytes = &bytes[written..];
    }
    Ok(())
}

async fn receive_report(control: &UnixStream, listener: oneshot::Sender<OwnedFd>) -> Option<Report> {
    let (mut line, mut buffer, mut listener) = (Vec::new(), [0; 1024], Some(listener));
    while !line.ends_with(b"\n") {
        let (length, descriptor) =
            control.async_io(Interest::READABLE, || launch::receive(control, &mut buffer)).await.ok()?;
        if length == 0 {
            return None;
        }
        line.extend_from_slice(&buffer[..length]);
        if let Some((descriptor, listener)) = descriptor.and_then(|descriptor| Some((descriptor, listener.take()?))) {
            _ = listener.send(descriptor);
        }
    }
    serde_json::from_slice(&line).ok()
}
