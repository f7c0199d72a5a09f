//! `wisp mcp`, line by line. The official SDK has its turn among the live tests.

use serde_json::{Value, json};
use wisp_tests::model::{call, run, say};
use wisp_tests::{Peer, Running, World, binary, has, is_running, lacks};

fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

fn initialize(server: &mut Peer, capabilities: Value) {
    let client = json!({ "name": "Some Agent", "version": "1" });
    server.send(request(
        0,
        "initialize",
        json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client }),
    ));
    assert_eq!(server.next("id", 0)["result"]["serverInfo"]["name"], "wisp");
    server.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
}

pub fn open(world: &World, capabilities: Value) -> Peer {
    let mut server = world.under_an_agent(&["mcp"]);
    initialize(&mut server, capabilities);
    server
}

fn begin(server: &mut Peer, id: &str, tool: &str, arguments: Value) {
    server.send(request(
        id,
        "tools/call",
        json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": id } }),
    ));
}

pub fn use_tool(server: &mut Peer, tool: &str, arguments: Value) -> Value {
    begin(server, "call", tool, arguments);
    server.next("id", "call")["result"].take()
}

fn refusal(server: &mut Peer, tool: &str, arguments: Value) -> String {
    let result = use_tool(server, tool, arguments);
    assert_eq!(result["isError"], true, "{result}");
    result["content"][0]["text"].as_str().unwrap().into()
}

/// The error, if it is not there.
fn read(server: &mut Peer, uri: &str) -> Value {
    server.send(request("read", "resources/read", json!({ "uri": uri })));
    let reply = server.next("id", "read");
    let text = reply["result"]["contents"][0]["text"].as_str();
    text.map_or(reply["error"].clone(), |text| serde_json::from_str(text).unwrap_or(text.into()))
}

#[test]
fn the_protocol_survives_probes_and_broken_lines_and_needs_no_model() {
    let mut world = World::default();
    world.forget_the_model();
    world.set_variable("WISP_LOG", "debug");
    let mut server = world.under_an_agent(&["mcp"]);
    for method in ["server/discover", "no/such"] {
        server.send(request(method, method, json!({})));
        assert_eq!(server.next("id", method)["error"]["code"], -32601);
    }
    initialize(&mut server, json!({}));
    server.send("{\"jsonrpc\": ");
    assert_eq!(server.next("id", Value::Null)["error"]["code"], -32700);
    server.send(json!({ "jsonrpc": "2.0", "method": "notifications/unheard-of" }));
    server.send(request("7", "tools/list", json!({})));
    assert_eq!(server.next("id", "7")["result"]["tools"].as_array().unwrap().len(), 3);
    has(&refusal(&mut server, "respond", json!({ "prompt": "Hi" })), "no model");
    assert_eq!((server.heard.len(), server.finish()), (6, (0, vec![])));
}

