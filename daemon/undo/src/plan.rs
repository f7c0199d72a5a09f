//! What undoing or redoing a turn would do to the project as it is now. Nothing here touches the disk.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use wisp_types::changes::{ChangedPath, Direction};

use crate::records::{Change, Record, shown};
use crate::tree::{Node, Stamp, State};

#[derive(Debug)]
pub struct Step {
    pub path: PathBuf,
    pub from: Option<State>,
    pub to: Option<State>,
    /// Of the file that is there now.
    pub stamp: Option<Stamp>,
}

impl Step {
    pub fn shown(&self) -> ChangedPath {
        shown(&self.path, self.from.as_ref(), self.to.as_ref())
    }

    pub fn takes_folder_away(&self) -> bool {
        is_folder(self.from.as_ref()) && !is_folder(self.to.as_ref())
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// In the order of their paths.
    pub steps: Vec<Step>,
    /// Someone else has had a hand in these.
    pub conflicts: Vec<ChangedPath>,
    /// There is no copy of these.
    pub lost: Vec<ChangedPath>,
    pub has_doubts: bool,
}

pub fn is_folder(state: Option<&State>) -> bool {
    state.is_some_and(State::is_folder)
}

/// What the turn left, and what is wanted in its place.
fn ends(change: &Change, direction: Direction) -> (Option<&State>, Option<&State>) {
    let (before, after) = (change.before.as_ref(), change.after.as_ref());
    if direction == Direction::Undo { (after, before) } else { (before, after) }
}

/// `takes_doubtful` includes what may not be the turn's own.
pub fn plan(record: &Record, direction: Direction, takes_doubtful: bool, now: &Node) -> Plan {
    let (mut plan, mut coming) = (Plan::default(), HashSet::<&Path>::new());
    for change in &record.changes {
        let ((expected, to), node) = (ends(change, direction), now.at(&change.path));
        let from = node.map(Node::state);
        let leave = |why: &str| ChangedPath { note: Some(why.into()), ..shown(&change.path, from.as_ref(), to) };
        let has_folder =
            |parent: &Path| coming.contains(parent) || now.at(parent).is_some_and(|it| it.folder().is_some());
        // A folder is made, and one kind of thing is put in another's place, in more than one step.
        let is_half_done = record.head.under_way.is_some()
            && if from.is_none() {
                is_folder(expected) != is_folder(to)
            } else {
                is_folder(from.as_ref()) && is_folder(to)
            };
        if let Some(gap) = to.into_iter().chain(expected).chain(&from).find_map(State::gap) {
            let is_lost = to.is_some() || from.is_some();
            plan.lost.extend(is_lost.then(|| leave(&format!("there is no copy ({})", gap.reason()))));
        } else if from.as_ref() == to {
            continue;
        } else if from.as_ref() != expected && !is_half_done {
            plan.conflicts.push(leave("it has changed since"));
        } else if let Some(doubt) = change.doubt.filter(|_| direction == Direction::Undo && !takes_doubtful) {
            plan.has_doubts = true;
            plan.conflicts.push(leave(doubt.reason()));
        } else if !change.path.parent().is_none_or(has_folder) {
            plan.conflicts.push(leave("its folder has been removed or replaced since"));
        } else {
            coming.extend(is_folder(to).then_some(&*change.path));
            let stamp = node.and_then(Node::leaf).and_then(|leaf| leaf.stamp);
            plan.steps.push(Step { path: change.path.clone(), from, to: to.cloned(), stamp });
        }
    }
    spare_folders_in_use(&mut plan, now);
    plan
}

/// A folder goes only if all that is in it does.
fn spare_folders_in_use(plan: &mut Plan, now: &Node) {
    let (mut going, mut steps) = (HashSet::new(), Vec::new());
    for step in std::mem::take(&mut plan.steps).into_iter().rev() {
        let within = now.at(&step.path).and_then(Node::folder).into_iter().flat_map(|folder| &folder.entries);
        let mut staying = within.filter(|(name, _)| !going.contains(&step.path.join(name)));
        if let Some((name, _)) = staying.next().filter(|_| step.takes_folder_away()) {
            let note = Some(format!("{} stays in it", name.to_string_lossy()));
            plan.conflicts.push(ChangedPath { note, ..step.shown() });
            continue;
        }
        going.extend(step.to.is_none().then(|| step.path.clone()));
        steps.push(step);
    }
    steps.reverse();
    plan.steps = steps;
}
