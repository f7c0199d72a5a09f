//! Showing a request.

mod answering;

use std::io::{self, IsTerminal};

pub use answering::{answer, answer_shown, claim, submit};
use jiff::Timestamp;
use ratatui::text::Span;
use wisp_types::Scope;
use wisp_types::request::{AskedPart, Request, RequestKind, Subject};
use wisp_types::text::clip;

use crate::error::Result;
use crate::render::{self, ALARM, CAUTION, MUTED, PLAIN, Para, STRONG, code, span};
use crate::terminal::{self, print};

const KEYS: [(Scope, char); 4] =
    [(Scope::Once, 'y'), (Scope::Session, 's'), (Scope::Project, 'p'), (Scope::Always, 'a')];

pub const PREVIEW_KEY: char = 'v';

/// The scopes that an approval can have, each with its key.
pub fn scope_keys(subject: &Subject) -> impl Iterator<Item = (Scope, char)> {
    KEYS.into_iter().filter(|(scope, _)| *scope <= subject.widest_scope.unwrap_or(Scope::Once))
}

pub fn scope_label(subject: &Subject, scope: Scope) -> &'static str {
    match subject.widest_scope {
        Some(_) => scope.label(),
        None if subject.kind == RequestKind::Trust => "trust them",
        None => "this once",
    }
}

/// `y this turn · s this session`.
pub fn scope_hint(subject: &Subject) -> String {
    let scopes = scope_keys(subject).map(|(scope, key)| format!("{key} {}", scope_label(subject, scope)));
    scopes.chain(subject.previewable.then(|| format!("{PREVIEW_KEY} preview"))).collect::<Vec<_>>().join(" · ")
}

/// `p` does it too, where it does not mean `project`.
pub fn is_preview_key(key: char, subject: &Subject) -> bool {
    subject.previewable && (key == PREVIEW_KEY || key == 'p' && scope_keys(subject).all(|(_, taken)| taken != key))
}

/// Where to scroll for a preview that starts at this row. No part of the request above it is skipped unseen.
pub fn towards(preview: usize, next_page: usize, is_read: bool) -> usize {
    if is_read { preview } else { preview.min(next_page) }
}

/// A line behind a gutter, which its wrapped rows keep. Every blank in it is shown.
fn set_off(spans: impl IntoIterator<Item = Span<'static>>) -> Para {
    Para::new(spans).verbatim().within(span(MUTED, "│ "), span(MUTED, "┆ "))
}

/// With the first part that needs approval marked, where the line has more than that part.
fn command_line(line: &str, subject: &Subject) -> Para {
    let mut parts = subject.parts.iter().filter(|part| part.command != subject.command && !part.command.is_empty());
    set_off(match parts.find_map(|part| Some((line.split_once(&part.command)?, &part.command))) {
        Some(((before, after), part)) => {
            vec![span(STRONG, before), span(STRONG.underlined(), part), span(STRONG, after)]
        }
        None => vec![span(STRONG, line)],
    })
}

/// What is asked, where and why. Each line of the command is set off, so that none can pass for wisp's own.
pub fn particulars(subject: &Subject, folder: &str) -> Vec<Para> {
    let mut paras: Vec<_> = subject.command.split('\n').map(|line| command_line(line, subject)).collect();
    let style = |line| Some(code::diff_style(line)).filter(|style| *style != PLAIN).unwrap_or(MUTED);
    paras
        .extend(subject.detail.iter().flat_map(|detail| detail.lines()).map(|line| set_off([span(style(line), line)])));
    let reason = |part: &AskedPart| {
        let named =
            if part.command == subject.command { "it".into() } else { format!("`{}`", clip(&part.command, 60)) };
        format!("{named} {}", part.reasons.join(", and "))
    };
    let warning = match (&subject.fact, subject.kind) {
        (Some(fact), _) => Some(format!("it comes from a {}, and would be given to every conversation", fact.source)),
        (_, RequestKind::Question) => {
            Some("your answer is recorded, and whoever started the thread can read it; it runs nothing".into())
        }
        _ => None,
    };
    let asides = [format!("in {folder}")].into_iter().chain(subject.parts.iter().map(reason)).chain(warning);
    paras.extend(asides.map(|text| Para::new([span(MUTED, text)]).within(Span::default(), Span::raw("  "))));
    let caution = |text| Para::new([span(CAUTION, text)]).within(Span::default(), Span::raw("  "));
    paras.extend(subject.cautions.iter().map(caution));
    paras
}

/// `None` if nothing would be remembered.
pub fn covered(subject: &Subject) -> Option<Para> {
    let patterns: Vec<_> = subject.parts.iter().map(|part| format!("`{}`", clip(&part.pattern, 60))).collect();
    let text = format!("an approval covers {}, up to {}", patterns.join(", "), subject.level);
    subject.widest_scope.map(|_| Para::new([span(MUTED, text)]))
}

/// All of a request, for a face that has no dialog of its own.
pub fn describe(Request { subject, id, .. }: &Request) -> Vec<Para> {
    let level = if subject.kind.is_approval() { subject.level.name() } else { subject.kind.name() };
    let title = span(
        if subject.is_alarming() { ALARM } else { CAUTION },
        format!("{} ({level}, request {id})", subject.title()),
    );
    let options = (1..).zip(&subject.options).map(|(number, it)| set_off([span(PLAIN, format!("{number}. {it}"))]));

    let body =
        particulars(subject, &subject.directory.to_string_lossy()).into_iter().chain(options).chain(covered(subject));
    [Para::new([title])].into_iter().chain(body.map(|para| para.marked(PLAIN, "  "))).collect()
}

pub fn seconds_waited(request: &Request) -> i64 {
    Timestamp::now().duration_since(request.asked_at).as_secs().max(0)
}

/// `40 s`, `3 min`, `2 h`, `5 d`.
pub fn age(request: &Request) -> String {
    let seconds = seconds_waited(request);
    let (scale, unit) =
        [(86_400, "d"), (3600, "h"), (60, "min")].into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1, "s"));
    format!("{} {unit}", seconds / scale)
}

pub fn asker(request: &Request) -> String {
    format!("{}/{}", request.client, request.thread)
}

/// Each in full for a person, with the command that answers it; as rows for anything else.
pub fn list<const N: usize>(
    requests: &[Request],
    json: bool,
    verb: &str,
    row: impl Fn(&Request) -> [String; N],
) -> Result {
    if json || requests.is_empty() || !io::stdout().is_terminal() {
        return terminal::list(requests, json, "Nothing is waiting.", [""; N], row);
    }
    requests.iter().try_for_each(|request| {
        render::rows(&describe(request), terminal::columns()).iter().try_for_each(|row| print(&row.to_string()))?;
        let desk = request.subject.kind.desk();
        print(&format!("  asked by {}, {} ago\n  wisp {desk} {verb} {}\n", asker(request), age(request), request.id))
    })
}
