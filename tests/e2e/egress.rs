//! The egress gate, against servers of the test's own on loopback.

use serde_json::json;
use wisp_tests::{World, has, lacks, serve_text};

use crate::sandbox::{Setup, world_for};

fn gated(allowed: u16) -> Option<World> {
    let world = world_for(if cfg!(target_os = "linux") { Setup::BUBBLEWRAP } else { Setup::SEATBELT })?;
    world.configure_sandbox(json!({ "allowedDomains": [format!("127.0.0.1:{allowed}")] }));
    Some(world)
}

#[test]
fn a_listed_host_is_reached_through_the_proxy_and_nothing_directly() {
    let (listed, unlisted) = (serve_text("listed"), serve_text("unlisted"));
    let Some(world) = gated(listed) else { return };
    assert_eq!(
        world.exec(&format!("curl -sS 127.0.0.1:{listed}; curl -sS --proxytunnel 127.0.0.1:{listed}")).ok(),
        "listedlisted"
    );
    for port in [listed, unlisted] {
        world.exec(&format!("curl -sS --noproxy '*' 127.0.0.1:{port}")).is_stopped("allowedDomains");
    }
    has(&world.exec(&format!("curl -fsS 127.0.0.1:{unlisted}")).is_stopped("403"), "--ask");
    assert_eq!(world.recorded("egress.decision", "allowed"), [true, true, false]);
}

#[test]
fn an_unlisted_host_waits_in_the_inbox_even_with_yes_and_can_be_remembered() {
    let (listed, unlisted) = (serve_text("listed"), serve_text("unlisted"));
    let Some(world) = gated(listed) else { return };
    let line = format!("curl -sS 127.0.0.1:{unlisted}");
    let mut denied = world.start(&["exec", "--yes", "--ask", "--", &line]);
    world.as_person(&["approvals", "deny", &denied.request()]);
    has(&denied.finish().stdout, "the person refused it");

    let mut approved = world.start(&["exec", "--yes", "--ask", "--", &line]);
    let id = approved.request();
    assert_eq!(world.wisp(&["approvals", "pending", "--json"]).json()[0]["kind"], "host");
    world.as_person(&["approvals", "approve", &id, "--scope", "project"]);
    assert_eq!((approved.finish().ok().as_str(), world.exec(&line).ok().as_str()), ("unlisted", "unlisted"));

    world.configure_sandbox(json!({ "deniedDomains": ["127.0.0.1"] }));
    has(&world.exec(&format!("{line}; curl -sS 127.0.0.1:{listed}")).stdout, "deniedDomains");
    assert_eq!(world.recorded("egress.decision", "allowed"), [false, true, true, false, false]);
}

#[test]
fn a_name_that_resolves_to_a_private_address_needs_its_own_entry() {
    let port = serve_text("reached");
    let Some(world) = gated(port) else { return };
    let line = format!("curl -sS localhost:{port}");
    world.configure_sandbox(json!({ "allowedDomains": ["*"] }));
    let refused = world.exec(&line).stdout;
    has(&refused, "needs its own entry");
    lacks(&refused, "reached");
    world.configure_sandbox(json!({ "allowedDomains": ["localhost"] }));
    assert_eq!(world.exec(&line).ok(), "reached");
}

#[test]
#[cfg(target_os = "linux")]
fn a_backend_that_cannot_enforce_a_setting_refuses() {
    let Some(world) = world_for(Setup::LANDLOCK) else { return };
    world.configure_sandbox(json!({ "allowedDomains": ["example.com"] }));
    world.exec("true").fails(126, "cannot enforce allowedDomains");
    world.write("secret", "x");
    world.configure_sandbox(json!({ "allowedDomains": [], "denyRead": ["secret"] }));
    world.exec("true").fails(126, "cannot hide");
}
