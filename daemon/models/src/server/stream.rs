//! Putting a streamed reply together, as servers really send it.

use serde_json::Value;
use wisp_types::chat::{Completion, Piece, ToolCall, Usage};

use crate::{ModelError, Report};

/// More than this from one call is a server that will never stop.
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_CALLS: usize = 1000;

#[derive(Default)]
pub struct Assembler {
    unread: Vec<u8>,
    completion: Completion,
    /// The index that the server gave each call.
    indexes: Vec<u64>,
    size: usize,
    has_finished: bool,
    pub is_done: bool,
}

/// How servers say that a prompt is longer than the window.
const OVERFLOW_WORDS: [&str; 9] = [
    "exceed_context_size",
    "context_length_exceeded",
    "exceeds the context",
    "exceeds the available context",
    "maximum context length",
    "max context size",
    "context size has been exceeded",
    "greater than the context length",
    "loaded with context length",
];

/// A server's error object, or a body that is only text.
pub fn server_error(body: &Value) -> ModelError {
    let error = body.get("error").unwrap_or(body);
    let message = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), String::from);
    let message = wisp_types::text::clip(&message, 400).into_owned();
    let is_overflow = OVERFLOW_WORDS.iter().any(|words| error.to_string().to_lowercase().contains(words));
    if is_overflow { ModelError::Overflow(message) } else { ModelError::Failed(message) }
}

