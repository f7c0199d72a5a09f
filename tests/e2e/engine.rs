//! Running a real but tiny model in the real worker.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;
use wisp_tests::hub::{Hub, sharded_model, tiny_model};
use wisp_tests::{World, has};

pub const FALLBACK: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// llama.cpp's threads spin while they wait for each other, so two workers at once are many times slower than one.
pub fn all_cores() -> MutexGuard<'static, ()> {
    static CORES: Mutex<()> = Mutex::new(());
    CORES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn without_a_model(hub: &Hub) -> World {
    let mut world = World::default();
    world.forget_the_model();
    world.set_variable("HF_ENDPOINT", &hub.url);
    world
}

pub fn with_the_tiny_model() -> World {
    let world = without_a_model(&Hub::start(FALLBACK, tiny_model()));
    world.wisp(&["models", "pull", &format!("{FALLBACK}:q8_0"), "--yes"]).ok();
    world
}

pub fn model_file(world: &World) -> std::path::PathBuf {
    world.wisp_home.join(format!("models/{FALLBACK}/Q8_0.gguf"))
}

#[test]
fn a_second_prompt_neither_reloads_the_model_nor_reads_the_instructions_again() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    let first = world.wisp(&["--json", "One"]).json()["receipt"]["usage"].clone();
    let worker = world.status()["models"][0]["pid"].clone();
    let second = world.wisp(&["--json", "Two"]).json()["receipt"]["usage"].clone();
    assert!(worker.is_u64() && world.status()["models"][0]["pid"] == worker);
    let unread = second["input"].as_u64().unwrap() - second["cached"].as_u64().unwrap();
    assert!(first["cached"] == 0 && unread < 20, "{first} {second}");
    world.wisp(&[&"long ".repeat(1000)]).fails(1, "does not fit the model's window");
}

#[test]
fn killing_the_worker_fails_one_turn_and_waiting_requests_live_on() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    world.configure(json!({ "local": { "contextLength": 200_000 } }));
    let mut waiting = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = waiting.request();

    let mut cancelled = world.start(&["Talk"]);
    cancelled.wait_for_output();
    cancelled.signal(rustix::process::Signal::INT);
    assert_eq!(cancelled.finish().code, 130);
    let mut turn = world.start(&["Talk"]);
    turn.wait_for_output();
    let status = world.status();
    world.kill(&status["models"][0]["pid"]);
    turn.finish().fails(1, "killed by signal 9");

    assert_eq!(world.status()["pid"], status["pid"]);
    world.as_person(&["approvals", "approve", &id]);
    waiting.finish().ok();
    world.configure(json!({ "local": { "contextLength": 2048 } }));
    has(&world.wisp(&["Talk"]).ok(), "aaaa");
}

#[test]
fn a_window_past_both_the_memory_and_the_training_is_refused_before_it_is_allocated() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    world.configure(json!({ "local": { "contextLength": u32::MAX } }));
    world.wisp(&["Talk"]).fails(1, "needs more memory than is free");
    world.configure(json!({ "local": { "contextLength": 2048 } }));
    has(&world.wisp(&["Talk"]).ok(), "aaaa");
}

#[test]
fn a_corrupt_model_file_is_named_as_such() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    let whole = std::fs::read(model_file(&world)).unwrap();
    for damaged in [&whole[..whole.len() / 2], b"<html>Not found</html>", b""] {
        std::fs::write(model_file(&world), damaged).unwrap();
        has(&world.wisp(&["Hi"]).fails(1, "its file is corrupt"), "wisp models pull");
    }
}

#[test]
fn a_cold_start_skips_the_instructions_even_after_their_saved_state_was_damaged() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    let unread_when_cold = || {
        world.wisp(&["daemon", "stop"]).ok();
        let usage = world.wisp(&["--json", "Go"]).json()["receipt"]["usage"].take();
        usage["input"].as_u64().unwrap() - usage["cached"].as_u64().unwrap()
    };
    let whole = unread_when_cold();
    assert!(whole > 500 && unread_when_cold() < 20);
    world.shell("for state in ../.wisp/cache/engine/*; do head -c 6000 $state > cut; mv cut $state; done").ok();
    assert!(unread_when_cold() == whole && unread_when_cold() < 20);
}

