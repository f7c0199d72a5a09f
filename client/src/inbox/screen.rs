//! What the inbox shows, and what each key means. Nothing here touches the terminal or the daemon.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use wisp_types::request::{Decision, Request, RequestKind};
use wisp_types::text::clip;

use crate::render::{self, ALARM, GOOD, MUTED, PLAIN, Para, Row, STRONG, span};
use crate::request::{age, asker, describe, is_preview_key, scope_hint, scope_keys, towards};
use ratatui::style::Style;

const MAX_LISTED: usize = 8;

pub enum Intent {
    Answer(Box<Request>, Decision),
    Preview(String),
    Quit,
}

#[derive(Default)]
pub struct Screen {
    requests: Vec<Request>,
    index: usize,
    /// The first row of the selected request that is shown, how many are, and whether its last has been.
    scroll: usize,
    page: usize,
    is_read: bool,
    /// Keys answer only while this is set.
    pub is_armed: bool,
    /// An answer to a question, or a word to go with a refusal, as it is typed.
    draft: Option<(Box<Request>, String)>,
    notice: Option<(Style, String)>,
    /// A request's id, and its preview.
    preview: Option<(String, String)>,
    /// The next drawing scrolls towards the preview.
    seeks_preview: bool,
}

impl Screen {
    pub fn selected(&self) -> Option<&Request> {
        self.requests.get(self.index)
    }

    pub fn show_preview(&mut self, id: String, text: String) {
        (self.preview, self.seeks_preview) = (Some((id, text)), true);
    }

    fn select(&mut self, index: usize) {
        let index = index.min(self.requests.len().saturating_sub(1));
        (self.index, self.scroll, self.is_read) = (index, 0, false);
    }

    /// True if there is a new request among them.
    pub fn update(&mut self, requests: Vec<Request>) -> bool {
        let has_news = requests.iter().any(|new| !self.requests.iter().any(|old| old.id == new.id));
        let before = self.selected().cloned();
        self.requests = requests;
        match self.requests.iter().position(|request| Some(request) == before.as_ref()) {
            Some(index) => self.index = index,
            None => {
                self.select(self.index);
                self.notice = before
                    .map(|gone| (MUTED, format!("settled elsewhere: {}", gone.subject.command)))
                    .or(self.notice.take());
            }
        }
        has_news
    }

    pub fn report(&mut self, outcome: Result<String, String>, request: &Request) {
        if outcome.is_ok() {
            self.requests.retain(|other| other.id != request.id);
            self.select(self.index);
        }
        self.notice =
            Some(outcome.map_or_else(|why| (ALARM, why), |it| (GOOD, format!("{it}: {}", request.subject.command))));
    }

    pub fn handle(&mut self, event: Event) -> Option<Intent> {
        let key = match (event, &mut self.draft) {
            (Event::Key(KeyEvent { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, .. }), _) => {
                return Some(Intent::Quit);
            }
            (Event::Key(KeyEvent { code, modifiers: KeyModifiers::NONE | KeyModifiers::SHIFT, .. }), _) => code,
            (Event::Paste(text), Some((_, draft))) => {
                draft.push_str(&text.replace(['\r', '\n'], " "));
                return None;
            }
            _ => return None,
        };
        if self.draft.is_some() {
            return self.type_into_draft(key);
        }
        match key {
            KeyCode::Char('q') | KeyCode::Esc => return Some(Intent::Quit),
            KeyCode::Up => self.select(self.index.saturating_sub(1)),
            KeyCode::Down | KeyCode::Tab => self.select(self.index + 1),
            KeyCode::PageUp | KeyCode::Char('b') => self.scroll = self.scroll.saturating_sub(self.page),
            KeyCode::PageDown | KeyCode::Char(' ') => self.scroll += self.page,
            key if self.is_armed => return self.choose(key),
            _ => {}
        }
        None
    }

    fn choose(&mut self, key: KeyCode) -> Option<Intent> {
        let request = Box::new(self.selected()?.clone());
        let subject = &request.subject;
        let decision = match (subject.kind, key) {
            (RequestKind::Fact, KeyCode::Char('k')) if self.is_read => Decision::Keep,
            (RequestKind::Fact, KeyCode::Char('d')) => Decision::Drop,
            (RequestKind::Question, KeyCode::Char('d')) => Decision::Decline,
            (RequestKind::Question, KeyCode::Char(digit @ '1'..='9')) => {
                Decision::Reply(subject.options.get(digit.to_digit(10)? as usize - 1)?.clone())
            }
            (_, KeyCode::Char(pressed)) if is_preview_key(pressed, subject) => {
                self.show_preview(request.id.clone(), "previewing…".into());
                return Some(Intent::Preview(request.id));
            }
            (kind, KeyCode::Char('n')) if kind.is_approval() => Decision::Deny(None),
            (kind, KeyCode::Enter) if kind != RequestKind::Fact => {
                self.draft = Some((request, String::new()));
                return None;
            }
            (kind, KeyCode::Char(pressed)) if kind.is_approval() && self.is_read => {
                Decision::Approve(scope_keys(subject).find(|(_, key)| *key == pressed)?.0)
            }
            _ => return None,
        };
        Some(Intent::Answer(request, decision))
    }

