//! One `wisp-engine` process.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use wisp_types::chat::{Capabilities, Completion, Prompt};
use wisp_types::engine::{Order, Reply};
use wisp_types::text::clip;

use super::{Engines, Key};
use crate::{ModelError, Report};

pub(super) struct Worker {
    name: String,
    child: Child,
    /// Through a task, so that an order is never half written.
    orders: mpsc::UnboundedSender<Order>,
    replies: Lines<BufReader<ChildStdout>>,
    last_words: JoinHandle<String>,
    capabilities: Option<Capabilities>,
    /// A completion was abandoned, and its end has yet to be read.
    is_behind: bool,
}

/// Tells the worker to stop when the call that it is working for is dropped.
struct CancelOnDrop(mpsc::UnboundedSender<Order>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        _ = self.0.send(Order::Cancel);
    }
}

pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .current_dir("/")
        .kill_on_drop(true)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

impl Worker {
    pub fn start(
        Engines { program, cache, .. }: &Engines,
        Key { name, path, window, .. }: &Key,
    ) -> Result<Self, ModelError> {
        let mut command = command(program);
        // One level only: the other parts of a split model are found beside the first, by its name.
        let file = path.read_link().ok().filter(|target| target.is_absolute()).unwrap_or_else(|| path.clone());
        command.arg("serve").arg(file).args(window.map(|tokens| format!("--window={tokens}")));
        if wisp_store::create_private_folder(cache).is_ok() {
            command.arg("--cache").arg(cache);
        }
        let unstartable = |problem: String| {
            ModelError::Failed(format!("{} cannot be started ({problem}); install it beside wispd", program.display()))
        };
        let mut child = command.spawn().map_err(|error| unstartable(error.to_string()))?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(unstartable("it has no pipes".into()));
        };
        let (orders, mut queue) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Some(Ok(line)) = queue.recv().await.map(|order| serde_json::to_string(&order)) {
                _ = stdin.write_all((line + "\n").as_bytes()).await;
            }
        });
        let last_words = tokio::spawn(async move {
            let (mut lines, mut last) = (BufReader::new(stderr).split(b'\n'), String::new());
            while let Ok(Some(line)) = lines.next_segment().await {
                last = String::from_utf8_lossy(&line).into();
                tracing::debug!("engine: {last}");
            }
            last
        });
        Ok(Self {
            name: name.clone(),
            child,
            orders,
            replies: BufReader::new(stdout).lines(),
            last_words,
            capabilities: None,
            is_behind: false,
        })
    }

    pub fn orders(&self) -> mpsc::WeakUnboundedSender<Order> {
        self.orders.downgrade()
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.id()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn is_loaded(&self) -> bool {
        self.capabilities.is_some()
    }

    async fn reply(&mut self) -> Result<Reply, ModelError> {
        while let Ok(Some(line)) = self.replies.next_line().await {
            // llama.cpp may print a line of its own.
            if let Ok(reply) = serde_json::from_str(&line) {
                return Ok(reply);
            }
        }
        let (status, name) = (self.child.wait().await.ok(), &self.name);
        let said = clip(&(&mut self.last_words).await.unwrap_or_default(), 300).into_owned();
        Err(ModelError::Failed(match (status.and_then(|status| status.signal()), self.capabilities) {
            (None, None) => format!(
                "{name} could not be loaded: {said}. Pull it again with `wisp models pull`, or choose another with \
                    --model"
            ),
            (signal, _) => {
                let how = signal.map_or(said, |signal| {
                    format!("it was killed by signal {signal}, as happens when memory runs out")
                });
                format!(
                    "the worker for {name} stopped ({how}). Only this turn is lost; the next one loads the model again"
                )
            }
        }))
    }

    pub async fn capabilities(&mut self) -> Result<Capabilities, ModelError> {
        loop {
            match self.capabilities {
                Some(capabilities) => return Ok(capabilities),
                None => {
                    if let Reply::Ready(capabilities) = self.reply().await? {
                        self.capabilities = Some(capabilities);
                    }
                }
            }
        }
    }

    pub async fn complete(&mut self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let (window, estimate) = (self.capabilities().await?.window, prompt.estimated_tokens());
        // The engine counts exactly, but cannot be stopped while it does.
        if estimate > 4 * window as usize {
            return Err(ModelError::Overflow(format!("about {estimate} tokens of {window}")));
        }
        while self.is_behind {
            self.is_behind = matches!(self.reply().await?, Reply::Piece(_));
        }
        self.is_behind = true;
        _ = self.orders.send(Order::Complete(Box::new(prompt)));
        let _cancel = CancelOnDrop(self.orders.clone());
        loop {
            let reply = self.reply().await?;
            self.is_behind = matches!(reply, Reply::Piece(_));
            match reply {
                Reply::Piece(piece) => report(piece),
                Reply::Done(completion) => return Ok(completion),
                Reply::Overflow { tokens, window } => {
                    return Err(ModelError::Overflow(format!("{tokens} tokens of {window}")));
                }
                Reply::Failed(problem) => return Err(ModelError::Failed(format!("{} failed: {problem}", self.name))),
                Reply::Ready(_) | Reply::Cancelled => {
                    return Err(ModelError::Failed(format!("{} stopped unasked", self.name)));
                }
            }
        }
    }
}
