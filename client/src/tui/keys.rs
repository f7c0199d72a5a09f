//! What each key does, and to which part of the screen.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use wisp_types::request::Decision;

use super::app::{App, Effect};
use super::composer::Wish;
use super::dialog::Response;
use super::pager::Leaving;
use super::picker::Picked;

const LEAVING: &str = "Ctrl-C again leaves";

impl App {
    pub fn press(&mut self, key: KeyEvent, now: Instant) {
        let (hint, control) = (self.hint.take(), key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL));
        // A key that has not answered yet is taken back by whatever the dialog does not get to see.
        if control.is_some() || key.code == KeyCode::Tab {
            self.requests.dialog.iter_mut().for_each(|dialog| _ = dialog.unsettled_key());
        }
        match (control, &mut self.pager, &mut self.picker) {
            (Some('z'), ..) => self.effects.push(Effect::Suspend),
            (Some('l'), ..) => self.effects.push(Effect::Redraw),
            (_, Some(pager), _) => match (pager.press(key), pager.index) {
                (Some(Leaving::Close), _) => self.pager = None,
                (Some(Leaving::Step(step)), Some(index)) => self.fetch(index.checked_add_signed(step)),
                _ => {}
            },
            (Some('c'), _, Some(_)) => self.picker = None,
            (_, _, Some(picker)) => match picker.press(key) {
                Some(Picked::Line(line, chosen)) => {
                    self.picker = None;
                    self.send_showing(line, &chosen, now);
                }
                Some(Picked::Nothing) => self.picker = None,
                None => {}
            },
            (Some('c'), ..) if self.activity.is_some() => self.interrupt(),
            (Some('c'), ..) if !self.composer.is_empty() => _ = self.composer.take(),
            (Some('c'), ..) if hint != Some(LEAVING) => self.hint = Some(LEAVING),
            (Some('c' | 'd'), ..) if self.composer.is_empty() => self.effects.push(Effect::Quit),
            (Some('o'), ..) if self.outputs.is_empty() => self.hint = Some("nothing has printed anything yet"),
            (Some('o'), ..) => self.fetch(Some(self.outputs.len() - 1)),
            _ => self.press_below(key, now),
        }
        self.refresh(now);
    }

    /// The dialog's keys, and then the draft's.
    fn press_below(&mut self, key: KeyEvent, now: Instant) {
        match (&mut self.requests.dialog, key.code) {
            (Some(dialog), KeyCode::Tab) => dialog.has_focus = !dialog.has_focus,
            (Some(dialog), _) if dialog.has_focus => match dialog.press(key, now) {
                Response::ForDraft(before) => {
                    self.composer.editor.insert(&before.map(String::from).unwrap_or_default());
                    self.type_into_draft(key, now);
                }
                response => self.follow(response),
            },
            // The turn cannot go on until it has its answer, and the draft was not written as one.
            (Some(dialog), KeyCode::Enter) if dialog.is_own && key.modifiers.is_empty() => {
                self.hint = Some("your draft is kept; Tab goes to the question");
            }
            (None, KeyCode::Tab) if self.composer.is_empty() => self.requests.bring_back(),
            (_, KeyCode::Esc) if self.composer.dismiss() => {}
            (_, KeyCode::Esc) if self.activity.as_ref().is_some_and(|it| it.interrupts == 0) => self.interrupt(),
            _ => self.type_into_draft(key, now),
        }
    }

    fn type_into_draft(&mut self, key: KeyEvent, now: Instant) {
        match self.composer.press(key) {
            Some(Wish::Send(line)) => self.send(line, now),
            Some(Wish::Complete) => {
                self.effects.push(Effect::Complete(self.composer.editor.text().into(), self.composer.editor.cursor()));
            }
            None => {}
        }
        self.requests.dialog.iter_mut().for_each(|dialog| dialog.has_focus = self.composer.is_empty());
    }

    /// Pasted text is only ever text.
    pub fn paste(&mut self, text: &str) {
        let one_line = || text.replace(['\r', '\n'], " ");
        match (&mut self.picker, &mut self.requests.dialog) {
            _ if self.pager.is_some() => {}
            (Some(picker), _) => picker.editor.insert(&one_line()),
            (_, Some(dialog)) => match dialog.words.as_mut().filter(|_| dialog.has_focus) {
                Some(words) => words.insert(&one_line()),
                None => {
                    dialog.has_focus = false;
                    self.composer.paste(&(dialog.unsettled_key().map(String::from).unwrap_or_default() + text));
                }
            },
            _ => self.composer.paste(text),
        }
    }

    pub fn tick(&mut self, now: Instant) {
        if let Some(response) = self.requests.dialog.as_mut().map(|dialog| dialog.tick(now)) {
            self.follow(response);
            self.refresh(now);
        }
    }

    fn follow(&mut self, response: Response) {
        let Some(id) = self.requests.dialog.as_ref().map(|dialog| dialog.request.id.clone()) else { return };
        match response {
            Response::Decided(decision) => self.decide(decision),
            Response::PutOff => self.requests.put_off(&id),
            Response::Preview => {
                self.hint = Some("previewing…");
                self.effects.push(Effect::Preview(id));
            }
            Response::Taken | Response::ForDraft(_) => {}
        }
    }

    fn decide(&mut self, decision: Decision) {
        let Some(dialog) = self.requests.dialog.take() else { return };
        self.effects.push(match self.requests.settle(&dialog.request.id) {
            Some(ticket) => Effect::AnswerOwn(ticket.answer(decision)),
            None => Effect::AnswerOther(Box::new(dialog.request), decision),
        });
    }

    /// The first stops it, the second kills it, and the third gives up on the daemon.
    fn interrupt(&mut self) {
        let Some(activity) = &mut self.activity else { return };
        activity.interrupts += 1;
        self.effects.push(if activity.interrupts < 3 { Effect::Interrupt } else { Effect::Quit });
    }

    fn fetch(&mut self, index: Option<usize>) {
        self.effects.extend(index.and_then(|index| Some(Effect::Fetch(index, self.outputs.get(index)?.clone()))));
    }
}
