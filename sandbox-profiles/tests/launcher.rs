#![cfg(test)]

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Child;

use wisp_sandbox::launch::{Job, Launch, Report, TERMINATE};
use wisp_sandbox::{Profile, Sandbox};

/// A command that does not end, once it is running.
fn start() -> (Child, UnixStream) {
    let (folder, launcher) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_BIN_EXE_wisp-launcher")));
    let sandbox = Sandbox::detect(None, launcher, &folder.path().join("trial"), u8::MAX).unwrap();
    let job = Job { line: "echo; exec /bin/sleep 600".into(), directory: "/".into(), ..Job::default() };
    let Launch { mut command, mut control, order } = sandbox.launch(&Profile::default(), job, 0).unwrap();
    let mut child = command.spawn().unwrap();
    control.write_all(&order).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    (child, control)
}

/// The daemon's threads come and go.
#[test]
fn a_command_outlives_the_thread_that_started_it() {
    let (mut child, mut control) = std::thread::spawn(start).join().unwrap();
    control.write_all(&[TERMINATE]).unwrap();
    let report = BufReader::new(control).lines().next().unwrap().unwrap();
    assert!(matches!(serde_json::from_str(&report).unwrap(), Report::Ended { status: -15, .. }), "{report}");
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_command_does_not_outlive_the_daemon() {
    let (child, control) = start();
    drop(control);
    // This returns only once every process that holds the pipes has gone.
    assert!(child.wait_with_output().unwrap().stdout.is_empty());
}
