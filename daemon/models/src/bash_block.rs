//! Commands for a model whose template has no tools: it answers with a bash block, and is shown the result.
//!
//! Small models do far better with this than with JSON, provided that they see it done. The examples with a result
//! matter most: without them, they run the command again.

use std::sync::Arc;

use serde_json::{Value, json};
use wisp_types::chat::{Capabilities, Completion, Message, Piece, Prompt, ToolCall};

use crate::{Backend, ModelError, Report};

const TOOL: &str = "run_command";
const FENCE: &str = "```";

const HOW: &str = "To look at files or do something on this computer, answer with one shell command in a bash code \
    block. \
    You then get its result; use it to answer in plain text. If no command is needed, answer in plain text.";

const NOT_RUN: &str = "The command did not run. Tell the user so in one plain sentence.";
const BLOCKED: &str = "The command failed because the sandbox blocked it. Tell the user so in one plain sentence.";

pub struct BashBlock(pub Arc<dyn Backend>);

fn block(command: &str) -> Message {
    Message::assistant(format!("{FENCE}bash\n{command}\n{FENCE}"))
}

fn result(text: &str) -> Message {
    Message::user(format!("<tool_response>\n{text}\n</tool_response>"))
}

fn examples() -> [Message; 10] {
    [
        Message::user("What is the capital of Peru?"),
        Message::assistant("Lima."),
        Message::user("Make a blank file called example.log"),
        block("touch example.log"),
        result("exit status: 0"),
        Message::assistant("I made example.log."),
        Message::user("Which port is set in example.conf?"),
        block("cat example.conf"),
        result("exit status: 0\nstdout:\nname = demo\nport = 7310"),
        Message::assistant("example.conf sets port 7310."),
    ]
}

fn command_of(call: &ToolCall) -> String {
    serde_json::from_str::<Value>(&call.arguments).unwrap_or_default()["command"].as_str().unwrap_or_default().into()
}

fn rewrite(messages: Vec<Message>) -> Vec<Message> {
    let rewritten = messages.into_iter().flat_map(|message| match message {
        Message::System { text } => [Message::system(format!("{text}\n{HOW}"))].into_iter().chain(examples()).collect(),
        Message::Assistant { calls, .. } if !calls.is_empty() => vec![block(&command_of(&calls[0]))],
        Message::Tool { text, .. } if text.starts_with("error: ") => vec![result(&format!("{text}\n{NOT_RUN}"))],
        Message::Tool { text, .. } if text.contains("\nsandbox: the sandbox ") => {
            vec![result(&format!("{text}\n{BLOCKED}"))]
        }
        Message::Tool { text, .. } => vec![result(&text)],
        other => vec![other],
    });
    rewritten.collect()
}

/// The text before the first shell block, and the block's content. A block that was never closed is no command.
fn find_command(text: &str) -> Option<(&str, &str)> {
    text.match_indices(FENCE).find_map(|(at, _)| {
        let (language, rest) = text[at + FENCE.len()..].split_once('\n')?;
        let (command, _) = rest.split_once(FENCE).filter(|_| ["bash", "sh", "shell"].contains(&language.trim()))?;
        let command = command.trim().strip_prefix("$ ").unwrap_or(command.trim());
        (!command.is_empty()).then(|| (text[..at].trim_end(), command))
    })
}

#[async_trait::async_trait]
impl Backend for BashBlock {
    async fn capabilities(&self) -> Result<Capabilities, ModelError> {
        self.0.capabilities().await
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let runs_commands = prompt.tools.iter().any(|tool| tool.name == TOOL);
        let prompt = Prompt { tools: Vec::new(), greedy: true, ..prompt };
        if !runs_commands {
            return self.0.complete(prompt, report).await;
        }
        // A block with the command whose result it has just been given is the model quoting itself.
        let just_answered = match &prompt.messages[..] {
            [.., Message::Assistant { calls, .. }, Message::Tool { .. }] => calls.first().map(command_of),
            _ => None,
        };
        // Text is passed on up to where a block may be starting.
        let (mut text, mut shown) = (String::new(), 0);
        let mut forward = |piece| match piece {
            Piece::Text(more) => {
                text += &more;
                let end = text[..text.find(FENCE).unwrap_or(text.len())].trim_end_matches('`').trim_end().len();
                if end > shown {
                    report(Piece::Text(text[std::mem::replace(&mut shown, end)..end].into()));
                }
            }
            other => report(other),
        };
        let mut completion = self
            .0
            .complete(
                Prompt { messages: rewrite(prompt.messages), preamble: 1 + examples().len(), ..prompt },
                &mut forward,
            )
            .await?;
        if let Some((before, command)) =
            find_command(&completion.text).filter(|(_, command)| Some(*command) != just_answered.as_deref())
        {
            let call = ToolCall::new(TOOL, json!({ "command": command }));
            // The command is whole, whatever became of the text after it.
            completion = Completion { text: before.into(), calls: vec![call], cut_short: false, ..completion };
        }
        if let Some(rest) = completion.text.get(shown..).filter(|rest| !rest.is_empty()) {
            report(Piece::Text(rest.into()));
        }
        Ok(completion)
    }
}

#[cfg(test)]
mod tests {
    use super::find_command;

    #[test]
    fn only_a_closed_shell_block_is_a_command() {
        assert_eq!(find_command("Let me look.\n```bash\n$ ls -l\n```\nIt shows…"), Some(("Let me look.", "ls -l")));
        for text in ["```python\nprint(1)\n```", "```\nhello\n```", "```bash\nrm -r build", "```bash\n```", "Use `ls`."]
        {
            assert_eq!(find_command(text), None, "{text}");
        }
    }
}
