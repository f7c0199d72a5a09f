//! A server that speaks Chat Completions.

mod stream;

use std::time::Duration;

use reqwest::{Response, StatusCode, Url};
use serde_json::{Value, json};
use stream::{Assembler, server_error};
use wisp_store::config;
use wisp_types::Failure;
use wisp_types::chat::{Capabilities, Completion, Message, Prompt, ToolSpec};

use crate::{Backend, ModelError, Report, http};

const MAX_BODY_BYTES: usize = 8 << 20;

/// It has no `Debug`, because of the key.
pub struct Server {
    url: Url,
    model: String,
    key: Option<String>,
    /// How long it may be silent once it has begun. Before that it may be loading, for as long as it likes.
    patience: Option<Duration>,
    capabilities: Capabilities,
}

impl Server {
    pub fn new(
        model: &str,
        settings: &config::Backend,
        key: Option<&str>,
        capabilities: Capabilities,
    ) -> Result<Self, Failure> {
        let advice = "set it with `wisp config set openai.baseURL http://127.0.0.1:8080`";
        let base = settings
            .base_url
            .as_deref()
            .ok_or_else(|| Failure::usage(format!("openai:{model} needs a server; {advice}")))?;
        let url = Url::parse(base.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url =
            url.ok_or_else(|| Failure::usage(format!("openai.baseURL is not an http or https URL; {advice}")))?;
        let path = url.path().trim_end_matches('/');
        let has_version = path
            .split('/')
            .any(|part| part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())));
        url.set_path(&format!("{path}{}/chat/completions", if has_version { "" } else { "/v1" }));
        let patience = (settings.timeout_seconds > 0).then(|| Duration::from_secs(settings.timeout_seconds));
        Ok(Self {
            url,
            model: model.into(),
            key: key.or(settings.api_key.as_deref()).map(|key| key.trim().into()),
            patience,
            capabilities,
        })
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn remote(&self) -> Option<String> {
        (!http::is_loopback(&self.url)).then(|| self.origin())
    }

    fn body(&self, prompt: &Prompt) -> Value {
        let messages: Vec<_> = prompt.messages.iter().map(Message::to_chat_completions).collect();
        let mut body = json!({ "model": self.model, "messages": messages, "stream": true });
        body["stream_options"] = json!({ "include_usage": true });
        if !prompt.tools.is_empty() {
            body["tools"] = prompt.tools.iter().map(ToolSpec::to_chat_completions).collect();
        }
        if let Some(most) = prompt.max_tokens {
            body["max_tokens"] = most.into();
        }
        if prompt.greedy {
            body["temperature"] = 0.into();
        }
        body
    }

    async fn refusal(&self, response: Response) -> ModelError {
        let status = response.status();
        let bytes = http::body(response, 64 << 10).await.unwrap_or_default();
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        let ModelError::Failed(said) = server_error(&body) else { return server_error(&body) };
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "check WISP_OPENAI_API_KEY".into(),
            StatusCode::NOT_FOUND => format!("check that it has the model `{}`, and openai.baseURL", self.model),
            _ if said.contains("tools") => {
                format!("if the model has no tools, run `wisp config set openai.models.{}.capabilities []`", self.model)
            }
            _ => "its own log may say more".into(),
        };
        ModelError::Failed(format!("it answered {status}: {said}; {advice}"))
    }

    async fn exchange(&self, prompt: &Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let request =
            http::client_for(&self.url).map_err(ModelError::Failed)?.post(self.url.clone()).json(&self.body(prompt));
        let request = self.key.iter().fold(request, |request, key| request.bearer_auth(key));
        let unreachable = |error| {
            ModelError::Failed(format!(
                "it cannot be reached ({}); start it, or check openai.baseURL",
                http::cause(&error)
            ))
        };
        let broken = |error| ModelError::Failed(format!("its reply broke off ({})", http::cause(&error)));
        let mut response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let mut assembler = Assembler::default();
        if response.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            let whole = serde_json::from_slice(&http::body(response, MAX_BODY_BYTES).await.map_err(broken)?)
                .unwrap_or_default();
            return assembler.chunk(&whole, report).and_then(|()| assembler.finish(report));
        }
        while !assembler.is_done {
            let patience = self.patience.filter(|_| assembler.has_started()).unwrap_or(Duration::MAX);
            let silent = |_| {
                ModelError::Failed(format!(
                    "it fell silent for {} seconds; raise openai.timeoutSeconds if it is just slow",
                    patience.as_secs()
                ))
            };
            let Some(bytes) =
                tokio::time::timeout(patience, response.chunk()).await.map_err(silent)?.map_err(broken)?
            else {
                break;
            };
            assembler.feed(&bytes, report)?;
        }
        assembler.finish(report)
    }
}

#[async_trait::async_trait]
impl Backend for Server {
    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        Ok(self.capabilities)
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        self.exchange(&prompt, report).await.map_err(|error| match error {
            ModelError::Failed(problem) => {
                // A server may quote a key that it rejects.
                let problem = self
                    .key
                    .iter()
                    .filter(|key| key.len() > 3)
                    .fold(problem, |problem, key| problem.replace(key, "(the key)"));
                ModelError::Failed(format!("the model server at {} failed: {problem}", self.origin()))
            }
            overflow => overflow,
        })
    }
}