#[test]
fn more_calls_at_once_than_there_are_descriptors_are_all_answered() {
    let world = World::default();
    world.model.improvise(|_| say("Here."));
    world.wisp(&["daemon", "start"]).ok();
    let mut command = world.program("sh", &["-c", r#"ulimit -n 256 && "$0" mcp"#]);
    command.arg(binary("wisp"));
    let mut server = Peer::start(command);
    initialize(&mut server, json!({}));
    for id in 1..=300 {
        server.send(request(id, "tools/call", json!({ "name": "respond", "arguments": { "prompt": "Hi" } })));
    }
    for _ in 1..=300 {
        let reply = server.next("jsonrpc", "2.0");
        assert_eq!(reply["result"]["content"][0]["text"], "Here.", "{reply}");
    }
}

#[test]
fn a_thread_goes_on_across_servers_and_all_of_it_can_be_read() {
    let world = World::default();
    world.model.script([run("seq 20000"), run("sudo ls"), say("I counted."), say(r#"{"ok":true}"#)]);
    let (mut server, made) =
        (open(&world, json!({})), json!({ "thread_id": "t", "tools": ["run_command"], "instructions": "Be odd." }));
    let mut first = made.clone();
    (first["prompt"], first["task"]) = ("Count".into(), "take stock".into());
    let result = use_tool(&mut server, "respond", first);
    let report = &result["structuredContent"];
    assert_eq!(
        [&result["isError"], &report["created"], &report["refusals"][0]["command"]],
        [&json!(false), &json!(true), &json!("sudo ls")]
    );
    assert_eq!(result["content"][0]["text"], "I counted.");
    server.finish();

    let mut server = open(&world, json!({}));
    let schema = json!({ "type": "object", "properties": { "ok": { "type": "boolean" } } });
    let second = use_tool(&mut server, "respond", json!({ "thread_id": "t", "prompt": "Well?", "schema": schema }));
    assert_eq!(
        [&second["structuredContent"]["output"]["ok"], &second["structuredContent"]["receipt"]["turn"]],
        [&json!(true), &json!(2)]
    );
    has(&world.model.heard("system")[0], "Be odd.");
    assert_eq!(world.model.requests().pop().unwrap()["tools"].as_array().unwrap().len(), 1);
    has(
        &refusal(&mut server, "respond", json!({ "thread_id": "t", "prompt": "a", "tools": [] })),
        "set when a thread is made",
    );
    has(&refusal(&mut server, "respond", json!({ "prompt": "a", "mode": "autopilot" })), "unknown field `mode`");
    has(&refusal(&mut server, "respond", json!({ "prompt": "a", "thread_id": "../a" })), "thread_id");

    let page = read(&mut server, report["calls"][0]["outputURI"].as_str().unwrap());
    assert!(page["pages"] == 7 && read(&mut server, page["next"].as_str().unwrap())["page"] == 2, "{page}");
    let holds = [
        ("tools", "read_file"),
        ("tools.md", "## read_file"),
        ("config", "threshold"),
        ("status", "sandbox"),
        ("approvals", "\"total\":0"),
        ("audit", "mcp.result"),
        ("threads", "Count"),
        ("threads/t/context/2", "Well?"),
        ("threads/t/context/next", "Be odd."),
        ("threads/t/facts/c1", "take stock"),
        ("threads/t/output", "run_command"),
        ("threads/t/audit", "mcp.request"),
        ("threads/t/output/none", "-32002"),
    ];
    holds.iter().for_each(|(path, text)| has(&read(&mut server, &format!("wisp://{path}")).to_string(), text));

    use_tool(&mut server, "respond", json!({ "thread_id": "t2", "prompt": "Other" }));
    use_tool(&mut server, "close_thread", json!({ "thread_id": "t" }));
    world.wisp(&["--save", "mine", "Private"]).ok();
    world.wisp(&["daemon", "restart"]).ok();
    assert_eq!(read(&mut server, "wisp://threads")["total"], 1);
    has(&refusal(&mut server, "respond", json!({ "thread_id": "mine", "prompt": "a" })), "another folder or client");
}

#[test]
fn the_dialog_and_a_terminal_race_and_a_session_grant_lasts_the_server() {
    let world = World::default();
    world.model.script([run("touch a"), run("mkdir b"), run("cp a c"), say("Made."), run("touch d")]);
    let mut server = open(&world, json!({ "elicitation": {} }));
    begin(&mut server, "first", "respond", json!({ "prompt": "Go" }));
    let reply = |server: &mut Peer, result: Value| {
        let form = server.next("method", "elicitation/create");
        server.send(json!({ "jsonrpc": "2.0", "id": form["id"], "result": result }));
        form
    };
    let form = reply(&mut server, json!({ "action": "accept", "content": { "scope": "session" } }));
    assert_eq!(form["params"]["_meta"]["wisp/approval"]["command"], "touch a");
    lacks(&form.to_string(), "secret");
    reply(&mut server, json!({ "action": "cancel" }));

    let form = server.next("method", "elicitation/create");
    server.send(request("ping", "ping", json!({})));
    server.next("id", "ping");
    has(&world.wisp(&["approvals", "pending"]).ok(), "mcp:Some-Agent/");
    world.as_person(&["approvals", "approve", form["params"]["_meta"]["wisp/approval"]["id"].as_str().unwrap()]);
    assert_eq!(server.next("method", "notifications/cancelled")["params"]["requestId"], form["id"]);
    server.next("id", "first");

    use_tool(&mut server, "respond", json!({ "prompt": "In another thread" }));
    assert_eq!(["a", "b", "c", "d"].map(|name| world.exists(name)), [true, false, true, true]);
    server.finish();
    assert_eq!(world.wisp(&["approvals", "list"]).ok(), "");
}

#[test]
fn on_the_newest_protocol_the_form_is_returned_and_its_state_is_only_a_handle() {
    let world = World::default();
    world.model.script([run("touch made")]);
    let mut server = world.under_an_agent(&["mcp"]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "form": {} } },
        "io.modelcontextprotocol/clientInfo": { "name": "new", "version": "1" },
    });
    let mut respond = |state: Option<&Value>| {
        let mut params = json!({ "name": "respond", "arguments": { "prompt": "Go" }, "_meta": meta });
        if let Some(state) = state {
            (params["requestState"], params["inputResponses"]) =
                (state.clone(), json!({ "wisp": { "action": "accept" } }));
        }
        server.send(request(1, "tools/call", params));
        server.next("id", 1)["result"].take()
    };
    let paused = respond(None);
    assert_eq!(paused["inputRequests"]["wisp"]["method"], "elicitation/create");
    assert!(respond(Some(&json!("guessed")))["isError"] == true && !world.exists("made"));
    assert!(
        respond(Some(&paused["requestState"]))["structuredContent"]["ran"] == "run_command" && world.exists("made")
    );
    assert_eq!(respond(Some(&paused["requestState"]))["isError"], true);
}

#[test]
fn a_cancelled_call_or_a_closed_input_stops_the_command() {
    let world = World::default();
    let mut server = open(&world, json!({}));
    for (nth, is_cancelled) in [(1, true), (2, false)] {
        let line = format!("cat; sleep 90.{}{nth}", std::process::id());
        world.model.script([run(&line)]);
        begin(&mut server, "slow", "respond", json!({ "prompt": "Wait" }));
        while !server.next("method", "notifications/progress").to_string().contains(&line) {}
        world.wait_for_event("policy.decision", nth);
        match is_cancelled {
            true => server.send(
                json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": "slow" } }),
            ),
            false => server.end_input(),
        }
        assert_eq!(world.wait_for_event("command.outcome", nth)["stopped"], true);
        assert!(!is_running(&line[5..]));
    }
    assert_eq!(server.finish().0, 0);
}

#[test]
fn a_caller_shares_a_fact_but_only_asks_to_keep_one_and_a_question_parks() {
    let world = World::default();
    world.configure(json!({ "inquiry": { "parkSeconds": 0 } }));
    world.model.script([
        call("memory", json!({ "request": "note decision colour = teal" })),
        call("ask", json!({ "question": "Why?" })),
    ]);
    let mut server = open(&world, json!({ "elicitation": {} }));
    let report = use_tool(
        &mut server,
        "respond",
        json!({ "thread_id": "a", "prompt": "Go", "tools": ["memory", "ask"] }),
    )["structuredContent"]
        .take();
    assert_eq!([&report["factsProposed"]["count"], &report["questions"][0]["parked"]], [&json!(1), &json!(true)]);
    let moving = |id: &str, scope: &str| json!({ "thread_id": "a", "fact_id": id, "scope": scope });
    assert_eq!(
        use_tool(&mut server, "set_fact_scope", moving("c1", "session"))["structuredContent"]["fact"]["id"],
        "s1"
    );
    assert_eq!(read(&mut server, "wisp://session/facts")["total"], 1);
    use_tool(&mut server, "respond", json!({ "prompt": "Elsewhere" }));
    has(&world.model.heard("user")[0], "colour = teal");

    let asked = use_tool(&mut server, "set_fact_scope", moving("s1", "permanent"))["structuredContent"].take();
    assert!(asked["state"] == "pending" && read(&mut server, "wisp://facts")["total"] == 0);
    world.as_person(&["facts", "keep", asked["request"].as_str().unwrap()]);
    assert_eq!(read(&mut server, "wisp://facts/p1")["value"], "teal");
    has(&refusal(&mut server, "set_fact_scope", moving("p1", "thread")), "only the person");
}

#[test]
fn a_child_of_the_client_cannot_answer_even_with_a_terminal() {
    let world = World::default();
    world.model.script([run("touch made")]);
    // Here the test itself is the client, and so each terminal that it opens is the client's child.
    let mut server =
        Peer::start(world.program("sh", &["-c", &format!("{} mcp; true", wisp_tests::binary("wisp").display())]));
    initialize(&mut server, json!({}));
    begin(&mut server, "call", "respond", json!({ "prompt": "Go" }));
    let id = world.wait_for_event("approval.pending", 1)["request"].take();
    let (code, screen) = world.terminal(&["approvals", "approve", id.as_str().unwrap()]).finish();
    assert!(code == 1 && screen.contains("started by the agent that is asking"), "{screen}");
    let mut chat = world.terminal(&["chat"]);
    chat.enter(&format!("/approvals approve {}", id.as_str().unwrap()));
    chat.wait_for("started by the agent that is asking");
    world.wisp(&["config", "set", "approval.threshold", "never"]).fails(1, "terminal");
    assert!(!world.exists("made"));

    let mut other = open(&world, json!({}));
    world.model.script([run("touch made")]);
    begin(&mut other, "call", "respond", json!({ "prompt": "Go" }));
    world.as_person(&[
        "approvals",
        "approve",
        world.wait_for_event("approval.pending", 2)["request"].as_str().unwrap(),
    ]);
    other.next("id", "call");
    assert!(world.exists("made"));
}

#[test]
#[ignore = "installs the SDK from PyPI; run `make test-live`"]
fn the_official_python_sdk_is_served_on_the_old_protocol_and_the_new() {
    let world = crate::live::online(World::default());
    let installed = world.shell("python3 -m venv ../sdk && ../sdk/bin/pip -q install --retries 1 'mcp>=2.4,<3'");
    if installed.stderr.contains("No matching distribution") {
        return wisp_tests::skip("PyPI cannot be reached");
    }
    world.write("../client.py", include_str!("mcp_client.py"));
    let runs =
        [("legacy", "2025-11-25"), ("auto", "2026-07-28")].into_iter().flat_map(|it| [(it, "dialog"), (it, "none")]);
    for (index, ((mode, version), dialog)) in runs.enumerate() {
        world.model.script([run(&format!("touch {index}"))]);
        let wisp = wisp_tests::binary("wisp").display().to_string();
        let client =
            Running::start(world.program(world.home.join("sdk/bin/python"), &["../client.py", &wisp, mode, dialog]));
        if dialog == "none" {
            let id = world.wait_for_event("approval.pending", index + 1)["request"].take();
            world.as_person(&["approvals", "approve", id.as_str().unwrap()]);
        }
        let asked = if dialog == "none" { String::new() } else { format!("dialog: │ touch {index}\n") };
        let tools = "tools: respond set_fact_scope close_thread";
        assert_eq!(
            client.finish().ok(),
            format!("version: {version}\n{tools}\n{asked}ran: run_command\ncreated: True False\nturns: 2\n")
        );
        assert!(world.exists(&index.to_string()));
    }
}
