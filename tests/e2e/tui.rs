//! The TUI, in a real terminal.

use serde_json::json;
use wisp_tests::model::{Step, call, run, say};
use wisp_tests::{Terminal, World, binary, has, lacks};

const IDLE: &str = "Ask anything";

fn open(world: &World, arguments: &[&str]) -> Terminal {
    let tui = Terminal::open(world.program(binary("wisp-tui"), arguments));
    tui.wait_for(IDLE);
    tui
}

/// The arrow keys cannot be typing, so they need no pause.
fn choose_first(tui: &mut Terminal) {
    tui.wait_for("a key");
    tui.press("\x1b[B\r");
}

#[test]
fn a_paste_is_one_draft_and_reaches_the_model_exactly() {
    let world = World::default();
    let (mut tui, lines) =
        (open(&world, &[]), (1..=38).map(|number| format!("\n  line\t{number}")).collect::<String>());
    let pasted = format!("first\n!touch made{lines}");
    tui.press("日本語👩‍🔬\x7f");
    tui.paste(&pasted);
    tui.wait_for("40 lines");
    assert!(world.model.requests().is_empty());
    tui.press("\r");
    tui.wait_for("• Done.");
    assert_eq!(world.model.heard("user"), [format!("日本語{pasted}")]);
    assert!(!world.exists("made"));
}

#[test]
fn a_dialog_takes_no_typing_and_then_takes_an_answer() {
    let world = World::default();
    world.model.script([run("echo a && touch made"), run("touch other"), run("mkdir no"), say("Made.")]);
    let mut tui = open(&world, &[]);
    tui.press("Go\r");
    ["Run this command?", "echo a && touch made", "touch * anywhere, for 30 days"]
        .iter()
        .for_each(|it| _ = tui.wait_for(it));
    tui.press("yes and\r");
    has(&tui.wait_for("your draft is kept"), "› yes and");
    assert!(!world.exists("made"));

    tui.press("\t");
    choose_first(&mut tui);
    tui.wait_for("│ mkdir no");
    tui.press("\t\x1b[A\rnot there\r");
    has(&tui.wait_for("• Made."), "› yes and");
    assert!(world.exists("other") && !world.exists("no"));
    has(&world.model.heard("tool")[2], "saying: not there");
}

#[test]
fn one_request_shows_in_every_face_and_one_answer_clears_them_all() {
    let world = World::default();
    let (mut tui, mut chat, inbox) = (open(&world, &[]), world.terminal(&["chat"]), world.terminal(&["inbox"]));
    chat.wait_for_prompt();
    chat.press("half a li");
    let mut asker = world.start(&["exec", "--ask", "--", "touch made"]);
    let id = asker.request();
    [&tui, &chat, &inbox].iter().for_each(|face| _ = face.wait_for("│ touch made"));
    choose_first(&mut tui);
    asker.finish().ok();
    inbox.wait_for("Nothing is waiting");
    lacks(&tui.wait_for("approved (this turn): touch made"), "Run this command?");
    chat.wait_until("the line again", |screen| {
        screen.trim_end().ends_with(&format!("request {id} is settled\n› half a li"))
    });

    let mut asker = world.start(&["exec", "--ask", "--", "touch other"]);
    let id = asker.request();
    tui.wait_for("│ touch other");
    chat.wait_for(&format!("/approvals approve {id}"));
    chat.press(&format!("\x15/approvals deny {id} not now\r"));
    asker.finish().fails(126, "not now");
    lacks(&tui.wait_for("settled elsewhere: touch other"), "Run this command?");
}

#[test]
fn output_cannot_drive_the_terminal_and_the_whole_of_it_is_a_key_away() {
    let world = World::default();
    world.model.script([run("seq 30000"), say("a\x1b[2Jb\x1b[?1049hc\x1b]0;title\x07")]);
    let mut tui = open(&world, &[]);
    tui.press("!printf '10%%\\r50%%\\r100%%\\n\\377\\0\\033[2J'\rCount\r");
    let screen = tui.wait_for("ran: run_command");
    ["wisp 0", "\n  100%", "\\x00\\e[2J", "a\\e[2Jb\\e[?1049hc", "more lines (Ctrl-O)"]
        .iter()
        .for_each(|it| has(&screen, it));
    assert!(!tui.screen().alternate_screen() && !screen.contains("  50%"));

    tui.press("\x0f");
    tui.wait_for("2 of 2: run_command seq 30000");
    tui.press("G");
    tui.wait_for("of 30000");
    tui.press("\x1b[D");
    tui.wait_for("1 of 2: !printf");
    tui.press("q");
    has(&tui.wait_for(IDLE), "ran: run_command");
}

