//! The model's programs. Each runs in QuickJS, in a worker that has no way to act but to ask the daemon for a call.
//!
//! The two speak in lines of JSON: a [`Source`], then an answer to each [`Said::Call`], until [`Said::Ended`].

mod interpreter;

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

pub use interpreter::serve;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

/// Its own time. What its calls take, the person's answers included, is not counted.
pub const MAX_TIME: Duration = Duration::from_secs(10);
const MAX_MEMORY_BYTES: usize = 64 << 20;
const MAX_STACK_BYTES: usize = 1 << 20;
const MAX_PRINTED_BYTES: usize = 1 << 20;
const MAX_STORED_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
pub struct Source {
    /// The body of an async function.
    pub code: String,
    pub tools: Vec<String>,
    pub stored: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
pub enum Said {
    /// The arguments are JSON as text, which may nest deeper than a line can.
    Call { tool: String, arguments: String },
    /// What it printed and returned; and what is stored now, or why it failed.
    Ended { printed: String, outcome: Result<Map<String, Value>, String> },
}

/// A running program. Dropping it kills its worker.
pub struct Program {
    _worker: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    time_left: Duration,
}

impl Program {
    /// `WORKER program` is to call [`serve`].
    pub fn start(worker: &Path) -> io::Result<Self> {
        let mut command = Command::new(worker);
        command.arg("program").env_clear().current_dir("/").kill_on_drop(true);
        let mut worker = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = worker.stdin.take().zip(worker.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { _worker: worker, input, output: BufReader::new(output), time_left: MAX_TIME })
    }

    pub async fn run(&mut self, source: &Source) -> Said {
        self.exchange(source).await
    }

    /// Goes on after a call. An error is thrown where the call was made.
    pub async fn resume(&mut self, result: &Result<String, String>) -> Said {
        self.exchange(result).await
    }

    async fn exchange(&mut self, message: &impl Serialize) -> Said {
        let (since, mut line) = (Instant::now(), Vec::new());
        let talking = async {
            self.input.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await?;
            (&mut self.output).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await
        };
        let talked = tokio::time::timeout(self.time_left, talking).await;
        self.time_left = self.time_left.saturating_sub(since.elapsed());
        let said = match talked {
            Err(_) => Err(format!("it ran for more than {} seconds", MAX_TIME.as_secs())),
            Ok(Ok(length)) if length as u64 == MAX_LINE_BYTES => Err("a call's arguments are too large".into()),
            Ok(_) => serde_json::from_slice(&line).map_err(|_| "its interpreter ended without a result".into()),
        };
        said.unwrap_or_else(|problem| Said::Ended { printed: String::new(), outcome: Err(problem) })
    }
}
