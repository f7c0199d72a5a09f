use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt};
use tonic::{Request, Response, Streaming};
use wisp_agent::{Calling, EntryPoint, Input, Lineage, Options, Session, ToolUse};
use wisp_door::{Asking, Stop};
use wisp_proto::v1::session_input::Input as Message;
use wisp_proto::v1::sessions_server::Sessions;
use wisp_proto::{status_of, v1};
use wisp_store::feed::{self, Feed};
use wisp_types::request::{Answer, Via};
use wisp_types::{Failure, Mode, Update};

use super::{Api, Reply, Updates, caller, document, is_person, lineage, mode};

/// How many inputs may wait behind the one in hand.
const MAX_QUEUED: usize = 64;

fn calling(agent: Option<v1::CallingAgent>, entry_point: EntryPoint) -> Result<Option<Calling>, Failure> {
    if !matches!(entry_point, EntryPoint::Mcp | EntryPoint::Hook) {
        return Ok(None);
    }
    let v1::CallingAgent { name, run, thread, tool, arguments } =
        agent.ok_or_else(|| Failure::usage("the session does not say which agent it is for"))?;
    let arguments = serde_json::from_str(&arguments).unwrap_or_default();
    Ok(Some(Calling {
        name,
        run,
        using: (entry_point == EntryPoint::Mcp).then_some(ToolUse { thread, tool, arguments }),
    }))
}

fn options(start: v1::SessionStart, is_person: bool, lineage: Lineage) -> Result<Options, Failure> {
    let entry_point: EntryPoint = start.entry_point.parse().map_err(Failure::usage)?;
    let asking = match start.asking() {
        v1::Asking::Refuse => Asking::Refuse,
        // Chat and an MCP client's dialog answer their own requests however they are driven; the rest only at a terminal.
        v1::Asking::Dialog if is_person || entry_point.is_chat() || entry_point == EntryPoint::Mcp => Asking::Dialog,
        v1::Asking::Dialog | v1::Asking::Inbox => Asking::Inbox,
    };
    let (model, instructions, tools) = (start.model, start.instructions, start.tools.map(|tools| tools.names));
    Ok(Options {
        entry_point,
        caller: caller(start.caller)?,
        model,
        instructions,
        tools,
        mode: mode(&start.mode)?,
        is_unsafe: start.r#unsafe,
        asking,
        schema: start.schema.as_deref().map(str::parse).transpose().map_err(Failure::usage)?,
        think: start.think.as_deref().map(str::parse).transpose().map_err(Failure::usage)?,
        resume: start.resume,
        save: start.save,
        request: start.request,
        is_person,
        is_rich: start.rich,
        lineage,
        calling: calling(start.agent, entry_point)?,
    })
}

/// A session's stream, in both directions.
struct Link {
    api: Api,
    messages: Streaming<v1::SessionInput>,
    feed: Feed,
    queued: VecDeque<Input>,
    /// Why the session is ending, once it is.
    ending: Option<&'static str>,
}

impl Link {
    async fn run(mut self, is_person: bool, lineage: Lineage) {
        let opened = match self.messages.message().await {
            Ok(Some(v1::SessionInput { input: Some(Message::Start(start)) })) => options(start, is_person, lineage)
                .and_then(|options| {
                    let (waits_for_store, open) =
                        (options.resume.is_some() || options.save.is_some() || options.calling.is_some(), |options| {
                            Session::open(&self.api.0.services, options, self.feed.clone())
                        });
                    if waits_for_store { tokio::task::block_in_place(|| open(options)) } else { open(options) }
                }),
            _ => Err(Failure::usage("a session's first input must be `start`")),
        };
        let mut session = match opened {
            Ok(session) => session,
            Err(failure) => return self.feed.send(Update::Failed(failure)),
        };
        self.feed.send(session.ready());
        while self.ending.is_none() {
            match self.queued.pop_front() {
                Some(input) => self.carry_out(&mut session, input).await,
                None => self.receive(&Stop::default()).await,
            }
        }
        session.close(self.ending.unwrap_or_default());
    }

