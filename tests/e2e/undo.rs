//! Checkpoints, `wisp diff`, undo and redo.

use serde_json::json;
use wisp_tests::model::{call, run, say};
use wisp_tests::{World, has, lacks};

fn undo(world: &World, arguments: &[&str]) -> String {
    world.as_person(&[&["undo", "--yes"], arguments].concat())
}

fn with_repository() -> World {
    let world = World::default();
    world.shell("git init -q; echo one > a.txt; echo one > b.txt; git add .; git commit -qm first").ok();
    world
}

/// What the person would be told before a line runs.
fn cautions(world: &World, line: &str) -> String {
    let mut asking = world.start(&["exec", "--ask", "--", line]);
    let id = asking.request();
    let pending = world.wisp(&["approvals", "pending", "--json"]).json();
    world.as_person(&["approvals", "deny", &id]);
    asking.finish();
    pending[0]["cautions"].as_array().into_iter().flatten().map(|it| format!("{}\n", it.as_str().unwrap())).collect()
}

#[test]
fn an_approved_removal_is_undone_with_its_bytes_and_modes_outside_git() {
    let world = World::default();
    world.shell(r"mkdir -p notes/empty; printf 'a\r\n\377' > notes/a; chmod 640 notes/a; ln -s a notes/link").ok();
    let look = || world.shell("ls -lR notes | grep -v total | cut -c1-10; readlink notes/link; od -c notes/a").ok();
    let before = look();
    let mut terminal = world.terminal(&["exec", "--", "rm -r notes"]);
    terminal.answer("y");
    has(&terminal.finish().1, "changed: 2 files (+0 −3)");

    world.wisp(&["undo", "--yes"]).fails(1, "only a person");
    for (answer, is_back) in [("n", false), ("y", true)] {
        let mut terminal = world.terminal(&["undo"]);
        has(&terminal.wait_for("Undo it? [y/N]"), "create   notes/empty/");
        terminal.press(&format!("{answer}\r"));
        assert_eq!((terminal.finish().0, world.exists("notes")), (0, is_back));
    }
    assert_eq!(look(), before);
    has(&world.terminal(&["undo"]).finish().1, "has been undone");
    world.as_person(&["redo", "--yes"]);
    assert!(!world.exists("notes"));
    assert_eq!(world.recorded("turn.reverted", "direction"), ["undo", "redo"]);
}

#[test]
fn a_turns_changes_are_beside_its_reply_in_its_receipt_and_in_a_patch() {
    let world = with_repository();
    let edit = call("edit_file", json!({ "path": "a.txt", "mode": "append", "content": "two\nthree\n" }));
    world.model.script([say("Hello."), edit, run("rm b.txt; echo x > c.txt"), say("Done.")]);
    assert_eq!(world.wisp(&["--json", "hello"]).json()["changed"], json!(null));
    world.wisp(&["exec", "--", "rm -r a.txt"]).fails(126, "not approved");
    assert!(!world.wisp_home.join("checkpoints").exists());

    let report = world.wisp(&["--yes", "--json", "tidy up"]).json();
    assert_eq!((&report["changed"], &report["receipt"]["changes"]["turn"]), (&json!("3 files (+3 −1)"), &json!(1)));
    assert_eq!(world.recorded("turn.changed", "paths")[0][1]["path"], "b.txt");
    has(&world.shell("mkdir sub; cd sub; $WISP diff --list").ok(), "3 files (+3 −1)\tdone\ttidy up");
    assert_eq!(world.shell("$WISP diff | git apply -R; git status --short").ok(), "");
    world.wisp(&["diff", "7"]).fails(1, "no turn 7");
}

#[test]
fn the_question_names_what_git_would_discard_and_undo_brings_it_back() {
    let world = with_repository();
    world.shell("echo work >> a.txt; mkdir drafts; echo idea > drafts/new.txt").ok();
    assert_eq!(cautions(&world, "git checkout -- ."), "discards the uncommitted changes in a.txt\n");
    assert_eq!(cautions(&world, "git clean -fd"), "deletes untracked drafts/\n");
    world.exec("git checkout -- . && git clean -fd").ok();
    assert_eq!(world.read("a.txt"), "one\n");
    undo(&world, &[]);
    assert_eq!(world.read("a.txt") + &world.read("drafts/new.txt"), "one\nwork\nidea\n");
}

#[test]
fn two_moves_onto_one_name_are_both_undone_after_a_restart() {
    let world = World::default();
    world.shell("echo a > a.txt; echo b > b.txt").ok();
    world.exec("mv a.txt out; mv b.txt out").ok();
    world.wisp(&["daemon", "restart"]).ok();
    undo(&world, &[]);
    assert_eq!(world.shell("ls; cat *").ok(), "a.txt\nb.txt\na\nb\n");
}

