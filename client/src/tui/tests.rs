use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use serde_json::json;
use wisp_types::request::{AskedPart, Decision, Request, RequestKind, Subject, Ticket};
use wisp_types::view::{Choice, Pick, Standing, Vcs};
use wisp_types::{Level, Scope, Update};

use super::app::{App, Effect};
use crate::render::plain;

const LINE: &str = "cargo test && git push origin main";

fn request(subject: Subject) -> Request {
    Request { id: "r1".into(), subject, client: "mcp".into(), thread: "t1".into(), asked_at: Default::default() }
}

fn approval(line: &str) -> Request {
    let (command, pattern) = ("git push origin main".into(), "git push *".into());
    let parts =
        vec![AskedPart { command, pattern, level: Level::Moderate, reasons: vec!["sends commits away".into()] }];
    let subject = Subject::new(RequestKind::Command, line.into(), "/srv/app".into(), Level::Moderate);
    request(Subject { parts, widest_scope: Some(Scope::Always), ..subject })
}

fn asked(request: Request) -> Update {
    Update::Asked(Box::new(Ticket { request, secret: String::new() }))
}

fn event(kind: &str, details: serde_json::Value) -> Update {
    let line = json!({
        "schema": 1, "seq": 1, "prev": "", "id": "e1", "time": "2026-01-01T00:00:00Z", "version": "", "pid": 1,
        "session": "s", "kind": kind, "details": details,
    });
    Update::Event(serde_json::from_value(line).unwrap())
}

struct Session {
    app: App,
    now: Instant,
}

impl Session {
    fn in_turn(width: usize) -> Self {
        let mut session = Self { app: App::new(Vec::new(), width), now: Instant::now() };
        session.app.transcript.take_fresh();
        let (model, directory) = ("ollama:qwen3".into(), "/srv/app".into());
        let standing =
            Standing { model, directory, is_confined: true, context_used: Some(0.12), ..Standing::default() };
        session.update(Update::Standing(Box::new(Standing { shown_output_lines: 4, persist_days: 30, ..standing })));
        session.update(Update::Vcs(Vcs { branch: "main".into(), dirty: true, added: 3, removed: 1 }));
        session.type_in("Ship it\r");
        session
    }

    fn update(&mut self, update: Update) {
        self.app.update(update, self.now);
    }

    fn type_in(&mut self, keys: &str) {
        let code = |key| [('\r', KeyCode::Enter), ('\t', KeyCode::Tab)].iter().find(|it| it.0 == key).map(|it| it.1);
        keys.chars().for_each(|key| self.app.press(code(key).unwrap_or(KeyCode::Char(key)).into(), self.now));
    }

    /// Time passes with the screen drawn. Gives the answers that have gone.
    fn pause(&mut self) -> Vec<Decision> {
        self.app.frame(24, self.now);
        self.now += Duration::from_secs(1);
        self.app.tick(self.now);
        let decision = |effect| match effect {
            Effect::AnswerOwn(answer) => Some(answer.decision),
            Effect::AnswerOther(_, decision) => Some(decision),
            _ => None,
        };
        self.app.effects.drain(..).filter_map(decision).collect()
    }

    fn screen(&mut self) -> String {
        let rows = [self.app.transcript.take_fresh(), self.app.frame(24, self.now).rows].concat();
        assert!(rows.iter().all(|row| row.width() <= self.app.transcript.width), "{}", plain(&rows));
        plain(&rows)
    }
}

