//! llama.cpp, kept in a process of its own: a crash in it costs one turn, and unloading returns all its memory.

mod chat;
pub mod import;
mod model;
mod serve;

pub use chat::threads;
pub use serve::serve;
