//! Taking over the socket that the service manager is listening on.

use std::io;
use std::os::unix::net::UnixListener;

/// `None` when no service manager started this process. Call it before any thread starts.
#[cfg(not(target_os = "macos"))]
pub fn inherited_listener() -> io::Result<Option<UnixListener>> {
    listenfd::ListenFd::from_env().take_unix_listener(0)
}

/// `None` when no service manager started this process.
#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "launchd hands over bare descriptors")]
pub fn inherited_listener() -> io::Result<Option<UnixListener>> {
    use std::os::fd::FromRawFd;

    let descriptors = raunch::activate_socket(crate::agent::SOCKET_NAME).unwrap_or_default();
    let Some(&descriptor) = descriptors.first() else { return Ok(None) };
    // SAFETY: launchd gives each descriptor out once, and it is a listening socket that nothing else here owns.
    let listener = unsafe { UnixListener::from_raw_fd(descriptor) };
    rustix::io::fcntl_setfd(&listener, rustix::io::FdFlags::CLOEXEC)?;
    Ok(Some(listener))
}
