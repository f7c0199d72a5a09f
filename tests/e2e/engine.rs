//! Pulling, importing and running a real but tiny model in the real worker.

use serde_json::json;
use wisp_tests::hub::{COMMIT, Hub, tiny_model};
use wisp_tests::{World, has};

const FALLBACK: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

fn without_a_model(hub: &Hub) -> World {
    let mut world = World::default();
    std::fs::remove_file(world.wisp_home.join("config.json")).unwrap();
    world.set_variable("HF_ENDPOINT", &hub.url);
    world
}

fn with_the_tiny_model() -> World {
    let world = without_a_model(&Hub::start(FALLBACK, tiny_model()));
    world.wisp(&["models", "pull", &format!("{FALLBACK}:q8_0"), "--yes"]).ok();
    world
}

fn model_file(world: &World) -> std::path::PathBuf {
    world.wisp_home.join(format!("models/{FALLBACK}/Q8_0.gguf"))
}

#[test]
fn a_first_run_offers_a_model_and_downloads_nothing_unasked() {
    let hub = Hub::start(FALLBACK, tiny_model());
    let world = without_a_model(&hub);
    world.wisp(&["Hi"]).fails(1, &format!("wisp models pull {FALLBACK}"));
    world.wisp(&["models", "pull", FALLBACK]).fails(1, "nothing was downloaded");
    let mut declined = world.terminal(&["Hi"]);
    let offer = declined.wait_for("[y/N]");
    ["apache-2.0", "model.safetensors", " bytes) to download into", ".cache/huggingface/hub", "only the fallback"]
        .iter()
        .for_each(|text| has(&offer, text));
    declined.press("\r");
    assert_eq!((declined.finish().0, hub.behaviour.lock().unwrap().downloads.len()), (1, 0));

    let mut accepted = world.terminal(&["Hi"]);
    accepted.wait_for("[y/N]");
    accepted.press("y\r");
    let (code, screen) = accepted.finish();
    assert!(code == 0 && screen.contains("aaaa"), "{screen}");
}

#[test]
fn a_second_prompt_neither_reloads_the_model_nor_reads_the_instructions_again() {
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
    let world = with_the_tiny_model();
    world.write("../.wisp/config.json", r#"{ "local": { "contextLength": 200000 } }"#);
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
    world.configure(json!({ "local": { "contextLength": 1536 } }));
    has(&world.wisp(&["Talk"]).ok(), "aaaa");
}

#[test]
fn a_corrupt_model_file_is_named_as_such() {
    let world = with_the_tiny_model();
    let whole = std::fs::read(model_file(&world)).unwrap();
    for damaged in [&whole[..whole.len() / 2], b"<html>Not found</html>", b""] {
        std::fs::write(model_file(&world), damaged).unwrap();
        has(&world.wisp(&["Hi"]).fails(1, "its file is corrupt"), "wisp models pull");
    }
}

#[test]
fn a_gguf_is_checked_resumed_and_used_as_it_is() {
    let gguf = std::fs::read(model_file(&with_the_tiny_model())).unwrap();
    let hub =
        Hub::start("someone/tiny", vec![("tiny-Q8_0.gguf".into(), gguf.clone()), ("run.py".into(), b"code".into())]);
    let world = without_a_model(&hub);
    let pull = || world.wisp(&["models", "pull", "someone/tiny", "--yes", "--trust-publisher"]);
    world.wisp(&["models", "pull", "someone/tiny", "--yes"]).fails(1, "--trust-publisher");
    world.wisp(&["models", "pull", "someone/other", "--yes"]).fails(1, "403");

    hub.behaviour.lock().unwrap().corrupts = true;
    pull().fails(1, "digest");
    *hub.behaviour.lock().unwrap() = wisp_tests::hub::Behaviour { breaks_off: true, ..Default::default() };
    pull().fails(1, "pull again to resume");
    assert_eq!(world.wisp(&["models", "list", "--json"]).ok(), "[]\n");
    assert_eq!(pull().ok(), "local:someone/tiny:Q8_0\n");
    assert_eq!(hub.behaviour.lock().unwrap().downloads, [0, gguf.len() / 2]);

    let cached = format!("../.cache/huggingface/hub/models--someone--tiny/snapshots/{COMMIT}/tiny-Q8_0.gguf");
    assert_eq!(std::fs::read(world.project.join(&cached)).unwrap(), gguf);
    has(&world.wisp(&["Hi"]).ok(), "aaaa");
    world.exec(&format!("echo x >> {cached}")).is_stopped("sandbox refused");
}
