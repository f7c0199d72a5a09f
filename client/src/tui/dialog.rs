//! A request, put to the person. It comes while they may be typing, so a key answers only if it stands alone: none
//! just before the dialog was readable, and none just after.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use wisp_types::Scope;
use wisp_types::request::{Decision, MAX_REPLY_BYTES, Request, RequestKind, Subject};

use super::editor::{Editor, typed};
use super::panel::{Frame, MARGIN};
use crate::render::{ACCENT, ALARM, CAUTION, MUTED, PLAIN, Para, Row, rows, span, status};
use crate::request::{PREVIEW_KEY, asker, covered, is_preview_key, particulars, scope_keys, scope_label, towards};

/// A key pressed sooner than this after the dialog opened was meant for something else.
const READING_TIME: Duration = Duration::from_millis(400);
/// A key that another follows within this time was the start of a word.
const PAUSE: Duration = Duration::from_millis(450);

pub enum Response {
    Taken,
    Decided(Decision),
    Preview,
    /// It was typing, and so was this character before it.
    ForDraft(Option<char>),
    PutOff,
}

#[derive(Clone, PartialEq)]
enum Act {
    Decide(Decision),
    /// The person writes something first.
    Write,
    Preview,
}

struct Offer {
    key: char,
    label: String,
    meaning: String,
    act: Act,
}

pub struct Dialog {
    pub request: Request,
    /// This session's turn is waiting for it.
    pub is_own: bool,
    pub has_focus: bool,
    offers: Vec<Offer>,
    opened: Instant,
    chosen: Option<usize>,
    /// The chosen offer's key and when it was pressed, while it is not yet known to have stood alone.
    pressed: Option<(char, Instant)>,
    pub words: Option<Editor>,
    preview: Option<String>,
    /// The next frame scrolls towards the preview.
    seeks_preview: bool,
    scroll: usize,
    page: usize,
    /// Its last row has been on the screen.
    is_read: bool,
}

/// What an approval would remember, if that is short enough to stand beside each scope.
fn patterns(subject: &Subject) -> Option<String> {
    let all = subject.parts.iter().map(|part| &*part.pattern).collect::<Vec<_>>().join(", ");
    (all.len() <= 28).then_some(all)
}

fn remembered(subject: &Subject, scope: Scope, days: u32) -> String {
    let patterns = patterns(subject).unwrap_or_else(|| "the same,".into());
    let lasts = match scope {
        _ if subject.kind == RequestKind::Trust => return "until they change".into(),
        _ if subject.widest_scope.is_none() => return "nothing is remembered".into(),
        Scope::Once => "until it replies".into(),
        Scope::Session => "until you leave".into(),
        Scope::Project => format!("here, for {days} days"),
        Scope::Always => format!("anywhere, for {days} days"),
    };
    format!("{patterns} {lasts}")
}

fn offers(subject: &Subject, days: u32) -> Vec<Offer> {
    let offer = |key, label: &str, act| Offer { key, label: label.into(), meaning: String::new(), act };
    match subject.kind {
        RequestKind::Fact => {
            vec![offer('k', "keep it", Act::Decide(Decision::Keep)), offer('d', "drop it", Act::Decide(Decision::Drop))]
        }
        RequestKind::Question => {
            let options = ('1'..='9').zip(&subject.options);
            let options = options.map(|(key, text)| offer(key, text, Act::Decide(Decision::Reply(text.clone()))));
            options
                .chain([
                    offer('w', "write an answer", Act::Write),
                    offer('d', "decline", Act::Decide(Decision::Decline)),
                ])
                .collect()
        }
        _ => {
            let scopes = scope_keys(subject).map(|(scope, key)| Offer {
                key,
                label: scope_label(subject, scope).into(),
                meaning: remembered(subject, scope, days),
                act: Act::Decide(Decision::Approve(scope)),
            });
            let preview = subject.previewable.then(|| offer(PREVIEW_KEY, "preview", Act::Preview));
            scopes
                .chain(preview)
                .chain([offer('n', "no", Act::Decide(Decision::Deny(None))), offer('w', "no, and say why", Act::Write)])
                .collect()
        }
    }
}

