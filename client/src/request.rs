//! Showing a request, and answering one from outside its session.

use std::io::{self, IsTerminal};

use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};
use wisp_proto::v1;
use wisp_types::request::{Decision, Request, RequestKind, Subject, Ticket};
use wisp_types::text::{clip, inert, inert_line};
use wisp_types::{Failure, Scope};

use crate::daemon::Daemon;
use crate::error::Result;
use crate::terminal::{self, Style, print};

const KEYS: [(Scope, char); 4] =
    [(Scope::Once, 'y'), (Scope::Session, 's'), (Scope::Project, 'p'), (Scope::Always, 'a')];

/// The scopes that an approval can have, each with its key.
pub fn scope_keys(subject: &Subject) -> impl Iterator<Item = (Scope, char)> {
    KEYS.into_iter().filter(|(scope, _)| *scope <= subject.widest_scope.unwrap_or(Scope::Once))
}

/// `y this turn · s this session`.
pub fn scope_hint(subject: &Subject) -> String {
    let label = |scope: Scope| if subject.widest_scope.is_some() { scope.label() } else { "this once" };
    scope_keys(subject).map(|(scope, key)| format!("{key} {}", label(scope))).collect::<Vec<_>>().join(" · ")
}

/// wisp's own words, broken between them, with an indent for the first row and one for the rest.
pub fn wrapped(style: Style, line: &str, [first, rest]: [&str; 2]) -> Vec<(Style, String)> {
    let options = textwrap::Options::new(terminal::columns()).initial_indent(first).subsequent_indent(rest);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(&inert_line(line), options).into_iter().map(|row| (style, row.into())).collect()
}

/// A line behind a gutter, which its wrapped rows keep. Every blank in it is shown.
fn set_off(style: Style, line: &str) -> Vec<(Style, String)> {
    let [first, rest] = ["  │ ", "  ┆ "];
    let (mut rows, mut used, room) =
        (vec![first.to_owned()], 0, terminal::columns().saturating_sub(rest.width()).max(8));
    for c in inert(line).replace('\t', "    ").chars() {
        used += c.width().unwrap_or(0);
        if used > room {
            rows.push(rest.into());
            used = c.width().unwrap_or(0);
        }
        rows.last_mut().into_iter().for_each(|row| row.push(c));
    }
    rows.into_iter().map(|row| (style, row)).collect()
}

/// All of a request, a row at a time. Each line of the command is set off, so that none can pass for wisp's own.
pub fn describe(Request { subject, id, .. }: &Request) -> Vec<(Style, String)> {
    let aside = |text: &str| wrapped(Style::Muted, text, ["  ", "    "]);
    let level = if subject.kind.is_approval() { subject.level.name() } else { subject.kind.name() };
    let style = if subject.is_alarming() { Style::Alarm } else { Style::Caution };
    let mut rows = wrapped(style, &format!("{} ({level}, request {id})", subject.title()), ["", ""]);
    rows.extend(subject.command.split('\n').flat_map(|line| set_off(Style::Strong, line)));
    rows.extend(subject.detail.iter().flat_map(|detail| detail.lines()).flat_map(|line| match line.chars().next() {
        Some('+') => set_off(Style::Good, line),
        Some('-') => set_off(Style::Alarm, line),
        _ => set_off(Style::Muted, line),
    }));
    rows.extend(
        (1..)
            .zip(&subject.options)
            .flat_map(|(number, option)| set_off(Style::Plain, &format!("{number}. {}", inert_line(option)))),
    );
    rows.extend(aside(&format!("in {}", subject.directory.display())));
    for part in &subject.parts {
        let named =
            if part.command == subject.command { "it".into() } else { format!("`{}`", clip(&part.command, 60)) };
        rows.extend(aside(&format!("{named} {}", part.reasons.join(", and "))));
    }
    if subject.widest_scope.is_some() {
        let patterns: Vec<_> = subject.parts.iter().map(|part| format!("`{}`", clip(&part.pattern, 60))).collect();
        rows.extend(aside(&format!("an approval covers {}, up to {}", patterns.join(", "), subject.level)));
    }
    rows.extend(match (&subject.fact, subject.kind) {
        (Some(fact), _) => aside(&format!("it comes from a {}, and would be given to every conversation", fact.source)),
        (_, RequestKind::Question) => {
            aside("your answer is recorded, and whoever started the thread can read it; it runs nothing")
        }
        _ => Vec::new(),
    });
    rows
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
        describe(request).iter().try_for_each(|(_, line)| print(line))?;
        let desk = request.subject.kind.desk();
        print(&format!("  asked by {}, {} ago\n  wisp {desk} {verb} {}\n", asker(request), age(request), request.id))
    })
}

/// The ticket for a request that `decision` is the right kind of answer to.
pub async fn claim(daemon: &Daemon, id: String, decision: &Decision) -> Result<Ticket> {
    if !terminal::can_ask() {
        return Err(
            Failure::forbidden("only a person can answer; run this in a terminal, with nothing piped in").into()
        );
    }
    let ticket: Ticket = daemon.inbox().claim(v1::RequestId { id }).await?.get_ref().parse()?;
    if decision.fits(ticket.request.subject.kind) { Ok(ticket) } else { Err(ticket.request.misdirected().into()) }
}

/// Gives what came of it, in a few words.
pub async fn submit(daemon: &Daemon, ticket: &Ticket, decision: Decision) -> Result<String> {
    let receipt = daemon.inbox().submit(v1::Answer::from(ticket.answer(decision.clone()))).await?.into_inner();
    let subject = &ticket.request.subject;
    Ok(match (decision, subject.widest_scope) {
        (Decision::Approve(_), None) if subject.kind == RequestKind::OutsideSandbox => {
            "approved once, OUTSIDE the sandbox".into()
        }
        (Decision::Approve(_), None) => "approved once".into(),
        (Decision::Approve(scope), Some(widest)) => format!("approved ({})", scope.min(widest).label()),
        _ if receipt.masked => "answered, with a marker in place of the credential".into(),
        (other, _) => other.settlement().to_string(),
    })
}

/// Answers a request by its id, and prints what it was.
pub async fn answer(daemon: &Daemon, id: String, decision: Decision) -> Result {
    let ticket = claim(daemon, id, &decision).await?;
    let (outcome, subject) = (submit(daemon, &ticket, decision).await?, &ticket.request.subject);
    print(&format!("{outcome}: {}", subject.command))?;
    if subject.kind.is_approval() { print(&format!("  in {}", subject.directory.display())) } else { Ok(()) }
}
