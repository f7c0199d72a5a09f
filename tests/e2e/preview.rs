//! Seeing what a waiting command would do.

use serde_json::json;
use wisp_tests::model::{run, say};
use wisp_tests::{World, has, lacks, serve_text, skip};

fn with_sources() -> World {
    let world = World::default();
    world.shell("mkdir -p src/deep; echo a > src/a.rs; echo b > src/deep/b.rs; echo same > same").ok();
    world
}

fn preview(world: &World, line: &str) -> String {
    let mut asking = world.start(&["exec", "--ask", "--", line]);
    let id = asking.request();
    world.wisp(&["approvals", "preview", &id]).fails(1, "only a person");
    let screen = world.as_person(&["approvals", "preview", &id]);
    world.as_person(&["approvals", "deny", &id]);
    assert_eq!(asking.finish().code, 126);
    screen
}

fn has_overlays(world: &World) -> bool {
    let works = !preview(world, "touch a").contains("Nothing was run");
    assert!(works || std::env::var_os("CI").is_none() || cfg!(target_os = "macos"), "CI needs bubblewrap 0.11");
    if !works {
        skip("there is no overlay here");
    }
    works
}

#[test]
fn a_preview_lists_each_effect_and_changes_nothing_anywhere() {
    let world = with_sources();
    if !has_overlays(&world) {
        return;
    }
    let look = || world.shell("find . | sort; cat src/a.rs src/deep/b.rs same").ok();
    let before = look();
    let screen = preview(&world, "rm -r src && echo x > new && echo same > same");
    has(
        &screen,
        "  create   new\n  delete   src/\n  delete   src/a.rs\n  delete   src/deep/\n  delete   src/deep/b.rs\n",
    );
    has(&screen, "no guarantee");
    lacks(&screen, "same");
    let screen = preview(&world, "rm -r src; mkdir src; echo z > src/a.rs; chmod 0 src/a.rs same; mktemp");
    has(&screen, "  change   same\n  change   src/a.rs\n  delete   src/deep/\n");

    let (outside, port) = (world.root().join("outside"), serve_text("reached"));
    let line = format!("touch {}; curl -sS http://127.0.0.1:{port}/", outside.display());
    let screen = preview(&world, &line);
    has(&screen, "Read-only file system");
    lacks(&screen, "reached");
    assert_eq!((look(), outside.exists()), (before, false));
    assert_eq!((world.exec(&line).ok().trim(), outside.exists()), ("reached", true));
    assert_eq!(world.wisp_home.join("cache/previews").read_dir().unwrap().count(), 0);
}

#[test]
fn git_works_in_a_preview_and_its_folder_is_left_as_it_was() {
    let world = with_sources();
    world.shell("git init -q; git add .; git commit -qm first; echo work >> src/a.rs").ok();
    if has_overlays(&world) {
        has(
            &preview(&world, "git commit -qam second && git rm -q same"),
            "change   .git/: git's own files\n  delete   same",
        );
        assert_eq!(world.shell("git status --short; git log --format=%s").ok(), " M src/a.rs\nfirst\n");
    }
}

#[test]
fn with_no_overlay_it_says_so_and_lists_the_files_at_stake() {
    let world = with_sources();
    world.configure_sandbox(json!({ "backend": if cfg!(target_os = "linux") { "landlock" } else { "auto" } }));
    world.shell("git init -q; git add .; git commit -qm first; echo work >> same; touch stray").ok();
    let screen = preview(&world, "rm -r src/d*; git checkout -- .; git clean -f; touch new");
    has(&screen, "Nothing was run: there is no overlay");
    has(&screen, "  change   same\n  delete   src/deep/\n  delete   src/deep/b.rs\n  delete   stray\n");
    assert!(world.exists("stray") && !world.exists("new"));
}

#[test]
fn each_dialog_previews_with_a_key_and_stays_open_and_the_model_hears_nothing() {
    let world = with_sources();
    world.model.script([run("rm -r src"), say("Left.")]);
    let mut chat = world.terminal(&["chat"]);
    chat.enter("clear it");
    chat.wait_for("v preview");
    chat.press("p\r");
    chat.wait_for("delete   src/deep/b.rs");

    let mut inbox = world.terminal(&["inbox"]);
    inbox.wait_for("v preview");
    inbox.press("v");
    inbox.wait_for("delete   src/deep/b.rs");
    let mut tui = world.terminal(&["tui"]);
    tui.wait_for("v  preview");
    tui.press("\x1b[A\x1b[A\x1b[A\r");
    tui.wait_for("delete   src/deep/b.rs");

    chat.answer("n");
    lacks(&chat.wait_for("ran: run_command (1 declined)"), "changed:");
    assert_eq!((world.exists("src/a.rs"), world.events(&["approval.previewed"]).len()), (true, 3));
    lacks(&world.model.heard("tool").concat(), "b.rs");
}