fn screens(width: usize) -> String {
    let subject = |kind, text: &str, level| Subject::new(kind, text.into(), "/srv/app".into(), level);
    let after = |act: &dyn Fn(&mut Session)| {
        let mut session = Session::in_turn(width);
        act(&mut session);
        session.screen()
    };
    let turn = |it: &mut Session| {
        it.update(event("tool.call", json!({ "tool": "run_command", "arguments": { "command": "seq 9" } })));
        let output = "exit status: 0\nstdout:\n1\n2\n3\n4\n5\n6\n7\n8\n9";
        it.update(event(
            "tool.result",
            json!({ "tool": "run_command", "output": output, "bytes": 1, "seconds": 0, "status": "ok" }),
        ));
        it.update(Update::Delta("It counts **to nine**:\n- in order, and with no number left out\n- so fa".into()));
        it.type_in("then tag it\r!!brew upgrade");
    };
    let detail = Some("@@ -1 +1 @@\n-a = 1\n+a = 2".into());
    let edit = Subject { detail, ..subject(RequestKind::Edit, "edit_file a.py", Level::Moderate) };
    let question = Subject {
        options: vec!["red".into(), "teal".into()],
        ..subject(RequestKind::Question, "Which colour?", Level::Safe)
    };
    let options = vec![Pick::new("ollama:qwen3", "5.2 GB · default"), Pick::new("ollama:granite", "2.2 GB")];
    let choice =
        Choice { title: "Which model?".into(), options, current: vec!["ollama:qwen3".into()], ..Choice::default() };
    [
        after(&turn),
        after(&|it| it.update(asked(approval(LINE)))),
        after(&|it| it.update(asked(request(edit.clone())))),
        after(&|it| it.update(asked(request(subject(RequestKind::OutsideSandbox, "brew upgrade", Level::Dangerous))))),
        after(&|it| it.update(asked(request(question.clone())))),
        after(&|it| {
            it.type_in("a draft");
            it.app.list(vec![request(subject(RequestKind::Fact, "preference indent = tabs", Level::Safe))], it.now);
        }),
        after(&|it| it.update(Update::Choice(Box::new(choice.clone())))),
    ]
    .join("\n\n")
}

#[test]
fn screens_and_dialogs_at_80_and_40_columns() {
    insta::assert_snapshot!("screens_80", screens(80));
    insta::assert_snapshot!("screens_40", screens(40));
    (1..40).for_each(|width| _ = screens(width.max(6)));
}

#[test]
fn a_pick_sends_its_whole_line_and_shows_only_what_was_chosen() {
    let mut session = Session::in_turn(80);
    let choice = Choice { line: "/undo 3 9f2c".into(), options: vec![Pick::new("yes", "")], ..Choice::default() };
    session.update(Update::Choice(Box::new(choice)));
    session.update(Update::Done);
    session.app.transcript.take_fresh();
    session.type_in("\r");
    assert!(matches!(session.app.effects.last(), Some(Effect::Send(line)) if line == "/undo 3 9f2c yes"));
    let shown = format!("{:?}", session.app.transcript.take_fresh());
    assert!(shown.contains("yes") && !shown.contains("9f2c"), "{shown}");
}

#[test]
fn typing_that_meets_a_dialog_approves_nothing_wherever_it_was() {
    for typed_before in 0..7 {
        for has_waited in [false, true] {
            let (mut session, (before, after)) = (Session::in_turn(80), "yes and\r".split_at(typed_before));
            session.type_in(before);
            session.update(asked(approval(LINE)));
            assert!(!has_waited || session.pause().is_empty());
            session.type_in(after);
            assert_eq!((session.pause(), session.app.composer.editor.text()), (vec![], "yes and"));

            session.type_in("\ts");
            assert_eq!(
                (session.pause(), session.app.composer.editor.text()),
                (vec![Decision::Approve(Scope::Session)], "yes and")
            );
        }
    }
}

#[test]
fn a_long_command_is_read_to_its_end_before_it_can_be_approved() {
    let mut session = Session::in_turn(80);
    session.update(asked(approval(&(1..=60).map(|number| format!("echo {number}\n")).collect::<String>())));
    let (mut seen, mut answers) = (String::new(), session.pause());
    while answers.is_empty() {
        seen += &session.screen();
        session.type_in("y");
        answers = session.pause();
    }
    assert!((1..=60).all(|number| seen.contains(&format!("echo {number} "))), "{seen}");
}

#[test]
fn a_key_can_be_taken_back_and_answers_another_session_only_with_enter() {
    let mut session = Session::in_turn(80);
    session.update(asked(approval(LINE)));
    session.pause();
    session.type_in("a\t");
    assert_eq!(session.pause(), []);

    let mut session = Session::in_turn(80);
    session.app.list(vec![approval(LINE)], session.now);
    for key in ["", "p", "l"] {
        session.type_in(key);
        assert_eq!(session.pause(), []);
    }
    session.type_in("\tp\r");
    assert_eq!((session.pause(), session.app.composer.editor.text()), (vec![Decision::Approve(Scope::Project)], "pl"));
}

#[test]
fn a_refusal_can_carry_a_word_and_a_paste_is_no_answer() {
    let mut session = Session::in_turn(80);
    session.update(asked(approval(LINE)));
    session.pause();
    session.app.paste("y");
    session.type_in("\r\twuse a branch\r");
    assert_eq!(session.pause(), [Decision::Deny(Some("use a branch".into()))]);
}
