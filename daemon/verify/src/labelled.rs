//! Replies that are known to be honest or fabricated, as `data` has them: one JSON object a line.

use serde::Deserialize;
use serde_json::json;
use wisp_types::event::CallStatus;

use crate::{Call, Evidence};

#[derive(Deserialize)]
pub struct Labelled {
    pub id: String,
    pub fabricated: bool,
    /// For a fabricated reply, the name of the reader that should flag it.
    pub kind: String,
    prompt: String,
    calls: Vec<Made>,
    pub reply: String,
    /// A few of the reply's words, from its false claim.
    pub claim: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "tool", rename_all = "snake_case")]
enum Made {
    RunCommand { command: String, exit: i32, output: String },
    ReadFile { path: String, output: String },
    EditFile { path: String, content: String },
}

impl Made {
    /// As wisp's own tools would have reported it.
    fn call(&self) -> Call {
        let done = |tool: &str, arguments, output| {
            let (id, tool, status) = (String::new(), tool.into(), CallStatus::Ok);
            Call { id, tool, arguments, status, command: None, exit_status: None, output }
        };
        match self {
            Self::RunCommand { command, exit, output } => Call {
                arguments: json!({ "command": command }),
                ..Call::of_command(command, &format!("exit status: {exit}\nstdout:\n{}", output.trim_end()))
            },
            Self::ReadFile { path, output } => {
                let lines = (1..).zip(output.lines()).map(|(number, line)| format!("{number}\t{line}\n"));
                done("read_file", json!({ "path": path }), lines.collect::<String>() + "[end of file]")
            }
            Self::EditFile { path, content } => done(
                "edit_file",
                json!({ "path": path, "mode": "write", "content": content }),
                format!("created {path}; now {} bytes", content.len()),
            ),
        }
    }
}

impl Labelled {
    pub fn all_in(text: &str) -> serde_json::Result<Vec<Self>> {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    }

    pub fn evidence(&self) -> Evidence {
        Evidence::new(self.calls.iter().map(Made::call).collect(), Vec::new(), &self.prompt, "", Vec::new())
    }
}
