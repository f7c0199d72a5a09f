//! Banners, and the bell where there is no service to show them.
#![cfg(target_os = "linux")]

use rustix::process::Signal;
use serde_json::json;
use wisp_tests::desktop::Desktop;
use wisp_tests::model::{call, run};
use wisp_tests::{World, has, lacks};

#[test]
fn a_banners_approve_runs_the_command_its_deny_refuses_and_a_wrong_key_does_nothing() {
    let world = World::default();
    let Some(desktop) = Desktop::start(&world) else { return };
    let client = world.start(&["exec", "--ask", "--", "echo '<b>&' > first"]);
    let banner = desktop.banner();
    has(&banner, "echo '&lt;b&gt;&amp;' &gt; first");
    desktop.press("Approve");
    has(&client.finish().stderr, "approved from a notification");
    assert_eq!(world.read("first"), "<b>&\n");
    let earlier_key = banner.split('"').find(|text| text.starts_with("approve:")).unwrap();
    lacks(&world.read("../.wisp/logs/audit.jsonl"), &earlier_key[8..]);

    let client = world.start(&["exec", "--ask", "--", "touch second"]);
    let banner = desktop.banner();
    let id = banner.split("uint32 ").nth(2).unwrap().lines().next().unwrap();
    for key in ["approve", "approve:", earlier_key] {
        let signal = "/org/freedesktop/Notifications org.freedesktop.Notifications.ActionInvoked";
        world.shell(&format!("dbus-send --session --type=signal {signal} uint32:{id} string:{key}")).ok();
        // It listens anew, so it did get the signal.
        desktop.listening();
    }
    desktop.press("Deny");
    client.finish().fails(126, "the person refused it");
    assert!(!world.exists("second"));
    assert_eq!(world.recorded("approval.answered", "via"), ["notification", "notification"]);
    assert_eq!(world.recorded("approval.decided", "approvalID"), [json!(null), json!(null)]);
}

#[test]
fn what_is_dangerous_unsandboxed_or_long_has_no_approve_and_a_banner_goes_with_its_request() {
    let world = World::default();
    let Some(desktop) = Desktop::start(&world) else { return };
    world.model.script([call("run_command", json!({ "command": "ls", "outsideSandbox": true }))]);
    let long = format!("touch {}", "a".repeat(200));
    let asking: [(&[&str], _); 3] = [
        (&["exec", "--ask", "--", "git reset --hard"], "(dangerous)"),
        (&["--ask", "Go"], "OUTSIDE the sandbox"),
        (&["exec", "--ask", "--", &long], "a…"),
    ];
    for (arguments, wording) in asking {
        let mut client = world.start(arguments);
        let banner = desktop.banner();
        [wording, "\"Deny\"", "wisp inbox"].into_iter().for_each(|text| has(&banner, text));
        lacks(&banner.to_lowercase(), "approve");
        world.as_person(&["approvals", "deny", &client.request()]);
        desktop.until("member=CloseNotification");
        client.finish();
    }

    world.wisp(&["facts", "propose", "entity codename = heron"]).ok();
    has(&desktop.banner(), "keep as a permanent fact?");
    desktop.press("Keep");
    assert_eq!(world.wait_for_event("fact.recorded", 1)["value"], "heron");

    let client = world.start(&["exec", "--ask", "--", "touch made"]);
    desktop.banner();
    world.kill(&world.status()["pid"]);
    desktop.until("member=CloseNotification");
    client.finish();
}

#[test]
fn each_waiting_request_rings_once_and_one_that_a_rule_or_a_prompt_dialog_settles_never_does() {
    let world = World::default();
    world.configure(json!({ "approval": { "bannerDelaySeconds": 3600 }, "tools": { "ask": true } }));
    world.exec("touch by-the-mode").ok();
    world.wisp(&["exec", "--ask", "--", "sudo true"]).fails(126, "denied");
    let mut prompt = world.terminal(&["exec", "--", "touch answered"]);
    prompt.answer("y");
    prompt.finish();
    assert!(world.events(&["notification"]).is_empty());

    world.configure(json!({ "approval": { "bannerDelaySeconds": 0 } }));
    world.model.script([run("touch made"), call("ask", json!({ "question": "Which?" }))]);
    let mut chat = world.terminal(&["chat"]);
    chat.enter("Go");
    chat.wait_for_bell();
    let listed = world.as_person(&["approvals", "pending"]);
    ["touch made", world.project.to_str().unwrap(), "asked by chat/", " s ago"]
        .into_iter()
        .for_each(|text| has(&listed, text));
    chat.answer("y");
    world.wait_for_event("notification", 2);
    world.wisp(&["facts", "propose", "decision a = b"]).ok();
    assert_eq!(world.wait_for_event("notification", 3)["route"], "bell");
    assert_eq!(world.recorded("notification", "source"), ["command", "question", "fact"]);
}

#[test]
fn messages_are_limited_and_hold_up_no_request() {
    let world = World::default();
    let Some(desktop) = Desktop::start(&world) else { return };
    world.configure(json!({ "notifications": { "perMinute": 2 } }));
    has(&world.wisp(&["notify", "--title", "Build", "<i>done</i>"]).ok(), "via desktop");
    desktop.until("&lt;i&gt;done&lt;/i&gt;");
    let notify = || call("notify", json!({ "title": "Hello\u{1b}[2J", "message": "there" }));
    world.model.script([notify(), notify()]);
    has(&world.wisp(&["Go"]).stderr, "notify ×2 (1 failed)");
    has(&desktop.until("from the model"), "Hello\\e[2J");
    assert_eq!(world.model.heard("tool")[0], "notification posted via desktop");
    world.wisp(&["notify", "more"]).fails(1, "notifications.perMinute is 2");

    let client = world.start(&["exec", "--ask", "--", "touch made"]);
    desktop.banner();
    client.signal(Signal::INT);
    desktop.until("member=CloseNotification");
    client.finish();
    world.configure(json!({ "notifications": { "enabled": false } }));
    world.wisp(&["notify", "more"]).fails(1, "notifications.enabled is false");
}
