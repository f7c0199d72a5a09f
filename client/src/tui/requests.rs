//! Which of the waiting requests has the dialog: this session's own first, and then anyone's.

use std::collections::HashSet;
use std::time::Instant;

use wisp_types::request::{Request, Ticket};

use super::dialog::Dialog;

#[derive(Default)]
pub struct Requests {
    own: Vec<Ticket>,
    listed: Vec<Request>,
    /// Those that are settled, of which the list may not know yet.
    settled: HashSet<String>,
    put_off: HashSet<String>,
    pub dialog: Option<Dialog>,
}

impl Requests {
    pub fn asked(&mut self, ticket: Ticket) {
        self.own.push(ticket);
    }

    /// True if there is a new one among them.
    pub fn list(&mut self, requests: Vec<Request>) -> bool {
        let has_news = requests.iter().any(|new| !self.listed.iter().any(|old| old.id == new.id));
        self.put_off.retain(|id| requests.iter().any(|request| request.id == *id));
        self.listed = requests;
        has_news
    }

    /// Gives its ticket, if it was this session's.
    pub fn settle(&mut self, id: &str) -> Option<Ticket> {
        self.settled.insert(id.into());
        self.own.extract_if(.., |ticket| ticket.request.id == id).next()
    }

    pub fn put_off(&mut self, id: &str) {
        self.put_off.insert(id.into());
    }

    /// For one whose answer was not taken.
    pub fn reopen(&mut self, id: &str) {
        self.settled.remove(id);
        self.put_off(id);
    }

    pub fn bring_back(&mut self) {
        self.put_off.clear();
    }

    fn open(&self) -> impl Iterator<Item = &Request> {
        let others = self.listed.iter().filter(|it| !self.own.iter().any(|own| own.request.id == it.id));
        self.own.iter().map(|ticket| &ticket.request).chain(others).filter(|it| !self.settled.contains(&it.id))
    }

    /// How many wait besides the one that is shown.
    pub fn unshown(&self) -> usize {
        self.open().count().saturating_sub(usize::from(self.dialog.is_some()))
    }

    /// Opens the dialog that is due, and gives any that this closes. A dialog stays for as long as its request does.
    pub fn refresh(&mut self, is_typing: bool, days: u32, now: Instant) -> Option<Dialog> {
        let is_own = |id: &str| self.own.iter().any(|ticket| ticket.request.id == id);
        let due: Vec<_> = self.open().filter(|request| !self.put_off.contains(&request.id)).collect();
        if let Some(dialog) = self.dialog.as_ref().filter(|dialog| due.iter().any(|it| it.id == dialog.request.id))
            && (dialog.is_own || dialog.words.is_some() || !due.iter().any(|it| is_own(&it.id)))
        {
            return None;
        }
        let open = |request: &&Request| {
            let mut dialog = Dialog::new((*request).clone(), is_own(&request.id), days, now);
            dialog.has_focus = !is_typing;
            dialog
        };
        let next = due.first().map(open);
        std::mem::replace(&mut self.dialog, next)
    }

    /// False for one that was settled somewhere else.
    pub fn is_accounted_for(&self, id: &str) -> bool {
        self.settled.contains(id) || self.open().any(|request| request.id == id)
    }
}
