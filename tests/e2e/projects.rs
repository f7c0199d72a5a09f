//! What a project's own files can and cannot do to a session.

use serde_json::json;
use wisp_tests::model::call;
use wisp_tests::{World, has, lacks};

#[test]
fn a_projects_config_tightens_the_rules_in_all_of_its_repository_and_names_what_it_cannot_set() {
    let world = World::default();
    world.shell("git init -q; mkdir sub keys; echo hush > keys/a; echo open > b").ok();
    let policy = json!({ "deny": ["^mkdir"], "sandbox": { "denyRead": ["keys"], "writablePaths": ["~"] } });
    let config =
        json!({ "commandPolicy": policy, "model": "openai:theirs", "openai": { "baseURL": "https://example.com" } });
    world.write(".wisp/config.json", &format!("\u{feff}{config:#}").replace('\n', "\r\n"));
    world.shell("cd sub; git init -q; $WISP exec --yes -- mkdir a").fails(126, "matches `^mkdir`");
    assert_eq!(
        world.shell("cd sub; $WISP exec --yes -- 'touch a; cat ../keys/a ../b; touch ~/c; true'").ok(),
        "open\n"
    );
    assert_eq!((world.exists("sub/a"), world.exists("../c")), (true, false));
    let told = world.wisp(&["go"]).stderr;
    for key in ["model", "openai.baseURL", "commandPolicy.sandbox.writablePaths"] {
        has(&told, &format!(".wisp/config.json: `{key}` is ignored"));
    }
    assert_eq!(world.model.requests()[0]["model"], "scripted");

    world.write(".wisp/config.json", r#"{"mode":"read-only"}"#);
    has(&world.exec("touch d").fails(126, "read-only"), "this project's config makes the mode read-only");
    let mut chat = world.terminal(&["chat"]);
    chat.enter("/mode standard");
    chat.wait_for("allows no looser mode than read-only");
    world.write(".wisp/config.json", r#"{"commandPolicy":{"deny":"^touch"}}"#);
    world.exec("touch d").fails(64, "is malformed: `commandPolicy.deny`");
}

#[test]
fn agents_md_reaches_the_model_within_a_budget_and_only_from_within_the_project() {
    let world = World::default();
    let instructions = |line: &str| (world.shell(line).stderr, world.model.heard("system").concat());
    world.shell("git init -q; printf '\\357\\273\\277Use tabs.\\r\\nBe kind.\\r\\n' > AGENTS.md").ok();
    world.write("sub/AGENTS.md", "Here, use spaces.");
    has(&instructions("cd sub; $WISP go").1, "Use tabs.\nBe kind.\n\nHere, use spaces.\n");

    let (told, heard) = instructions("seq 100000 > AGENTS.md; $WISP go");
    has(&told, "the model has room for only its first");
    assert!(heard.contains("\n1\n2\n") && heard.len() < 34_000);

    world.write("../private", "hush");
    world.write(".env", "hush");
    for (target, why) in [("../private", "leads out of the project"), (".env", "kept private")] {
        let (told, heard) = instructions(&format!("ln -sf {target} AGENTS.md; $WISP go"));
        has(&told, why);
        lacks(&heard, "hush");
    }
    has(&instructions("ln -sf sub/AGENTS.md AGENTS.md; $WISP go").1, "use spaces");
    has(&instructions("rm AGENTS.md; mkfifo AGENTS.md; $WISP go").0, "not a regular file");
}

#[test]
fn with_confine_reads_the_file_tools_see_only_the_project() {
    let world = World::default();
    world.shell("echo inside > a; echo outside > ../b; ln -s ../b link").ok();
    let look = || {
        world.model.script(["a", "../b", "link"].map(|path| call("read_file", json!({ "path": path }))));
        world
            .model
            .script([call("edit_file", json!({ "path": world.root().join("c"), "mode": "append", "content": "x" }))]);
        world.wisp(&["--yes", "go"]).ok();
        world.model.heard("tool").iter().map(|heard| heard.contains("confineReads")).collect::<Vec<_>>()
    };
    assert_eq!(look(), [false; 4]);
    world.configure_sandbox(json!({ "confineReads": true }));
    assert_eq!(look(), [false, true, true, true]);
    world.wisp(&["config", "set", "commandPolicy.sandbox.confineReads", "false"]).fails(1, "loosens the rules");
}
