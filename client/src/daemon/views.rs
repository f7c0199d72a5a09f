//! What more than one face reads from the daemon.

use wisp_proto::v1::{Empty, OutputName, RequestId, ThreadName, Unfinished};
use wisp_types::changes::Preview;
use wisp_types::thread::Transcript;
use wisp_types::view::{Completions, Output};

use super::{Daemon, caller};
use crate::error::Result;

impl Daemon {
    pub async fn transcript(&self, name: &str) -> Result<Transcript> {
        let mut parts = self.threads().show(ThreadName { name: name.into() }).await?.into_inner();
        let first = parts.message().await?.ok_or_else(|| tonic::Status::unavailable("the daemon is stopping"))?;
        let mut whole: Transcript = first.parse()?;
        while let Some(part) = parts.message().await? {
            whole.messages.extend(part.parse::<Transcript>()?.messages);
        }
        Ok(whole)
    }

    pub async fn output(&self, name: OutputName) -> Result<Output> {
        Ok(self.threads().output(name).await?.get_ref().parse()?)
    }

    pub async fn preview(&self, id: String) -> Result<Preview> {
        Ok(self.inbox().preview(RequestId { id }).await?.get_ref().parse()?)
    }

    /// For a dialog, which stays open whatever comes of it.
    pub async fn preview_text(self, id: String) -> String {
        self.preview(id).await.map_or_else(|error| format!("There is no preview: {}", error.message()), |it| it.text())
    }

    /// A chat goes on without it if it cannot be had.
    pub async fn history(&self) -> Vec<String> {
        self.sessions().history(Empty {}).await.ok().and_then(|reply| reply.get_ref().parse().ok()).unwrap_or_default()
    }

    /// `cursor` is a byte of `line`.
    pub async fn complete(&self, line: &str, cursor: usize) -> Completions {
        let text = &line[..line.floor_char_boundary(cursor)];
        let reply = self.sessions().complete(Unfinished { caller: caller().ok(), text: text.into() }).await;
        let found = reply.ok().and_then(|reply| reply.get_ref().parse::<Completions>().ok());
        found.filter(|found| text.is_char_boundary(found.from)).unwrap_or_default()
    }
}
