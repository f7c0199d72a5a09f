//! Which thread a call is for, and what it may set about it.

use wisp_types::Failure;
use wisp_types::agent::{McpCall, Respond};
use wisp_types::thread::{About, Setup, check_name};

use super::ToolUse;
use crate::Services;
use crate::session::{EntryPoint, Options};
use crate::thread::Thread;

/// A call chooses among the tools that `wisp mcp` was started with.
fn setup(respond: &Respond, options: &Options) -> Result<Setup, Failure> {
    let is_barred = |name: &&String| options.tools.as_ref().is_some_and(|allowed| !allowed.contains(name));
    if let Some(name) = respond.tools.iter().flatten().find(is_barred) {
        return Err(Failure::usage(format!("this server was started without the tool `{name}`")));
    }
    Ok(Setup {
        model: respond.model.clone(),
        tools: respond.tools.clone(),
        think: respond.think,
        command_timeout_seconds: respond.command_timeout_seconds.filter(|seconds| *seconds > 0),
    })
}

impl Services {
    /// The thread that a call names, which `respond` makes if there is none. `options` become those of the thread.
    pub(crate) fn thread_for(&self, using: &ToolUse, options: &mut Options) -> Result<Thread, Failure> {
        let (id, call) = (&using.thread, using.call()?);
        check_name(id).map_err(|rule| Failure::usage(format!("thread_id will not do: {rule}")))?;
        if id == "last" {
            return Err(Failure::usage("`last` is taken; choose another thread_id"));
        }
        let respond = if let Some(McpCall::Respond(respond)) = &call { Some(respond) } else { None };
        let stored = self.threads.list()?.into_iter().find(|it| it.id == *id || it.name.as_ref() == Some(id));
        let is_ours = |it: &About| it.entry_point == EntryPoint::Mcp.name() && it.directory == options.caller.directory;
        let thread = match (stored, respond) {
            (Some(about), _) if !is_ours(&about) => {
                return Err(Failure::usage(format!(
                    "`{id}` is a thread of another folder or client; choose another thread_id"
                )));
            }
            (Some(about), _) => Thread::resume(about, &self.threads)?,
            (None, None) => {
                return Err(Failure::usage(format!("there is no thread `{id}`; wisp://threads lists them")));
            }
            (None, Some(respond)) => {
                let about = About { id: id.clone(), entry_point: EntryPoint::Mcp.to_string(), ..About::default() };
                let mut thread = Thread::new(about, &self.threads)?;
                let given: Vec<_> = options.instructions.iter().chain(&respond.instructions).cloned().collect();
                thread.state.instructions = Some(given.join("\n")).filter(|text| !text.is_empty());
                thread.state.setup = setup(respond, options)?;
                thread
            }
        };
        let own = &thread.state.setup;
        if let Some(respond) = respond {
            let asked = setup(respond, options)?;
            let has_instructions =
                |text: &String| thread.state.instructions.as_ref().is_some_and(|all| all.ends_with(text));
            let changes = [
                (
                    "instructions",
                    respond.instructions.as_ref().is_some_and(|text| !text.is_empty() && !has_instructions(text)),
                ),
                ("tools", asked.tools.is_some() && asked.tools != own.tools),
                ("model", asked.model.is_some() && asked.model != own.model),
                ("think", asked.think.is_some() && asked.think != own.think),
                (
                    "commandTimeoutSeconds",
                    asked.command_timeout_seconds.is_some_and(|it| Some(it) != own.command_timeout_seconds),
                ),
            ];
            if let Some((name, _)) = changes.into_iter().find(|(_, is_changed)| *is_changed) {
                return Err(Failure::usage(format!(
                    "{name} is set when a thread is made; leave it out, or use a new thread_id"
                )));
            }
            let schema = respond.schema.as_ref().map(|schema| schema.to_string().parse());
            options.schema = schema.transpose().map_err(Failure::usage)?;
        }
        let allowed = options.tools.take();
        let is_allowed = |name: &String| allowed.as_ref().is_none_or(|allowed| allowed.contains(name));
        options.tools =
            own.tools.clone().map(|names| names.into_iter().filter(is_allowed).collect()).or(allowed.clone());
        options.model = own.model.clone().or(options.model.take());
        (options.think, options.instructions) = (own.think.or(options.think), None);
        Ok(thread)
    }
}
