//! Tests that download a real model or real packages: `make test-live`.

use std::path::Path;

use wisp_tests::{World, has, skip};

use crate::sandbox::{Setup, world_for};

const MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// Lets a world reach the network as this machine does.
fn online(mut world: World) -> World {
    let is_needed = |name: &str| {
        ["PROXY", "CERT", "CA_BUNDLE", "CAINFO", "INDEX_URL"].iter().any(|word| name.to_uppercase().contains(word))
            || name == "HF_ENDPOINT"
    };
    std::env::vars().filter(|(name, _)| is_needed(name)).for_each(|(name, value)| world.set_variable(&name, value));
    world.wisp(&["daemon", "stop"]).ok();
    world
}

#[test]
#[ignore = "downloads and runs a real model; run `make test-live`"]
fn the_real_model_reads_a_file_asks_before_it_writes_and_stays_warm() {
    let mut world = online(World::default());
    world.forget_the_model();
    // The download is kept from one run to the next.
    world.set_variable(
        "HF_HOME",
        std::env::var("HF_HOME")
            .unwrap_or_else(|_| Path::new(env!("CARGO_TARGET_TMPDIR")).join("hub").display().to_string()),
    );
    let mut pulling = world.start(&["models", "pull", MODEL, "--yes"]);
    pulling.patience *= 15;
    let pulled = pulling.finish();
    if pulled.stderr.contains("cannot be pulled: the hub") {
        return skip(pulled.stderr.trim());
    }
    pulled.ok();

    world.write("notes.txt", "The meeting is in room 4127.\n");
    let first = world.wisp(&["--json", "Which room does notes.txt name?"]).json();
    has(first["calls"][0]["command"].as_str().unwrap(), "notes.txt");
    has(first["text"].as_str().unwrap(), "4127");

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
