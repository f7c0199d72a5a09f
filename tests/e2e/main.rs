//! End to end: the real binaries, socket, sandbox and terminal, with a scripted model server.
#![cfg(test)]

mod approvals;
mod chat;
mod chat_json;
mod checks;
mod crashes;
mod daemon;
mod docs;
mod egress;
mod engine;
mod extensions;
mod gate;
mod homes;
mod inbox;
mod limits;
mod live;
mod mcp;
mod notifications;
mod other_agents;
mod preview;
mod programs;
mod projects;
mod pulls;
mod replies;
mod review;
mod sandbox;
mod servers;
mod service;
mod threads;
mod tools;
mod tui;
mod turns;
mod undo;
