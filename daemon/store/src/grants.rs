//! Remembered approvals. Those that outlive a session are in `approvals.json`; the rest are only in memory.

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Pid, test_kill_process};
use wisp_types::{Failure, Grant, Scope};

use crate::Home;
use crate::list_file::ListFile;

/// Many short sessions that the person knows as one: a `wisp mcp`, or another agent's conversation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Run {
    /// It lasts no longer than this process.
    pub pid: i32,
    pub id: String,
}

impl Run {
    pub fn is_over(&self) -> bool {
        Pid::from_raw(self.pid).is_none_or(|pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH))
    }
}

/// Whose a grant is that is only in memory.
#[derive(Debug, Clone, PartialEq)]
pub enum Holder {
    Session(String),
    Run(Run),
}

pub struct Grants {
    stored: Mutex<ListFile<Grant>>,
    passing: Mutex<Vec<(Holder, Grant)>>,
}

impl Grants {
    pub fn new(home: &Home) -> Self {
        Self { stored: Mutex::new(ListFile::new(home.approvals(), "grants")), passing: Mutex::default() }
    }

    fn passing(&self) -> MutexGuard<'_, Vec<(Holder, Grant)>> {
        let mut passing = self.passing.lock();
        passing.retain(|(holder, _)| !matches!(holder, Holder::Run(run) if run.is_over()));
        passing
    }

    /// Those that these holders can use and that are `wanted`. A file that cannot be read holds none.
    pub fn held(&self, holders: &[Holder], wanted: impl Fn(&Grant) -> bool) -> Vec<Grant> {
        let (mut file, passing) = (self.stored.lock(), self.passing());
        let stored = file.items().inspect_err(|failure| tracing::warn!("{failure}")).unwrap_or_default();
        let own = passing.iter().filter(|(holder, _)| holders.contains(holder)).map(|(_, grant)| grant);
        own.chain(stored).filter(|grant| wanted(grant)).cloned().collect()
    }

    /// Every grant in force, of every session.
    pub fn all(&self) -> Result<Vec<Grant>, Failure> {
        let mut all = current(&mut self.stored.lock())?;
        all.extend(self.passing().iter().map(|(_, grant)| grant.clone()));
        Ok(all)
    }

    pub fn add(&self, holder: Holder, grant: Grant) -> Result<(), Failure> {
        if !grant.scope.outlives_session() {
            self.passing.lock().push((holder, grant));
            return Ok(());
        }
        let mut file = self.stored.lock();
        let grants = [current(&mut file)?, vec![grant]].concat();
        file.save(&grants)
    }

    /// Gives those that it removed.
    pub fn revoke(&self, unwanted: impl Fn(&Grant) -> bool) -> Result<Vec<Grant>, Failure> {
        let mut file = self.stored.lock();
        let (mut removed, kept): (Vec<_>, Vec<_>) = current(&mut file)?.into_iter().partition(&unwanted);
        if !removed.is_empty() {
            file.save(&kept)?;
        }
        removed.extend(self.passing.lock().extract_if(.., |(_, grant)| unwanted(grant)).map(|(_, grant)| grant));
        Ok(removed)
    }

    /// Forgets what a session was granted for `scope` or less.
    pub fn end(&self, session: &str, scope: Scope) {
        self.passing.lock().retain(|(holder, grant)| *holder != Holder::Session(session.into()) || grant.scope > scope);
    }
}

/// Those that have not expired.
fn current(file: &mut ListFile<Grant>) -> Result<Vec<Grant>, Failure> {
    let now = Timestamp::now();
    Ok(file.items()?.iter().filter(|grant| grant.expires_at.is_none_or(|expiry| now < expiry)).cloned().collect())
}
