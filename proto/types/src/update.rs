//! What a session tells its client.

use crate::Failure;
use crate::agent::Judgement;
use crate::event::Event;
use crate::report::{ExecReport, TurnReport};
use crate::request::Ticket;
use crate::view::{Choice, Page, Standing, Vcs};

#[derive(Debug, Clone)]
pub enum Update {
    /// The session is open and wants input.
    Ready {
        session: String,
        model: String,
    },
    /// A step, exactly as the journal has it.
    Event(Box<Event>),
    /// The next piece of the reply.
    Delta(String),
    /// The next piece of the model's thinking.
    Thinking(String),
    /// What the session is busy with, such as loading the model.
    Activity(String),
    /// Something that the person should know.
    Note(String),
    /// Live output of a command.
    Output(Stream, Vec<u8>),
    /// One of this session's own requests, which its client may answer.
    Asked(Box<Ticket>),
    // These four go only to a client that has said it is rich.
    Standing(Box<Standing>),
    Vcs(Vcs),
    Page(Page),
    Choice(Box<Choice>),
    // Each input ends in one of those below.
    /// The structured result of an MCP call.
    Returned(serde_json::Value),
    Judged(Judgement),
    Replied(Box<TurnReport>),
    Executed(ExecReport),
    Done,
    Failed(Failure),
}

impl Update {
    pub fn ends_input(&self) -> bool {
        matches!(
            self,
            Self::Returned(_) | Self::Judged(_) | Self::Replied(_) | Self::Executed(_) | Self::Done | Self::Failed(_)
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}
