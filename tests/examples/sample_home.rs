//! Writes this release's sample home into `tests/homes`: `cargo build && cargo run --example sample_home`.

use std::error::Error;
use std::fs;
use std::path::Path;

use serde_json::json;
use wisp_tests::World;
use wisp_tests::model::{call, run, say};

/// Each is kept as this release prints it, for later ones to match.
const LISTINGS: &[&str] =
    &["approvals list", "config show", "facts list", "inbox", "threads list", "threads show notes"];

/// Leaves something in every stored format.
fn live_in(world: &World) {
    world.configure(json!({ "approval": { "persistDays": 36_500 }, "audit": { "maxFileBytes": 8000 } }));
    let mut client = world.start(&["exec", "--ask", "--", "touch notes.txt"]);
    world.as_person(&["approvals", "approve", &client.request(), "--scope", "always"]);
    client.finish().ok();
    let edit = call("edit_file", json!({ "path": "notes.txt", "mode": "append", "content": "café\n" }));
    world.model.script([run("seq 1500"), edit, run("sudo true"), say("I added a line.")]);
    world.wisp(&["--yes", "--save", "notes", "Add a line"]).ok();

    world.configure(json!({ "tools": { "ask": true }, "inquiry": { "parkSeconds": 0 } }));
    world.as_person(&["facts", "keep", world.wisp(&["facts", "propose", "entity codename = heron"]).ok().trim()]);
    world.wisp(&["facts", "propose", "preference indent = tabs"]).ok();
    world.model.script([call("ask", json!({ "question": "Which colour?", "options": ["red", "green"] }))]);
    world.wisp(&["--ask", "Paint it"]).ok();
    world.events(&["prompt"]);
}

fn main() -> Result<(), Box<dyn Error>> {
    let world = World::default();
    live_in(&world);
    let version = world.status()["version"].take();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("homes").join(version.as_str().unwrap_or_default());
    fs::create_dir_all(sample.join("listings"))?;
    for listing in LISTINGS {
        let printed = world.wisp(&listing.split(' ').chain(["--json"]).collect::<Vec<_>>()).ok();
        fs::write(sample.join("listings").join(listing.replace(' ', "_") + ".json"), printed)?;
    }
    world.wisp(&["daemon", "stop"]).ok();
    let home = wisp_types::text::shell_quote(&sample.join("home").to_string_lossy());
    world.shell(&format!("cd ../.wisp && rm -rf *.lock logs/wispd.* {home} && cp -R . {home}")).ok();
    Ok(())
}