    /// A draft stays with its request even if that goes, so that the rest of a sentence is never taken for keys.
    fn type_into_draft(&mut self, key: KeyCode) -> Option<Intent> {
        let (request, mut text) = self.draft.take()?;
        match key {
            KeyCode::Esc => return None,
            KeyCode::Enter if !text.trim().is_empty() => {
                let decision = if request.subject.kind.is_approval() {
                    Decision::Deny(Some(text))
                } else {
                    request.subject.reply(&text)
                };
                return Some(Intent::Answer(request, decision));
            }
            KeyCode::Backspace => _ = text.pop(),
            KeyCode::Char(c) => text.push(c),
            _ => {}
        }
        self.draft = Some((request, text));
        None
    }

    fn keys(&self) -> String {
        let Some(Request { subject, .. }) = self.selected().filter(|_| self.is_armed) else { return "q quit".into() };
        let own = match subject.kind {
            _ if !self.is_read => "Space reads on; it can be accepted once you have seen the end".into(),
            RequestKind::Fact => "k keep · d drop".into(),
            RequestKind::Question if subject.options.is_empty() => "Enter answer · d decline".into(),
            RequestKind::Question => format!("1–{} choose · Enter answer · d decline", subject.options.len()),
            _ => format!("{} · n no · Enter no, saying why", scope_hint(subject)),
        };
        format!("{own}{} · q quit", if self.requests.len() > 1 { " · ↑↓ others" } else { "" })
    }

    /// Exactly `height` rows. It notes how much of the selected request they show.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Row> {
        let line = |style, text: &str| Para::new([span(style, text)]).clipped(width);
        let mut rows = vec![line(STRONG, &format!("wisp inbox · {} waiting", self.requests.len()))];
        let listed = MAX_LISTED.min(height / 4).max(1);
        for (index, request) in
            self.requests.iter().enumerate().skip((self.index + 1).saturating_sub(listed)).take(listed)
        {
            let (style, mark) = if index == self.index { (STRONG, '›') } else { (MUTED, ' ') };
            let (kind, about) = (request.subject.kind, clip(&request.subject.command, width));
            rows.push(line(style, &format!("{mark} {:>6}  {kind:<8}  {about}", age(request))));
        }
        rows.push(Row::default());

        let nothing = || Para::lines(MUTED, "Nothing is waiting. What comes will show here.").collect();
        let mut body = render::rows(&self.selected().map_or_else(nothing, describe), width);
        body.extend(self.selected().map(|it| line(MUTED, &format!("  asked by {}, {} ago", asker(it), age(it)))));
        if let Some((_, text)) = self.preview.as_ref().filter(|(id, _)| self.selected().is_some_and(|it| it.id == *id))
        {
            if std::mem::take(&mut self.seeks_preview) {
                self.scroll = towards(body.len(), self.scroll + self.page, self.is_read);
            }
            body.push(Row::default());
            body.extend(Para::lines(PLAIN, text).flat_map(|para| para.marked(PLAIN, "  ").rows(width)));
        }
        // The keys get two rows, or more on a narrow screen.
        self.page = height.saturating_sub(rows.len() + 1 + 140_usize.div_ceil(width)).max(1);
        self.scroll = self.scroll.min(body.len().saturating_sub(self.page));
        self.is_read |= self.scroll + self.page >= body.len();
        let left = body.len().saturating_sub(self.scroll + self.page);
        rows.extend(body.into_iter().skip(self.scroll).take(self.page));

        let notice = match &self.notice {
            _ if left > 0 && self.is_read => line(MUTED, &format!("Space shows the rest: {left} more")),
            Some((style, text)) => line(*style, &clip(text, width)),
            None => Row::default(),
        };
        let footer = match &self.draft {
            Some((request, text)) if request.subject.kind.is_approval() => {
                format!("No, because (Esc cancels): {text}▏")
            }
            Some((_, text)) => format!("Answer (Esc cancels): {text}▏"),
            None => self.keys(),
        };
        let footer = [vec![notice], Para::new([span(PLAIN, footer)]).rows(width)].concat();
        rows.resize(height.saturating_sub(footer.len()), Row::default());
        rows.extend(footer);
        rows.split_off(rows.len() - height.min(rows.len()))
    }
}
