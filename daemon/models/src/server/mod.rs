//! A model on a server: Ollama through its own API, and every other through Chat Completions.

pub mod discovery;
mod endpoint;
mod request;
mod stream;

use std::time::Duration;

pub use endpoint::Endpoint;
use endpoint::{LOADING, LOADING_POLL, MAX_BODY_BYTES};
use reqwest::{Response, StatusCode};
use stream::{Assembler, server_error};
use tokio::sync::OnceCell;
use tokio::time::Instant;
use wisp_store::config::Runtime;
use wisp_types::chat::{Capabilities, Completion, Prompt};

use crate::{Backend, Declared, ModelError, Report, http};

const ERROR_PATIENCE: Duration = Duration::from_secs(20);
/// What a server's model is taken to have until it or the config says otherwise.
const ASSUMED_WINDOW: u32 = 8192;

pub struct Server {
    endpoint: Endpoint,
    model: String,
    declared: Declared,
    capabilities: OnceCell<Capabilities>,
}

impl Server {
    pub fn new(endpoint: Endpoint, model: &str, declared: Declared) -> Self {
        Self { endpoint, model: model.into(), declared, capabilities: OnceCell::new() }
    }

    fn account_of(&self, problem: &str) -> String {
        format!("the model server at {} failed: {}", self.endpoint.origin(), self.endpoint.without_key(problem))
    }

    fn failure(&self, problem: &str) -> ModelError {
        ModelError::Failed(self.account_of(problem))
    }

    async fn discover(&self) -> Result<Capabilities, ModelError> {
        let found = discovery::describe(&self.endpoint, &self.model).await.map_err(|problem| self.failure(&problem))?;
        // Ollama gives the window that it is asked for. Any other server has its own, which the config can only narrow.
        let most = if self.endpoint.runtime == Runtime::Ollama { found.trained_window } else { found.window };
        let window = self.declared.window.or(found.window).map(|window| window.min(most.unwrap_or(u32::MAX)));
        Ok(Capabilities {
            tool_calling: self.declared.tool_calling.or(found.tool_calling).unwrap_or(true),
            window: window.unwrap_or(ASSUMED_WINDOW),
            window_assumed: window.is_none() && self.endpoint.runtime != Runtime::Ollama,
            reasoning: found.reasoning.unwrap_or(false),
        })
    }

    fn advice(&self, status: StatusCode, said: &str) -> String {
        let (runtime, model) = (self.endpoint.runtime, &self.model);
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                format!("check {}, or run `wisp models login {runtime}`", runtime.key_variable())
            }
            _ if said.contains("tools") => {
                format!("if the model has no tools, run `wisp config set {runtime}.models.{model}.capabilities []`")
            }
            StatusCode::NOT_FOUND if runtime == Runtime::Ollama => {
                format!("run `ollama pull {model}`, or check {runtime}.baseURL")
            }
            StatusCode::NOT_FOUND => format!("check that it has the model `{model}`, and {runtime}.baseURL"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => "try again in a while".into(),
            _ if status.is_redirection() => {
                format!("a prompt follows no redirect, so set {runtime}.baseURL to where that leads")
            }
            _ => "its own log may say more".into(),
        }
    }

    async fn begin(&self, prompt: &Prompt, capabilities: Capabilities) -> Result<Response, ModelError> {
        let (path, mut body) = match self.endpoint.runtime {
            Runtime::Ollama => ("/api/chat", request::ollama(&self.model, prompt, capabilities)),
            runtime => ("chat/completions", request::chat_completions(runtime, &self.model, prompt, capabilities)),
        };
        loop {
            let response = self.endpoint.send(path, Some(&body)).await.map_err(ModelError::Failed)?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let bytes = tokio::time::timeout(ERROR_PATIENCE, http::body(response, 64 << 10)).await;
            let bytes = bytes.ok().and_then(Result::ok).unwrap_or_default();
            let text = self.endpoint.without_key(&String::from_utf8_lossy(&bytes));
            let error = server_error(&serde_json::from_str(&text).unwrap_or_else(|_| text.into()));
            let ModelError::Failed(said) = error else { return Err(error) };
            match request::without_refused(&body, &said).filter(|_| status == StatusCode::BAD_REQUEST) {
                Some(plainer) => body = plainer,
                None if said == LOADING => tokio::time::sleep(LOADING_POLL).await,
                None => {
                    let problem = format!("it answered {status}: {said}; {}", self.advice(status, &said));
                    // llama-server without --jinja refuses tools with a 500.
                    let is_final = matches!(status.as_u16(), 400 | 422 | 501) || said.contains("tools");
                    return Err(if is_final {
                        ModelError::Rejected(self.account_of(&problem))
                    } else {
                        ModelError::Failed(problem)
                    });
                }
            }
        }
    }

    async fn read(&self, mut response: Response, report: Report<'_>) -> Result<Completion, ModelError> {
        let broken = |error| ModelError::Failed(format!("its reply broke off ({})", http::cause(&error)));
        let (mut assembler, runtime) = (Assembler::default(), self.endpoint.runtime);
        let is_whole =
            response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if is_whole && runtime != Runtime::Ollama {
            let whole = serde_json::from_slice(&http::body(response, MAX_BODY_BYTES).await.map_err(broken)?)
                .unwrap_or_default();
            return assembler.chunk(&whole, report).and_then(|()| assembler.finish(report));
        }
        let mut deadline = None;
        while !assembler.is_done {
            let (size, chunk) = (assembler.size(), response.chunk());
            let chunk = match deadline.zip(self.endpoint.patience) {
                None => chunk.await,
                Some((deadline, patience)) => tokio::time::timeout_at(deadline, chunk).await.map_err(|_| {
                    let seconds = patience.as_secs();
                    ModelError::Failed(format!(
                        "it fell silent for {seconds} seconds; raise {runtime}.timeoutSeconds if it is just slow"
                    ))
                })?,
            };
            let Some(bytes) = chunk.map_err(broken)? else { break };
            assembler.feed(&bytes, report)?;
            // What only keeps the connection alive is silence too.
            if assembler.size() > size {
                deadline = self.endpoint.patience.and_then(|patience| Instant::now().checked_add(patience));
            }
        }
        assembler.finish(report)
    }
}

#[async_trait::async_trait]
impl Backend for Server {
    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        self.capabilities.get_or_try_init(|| self.discover()).await.copied()
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let capabilities = self.capabilities().await?;
        let (estimate, window) = (prompt.estimated_tokens(), capabilities.window as usize);
        // These two count for themselves, and refuse. Another might cut the prompt, and say nothing.
        let counts = matches!(self.endpoint.runtime, Runtime::Ollama | Runtime::LlamaCpp);
        if !capabilities.window_assumed && estimate > if counts { 2 * window } else { window } {
            return Err(ModelError::Overflow(format!("about {estimate} tokens of {window}")));
        }
        let exchange = async { self.read(self.begin(&prompt, capabilities).await?, report).await };
        exchange
            .await
            .map_err(|error| if let ModelError::Failed(problem) = error { self.failure(&problem) } else { error })
    }
}