    /// Runs an input to its end, even if the client goes, so that whatever it started is stopped and recorded.
    async fn carry_out(&mut self, session: &mut Session, input: Input) {
        let stop = Stop::default();
        let mut handling = pin!(session.handle(input, &stop));
        let update = loop {
            tokio::select! {
                update = &mut handling => break update,
                () = self.receive(&stop), if self.ending.is_none() => {}
            }
        };
        self.feed.send(if self.api.0.stopping.is_cancelled() {
            Update::Failed(Failure::runtime("the daemon was stopped"))
        } else {
            update
        });
    }

    async fn receive(&mut self, stop: &Stop) {
        let received = tokio::select! {
            message = self.messages.message() => message.ok().flatten().ok_or("the client closed it"),
            () = self.feed.closed() => Err("the client closed it"),
            () = self.api.0.stopping.cancelled() => Err("the daemon was stopped"),
        };
        match received.and_then(|message| {
            (self.queued.len() < MAX_QUEUED).then_some(message.input).ok_or("the client sent too much at once")
        }) {
            Err(why) => {
                self.ending = Some(why);
                stop.asked.cancel();
            }
            Ok(Some(Message::Prompt(text))) => self.queued.push_back(Input::Prompt(text)),
            Ok(Some(Message::Line(text))) => self.queued.push_back(Input::Line(text)),
            Ok(Some(Message::Exec(text))) => self.queued.push_back(Input::Exec(text)),
            Ok(Some(Message::Judge(line))) => self.queued.push_back(Input::Judge(line)),
            Ok(Some(Message::Perform(_))) => self.queued.push_back(Input::Perform),
            Ok(Some(Message::Inspect(what))) => self.queued.push_back(Input::Inspect(what)),
            Ok(Some(Message::Interrupt(_))) => stop.interrupt(),
            Ok(Some(Message::Answer(answer))) => self.answer(answer),
            Ok(Some(Message::Start(_)) | None) => {}
        }
    }

    /// Only this session's own requests can be answered here, since only their secrets are sent to its client.
    fn answer(&self, answer: v1::Answer) {
        let (inbox, feed) = (Arc::clone(&self.api.0.services.door.inbox), self.feed.clone());
        // In a task, because the answer is complete only once this session has taken it.
        tokio::spawn(async move {
            let submitted = async { inbox.submit(Answer::try_from(answer)?, Via::Session).await };
            _ = submitted.await.map_err(|failure| feed.send(Update::Note(failure.message)));
        });
    }
}

#[tonic::async_trait]
impl Sessions for Api {
    type OpenStream = Updates<v1::SessionUpdate>;

    async fn tools(&self, request: Request<v1::Caller>) -> Reply<v1::Document> {
        let visit = self
            .0
            .services
            .settings()
            .and_then(|settings| self.onlooker(Some(request.into_inner()), settings, Mode::Standard));
        document(&wisp_agent::catalogue(&visit.map_err(status_of)?))
    }

    async fn complete(&self, request: Request<v1::Unfinished>) -> Reply<v1::Document> {
        let v1::Unfinished { caller: from, text } = request.into_inner();
        document(&self.0.services.complete(&text, &caller(from).map_err(status_of)?).await)
    }

    async fn history(&self, _: Request<v1::Empty>) -> Reply<v1::Document> {
        document(&self.blocking(|state| state.services.history()).await?)
    }

    async fn open(&self, request: Request<Streaming<v1::SessionInput>>) -> Reply<Self::OpenStream> {
        let lineage = lineage(&request);
        let (is_person, (feed, mut updates)) = (is_person(&request), feed::channel());
        let link =
            Link { api: self.clone(), messages: request.into_inner(), feed, queued: VecDeque::new(), ending: None };
        self.0.sessions.spawn(link.run(is_person, lineage));
        Ok(Response::new(Box::pin(
            stream::poll_fn(move |context| updates.poll_next(context)).map(|update| Ok(update.into())),
        )))
    }
}
