//! The system calls that a command may not make, or only through the broker.
#![expect(unsafe_code, reason = "no crate builds a filter that notifies a supervisor without libseccomp")]

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_int, c_long, sock_filter,
};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// x32 calls have this bit set, and would pass a filter that knows only the usual numbers.
const X32_BIT: u32 = 0x4000_0000;
const SOCKET_TYPE_MASK: u32 = 0xf;
const F_SETOWN_EX: u32 = 15;
const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;

#[derive(Clone, Copy, PartialEq)]
pub enum UnixSockets {
    /// Landlock tells them apart.
    Unfiltered,
    Brokered,
    Refused,
}

pub struct Filter {
    pub no_internet: bool,
    pub unix_sockets: UnixSockets,
    /// It is in the same pid namespace as the person's processes.
    pub shares_processes: bool,
    pub brokers_signals: bool,
}

/// A test of an argument's low 32 bits: its index, a mask and the value.
type Test = (u32, u32, u32);

fn is(argument: u32, value: impl TryInto<u32>) -> Test {
    (argument, u32::MAX, value.try_into().unwrap_or(u32::MAX))
}

fn fail(error: c_int) -> u32 {
    libc::SECCOMP_RET_ERRNO | error.unsigned_abs()
}

fn instruction(code: u32, k: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: code as u16, jt: if_true, jf: if_false, k }
}

/// Rules in order; the first that matches decides.
struct Program(Vec<sock_filter>);

impl Program {
    fn new() -> Self {
        let refuse = instruction(BPF_RET | BPF_K, fail(libc::ENOSYS), 0, 0);
        Self(vec![
            instruction(BPF_LD | BPF_W | BPF_ABS, 4, 0, 0),
            instruction(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0),
            refuse,
            instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
            instruction(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1),
            refuse,
        ])
    }

    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        let checks = [(0, u32::MAX, call as u32)]
            .into_iter()
            .chain(tests.iter().map(|&(argument, mask, value)| (16 + 8 * argument, mask, value)));
        for (index, (offset, mask, value)) in checks.enumerate() {
            let to_next_rule = 3 * (tests.len() - index) as u8 + 1;
            self.0.extend([
                instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0),
                instruction(BPF_ALU | BPF_AND | BPF_K, mask, 0, 0),
                instruction(BPF_JMP | BPF_JEQ | BPF_K, value, 0, to_next_rule),
            ]);
        }
        self.0.push(instruction(BPF_RET | BPF_K, action, 0, 0));
    }
}

impl Filter {
    fn program(&self) -> Vec<sock_filter> {
        let mut program = Program::new();
        // io_uring makes calls that no filter sees; the keyring holds credentials.
        for call in [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key] {
            program.rule(call, &[], fail(libc::ENOSYS));
        }
        // Typing into a terminal.
        for request in [libc::TIOCSTI, libc::TIOCLINUX] {
            program.rule(libc::SYS_ioctl, &[is(1, request)], fail(libc::EPERM));
        }
        // A virtual machine's line to its host is outside every network namespace.
        program.rule(libc::SYS_socket, &[is(0, libc::AF_VSOCK)], fail(libc::EPERM));
        if self.no_internet {
            for family in [libc::AF_INET, libc::AF_INET6, libc::AF_PACKET] {
                program.rule(libc::SYS_socket, &[is(0, family)], fail(libc::ENETUNREACH));
            }
        }
        if self.unix_sockets != UnixSockets::Unfiltered {
            // A datagram can be sent to any address with no `connect` at all.
            for (call, kind) in [libc::SYS_socket, libc::SYS_socketpair]
                .into_iter()
                .flat_map(|call| [(call, libc::SOCK_DGRAM), (call, libc::SOCK_RAW)])
            {
                program.rule(
                    call,
                    &[is(0, libc::AF_UNIX), (1, SOCKET_TYPE_MASK, kind.unsigned_abs())],
                    fail(libc::EACCES),
                );
            }
        }
        match self.unix_sockets {
            UnixSockets::Unfiltered => {}
            UnixSockets::Brokered => program.rule(libc::SYS_connect, &[], libc::SECCOMP_RET_USER_NOTIF),
            UnixSockets::Refused => program.rule(libc::SYS_socket, &[is(0, libc::AF_UNIX)], fail(libc::EACCES)),
        }
        if self.shares_processes {
            // Lowering another process's limits is as good as killing it.
            program.rule(libc::SYS_prlimit64, &[is(0, 0)], libc::SECCOMP_RET_ALLOW);
            program.rule(libc::SYS_prlimit64, &[], fail(libc::EPERM));
        }
        if self.brokers_signals {
            for call in [
                libc::SYS_kill,
                libc::SYS_tkill,
                libc::SYS_tgkill,
                libc::SYS_rt_sigqueueinfo,
                libc::SYS_rt_tgsigqueueinfo,
            ] {
                program.rule(call, &[], libc::SECCOMP_RET_USER_NOTIF);
            }
            // From within the launcher's group, `kill(0, …)` would reach it.
            program.rule(libc::SYS_setpgid, &[is(1, std::process::id())], fail(libc::EPERM));
            program.rule(libc::SYS_pidfd_send_signal, &[], fail(libc::ENOSYS));
            // Each of these aims a descriptor's SIGIO at a process.
            for (call, request) in [
                (libc::SYS_fcntl, libc::F_SETOWN.unsigned_abs()),
                (libc::SYS_fcntl, F_SETOWN_EX),
                (libc::SYS_ioctl, FIOSETOWN),
                (libc::SYS_ioctl, SIOCSPGRP),
            ] {
                program.rule(call, &[is(1, request)], fail(libc::EPERM));
            }
        }
        program.0.push(instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0));
        program.0
    }

    /// Binds the calling thread. Gives the descriptor on which brokered calls arrive, if there can be any.
    pub fn install(&self) -> io::Result<Option<OwnedFd>> {
        let mut instructions = self.program();
        let program = libc::sock_fprog { len: instructions.len() as u16, filter: instructions.as_mut_ptr() };
        let set = |flags: libc::c_ulong| {
            // SAFETY: the program and its instructions outlive the call, which copies them.
            let result =
                unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
            if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as c_int) }
        };
        if self.unix_sockets != UnixSockets::Brokered && !self.brokers_signals {
            return set(0).map(|_| None);
        }
        // From Linux 5.19, a signal need not restart a `connect` that the broker has already made.
        let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        match set(listening | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| set(listening)) {
            // SAFETY: the kernel has just made this descriptor for us.
            Ok(descriptor) => Ok(Some(unsafe { OwnedFd::from_raw_fd(descriptor) })),
            // A container manager may hold the only listener there can be.
            Err(_) if !self.brokers_signals => Self { unix_sockets: UnixSockets::Refused, ..*self }.install(),
            Err(error) => Err(error),
        }
    }
}
