//! Other MCP servers: starting them for a session, and a call's way through the door.

use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::join_all;
use rmcp::model::{CallToolRequestParams, ClientConfig, Implementation};
use rmcp::service::{RoleClient, RunningService, ServiceError};
use serde_json::Value;
use wisp_store::config::names_tool;
use wisp_store::secrets::has_marker;
use wisp_types::chat::ToolSpec;
use wisp_types::event::{Action, PolicyDecision, ServerStarted};
use wisp_types::extension::{Role, SERVER_MARK};
use wisp_types::request::RequestKind;
use wisp_types::text::clip;
use wisp_types::{Level, Update};
use wisp_undo::Claim;

use super::process::Process;
use super::{Enlisted, Lapse};
use crate::admission::{Effect, Occasion};
use crate::permit::{Permit, recording_refusal};
use crate::{Refusal, Step, Visit};

const MAX_TOOLS: usize = 128;
/// What model servers accept.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_SCHEMA_BYTES: usize = 16 << 10;

type Client = RunningService<RoleClient, ClientConfig>;

/// A server's tool, as the model is offered it.
#[derive(Clone)]
pub struct ServedTool {
    pub spec: ToolSpec,
    server: String,
    own_name: String,
}

/// What a server made of a call.
pub struct Served {
    pub text: String,
    pub is_error: bool,
}

struct Server {
    enlisted: Enlisted,
    /// None if it could not be started.
    tools: Vec<ServedTool>,
    /// `None` once it has failed. The next call starts it again.
    running: Option<(Client, Process)>,
}

/// By name.
#[derive(Default)]
pub struct Servers(tokio::sync::Mutex<HashMap<String, Server>>);

impl Drop for Server {
    fn drop(&mut self) {
        // It may have something to save, so it gets SIGTERM before it is killed.
        if let (Some((_, process)), Ok(runtime)) = (self.running.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(process.end());
        }
    }
}

fn offered(step: Step<'_>, server: &str, tools: Vec<rmcp::model::Tool>) -> Vec<ServedTool> {
    let (mut served, listed) = (Vec::<ServedTool>::new(), tools.len());
    for tool in tools.into_iter().take(MAX_TOOLS) {
        let plain = tool.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let name: String = [server, SERVER_MARK, &plain].concat().chars().take(MAX_NAME_CHARS).collect();
        let mut parameters = tool.input_schema.as_ref().clone();
        parameters.remove("$schema");
        parameters.entry("properties").or_insert_with(|| serde_json::json!({}));
        let parameters = Value::Object(parameters);
        if parameters.to_string().len() <= MAX_SCHEMA_BYTES && served.iter().all(|other| other.spec.name != name) {
            let description = clip(tool.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_CHARS).into();
            let spec = ToolSpec { name, description, parameters };
            served.push(ServedTool { spec, server: server.into(), own_name: tool.name.into() });
        }
    }
    if let left_out @ 1.. = listed - served.len() {
        let why = format!("there are over {MAX_TOOLS}, two have one name, or a schema is over 16 KiB");
        step.recorder.tell(Update::Note(format!("{left_out} of the tools of {server} are left out: {why}")));
    }
    served
}

/// A result as text. The model cannot be given images or sound.
fn answer(result: &Value) -> Served {
    let block = |block: &Value| {
        let text = block["text"].as_str().or(block["resource"]["text"].as_str()).or(block["uri"].as_str());
        text.map_or_else(|| format!("[{} left out]", block["type"].as_str().unwrap_or("content")), String::from)
    };
    let blocks: Vec<_> = result["content"].as_array().into_iter().flatten().map(block).collect();
    let structured = result.get("structuredContent").filter(|_| blocks.is_empty());
    Served { text: structured.map_or_else(|| blocks.join("\n"), Value::to_string), is_error: result["isError"] == true }
}

/// Stops a server that has failed, and adds what it had to say.
async fn failed(problem: String, process: Process) -> String {
    match process.end().await {
        said if said.is_empty() => problem,
        said => format!("{problem}; it said: {}", clip(&said, 500)),
    }
}

impl Visit {
    /// The tools of the enlisted servers that are `wanted`, which are started if this session has not tried yet.
    pub async fn served_tools(&self, step: Step<'_>, wanted: impl Fn(&str) -> bool) -> Vec<ServedTool> {
        let is_wanted = |it: &&Enlisted| it.declared.role == Role::Server && wanted(&it.declared.name());
        let enlisted: Vec<_> = self.roster.enlisted.lock().iter().filter(is_wanted).cloned().collect();
        let mut servers = self.roster.servers.0.lock().await;
        servers.retain(|_, server| enlisted.contains(&server.enlisted));
        let new = enlisted.iter().filter(|it| !servers.contains_key(&it.declared.name()));
        let started = join_all(new.map(|enlisted| self.first_start(step, enlisted))).await;
        // One whose start was interrupted has not had its try.
        let tried = started.into_iter().filter(|it| it.running.is_some() || !step.stop.asked.is_cancelled());
        servers.extend(tried.map(|server| (server.enlisted.declared.name(), server)));
        enlisted.iter().filter_map(|it| servers.get(&it.declared.name())).flat_map(|it| it.tools.clone()).collect()
    }

    /// For when the profile that they run under is no longer the session's.
    pub(crate) fn stop_servers(&mut self) {
        self.roster.servers = Servers::default();
    }

    async fn first_start(&self, step: Step<'_>, enlisted: &Enlisted) -> Server {
        let name = enlisted.declared.name();
        step.recorder.tell(Update::Activity(format!("starting the server {name}")));
        match self.guarded(step, enlisted, self.start_server(step, enlisted)).await {
            Ok((running, tools)) => Server { enlisted: enlisted.clone(), tools, running: Some(running) },
            Err(problem) => {
                step.recorder.tell(Update::Note(format!("the server {name} is skipped in this session: {problem}")));
                Server { enlisted: enlisted.clone(), tools: Vec::new(), running: None }
            }
        }
    }

