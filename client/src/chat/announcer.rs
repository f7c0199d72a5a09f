//! Other sessions' requests, told above the line that is being typed.

use std::convert::Infallible;

use rustyline::ExternalPrinter;
use tonic::Streaming;
use wisp_proto::v1::Document;
use wisp_types::request::{Request, RequestKind};

use super::editor::Editor;
use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::{self, MUTED, Para, span};
use crate::request::{asker, describe};
use crate::terminal;

/// More new requests than this at once are only counted.
const MAX_DESCRIBED: usize = 3;

pub struct Announcer {
    lists: Streaming<Document>,
    printer: Option<Box<dyn ExternalPrinter + Send>>,
    known: Vec<Request>,
}

fn announcement(request: &Request) -> Vec<Para> {
    let (id, desk) = (&request.id, request.subject.kind.desk());
    let [yes, no] = match request.subject.kind {
        RequestKind::Fact => ["keep", "drop"],
        RequestKind::Question => ["answer", "decline"],
        _ => ["approve", "deny"],
    };
    let how = format!("asked by {}: /{desk} {yes} {id}, or {no}", asker(request));
    [describe(request), vec![Para::new([span(MUTED, how)]).marked(MUTED, "  ")]].concat()
}

impl Announcer {
    pub async fn new(daemon: &Daemon, editor: &mut Editor) -> Result<Self> {
        Ok(Self { lists: daemon.watch_inbox().await?, printer: editor.printer(), known: Vec::new() })
    }

    /// Of the lists that came while it was not running, only the last counts: the rest had this chat's own requests.
    async fn latest(&mut self) -> Option<Vec<Request>> {
        let mut list = self.lists.message().await.ok()??;
        while let Ok(later) = tokio::time::timeout(std::time::Duration::from_millis(20), self.lists.message()).await {
            list = later.ok()??;
        }
        list.parse().ok()
    }

    pub async fn run(&mut self) -> Infallible {
        while let Some(requests) = self.latest().await {
            let is_among = |request: &Request, all: &[Request]| all.iter().any(|other| other.id == request.id);
            let gone = self.known.iter().filter(|request| !is_among(request, &requests));
            let mut paras: Vec<_> =
                gone.map(|it| Para::new([span(MUTED, format!("request {} is settled", it.id))])).collect();
            match requests.iter().filter(|request| !is_among(request, &self.known)).collect::<Vec<_>>() {
                new if new.len() <= MAX_DESCRIBED => paras.extend(new.into_iter().flat_map(announcement)),
                new => paras.push(Para::new([span(
                    render::CAUTION,
                    format!("{} requests are waiting: wisp inbox", new.len()),
                )])),
            }
            self.known = requests;
            let text: String =
                render::rows(&paras, terminal::columns()).iter().map(|row| render::painted(row) + "\n").collect();
            if let Some(printer) = self.printer.as_mut().filter(|_| !text.is_empty()) {
                _ = printer.print(text);
            }
        }
        // The daemon has gone, which the next line will find out.
        std::future::pending().await
    }
}
