use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};
use wisp_proto::v1;
use wisp_proto::v1::audit_server::Audit;
use wisp_store::journal::{Chain, Position, Query};
use wisp_types::Failure;

use super::{Api, Reply};

type Lines = Result<v1::AuditLines, Status>;

fn unreadable(error: std::io::Error) -> Failure {
    Failure::runtime(format!("the journal cannot be read: {error}"))
}

impl Api {
    /// Reads on from a position, so a slow reader holds nothing but its place.
    async fn send_lines(
        &self,
        query: Query,
        last: Option<u64>,
        follow: bool,
        client: &mpsc::Sender<Lines>,
    ) -> Result<(), Status> {
        let mut growth = self.0.services.journal.growth();
        let mut position = None;
        loop {
            let query = query.clone();
            let reading = self.blocking(move |state| {
                let journal = &state.services.journal;
                let first =
                    || last.map_or(Ok(Position::default()), |count| journal.start_of_last(&query, count as usize));
                position.map_or_else(first, Ok).and_then(|start| journal.read(&query, start)).map_err(unreadable)
            });
            let (lines, next) = reading.await?;
            position = Some(next);
            let goes_on = match lines.is_empty() {
                false => client.send(Ok(v1::AuditLines { lines })).await.is_ok(),
                true if follow => tokio::select! {
                    changed = growth.changed() => changed.is_ok(),
                    () = client.closed() => false,
                    () = self.0.stopping.cancelled() => false,
                },
                true => false,
            };
            if !goes_on {
                return Ok(());
            }
        }
    }
}

#[tonic::async_trait]
impl Audit for Api {
    type ReadStream = ReceiverStream<Lines>;

    async fn read(&self, request: Request<v1::AuditQuery>) -> Reply<Self::ReadStream> {
        let v1::AuditQuery { session, kinds, tool, last, since_unix_ms, follow } = request.into_inner();
        let query = Query {
            most_bytes: None,
            session,
            kinds,
            tool,
            since: since_unix_ms.and_then(|time| jiff::Timestamp::from_millisecond(time).ok()),
        };
        let (api, (client, lines)) = (self.clone(), mpsc::channel(1));
        tokio::spawn(async move {
            if let Err(status) = api.send_lines(query, last, follow, &client).await {
                _ = client.send(Err(status)).await;
            }
        });
        Ok(Response::new(ReceiverStream::new(lines)))
    }

    async fn verify(&self, _: Request<v1::Empty>) -> Reply<v1::ChainReport> {
        let Chain { events, problem } =
            self.blocking(|state| state.services.journal.verify().map_err(unreadable)).await?;
        Ok(Response::new(v1::ChainReport { events, problem }))
    }
}
