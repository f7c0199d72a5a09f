//! A prompt in each server's own words.

use serde_json::{Value, json};
use wisp_store::config::Runtime;
use wisp_types::chat::{Capabilities, Effort, Message, Prompt, Think, ToolSpec};

fn set(body: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        body[name] = value.into();
    }
}

fn tools(prompt: &Prompt) -> Option<Value> {
    (!prompt.tools.is_empty()).then(|| prompt.tools.iter().map(ToolSpec::to_chat_completions).collect())
}

pub fn chat_completions(runtime: Runtime, model: &str, prompt: &Prompt, capabilities: Capabilities) -> Value {
    let messages: Vec<_> = prompt.messages.iter().map(Message::to_chat_completions).collect();
    let mut body =
        json!({ "model": model, "messages": messages, "stream": true, "stream_options": { "include_usage": true } });
    set(&mut body, "tools", tools(prompt));
    set(&mut body, "temperature", prompt.greedy.then_some(0));
    // mlx_lm.server would stop at 512.
    set(&mut body, "max_tokens", prompt.max_tokens.or((runtime == Runtime::Mlx).then_some(capabilities.window / 2)));
    let format = |schema| json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } });
    set(&mut body, "response_format", prompt.schema.as_ref().map(format));
    let effort = prompt.think.map(|think| match think {
        Think::Off => "none",
        Think::On => Effort::Medium.name(),
        Think::With(effort) => effort.min(Effort::High).name(),
    });
    match (runtime, prompt.think) {
        (Runtime::LlamaCpp | Runtime::Mlx, Some(think)) => {
            body["chat_template_kwargs"] = json!({ "enable_thinking": think != Think::Off });
            set(
                &mut body["chat_template_kwargs"],
                "reasoning_effort",
                effort.filter(|_| matches!(think, Think::With(_))),
            );
        }
        _ => set(&mut body, "reasoning_effort", effort),
    }
    body
}

/// The body without a setting that the server has just refused by name, if it can do without.
pub fn without_refused(body: &Value, complaint: &str) -> Option<Value> {
    let mut fields = body.as_object()?.clone();
    let optional = ["max_tokens", "temperature", "reasoning_effort", "stream_options", "response_format", "think"];
    let refused = optional.into_iter().find(|name| complaint.contains(name) && fields.contains_key(*name))?;
    let value = fields.shift_remove(refused)?;
    if complaint.contains("max_completion_tokens") && refused == "max_tokens" {
        fields.insert("max_completion_tokens".into(), value);
    }
    Some(fields.into())
}

fn ollama_message(message: &Message) -> Value {
    let mut json = message.to_chat_completions();
    match message {
        Message::Tool { tool, .. } => json["tool_name"] = tool.as_str().into(),
        Message::Assistant { calls, .. } => {
            for (index, call) in calls.iter().enumerate() {
                json["tool_calls"][index]["function"]["arguments"] =
                    serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
            }
        }
        Message::System { .. } | Message::User { .. } => {}
    }
    json
}

pub fn ollama(model: &str, prompt: &Prompt, capabilities: Capabilities) -> Value {
    let mut options = json!({ "num_ctx": capabilities.window });
    set(&mut options, "num_predict", prompt.max_tokens);
    set(&mut options, "temperature", prompt.greedy.then_some(0));
    let messages: Vec<_> = prompt.messages.iter().map(ollama_message).collect();
    // Without the last two it cuts an over-long prompt, and says nothing.
    let mut body = json!({ "model": model, "messages": messages, "stream": true, "options": options, "truncate": false, "shift": false });
    set(&mut body, "tools", tools(prompt));
    set(&mut body, "format", prompt.schema.clone());
    set(&mut body, "think", prompt.think);
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_setting_that_can_be_done_without_is_dropped() {
        let body = json!({ "model": "m", "max_tokens": 9, "tools": [] });
        let renamed = without_refused(&body, "'max_tokens' is not supported. Use 'max_completion_tokens'");
        assert_eq!(renamed, Some(json!({ "model": "m", "tools": [], "max_completion_tokens": 9 })));
        assert_eq!(without_refused(&body, "m does not support tools or temperature"), None);
    }
}