impl Dialog {
    /// `days` is how long a remembered approval lasts.
    pub fn new(request: Request, is_own: bool, days: u32, now: Instant) -> Self {
        Self {
            offers: offers(&request.subject, days),
            request,
            is_own,
            has_focus: true,
            opened: now,
            chosen: None,
            pressed: None,
            words: None,
            preview: None,
            seeks_preview: false,
            scroll: 0,
            page: 1,
            is_read: false,
        }
    }

    pub fn show_preview(&mut self, text: String) {
        (self.preview, self.seeks_preview) = (Some(text), true);
    }

    /// Another session's request comes when the person may be about to write a prompt, so its keys wait for Enter.
    pub fn deadline(&self) -> Option<Instant> {
        self.pressed.filter(|_| self.is_own).map(|(_, at)| at + PAUSE)
    }

    pub fn tick(&mut self, now: Instant) -> Response {
        if self.deadline().is_some_and(|deadline| now >= deadline) { self.confirm() } else { Response::Taken }
    }

    /// The key that was pressed last, if it has not answered yet.
    pub fn unsettled_key(&mut self) -> Option<char> {
        self.pressed.take().zip(self.chosen.take()).map(|((key, _), _)| key)
    }

    fn confirm(&mut self) -> Response {
        self.pressed = None;
        match self.chosen.and_then(|index| self.offers.get(index)).map(|offer| offer.act.clone()) {
            Some(Act::Decide(Decision::Approve(_) | Decision::Keep)) if !self.is_read => self.scroll += self.page,
            Some(Act::Decide(decision)) => return Response::Decided(decision),
            Some(Act::Write) => self.words = Some(Editor::default()),
            Some(Act::Preview) => {
                self.chosen = None;
                return Response::Preview;
            }
            None => {}
        }
        Response::Taken
    }

    fn write(&mut self, mut words: Editor, key: KeyEvent) -> Response {
        let (subject, text) = (&self.request.subject, words.text().trim());
        match key.code {
            KeyCode::Esc => return Response::Taken,
            KeyCode::Enter if subject.kind.is_approval() => {
                return Response::Decided(Decision::Deny(Some(text.to_owned()).filter(|text| !text.is_empty())));
            }
            KeyCode::Enter if (1..=MAX_REPLY_BYTES).contains(&text.len()) => {
                return Response::Decided(subject.reply(text));
            }
            _ => _ = words.press(key),
        }
        self.words = Some(words);
        Response::Taken
    }

    pub fn press(&mut self, key: KeyEvent, now: Instant) -> Response {
        if let Some(words) = self.words.take() {
            return self.write(words, key);
        }
        let (count, is_early) = (self.offers.len(), now < self.opened + READING_TIME);
        let meant = typed(key).map(|it| if is_preview_key(it, &self.request.subject) { PREVIEW_KEY } else { it });
        let offered = self.offers.iter().position(|offer| Some(offer.key) == meant);
        match key.code {
            KeyCode::Enter => return self.confirm(),
            KeyCode::Esc if self.is_own && self.request.subject.kind.is_approval() => {
                return Response::Decided(Decision::Deny(None));
            }
            KeyCode::Esc => return Response::PutOff,
            KeyCode::Down => (self.chosen, self.pressed) = (Some(self.chosen.map_or(0, |at| (at + 1) % count)), None),
            KeyCode::Up => (self.chosen, self.pressed) = (Some((self.chosen.unwrap_or(0) + count - 1) % count), None),
            KeyCode::PageUp => self.scroll = self.scroll.saturating_sub(self.page),
            KeyCode::PageDown | KeyCode::Char(' ') if self.pressed.is_none() => self.scroll += self.page,
            _ if offered.is_some() && self.pressed.is_none() && !is_early => {
                (self.chosen, self.pressed) = (offered, typed(key).map(|key| (key, now)));
                if offered.is_some_and(|index| self.offers[index].act == Act::Write)
                    && self.request.subject.kind.is_approval()
                    && self.is_own
                {
                    self.confirm();
                }
            }
            // Any other typing is the answer to a question of this turn's.
            KeyCode::Char(_) if self.is_own && self.request.subject.kind == RequestKind::Question && !is_early => {
                let mut words = Editor::default();
                words.set(self.unsettled_key().into_iter().collect());
                return self.write(words, key);
            }
            _ => return Response::ForDraft(self.unsettled_key()),
        }
        Response::Taken
    }

