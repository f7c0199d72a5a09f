//! A client that is spoken to in lines of JSON.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

use crate::{PATIENCE, within_patience};

pub struct Peer {
    child: Child,
    lines: mpsc::Receiver<String>,
    /// All that it has said so far.
    pub heard: Vec<Value>,
}

impl Peer {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ((sender, lines), output) = (mpsc::channel(), BufReader::new(child.stdout.take().unwrap()));
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, heard: Vec::new() }
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// The next line that has this value under this key. Every line must be JSON.
    #[track_caller]
    pub fn next(&mut self, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        loop {
            let line = self.lines.recv_timeout(PATIENCE);
            let line = line.unwrap_or_else(|_| panic!("no {key} was {value} in {}", Value::from(self.heard.clone())));
            let json: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("this is not JSON: {line}"));
            self.heard.push(json.clone());
            if json.get(key) == Some(&value) {
                return json;
            }
        }
    }

    pub fn end_input(&mut self) {
        self.child.stdin = None;
    }

    /// Closes its input. Gives its exit code, and the lines that had not been read.
    pub fn finish(mut self) -> (i32, Vec<Value>) {
        self.end_input();
        let Self { mut child, lines, .. } = self;
        within_patience("its exit", move || {
            let rest = lines.iter().map(|line| serde_json::from_str(&line).unwrap()).collect();
            (child.wait().unwrap().code().unwrap_or(-1), rest)
        })
    }
}
