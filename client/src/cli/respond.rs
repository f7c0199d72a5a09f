//! `wisp "prompt"`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;
use wisp_proto::v1::SessionStart;
use wisp_proto::v1::session_input::Input;
use wisp_types::chat::{MAX_PROMPT_BYTES, PROMPT_IS_EMPTY, PROMPT_TOO_LONG};
use wisp_types::{Failure, Update};

use super::{Arguments, Conversation};
use crate::error::{EXIT_INTERRUPTED, Error, Result};
use crate::render::MUTED;
use crate::session::{Link, View};
use crate::terminal;

/// After this long with nothing from a pipe, the person is told what wisp is waiting for.
const QUIET: Timespec = Timespec { tv_sec: 3, tv_nsec: 0 };

#[derive(Args)]
pub struct Respond {
    /// What to ask. Text piped in is added to it
    pub(super) prompt: Option<String>,
    #[command(flatten)]
    conversation: Conversation,
    /// Hold the reply to the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Print the reply and what was run as one JSON object
    #[arg(long)]
    json: bool,
    /// Print the reply as it comes (the default)
    #[arg(long, overrides_with = "no_stream")]
    stream: bool,
    /// Print only the final reply, when it is complete
    #[arg(long)]
    no_stream: bool,
}

/// What is piped or redirected in. A socket that a parent left open is read only when there is no prompt.
fn piped(has_prompt: bool) -> Result<Option<String>> {
    let kind = rustix::fs::fstat(io::stdin()).map(|input| FileType::from_raw_mode(input.st_mode));
    if !matches!((kind, has_prompt), (Ok(FileType::Fifo | FileType::RegularFile), _) | (Ok(FileType::Socket), false)) {
        return Ok(None);
    }
    if has_prompt && poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&QUIET)) == Ok(0) {
        terminal::say(MUTED, "waiting for standard input to end; if there is none, add < /dev/null");
    }
    let mut bytes = Vec::new();
    if io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_PROMPT_BYTES {
        return Err(Failure::usage(PROMPT_TOO_LONG).into());
    }
    Ok(Some(wisp_types::encoding::decode(&bytes)))
}

fn read_schema(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_PROMPT_BYTES as u64).read_to_end(&mut bytes));
    read.map_err(|error| Failure::usage(format!("{} cannot be read: {error}", path.display())))?;
    Ok(wisp_types::encoding::decode(&bytes))
}

impl Respond {
    pub async fn run(self) -> Result {
        let request = self.prompt.clone();
        let prompt = match (piped(self.prompt.is_some())?, self.prompt) {
            (None, None) => return Ok(Arguments::command().print_help()?),
            (Some(piped), Some(prompt)) if !piped.trim().is_empty() => format!("{prompt}\n\n{}", piped.trim_end()),
            (_, Some(prompt)) => prompt,
            (Some(piped), None) => piped.trim_end().into(),
        };
        if prompt.trim().is_empty() {
            return Err(Failure::usage(PROMPT_IS_EMPTY).into());
        }
        let schema = self.schema.as_deref().map(read_schema).transpose()?;
        let mut view = if self.json { View::silent() } else { View::conversation(!self.no_stream) };
        let mut link = Link::open(SessionStart { schema, request, ..self.conversation.start("respond") }, |update| {
            view.show(&update)
        })
        .await?;
        let ending = link.exchange(Input::Prompt(prompt), &mut view).await?;
        link.close().await;
        match ending {
            Update::Replied(report) if self.json => terminal::print_json(&report),
            Update::Replied(_) => Ok(()),
            Update::Failed(failure) => Err(failure.into()),
            _ => Err(Error::Exit(EXIT_INTERRUPTED)),
        }
    }
}
