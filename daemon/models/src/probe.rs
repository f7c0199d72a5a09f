//! `wisp models check`: three short questions, with no tool of wisp's.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wisp_store::config::Capability;
use wisp_types::chat::{Completion, Message, Prompt, ToolSpec};
use wisp_types::report::Probe;
use wisp_types::text::clip;

use crate::{Backend, ModelError};

const PATIENCE: Duration = Duration::from_secs(180);
const WORD: &str = "lantern";
/// Enough for a model that thinks however it is asked.
const MAX_TOKENS: u32 = 300;

/// An error is a failure that may pass, which says nothing about the model.
async fn probe(
    backend: &dyn Backend,
    name: &str,
    prompt: Prompt,
    passes: impl Fn(&Completion) -> bool,
) -> Result<Probe, String> {
    let since = Instant::now();
    let answered = tokio::time::timeout(PATIENCE, backend.complete(prompt, &mut drop)).await;
    let (passed, detail) = match answered.map_err(|_| "the model took more than three minutes")? {
        Ok(completion) => {
            let call = completion.calls.first().map(|call| format!("{}({})", call.name, call.arguments));
            (passes(&completion), clip(&call.unwrap_or_else(|| completion.text.trim().into()), 80).into())
        }
        Err(ModelError::Failed(problem)) => return Err(problem),
        Err(error) => (false, error.to_string()),
    };
    Ok(Probe { name: name.into(), passed, detail, seconds: since.elapsed().as_secs_f64() })
}

fn has_word(json: &str) -> bool {
    serde_json::from_str::<Value>(json)
        .is_ok_and(|value| value["word"].as_str().is_some_and(|word| word.eq_ignore_ascii_case(WORD)))
}

/// A model that gives no reply is asked nothing more.
pub async fn check(backend: &dyn Backend) -> Result<Vec<Probe>, String> {
    let ask = |text: String| Prompt::aside(vec![Message::user(text)], MAX_TOKENS);
    let reply =
        probe(backend, "reply", ask("Say hello, and nothing else.".into()), |it| !it.text.trim().is_empty()).await?;
    if !reply.passed {
        return Ok(vec![reply]);
    }
    let shape = json!({ "type": "object", "properties": { "word": { "type": "string" } }, "required": ["word"] });
    let tool =
        ToolSpec { name: "record_word".into(), description: "Records one word.".into(), parameters: shape.clone() };
    let calling = Prompt { tools: vec![tool], ..ask(format!("Call record_word with the word {WORD}.")) };
    let is_call =
        |it: &Completion| it.calls.first().is_some_and(|call| call.name == "record_word" && has_word(&call.arguments));
    let guided = Prompt { schema: Some(shape), ..ask(format!("Answer in JSON. The word is {WORD}.")) };
    Ok(vec![
        reply,
        probe(backend, Capability::ToolCalling.name(), calling, is_call).await?,
        probe(backend, Capability::GuidedGeneration.name(), guided, |it| has_word(&it.text)).await?,
    ])
}
