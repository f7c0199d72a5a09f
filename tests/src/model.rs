//! A Chat Completions server that says what it is told to.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http;

pub enum Step {
    Say(String),
    Call(String, Value),
    /// Says this, and then nothing more until the client hangs up.
    Stall(String),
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

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Value>,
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
            let mut body: Value = serde_json::from_slice(&request.body).unwrap();
            body["authorization"] = request.header("authorization").into();
            let step = {
                let mut state = shared.lock().unwrap();
                state.requests.push(body);
                state.script.pop_front().unwrap_or_else(|| say("Done."))
            };
            let chunk = |delta: Value, finish: Option<&str>| {
                format!("data: {}\n\n", json!({ "choices": [{ "delta": delta, "finish_reason": finish }] }))
            };
            let events = match &step {
                Step::Fail(status, error) => {
                    return http::respond(stream, *status, error.to_string().len(), error.to_string().as_bytes());
                }
                Step::Stall(text) => chunk(json!({ "content": text }), None),
                Step::Say(text) => chunk(json!({ "content": text }), Some("stop")) + "data: [DONE]\n\n",
                Step::Call(tool, arguments) => {
                    let function = json!({ "name": tool, "arguments": arguments.as_str().map_or_else(|| arguments.to_string(), String::from) });
                    chunk(
                        json!({ "tool_calls": [{ "index": 0, "id": "call", "function": function }] }),
                        Some("tool_calls"),
                    ) + "data: [DONE]\n\n"
                }
            };
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n{events}"
            );
            if matches!(step, Step::Stall(_)) {
                _ = stream.read(&mut [0]);
            }
        });
        Self { port, state }
    }

    /// Once these are used up it says `Done.`
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script.extend(steps);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The texts of one role's messages in the last request.
    pub fn heard(&self, role: &str) -> Vec<String> {
        let last = self.requests().pop().unwrap();
        let messages = last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().into()).collect()
    }
}
