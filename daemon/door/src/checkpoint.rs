//! The checkpoints around a turn's actions.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wisp_sandbox::Repository;
use wisp_store::Recorder;
use wisp_types::event::TurnChanged;
use wisp_types::text::{clip, count, size};
use wisp_types::{Mode, Update};
use wisp_undo::{Author, Claim, Git, Project, Turn, Watcher};

use crate::{Refusal, Step, Visit};

/// A scan that is over sooner than this is not mentioned.
const QUIET: Duration = Duration::from_millis(300);
const REDRAW: Duration = Duration::from_millis(100);
/// How long a project that had too many files is taken to have them still.
const TOO_LARGE_FOR: Duration = Duration::from_secs(3600);
const MAX_TITLE_CHARS: usize = 200;

/// The turn in hand. It has no `Turn` until it acts.
#[derive(Default)]
pub(crate) struct Following {
    title: String,
    turn: Option<Arc<Mutex<Turn>>>,
}

struct Progress {
    recorder: Recorder,
    stop: CancellationToken,
    so_far: Mutex<SoFar>,
}

struct SoFar {
    files: usize,
    bytes: u64,
    /// When it is next shown.
    due: Instant,
    is_shown: bool,
}

impl Watcher for Progress {
    fn reading(&self, more: u64) -> io::Result<()> {
        let SoFar { files, bytes, due, is_shown } = &mut *self.so_far.lock();
        (*files, *bytes) = (*files + 1, *bytes + more);
        if Instant::now() >= *due {
            (*due, *is_shown) = (Instant::now() + REDRAW, true);
            let doing = format!("{} ({}) saved for undo", count(*files, "file"), size(*bytes));
            self.recorder.tell(Update::Activity(doing));
        }
        if self.stop.is_cancelled() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    }
}

/// Off the session's own task, which must go on hearing its client.
async fn scanning(
    turn: Arc<Mutex<Turn>>,
    recorder: &Recorder,
    stop: &CancellationToken,
    work: impl FnOnce(&mut Turn, &Progress) -> io::Result<()> + Send + 'static,
) -> io::Result<()> {
    let so_far = Mutex::new(SoFar { files: 0, bytes: 0, due: Instant::now() + QUIET, is_shown: false });
    let progress = Progress { recorder: recorder.clone(), stop: stop.clone(), so_far };
    let working = tokio::task::spawn_blocking(move || {
        let worked = work(&mut turn.lock(), &progress);
        if progress.so_far.lock().is_shown {
            progress.recorder.tell(Update::Activity("running".into()));
        }
        worked
    });
    working.await?
}

impl Visit {
    /// The error says why nothing here can be undone.
    pub(crate) fn checkpointed(&self) -> Result<Project, String> {
        let (settings, root) = (&self.config().undo, &self.caller.directory);
        if !settings.enabled {
            return Err("undo.enabled is false".into());
        }
        if wisp_sandbox::project_root(root, &self.home).is_none() {
            return Err(format!("{} is no project's folder", root.display()));
        }
        if self.door.too_large.lock().get(root).is_some_and(|at| at.elapsed() < TOO_LARGE_FOR) {
            return Err("this project has too many files for a checkpoint".into());
        }
        let repository = Repository::around(root).filter(|it| !self.home.starts_with(&it.work_tree));
        let git = repository.map(|Repository { work_tree, common }| {
            let own = Repository::follow(&work_tree.join(".git")).unwrap_or_else(|| common.clone());
            Git { work_tree, index: own.join("index"), exclude: common.join("info/exclude") }
        });
        Ok(Project {
            root: root.clone(),
            name: git.as_ref().map_or(root, |git| &git.work_tree).clone(),
            git,
            hidden: self.site(&Default::default()).really_hidden().filter(|path| path.starts_with(root)).collect(),
            max_file_bytes: settings.max_file_bytes,
            max_bytes: settings.max_project_bytes,
        })
    }

    pub(crate) fn note_too_large(&self) {
        self.door.too_large.lock().insert(self.caller.directory.clone(), Instant::now());
    }

    /// `title` is what `wisp undo` will know it by.
    pub fn begin_turn(&self, title: &str) {
        *self.following.lock() = Following { title: clip(title, MAX_TITLE_CHARS).into(), turn: None };
    }

    fn turn(&self) -> Option<Arc<Mutex<Turn>>> {
        let mut following = self.following.lock();
        if following.turn.is_none() && !(self.terms.mode == Mode::ReadOnly && self.is_confined()) {
            let (client, thread) = (self.terms.client.clone(), self.terms.thread.clone());
            let author = Author { client, thread, title: following.title.clone() };
            following.turn =
                Some(Arc::new(Turn::new(&self.door.checkpoints, self.checkpointed().ok()?, author).into()));
        }
        following.turn.clone()
    }

    /// The person may have agreed to an action because it can be undone, so without its checkpoint it does not run.
    pub(crate) async fn before_action(&self, step: Step<'_>, claim: Claim) -> Result<(), Refusal> {
        let (Some(turn), only_reads) = (self.turn(), claim == Claim::Nothing) else { return Ok(()) };
        match scanning(turn, step.recorder, &step.stop.asked, |turn, progress| turn.begin_action(claim, progress)).await
        {
            Err(_) if step.stop.asked.is_cancelled() => {
                Err(Refusal::NotApproved("it was stopped before it started".into()))
            }
            Err(error) if wisp_undo::is_too_large(&error) => {
                self.note_too_large();
                self.following.lock().turn = None;
                step.recorder.tell(Update::Note(format!("nothing in this project can be undone: {error}")));
                Ok(())
            }
            Err(error) if !only_reads => Err(Refusal::Denied(format!(
                "no checkpoint of the project could be taken ({error}); mend that, or set undo.enabled to false"
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) async fn after_action(&self, step: Step<'_>) {
        let Some(turn) = self.following.lock().turn.clone() else { return };
        // A command that was stopped is the likeliest to be undone.
        let ended = scanning(turn, step.recorder, &CancellationToken::new(), |turn, it| turn.end_action(it)).await;
        if let Err(error) = ended {
            step.recorder.tell(Update::Note(format!("what that changed could not be recorded for undo: {error}")));
        }
    }

    /// Records what the turn has changed, if anything, and lets the person undo it.
    pub fn settle_changes(&self, recorder: &Recorder) {
        let Some(turn) = self.following.lock().turn.take() else { return };
        let Some(changes) = turn.lock().changes() else { return };
        drop(turn);
        recorder.record(TurnChanged { changes });
        let (checkpoints, settings) = (Arc::clone(&self.door.checkpoints), self.config().undo.clone());
        tokio::task::spawn_blocking(move || checkpoints.tidy(settings.keep_days, settings.max_store_bytes));
    }
}
