//! Chat's editor and slash commands.

use wisp_tests::model::{Step, run, say};
use wisp_tests::{Terminal, World, has, lacks};

#[test]
fn a_paste_is_one_draft_even_during_a_turn_and_history_outlives_the_chat() {
    let world = World::default();
    world.model.script([say("# Plan\n- **one** `a`\x1b[2J"), run("until test -e ../go; do sleep 0.05; done")]);
    let mut chat = world.terminal(&["chat"]);
    chat.wait_for_prompt();
    chat.press("日本語");
    chat.paste("one\n!touch made\nthree");
    chat.wait_for("three");
    assert!(world.model.requests().is_empty());
    chat.press("\r");
    has(&chat.wait_for("% context"), "Plan\n• one a\\e[2J");
    assert_eq!(world.model.heard("user"), ["日本語one\n!touch made\nthree"]);

    chat.enter("Wait");
    chat.wait_for("running run_command");
    chat.press("!printf %s abc\r!echo $((6 * 7))\r");
    chat.paste(&format!("{}\nfour\n!touch made\n", "long ".repeat(600)));
    world.write("../go", "");
    has(&chat.wait_for("\nfour\n!touch made"), "\nabc\n› !echo $((6 * 7))\n42\n");
    drop(chat);
    assert!(!world.exists("made"));

    let mut chat = world.terminal(&["chat"]);
    chat.wait_for_prompt();
    chat.press("\x1b[A");
    chat.wait_for("› !echo");
}

#[test]
fn typing_that_a_dialog_interrupts_is_kept_and_approves_nothing() {
    let world = World::default();
    world.model.script([run("until test -e ../go; do sleep 0.05; done"), run("touch made"), say("Left it.")]);
    let mut chat = world.terminal(&["chat"]);
    chat.enter("Go");
    chat.wait_for("running run_command");
    chat.press("ye");
    world.write("../go", "");
    chat.wait_for("your typing is kept");
    chat.press("s\r");
    chat.wait_for("type just the key");
    chat.answer("n");
    chat.wait_until("the draft", |screen| screen.trim_end().ends_with("› yes"));
    assert!(!world.exists("made"));
}

#[test]
fn a_command_completes_and_a_missing_value_is_picked() {
    let world = World::default();
    world.shell("git init -q -b trunk").ok();
    let mut chat = world.terminal(&["chat"]);
    chat.wait_for("· trunk · standard");
    chat.wait_for_prompt();
    chat.press("/thi\tme\t");
    chat.wait_for("› /think medium");
    chat.press("\r");
    chat.enter("/mode");
    chat.wait_for("  4 accept-edits");
    chat.enter("4");
    chat.wait_for("· accept-edits");
    assert_eq!(world.recorded("session.mode", "to"), ["accept-edits"]);
}

#[test]
fn slash_commands_work_in_a_pipe_but_loosen_nothing_there() {
    let world = World::default();
    let mut asker = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = asker.request();
    let cases = [
        ("Hello", "Done."),
        ("!seq 3000", "3000"),
        ("/last", "\n1500\n"),
        ("/status", "openai:scripted"),
        ("/stats", "1 turn with 0 calls"),
        ("/history", "1  Hello"),
        ("/audit", "command.typed"),
        ("/audit sessions", "exec in"),
        ("/approvals", "No approvals"),
        ("/approvals pending", "│ touch made"),
        (&format!("/approvals approve {id}"), "only a person can answer"),
        ("/questions", "Nothing is waiting"),
        ("/mode", "✓ standard"),
        ("/mode autopilot", "can loosen the mode"),
        ("/mode read-only", "The mode is read-only"),
        ("!touch mine", "exit status: 1"),
        ("/config set approval.threshold never", "terminal"),
        ("/config set approval.threshold safe", "for new sessions"),
        ("/config get approval.threshold", "approval.threshold = safe"),
    ];
    world.write("../lines", &cases.map(|(line, _)| line).join("\n"));
    let ran = world.shell("$WISP chat < ../lines 2>&1").ok();
    cases.iter().for_each(|(_, said)| has(&ran, said));
    lacks(&ran, "\x1b");
    assert!(!world.exists("made") && !world.exists("mine"));
    world.as_person(&["approvals", "approve", &id]);
    asker.finish().ok();
}

#[test]
fn a_pipe_or_no_color_gets_no_colour_and_a_closed_pipe_no_panic() {
    let mut world = World::default();
    world.model.script([Step::Say((1..50_000).map(|number| format!("{number}\n")).collect())]);
    let mut piped = world.program("sh", &["-c", "$WISP chat < ../lines | head -1; $WISP completions zsh | head -1"]);
    world.write("../lines", "Count\n");
    piped.env("WISP", wisp_tests::binary("wisp"));
    let (code, screen) = Terminal::open(piped).finish();
    assert_eq!((code, screen.split_whitespace().collect::<Vec<_>>()), (0, vec!["1", "#compdef", "wisp"]));

    let is_coloured = |world: &World| {
        let tui = world.terminal(&["tui"]);
        tui.wait_for("Ask anything");
        tui.screen().cell(0, 0).unwrap().fgcolor() != vt100::Color::Default
    };
    assert!(is_coloured(&world));
    world.set_variable("NO_COLOR", 1);
    assert!(!is_coloured(&world));
}

#[test]
fn completions_and_man_pages_are_written_where_they_are_looked_for() {
    let world = World::default();
    let path = world.wisp(&["completions", "install", "bash", "--print-path"]).ok();
    assert!(!world.exists(path.trim()));
    world.wisp(&["completions", "install", "bash"]).ok();
    let asking =
        format!(". {}; COMP_WORDS=(wisp app); COMP_CWORD=1; _wisp wisp app wisp; echo $COMPREPLY", path.trim());
    assert_eq!(world.shell(&format!("bash -c '{asking}'")).ok(), "approvals\n");
    world.wisp(&["completions", "man", "pages"]).ok();
    has(&world.read("pages/wisp-hook-install.1"), ".SH SYNOPSIS");
}
