//! A project's turns, as the person lists, reads, undoes and redoes them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use wisp_types::changes::{ChangedPath, Direction, ListedTurn, TurnDiff, UndoPlan, Wish};
use wisp_types::{Failure, id};

use crate::plan::{Plan, Step, plan};
use crate::records::{Change, Head, Record};
use crate::restore::restore;
use crate::scan::Purpose;
use crate::{Checkpoints, Unwatched, patch};

const NOTHING: &str = "no turn has changed anything in this project";

/// The turns that someone in a folder means.
pub struct History<'a> {
    store: &'a Checkpoints,
    project: PathBuf,
    /// With none named, only this thread's turns are meant.
    thread: Option<&'a str>,
}

impl Checkpoints {
    /// Of the nearest project at or above `directory` that has any turns.
    pub fn history<'a>(self: &'a Arc<Self>, directory: &Path, thread: Option<&'a str>) -> History<'a> {
        self.recover();
        let mut above = directory.ancestors();
        let nearest = above.find(|it| !self.records.numbers(it).is_empty() || it.join(".git").exists());
        History { store: self, project: nearest.unwrap_or(directory).into(), thread }
    }
}

fn report(head: &Head, direction: Direction, plan: &Plan) -> UndoPlan {
    UndoPlan {
        turn: head.listed(),
        direction,
        steps: plan.steps.iter().map(Step::shown).collect(),
        conflicts: plan.conflicts.clone(),
        lost: plan.lost.clone(),
        has_doubts: plan.has_doubts,
        digest: id::sha256(format!(
            "{:?}",
            plan.steps.iter().map(|it| (&it.path, &it.from, &it.to)).collect::<Vec<_>>()
        ))[..12]
            .into(),
    }
}

impl History<'_> {
    /// The newest first.
    pub fn list(&self) -> Vec<ListedTurn> {
        self.store.records.heads(&self.project).map(|head| head.listed()).collect()
    }

    fn meant(&self) -> impl Iterator<Item = Head> {
        self.store.records.heads(&self.project).filter(|it| self.thread.is_none_or(|thread| it.author.thread == thread))
    }

    fn load(&self, number: Option<u64>, lack: &str) -> Result<Record, Failure> {
        let lack = match self.meant().next() {
            None if self.thread.is_some() => "this thread has changed nothing; `wisp diff --list` has others' turns",
            None => NOTHING,
            Some(_) => lack,
        };
        let number = number.ok_or_else(|| Failure::runtime(lack))?;
        self.store.records.load(&self.project, number).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::runtime(format!(
                "this project has no turn {number}; `wisp diff --list` names those that are kept"
            )),
            _ => Failure::runtime(format!("the record of turn {number} cannot be read: {error}")),
        })
    }

    pub fn diff(&self, turn: Option<u64>) -> Result<TurnDiff, Failure> {
        let Record { head, changes } = self.load(turn.or_else(|| Some(self.meant().next()?.number)), NOTHING)?;
        let paths = changes.iter().map(Change::shown).collect();
        Ok(TurnDiff { turn: head.listed(), paths, patch: patch::patch(&self.store.objects, &changes) })
    }

    fn work_out(&self, wish: &Wish) -> Result<(Record, Plan), Failure> {
        let (usual, lack) = match wish.direction {
            Direction::Undo => (
                self.meant().find(|head| head.undone_at.is_none() || head.under_way.is_some()),
                "every turn that is kept has been undone; `wisp redo` brings one back",
            ),
            Direction::Redo => (
                self.meant()
                    .filter(|it| it.undone_at.or(it.under_way.map(|_| it.at)).is_some())
                    .max_by_key(|it| (it.under_way.is_some(), it.undone_at)),
                "no turn has been undone",
            ),
        };
        let record = self.load(wish.turn.or(usual.map(|head| head.number)), lack)?;
        let Head { number, project, .. } = &record.head;
        if self.store.running.lock().contains(&(project.name.clone(), *number)) {
            return Err(Failure::runtime(format!("turn {number} is still running; stop it, or wait for it to end")));
        }
        // This also takes a copy of whatever is about to be replaced.
        let now = self.store.scan(project, Purpose::Aftermath, None, &Unwatched);
        let now =
            now.map_err(|error| Failure::runtime(format!("{} cannot be read: {error}", project.root.display())))?;
        let plan = plan(&record, wish.direction, wish.all, &now);
        Ok((record, plan))
    }

    pub fn plan(&self, wish: &Wish) -> Result<UndoPlan, Failure> {
        let _unswept = self.store.sweeping.read();
        self.work_out(wish).map(|(record, plan)| report(&record.head, wish.direction, &plan))
    }

    /// Does what the plan with this digest said, provided that it still would. Gives what was done.
    pub fn apply(&self, wish: &Wish, digest: &str) -> Result<UndoPlan, Failure> {
        let store = self.store;
        let (_alone, _unswept) = (store.restoring.lock(), store.sweeping.read());
        let (mut record, plan) = self.work_out(wish)?;
        let mut done = report(&record.head, wish.direction, &plan);
        if done.digest != digest {
            return Err(Failure::runtime(
                "the project has changed since that was shown, so nothing was done; try again",
            ));
        }
        let root = record.head.project.root.clone();
        let mut applying = || {
            record.head.under_way = Some(wish.direction);
            store.records.save(&mut record)?;
            plan.steps.iter().for_each(|step| store.floor.lock().announce(&root, &step.path, step.to.as_ref()));
            let failed = restore(&root, &plan.steps, &store.objects)?;
            // After a failure it is still the turn that the next try means.
            if failed.is_empty() {
                record.head.under_way = None;
                record.head.undone_at = (wish.direction == Direction::Undo).then(Timestamp::now);
                store.records.save(&mut record)?;
            }
            Ok(failed)
        };
        let failed = applying().map_err(|error: io::Error| {
            Failure::runtime(format!("the {} was not finished ({error}); run it again to go on", wish.direction))
        })?;
        for (index, step) in std::mem::take(&mut done.steps).into_iter().enumerate() {
            match failed.get(&index) {
                Some(error) => done.conflicts.push(ChangedPath { note: Some(error.to_string()), ..step }),
                None => done.steps.push(step),
            }
        }
        Ok(UndoPlan { turn: record.head.listed(), ..done })
    }
}
