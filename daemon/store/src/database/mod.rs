//! A sled database, kept by a short-lived process of its own.
//!
//! Once sled has written anything, seven threads of its own wake every second for as long as the process lives, and it
//! can panic on a damaged file. So the daemon never opens it: a keeper does, and leaves when it has been idle a while.

mod keeper;

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use keeper::Sled;
pub use keeper::keep;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Home;

pub type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Change {
    Put(Vec<u8>, Vec<u8>),
    /// Every key that starts with this.
    Remove(Vec<u8>),
}

impl Change {
    pub fn put_json(key: impl Into<Vec<u8>>, value: &impl Serialize) -> io::Result<Self> {
        Ok(Self::Put(key.into(), serde_json::to_vec(value)?))
    }
}

/// Each can be repeated without harm.
#[derive(Serialize, Deserialize)]
enum Order {
    Scan { tree: String, prefix: Vec<u8>, from: Vec<u8>, most: usize },
    Apply { tree: String, changes: Vec<Change> },
}

pub fn json_values<T: DeserializeOwned>(pairs: Pairs) -> io::Result<Vec<T>> {
    pairs.iter().map(|(_, value)| Ok(serde_json::from_slice(value)?)).collect()
}

fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(&bytes).and_then(|()| out.flush())
}

fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    input.read_exact(&mut length)?;
    input.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

enum Connection {
    Keeper(ChildStdin, ChildStdout),
    /// For a home that names no keeper, as in a unit test.
    InProcess(Sled),
}

pub struct Database {
    home: PathBuf,
    path: PathBuf,
    /// Its name carries the format's version.
    tree: &'static str,
    keeper: Option<PathBuf>,
    connection: Mutex<Option<Connection>>,
}

impl Database {
    /// Nothing is opened or made until it is needed.
    pub fn new(home: &Home, name: &str, tree: &'static str) -> Self {
        Self {
            home: home.path().into(),
            path: home.store(name),
            tree,
            keeper: home.keeper().map(Into::into),
            connection: Mutex::default(),
        }
    }

    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// In the order of their keys.
    pub fn scan(&self, prefix: impl Into<Vec<u8>>) -> io::Result<Pairs> {
        self.scan_from(prefix.into(), Vec::new(), usize::MAX)
    }

    /// At most `most` of those whose keys are `from` or later.
    pub fn scan_from(&self, prefix: Vec<u8>, from: Vec<u8>, most: usize) -> io::Result<Pairs> {
        if self.path.exists() {
            self.execute(&Order::Scan { tree: self.tree.into(), prefix, from, most })
        } else {
            Ok(Vec::new())
        }
    }

    pub fn scan_json<T: DeserializeOwned>(&self, prefix: impl Into<Vec<u8>>) -> io::Result<Vec<T>> {
        json_values(self.scan(prefix)?)
    }

    /// Makes all of the changes or none, and returns once they are on the disk.
    pub fn apply(&self, changes: Vec<Change>) -> io::Result<()> {
        self.execute(&Order::Apply { tree: self.tree.into(), changes }).map(drop)
    }

    pub fn destroy(&self) {
        let mut connection = self.connection.lock();
        *connection = None;
        _ = std::fs::remove_dir_all(&self.path);
    }

    fn execute(&self, order: &Order) -> io::Result<Pairs> {
        let mut slot = self.connection.lock();
        let mut attempt = || {
            let mut connection = slot.take().map_or_else(|| self.connect(), Ok)?;
            let reply: Result<Pairs, String> = match &mut connection {
                Connection::InProcess(sled) => sled.execute(order).map_err(|error| error.to_string()),
                Connection::Keeper(orders, replies) => send(orders, order)
                    .and_then(|()| receive(replies))
                    .map_err(|_| io::Error::other("sled gave up on it, so it is probably damaged"))?,
            };
            // sled stays broken after an error such as a full disk, so that connection is not kept.
            reply.map_err(io::Error::other).inspect(|_| *slot = Some(connection))
        };
        // The keeper may have left just as it was asked.
        attempt().or_else(|_| attempt())
    }

    fn connect(&self) -> io::Result<Connection> {
        let Some(program) = &self.keeper else { return Sled::open(&self.path).map(Connection::InProcess) };
        let mut command = Command::new(program);
        // By a path within the home, so that it cannot make a deleted home again.
        let within = self.path.strip_prefix(&self.home).unwrap_or(&self.path);
        command.arg("store").arg(within).current_dir(&self.home).env_clear().process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        std::thread::Builder::new().name("reaper".into()).spawn(move || child.wait())?;
        pipes.map(|(orders, replies)| Connection::Keeper(orders, replies)).ok_or(io::ErrorKind::BrokenPipe.into())
    }
}
