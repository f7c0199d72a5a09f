//! A call that the model wrote as its reply. Only a reply that is nothing else counts: any other is talking about one.

use serde_json::{Map, Value};
use wisp_types::chat::{ToolCall, ToolSpec};

/// What models put before and after a call. With one of these, the tool need not exist: the model is then told so.
const TAGS: [(&str, &str); 6] = [
    ("<tool_call>", "</tool_call>"),
    ("<|tool_call|>", ""),
    ("<function_call>", "</function_call>"),
    ("<tools>", "</tools>"),
    ("[TOOL_CALLS]", ""),
    ("<|python_tag|>", ""),
];
const FUNCTION: &str = "<function=";
const FENCES: [&str; 3] = ["```json", "```xml", "```"];

/// Whether a reply that starts so may yet turn out to be a call.
pub fn may_begin(text: &str) -> bool {
    let agrees = |text: &str, start: &str| text.starts_with(start) || start.starts_with(text);
    let text = text.trim_start();
    let inner = FENCES.iter().find_map(|fence| text.strip_prefix(fence)).unwrap_or(text).trim_start();
    let listed = inner.strip_prefix('[').unwrap_or(inner).trim_start();
    FENCES.iter().any(|fence| fence.starts_with(text))
        || agrees(listed, "{")
        || TAGS.iter().map(|(open, _)| *open).chain([FUNCTION]).any(|open| agrees(inner, open))
}

fn from_json(value: &Value) -> Option<ToolCall> {
    let call = value.get("function").filter(|inner| inner.is_object()).unwrap_or(value);
    let name = ["name", "tool", "function"].iter().find_map(|key| call[key].as_str())?;
    let arguments = ["arguments", "parameters", "args", "input"].iter().find_map(|key| call.get(key));
    // A tool's own description has a name and parameters too.
    call.get("description").is_none().then(|| ToolCall::new(name, arguments.map_or_else(String::new, Value::to_string)))
}

/// `<function=NAME><parameter=KEY>VALUE</parameter></function>`, and what follows it.
fn from_xml(text: &str) -> Option<(ToolCall, &str)> {
    let (name, mut rest) = text.strip_prefix(FUNCTION)?.split_once('>')?;
    let mut arguments = Map::new();
    while let Some((key, after)) = rest.trim_start().strip_prefix("<parameter=").and_then(|it| it.split_once('>')) {
        let Some((value, after)) = after.split_once("</parameter>") else { break };
        // One newline at each end belongs to the format.
        let value = value.strip_prefix('\n').map_or(value, |value| value.strip_suffix('\n').unwrap_or(value));
        arguments.insert(key.trim().into(), value.into());
        rest = after;
    }
    Some(match rest.split_once("</function>") {
        Some((json, after)) if arguments.is_empty() => (ToolCall::new(name.trim(), json.trim()), after),
        Some((stray, after)) if stray.trim().is_empty() => (ToolCall::new(name.trim(), Value::from(arguments)), after),
        _ => (broken(name, rest), ""),
    })
}

/// A call whose arguments can never be read, so that the model is told and nothing runs.
fn broken(name: &str, text: &str) -> ToolCall {
    ToolCall::new(name.trim(), format!("{text}…"))
}

/// The calls at the start of the text, and what follows them.
fn next_calls(text: &str, is_tagged: bool) -> Option<(Vec<ToolCall>, &str)> {
    if text.starts_with(FUNCTION) {
        return from_xml(text).map(|(call, rest)| (vec![call], rest));
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    match values.next()? {
        Ok(Value::Array(items)) if !items.is_empty() => {
            Some((items.iter().map(from_json).collect::<Option<_>>()?, &text[values.byte_offset()..]))
        }
        Ok(value) => Some((vec![from_json(&value)?], &text[values.byte_offset()..])),
        Err(error) if is_tagged || error.is_eof() => {
            let name = text.split_once("\"name\"")?.1.split('"').nth(1)?;
            Some((vec![broken(name, text)], ""))
        }
        Err(_) => None,
    }
}

pub fn recover(reply: &str, tools: &[ToolSpec]) -> Option<Vec<ToolCall>> {
    // Any other has been shown as an answer already.
    let reply = Some(reply.trim()).filter(|reply| may_begin(reply))?;
    let fenced = FENCES.iter().find_map(|fence| reply.strip_prefix(fence)?.strip_suffix("```"));
    let (mut rest, mut calls) = (fenced.unwrap_or(reply).trim(), Vec::new());
    while !rest.is_empty() && !tools.is_empty() {
        let tagged = TAGS.iter().find_map(|(open, close)| Some((rest.strip_prefix(open)?.trim_start(), *close)));
        let (inner, close) = tagged.unwrap_or((rest, ""));
        let (found, after) = next_calls(inner, tagged.is_some())?;
        let is_offered = |call: &ToolCall| tools.iter().any(|tool| tool.name == call.name);
        (tagged.is_some() || inner.starts_with(FUNCTION) || found.iter().all(is_offered)).then_some(())?;
        calls.extend(found.into_iter().map(|call| ToolCall { recovered: true, ..call }));
        rest = after.trim_start().strip_prefix(close).unwrap_or(after).trim_start();
    }
    Some(calls).filter(|calls| !calls.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(reply: &str) -> Vec<(String, Option<Value>)> {
        let tools = [ToolSpec { name: "read".into(), description: String::new(), parameters: Value::Null }];
        let calls = recover(reply, &tools).unwrap_or_default();
        assert!(calls.is_empty() || (0..reply.len()).all(|end| may_begin(&reply[..end])), "{reply} would be streamed");
        calls.into_iter().map(|call| (call.name, serde_json::from_str(&call.arguments).ok())).collect()
    }

    #[test]
    fn a_reply_that_is_only_calls_is_read_in_each_usual_form() {
        let (json, read) =
            (r#"{"name":"read","arguments":{"path":"a"}}"#, ("read".into(), Some(serde_json::json!({ "path": "a" }))));
        for reply in [
            json.into(),
            format!("<tool_call>\n{json}\n</tool_call>"),
            format!("```json\n{json}\n```"),
            format!("[TOOL_CALLS] [{json}]"),
            r#"<|python_tag|>{"type":"function","name":"read","parameters":{"path":"a"}}"#.into(),
            r#"<function=read>{"path":"a"}</function>"#.into(),
            "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>".into(),
        ] {
            assert_eq!(calls(&reply), std::slice::from_ref(&read), "{reply}");
        }
        assert_eq!(calls(&format!("<tool_call>{json}</tool_call>\n<tool_call>{json}</tool_call>")).len(), 2);
    }

    #[test]
    fn a_call_that_was_cut_off_is_never_whole_and_talk_of_a_call_is_none() {
        for cut in [
            r#"<tool_call>{"name":"read","arguments":{"path":"a"#,
            "<function=read><parameter=path>a</parameter><parameter=x>b",
        ] {
            assert_eq!(calls(cut), [("read".into(), None)], "{cut}");
        }
        for text in [
            r#"Send {"name":"read","arguments":{}}"#,
            r#"{"name":"read"} is the form"#,
            r#"{"name":"Ada","args":[]}"#,
            "[]",
            r#"[[{"name":"read""#,
            "[]<function=read></function>",
            "42",
        ] {
            assert_eq!(calls(text), [], "{text}");
        }
        assert!(!may_begin("```python") && !may_begin("[1]") && !may_begin("<b>"));
    }
}