    /// `is_brief` leaves out what each scope would remember.
    fn answers(&self, room: usize, is_brief: bool) -> Frame {
        if let Some(words) = &self.words {
            let cue = match words.text().trim().len() {
                _ if self.request.subject.kind.is_approval() => "No, because:".into(),
                ..=MAX_REPLY_BYTES => "Your answer:".into(),
                bytes => format!("{} bytes too long:", bytes - MAX_REPLY_BYTES),
            };
            let (typed, (row, column)) = words.rows(PLAIN, room, 3);
            return Frame { rows: [vec![span(ACCENT, cue).into()], typed].concat(), cursor: Some((row + 1, column)) };
        }
        let fits = self.offers.iter().all(|offer| offer.meaning.chars().count() + 19 <= room);
        let row = |(index, Offer { key, label, meaning, .. }): (usize, &Offer)| {
            let (style, mark) = if self.chosen == Some(index) { (ACCENT.bold(), '›') } else { (PLAIN, ' ') };
            let (label, meaning) =
                (span(style, format!("{label:<14}")), span(MUTED, if is_brief { "" } else { meaning }));
            let marked = |spans: Vec<_>, mark: &str| Para::new(spans).marked(ACCENT.bold(), mark).rows(room);
            match format!("{mark} {key}  ") {
                mark if fits || meaning.content.is_empty() => marked(vec![label, meaning], &mark),
                mark => [marked(vec![label], &mark), marked(vec![meaning], "       ")].concat(),
            }
        };
        Frame::of(self.offers.iter().enumerate().flat_map(row).collect())
    }

    /// It notes how much of the request has been shown.
    pub fn frame(&mut self, width: usize, height: usize) -> Frame {
        let (room, subject) = (width.saturating_sub(2 * MARGIN).max(4), &self.request.subject);
        let mut paras = particulars(subject, &status::homely(&subject.directory));
        paras.extend(covered(subject).filter(|_| patterns(subject).is_none()));
        paras.extend((!self.is_own).then(|| Para::new([span(MUTED, format!("asked by {}", asker(&self.request)))])));
        let (mut body, full) = (rows(&paras, room), self.answers(room, false));
        if std::mem::take(&mut self.seeks_preview) {
            self.scroll = towards(body.len(), self.scroll + self.page, self.is_read);
        }
        if let Some(text) = &self.preview {
            body.push(Row::default());
            body.extend(Para::lines(PLAIN, text).flat_map(|para| para.rows(room)));
        }
        let answers = if full.rows.len() + 6 <= height { full } else { self.answers(room, true) };

        self.page = height.saturating_sub(answers.rows.len() + 3).max(1);
        self.scroll = self.scroll.min(body.len().saturating_sub(self.page));
        let left = body.len().saturating_sub(self.scroll + self.page);
        self.is_read |= left == 0 && answers.rows.len() + 3 <= height;
        let mut frame = Frame::of(body.into_iter().skip(self.scroll).take(self.page).collect());
        frame.rows.push(match left {
            0 => Row::default(),
            _ => Para::new([span(CAUTION, format!("Space shows the rest: {left} more"))]).clipped(room),
        });
        frame.append(answers);

        let keys = match (self.has_focus, &self.words) {
            (false, _) => "Tab to answer",
            (true, Some(_)) => "Enter sends · Esc goes back",
            (true, None) if self.is_own && subject.kind.is_approval() => "a key, or ↑↓ Enter · Esc is no",
            (true, None) => "a key, then Enter · Esc for later",
        };
        let (style, title) = match subject.kind.is_approval() {
            true => (
                if subject.is_alarming() { ALARM } else { CAUTION },
                format!("{} ({})", subject.title(), subject.level),
            ),
            false => (ACCENT, subject.title().into()),
        };
        frame.boxed(style, &title, keys, width)
    }
}
