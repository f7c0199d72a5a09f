//! The shell and every process that descends from it.

use std::io;
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions};

use crate::processes;

/// `git commit` leaves a moment's housekeeping behind, which is better finished than stopped.
const SETTLING: Duration = Duration::from_millis(100);
const POLL: Duration = Duration::from_millis(2);
/// What the shell left running gets this long to tidy up. It is short because the call is otherwise over.
const LEFTOVER_GRACE: Duration = Duration::from_millis(500);
/// A process stuck in the kernel cannot be killed; it is not waited for beyond this.
const GIVE_UP: Duration = Duration::from_secs(5);

/// Leaves any terminal's session, and keeps processes that detach themselves as descendants of this one.
pub fn adopt_orphans() -> io::Result<()> {
    // Fails only when bubblewrap has done it already.
    _ = rustix::process::setsid();
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // So that a command cannot take this process's descriptors or write its memory.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Family {
    shell: Pid,
}

impl Family {
    pub fn of(shell: &Child) -> Self {
        Self { shell: Pid::from_child(shell) }
    }

    /// Gives how many processes there were.
    pub fn signal(self, signal: Signal) -> usize {
        let own = rustix::process::getpid().as_raw_nonzero().get();
        // macOS has no subreaper, so there an orphan is known only by its group.
        let group = Some(self.shell.as_raw_nonzero().get());
        let belongs = |&pid: &i32| processes::descends_from(pid, own) || processes::group(pid) == group;
        let members: Vec<_> = processes::all().into_iter().filter(belongs).filter_map(Pid::from_raw).collect();
        members.into_iter().filter(|&pid| rustix::process::kill_process(pid, signal).is_ok()).count()
    }

    /// The shell's exit status, a signal negated. Orphans that end meanwhile are reaped.
    pub fn wait_for_shell(self) -> io::Result<i32> {
        loop {
            match rustix::process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == self.shell => {
                    return Ok(status.exit_status().unwrap_or_else(|| -status.terminating_signal().unwrap_or(0)));
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn is_gone(self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) => return false,
                Err(_) => return rustix::process::test_kill_process_group(self.shell).is_err(),
            }
        }
    }

    /// Gives how many there were.
    pub fn stop_leftovers(self) -> usize {
        let ended = Instant::now();
        while !self.is_gone() && ended.elapsed() < SETTLING {
            std::thread::sleep(POLL);
        }
        if self.is_gone() {
            return 0;
        }
        let (found, since) = (self.signal(Signal::TERM), Instant::now());
        while !self.is_gone() && since.elapsed() < GIVE_UP {
            if since.elapsed() > LEFTOVER_GRACE {
                self.signal(Signal::KILL);
            }
            std::thread::sleep(POLL);
        }
        found
    }
}
