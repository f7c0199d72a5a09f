//! A client's process, while it runs and when it has ended.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::{PATIENCE, has};

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Its standard output, having checked that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) -> String {
        assert_eq!(self.code, code, "{self:#?}");
        has(&self.stderr, saying);
        self.stderr
    }

    /// For a command whose exit code for failure is its own affair.
    #[track_caller]
    pub fn is_stopped(self, saying: &str) -> String {
        assert!(self.code != 0 && self.code != 126, "{self:#?}");
        has(&self.stderr, saying);
        self.stderr
    }
}

/// A client that is still running.
pub struct Running {
    pub child: Child,
    pub(crate) stderr: BufReader<ChildStderr>,
    /// A wait that takes longer than this kills it.
    pub patience: Duration,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, patience: PATIENCE }
    }

    /// Kills it unless this is dropped in time, so that a wait for it fails instead of hanging.
    fn watch(&self) -> mpsc::Sender<()> {
        let (pid, patience, (over, is_over)) = (Pid::from_child(&self.child), self.patience, mpsc::channel());
        let is_hanging = move || is_over.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout);
        std::thread::spawn(move || is_hanging().then(|| rustix::process::kill_process(pid, Signal::KILL)));
        over
    }

    /// The next line of standard error that has this text.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> String {
        let (mut seen, _watch) = (String::new(), self.watch());
        for line in self.stderr.by_ref().lines().map(Result::unwrap) {
            if line.contains(text) {
                return line;
            }
            seen += &line;
        }
        panic!("it ended without saying `{text}`: {seen}")
    }

    /// The id of the next request that it waits on.
    #[track_caller]
    pub fn request(&mut self) -> String {
        self.wait_for("waiting for approval").trim_end_matches('`').rsplit(' ').next().unwrap().into()
    }

    pub fn wait_for_output(&mut self) {
        let _watch = self.watch();
        self.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ran {
        let watch = self.watch();
        let stderr = std::thread::spawn(move || {
            let mut bytes = Vec::new();
            self.stderr.read_to_end(&mut bytes).map(|_| bytes).unwrap()
        });
        let output = self.child.wait_with_output().unwrap();
        drop(watch);
        let [stdout, stderr] =
            [output.stdout, stderr.join().unwrap()].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}
