//! Who may call what: one table, and one layer that enforces it before any service sees a request.

use std::future::{Ready, ready};
use std::task::{Context, Poll};

use futures_util::future::Either;
use tonic::Status;
use tower::{Layer, Service};

use crate::peer::Peer;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Class {
    Read,
    /// It does something, but nothing that the gate does not decide on.
    Act,
    PersonOnly,
}

/// An RPC that is not here is refused. One that changes the config is person-only when the change loosens the rules,
/// which only the service can tell.
const CLASSES: &[(&str, Class)] = &[
    ("/wisp.v1.Daemon/Hello", Class::Read),
    ("/wisp.v1.Daemon/Status", Class::Read),
    ("/wisp.v1.Daemon/Doctor", Class::Read),
    ("/wisp.v1.Daemon/Stop", Class::Act),
    ("/wisp.v1.Sessions/Open", Class::Act),
    ("/wisp.v1.Sessions/Tools", Class::Read),
    ("/wisp.v1.Sessions/Complete", Class::Read),
    ("/wisp.v1.Sessions/History", Class::Read),
    ("/wisp.v1.Threads/List", Class::Read),
    ("/wisp.v1.Threads/Output", Class::Read),
    ("/wisp.v1.Threads/Show", Class::Read),
    ("/wisp.v1.Threads/Delete", Class::Act),
    ("/wisp.v1.Turns/List", Class::Read),
    ("/wisp.v1.Turns/Diff", Class::Read),
    ("/wisp.v1.Turns/Plan", Class::PersonOnly),
    ("/wisp.v1.Turns/Revert", Class::PersonOnly),
    ("/wisp.v1.Trust/List", Class::Read),
    ("/wisp.v1.Trust/Grant", Class::PersonOnly),
    ("/wisp.v1.Trust/Revoke", Class::Act),
    ("/wisp.v1.Gate/Check", Class::Read),
    ("/wisp.v1.Gate/ListGrants", Class::Read),
    ("/wisp.v1.Gate/Revoke", Class::Act),
    ("/wisp.v1.Classifiers/List", Class::Read),
    ("/wisp.v1.Classifiers/Measure", Class::Read),
    ("/wisp.v1.Classifiers/Train", Class::Act),
    ("/wisp.v1.Classifiers/Remove", Class::Act),
    ("/wisp.v1.Classifiers/Use", Class::PersonOnly),
    ("/wisp.v1.Inbox/Pending", Class::Read),
    ("/wisp.v1.Inbox/Watch", Class::Read),
    ("/wisp.v1.Inbox/Notify", Class::Act),
    ("/wisp.v1.Inbox/Claim", Class::PersonOnly),
    ("/wisp.v1.Inbox/Preview", Class::PersonOnly),
    ("/wisp.v1.Inbox/Submit", Class::PersonOnly),
    ("/wisp.v1.Facts/List", Class::Read),
    ("/wisp.v1.Facts/OfRun", Class::Read),
    ("/wisp.v1.Facts/Propose", Class::Act),
    ("/wisp.v1.Facts/Delete", Class::PersonOnly),
    ("/wisp.v1.Audit/Read", Class::Read),
    ("/wisp.v1.Audit/Verify", Class::Read),
    ("/wisp.v1.Config/Show", Class::Read),
    ("/wisp.v1.Config/Change", Class::Act),
    ("/wisp.v1.Models/List", Class::Read),
    ("/wisp.v1.Models/Plan", Class::Read),
    ("/wisp.v1.Models/Pull", Class::Act),
    ("/wisp.v1.Models/Use", Class::Act),
    ("/wisp.v1.Models/Enable", Class::Act),
    ("/wisp.v1.Models/Disable", Class::Act),
    ("/wisp.v1.Models/Remove", Class::Act),
    ("/wisp.v1.Models/Check", Class::Act),
    ("/wisp.v1.Models/Login", Class::Act),
    ("/grpc.health.v1.Health/Check", Class::Read),
    ("/grpc.health.v1.Health/Watch", Class::Read),
    ("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", Class::Read),
    ("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", Class::Read),
];

fn admit(peer: Peer, path: &str) -> Result<(), Status> {
    let class = CLASSES.iter().find(|(listed, _)| *listed == path).map(|(_, class)| *class);
    match (peer, class) {
        (Peer::Stranger, _) => Err(Status::permission_denied("this daemon serves only the user who started it")),
        (Peer::Command, _) => Err(Status::permission_denied(
            "a command that wisp started cannot talk to wisp; run this in a terminal of your own",
        )),
        (_, None) => Err(Status::unimplemented("there is no such call")),
        (Peer::Program, Some(Class::PersonOnly)) => {
            Err(Status::permission_denied("only a person can do this; run it in a terminal, with nothing piped in"))
        }
        (Peer::Program | Peer::Person, Some(_)) => Ok(()),
    }
}

#[derive(Clone)]
pub struct AccessLayer;

impl<S> Layer<S> for AccessLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded(inner)
    }
}

#[derive(Clone)]
pub struct Guarded<S>(S);

impl<S, In, Out: Default> Service<http::Request<In>> for Guarded<S>
where
    S: Service<http::Request<In>, Response = http::Response<Out>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<S::Response, S::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: http::Request<In>) -> Self::Future {
        let peer = Peer::behind(request.extensions()).0;
        match admit(peer, request.uri().path()) {
            Ok(()) => Either::Left(self.0.call(request)),
            Err(status) => {
                tracing::warn!("refused {} to a peer of kind {peer:?}", request.uri().path());
                Either::Right(ready(Ok(status.into_http())))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;

    #[test]
    fn the_table_has_exactly_the_rpcs_of_the_contract() {
        let files = prost_types::FileDescriptorSet::decode(wisp_proto::DESCRIPTORS).unwrap().file;
        let services = files.iter().flat_map(|file| &file.service);
        let mut declared: Vec<_> = services
            .flat_map(|service| service.method.iter().map(|rpc| format!("/wisp.v1.{}/{}", service.name(), rpc.name())))
            .collect();
        let mut listed: Vec<_> =
            CLASSES.iter().map(|(path, _)| *path).filter(|path| path.starts_with("/wisp.")).collect();
        declared.sort();
        listed.sort_unstable();
        assert_eq!(declared, listed);
    }

    #[test]
    fn each_peer_gets_only_its_classes() {
        let paths =
            ["/wisp.v1.Inbox/Pending", "/wisp.v1.Sessions/Open", "/wisp.v1.Inbox/Submit", "/wisp.v1.Inbox/Unlisted"];
        let admitted = |peer| paths.map(|path| admit(peer, path).is_ok());
        assert_eq!(admitted(Peer::Person), [true, true, true, false]);
        assert_eq!(admitted(Peer::Program), [true, true, false, false]);
        assert_eq!([admitted(Peer::Command), admitted(Peer::Stranger)], [[false; 4]; 2]);
    }
}
