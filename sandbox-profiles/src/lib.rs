//! One [`Profile`] says what a command may touch. It is rendered for bubblewrap, Landlock or Seatbelt.
//!
//! Every command, confined or not, runs under `wisp-launcher`, which starts the shell, restricts it on Linux, and
//! sees that no process outlives it.

mod backend;
mod bubblewrap;
mod git_folder;
pub mod launch;
pub mod launcher;
mod layout;
#[cfg(target_os = "linux")]
mod linux;
pub mod processes;
mod profile;
pub mod refusal;
mod seatbelt;

pub use backend::{Backend, Sandbox};
pub use git_folder::Repository;
pub use layout::{Site, project_root};
pub use profile::{Access, Network, Overlay, Profile};

/// Takes the network from this thread and those that it starts, and all writing outside `writable`, where the
/// system can. For the model's worker, which parses files from strangers.
pub fn confine_worker(writable: &[&std::path::Path]) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    return linux::confine_worker(writable);
    #[cfg(not(target_os = "linux"))]
    {
        _ = writable;
        Ok(())
    }
}
