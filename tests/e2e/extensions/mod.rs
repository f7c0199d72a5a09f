//! Hooks, other MCP servers, and the trust that a project's need.

mod hooks;
mod servers;
mod trust;

use serde_json::{Value, json};
use wisp_tests::World;

/// Puts the fixture in the project, and gives its entry for `mcpServers`.
fn server(world: &World) -> Value {
    world.write("server.py", include_str!("server.py"));
    json!({ "command": "python3", "args": ["server.py", world.root()] })
}
