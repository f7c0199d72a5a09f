//! What the system says about another process.

pub use system::{all, group, has_terminal, is_sandboxed, parent};

/// Longer than any real chain of parents; ids can be reused while one is being followed.
const MAX_GENERATIONS: usize = 4096;

/// The parent, its parent, and so on.
pub fn ancestors(pid: i32) -> impl Iterator<Item = i32> {
    std::iter::successors(parent(pid), |&pid| parent(pid)).take_while(|&pid| pid > 0).take(MAX_GENERATIONS)
}

pub fn descends_from(pid: i32, ancestor: i32) -> bool {
    ancestors(pid).any(|above| above == ancestor)
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    pub fn all() -> Vec<i32> {
        fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    pub fn parent(pid: i32) -> Option<i32> {
        stat_field(pid, 1)
    }

    pub fn group(pid: i32) -> Option<i32> {
        stat_field(pid, 2)
    }

    fn stat_field(pid: i32, index: usize) -> Option<i32> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // The name before the last parenthesis is the process's own choice, and can hold anything.
        let fields = stat.rsplit(|&byte| byte == b')').next()?;
        str::from_utf8(fields).ok()?.split_ascii_whitespace().nth(index)?.parse().ok()
    }

    /// Whether its standard input is a terminal.
    pub fn has_terminal(pid: i32) -> bool {
        fs::metadata(format!("/proc/{pid}/fd/0")).is_ok_and(|input| {
            let device = (rustix::fs::major(input.rdev()), rustix::fs::minor(input.rdev()));
            // Consoles and serial lines, /dev/tty and /dev/console, and pseudo-terminals.
            input.file_type().is_char_device() && matches!(device, (4, _) | (5, 0 | 1) | (136..=143, _))
        })
    }

    /// Here a command of wisp's is known by its descent instead.
    pub fn is_sandboxed(_pid: i32) -> bool {
        false
    }
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "libproc and libsandbox have no safe wrapper")]
mod system {
    use std::ffi::{c_char, c_int};
    use std::mem::MaybeUninit;

    unsafe extern "C" {
        fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
    }

    fn info(pid: i32) -> Option<libc::proc_bsdinfo> {
        let mut info = MaybeUninit::<libc::proc_bsdinfo>::uninit();
        let size = size_of::<libc::proc_bsdinfo>() as c_int;
        // SAFETY: the buffer has the size that is passed, and is read only if the call filled all of it.
        unsafe {
            (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size) == size)
                .then(|| info.assume_init())
        }
    }

    pub fn all() -> Vec<i32> {
        let mut pids = vec![0_i32; 16_384];
        // SAFETY: the buffer has the size that is passed.
        let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()) as c_int) };
        pids.truncate(usize::try_from(count).unwrap_or(0));
        pids
    }

    pub fn parent(pid: i32) -> Option<i32> {
        info(pid)?.pbi_ppid.try_into().ok()
    }

    pub fn group(pid: i32) -> Option<i32> {
        info(pid)?.pbi_pgid.try_into().ok()
    }

    /// Whether it has a controlling terminal.
    pub fn has_terminal(pid: i32) -> bool {
        info(pid).is_some_and(|info| info.e_tdev != u32::MAX)
    }

    pub fn is_sandboxed(pid: i32) -> bool {
        // SAFETY: with no operation and no filter, the call reads no further argument.
        unsafe { sandbox_check(pid, std::ptr::null(), 0) != 0 }
    }
}
