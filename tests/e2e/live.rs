//! Tests that download a real model or real packages: `make test-live`.

use std::path::Path;

use serde_json::json;
use wisp_tests::hub::{Hub, tiny_model};
use wisp_tests::servers::Server;
use wisp_tests::{World, has, skip};

use crate::sandbox::{Setup, world_for};

const MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// Lets a world reach the network as this machine does.
pub fn online(mut world: World) -> World {
    let is_needed = |name: &str| {
        ["PROXY", "CERT", "CA_BUNDLE", "CAINFO", "INDEX_URL"].iter().any(|word| name.to_uppercase().contains(word))
            || name == "HF_ENDPOINT"
    };
    std::env::vars().filter(|(name, _)| is_needed(name)).for_each(|(name, value)| world.set_variable(&name, value));
    world.wisp(&["daemon", "stop"]).ok();
    world
}

/// `None` if the hub cannot be reached.
fn with_the_real_model(quantisation: &str) -> Option<World> {
    let mut world = online(World::default());
    world.forget_the_model();
    // The download is kept from one run to the next.
    let kept = || Path::new(env!("CARGO_TARGET_TMPDIR")).join("hub").display().to_string();
    world.set_variable("HF_HOME", std::env::var("HF_HOME").unwrap_or_else(|_| kept()));
    world.patience *= 15;
    let pulled = world.wisp(&["models", "pull", &format!("{MODEL}:{quantisation}"), "--yes"]);
    if pulled.stderr.contains("cannot be pulled: the hub") {
        skip(pulled.stderr.trim());
        return None;
    }
    pulled.ok();
    world.patience /= 4;
    world.write("notes.txt", "The meeting is in room 4127.\n");
    Some(world)
}

/// The model's own template has no tools. These two teach it the usual form, for llama-server and for Ollama.
/// They leave out the instructions' folder, whose name differs from run to run.
const PRIMER: &str = "<|im_start|>user\nWhat is in a.txt?<|im_end|>\n<|im_start|>assistant\n<tool_call>\n\
    {\"name\": \"read_file\", \"arguments\": {\"path\": \"a.txt\"}}\n</tool_call><|im_end|>\n\
    <|im_start|>tool\n1\tBuy 12 eggs.\n[end of file]<|im_end|>\n<|im_start|>assistant\nIt says to buy 12 eggs.<|im_end|>\n\
    <|im_start|>user\nWhat is in plan.txt?<|im_end|>\n<|im_start|>assistant\n<tool_call>\n\
    {\"name\": \"read_file\", \"arguments\": {\"path\": \"plan.txt\"}}\n</tool_call><|im_end|>\n\
    <|im_start|>tool\n1\tWe leave at 9.\n[end of file]<|im_end|>\n<|im_start|>assistant\nIt says we leave at 9.<|im_end|>\n";
const JINJA: &str = "<|im_start|>system\n{% if messages[0].role == 'system' %}{{ messages[0].content[:54] }}\n{% endif %}\
    {% if tools %}Tools: {% for tool in tools %}{{ tool.function.name }} {% endfor %}{% endif %}<|im_end|>\n\
    {% if tools %}PRIMER{% endif %}{% for message in messages if message.role != 'system' %}<|im_start|>{{ message.role }}\n\
    {{ message.content }}{% for call in message.tool_calls or [] %}<tool_call>\n{\"name\": \"{{ call.function.name }}\", \
    \"arguments\": {{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
const GO_TEMPLATE: &str = "{{ if .Tools }}<|im_start|>system\nTools: {{ range .Tools }}{{ .Function.Name }} {{ end }}\
    <|im_end|>\nPRIMER{{ end }}{{ range .Messages }}{{ if ne .Role \"system\" }}<|im_start|>{{ .Role }}\n{{ .Content }}\
    {{ if .ToolCalls }}<tool_call>\n{{ range .ToolCalls }}{\"name\": \"{{ .Function.Name }}\", \"arguments\": \
    {{ .Function.Arguments }}}\n{{ end }}</tool_call>{{ end }}<|im_end|>\n{{ end }}{{ end }}<|im_start|>assistant\n";

