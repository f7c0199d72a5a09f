//! Commands for a model whose template has no tools: it answers with a bash block, and is shown the result.
//!
//! Small models do far better with this than with JSON, provided that they see it done. The examples with a result
//! matter most: without them, they run the command again.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Notify;
use wisp_types::chat::{Capabilities, Completion, Message, Piece, Prompt, Think, ToolCall};

use crate::{Backend, ModelError, Report};

const TOOL: &str = "run_command";
const FENCE: &str = "```";

const HOW: &str = "\nTo look at files or do something on this computer, answer with one shell command in a bash code \
    block. \
    You then get its result; use it to answer in plain text. If no command is needed, answer in plain text.";

const NOT_RUN: &str = "\nThe command did not run. Tell the user so in one plain sentence.";
const BLOCKED: &str = "\nThe command failed because the sandbox blocked it. Tell the user so in one plain sentence.";

const FAILED: &str = "\nThat failed. Try a corrected command.";
const NO_MATCH: &str = "\nNothing matched. Try another command.";
/// A small model that goes on for longer is lost, unless it is thinking.
const MAX_TOKENS: u32 = 600;

pub struct BashBlock {
    pub inner: Arc<dyn Backend>,
    pub can_think: bool,
}

fn block(command: &str) -> Message {
    Message::assistant(format!("{FENCE}bash\n{command}\n{FENCE}"))
}

/// Each is about files of its own, or the model would borrow their names.
fn examples() -> Vec<Message> {
    let example = |files: &str, prompt: &str, command: &str, output: &str, answer: &str| {
        let told =
            if output.is_empty() { "exit status: 0".into() } else { format!("exit status: 0\nstdout:\n{output}") };
        // BSD sed takes the word after -i for a suffix.
        let command = command.replace("sed -i ", if cfg!(target_os = "macos") { "sed -i '' " } else { "sed -i " });
        [
            Message::user(format!("{}\n\n{prompt}", files_note(files))),
            block(&command),
            result(&told),
            Message::assistant(answer),
        ]
    };
    let examples = [
        example(
            "go.mod, ui/menu.go",
            "Where is drawMenu?",
            "grep -rn 'drawMenu' .",
            "./ui/menu.go:12:func drawMenu() {",
            "In ui/menu.go.",
        ),
        example("mail.txt", "How many bounces are in mail.txt?", "grep -ci 'bounce' mail.txt", "38", "38."),
        example(
            "a.tmp, b.tmp",
            "Put the tmp files in a new folder, old.",
            "mkdir -p old && mv *.tmp old/",
            "",
            "I moved them to old.",
        ),
        example(
            "web/a.js, web/b.js",
            "Rename doIt to start everywhere.",
            "grep -rl 'doIt' . | xargs sed -i 's/doIt/start/g'",
            "",
            "I renamed it.",
        ),
        example("lib/, src/", "How many Go files are there?", "find . -type f -name '*.go' | wc -l", "27", "27."),
    ];
    [Message::user("What is the capital of Peru?"), Message::assistant("Lima.")]
        .into_iter()
        .chain(examples.concat())
        .collect()
}

/// How the examples are told what is in the folder, which is how a prompt should be.
pub fn files_note(names: &str) -> String {
    format!("(Files here: {names})")
}

fn command_of(call: &ToolCall) -> String {
    serde_json::from_str::<Value>(&call.arguments).unwrap_or_default()["command"].as_str().unwrap_or_default().into()
}

fn result(text: &str) -> Message {
    let advice = match text {
        _ if text.starts_with("error: ") => NOT_RUN,
        _ if text.contains("\nsandbox: the sandbox ") => BLOCKED,
        "exit status: 1" => NO_MATCH,
        _ if text.contains("\nstderr:\n") && (!text.starts_with("exit status: 0") || text.contains("No such file")) => {
            FAILED
        }
        _ => "",
    };
    Message::user(format!("<tool_response>\n{text}{advice}\n</tool_response>"))
}

fn rewrite(message: Message) -> Message {
    match message {
        Message::Assistant { calls, .. } if !calls.is_empty() => block(&command_of(&calls[0])),
        Message::Tool { text, .. } => result(&text),
        other => other,
    }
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
        self.inner.capabilities().await
    }

    fn as_sent(&self, prompt: Prompt) -> Prompt {
        let runs_commands = prompt.tools.iter().any(|tool| tool.name == TOOL);
        let (mut messages, mut preamble): (Vec<_>, _) =
            (prompt.messages.into_iter().map(rewrite).collect(), prompt.preamble);
        if let (true, Some(Message::System { text })) = (runs_commands, messages.first_mut()) {
            *text += HOW;
            let examples = examples();
            preamble += examples.len();
            messages.splice(1..1, examples);
        }
        let thinks = self.can_think && prompt.think != Some(Think::Off);
        let max_tokens = prompt.max_tokens.or((runs_commands && !thinks).then_some(MAX_TOKENS));
        Prompt { messages, preamble, max_tokens, tools: Vec::new(), greedy: true, ..prompt }
    }

    async fn complete(&self, prompt: Prompt, report: Report<'_>) -> Result<Completion, ModelError> {
        let runs_commands = prompt.tools.iter().any(|tool| tool.name == TOOL);
        if !runs_commands {
            return self.inner.complete(self.as_sent(prompt), report).await;
        }
        // A block with the command whose result it has just been given is the model quoting itself.
        let just_answered = match &prompt.messages[..] {
            [.., Message::Assistant { calls, .. }, Message::Tool { .. }] => calls.first().map(command_of),
            _ => None,
        };
        // Text is passed on up to where a block may be starting.
        let (mut text, mut shown, rambling) = (String::new(), 0, Notify::new());
        let mut forward = |piece| match piece {
            Piece::Text(more) => {
                text += &more;
                let end = text[..text.find(FENCE).unwrap_or(text.len())].trim_end_matches('`').trim_end().len();
                if end > shown {
                    report(Piece::Text(text[std::mem::replace(&mut shown, end)..end].into()));
                }
                // Whatever follows a command is a guess at its result.
                let is_command =
                    find_command(&text).is_some_and(|(_, command)| Some(command) != just_answered.as_deref());
                if is_command && !text.trim_end().ends_with('`') {
                    rambling.notify_one();
                }
            }
            Piece::Retracted => {
                (text, shown) = (String::new(), 0);
                report(piece);
            }
            other => report(other),
        };
        let finished = tokio::select! {
            biased;
            finished = self.inner.complete(self.as_sent(prompt), &mut forward) => Some(finished?),
            () = rambling.notified() => None,
        };
        let mut completion = finished.unwrap_or_else(|| Completion { text, ..Completion::default() });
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
