//! Each kind of model server: what it is sent, what is learnt from it, and its key.

use serde_json::json;
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{World, has, lacks};

const SERVERS: [&str; 5] = ["ollama", "llamacpp", "lmstudio", "mlx", "openai"];

#[test]
fn a_failing_server_gives_a_message_of_its_own_for_each_cause() {
    let mut world = World::default();
    world.set_variable("WISP_OPENAI_API_KEY", "the-key-itself");
    let error = |status, message: &str| Step::Fail(status, json!({ "error": { "message": message } }));
    world.model.script([
        error(404, "no such model"),
        error(400, "tools are not supported"),
        error(401, "bad key the-key-itself"),
    ]);
    world.wisp(&["Hi"]).fails(1, "check that it has the model `scripted`");
    world.wisp(&["Hi"]).fails(1, "openai.models.scripted.capabilities");
    lacks(&world.wisp(&["Hi"]).fails(1, "WISP_OPENAI_API_KEY"), "the-key-itself");
    assert_eq!(world.model.requests()[0]["authorization"], "Bearer the-key-itself");
    world.model.script([
        Step::Raw("data: {\"error\":{\"message\":\"out of memory\"}}\n\n".into()),
        Step::Fail(307, json!({})),
    ]);
    world.wisp(&["Hi"]).fails(1, "failed: out of memory");
    world.wisp(&["Hi"]).fails(1, "follows no redirect");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world.configure(json!({ "openai": { "baseURL": format!("http://{closed}/v1") } }));
    world.wisp(&["Hi"]).fails(1, "cannot be reached");
    lacks(&world.read("../.wisp/logs/audit.jsonl"), "the-key-itself");
}

#[test]
fn every_server_calls_tools_with_its_own_key_and_never_through_a_proxy() {
    let mut world = World::default();
    world.set_variable("HTTP_PROXY", format!("http://127.0.0.1:{}", wisp_tests::serve_text("a proxy")));
    world.set_variable("WISP_LMSTUDIO_API_KEY", "lm-key");
    for server in SERVERS {
        world.serve_as(server);
        world.model.script([run("echo marker")]);
        assert_eq!(world.wisp(&["--think", "high", "Go"]).ok(), "Done.\n");
        has(&world.model.heard("tool")[0], "marker");
        let sent = world.model.requests().pop().unwrap();
        assert_eq!(sent["authorization"], if server == "lmstudio" { json!("Bearer lm-key") } else { json!(null) });
        assert_eq!(sent["messages"][2]["tool_calls"][0]["function"]["arguments"].is_object(), server == "ollama");
        has(&sent.to_string(), "\"high\"");
        world.configure(json!({ server: { "enabled": false } }));
        world.wisp(&["Go"]).fails(64, &format!("{server}.enabled is false"));
    }
}

#[test]
fn a_server_says_what_its_window_is_and_whether_its_model_has_tools() {
    let world = World::default();
    let listed = |entry: serde_json::Value| json!({ "data": [entry] });
    world.model.page("/api/show", json!({ "capabilities": ["completion"], "model_info": { "general.architecture": "a", "a.context_length": 3001 } }));
    world.model.page(
        "/props",
        json!({ "default_generation_settings": { "n_ctx": 3002 }, "chat_template_caps": { "supports_tools": false } }),
    );
    world.model.page(
        "/api/v0/models",
        listed(json!({ "id": "scripted", "loaded_context_length": 3003, "max_context_length": 9000 })),
    );
    world.model.page("/v1/models", listed(json!({ "id": "scripted", "max_model_len": 3004 })));
    for server in SERVERS {
        world.serve_as(server);
        world.wisp(&["Go"]).ok();
    }
    assert_eq!(world.recorded("model.resolved", "contextSize"), [3001, 3002, 3003, 3004, 3004]);
    let sent = world.model.requests();
    assert_eq!(sent.iter().map(|it| it["tools"].is_array()).collect::<Vec<_>>(), [false, false, true, true, true]);
    assert_eq!(
        (&sent[0]["options"]["num_ctx"], &sent[0]["truncate"], &sent[0]["shift"]),
        (&json!(3001), &json!(false), &json!(false))
    );
    world.wisp(&["-m", "mlx:someone/else", "Go"]).fails(1, "would download one");
}

