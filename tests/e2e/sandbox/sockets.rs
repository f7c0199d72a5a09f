use std::os::unix::net::{UnixDatagram, UnixListener};
use std::process::{Command, Stdio};

use serde_json::json;
use wisp_tests::{World, has, serve_text};

use super::Setup;

fn python(code: &str) -> String {
    format!("python3 -c 'import os, socket as s; {code}'")
}

pub fn only_its_own_and_allowed_sockets_can_be_reached(world: World, _: Setup) {
    let [in_home, in_project, datagrams] =
        ["../outside.sock", "outside.sock", "datagrams.sock"].map(|name| world.project.join(name));
    let listeners = [&in_home, &in_project].map(|path| UnixListener::bind(path).unwrap());
    let _datagrams = UnixDatagram::bind(&datagrams).unwrap();
    let connect = |path: &std::path::Path| python(&format!("s.socket(s.AF_UNIX).connect(\"{}\")", path.display()));
    for path in [&in_home, &in_project] {
        world.exec(&connect(path)).is_stopped("PermissionError");
    }
    world
        .exec(&format!("ln -s {} link; {}", in_home.display(), connect("link".as_ref())))
        .is_stopped("PermissionError");
    let send = python("s.socket(s.AF_UNIX, s.SOCK_DGRAM).sendto(b\"x\", \"datagrams.sock\")");
    world.shell(&send).ok();
    world.exec(&send).is_stopped("PermissionError");
    for listener in &listeners {
        assert!(listener.set_nonblocking(true).is_ok() && listener.accept().is_err(), "something got through");
    }
    #[cfg(target_os = "linux")]
    {
        use std::os::linux::net::SocketAddrExt;
        let name = world.root().to_str().unwrap();
        let _abstract =
            UnixListener::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        let line = python(&format!("s.socket(s.AF_UNIX).connect(\"\\0{name}\")"));
        world.shell(&line).ok();
        world.exec(&line).is_stopped("PermissionError");
    }

    let own = "p = os.environ.get(\"TMPDIR\", \".\") + \"/own\"; l = s.socket(s.AF_UNIX); l.bind(p); l.listen(); \
        s.socket(s.AF_UNIX).connect(p); os.remove(p)";
    world.exec(&python(own)).ok();
    world.configure_sandbox(json!({ "allowSockets": ["~/outside.sock"] }));
    world.exec(&connect(&in_home)).ok();
    world.exec(&connect(&in_project)).is_stopped("PermissionError");
}

pub fn signing_works_through_an_agent_once_its_socket_is_allowed(mut world: World, _: Setup) {
    let socket = world.home.join("agent.sock");
    let mut agent = Command::new("ssh-agent").arg("-Da").arg(&socket).stdout(Stdio::piped()).spawn().unwrap();
    // It prints its variables once it is listening.
    std::io::Read::read_exact(agent.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    world.set_variable("SSH_AUTH_SOCK", socket.display());
    let setup = world.shell(
        "ssh-keygen -qt ed25519 -N '' -f key && ssh-add -q key && rm key && git init -q && git config gpg.format ssh \
            && git config user.signingkey $PWD/key.pub",
    );
    let refused = world.exec("git commit -S --allow-empty -m signed");
    world.configure_sandbox(json!({ "allowSockets": ["$SSH_AUTH_SOCK"] }));
    let signed = world.exec("git commit -qS --allow-empty -m signed && git cat-file commit HEAD");
    agent.kill().and_then(|()| agent.wait()).unwrap();

    setup.ok();
    has(&refused.is_stopped("allowSockets"), socket.to_str().unwrap());
    has(&signed.ok(), "BEGIN SSH SIGNATURE");
}

pub fn the_network_is_on_unless_it_is_switched_off(world: World, setup: Setup) {
    let outside = format!("curl -sS 127.0.0.1:{}", serve_text("reached"));
    assert_eq!(world.exec(&outside).ok(), "reached");
    world.configure_sandbox(json!({ "allowNetwork": false }));
    world.exec(&outside).is_stopped("allowNetwork");

    let itself = world.exec(&python("l = s.create_server((\"127.0.0.1\", 0)); s.create_connection(l.getsockname())"));
    // Only bubblewrap can give a command a loopback of its own. The others fail at once, and name the setting.
    _ = if setup.backend == "bubblewrap" { itself.ok() } else { itself.is_stopped("allowNetwork") };
}
