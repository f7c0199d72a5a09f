//! `/approvals`, `/questions`, and the part of `/facts` that answers requests.

use wisp_types::request::{Decision, Request, Via};
use wisp_types::text::{clip, inert_line};
use wisp_types::view::{Choice, Pick};
use wisp_types::{Failure, Scope};

use super::Said;
use crate::Services;
use crate::session::Session;

impl Services {
    fn waiting_at(&self, desk: &str) -> Vec<Request> {
        self.door.inbox.pending().into_iter().filter(|request| request.subject.kind.desk() == desk).collect()
    }

    pub(super) fn request_picks(&self, desk: &str) -> Vec<Pick> {
        self.waiting_at(desk).into_iter().map(|it| Pick::new(it.id, clip(&it.subject.command, 200))).collect()
    }

    pub(super) fn grant_picks(&self) -> Result<Vec<Pick>, Failure> {
        let grants = self.door.grants.all()?.into_iter();
        Ok(grants.map(|it| Pick::new(it.id, format!("{} ({})", clip(&it.pattern, 200), it.scope.label()))).collect())
    }
}

/// All of it, with each line of the command set off, so that none can pass for wisp's own.
fn whole(Request { id, subject, client, thread, .. }: &Request) -> String {
    let level = if subject.kind.is_approval() { format!(" ({})", subject.level) } else { String::new() };
    let texts = [&subject.command].into_iter().chain(&subject.detail).chain(&subject.cautions).chain(&subject.options);
    let lines: String = texts.flat_map(|text| text.split('\n')).map(|line| format!("\n  │ {line}")).collect();
    let reasons = subject.parts.iter().flat_map(|part| &part.reasons);
    let reasons: String = reasons.map(|reason| format!("\n  it {}", inert_line(reason))).collect();
    let place = inert_line(&subject.directory.to_string_lossy()).into_owned();
    format!("{id}  {}{level}{lines}{reasons}\n  in {place}, asked by {client}/{thread}", subject.title())
}

fn picking(title: &str, line: String, options: Vec<Pick>, empty: &str) -> Said {
    if options.is_empty() {
        return Said::text(empty);
    }
    Said::Choice(Choice { title: title.into(), line, options, ..Choice::default() })
}

impl Session {
    /// `desk` is the command's name.
    pub(super) async fn attend(&mut self, desk: &str, words: &str) -> Result<Said, Failure> {
        let (verb, rest) = words.split_once(' ').unwrap_or((words, ""));
        let (id, rest) = rest.trim().split_once(' ').map_or((rest.trim(), ""), |(id, rest)| (id, rest.trim()));
        let waiting = self.services.waiting_at(desk);
        let decision = match (desk, verb) {
            ("approvals", "" | "list") => {
                let rows = self
                    .services
                    .grant_picks()?
                    .into_iter()
                    .map(|it| format!("{}  {}", it.value, inert_line(&it.detail)));
                return Ok(Said::listing(rows, "No approvals are remembered."));
            }
            ("approvals", "revoke") if id.is_empty() => {
                return Ok(picking(
                    "Forget which?",
                    "/approvals revoke".into(),
                    self.services.grant_picks()?,
                    "None is remembered.",
                ));
            }
            ("approvals", "revoke") => {
                let forgotten = self.services.revoke(|grant| grant.id == id)?.pop();
                let missing = || Failure::usage(format!("there is no approval {id}; /approvals lists them"));
                return Ok(Said::text(format!("forgot {}", forgotten.ok_or_else(missing)?.pattern)));
            }
            (_, "" | "pending") => return Ok(Said::listing(waiting.iter().map(whole), "Nothing is waiting.")),
            ("approvals", "preview") => None,
            ("approvals", "approve") if rest.is_empty() => Some(Decision::Approve(Scope::Once)),
            ("approvals", "approve") => Some(Decision::Approve(rest.parse().map_err(Failure::usage)?)),
            ("approvals", "deny") => Some(Decision::Deny(Some(rest.to_owned()).filter(|reason| !reason.is_empty()))),
            ("facts", "keep") => Some(Decision::Keep),
            ("facts", "drop") => Some(Decision::Drop),
            ("questions", "answer") => Some(Decision::Reply(rest.into())),
            ("questions", "decline") => Some(Decision::Decline),
            _ => return Err(Failure::usage(format!("/{desk} cannot {verb}; see /help {desk}"))),
        };
        if id.is_empty() {
            // A row of a picker is too short to approve by.
            self.tell(Said::listing(waiting.iter().map(whole), ""));
            let options = self.services.request_picks(desk);
            return Ok(picking(
                &format!("Which, to {verb}?"),
                format!("/{desk} {verb}"),
                options,
                "Nothing is waiting.",
            ));
        }
        if !self.is_person {
            return Err(Failure::forbidden("only a person can answer; do this in a terminal, with nothing piped in"));
        }
        let Some(decision) = decision else {
            return Ok(Said::text(self.visit.inbox().preview(id, &self.lineage.0).await?.text()));
        };
        let ticket = self.visit.inbox().claim(id, &self.lineage.0)?;
        let subject = &ticket.request.subject;
        let decision = match decision {
            Decision::Reply(text) if text.is_empty() => {
                let options = subject.options.iter().map(|option| Pick::new(option, "")).collect();
                let (title, line) = (subject.command.clone(), format!("/questions answer {id}"));
                return Ok(Said::Choice(Choice { title, line, options, accepts_text: true, ..Choice::default() }));
            }
            Decision::Reply(text) => subject.reply(&text),
            other => other,
        };
        let recorded = self.visit.inbox().submit(ticket.answer(decision), Via::Terminal).await?;
        Ok(Said::text(format!("{}: {}", recorded.settlement(), subject.command)))
    }
}