#[test]
fn an_over_long_prompt_is_never_silently_truncated() {
    let (world, long) = (World::default(), "some words here ".repeat(2400));
    let counted = |tokens| Step::Deltas(vec![json!({ "content": "Hi" })], "stop", tokens);
    for server in SERVERS {
        world.serve_as(server);
        world.model.script([counted(2050), counted(7900)]);
        has(&world.wisp(&[&long]).stderr, "truncated the prompt: it read 2050 tokens");
        assert_eq!(world.wisp(&[&long]).stderr, "");
        world.configure(json!({ server: { "contextLength": 4096 } }));
        world.wisp(&[&long]).fails(1, "does not fit the model's window");
    }
    assert_eq!(world.model.requests().len(), 2 * SERVERS.len());

    world.write("lines", &format!("{0}\n{0}\nThe task\n", &long[..8000]));
    has(&world.shell("$WISP chat < lines").stderr, "no longer sees");
    assert!(
        world.model.heard("system")[0].contains("You are wisp")
            && world.model.heard("user").last().unwrap().ends_with("The task")
    );
}

#[test]
fn a_check_writes_what_passes_and_that_decides_how_tools_are_given() {
    let world = World::default();
    world.model.script([say("Hello"), say("I cannot."), say("{\"word\":\"lantern\"}")]);
    has(&world.wisp(&["models", "check"]).ok(), "toolCalling       FAILED");
    assert!(world.model.requests().iter().all(|sent| sent["reasoning_effort"] == "none"));
    world.wisp(&["Go"]).ok();
    assert!(world.model.requests().pop().unwrap()["tools"].is_null());
    has(&world.wisp(&["models", "list", "--no-tools"]).ok(), "openai:scripted");

    // A setting that a server refuses by name is left out.
    let refusal = Step::Fail(400, json!({ "error": "Unrecognized request argument: reasoning_effort" }));
    world.model.script([refusal, say("Hello"), call("record_word", json!({ "word": "lantern" })), say("No.")]);
    world.wisp(&["models", "check", "openai:scripted"]).ok();
    assert_eq!(world.wisp(&["config", "get", "openai.models.scripted.capabilities"]).ok(), "[\"toolCalling\"]\n");
    // An outage says nothing about the model.
    world.model.script([say("Hello"), Step::Fail(500, json!({}))]);
    assert_eq!((world.wisp(&["models", "check"]).code, world.events(&["model.verified"]).len()), (1, 2));
}

#[test]
#[cfg(target_os = "linux")]
fn a_key_goes_into_the_keychain_or_nowhere() {
    let world = World::default();
    let is_on_the_disk = |world: &World| world.shell("grep -r the-key-itself ..").code == 0;
    world.shell("echo the-key-itself | $WISP models login openai").fails(1, "keychain failed");
    assert!(!is_on_the_disk(&world));

    let Some(mut desktop) = wisp_tests::desktop::Desktop::start(&world) else { return };
    if desktop.start_keychain().is_none() {
        return;
    }
    let mut login = world.terminal(&["models", "login", "openai"]);
    login.wait_for("Key for openai:");
    login.press("the-key-itself\r");
    let (code, screen) = login.finish();
    assert!(code == 0 && !screen.contains("the-key-itself"), "{screen}");
    world.wisp(&["Hi"]).ok();
    world.shell("WISP_OPENAI_API_KEY=from-outside $WISP Hi").ok();
    let keys: Vec<_> = world.model.requests().iter().map(|sent| sent["authorization"].clone()).collect();
    assert!(keys == ["Bearer the-key-itself", "Bearer from-outside"] && !is_on_the_disk(&world));

    let other = wisp_tests::model::Model::start();
    world.configure(json!({ "openai": { "baseURL": other.url() } }));
    world.wisp(&["Hi"]).fails(1, "wisp models login openai");
    assert!(other.requests().is_empty());
    world.serve_as("openai");
    world.wisp(&["models", "logout", "openai"]).ok();
    world.wisp(&["Hi"]).ok();
    assert!(world.model.requests().pop().unwrap()["authorization"].is_null());
}
