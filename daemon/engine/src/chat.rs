//! A model's own chat template, through llama.cpp's chat layer (`chat.cpp`), so that no family needs a parser of ours.
#![expect(unsafe_code, reason = "the shim is C++")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wisp_types::chat::{Effort, Message, Prompt, Think, ToolCall, ToolSpec};

unsafe extern "C" {
    safe fn wisp_chat_new() -> *mut c_void;
    fn wisp_chat_free(state: *mut c_void);
    fn wisp_chat_call(state: *mut c_void, request: *const c_char) -> *mut c_char;
    fn wisp_chat_free_reply(reply: *mut c_char);
    safe fn wisp_math_cores() -> c_int;
}

/// As many threads as there are fast cores that this process may use.
pub fn threads() -> i32 {
    let allowed = std::thread::available_parallelism().map_or(1, |count| count.get().try_into().unwrap_or(i32::MAX));
    // A small virtual machine is given hardware threads, and is faster using both.
    wisp_math_cores().max(2).min(allowed)
}

pub struct Template {
    state: *mut c_void,
    pub abilities: Abilities,
}

#[derive(Debug, Default, Deserialize)]
pub struct Abilities {
    pub tools: bool,
    pub thinking: bool,
}

#[derive(Debug, Deserialize)]
pub struct Rendered {
    pub prompt: String,
    /// Holds a call or a schema's reply to its form. Empty if there is none.
    pub grammar: String,
    /// A lazy grammar starts when one of `triggers` matches. Any other starts with `opening`, the prompt's end.
    pub lazy: bool,
    pub opening: String,
    pub triggers: Vec<String>,
    /// Special tokens that the parser needs to see.
    pub preserved: Vec<String>,
    pub stops: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Parsed {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<ToolCall>,
}

impl Template {
    pub fn new(source: &str, bos: &str, eos: &str) -> Result<Self> {
        // With no text and no model, llama.cpp asserts.
        let own = Self::load(if source.trim().is_empty() { "chatml" } else { source }, bos, eos)?;
        if own.abilities.tools || !source.contains("<tool_call>") {
            return Ok(own);
        }
        // llama.cpp learns a call's form from how the template writes one.
        let completed = Self::load(&[include_str!("tagged_calls.jinja"), source].concat(), bos, eos);
        Ok(completed.ok().filter(|template| template.abilities.tools).unwrap_or(own))
    }

    fn load(source: &str, bos: &str, eos: &str) -> Result<Self> {
        let mut template = Self { state: wisp_chat_new(), abilities: Abilities::default() };
        template.abilities = template
            .call(json!({ "verb": "load", "template": source, "bos": bos, "eos": eos }))
            .context("its chat template is broken")?;
        Ok(template)
    }

    pub fn render(&mut self, prompt: &Prompt) -> Result<Rendered> {
        let messages: Vec<_> = prompt.messages.iter().map(Message::to_chat_completions).collect();
        let tools: Vec<_> = prompt.tools.iter().map(ToolSpec::to_chat_completions).collect();
        let request = json!({
            "verb": "render",
            "messages": messages,
            "tools": tools,
            "think": prompt.think != Some(Think::Off),
            "schema": prompt.schema.as_ref().map(Value::to_string).unwrap_or_default(),
            "effort": if let Some(Think::With(effort)) = prompt.think { effort.min(Effort::High).name() } else { "" },
        });
        self.call(request).context("its chat template could not render the conversation")
    }

    /// Reads a reply to the prompt that was last rendered.
    pub fn parse(&mut self, text: &str, partial: bool) -> Result<Parsed> {
        self.call(json!({ "verb": "parse", "text": text, "partial": partial }))
    }

