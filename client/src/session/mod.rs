//! A client's end of a session's stream.

mod dialog;
mod keyboard;
mod view;

use dialog::Dialog;
use keyboard::Keyboard;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;
pub use view::View;
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{self, SessionStart};
use wisp_types::event::Details;
use wisp_types::{Failure, FailureKind, Update, VERSION};

use crate::cli::pull;
use crate::daemon::{Daemon, caller};
use crate::error::{EXIT_INTERRUPTED, Error, Result};
use crate::terminal;

/// Turns output into text, where a chunk may end within a character.
#[derive(Default)]
pub struct Decoder {
    unfinished: Vec<u8>,
}

impl Decoder {
    pub fn decode(&mut self, bytes: &[u8]) -> String {
        self.unfinished.extend(bytes);
        let partial = self.unfinished.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole: Vec<_> = self.unfinished.drain(..self.unfinished.len() - partial).collect();
        String::from_utf8_lossy(&whole).into()
    }
}

pub struct Link {
    pub daemon: Daemon,
    inputs: mpsc::UnboundedSender<v1::SessionInput>,
    updates: Streaming<v1::SessionUpdate>,
    pub session: String,
    pub model: String,
}

impl Link {
    /// On a first run at a terminal, offers a model first. `show` gets what comes before the session is ready.
    pub async fn open(start: SessionStart, mut show: impl FnMut(Update) -> Result) -> Result<Self> {
        let (daemon, start) = (Daemon::connect().await?, SessionStart { caller: Some(caller()?), ..start });
        if daemon.identity.version != VERSION
            && [&start.schema, &start.think, &start.resume, &start.save].iter().any(|it| it.is_some())
        {
            return Err(Failure::runtime(
                "that daemon may not know --schema, --think, --resume or --save, and would ignore them",
            )
            .into());
        }
        match Self::start(daemon.clone(), start.clone(), &mut show).await {
            Err(Error::Failure(failure)) if failure.kind == FailureKind::NoModel => {
                if !terminal::can_ask() {
                    return Err(pull::without_asking(&daemon, failure).await.into());
                }
                pull::offer(&daemon, pull::Consent::default()).await?;
                Self::start(daemon, start, show).await
            }
            opened => opened,
        }
    }

    pub async fn start(daemon: Daemon, start: SessionStart, mut show: impl FnMut(Update) -> Result) -> Result<Self> {
        let (inputs, queue) = mpsc::unbounded_channel();
        _ = inputs.send(v1::SessionInput { input: Some(Input::Start(start)) });
        let updates = daemon.sessions().open(UnboundedReceiverStream::new(queue)).await?.into_inner();
        let mut link = Self { daemon, inputs, updates, session: String::new(), model: String::new() };
        loop {
            match link.next().await? {
                Update::Ready { session, model } => return Ok(Self { session, model, ..link }),
                Update::Failed(failure) => return Err(failure.into()),
                other => show(other)?,
            }
        }
    }

    pub fn send(&self, input: Input) {
        // If the daemon has gone, the next read says so.
        _ = self.inputs.send(v1::SessionInput { input: Some(input) });
    }

    pub async fn next(&mut self) -> Result<Update> {
        loop {
            let message =
                self.updates.message().await?.ok_or_else(|| tonic::Status::unavailable("the session has ended"))?;
            if let Some(update) = message.into_update()? {
                return Ok(update);
            }
        }
    }

    /// Sends an input, and gives the update that ends it, with a failure as the error.
    pub async fn ending_of(&mut self, input: Input) -> Result<Update> {
        self.send(input);
        loop {
            match self.next().await? {
                Update::Failed(failure) => return Err(failure.into()),
                ending if ending.ends_input() => return Ok(ending),
                _ => {}
            }
        }
    }

    /// Sends an input, shows what comes of it, and gives the update that ends it.
    pub async fn exchange(&mut self, input: Input, view: &mut View) -> Result<Update> {
        let mut interrupts = signal(SignalKind::interrupt())?;
        let quiet = view.takes_typing.then(Keyboard::quiet).flatten();
        let (mut dialog, mut presses) = (None::<Dialog>, 0);
        self.send(input);
        loop {
            let typed = async {
                match &mut dialog {
                    Some(dialog) => dialog.answer().await,
                    None => std::future::pending().await,
                }
            };
            let update = tokio::select! {
                update = self.next() => update.inspect_err(|_| view.clear())?,
                answer = typed => {
                    self.send(Input::Answer(answer?.into()));
                    continue;
                }
                _ = interrupts.recv() => {
                    // The first press stops it, the second kills it, and the third gives up on the daemon.
                    presses += 1;
                    if presses == 3 {
                        return Err(Error::Exit(EXIT_INTERRUPTED));
                    }
                    self.send(Input::Interrupt(v1::Empty {}));
                    continue;
                }
            };
            match update {
                Update::Asked(ticket) => {
                    view.clear();
                    dialog = Some(Dialog::open(*ticket, self.daemon.clone(), view.typeahead.gather())?);
                }
                Update::Event(event)
                    if matches!(event.details, Details::ApprovalSettled(_) | Details::InquirySettled(_)) =>
                {
                    dialog.take().into_iter().for_each(|dialog| view.typeahead.keep(&dialog.close()));
                    view.show(&Update::Event(event))?;
                }
                ending if ending.ends_input() => {
                    quiet.iter().for_each(|_| _ = view.typeahead.gather());
                    return view.show(&ending).map(|()| ending);
                }
                other => view.show(&other)?,
            }
        }
    }

    /// Waits for the daemon to record the session's end, so that it is there for the next command to read.
    pub async fn close(self) {
        let Self { inputs, mut updates, .. } = self;
        drop(inputs);
        while let Ok(Some(_)) = updates.message().await {}
    }
}