#[test]
fn commands_complete_and_pick_and_two_bangs_turn_the_input_red() {
    let world = World::default();
    world.write("notes of today.txt", "teal\n");
    let mut tui = open(&world, &[]);
    tui.press("/mo");
    tui.wait_for("what runs without asking");
    tui.press("\t\r");
    tui.wait_for("standard ✓");
    tui.press("acc\r");
    tui.wait_for("· accept-edits");
    tui.press("!cat not\t");
    tui.wait_for("!cat notes\\ of\\ today.txt");
    tui.press("\r");
    tui.wait_for("  teal");

    tui.press("!!ls");
    let row = tui.wait_for("│ › !!ls").lines().position(|line| line.contains("› !!ls")).unwrap() as u16;
    assert_eq!([0, 4].map(|column| tui.screen().cell(row, column).unwrap().fgcolor()), [vt100::Color::Idx(1); 2]);
    tui.press("\x15\x1b[A");
    tui.wait_for("│ › !cat notes");
}

#[test]
fn the_models_question_is_answered_in_its_dialog() {
    let world = World::default();
    world.model.script([call("ask", json!({ "question": "Which colour?", "options": ["red", "teal"] }))]);
    let mut tui = open(&world, &["--tool", "ask"]);
    tui.press("Paint\r");
    choose_first(&mut tui);
    tui.wait_for("• Done.");
    assert_eq!(world.model.heard("tool"), ["chose: red"]);
}

#[test]
fn the_terminal_is_usable_after_a_stop_a_resize_a_suspension_and_leaving() {
    let world = World::default();
    world.model.script([Step::Stall("Well".into())]);
    let mut shell = world.program("sh", &["-i"]);
    shell.env("PS1", "ready> ").env("TUI", binary("wisp-tui"));
    let mut terminal = Terminal::open(shell);
    let is_usable = |terminal: &mut Terminal, sum: u8| {
        terminal.wait_until("the shell", |screen| screen.trim_end().ends_with("ready>"));
        terminal.press(&format!("echo $(({sum} * 111))\r"));
        has(&terminal.wait_for(&format!("\n{}\n", u32::from(sum) * 111)), "echo $((");
        assert!(!terminal.screen().hide_cursor());
    };
    terminal.press("$TUI\r");
    terminal.wait_for(IDLE);
    terminal.press("Go\r");
    terminal.wait_for("• Well");
    terminal.press("\x03");
    terminal.wait_for("stopped");
    terminal.resize(20, 12);
    terminal.wait_for("╭──────────────────╮");
    terminal.resize(80, 40);
    terminal.wait_for("! for the shell");

    terminal.press("\x1a");
    is_usable(&mut terminal, 2);
    terminal.press("fg\r");
    terminal.wait_for(IDLE);
    terminal.press("\x03\x03");
    is_usable(&mut terminal, 3);
}

#[test]
fn killing_a_face_loses_nothing_and_the_other_goes_on() {
    let world = World::default();
    world.model.script([say("Teal."), Step::Stall("Well".into()), say("Mauve.")]);
    let mut tui = open(&world, &[]);
    tui.press("Which colour?\rAnd then?\r");
    tui.wait_for("• Well");
    drop(tui);

    let mut chat = world.terminal(&["chat", "--resume", "last"]);
    chat.enter("Another");
    chat.wait_for("Mauve.");
    chat.wait_for_prompt();
    drop(chat);

    let mut tui = open(&world, &["--resume", "last"]);
    has(&tui.wait_for("• Mauve."), "› Which colour?");
    tui.press("Last\r");
    tui.wait_for("• Done.");
    assert_eq!(world.model.heard("assistant"), ["Teal.", "Mauve."]);
    world.wisp(&["tui"]).fails(64, "wisp chat");
}