    fn call<T: DeserializeOwned>(&mut self, request: Value) -> Result<T> {
        let request = CString::new(request.to_string())?;
        // SAFETY: the state is live and used by nobody else, and the request is a C string.
        let reply = unsafe { wisp_chat_call(self.state, request.as_ptr()) };
        anyhow::ensure!(!reply.is_null(), "out of memory");
        // SAFETY: the reply is a C string that is ours to free, once, after it has been read.
        let parsed = unsafe {
            let parsed = serde_json::from_slice::<Result<T, String>>(CStr::from_ptr(reply).to_bytes());
            wisp_chat_free_reply(reply);
            parsed
        };
        parsed?.map_err(|problem| anyhow!(problem))
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: the state came from `wisp_chat_new`, and is not used again.
        unsafe { wisp_chat_free(self.state) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The smallest template of the kind that calls tools with JSON between tags.
    const WITH_TOOLS: &str = "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}\n{% \
        endfor %}<|im_end|>\n{% endif %}\
        {% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}\
        {% for call in message.tool_calls or [] %}<tool_call>\n{\"name\": \"{{ call.function.name }}\", \
        \"arguments\": {{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}\
        <|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

    fn reader() -> ToolSpec {
        let parameters =
            json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
        ToolSpec { name: "read_file".into(), description: "Reads a file.".into(), parameters }
    }

    #[test]
    fn a_template_renders_tools_and_reads_a_call_back() {
        let mut template = Template::new(WITH_TOOLS, "", "<|im_end|>").unwrap();
        let tools = vec![reader()];
        let rendered =
            template.render(&Prompt { messages: vec![Message::user("Read a")], tools, ..Prompt::default() }).unwrap();
        assert!(
            template.abilities.tools
                && rendered.prompt.contains("Reads a file.")
                && rendered.grammar.contains("read_file"),
            "{rendered:?}"
        );

        let reply = "On it.<tool_call>\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>";
        assert_eq!(template.parse(&reply[..10], true).unwrap().text, "On it.");
        let call = template.parse(reply, false).unwrap().calls.remove(0);
        assert_eq!(
            (call.name.as_str(), serde_json::from_str::<Value>(&call.arguments).unwrap()),
            ("read_file", json!({ "path": "a" }))
        );
    }

    #[test]
    fn a_template_that_asks_for_tags_and_drops_earlier_calls_is_completed() {
        let source = "{% if tools %}<|im_start|>system\n{% for tool in tools %}{{ tool | tojson }}\n{% endfor %}\
            Call one in <tool_call> tags.<|im_end|>\n{% endif %}\
            {% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}\
            {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
        assert!(!Template::load(source, "", "<|im_end|>").unwrap().abilities.tools);
        let mut template = Template::new(source, "", "<|im_end|>").unwrap();
        let earlier = ToolCall { id: "a1b2c3d4e".into(), ..ToolCall::new("read_file", r#"{"path":"first.md"}"#) };
        let messages = vec![
            Message::user("Read them"),
            Message::Assistant { text: String::new(), calls: vec![earlier.clone()] },
            Message::Tool { call: earlier.id, tool: earlier.name, text: "See a".into() },
        ];
        let rendered = template.render(&Prompt { messages, tools: vec![reader()], ..Prompt::default() }).unwrap();
        assert!(rendered.prompt.contains("first.md") && rendered.grammar.contains("read_file"), "{rendered:?}");
        let reply = "Next.\n<tool_call>\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a\"}}\n</tool_call>";
        let Parsed { text, calls, .. } = template.parse(reply, false).unwrap();
        assert_eq!((text.trim(), calls[0].name.as_str()), ("Next.", "read_file"));
    }

    /// `WISP_TEMPLATES` names a folder of models' own templates, each `NAME.jinja` with a `NAME.reply` that calls
    /// `read_file` on notes/todo.md. They are their makers' work, so they are not kept here.
    #[test]
    #[ignore = "needs WISP_TEMPLATES"]
    fn real_templates_render_a_tool_conversation_and_read_a_call_back() {
        let Some(folder) = std::env::var_os("WISP_TEMPLATES") else {
            return drop(std::io::Write::write_all(
                &mut std::io::stderr(),
                b"SKIPPED real templates: WISP_TEMPLATES is not set\n",
            ));
        };
        let tools = vec![reader()];
        let earlier = ToolCall { id: "a1b2c3d4e".into(), ..ToolCall::new("read_file", r#"{"path":"first.md"}"#) };
        let messages = vec![
            Message::system("Be brief."),
            Message::user("What is left?"),
            Message::Assistant { text: String::new(), calls: vec![earlier.clone()] },
            Message::Tool { call: earlier.id, tool: earlier.name, text: "See the other list".into() },
            Message::assistant("There is another."),
            Message::user("Read it"),
        ];
        let mut checked = 0;
        for reply in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let think = match reply.extension().and_then(|it| it.to_str()) {
                Some("reply") => Think::Off,
                Some("think-reply") => Think::On,
                _ => continue,
            };
            let mut template =
                Template::new(&std::fs::read_to_string(reply.with_extension("jinja")).unwrap(), "", "").unwrap();
            let prompt =
                Prompt { messages: messages.clone(), tools: tools.clone(), think: Some(think), ..Prompt::default() };
            let rendered = template.render(&prompt).unwrap();
            for text in ["Be brief.", "Reads a file.", "first.md", "See the other list", "Read it"] {
                assert!(template.abilities.tools && rendered.prompt.contains(text), "{reply:?} lacks {text}");
            }
            let parsed = template.parse(&std::fs::read_to_string(&reply).unwrap(), false).unwrap();
            let calls: Vec<_> =
                parsed.calls.iter().map(|call| (call.name.as_str(), call.arguments.replace(' ', ""))).collect();
            assert_eq!(
                (calls, parsed.text.trim()),
                (vec![("read_file", r#"{"path":"notes/todo.md"}"#.into())], ""),
                "{reply:?}"
            );
            assert!(think == Think::Off || !parsed.thinking.is_empty(), "{reply:?}");
            let guided = template
                .render(&Prompt {
                    schema: Some(tools[0].parameters.clone()),
                    ..Prompt::aside(vec![Message::user("Which?")], 9)
                })
                .unwrap();
            assert!(!guided.lazy && guided.grammar.contains("path"), "{reply:?}");
            checked += 1;
        }
        assert!(checked > 0);
    }

    #[test]
    fn a_plain_template_has_no_tools_and_a_broken_one_is_an_error() {
        assert!(!Template::new("", "", "").unwrap().abilities.tools);
        assert!(Template::new("{% for %}", "", "").is_err());
    }
}
