//! A request's one notification, and the answer that may come back from it.

use std::sync::Arc;

use wisp_types::Scope;
use wisp_types::request::{Answer, Decision, RequestKind, Ticket, Via};
use wisp_types::text::{clip, inert_line};

use crate::notify::{Banner, Button, Lane};
use crate::table::Waiting;
use crate::{Asker, Inbox};

/// What every common notification service shows without cutting it.
const MAX_BANNER_CHARS: usize = 200;
const MAX_BANNER_LINES: usize = 5;
/// A macOS dialog does not scroll.
const MAX_DIALOG_CHARS: usize = 1500;
const MAX_DIALOG_LINES: usize = 30;

fn fits(text: &str, chars: usize, lines: usize) -> bool {
    text.chars().count() <= chars && text.lines().count() <= lines
}

/// A button's key holds the request's secret, since anyone on the session bus can claim that a button was pressed.
fn button(label: &str, ticket: &Ticket) -> Button {
    Button { key: format!("{}:{}", label.to_lowercase(), ticket.secret), label: label.into() }
}

/// The answer that a key stands for. The inbox checks its secret like any other.
fn answer(key: &str, ticket: &Ticket) -> Option<Answer> {
    let (word, secret) = key.split_once(':')?;
    let decision = match word {
        "approve" => Decision::Approve(Scope::Once),
        "deny" => Decision::Deny(None),
        "keep" => Decision::Keep,
        "drop" => Decision::Drop,
        _ => return None,
    };
    Some(Answer { secret: secret.into(), ..ticket.answer(decision) })
}

/// `shown` is the request's command with its secrets masked.
fn banner(ticket: &Ticket, shown: &str, is_answerable: bool) -> Banner {
    let (request, subject) = (&ticket.request, &ticket.request.subject);
    let line = inert_line(shown);
    let change = subject.detail.iter().chain(&subject.cautions).flat_map(|text| text.lines());
    let change = change.map(|line| format!("\n{}", inert_line(line)));
    let place = format!("in {}", inert_line(&subject.directory.to_string_lossy()));
    let whole = format!("{line}{}\n{place}", change.collect::<String>());
    let (yes, no) = if subject.kind == RequestKind::Fact { ("Keep", "Drop") } else { ("Approve", "Deny") };
    let has_buttons = is_answerable && subject.kind != RequestKind::Question;
    let is_whole = has_buttons
        && !subject.is_alarming()
        && !matches!(subject.kind, RequestKind::Pull | RequestKind::Trust)
        && fits(&whole, MAX_BANNER_CHARS, MAX_BANNER_LINES);
    let next = if is_answerable { "Answer in a terminal: wisp inbox" } else { "Answer where it was asked" };
    let level = if subject.kind.is_approval() { format!(" ({})", subject.level) } else { String::new() };
    let reasons =
        subject.parts.iter().flat_map(|part| &part.reasons).map(|reason| format!("\nit {}", inert_line(reason)));
    let reviewed = format!("{whole}{}\nasked by {}/{}", reasons.collect::<String>(), request.client, request.thread);
    let mut title = subject.title().to_owned();
    title[..1].make_ascii_lowercase();
    Banner {
        title: format!("wisp: {title}{level}"),
        body: if is_whole { whole.clone() } else { format!("{}\n{}\n{next}", clip(&line, 110), clip(&place, 55)) },
        is_request: true,
        yes: is_whole.then(|| button(yes, ticket)),
        no: has_buttons.then(|| button(no, ticket)),
        review: (has_buttons && fits(&reviewed, MAX_DIALOG_CHARS, MAX_DIALOG_LINES))
            .then(|| (reviewed, button(yes, ticket))),
        ..Banner::default()
    }
}

impl Inbox {
    pub(crate) fn announce(self: &Arc<Self>, waiting: &Waiting, asker: &Asker) {
        if !asker.notifications.enabled || asker.notifications.per_minute == 0 {
            return;
        }
        let (inbox, ticket, asker) = (Arc::clone(self), waiting.ticket.clone(), asker.clone());
        let shown = waiting.recorder.markers().mask_command(&ticket.request.subject.command);
        let banner = banner(&ticket, &shown, waiting.out_of_band);
        // Dropping this takes the banner down.
        tokio::spawn(waiting.over.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(asker.banner_delay).await;
            // Past the limit a request's banner comes late, rather than never.
            while let Err(wait) = inbox.notifier.take_turn(Lane::Requests, asker.notifications.per_minute) {
                tokio::time::sleep(wait).await;
            }
            let (event, shown) = inbox.notifier.show(&banner, ticket.request.subject.kind.name()).await;
            inbox.table.lock().find(&ticket.request.id).ok()?.recorder.record(event);
            let mut shown = shown?;
            while let Some(key) = shown.pressed().await {
                if let Some(answer) = answer(&key, &ticket)
                    && let Err(failure) = inbox.submit(answer, Via::Notification).await
                {
                    tracing::warn!("a banner's answer was not taken: {failure}");
                }
            }
            Some(())
        }));
    }
}

#[cfg(test)]
mod tests {
    use wisp_types::Level;
    use wisp_types::request::Subject;

    use super::*;

    fn of(kind: RequestKind, level: Level, command: &str) -> Banner {
        let asker = Asker::new(kind, "chat", "t", false, &Default::default());
        let request = asker.request(Subject::new(kind, command.into(), "/p".into(), level));
        banner(&Ticket { request, secret: "s".into() }, command, true)
    }

    #[test]
    fn only_what_is_ordinary_and_shown_whole_can_be_approved_on_a_banner() {
        let plain = of(RequestKind::Command, Level::Moderate, "touch a\nin /elsewhere\x1b");
        assert_eq!(
            (plain.body.as_str(), plain.yes.unwrap().key.as_str()),
            ("touch a\\nin /elsewhere\\e\nin /p", "approve:s")
        );
        let outside = of(RequestKind::OutsideSandbox, Level::Safe, "ls");
        assert!(outside.title.contains("OUTSIDE the sandbox"));
        for banner in [
            outside,
            of(RequestKind::Command, Level::Dangerous, "rm -r a"),
            of(RequestKind::Command, Level::Moderate, &"a".repeat(200)),
        ] {
            assert!(banner.yes.is_none() && banner.no.is_some() && banner.review.is_some(), "{}", banner.body);
            assert!(banner.body.ends_with("wisp inbox") && fits(&banner.body, MAX_BANNER_CHARS, MAX_BANNER_LINES));
        }
        assert!(of(RequestKind::Command, Level::Moderate, &"a".repeat(2000)).review.is_none());
        assert!(of(RequestKind::Question, Level::Safe, "Which?").no.is_none());
    }
}
