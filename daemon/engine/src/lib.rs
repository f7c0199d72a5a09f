//! llama.cpp, kept in a process of its own: a crash in it costs one turn, and unloading returns all its memory.

mod chat;
pub mod import;
mod memory;
mod model;
mod serve;
mod window;

pub use chat::threads;
pub use serve::serve;
