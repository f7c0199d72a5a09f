//! Where a model server is, and its key, which goes there and nowhere else.

use std::time::Duration;

use reqwest::{Response, StatusCode, Url};
use serde_json::Value;
use tokio::sync::OnceCell;
use wisp_store::config::{self, Runtime};
use wisp_types::Failure;

use crate::http;
use crate::keychain::Keychain;

/// For asking a server about itself. A llama.cpp router loads the model first.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(300);
/// What llama-server says to everything until its model has loaded.
pub const LOADING: &str = "Loading model";
pub const LOADING_POLL: Duration = Duration::from_millis(500);
pub const MAX_BODY_BYTES: usize = 8 << 20;

/// It has no `Debug`, because of the key.
pub struct Endpoint {
    pub runtime: Runtime,
    /// How long it may be silent once it has begun. Before that it may be loading, for as long as it likes.
    pub patience: Option<Duration>,
    base: Url,
    key: OnceCell<Option<String>>,
    keychain: Keychain,
}

fn is_version(part: &str) -> bool {
    part.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

impl Endpoint {
    /// The environment's key beats the keychain's, which beats the config's.
    pub fn new(
        runtime: Runtime,
        settings: &config::Backend,
        from_environment: Option<&str>,
        keychain: &Keychain,
    ) -> Result<Self, Failure> {
        let base = settings.base_url.as_deref().and_then(|text| Url::parse(text.trim()).ok());
        let base = base.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
            Failure::usage(format!("{runtime}.baseURL must be an http or https URL; set it with `wisp config set {runtime}.baseURL http://127.0.0.1:8080`"))
        })?;
        let given = from_environment.or(settings.api_key.as_deref()).map(|key| key.trim().to_owned());
        let key = OnceCell::new_with((from_environment.is_some() || !settings.keychain).then_some(given));
        let patience = (settings.timeout_seconds > 0).then(|| Duration::from_secs(settings.timeout_seconds));
        Ok(Self { runtime, patience, base, key, keychain: keychain.clone() })
    }

    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    pub fn remote(&self) -> Option<String> {
        (!http::is_loopback(&self.base)).then(|| self.origin())
    }

    /// A key in the keychain is for one address, and does not follow `baseURL` to another.
    pub fn account(&self) -> String {
        format!("{} {}", self.runtime, self.origin())
    }

    /// A path that starts with `/` is the server's own. Any other is below its version of the OpenAI API.
    fn url(&self, path: &str) -> Url {
        let (mut url, base) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        let (path, query) = path.split_once('?').map_or((path, self.base.query()), |(path, query)| (path, Some(query)));
        url.set_path(&match path {
            _ if path.starts_with('/') => format!("{}{path}", base.trim_end_matches("/v1").trim_end_matches("/api")),
            _ if base.split('/').any(is_version) => format!("{base}/{path}"),
            _ => format!("{base}/v1/{path}"),
        });
        url.set_query(query);
        url
    }

    /// A POST if there is a body.
    pub async fn send(&self, path: &str, body: Option<&Value>) -> Result<Response, String> {
        let (url, runtime) = (self.url(path), self.runtime);
        let fetch = || async { self.keychain.fetch(self.account()).await.map(Some) };
        let key = self
            .key
            .get_or_try_init(fetch)
            .await
            .map_err(|problem| format!("{problem}, or run `wisp models login {runtime}` again"))?;
        let client = http::client_for(&url, false)?;
        let request = body.map_or_else(|| client.get(url.clone()), |body| client.post(url.clone()).json(body));
        let sent = key.iter().fold(request, |request, key| request.bearer_auth(key)).send().await;
        sent.map_err(|error| {
            format!("it cannot be reached ({}); start it, or check {runtime}.baseURL", http::cause(&error))
        })
    }

    /// Null if the server has no such page. An error is one that may pass, so nothing can be concluded from it.
    pub async fn look_up(&self, path: &str, body: Option<&Value>) -> Result<Value, String> {
        loop {
            let asking = async {
                let response = self.send(path, body).await?;
                Ok::<_, String>((response.status(), http::body(response, MAX_BODY_BYTES).await.unwrap_or_default()))
            };
            let (status, bytes) = tokio::time::timeout(LOOKUP_PATIENCE, asking)
                .await
                .map_err(|_| "it does not answer; its own log may say why")??;
            let page: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            match status {
                _ if status.is_success() => return Ok(page),
                StatusCode::SERVICE_UNAVAILABLE if page["error"]["message"] == LOADING => {
                    tokio::time::sleep(LOADING_POLL).await
                }
                StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => {
                    return Err(format!("it answered {status}; try again in a while"));
                }
                _ => return Ok(Value::Null),
            }
        }
    }

    /// A server may quote a key that it rejects.
    pub fn without_key(&self, text: &str) -> String {
        self.key
            .get()
            .into_iter()
            .flatten()
            .filter(|key| key.len() > 3)
            .fold(text.into(), |text, key| text.replace(key, "(the key)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_works_with_or_without_its_version() {
        let urls = |base: &str| {
            let settings = config::Backend { base_url: Some(base.into()), ..Default::default() };
            let endpoint = Endpoint::new(Runtime::OpenAi, &settings, None, &Keychain("".into())).unwrap();
            ["models", "/props?model=a"].map(|path| endpoint.url(path).to_string())
        };
        for base in ["http://h", "http://h/", " http://h/v1/"] {
            assert_eq!(urls(base), ["http://h/v1/models", "http://h/props?model=a"]);
        }
        assert_eq!(urls("https://h/v1beta/openai?k=1")[0], "https://h/v1beta/openai/models?k=1");
    }
}
