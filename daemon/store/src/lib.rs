//! What wisp keeps in its home. `docs/formats.md` gives each format.

pub mod classifiers;
pub mod config;
pub mod database;
pub mod facts;
pub mod feed;
pub mod grants;
mod home;
pub mod journal;
mod list_file;
mod recorder;
pub mod secrets;
pub mod threads;
pub mod trust;

pub use grants::Run;
pub use home::{Home, create_private, create_private_folder, read_text, write_private};
pub use recorder::Recorder;
