//! The Hugging Face hub's API.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::{Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;
use wisp_types::pull::PullFile;

use crate::{Repository, http};

const MAX_LISTING_BYTES: usize = 8 << 20;
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Where the caller's environment says that the hub and its cache are. It has no `Debug`, because of the token.
pub struct Hub {
    pub endpoint: Option<String>,
    pub token: Option<String>,
    pub cache: PathBuf,
}

pub struct Listing {
    pub commit: String,
    pub licence: String,
    /// The `model_type`, if the hub knows it.
    pub architecture: Option<String>,
    pub files: Vec<PullFile>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    oid: String,
    lfs: Option<Large>,
}

#[derive(Deserialize)]
struct Large {
    oid: String,
}

impl Hub {
    pub fn folder_of(&self, repository: &Repository) -> PathBuf {
        self.cache.join(format!("models--{}", repository.id.replace('/', "--")))
    }

    /// Asks for the bytes from `offset` on. The token goes to the hub alone: a redirect to another host drops it.
    pub(super) async fn get(&self, path: &str, offset: u64) -> Result<Response, String> {
        let endpoint = self.endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/');
        let url = Url::parse(&format!("{endpoint}/{path}")).map_err(|_| "HF_ENDPOINT is not a URL")?;
        let mut request =
            self.token.iter().fold(http::client_for(&url, true)?.get(url), |request, token| request.bearer_auth(token));
        if offset > 0 {
            request = request.header("range", format!("bytes={offset}-"));
        }
        let sent = tokio::time::timeout(PATIENCE, request.send())
            .await
            .map_err(|_| "the hub does not answer; try again later")?;
        let response = sent.map_err(|error| {
            format!("the hub cannot be reached ({}); check the network and try again", http::cause(&error))
        })?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) => Err(format!(
                "the hub answered {status}; check the name, and set HF_TOKEN if the model is private or gated"
            )),
            status => Err(format!("the hub answered {status}; try again later")),
        }
    }

    async fn json<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T, String> {
        let body = tokio::time::timeout(PATIENCE, http::body(self.get(path, 0).await?, MAX_LISTING_BYTES)).await;
        body.ok()
            .and_then(Result::ok)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .ok_or_else(|| "the hub's listing cannot be read".into())
    }

    pub(super) async fn listing(&self, id: &str) -> Result<Listing, String> {
        let about: Value = self.json(&format!("api/models/{id}")).await?;
        let commit =
            about["sha"].as_str().filter(|sha| crate::name::is_plain(sha)).ok_or("the hub names no commit for it")?;
        let tagged =
            about["tags"].as_array().into_iter().flatten().find_map(|tag| tag.as_str()?.strip_prefix("license:"));
        // Some mirrors list only branches. The digests still pin each file.
        let entries: Vec<Entry> = match self.json(&format!("api/models/{id}/tree/{commit}")).await {
            Ok(entries) => entries,
            Err(_) => self.json(&format!("api/models/{id}/tree/main")).await?,
        };
        let file = |entry: Entry| PullFile {
            name: entry.path,
            bytes: entry.size,
            digest: entry.lfs.map_or(entry.oid, |large| large.oid),
            cached: 0,
        };
        Ok(Listing {
            commit: commit.into(),
            licence: about["cardData"]["license"].as_str().or(tagged).unwrap_or("unknown").into(),
            architecture: about["config"]["model_type"].as_str().map(String::from),
            files: entries.into_iter().filter(|entry| entry.kind == "file").map(file).collect(),
        })
    }
}
