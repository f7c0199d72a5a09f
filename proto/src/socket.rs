//! Where wisp's home and its socket are.

use std::path::{Path, PathBuf};
use std::{env, io};

pub const FILE_NAME: &str = "wispd.sock";

/// Held by the running daemon, with its pid inside.
pub const LOCK_FILE_NAME: &str = "wispd.lock";

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, with the final NUL.
const LONGEST_PATH: usize = 103;

/// `WISP_HOME`, or `~/.wisp`.
pub fn home() -> io::Result<PathBuf> {
    let home = env::var_os("WISP_HOME")
        .filter(|home| !home.is_empty())
        .map(PathBuf::from)
        .or_else(|| env::home_dir().map(|home| home.join(".wisp")))
        .ok_or_else(|| io::Error::other("there is no home folder; set HOME or WISP_HOME"))?;
    std::path::absolute(home)
}

/// The socket's path, if it fits in a socket address.
pub fn address(home: &Path) -> Option<PathBuf> {
    Some(home.join(FILE_NAME)).filter(|path| path.as_os_str().len() <= LONGEST_PATH)
}

/// Binds or connects with a path to the socket that fits in a socket address.
///
/// For a long home this changes the working directory for a moment, so call it before other threads use that.
pub fn reach<T>(home: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if let Some(path) = address(home) {
        return open(&path);
    }
    let before = env::current_dir();
    env::set_current_dir(home)?;
    let opened = open(Path::new(FILE_NAME));
    before.and_then(env::set_current_dir).or_else(|_| env::set_current_dir("/"))?;
    opened
}
