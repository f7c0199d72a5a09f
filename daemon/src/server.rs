//! Serving until told to stop, and then stopping in good order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::Server;
use wisp_proto::v1::{
    audit_server, classifiers_server, config_server, daemon_server, facts_server, gate_server, inbox_server,
    models_server, sessions_server, threads_server, trust_server, turns_server,
};
use wisp_proto::{DESCRIPTORS, MAX_MESSAGE_BYTES, socket};

use wisp_store::journal::Journal;

use crate::access::AccessLayer;
use crate::peer::Connection;
use crate::services::Api;
use crate::startup::Started;
use crate::state::State;
use crate::tenure::Tenure;

/// Long enough for a command that ignores SIGTERM to be killed and recorded.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
/// For the last replies to reach their clients.
const FAREWELL: Duration = Duration::from_millis(300);

/// Unoptimised, a program's nested call needs more than the usual 2 MiB. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;

pub fn run(Started { state, listener, is_activated, lock }: Started) -> Result<()> {
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let state = Arc::new(state);
    let served = runtime.block_on(serve(Api(Arc::clone(&state)), listener, is_activated));
    runtime.shutdown_timeout(FAREWELL);
    let synced = state.services.journal.sync();
    // The lock goes with the process, so that whoever waits for it knows that the daemon is gone.
    std::mem::forget(lock);
    served.and(synced.map_err(Into::into))
}

async fn serve(api: Api, listener: std::os::unix::net::UnixListener, is_activated: bool) -> Result<()> {
    let state = Arc::clone(&api.0);
    let tenure = Arc::new(Tenure::new(state.home.path()));
    leave_when_displaced(Arc::clone(&state), Arc::clone(&tenure))?;
    // Commands can run without it, and it is tried again whenever the person looks.
    _ = state.inbox().resume().await.inspect_err(|failure| tracing::error!("{failure}"));
    listener.set_nonblocking(true)?;
    let door = Arc::clone(&state.services.door);
    let connections = UnixListenerStream::new(UnixListener::from_std(listener)?)
        .map(move |accepted| accepted.map(|stream| Connection::new(stream, &door)));
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let router = Server::builder()
        .layer(AccessLayer)
        .add_service(daemon_server::DaemonServer::new(api.clone()))
        .add_service(sessions_server::SessionsServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(gate_server::GateServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .add_service(
            classifiers_server::ClassifiersServer::new(api.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
        .add_service(inbox_server::InboxServer::new(api.clone()))
        .add_service(facts_server::FactsServer::new(api.clone()))
        .add_service(threads_server::ThreadsServer::new(api.clone()))
        .add_service(trust_server::TrustServer::new(api.clone()))
        .add_service(turns_server::TurnsServer::new(api.clone()))
        .add_service(audit_server::AuditServer::new(api.clone()))
        .add_service(config_server::ConfigServer::new(api.clone()))
        .add_service(models_server::ModelsServer::new(api.clone()))
        .add_service(tonic_health::server::health_reporter().1)
        .add_service(reflection().build_v1()?)
        .add_service(reflection().build_v1alpha()?);
    let serving =
        tokio::spawn(router.serve_with_incoming_shutdown(connections, state.stopping.clone().cancelled_owned()));
    tokio::spawn(keep_index(Arc::clone(&state.services.journal)));
    tokio::task::spawn_blocking(move || api.0.warm_up());
    tracing::info!("wispd {} is serving {}", wisp_types::VERSION, state.home.path().display());

    tokio::select! {
        () = state.stopping.cancelled() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    if !is_activated && !tenure.socket.is_lost() && !tenure.lock.is_lost() {
        _ = std::fs::remove_file(state.home.path().join(socket::FILE_NAME));
    }
    state.stopping.cancel();
    state.sessions.close();
    _ = tokio::time::timeout(STOP_PATIENCE, state.sessions.wait()).await;
    _ = tokio::time::timeout(FAREWELL, serving).await;
    tracing::info!("stopped");
    Ok(())
}

/// So that no query has more than one file of the journal to index first.
async fn keep_index(journal: Arc<Journal>) {
    loop {
        let indexed = Arc::clone(&journal);
        _ = tokio::task::spawn_blocking(move || indexed.catch_up_index()).await;
        journal.rotated().await;
    }
}

/// A daemon whose home has gone stops at once. One that has only lost its socket lets its sessions end first.
fn leave_when_displaced(state: Arc<State>, tenure: Arc<Tenure>) -> std::io::Result<()> {
    let runtime = tokio::runtime::Handle::current();
    let watching = move || {
        if tenure.wait_until(|it| it.lock.is_lost() || it.socket.is_lost()) {
            let draining = Arc::clone(&state);
            runtime.spawn(async move {
                for work in [&draining.sessions, &draining.services.pulls.tasks] {
                    work.close();
                    work.wait().await;
                }
                draining.stopping.cancel();
            });
        }
        if tenure.wait_until(|it| it.lock.is_lost()) {
            state.stopping.cancel();
        }
    };
    std::thread::Builder::new().name("tenure".into()).spawn(watching).map(drop)
}
