//! The gRPC services. Each turns a message into plain types, calls the crate that knows, and turns the result back.

mod audit;
mod classifiers;
mod config;
mod daemon;
mod facts;
mod gate;
mod inbox;
mod models;
mod sessions;
mod threads;
mod trust;
mod turns;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::pin::Pin;
use std::sync::Arc;

use futures_util::Stream;
use tonic::{Request, Response, Status};
use wisp_agent::Lineage;
use wisp_door::{Asking, Caller, Terms, Visit};
use wisp_proto::{status_of, v1};
use wisp_store::config::Loaded;
use wisp_types::{Failure, Mode};

use crate::peer::Peer;
use crate::state::State;

#[derive(Clone)]
pub struct Api(pub Arc<State>);

type Reply<T> = Result<Response<T>, Status>;

type Updates<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

fn document(value: &impl serde::Serialize) -> Reply<v1::Document> {
    Ok(Response::new(v1::Document::of(value)))
}

fn done() -> Reply<v1::Empty> {
    Ok(Response::new(v1::Empty {}))
}

fn is_person<T>(request: &Request<T>) -> bool {
    Peer::behind(request.extensions()).0 == Peer::Person
}

fn lineage<T>(request: &Request<T>) -> Lineage {
    Peer::behind(request.extensions()).1
}

fn caller(message: Option<v1::Caller>) -> Result<Caller, Failure> {
    let v1::Caller { directory, environment, umask } =
        message.ok_or_else(|| Failure::usage("the request has no caller"))?;
    let variable = |entry: &Vec<u8>| {
        let (name, value) =
            entry.split_at(entry.iter().position(|&byte| byte == b'=').filter(|at| *at > 0 && !entry.contains(&0))?);
        Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    };
    Caller::new(OsStr::from_bytes(&directory).as_ref(), environment.iter().filter_map(variable).collect(), umask)
}

fn mode(name: &str) -> Result<Mode, Failure> {
    if name.is_empty() { Ok(Mode::Standard) } else { name.parse().map_err(Failure::usage) }
}

impl Api {
    /// For work that reads the disk or computes for a while.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Status> {
        let state = Arc::clone(&self.0);
        tokio::task::spawn_blocking(move || work(&state))
            .await
            .unwrap_or_else(|error| Err(Failure::runtime(error)))
            .map_err(status_of)
    }

    /// The door as a new session would find it, for judging lines without running them.
    fn onlooker(&self, from: Option<v1::Caller>, settings: Arc<Loaded>, mode: Mode) -> Result<Visit, Failure> {
        let terms = Terms {
            session: String::new(),
            thread: String::new(),
            client: "check".into(),
            mode,
            is_unsafe: false,
            asking: Asking::Refuse,
            agent: None,
        };
        self.0.services.visit(caller(from)?, settings, terms)
    }
}