/// A turn with a call, a reply to a schema, and a prompt that is too long.
fn converse(world: &World, backend: &str, server: &Server) {
    world.configure(json!({ backend: { "enabled": true, "baseURL": server.url() } }));
    let listed = world.wisp(&["models"]).ok();
    let name = listed
        .lines()
        .filter_map(|row| row.split('\t').next())
        .find(|name| name.starts_with(backend))
        .map_or(format!("{backend}:trial"), String::from);
    let turn = world.wisp(&["-m", &name, "--tool", "read_file", "--json", "What is in notes.txt?"]).json();
    assert_eq!(
        (&turn["calls"][0]["tool"], &turn["calls"][0]["arguments"]["path"]),
        (&json!("read_file"), &json!("notes.txt")),
        "{turn}"
    );
    has(turn["text"].as_str().unwrap(), "4127");
    assert!(turn["receipt"]["usage"]["input"].as_u64() > Some(50));
    assert_eq!(world.recorded("tool.call", "recovered").pop().unwrap(), false);
    assert_eq!(world.recorded("model.resolved", "contextSize").pop().unwrap(), 1024);

    world.write("colour.json", r#"{ "enum": ["red", "green"] }"#);
    let colour = world.wisp(&["-m", &name, "--no-tools", "--schema", "colour.json", "Grass?"]).json();
    assert!(colour == "red" || colour == "green");
    // Digits are a token each, which wisp underestimates, so it is the server that has to refuse.
    let refused =
        world.wisp(&["-m", &name, "--no-tools", &"7".repeat(1200)]).fails(1, "does not fit the model's window");
    has(&refused, "exceeds the");
}

#[test]
#[ignore = "runs a real model on real servers; run `make test-live`"]
fn a_real_llama_server_and_a_real_ollama_each_complete_a_turn_with_a_tool_call() {
    let Some(world) = with_the_real_model("Q8_0") else { return };
    let file = world.wisp_home.join(format!("models/{MODEL}/Q8_0.gguf")).display().to_string();
    world.write("../tools.jinja", &JINJA.replace("PRIMER", PRIMER));
    let arguments = ["-m", &file, "-c", "1024", "--temp", "0", "--chat-template-file", "../tools.jinja"];
    if let Some(server) = Server::llama_cpp(&world, &arguments) {
        converse(&world, "llamacpp", &server);
    }
    let template = GO_TEMPLATE.replace("PRIMER", PRIMER);
    let modelfile =
        format!("FROM {file}\nPARAMETER temperature 0\nPARAMETER num_ctx 1024\nTEMPLATE \"\"\"{template}\"\"\"\n");
    if let Some(server) = Server::ollama(&world, Some(&modelfile)) {
        converse(&world, "ollama", &server);
        world.wisp(&["-m", "ollama:absent", "Hi"]).fails(1, "ollama pull absent");
    }
}

#[test]
#[ignore = "installs from PyPI; run `make test-live`"]
fn hugging_faces_own_library_finds_what_was_pulled() {
    let hub = Hub::start(MODEL, tiny_model());
    let mut world = online(World::default());
    world.set_variable("HF_ENDPOINT", &hub.url);
    world.wisp(&["models", "pull", &format!("{MODEL}:Q8_0"), "--yes"]).ok();
    let installed = world.shell("python3 -m venv .venv && .venv/bin/pip -q install --retries 1 huggingface_hub");
    if installed.stderr.contains("No matching distribution") {
        return skip("PyPI cannot be reached");
    }
    world.write(
        "find.py",
        &format!(
            "import huggingface_hub as hub\ncache = hub.scan_cache_dir()\n\
         print(cache.warnings, [(it.repo_id, it.nb_files) for it in cache.repos])\n\
         print(open(hub.hf_hub_download('{MODEL}', 'config.json', local_files_only=True)).read())"
        ),
    );
    let found = world.shell("HF_HUB_OFFLINE=1 .venv/bin/python find.py").ok();
    assert!(found.starts_with(&format!("[] [('{MODEL}', 4)]")) && found.contains("llama"), "{found}");
}

#[test]
#[ignore = "downloads and runs a real model; run `make test-live`"]
fn the_real_model_reads_a_file_asks_before_it_writes_and_stays_warm() {
    let Some(world) = with_the_real_model("Q4_K_M") else { return };
    has(&world.wisp(&["Which room does notes.txt name?"]).ok(), "4127");

    // With a wrong pre-tokenizer, digits would be grouped, and this would come to fewer tokens than it has digits.
    let input = |prompt| world.wisp(&["--json", "--no-tools", prompt]).json()["receipt"]["usage"].clone();
    let (short, long) = (input("Say ok. 1"), input("Say ok. 1234567890"));
    assert_eq!(long["input"].as_u64().unwrap() - short["input"].as_u64().unwrap(), 9);
    assert!(long["input"].as_u64().unwrap() - long["cached"].as_u64().unwrap() < 20, "{long}");

    let mut chat = world.terminal(&["chat"]);
    chat.enter("Create an empty file named hello.txt");
    has(&chat.wait_for("Allow?"), "touch hello.txt");
    let pending = world.wisp(&["approvals", "pending", "--json"]).json();
    world.as_person(&["approvals", "approve", pending[0]["id"].as_str().unwrap()]);
    chat.wait_for("ran: run_command");
    assert!(world.exists("hello.txt"));
}

#[test]
#[ignore = "installs from PyPI; run `make test-live`"]
fn pip_pytest_and_uv_work_from_empty_caches() {
    for world in Setup::ALL.iter().filter_map(|setup| world_for(*setup)).map(online) {
        world.write("test_it.py", "def test_it(tmp_path):\n    (tmp_path / 'a').write_text('x')\n");
        let installed = world.exec("python3 -m venv .venv && .venv/bin/pip -q install --retries 1 pytest uv");
        if installed.stderr.contains("No matching distribution") {
            return skip("PyPI cannot be reached");
        }
        installed.ok();
        has(&world.wisp(&["exec", "--", ".venv/bin/pytest -q"]).ok(), "1 passed");
        let line = "PATH=$PWD/.venv/bin:$PATH $WISP exec --yes -- 'uv venv -q other && uv pip install -q -p other \
            six && other/bin/python -c \"import six\"'";
        world.shell(line).ok();
        assert!(world.exists("../.cache/uv"));
    }
}
