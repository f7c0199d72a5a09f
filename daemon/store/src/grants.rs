//! Remembered approvals. Those that outlive a session are in `approvals.json`; the rest are only in memory.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wisp_types::{Failure, Grant, Scope, encoding};

use crate::{Home, write_private};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    grants: Vec<Grant>,
}

/// Enough of a file's metadata to tell that it has changed.
type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Default)]
struct State {
    stored: Vec<Grant>,
    stamp: Stamp,
    /// Each with its session.
    passing: Vec<(String, Grant)>,
}

pub struct Grants {
    path: PathBuf,
    state: Mutex<State>,
}

impl Grants {
    pub fn new(home: &Home) -> Self {
        Self { path: home.approvals(), state: Mutex::default() }
    }

    fn refresh(&self, state: &mut State) -> Result<(), Failure> {
        let stamp = self.path.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        if stamp != state.stamp {
            // Until it reads cleanly, nothing in it counts.
            (state.stored, state.stamp) = (Vec::new(), None);
            state.stored = self.read().map_err(|problem| {
                Failure::runtime(format!(
                    "{} cannot be read ({problem}); mend it, or delete it to forget every approval",
                    self.path.display()
                ))
            })?;
            state.stamp = stamp;
        }
        Ok(())
    }

    fn read(&self) -> io::Result<Vec<Grant>> {
        let text = match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            bytes => encoding::decode(&bytes?),
        };
        match serde_json::from_str(&text)? {
            File { version: VERSION, grants } => Ok(grants),
            File { version, .. } => {
                Err(io::Error::other(format!("its version is {version}, and this release reads only {VERSION}")))
            }
        }
    }

    fn save(&self, mut grants: Vec<Grant>) -> Result<(), Failure> {
        grants.retain(is_current);
        serde_json::to_vec_pretty(&File { version: VERSION, grants })
            .map_err(io::Error::from)
            .and_then(|text| write_private(&self.path, &text))
            .map_err(|error| Failure::runtime(format!("cannot write {}: {error}", self.path.display())))
    }

    /// Those that `session` can use and that are `wanted`. A file that cannot be read holds none.
    pub fn held(&self, session: &str, wanted: impl Fn(&Grant) -> bool) -> Vec<Grant> {
        let mut state = self.state.lock();
        if let Err(failure) = self.refresh(&mut state) {
            tracing::warn!("{failure}");
        }
        let passing = state.passing.iter().filter(|(owner, _)| owner == session).map(|(_, grant)| grant);
        passing.chain(&state.stored).filter(|grant| wanted(grant)).cloned().collect()
    }

    /// Every grant in force, of every session.
    pub fn all(&self) -> Result<Vec<Grant>, Failure> {
        let mut state = self.state.lock();
        self.refresh(&mut state)?;
        Ok(state
            .stored
            .iter()
            .filter(|grant| is_current(grant))
            .chain(state.passing.iter().map(|(_, grant)| grant))
            .cloned()
            .collect())
    }

    pub fn add(&self, session: &str, grant: Grant) -> Result<(), Failure> {
        let mut state = self.state.lock();
        if !grant.scope.outlives_session() {
            state.passing.push((session.into(), grant));
            return Ok(());
        }
        self.refresh(&mut state)?;
        self.save(state.stored.iter().cloned().chain([grant]).collect())
    }

    /// Gives those that it removed.
    pub fn revoke(&self, unwanted: impl Fn(&Grant) -> bool) -> Result<Vec<Grant>, Failure> {
        let mut state = self.state.lock();
        self.refresh(&mut state)?;
        let (mut removed, kept): (Vec<_>, _) = state.stored.iter().cloned().partition(&unwanted);
        if !removed.is_empty() {
            self.save(kept)?;
        }
        removed.extend(state.passing.extract_if(.., |(_, grant)| unwanted(grant)).map(|(_, grant)| grant));
        Ok(removed)
    }

    /// Forgets what a session was granted for `scope` or less.
    pub fn end(&self, session: &str, scope: Scope) {
        self.state.lock().passing.retain(|(owner, grant)| owner != session || grant.scope > scope);
    }
}

fn is_current(grant: &Grant) -> bool {
    grant.expires_at.is_none_or(|expiry| Timestamp::now() < expiry)
}
