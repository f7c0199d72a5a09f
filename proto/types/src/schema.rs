//! The part of JSON Schema that every backend can hold a reply to: objects, arrays, scalars and string enums.

use serde_json::Value;

pub const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 16;
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "boolean", "null"];
const UNDERSTOOD: [&str; 9] =
    ["type", "properties", "required", "items", "enum", "minItems", "maxItems", "minimum", "maximum"];
/// These say something to a reader, and hold a value to nothing.
const REMARKS: [&str; 7] = ["$schema", "$id", "$comment", "title", "description", "default", "examples"];

#[derive(Debug, Clone, PartialEq)]
pub struct Schema(Value);

fn check(schema: &Value, at: &str, depth: usize) -> Result<(), String> {
    let keywords = schema.as_object().ok_or_else(|| format!("{at} is not an object"))?;
    if let Some(other) =
        keywords.keys().find(|word| !UNDERSTOOD.contains(&word.as_str()) && !REMARKS.contains(&word.as_str()))
    {
        return Err(format!("{at} has `{other}`, which is not supported; use only {}", UNDERSTOOD.join(", ")));
    }
    let strings =
        |list: &Value| list.is_null() || list.as_array().is_some_and(|list| list.iter().all(Value::is_string));
    match schema["type"].as_str() {
        _ if depth > MAX_DEPTH => return Err(format!("it nests more than {MAX_DEPTH} deep")),
        _ if !strings(&schema["enum"]) || !strings(&schema["required"]) => {
            return Err(format!("{at}: enum and required list strings"));
        }
        Some(kind) if TYPES.contains(&kind) => {}
        None if schema["type"].is_null() && schema["enum"].is_array() => {}
        _ => return Err(format!("{at} needs one type, of {}", TYPES.join(", "))),
    }
    let properties =
        schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (format!("{at}.{name}"), inner));
    properties
        .chain(schema.get("items").map(|inner| (format!("{at}[]"), inner)))
        .try_for_each(|(at, inner)| check(inner, &at, depth + 1))
}

fn conform(value: &Value, schema: &Value, at: &str) -> Result<(), String> {
    let kind = schema["type"].as_str().unwrap_or("string");
    let is_within = |number: f64, [least, most]: [&str; 2]| {
        schema[least].as_f64().is_none_or(|least| least <= number)
            && schema[most].as_f64().is_none_or(|most| number <= most)
    };
    match (kind, value) {
        ("object", Value::Object(entries)) => {
            let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required
                .find(|name| !entries.contains_key(*name))
                .map_or(Ok(()), |name| Err(format!("{at} lacks `{name}`")))?;
            let described =
                entries.iter().filter_map(|(name, inner)| Some((name, inner, schema["properties"].get(name)?)));
            described.into_iter().try_for_each(|(name, inner, schema)| conform(inner, schema, &format!("{at}.{name}")))
        }
        ("array", Value::Array(items)) if !is_within(items.len() as f64, ["minItems", "maxItems"]) => {
            Err(format!("{at} has too few or too many items"))
        }
        ("array", Value::Array(items)) => schema
            .get("items")
            .map_or(Ok(()), |schema| items.iter().try_for_each(|item| conform(item, schema, &format!("{at}[]")))),
        ("string", Value::String(_)) if schema["enum"].as_array().is_some_and(|choices| !choices.contains(value)) => {
            Err(format!("{at} must be one of {}", schema["enum"]))
        }
        ("integer" | "number", Value::Number(number)) => match number.as_f64().unwrap_or_default() {
            number if kind == "integer" && number.fract() != 0.0 => Err(format!("{at} must be whole")),
            number => {
                is_within(number, ["minimum", "maximum"]).then_some(()).ok_or_else(|| format!("{at} is out of range"))
            }
        },
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) | ("null", Value::Null) => Ok(()),
        _ => Err(format!("{at} must be of type {kind}")),
    }
}

impl std::str::FromStr for Schema {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = if text.len() > MAX_BYTES {
            Err("it is larger than 64 KiB".into())
        } else {
            serde_json::from_str(text).map_err(|error| error.to_string())
        };
        parsed
            .and_then(|schema| check(&schema, "$", 0).map(|()| Self(schema)))
            .map_err(|problem| format!("the schema cannot be used: {problem}"))
    }
}

impl Schema {
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// The value in a reply, which may have a code fence around it.
    pub fn read(&self, reply: &str) -> Result<Value, String> {
        let fenced = reply.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let text = fenced.map_or(reply, |inner| inner.strip_prefix("json").unwrap_or(inner));
        let value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
        conform(&value, &self.0, "$").map(|()| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_held_to_its_schema_and_an_unsupported_schema_is_refused() {
        let text = r#"{"type":"object","required":["n"],"properties":{"n":{"type":"integer","minimum":0},"pattern":{"type":"array","items":{"enum":["a"]}}}}"#;
        let schema: Schema = text.parse().unwrap();
        assert!(schema.read("```json\n{\"n\": 2, \"pattern\": [\"a\"]}\n```").is_ok());
        for (reply, problem) in [
            ("{}", "lacks `n`"),
            (r#"{"n":1.5}"#, "whole"),
            (r#"{"n":-1}"#, "range"),
            (r#"{"n":1,"pattern":["b"]}"#, "$.pattern[] must be one of"),
            ("Sure!", "not JSON"),
        ] {
            assert!(schema.read(reply).unwrap_err().contains(problem), "{reply}");
        }
        for refused in [
            r##"{"$ref":"#"}"##,
            r#"{"type":"array","items":{"type":"string","format":"date"}}"#,
            r#"{"type":["string","null"]}"#,
            "[]",
        ] {
            assert!(refused.parse::<Schema>().is_err(), "{refused}");
        }
    }
}
