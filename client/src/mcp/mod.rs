//! `wisp mcp`: wisp as a tool of another agent. Each call is a session of its own in the daemon.

mod call;
mod elicitation;
mod resources;
mod transport;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use call::{Call, Stage};
use resources::{Address, CATALOGUE, Found};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, InputRequiredResult,
    ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, Resource, ResourceContents, ResourceTemplate,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::Mutex;
use wisp_proto::v1::session_input::Input;
use wisp_proto::v1::{Asking, CallingAgent, Empty, SessionStart};
use wisp_types::report::TurnReport;
use wisp_types::request::Ticket;
use wisp_types::{Failure, FailureKind, VERSION, id};

use crate::daemon::caller;
use crate::error::{Error, Result};

const INSTRUCTIONS: &str = "wisp is an agent on this machine's local model. Use `respond` for chores on local files \
    and commands. Trust `ran`, `calls` and `verification` over the reply's own words.";
/// How long calls have to finish once the input has ended.
const GRACE: Duration = Duration::from_millis(1200);
/// Calls whose client has gone to ask the person. Past this the oldest is stopped.
const MAX_PAUSED: usize = 64;
const INPUT_KEY: &str = "wisp";

type Context = RequestContext<RoleServer>;

struct Paused {
    /// What the client gives back. It is only a handle, and cannot be guessed.
    state: String,
    call: Call,
    ticket: Box<Ticket>,
}

struct Server {
    /// What the command line fixed. No call can loosen it.
    start: SessionStart,
    run: String,
    tools: Vec<Tool>,
    turns: Mutex<HashMap<String, Weak<Mutex<()>>>>,
    paused: Mutex<VecDeque<Paused>>,
}

pub async fn serve(start: SessionStart) -> Result {
    let tools = serde_json::from_str(include_str!("tools.json")).map_err(Failure::runtime)?;
    let start = SessionStart { caller: Some(caller()?), ..start };
    let server = Server { start, run: id::random(16), tools, turns: Mutex::default(), paused: Mutex::default() };
    let (transport, end) = transport::stdio();
    let serving = async { server.serve(transport).await.ok()?.waiting().await.ok() };
    let ending = async {
        _ = end.await;
        tokio::time::sleep(GRACE).await;
    };
    // The daemon stops each session whose client has gone.
    tokio::select! {
        _ = serving => Ok(()),
        () = ending => Ok(()),
    }
}

/// The text is for a client that shows its model nothing else.
fn result(content: Value) -> CallToolResult {
    let report = content.get("text").and_then(|_| serde_json::from_value::<TurnReport>(content.clone()).ok());
    let mut result = CallToolResult::structured(content);
    if let Some(report) = report {
        let refused = report.refusals.iter().map(|it| format!("refused: {} ({})", it.command, it.reason));
        let notes: Vec<_> =
            report.checks().into_iter().chain(refused).chain([format!("thread_id: {}", report.thread_id)]).collect();
        result.content = vec![ContentBlock::text(report.text), ContentBlock::text(notes.join("\n"))];
    }
    result
}

impl Server {
    async fn call(
        &self,
        thread: String,
        tool: Option<String>,
        arguments: &Value,
        input: Input,
        context: &Context,
    ) -> Call {
        let mut turns = self.turns.lock().await;
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(&thread).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(thread.clone(), Arc::downgrade(&turn));

        let forms = context
            .client_capabilities()
            .and_then(|it| it.elicitation)
            .is_some_and(|it| it.form.is_some() || it.url.is_none());
        let name = context.client_info().map(|client| client.name).unwrap_or_default();
        let agent = CallingAgent { name, run: self.run.clone(), thread, tool, arguments: arguments.to_string() };
        let asking = if forms { Asking::Dialog } else { Asking::Inbox };
        Call::start(SessionStart { asking: asking.into(), agent: Some(agent), ..self.start.clone() }, input, turn)
    }

    async fn begin(&self, request: CallToolRequestParams, context: &Context) -> Result<Call> {
        if let Some(state) = &request.request_state {
            let mut paused = self.paused.lock().await;
            let found = paused.iter().position(|it| it.state == *state).and_then(|index| paused.remove(index));
            let Paused { call, ticket, .. } =
                found.ok_or_else(|| Failure::usage("that requestState has expired; call again without it"))?;
            request
                .input_responses
                .iter()
                .filter_map(|all| all.get(INPUT_KEY))
                .for_each(|result| call.answer(&ticket, result));
            return Ok(call);
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let thread = match &arguments["thread_id"] {
            Value::String(thread) => thread.clone(),
            Value::Null if request.name == "respond" => id::random(8),
            _ => return Err(Failure::usage("thread_id must be a string").into()),
        };
        if request.name == "close_thread" {
            // Its client may never come back from the dialog.
            self.paused.lock().await.retain(|paused| paused.ticket.request.thread != thread);
        }
        Ok(self.call(thread, Some(request.name.into()), &arguments, Input::Perform(Empty {}), context).await)
    }

    async fn read(&self, uri: &str, context: &Context) -> Result<(&'static str, String)> {
        let address = Address::parse(uri)?;
        let found = match resources::find(&address, &self.run).await? {
            Found::NextContext(thread) => {
                let mut call =
                    self.call(thread, None, &Value::Null, Input::Inspect("context next".into()), context).await;
                let Stage::Done(text) = call.follow(context).await else {
                    return Err(Failure::runtime("it cannot be read").into());
                };
                Found::Text(text?.as_str().unwrap_or_default().into())
            }
            found => found,
        };
        address.present(found)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().enable_resources().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("wisp", VERSION))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(&self, request: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        if !self.tools.iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params("there is no such tool; tools/list names them", None));
        }
        let failed = |error: Error| Ok(CallToolResult::error(vec![ContentBlock::text(error.message())]).into());
        let mut call = match self.begin(request, &context).await {
            Ok(call) => call,
            Err(error) => return failed(error),
        };
        match call.follow(&context).await {
            Stage::Done(Ok(content)) => Ok(result(content).into()),
            Stage::Done(Err(error)) => failed(error),
            Stage::NeedsInput(ticket) => {
                let form = serde_json::from_value(elicitation::form(&ticket.request));
                let form = form.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
                let (state, mut paused) = (id::random(32), self.paused.lock().await);
                paused.push_front(Paused { state: state.clone(), call, ticket });
                paused.truncate(MAX_PAUSED);
                Ok(InputRequiredResult::new(Some([(INPUT_KEY.into(), form)].into()), Some(state)).into())
            }
        }
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let fixed = CATALOGUE.iter().filter(|(path, _)| !path.contains('{'));
        let resource =
            |(path, about): &(&str, &str)| Resource::new(format!("wisp://{path}"), *path).with_description(*about);
        Ok(ListResourcesResult::with_all_items(fixed.map(resource).collect()))
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let open = CATALOGUE.iter().filter(|(path, _)| path.contains('{'));
        let template = |(path, about): &(&str, &str)| {
            ResourceTemplate::new(format!("wisp://{path}"), *path).with_description(*about)
        };
        Ok(ListResourceTemplatesResult::with_all_items(open.map(template).collect()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        match self.read(&request.uri, &context).await {
            Ok((kind, text)) => {
                Ok(ReadResourceResult::new(vec![ResourceContents::text(text, &request.uri).with_mime_type(kind)])
                    .into())
            }
            Err(Error::Failure(Failure { kind: FailureKind::Usage, message })) => {
                Err(ErrorData::resource_not_found(message, None))
            }
            Err(error) => Err(ErrorData::internal_error(error.message(), None)),
        }
    }
}
