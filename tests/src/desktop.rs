//! A real notification daemon, dunst, on a display and a session bus of a world's own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc;

use crate::{PATIENCE, Running, World, has_programs};

pub struct Desktop<'a> {
    world: &'a World,
    servers: Vec<Child>,
    /// What passes on the bus, a line at a time.
    traffic: mpsc::Receiver<String>,
}

impl<'a> Desktop<'a> {
    /// `None` if the programs are missing.
    pub fn start(world: &'a World) -> Option<Self> {
        has_programs(&["Xvfb", "dbus-daemon", "dbus-monitor", "dbus-send", "dunst", "dunstctl"]).then_some(())?;
        let root = world.root().display();
        // With no service folder, the bus starts nothing by itself.
        let policy = r#"<policy context="default"><allow send_destination="*" eavesdrop="true"/><allow eavesdrop="true"/><allow own="*"/></policy>"#;
        world.write(
            "../../bus.conf",
            &format!("<busconfig><type>session</type><listen>unix:path={root}/bus</listen>{policy}</busconfig>"),
        );
        // dunst offers a banner's buttons through a menu program.
        world.write("../../dunstrc", &format!("[global]\nmarkup = full\ndmenu = /bin/grep -f {root}/choice\n"));

        let (sender, traffic) = mpsc::channel();
        let mut desktop = Self { world, servers: Vec::new(), traffic };
        let display = desktop.serve("Xvfb", &["-displayfd", "1", "-nolisten", "tcp"], "").next()?;
        desktop.serve("dbus-daemon", &[&format!("--config-file={root}/bus.conf"), "--print-address"], "").next()?;
        let mut monitored = desktop.serve("dbus-monitor", &["--session"], "");
        std::thread::spawn(move || monitored.try_for_each(|line| sender.send(line)));
        desktop.until("member=NameLost");
        drop(desktop.serve("dunst", &["-config", &format!("{root}/dunstrc")], &display));
        desktop.until("member=NameAcquired");
        desktop.until("\"org.freedesktop.Notifications\"");
        Some(desktop)
    }

    /// A real Secret Service, with an unlocked keyring in the world's home.
    pub fn start_keychain(&mut self) -> Option<()> {
        has_programs(&["gnome-keyring-daemon"]).then_some(())?;
        self.world.write("../../password", "word");
        let line = "exec gnome-keyring-daemon --foreground --unlock --components=secrets < ../../password >/dev/null";
        drop(self.serve("sh", &["-c", line], ""));
        self.until("\"org.freedesktop.secrets\"");
        self.until("member=NameAcquired");
        Some(())
    }

    fn serve(&mut self, program: &str, arguments: &[&str], display: &str) -> impl Iterator<Item = String> + use<> {
        let mut command = self.world.program(program, arguments);
        let mut child =
            command.env("DISPLAY", format!(":{display}")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        self.servers.push(child);
        lines
    }

    /// The traffic up to the next line that has this text.
    #[track_caller]
    pub fn until(&self, text: &str) -> String {
        let mut seen = String::new();
        loop {
            let line =
                self.traffic.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("the bus never had `{text}`:\n{seen}"));
            seen += &(line.clone() + "\n");
            if line.contains(text) {
                return seen;
            }
        }
    }

    /// Returns once a banner's sender is listening for its buttons.
    #[track_caller]
    pub fn listening(&self) -> String {
        self.until("member='NotificationClosed'") + &self.until("method return")
    }

    /// What the next banner of a request was sent with.
    #[track_caller]
    pub fn banner(&self) -> String {
        self.until("member=Notify");
        self.listening()
    }

    pub fn press(&self, button: &str) {
        self.world.write("../../choice", &format!("^#{button} "));
        Running::start(self.world.program("dunstctl", &["context"])).finish().ok();
    }
}

impl Drop for Desktop<'_> {
    fn drop(&mut self) {
        for server in self.servers.iter_mut().rev() {
            // Not SIGKILL, after which Xvfb leaves its lock and socket behind.
            _ = rustix::process::kill_process(rustix::process::Pid::from_child(server), rustix::process::Signal::TERM);
            _ = server.wait();
        }
    }
}
