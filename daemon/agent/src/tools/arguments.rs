//! A call's arguments, as small models really send them.

use serde_json::{Map, Value};
use wisp_types::chat::ToolCall;
use wisp_types::text::clip;

use super::Problem;

/// The arguments as an object, which the call is changed to hold. What is not JSON is never repaired: it is given back
/// as the error, and the call keeps `{}`, so that the next request is valid.
pub fn read_arguments(call: &mut ToolCall) -> Result<Value, String> {
    let parse = |text: &str| {
        if text.trim().is_empty() { Some(Map::new().into()) } else { serde_json::from_str::<Value>(text).ok() }
    };
    let parsed = match parse(&call.arguments) {
        Some(Value::String(encoded_twice)) => parse(&encoded_twice),
        parsed => parsed,
    };
    let object = parsed.filter(Value::is_object);
    let raw = std::mem::replace(&mut call.arguments, object.as_ref().map_or_else(|| "{}".into(), Value::to_string));
    object.ok_or_else(|| clip(&raw, 2000).into())
}

/// Takes a number or a boolean in quotes too, and null for absent.
pub(super) struct Arguments<'a>(pub &'a Value);

impl Arguments<'_> {
    pub fn optional<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let text = match &self.0[name] {
            Value::Null => return Ok(None),
            Value::String(text) => Some(text.clone()),
            Value::Array(_) | Value::Object(_) => None,
            other => Some(other.to_string()),
        };
        match text.as_deref().map(str::parse) {
            Some(Ok(value)) => Ok(Some(value)),
            _ if text.as_deref() == Some("") => Ok(None),
            _ => Err(Problem::Malformed(format!("the argument `{name}` has the wrong type or value"))),
        }
    }

    pub fn required<T: std::str::FromStr>(&self, name: &str) -> Result<T, Problem> {
        self.optional(name)?.ok_or_else(|| Problem::Malformed(format!("the argument `{name}` is missing")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_are_read_however_they_are_encoded_but_never_repaired() {
        let read = |text: &str| {
            let mut call = ToolCall { arguments: text.into(), ..ToolCall::default() };
            (read_arguments(&mut call).ok(), call.arguments)
        };
        assert_eq!(read(r#""{\"a\": 1}""#), (Some(json!({ "a": 1 })), r#"{"a":1}"#.into()));
        assert_eq!(read(""), (Some(json!({})), "{}".into()));
        assert_eq!(read(r#"{"command":"rm -r build"#), (None, "{}".into()));
    }
}
