//! The system's keychain: Keychain on macOS, and the Secret Service on Linux.
//!
//! Each use is a process of its own, so that the daemon keeps no bus connection, and a keychain that was locked or
//! missing at login is found later.

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

const SERVICE: &str = "wisp";
/// The person may be asked to unlock it.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Serialize, Deserialize)]
enum Action {
    Fetch,
    Store(String),
    Delete,
}

/// `PROGRAM keychain` is to call [`serve`].
#[derive(Clone)]
pub struct Keychain(pub PathBuf);

impl Keychain {
    pub(crate) async fn fetch(&self, account: String) -> Result<String, String> {
        self.run(account, Action::Fetch).await
    }

    pub(crate) async fn store(&self, account: String, key: Option<String>) -> Result<(), String> {
        self.run(account, key.map_or(Action::Delete, Action::Store)).await.map(drop)
    }

    async fn run(&self, account: String, action: Action) -> Result<String, String> {
        let running = async {
            let mut command = tokio::process::Command::new(&self.0);
            let mut child = command
                .arg("keychain")
                .kill_on_drop(true)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()?;
            child
                .stdin
                .take()
                .ok_or(io::ErrorKind::BrokenPipe)?
                .write_all(&serde_json::to_vec(&(account, action))?)
                .await?;
            serde_json::from_slice::<Result<String, String>>(&child.wait_with_output().await?.stdout)?
                .map_err(io::Error::other)
        };
        let outcome = tokio::time::timeout(PATIENCE, running)
            .await
            .unwrap_or_else(|_| Err(io::Error::other("it does not answer")));
        outcome.map_err(|error| {
            format!("the system's keychain failed ({error}); unlock or install one, or give the key in the environment")
        })
    }
}

/// Carries out the action on standard input.
pub fn serve() -> io::Result<()> {
    let (account, action): (String, Action) = serde_json::from_reader(io::stdin())?;
    let act = || {
        keyring::Entry::store_status().as_ref().map_err(ToString::to_string)?;
        let done = keyring::Entry::new(SERVICE, &account).and_then(|entry| match action {
            Action::Fetch => entry.get_password(),
            Action::Store(key) => entry.set_password(&key).map(|()| String::new()),
            Action::Delete => match entry.delete_credential() {
                Ok(()) | Err(keyring::Error::NoEntry) => Ok(String::new()),
                Err(error) => Err(error),
            },
        });
        done.map_err(|error| error.to_string())
    };
    Ok(serde_json::to_writer(io::stdout(), &act())?)
}
