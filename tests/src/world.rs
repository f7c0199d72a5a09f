//! A throwaway home and project, with a daemon and a model server of their own.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use crate::model::Model;
use crate::{PATIENCE, Peer, Ran, Running, Terminal, within_patience};

/// Beside the running test or example, unless `WISP_TEST_BINARIES` names their folder.
pub fn binary(name: &str) -> PathBuf {
    let built = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let path = std::env::var_os("WISP_TEST_BINARIES").map_or_else(built, PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing; run `cargo build --workspace` first", path.display());
    path
}

/// The system's programs and the Rust toolchain, without version managers, which need the real home.
static SEARCH_PATH: LazyLock<String> = LazyLock::new(|| {
    let sysroot =
        Command::new("rustc").args(["--print", "sysroot"]).output().map(|output| output.stdout).unwrap_or_default();
    format!("{}/bin:/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin", String::from_utf8_lossy(&sysroot).trim())
});

/// Whether any process has this text in its command line.
pub fn is_running(text: &str) -> bool {
    String::from_utf8_lossy(&Command::new("ps").args(["-A", "-ww", "-o", "args"]).output().unwrap().stdout)
        .contains(text)
}

/// A field of a process's status, such as `VmRSS:`, on Linux.
pub fn megabytes(pid: &Value, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kilobytes = |line: &str| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<f64>().ok();
    Some(status.lines().find_map(kilobytes)? / 1000.0)
}

pub struct World {
    folder: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub wisp_home: PathBuf,
    pub model: Model,
    /// How long a client may take. A real model needs longer.
    pub patience: Duration,
    variables: Vec<(String, String)>,
}

fn merge(into: &mut Value, from: Value) {
    match from {
        Value::Object(entries) if into.is_object() => {
            entries.into_iter().for_each(|(key, value)| merge(&mut into[key], value))
        }
        other => *into = other,
    }
}

impl Default for World {
    fn default() -> Self {
        Self::within(Path::new("/tmp"))
    }
}

impl World {
    pub fn within(parent: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("wisp-test-").tempdir_in(parent).unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        let world = Self {
            project: home.join("app"),
            wisp_home: home.join(".wisp"),
            home,
            folder,
            model: Model::start(),
            patience: PATIENCE,
            variables: Vec::new(),
        };
        fs::create_dir_all(&world.project).unwrap();
        world.write(
            "../.gitconfig",
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = \
            main\n[protocol \"file\"]\nallow = always\n",
        );
        world.forget_the_model();
        world.configure(json!({ "model": "openai:scripted", "openai": { "baseURL": world.model.url() } }));
        world
    }

    /// The config of a first run, but for one thing: wisp does not look at this machine's own model servers.
    pub fn forget_the_model(&self) {
        let off = json!({ "enabled": false });
        let config = json!({ "ollama": off, "llamacpp": off, "lmstudio": off, "mlx": off, "notifications": { "enabled": cfg!(target_os = "linux") } });
        self.write("../.wisp/config.json", &config.to_string());
    }

    /// Makes the model `scripted` on this kind of server the default.
    pub fn serve_as(&self, backend: &str) {
        self.configure(json!({ "model": format!("{backend}:scripted"), backend: { "enabled": true, "baseURL": self.model.url() } }));
    }

    /// A folder beside home.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn set_variable(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.into(), value.to_string()));
    }

    /// Adds to the config.
    pub fn configure(&self, settings: Value) {
        let path = self.wisp_home.join("config.json");
        let mut config = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        merge(&mut config, settings);
        fs::write(path, format!("{config:#}")).unwrap();
    }

    pub fn configure_sandbox(&self, settings: Value) {
        self.configure(json!({ "commandPolicy": { "sandbox": settings } }));
    }

    /// Paths are relative to the project.
    pub fn write(&self, path: &str, text: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.project.join(path).exists()
    }

    pub fn program(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", &*SEARCH_PATH)
            // Never the real desktop's.
            .env("DBUS_SESSION_BUS_ADDRESS", format!("unix:path={}/bus", self.root().display()))
            .envs(self.variables.iter().cloned());
        command.current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(binary("wisp"), arguments)
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running { patience: self.patience, ..Running::start(self.command(arguments)) }
    }

    pub fn wisp(&self, arguments: &[&str]) -> Ran {
        self.start(arguments).finish()
    }

    /// As another agent starts it: from a process of its own, of which the test's terminals are no children.
    pub fn under_an_agent(&self, arguments: &[&str]) -> Peer {
        let mut command = self.program("perl", &["-e", "exit(system(@ARGV) >> 8)"]);
        command.arg(binary("wisp")).args(arguments);
        Peer::start(command)
    }

    pub fn terminal(&self, arguments: &[&str]) -> Terminal {
        Terminal::open(self.command(arguments))
    }

    /// As a person runs it, checking that it succeeds. Gives the screen.
    #[track_caller]
    pub fn as_person(&self, arguments: &[&str]) -> String {
        let (code, screen) = self.terminal(arguments).finish();
        assert_eq!(code, 0, "{screen}");
        screen
    }

    /// A line in the sandbox, with no question asked.
    pub fn exec(&self, line: &str) -> Ran {
        self.wisp(&["exec", "--yes", "--", line])
    }

    /// A line as the person runs it without wisp. `$WISP` is the client.
    pub fn shell(&self, line: &str) -> Ran {
        let mut command = self.program("/bin/sh", &["-c", line]);
        command.env("WISP", binary("wisp"));
        Running::start(command).finish()
    }

    /// The journal's events of these kinds.
    pub fn events(&self, kinds: &[&str]) -> Vec<Value> {
        let arguments: Vec<_> =
            ["logs", "--json"].into_iter().chain(kinds.iter().flat_map(|kind| ["--kind", kind])).collect();
        self.wisp(&arguments).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One detail of each event of a kind.
    pub fn recorded(&self, kind: &str, detail: &str) -> Vec<Value> {
        self.events(&[kind]).iter().map(|event| event["details"][detail].clone()).collect()
    }

    pub fn status(&self) -> Value {
        self.wisp(&["status", "--json"]).json()
    }

    /// Returns once the journal has `count` events of a kind, and gives the details of the last.
    pub fn wait_for_event(&self, kind: &str, count: usize) -> Value {
        let mut follower = self.start(&["logs", "--json", "--follow", "--kind", kind]);
        let lines = BufReader::new(follower.child.stdout.take().unwrap()).lines();
        let line = within_patience(kind, move || lines.map(Result::unwrap).nth(count - 1).unwrap());
        follower.signal(Signal::KILL);
        follower.finish();
        serde_json::from_str::<Value>(&line).unwrap()["details"].take()
    }

    /// Returns once no daemon has this lock file.
    pub fn wait_for_exit(&self, lock: fs::File) {
        within_patience("the daemon's exit", move || lock.lock().unwrap());
    }

    pub fn lock_file(&self) -> fs::File {
        fs::File::open(self.wisp_home.join("wispd.lock")).unwrap()
    }

    /// Kills a process of this world's, by the pid that its status gave.
    pub fn kill(&self, pid: &Value) {
        rustix::process::kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    }
}

impl Drop for World {
    fn drop(&mut self) {
        _ = self.command(&["daemon", "stop"]).current_dir("/").output();
    }
}
