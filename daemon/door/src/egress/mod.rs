//! The egress gate: an HTTP proxy that lives as long as one command and is its only way out.

mod request;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use request::ProxyRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use wisp_gate::hosts::{self, HostRules, Listing};
use wisp_sandbox::Sandbox;
use wisp_sandbox::launch::PRIVATE_PROXY_PORT;
use wisp_types::event::EgressDecision;
use wisp_types::request::{RequestKind, Subject};
use wisp_types::{Level, Scope, Update, id};

use crate::visit::values;
use crate::{Step, Visit};

const MAX_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Proxy {
    /// Where commands share the machine's loopback. Elsewhere the launcher makes it, in the command's namespace.
    listener: Option<std::net::TcpListener>,
    /// Other programs can reach the listener.
    is_shared: bool,
    credential: String,
}

impl Proxy {
    pub fn new(sandbox: &Sandbox) -> io::Result<Self> {
        let listener =
            sandbox.shares_loopback().then(|| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?;
        Ok(Self { is_shared: listener.is_some(), listener, credential: format!("wisp:{}", id::random(32)) })
    }

    pub fn awaits_listener(&self) -> bool {
        self.listener.is_none()
    }

    pub fn listen_on(&mut self, sent: OwnedFd) {
        self.listener = Some(sent.into());
    }

    pub fn port(&self) -> u16 {
        self.listener
            .as_ref()
            .and_then(|listener| listener.local_addr().ok())
            .map_or(PRIVATE_PROXY_PORT, |address| address.port())
    }

    pub fn variables<'a>(&self) -> Vec<(&'a str, OsString)> {
        let url = format!("http://{}@127.0.0.1:{}", self.credential, self.port());
        let through = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"]
            .map(|name| (name, url.as_str()));
        let others = [("no_proxy", ""), ("NO_PROXY", ""), ("NODE_USE_ENV_PROXY", "1")];
        through.into_iter().chain(others).map(|(name, value)| (name, value.into())).collect()
    }
}

struct Gatekeeper<'a> {
    visit: &'a Visit,
    step: Step<'a>,
    directory: &'a Path,
    rules: HostRules,
    /// What a connection must present, where other programs could reach the listener.
    authorization: Option<String>,
    /// What the person said during this command. Held while asking, so that ten connections are one question.
    answers: Mutex<HashMap<String, Result<String, String>>>,
}

impl Visit {
    pub(crate) async fn serve_proxy(&self, step: Step<'_>, proxy: Option<&Proxy>, directory: &Path) {
        let Some(Proxy { listener: Some(listener), is_shared, credential }) = proxy else { return };
        let settings = &self.config().command_policy.sandbox;
        let gatekeeper = Gatekeeper {
            visit: self,
            step,
            directory,
            rules: HostRules { allowed: values(&settings.allowed_domains), denied: values(&settings.denied_domains) },
            authorization: is_shared.then(|| format!("Basic {}", BASE64_STANDARD.encode(credential))),
            answers: Mutex::default(),
        };
        let listening = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener.try_clone()?));
        let Ok(listener) = listening else { return };
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((client, _)) => connections.push(gatekeeper.serve(client)),
                    // Descriptors may have run out for a moment.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
                Some(_) = connections.next() => {}
            }
        }
    }
}

async fn respond(client: &mut TcpStream, status: &str, why: &str) -> io::Result<()> {
    let body = format!("wisp: {why}\n");
    let head = format!(
        "HTTP/1.1 {status}\r\nProxy-Authenticate: Basic\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    client.write_all((head + &body).as_bytes()).await
}

impl Gatekeeper<'_> {
    async fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(4096);
        let ProxyRequest { host, port, authorization, forwarded, length } = loop {
            if tokio::time::timeout(CONNECT_TIMEOUT, client.read_buf(&mut bytes)).await?? == 0 {
                return Ok(());
            }
            match request::parse(&bytes) {
                Ok(Some(request)) => break request,
                Ok(None) => {}
                Err(why) => return respond(&mut client, "400 Bad Request", why).await,
            }
        };
        if self.authorization.as_ref().is_some_and(|wanted| id::sha256(wanted) != id::sha256(authorization)) {
            return respond(&mut client, "407 Proxy Authentication Required", "this proxy serves one command").await;
        }
        let decision = self.decide(&host, port).await;
        let reason = decision.as_ref().map_or_else(Clone::clone, |(_, reason)| reason.clone());
        let recorded = self
            .step
            .recorder
            .commit(EgressDecision { host: host.clone(), port, allowed: decision.is_ok(), reason })
            .await;
        let addresses = match recorded.map_err(|failure| failure.message).and(decision) {
            Ok((addresses, _)) => addresses,
            Err(reason) => {
                let why = format!("the connection to {host}:{port} was refused: {reason}");
                self.step.recorder.tell(Update::Note(why.clone()));
                return respond(&mut client, "403 Forbidden", &why).await;
            }
        };
        // To the addresses that were checked, not to whatever the name resolves to next.
        let Ok(Ok(mut server)) = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(addresses.as_slice())).await
        else {
            return respond(&mut client, "502 Bad Gateway", &format!("{host}:{port} cannot be reached")).await;
        };
        match forwarded {
            Some(head) => server.write_all(&head).await?,
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        }
        server.write_all(&bytes[length..]).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    /// The addresses to connect to and why that is allowed, or why not.
    async fn decide(&self, host: &str, port: u16) -> Result<(Vec<SocketAddr>, String), String> {
        let listing = self.rules.listing(host, port);
        // A name is looked up only once it is allowed: a look-up is itself a message to whoever owns the name.
        let reason = match listing {
            Listing::Denied => return Err("it is in commandPolicy.sandbox.deniedDomains".into()),
            Listing::Named | Listing::Covered => "it is in commandPolicy.sandbox.allowedDomains".into(),
            Listing::Unlisted => self.ask(host, port).await?,
        };
        let addresses: Vec<_> = tokio::net::lookup_host((host, port)).await.map(Iterator::collect).unwrap_or_default();
        let says_where_it_is =
            listing == Listing::Unlisted && (host.parse::<IpAddr>().is_ok() || hosts::is_loopback(host));
        for address in addresses.iter().map(SocketAddr::ip) {
            if self.rules.names_as_denied(address, port) {
                return Err(format!("its address {address} is in commandPolicy.sandbox.deniedDomains"));
            }
            if hosts::is_private(address) && listing != Listing::Named && !says_where_it_is {
                return Err(format!(
                    "it resolves to the private address {address}, so it needs its own entry in allowedDomains"
                ));
            }
        }
        Ok((addresses, reason))
    }

    async fn ask(&self, host: &str, port: u16) -> Result<String, String> {
        let command = format!("connect to {host}:{port}");
        let mut answers = self.answers.lock().await;
        if let Some(answer) = answers.get(&command) {
            return answer.clone();
        }
        let subject = Subject::new(RequestKind::Host, command.clone(), self.directory.into(), Level::Moderate);
        let subject = Subject { widest_scope: Some(Scope::Always), ..subject };
        let answer = self.visit.admit_exact(self.step, subject, vec!["is not in allowedDomains".into()]).await;
        let answer = answer.map(|admitted| admitted.into_reason()).map_err(|refusal| refusal.verdict_and_reason().1);
        answers.insert(command, answer.clone());
        answer
    }
}
