//! `ask`: one question to the person, mid-turn. It is no permission, since no answer runs anything.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use wisp_door::Visit;
use wisp_inbox::Outcome;
use wisp_store::config::Config;
use wisp_store::secrets::has_marker;
use wisp_types::event::Details;
use wisp_types::request::{Decision, RequestKind, Subject};
use wisp_types::{Level, Update};

use super::{Arguments, Problem, Reply, Scene, Tool, Usage};

const MAX_QUESTION_CHARS: usize = 300;
const MAX_OPTION_CHARS: usize = 80;
const MAX_PER_TURN: usize = 2;

/// A credential, and the word after it, which may show that only its file, name or policy is meant.
#[expect(clippy::unwrap_used, reason = "the pattern is a constant")]
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix) (?: \b | _ ) (?:
            pass(?:word|wd|phrase|code) | secret | token | credentials? | (?-i: PIN ) | otp | cvv | (?:seed|recovery)\ phrase
          | (?: api | access | private | secret | ssh | gpg | signing | licen[cs]e | encryption | your ) [\ _-]? key
          | (?: verification | security | 2fa | mfa | one[\ -]time | recovery | backup | sms | auth\w* | login | digit )\ code
          | card\ number ) \b \ ? ( \w* )",
    )
    .unwrap()
});
const ABOUT_ONE: [&str; 24] = [
    "file",
    "path",
    "name",
    "variable",
    "field",
    "length",
    "policy",
    "manager",
    "hashing",
    "reset",
    "limit",
    "count",
    "type",
    "format",
    "expiry",
    "lifetime",
    "bucket",
    "stream",
    "parser",
    "validation",
    "store",
    "rotation",
    "budget",
    "prompt",
];

fn seeks_secret(question: &str) -> bool {
    CREDENTIAL.captures_iter(question).any(|found| !ABOUT_ONE.contains(&found[1].to_lowercase().trim_end_matches('s')))
}

fn options(given: &Value) -> Option<Vec<String>> {
    let options: Vec<String> = match given {
        Value::Null => Vec::new(),
        Value::String(encoded) => serde_json::from_str(encoded).ok()?,
        list => list
            .as_array()?
            .iter()
            .map(|it| it.as_str().map_or_else(|| it.to_string(), |text| text.trim().into()))
            .collect(),
    };
    let is_short = |option: &String| (1..=MAX_OPTION_CHARS).contains(&option.chars().count());
    (matches!(options.len(), 0 | 2..=6) && options.iter().all(is_short)).then_some(options)
}

pub struct Ask;

#[async_trait::async_trait]
impl Tool for Ask {
    fn name(&self) -> &str {
        "ask"
    }

    fn is_usual(&self, config: &Config) -> bool {
        config.tools.ask
    }

    fn usage(&self, _: &Visit) -> Usage<'_> {
        let properties =
            json!({ "question": { "type": "string" }, "options": { "type": "array", "items": { "type": "string" } } });
        let description = "Ask the user one short question that you cannot answer by looking. Never ask for a secret.";
        Usage { description, properties, required: vec!["question"] }
    }

    async fn call(
        &self,
        Scene { visit, step, .. }: &mut Scene<'_>,
        arguments: Arguments<'_>,
    ) -> Result<Reply, Problem> {
        let question = arguments.required::<String>("question")?.trim().to_owned();
        let options =
            options(&arguments.0["options"]).filter(|_| (1..=MAX_QUESTION_CHARS).contains(&question.chars().count()));
        let options = options.ok_or_else(|| {
            Problem::Malformed(format!("a question has at most {MAX_QUESTION_CHARS} characters, and no options or 2 to 6 of at most {MAX_OPTION_CHARS}"))
        })?;
        if seeks_secret(&question) {
            return Err(Problem::failed(
                "you may not ask for a password, key, token or code; tell the user where to put it themselves",
            ));
        }
        if step.recorder.count(|details| matches!(details, Details::InquiryRequested(_))) >= MAX_PER_TURN {
            return Err(Problem::failed("you have asked two questions this turn; go on with what you know"));
        }
        let Some(asker) = visit.asker(RequestKind::Question) else {
            return Ok(Reply::ok("nobody is there to answer; go on without it, and say what you assumed"));
        };
        let subject = Subject {
            options,
            ..Subject::new(RequestKind::Question, question, visit.caller.directory.clone(), Level::Safe)
        };
        Ok(Reply::ok(match visit.inbox().ask(subject, &asker, step.recorder, &step.stop.asked).await {
            Outcome::Answered(answered) => match answered.decision() {
                Decision::Reply(text) => {
                    if has_marker(text) {
                        step.recorder.tell(Update::Note(
                            "your answer had a credential in it, which the model sees only as a marker".into(),
                        ));
                    }
                    format!("{}: {text}", if answered.subject().options.contains(text) { "chose" } else { "answer" })
                }
                _ => "declined: the user chose not to answer; go on without it".into(),
            },
            Outcome::TimedOut | Outcome::Withdrawn => "timed out: the user did not answer; go on without it".into(),
            Outcome::Parked => {
                "waiting: the user has not answered yet. End your turn; the answer comes with the next one".into()
            }
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::seeks_secret;

    #[test]
    fn a_secret_is_never_asked_for_but_may_be_talked_about() {
        for question in [
            "What is the database password?",
            "Paste your GITHUB_TOKEN",
            "Which API key should I use?",
            "Enter the 6-digit code",
        ] {
            assert!(seeks_secret(question), "{question}");
        }
        for question in [
            "Which SSH key file did you mean?",
            "What token limit do you want?",
            "Which key should sort the rows?",
            "Should I pin the version?",
        ] {
            assert!(!seeks_secret(question), "{question}");
        }
    }
}