impl Assembler {
    /// How much of a reply has come, apart from its framing.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn feed(&mut self, bytes: &[u8], report: Report) -> Result<(), ModelError> {
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unread.extend(line);
            if self.unread.len() + self.size > MAX_REPLY_BYTES {
                return Err(ModelError::Failed("its reply is larger than 8 MiB".into()));
            }
            if line.ends_with(b"\n") {
                self.line(report)?;
            }
        }
        Ok(())
    }

    fn line(&mut self, report: Report) -> Result<(), ModelError> {
        let line = std::mem::take(&mut self.unread);
        // Ollama's lines are bare JSON, and so is an error that a server puts where a stream should be.
        let bare = || Some(&line[..]).filter(|line| line.starts_with(b"{"));
        match line.strip_prefix(b"data:").or_else(|| line.strip_prefix(b"error:")).or_else(bare).map(<[u8]>::trim_ascii)
        {
            None | Some(b"") => Ok(()),
            Some(b"[DONE]") => {
                self.is_done = true;
                Ok(())
            }
            Some(data) => {
                let chunk: Value = serde_json::from_slice(data)
                    .map_err(|error| ModelError::Failed(format!("its reply is not JSON: {error}")))?;
                if line.starts_with(b"error:") { Err(server_error(&chunk)) } else { self.chunk(&chunk, report) }
            }
        }
    }

    /// One streamed chunk, or a whole reply from a server that does not stream.
    pub fn chunk(&mut self, chunk: &Value, report: Report) -> Result<(), ModelError> {
        if !chunk["error"].is_null() {
            return Err(server_error(chunk));
        }
        if let usage @ Value::Object(_) = &chunk["usage"] {
            let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
            self.completion.usage = Usage {
                input: count("/prompt_tokens"),
                output: count("/completion_tokens"),
                cached: count("/prompt_tokens_details/cached_tokens"),
                reasoning: count("/completion_tokens_details/reasoning_tokens"),
            };
        }
        let choice = &chunk["choices"][0];
        let delta = choice.get("delta").or(choice.get("message")).unwrap_or(&chunk["message"]);
        let text = |name: &str| delta[name].as_str().filter(|text| !text.is_empty());
        if let Some(thought) = text("reasoning_content").or(text("reasoning")).or(text("thinking")) {
            self.completion.thinking += thought;
            self.size += thought.len();
            report(Piece::Thinking(thought.into()));
        }
        if let Some(more) = text("content") {
            self.completion.text += more;
            self.size += more.len();
            report(Piece::Text(more.into()));
        }
        delta["tool_calls"]
            .as_array()
            .into_iter()
            .flatten()
            .take(MAX_CALLS + 1)
            .for_each(|fragment| self.call_fragment(fragment));
        if self.completion.calls.len() > MAX_CALLS {
            return Err(ModelError::Repeating);
        }
        if let Some(reason) = choice["finish_reason"].as_str() {
            (self.has_finished, self.completion.cut_short) = (true, reason == "length");
        }
        if chunk["done"] == true {
            let count = |name: &str| chunk[name].as_u64().unwrap_or(0);
            let (input, output, cached) =
                (count("prompt_eval_count"), count("eval_count"), count("prompt_eval_cached_count"));
            self.completion.usage = Usage { input, output, cached, reasoning: 0 };
            (self.is_done, self.completion.cut_short) = (true, chunk["done_reason"] == "length");
        }
        self.has_finished |= choice.get("message").is_some();
        Ok(())
    }

    fn call_fragment(&mut self, fragment: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (index, id, name) =
            (fragment["index"].as_u64().unwrap_or(0), text(&fragment["id"]), text(&fragment["function"]["name"]));
        let arguments = match &fragment["function"]["arguments"] {
            whole @ Value::Object(_) => whole.to_string(),
            part => text(part),
        };
        self.size += 64 + id.len() + name.len() + arguments.len();
        let open =
            self.indexes.iter().rposition(|known| *known == index).and_then(|at| self.completion.calls.get_mut(at));
        // Some servers give every call index 0, and some repeat the name in every fragment.
        let is_another = |call: &ToolCall| {
            let is_complete = || {
                call.arguments.trim_end().trim_end_matches('"').ends_with('}')
                    && serde_json::from_str::<Value>(&call.arguments).is_ok()
            };
            !id.is_empty() && !call.id.is_empty() && id != call.id
                || !name.is_empty() && !call.name.is_empty() && name != call.name
                || arguments.trim_start().starts_with(['{', '"']) && is_complete()
        };
        let open_name = open.as_ref().map(|call| call.name.clone()).unwrap_or_default();
        match open.filter(|call| !is_another(call)) {
            Some(call) => {
                call.arguments += &arguments;
                call.name.push_str(if call.name.is_empty() { &name } else { "" });
            }
            None => {
                self.indexes.push(index);
                self.completion
                    .calls
                    .push(ToolCall { id, ..ToolCall::new(if name.is_empty() { open_name } else { name }, arguments) });
            }
        }
    }

    pub fn finish(mut self, report: Report) -> Result<Completion, ModelError> {
        self.line(report)?;
        (self.has_finished || self.is_done)
            .then_some(self.completion)
            .ok_or_else(|| ModelError::Failed("its reply broke off before the end".into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assemble(stream: &str) -> Result<Completion, ModelError> {
        let mut assembler = Assembler::default();
        stream.as_bytes().chunks(7).try_for_each(|bytes| assembler.feed(bytes, &mut drop))?;
        assembler.finish(&mut drop)
    }

    fn calls(fragments: &[&str]) -> Vec<(String, String)> {
        let chunks: String = fragments
            .iter()
            .map(|fragment| format!("data: {{\"choices\":[{{\"delta\":{{\"tool_calls\":[{fragment}]}}}}]}}\r\n\r\n"))
            .collect();
        assemble(&(chunks + "data: [DONE]"))
            .unwrap()
            .calls
            .into_iter()
            .map(|call| (call.name, call.arguments))
            .collect()
    }

    #[test]
    fn real_servers_replies_are_read() {
        for stream in [
            include_str!("../../tests/llama-server-call.txt"),
            include_str!("../../tests/ollama-call.txt"),
            include_str!("../../tests/ollama-native-call.txt"),
        ] {
            let call = assemble(stream).unwrap().calls.remove(0);
            assert_eq!(call.name, "read_file");
            assert!(
                serde_json::from_str::<Value>(&call.arguments).unwrap()["path"].as_str().unwrap().ends_with("todo.md")
            );
        }
    }

    #[test]
    fn fragments_with_empty_ids_are_one_call_and_calls_that_share_an_index_are_two() {
        let parts = [
            r#"{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\""}}"#,
            r#"{"index":0,"id":"","function":{"name":"","arguments":":1}"}}"#,
        ];
        assert_eq!(calls(&parts), [("f".into(), r#"{"x":1}"#.into())]);
        let two = [
            r#"{"index":0,"id":"a","function":{"name":"f","arguments":"{}"}}"#,
            r#"{"index":0,"id":"a","function":{"name":"f","arguments":{"x":1}}}"#,
        ];
        assert_eq!(calls(&two).len(), 2);
    }

    #[test]
    fn a_stream_with_no_end_or_with_an_error_in_it_fails() {
        assert!(assemble("data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\n").is_err());
        assert_eq!(assemble("data: {\"error\":{\"message\":\"boom\"}}\n\n"), Err(ModelError::Failed("boom".into())));
    }
}
