//! A model server that says what it is told to, as Chat Completions or as Ollama.

use std::collections::{HashMap, VecDeque};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, mpsc};

use serde_json::{Value, json};

use crate::http;

pub enum Step {
    Say(String),
    Call(String, Value),
    /// These deltas, this reason for finishing, and this many tokens of prompt.
    Deltas(Vec<Value>, &'static str, u64),
    /// The stream's very text.
    Raw(String),
    /// Says this, and then nothing more until the client hangs up.
    Stall(String),
    /// Says nothing at all. It sends once when it is asked, and again when the client hangs up.
    Silent(mpsc::Sender<()>),
    Repeat(String),
    Fail(u16, Value),
}

pub fn say(text: &str) -> Step {
    Step::Say(text.into())
}

pub fn call(tool: &str, arguments: Value) -> Step {
    Step::Call(tool.into(), arguments)
}

pub fn run(command: &str) -> Step {
    call("run_command", json!({ "command": command }))
}

/// A reply in these pieces.
pub fn pieces(texts: &[&str]) -> Step {
    Step::Deltas(texts.iter().map(|text| json!({ "content": text })).collect(), "stop", 0)
}

fn chunk(is_ollama: bool, delta: &Value) -> String {
    if is_ollama {
        format!("{}\n", json!({ "message": delta, "done": false }))
    } else {
        format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }))
    }
}

fn perform(step: Step, is_ollama: bool, stream: &mut TcpStream) -> std::io::Result<()> {
    let head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n";
    let text = |text: &str| json!({ "content": text });
    match step {
        Step::Say(said) => perform(pieces(&[&said]), is_ollama, stream),
        Step::Call(tool, arguments) => {
            let arguments = if is_ollama || arguments.is_string() { arguments } else { arguments.to_string().into() };
            let call = json!({ "index": 0, "id": "call", "function": { "name": tool, "arguments": arguments } });
            perform(Step::Deltas(vec![json!({ "tool_calls": [call] })], "tool_calls", 0), is_ollama, stream)
        }
        Step::Deltas(deltas, reason, tokens) => {
            let end = match is_ollama {
                true => json!({ "done": true, "done_reason": reason, "prompt_eval_count": tokens }).to_string(),
                false => format!(
                    "data: {}\n\ndata: [DONE]\n",
                    json!({ "choices": [{ "delta": {}, "finish_reason": reason }], "usage": { "prompt_tokens": tokens } })
                ),
            };
            writeln!(stream, "{head}{}{end}", deltas.iter().map(|delta| chunk(is_ollama, delta)).collect::<String>())
        }
        Step::Raw(raw) => write!(stream, "{head}{raw}"),
        Step::Stall(said) => {
            write!(stream, "{head}{}", chunk(is_ollama, &text(&said))).and_then(|()| stream.read(&mut [0]).map(drop))
        }
        Step::Silent(progress) => {
            _ = progress.send(());
            stream.read(&mut [0]).map(|_| _ = progress.send(()))
        }
        Step::Repeat(said) => {
            write!(stream, "{head}")?;
            loop {
                stream.write_all(chunk(is_ollama, &text(&said)).as_bytes())?;
            }
        }
        Step::Fail(status, error) => {
            http::respond(stream, status, error.to_string().len(), error.to_string().as_bytes());
            Ok(())
        }
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Value>,
    pages: HashMap<String, Value>,
    improviser: Option<fn(&Value) -> Step>,
}

pub struct Model {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Model {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let port = http::serve(move |request, stream| {
            let mut state = shared.lock().unwrap();
            let step = if request.path.contains("/chat") {
                let mut body: Value = serde_json::from_slice(&request.body).unwrap();
                body["authorization"] = request.header("authorization").into();
                let step = state.script.pop_front().or_else(|| state.improviser.map(|improvise| improvise(&body)));
                state.requests.push(body);
                step.unwrap_or_else(|| say("Done."))
            } else {
                state.pages.get(&request.path).map_or(Step::Fail(404, json!({})), |page| Step::Fail(200, page.clone()))
            };
            drop(state);
            _ = perform(step, request.path == "/api/chat", stream);
        });
        Self { port, state }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// What it answers at a path other than the one for chat.
    pub fn page(&self, path: &str, page: Value) {
        self.state.lock().unwrap().pages.insert(path.into(), page);
    }

    /// Once these are used up it says `Done.`
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script.extend(steps);
    }

    /// What it says to a request once the script is used up.
    pub fn improvise(&self, improviser: fn(&Value) -> Step) {
        self.state.lock().unwrap().improviser = Some(improviser);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn forget_requests(&self) {
        self.state.lock().unwrap().requests.clear();
    }

    /// The texts of one role's messages in the last request.
    pub fn heard(&self, role: &str) -> Vec<String> {
        let last = self.requests().pop().unwrap();
        let messages = last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().into()).collect()
    }
}