#[test]
fn a_file_that_the_person_has_changed_since_is_left_alone_as_are_the_index_and_the_stash() {
    let world = with_repository();
    world.shell("echo stashed > b.txt; git stash -q").ok();
    world.exec("echo turn > a.txt; echo turn > b.txt").ok();
    world.shell("echo mine >> a.txt; git add a.txt").ok();
    let git = || world.shell("find .git -type f | sort | xargs cksum").ok();
    let before = git();
    has(&undo(&world, &[]), "conflict a.txt: it has changed since");
    assert_eq!((world.read("a.txt"), world.read("b.txt"), git()), ("turn\nmine\n".into(), "one\n".into(), before));
}

#[test]
fn what_undo_does_not_cover_is_said_before_the_command_runs() {
    let world = with_repository();
    assert_eq!(cautions(&world, "rm -r a.txt"), "");
    has(&cautions(&world, "git commit -am x && git push"), "git history or the index, or what it does on the network");
    has(&cautions(&world, "cp a.txt ../copy"), "copy (outside the project)");
    world.shell("mkdir data; echo data/ > .gitignore").ok();
    assert_eq!(cautions(&world, "rm -r d*"), "cannot be undone for data (ignored, or build output)\n");
    world.configure(json!({ "undo": { "maxFileBytes": 1000 } }));
    world.write("film.mp4", &"x".repeat(2000));
    assert_eq!(cautions(&world, "./tidy.sh"), "cannot be undone for film.mp4 (larger than undo.maxFileBytes)\n");
    world.exec("rm film.mp4").ok();
    let (code, screen) = world.terminal(&["undo", "--yes"]).finish();
    assert!(code == 1 && screen.contains("lost     film.mp4: there is no copy"), "{screen}");
    world.configure(json!({ "undo": { "enabled": false } }));
    assert_eq!(cautions(&world, "rm -r a.txt"), "cannot be undone: undo.enabled is false\n");
}

#[test]
fn with_no_checkpoint_nothing_is_changed() {
    let world = World::default();
    world.write("../.wisp/checkpoints", "in the way");
    world.write("a", "");
    world.exec("rm a").fails(126, "no checkpoint of the project could be taken");
    assert_eq!(world.exec("ls").ok(), "a\n");
}

#[test]
fn two_sessions_do_not_undo_each_others_work() {
    let world = World::default();
    world.shell("mkfifo go").ok();
    let mut slow = world.start(&["exec", "--yes", "--", "echo started; read line < go; echo slow > slow"]);
    slow.wait_for_output();
    world.exec("echo quick > quick").ok();
    world.shell("echo > go").ok();
    slow.finish().ok();
    has(&undo(&world, &[]), "conflict quick: another session was at work too");
    assert_eq!(world.shell("ls").ok(), "go\nquick\n");

    world.model.script([run("echo chat > chat"), say("Done.")]);
    let mut chat = world.terminal(&["chat", "--yes"]);
    chat.enter("write it");
    chat.wait_for("changed: 1 file (+1 −0)");
    world.exec("echo later > later").ok();
    chat.enter("/diff");
    lacks(&chat.wait_for("+chat"), "later");
    chat.enter("/undo");
    chat.wait_for("Undo it?");
    chat.press("yes\r");
    chat.wait_for("undid turn 3");
    chat.enter("and now?");
    chat.wait_until("a second reply", |screen| screen.matches("Done.").count() == 2);
    has(world.model.heard("user").last().unwrap(), "I, the user, undid");
    undo(&world, &["1", "--all"]);
    assert_eq!(world.shell("ls").ok(), "go\nlater\n");
    has(&world.shell("echo /undo 4 | $WISP chat 2>&1 || true").ok(), "only a person can undo");
}

#[test]
fn killing_the_daemon_during_an_undo_loses_no_file() {
    let world = World::default();
    world.shell("mkdir old; for n in $(seq 1500); do echo $n > old/$n; done").ok();
    world.exec("mv old new").ok();
    let (pid, undoing) = (world.status()["pid"].clone(), world.terminal(&["undo", "--yes"]));
    let project = world.project.clone();
    wisp_tests::within_patience("the first file", move || {
        while !project.join("old/1").exists() {
            std::thread::yield_now();
        }
    });
    world.kill(&pid);
    has(&undoing.finish().1, "the daemon went away");
    assert_eq!(world.shell("cat old/* new/* 2>/dev/null | sort -u | wc -l").ok().trim(), "1500");
    lacks(&undo(&world, &[]), "conflict");
    assert_eq!(world.shell("ls -A; ls -A old | wc -l | tr -d ' '").ok(), "old\n1500\n");
}

#[test]
fn a_command_during_which_the_daemon_died_can_still_be_undone() {
    let world = World::default();
    world.write("a", "kept");
    let mut running = world.start(&["exec", "--yes", "--", "rm a; echo gone; sleep 99"]);
    running.wait_for_output();
    world.kill(&world.status()["pid"]);
    running.finish();
    has(&world.terminal(&["undo", "--yes"]).finish().1, "the daemon stopped during the command");
    undo(&world, &["--all"]);
    assert_eq!(world.read("a"), "kept");
}
