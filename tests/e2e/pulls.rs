//! Getting, choosing and removing models.

use serde_json::json;
use wisp_tests::hub::{COMMIT, Hub, tiny_model};
use wisp_tests::model::call;
use wisp_tests::{has, lacks};

use crate::engine::{FALLBACK, all_cores, model_file, with_the_tiny_model, without_a_model};

#[test]
fn a_first_run_offers_a_model_and_downloads_nothing_unasked() {
    let _cores = all_cores();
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
fn a_gguf_is_checked_resumed_and_used_as_it_is() {
    let _cores = all_cores();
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
    world.wisp(&["models", "remove", "local:someone/tiny"]).ok();
    world.wisp(&["models", "enable", "local:someone/tiny"]).ok();
    has(&world.wisp(&["models"]).ok(), "local:someone/tiny:Q8_0");
    world.exec(&format!("echo x >> {cached}")).is_stopped("sandbox refused");
}

#[test]
fn a_pull_that_cannot_be_made_leaves_no_half_model() {
    let _cores = all_cores();
    let hub = Hub::start(
        "someone/tiny",
        vec![("../../tiny-Q4_0.gguf".into(), b"a".into()), ("tiny-Q8_0.gguf".into(), b"b".into())],
    );
    let world = without_a_model(&hub);
    let pull = |name| world.wisp(&["models", "pull", name, "--yes", "--trust-publisher"]);
    pull("someone/tiny:Q4_0").fails(1, "not a plain file name");
    pull("someone/tiny:Q2_K").fails(1, "only Q4_0, Q8_0");
    hub.behaviour.lock().unwrap().exaggerates = true;
    pull("someone/tiny:Q8_0").fails(1, "is free; make room");
    assert!(hub.behaviour.lock().unwrap().downloads.is_empty() && !world.exists("../.wisp/models"));
    hub.behaviour.lock().unwrap().exaggerates = false;

    let mut trusting = world.terminal(&["models", "pull", "someone/tiny:Q8_0", "--yes"]);
    trusting.wait_for("t trusts");
    trusting.press("t\r");
    assert_eq!(trusting.finish().0, 0);
    assert_eq!(world.recorded("model.publisher", "decision"), ["once", "trust"]);
    has(&world.wisp(&["config", "get", "models.trustedPublishers"]).ok(), "someone");
}

#[test]
fn a_first_run_offers_what_a_local_server_has_before_any_download() {
    let hub = Hub::start(FALLBACK, tiny_model());
    let world = without_a_model(&hub);
    world.configure(json!({ "ollama": { "enabled": true, "baseURL": world.model.url() } }));
    world.model.page(
        "/api/tags",
        json!({ "models": [{ "name": "big:cloud" }, { "name": "small:latest", "size": 2_000_000_000 }] }),
    );
    world.wisp(&["Hi"]).fails(1, "wisp models use ollama:small:latest");
    let mut first = world.terminal(&["Hi"]);
    lacks(&first.wait_for("Enter takes 1"), "cloud");
    first.press("\r");
    has(&first.finish().1, "Done.");
    assert_eq!(world.wisp(&["config", "get", "model"]).ok(), "ollama:small:latest\n");
    assert!(hub.behaviour.lock().unwrap().downloads.is_empty());

    world.wisp(&["models", "use", "ollama:absent"]).fails(64, "has no ollama:absent");
    world.wisp(&["models", "use", "ollama:big:cloud"]).fails(1, "loosens");
    has(&world.wisp(&["-m", "ollama:big:cloud", "Hi"]).stderr, "not this machine");
    assert_eq!(world.recorded("model.resolved", "remote"), [json!(null), json!("Ollama's cloud")]);
}

#[test]
fn a_model_is_disabled_enabled_chosen_and_removed() {
    let _cores = all_cores();
    let (world, name) = (with_the_tiny_model(), format!("local:{FALLBACK}"));
    world.wisp(&["models", "disable", &name]).fails(64, "is the default");
    world.configure(json!({ "openai": { "baseURL": world.model.url() } }));
    world.wisp(&["models", "use", "openai:scripted"]).ok();
    world.wisp(&["models", "disable", &name]).ok();
    world.wisp(&["-m", &name, "Hi"]).fails(64, "is disabled");
    lacks(&world.wisp(&["models"]).ok(), FALLBACK);
    has(&world.wisp(&["models", "list", "--all"]).ok(), "disabled");
    world.wisp(&["models", "enable", &name]).ok();
    has(&world.shell(&format!("printf 'Hi\\n/model {name}\\nHi\\n' | $WISP chat")).ok(), "Done.\nThe model is local:");
    assert_eq!(world.recorded("model.resolved", "backend"), ["openai", "local"]);

    let cached = "../.cache/huggingface/hub/models--HuggingFaceTB--SmolLM2-1.7B-Instruct";
    world.wisp(&["models", "use", &name]).ok();
    has(&world.wisp(&["models", "remove", &name]).ok(), "--cache deletes that");
    assert!(!model_file(&world).exists() && world.exists(cached));
    assert_eq!(world.wisp(&["config", "get", "model"]).ok(), "system\n");
    world.wisp(&["models", "remove", &name, "--cache"]).ok();
    assert!(!world.exists(cached));
}

#[test]
fn the_models_tool_looks_freely_and_asks_for_every_change_even_with_yes() {
    let _cores = all_cores();
    let hub = Hub::start("someone/tiny", vec![("tiny-Q8_0.gguf".into(), b"weights".into())]);
    let world = without_a_model(&hub);
    world.serve_as("openai");
    let models = |action, name| call("models", json!({ "action": action, "name": name }));
    world.model.script([
        models("list", ""),
        models("pull", "someone/tiny"),
        models("disable", "openai:other"),
        models("use", "a"),
    ]);
    has(&world.wisp(&["--yes", "--tool", "models", "Go"]).stderr, "models ×4 (1 failed, 2 declined)");
    has(&world.model.heard("tool")[0], "openai:scripted · default");
    assert!(hub.behaviour.lock().unwrap().downloads.is_empty());

    world.model.script([
        models("disable", "openai:other"),
        models("list", ""),
        models("disable", "openai:other"),
        models("pull", "someone/tiny"),
    ]);
    let mut chat = world.terminal(&["chat", "--yes", "--tool", "models"]);
    chat.enter("Go");
    lacks(&chat.answer("s"), "p this project");
    let asked = chat.answer("y");
    ["someone, whom you do NOT trust", "apache-2.0", "7 B", "y this once"]
        .into_iter()
        .for_each(|text| has(&asked, text));
    chat.wait_for("ran: models ×4");
    assert_eq!(world.wait_for_event("model.pull", 2)["outcome"], "pulled");
    chat.enter("/models");
    chat.wait_for("local:someone/tiny:Q8_0 · 7 B");
    lacks(&world.read("../.wisp/config.json"), "someone");
}
