//! `/diff`, `/undo` and `/redo`. With no number they mean this thread's turns, and never another's.

use wisp_types::Failure;
use wisp_types::changes::{Direction, Wish};
use wisp_types::view::{Choice, Page, PageKind, Pick};

use super::Said;
use crate::session::Session;

impl Session {
    pub(super) fn diff(&self, number: &str) -> Result<Said, Failure> {
        let turn = (!number.is_empty()).then(|| number.parse()).transpose();
        let turn = turn.map_err(|_| Failure::usage("write /diff, or add the number of a turn"))?;
        let (checkpoints, thread) = (&self.services.door.checkpoints, Some(&*self.thread.about.id));
        let diff =
            tokio::task::block_in_place(|| checkpoints.history(&self.visit.caller.directory, thread).diff(turn))?;
        Ok(Said::Page(Page { kind: PageKind::Diff, turn: None, text: format!("{}\n\n{}", diff.heading(), diff.patch) }))
    }

    /// The line that the person confirms with has the plan's digest in it.
    pub(super) async fn revert(&mut self, direction: Direction, words: &str) -> Result<Said, Failure> {
        let (flags, words): (Vec<_>, Vec<_>) = words.split_whitespace().partition(|word| *word == "--all");
        let usage = || Failure::usage(format!("write /{direction}, or add the number of a turn"));
        let turn = words.first().map(|number| number.parse()).transpose().map_err(|_| usage())?;
        let (wish, door) = (Wish { direction, turn, all: !flags.is_empty() }, &self.services.door);
        if !self.is_person {
            return Err(Failure::forbidden(format!(
                "only a person can {direction}; run `wisp {direction}` in a terminal"
            )));
        }
        let (directory, thread) = (&self.visit.caller.directory, Some(&*self.thread.about.id));
        let plan = tokio::task::block_in_place(|| door.checkpoints.history(directory, thread).plan(&wish))?;
        let digest = match words[..] {
            [] | [_] if plan.is_blocked() => return Ok(Said::text(plan.proposal())),
            [] | [_] => {
                self.tell(Said::text(plan.proposal()));
                let all = if wish.all { " --all" } else { "" };
                return Ok(Said::Choice(Choice {
                    title: format!("{} it?", direction.title()),
                    line: format!("/{direction} {}{all} {}", plan.turn.turn, plan.digest),
                    options: vec![Pick::new("no", "leave everything as it is"), Pick::new("yes", "")],
                    ..Choice::default()
                }));
            }
            [_, digest, "yes" | "y"] => digest,
            [_, _, _] => return Ok(Said::text("nothing was changed")),
            _ => return Err(usage()),
        };
        let done = door.revert(directory, wish, digest.into(), &self.recorder).await?;
        let paths: Vec<_> = done.steps.iter().take(20).map(|step| step.path.as_str()).collect();
        let did = if direction == Direction::Undo { "undid" } else { "brought back" };
        let news = format!("(I, the user, {did} what was changed for \"{}\": {})", done.turn.title, paths.join(", "));
        self.thread.add_news(news, None);
        Ok(Said::text(done.outcome(&plan)))
    }
}
