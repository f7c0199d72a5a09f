//! `wisp-launcher`: starts the shell, waits for it, and stops whatever it leaves behind.

mod family;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use family::Family;
use rustix::process::Signal;

use crate::Network;
use crate::launch::{self, Job, Order, PRIVATE_PROXY_PORT, Report};

/// How long a process has to end by itself after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// Sockets that the command was kept from, as they are found.
pub(crate) type RefusedSockets = Arc<Mutex<Vec<PathBuf>>>;

pub fn run() -> io::Result<()> {
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Fails at once if standard input is not a socket.
    control.local_addr()?;
    let mut orders = BufReader::new(control.try_clone()?);
    let mut line = Vec::new();
    orders.read_until(b'\n', &mut line)?;
    let order: Order = serde_json::from_slice(&line)?;

    let refused = RefusedSockets::default();
    let report = match start(order, &control, &refused) {
        Ok(shell) => {
            let family = Family::of(&shell);
            std::thread::spawn(move || obey(orders, family));
            let status = family.wait_for_shell()?;
            let leftovers = family.stop_leftovers();
            Report::Ended {
                status,
                leftovers,
                refused_sockets: refused.lock().map(|found| found.clone()).unwrap_or_default(),
            }
        }
        Err(error) => Report::NotStarted(error.to_string()),
    };
    let mut line = serde_json::to_vec(&report)?;
    line.push(b'\n');
    (&control).write_all(&line)
}

fn start(order: Order, control: &UnixStream, refused: &RefusedSockets) -> io::Result<Child> {
    let Order { job: Job { line, directory, environment, umask, has_input }, prefix, restriction } = order;
    let mut input = Stdio::null();
    if has_input {
        let (ours, daemons) = io::pipe()?;
        launch::send_descriptor(control, daemons)?;
        input = ours.into();
    }
    family::adopt_orphans()?;
    rustix::process::umask(rustix::fs::Mode::from_bits_truncate(umask as _));
    std::env::set_current_dir(&directory)
        .map_err(|error| io::Error::other(format!("cannot enter {}: {error}", directory.display())))?;
    if restriction.as_ref().is_some_and(|restriction| restriction.profile.network == Network::Proxy) {
        launch::send_descriptor(control, TcpListener::bind((Ipv4Addr::LOCALHOST, PRIVATE_PROXY_PORT))?)?;
    }
    // `--`, so that a line that starts with a dash is not taken for the shell's own options.
    let mut words = prefix.into_iter().chain(["/bin/sh".into(), "-c".into(), "--".into(), line]);
    let mut shell = Command::new(words.next().unwrap_or_default());
    shell.args(words).env_clear().envs(environment).stdin(input).process_group(0);
    match restriction {
        None => shell.spawn(),
        #[cfg(target_os = "linux")]
        Some(restriction) => crate::linux::spawn_restricted(shell, restriction, Arc::clone(refused)),
        #[cfg(not(target_os = "linux"))]
        Some(_) => {
            _ = refused;
            Err(io::Error::other("this backend exists only on Linux"))
        }
    }
}

/// Waits for the daemon to ask for a stop, or to go away.
fn obey(mut orders: BufReader<UnixStream>, family: Family) {
    let mut byte = [0];
    if matches!(orders.read(&mut byte), Ok(1)) {
        family.signal(Signal::TERM);
        _ = orders.get_ref().set_read_timeout(Some(GRACE));
        _ = orders.read(&mut byte);
    }
    family.signal(Signal::KILL);
}
