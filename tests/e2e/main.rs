//! End to end: the real binaries, socket, sandbox and terminal, with a scripted model server.
#![cfg(test)]

mod approvals;
mod daemon;
mod docs;
mod egress;
mod engine;
mod gate;
mod live;
mod sandbox;
mod turns;