#[test]
fn sessions_that_take_turns_each_keep_what_was_read_for_them() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    // Only a schema makes this model stop.
    world.configure(json!({ "local": { "contextLength": 4096 } }));
    world.write("yes.json", r#"{ "enum": ["yes"] }"#);
    assert_eq!(world.wisp(&["--no-tools", "--schema", "yes.json", "Well?"]).ok(), "\"yes\"\n");

    let mut server = crate::mcp::open(&world, json!({}));
    let mut unread = |thread: &str, prompt: &str| {
        let arguments = json!({ "thread_id": thread, "prompt": prompt, "tools": [], "schema": { "enum": ["yes"] } });
        let usage = &crate::mcp::use_tool(&mut server, "respond", arguments)["structuredContent"]["receipt"]["usage"];
        usage["input"].as_u64().unwrap() - usage["cached"].as_u64().unwrap()
    };
    assert!(unread("a", &"x".repeat(500)) > 500 && unread("b", &"y".repeat(500)) > 500);
    assert!(unread("a", "And?") < 200 && unread("b", "And?") < 200);
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_model_unloads() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    world.configure(json!({ "models": { "keepWarmMinutes": 0.05 } }));
    let mut chat = world.terminal(&["chat"]);
    chat.enter("Go");
    chat.wait_for("ran out of room");
    let worker = world.status()["models"][0]["pid"].clone();
    drop(chat);
    assert!(worker.is_u64());
    // `tail` ends when that process does.
    world.shell(&format!("tail -s 0.1 --pid {worker} -f /dev/null")).ok();
    assert_eq!(world.status()["models"], json!([]));
}

#[test]
fn a_gguf_or_a_folder_of_sharded_weights_works_by_path() {
    let _cores = all_cores();
    let world = with_the_tiny_model();
    std::fs::copy(model_file(&world), world.project.join("tiny.gguf")).unwrap();
    has(&world.wisp(&["-m", "local:./tiny.gguf", "Hi"]).ok(), "aaaa");
    has(&world.wisp(&["-m", "local:.", "Hi"]).ok(), "aaaa");

    std::fs::create_dir(world.project.join("weights")).unwrap();
    sharded_model(2)
        .iter()
        .for_each(|(name, bytes)| std::fs::write(world.project.join("weights").join(name), bytes).unwrap());
    has(&world.wisp(&["-m", "local:./weights", "Hi"]).ok(), "aaaa");
    has(&world.wisp(&["models", "remove", "./weights"]).ok(), "freeing");
    assert!(world.exists("weights/model-00002-of-00002.safetensors"));
    world.write("weights/config.json", r#"{ "model_type": "qwen3" }"#);
    world.wisp(&["-m", "local:./weights", "Hi"]).fails(1, "its architecture is qwen3");
    world.wisp(&["-m", "local:./absent", "Hi"]).fails(64, "no such file");
}

#[test]
fn a_model_with_tools_is_shown_the_files_only_in_the_engine() {
    let _cores = all_cores();
    let template = "{% for tool in tools or [] %}Call {{ tool.function.name }} in <tool_call> tags.{% endfor %}\
        {% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}\
        {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let files = tiny_model().into_iter().chain([("chat_template.jinja".into(), template.into())]).collect();
    let (world, name) = (without_a_model(&Hub::start(FALLBACK, files)), "notes-on-the-garden.md");
    world.wisp(&["models", "pull", &format!("{FALLBACK}:q8_0"), "--yes"]).ok();
    let read = || world.wisp(&["--json", "--tool", "run_command", "Go"]).json()["receipt"]["usage"]["input"].as_u64();
    let without = read().unwrap();
    world.write(name, &"weeds ".repeat(20));
    assert!(read().unwrap() >= without + name.len() as u64);
    assert_eq!(world.events(&["model.resolved"])[0]["details"]["capabilities"]["toolCalling"], true);

    let served = World::default();
    served.write(name, "");
    served.model.script([wisp_tests::model::say("Gone.")]);
    served.wisp(&["Go"]).ok();
    assert_eq!(served.model.heard("user"), ["Go"]);
}
