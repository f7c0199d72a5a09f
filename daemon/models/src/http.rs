//! The HTTP clients, made when first needed: loading the system's certificates takes a while.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Url};

pub fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(wisp_gate::hosts::is_loopback)
}

/// Loopback never goes through a proxy. A prompt never follows a redirect, which could take it off this machine.
pub fn client_for(url: &Url, follows_redirects: bool) -> Result<Client, String> {
    static CLIENTS: [[OnceLock<Result<Client, String>>; 2]; 2] = [const { [const { OnceLock::new() }; 2] }; 2];
    let is_direct = is_loopback(url);
    let build = || {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds and cross-checks anywhere")]
        let provider = rustls::crypto::ring::default_provider();
        _ = provider.install_default();
        let builder = Client::builder()
            .user_agent(concat!("wisp/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20));
        // An idle connection would need a timer to close it.
        let builder = builder.pool_max_idle_per_host(0).redirect(if follows_redirects {
            Policy::default()
        } else {
            Policy::none()
        });
        if is_direct { builder.no_proxy() } else { builder }.build().map_err(|error| cause(&error))
    };
    CLIENTS[usize::from(is_direct)][usize::from(follows_redirects)].get_or_init(build).clone()
}

/// The innermost cause, which is the one that says what happened.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// A reply's body, or as much of it as `limit` allows.
pub async fn body(mut response: reqwest::Response, limit: usize) -> reqwest::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await?.filter(|_| bytes.len() < limit) {
        bytes.extend(chunk);
    }
    Ok(bytes)
}