    async fn start_server(
        &self,
        step: Step<'_>,
        it: &Enlisted,
    ) -> Result<((Client, Process), Vec<ServedTool>), String> {
        let starting = async {
            self.check_trust(it).map_err(|lapse| lapse.to_string())?;
            let (process, stdout, stdin) = self.start_extension(step, it).await?;
            let greeting = async {
                let mut config = ClientConfig::default();
                config.client_info = Implementation::new("wisp", wisp_types::VERSION);
                let client = rmcp::serve_client(config, (stdout, stdin)).await.map_err(|error| error.to_string())?;
                let tools = client.list_all_tools().await.map_err(|error| error.to_string())?;
                Ok((client, tools))
            };
            match self.attend(step, &process, it.declared.patience, greeting).await.flatten() {
                Ok((client, tools)) => Ok(((client, process), offered(step, &it.declared.name(), tools))),
                Err(problem) => Err(failed(problem, process).await),
            }
        };
        let started = starting.await.map_err(|problem| step.recorder.markers().mask_output(&problem).into_owned());
        step.recorder.record(ServerStarted {
            server: it.declared.name(),
            tools: started.iter().flat_map(|(_, tools)| tools).map(|tool| tool.spec.name.clone()).collect(),
            failure: started.as_ref().err().cloned(),
        });
        started
    }

    /// At most `budget` bytes of the answer are given back. More is kept in a file.
    pub async fn call_served(
        &self,
        step: Step<'_>,
        tool: &ServedTool,
        arguments: &Value,
        budget: usize,
    ) -> Result<Served, Refusal> {
        let (since, name, levels) = (Instant::now(), &tool.spec.name, &self.config().tools.levels);
        let rated = levels.iter().filter(|(pattern, _)| names_tool(pattern, name));
        let level = rated.max_by_key(|(it, _)| (*it == name, it.len())).map_or(Level::Moderate, |(_, level)| *level);
        let assessment = wisp_gate::assess_call(name, &arguments.to_string(), level);
        let mut servers = self.roster.servers.0.lock().await;
        let server = servers.get_mut(&tool.server).ok_or_else(|| Refusal::Failed("its server has gone".into()))?;
        let is_confined = self.is_confined() && !server.enlisted.declared.is_exempt;
        let decision = PolicyDecision {
            sandbox: is_confined,
            network: !is_confined || self.network() != wisp_sandbox::Network::Off,
            ..self.decision(Action::Tool, clip(&assessment.line, wisp_gate::shell::MAX_LINE_BYTES).into())
        };
        let admitting = async {
            if has_marker(&assessment.line) {
                return Err(Refusal::Denied(crate::commands::HAS_MARKER.into()));
            }
            match self.check_trust(&server.enlisted) {
                // It was started from the files that were trusted.
                Ok(()) | Err(Lapse::Changed) => {}
                Err(Lapse::Revoked) => {
                    return Err(Refusal::Denied(format!("the server {} is no longer trusted", tool.server)));
                }
                Err(Lapse::Unreadable(why)) => return Err(Refusal::Denied(why)),
            }
            let detail = (!is_confined).then(|| format!("the server {} is not in wisp's sandbox", tool.server));
            let (kind, directory) = (RequestKind::Tool, &self.caller.directory);
            let admitted =
                self.admit(step, &assessment, since, Occasion { kind, directory, detail, effect: Effect::None });
            let admitted = admitted.await?;
            self.before_action(step, Claim::Anything).await.map(|()| admitted)
        };
        let admitted = recording_refusal(step, &decision, admitting.await)?;
        let mut call = CallToolRequestParams::new(tool.own_name.clone());
        call.arguments = arguments.as_object().cloned();
        let (permit, enlisted) =
            (Permit::issue(call, admitted, decision, step.recorder).await?, server.enlisted.clone());
        let answered = self.guarded(step, &enlisted, self.exchange(step, server, permit)).await;
        self.after_action(step).await;
        let Served { text, is_error } =
            answered.map_err(|problem| Refusal::Failed(format!("the server {} failed: {problem}", tool.server)))?;
        Ok(Served { text: self.fit(step, name, &text, budget), is_error })
    }

    /// A server that hangs or dies is stopped, and costs only this call.
    async fn exchange(
        &self,
        step: Step<'_>,
        server: &mut Server,
        call: Permit<CallToolRequestParams>,
    ) -> Result<Served, String> {
        let (client, process) = match server.running.take().filter(|(client, _)| !client.is_transport_closed()) {
            Some(running) => running,
            None => self.start_server(step, &server.enlisted).await?.0,
        };
        let calling = client.call_tool(call.redeem());
        let answered = match self.attend(step, &process, server.enlisted.declared.patience, calling).await {
            Ok(Ok(result)) => answer(&serde_json::to_value(result).unwrap_or_default()),
            Ok(Err(ServiceError::McpError(error))) => Served { text: error.message.into(), is_error: true },
            Ok(Err(ServiceError::ResponseTooLarge { .. })) => {
                return Err(failed("its answer is larger than 16 MiB".into(), process).await);
            }
            Ok(Err(ServiceError::TransportClosed)) => return Err(failed("it ended".into(), process).await),
            Ok(Err(error)) => return Err(failed(error.to_string(), process).await),
            Err(problem) => return Err(failed(problem, process).await),
        };
        server.running = Some((client, process));
        Ok(answered)
    }
}
