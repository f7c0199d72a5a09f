//! JSON-RPC on standard input and output. rmcp's own transport passes over a broken line in silence.

use std::io;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::pipe;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const METHODS: [&str; 8] = [
    "initialize",
    "server/discover",
    "ping",
    "tools/list",
    "tools/call",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

type Message = RxJsonRpcMessage<RoleServer>;

#[derive(Clone)]
struct Writer(Arc<Mutex<Stdout>>);

impl Writer {
    async fn write(self, line: String) -> io::Result<()> {
        let mut out = self.0.lock().await;
        out.write_all((line + "\n").as_bytes()).await?;
        out.flush().await
    }
}

pub struct Stdio {
    messages: mpsc::Receiver<Message>,
    writer: Writer,
}

/// The error is the reply, if one is due.
fn read(line: Option<&str>, has_begun: bool) -> Result<Message, Option<Value>> {
    let refusal = |id: &Value, code, message: &str| {
        Some(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }))
    };
    let line = line.ok_or_else(|| refusal(&Value::Null, INVALID_REQUEST, pipe::TOO_LONG))?;
    let json: Value =
        serde_json::from_str(line).map_err(|error| refusal(&Value::Null, PARSE_ERROR, &error.to_string()))?;
    let (id, method) = (&json["id"], json["method"].as_str());
    // A probe that names no version comes from a client that is about to `initialize`.
    let is_served =
        |method| METHODS.contains(&method) && (method != "server/discover" || json["params"]["_meta"].is_object());
    match method {
        Some(method) if !id.is_null() && !is_served(method) => {
            Err(refusal(id, METHOD_NOT_FOUND, "there is no such method"))
        }
        None if !has_begun && (json.get("result").is_some() || json.get("error").is_some()) => Err(None),
        _ => serde_json::from_value(json.clone()).map_err(|_| {
            refusal(id, INVALID_REQUEST, "that is no JSON-RPC 2.0 request")
                .filter(|_| method.is_none() || !id.is_null())
        }),
    }
}

/// The receiver resolves when the input has ended.
pub fn stdio() -> (Stdio, oneshot::Receiver<()>) {
    let ((sender, messages), (ended, end)) = (mpsc::channel(16), oneshot::channel());
    let writer = Writer(Arc::new(Mutex::new(tokio::io::stdout())));
    let transport = Stdio { messages, writer: writer.clone() };
    tokio::spawn(async move {
        let (mut lines, mut has_begun) = (pipe::lines(), false);
        while let Some(line) = lines.recv().await {
            match read(line.as_deref(), has_begun) {
                Ok(message) => has_begun |= sender.send(message).await.is_ok(),
                Err(Some(reply)) => _ = writer.clone().write(reply.to_string()).await,
                Err(None) => {}
            }
        }
        _ = ended.send(());
    });
    (transport, end)
}

impl rmcp::transport::Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, item: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (writer, line) = (self.writer.clone(), serde_json::to_string(&item));
        async move { writer.write(line?).await }
    }

    async fn receive(&mut self) -> Option<Message> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
