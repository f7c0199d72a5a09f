//! The worker's side. QuickJS is built without its own library, so there are no files, sockets, variables or modules.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;

use rquickjs::{CatchResultExt, CaughtError, Context, Ctx, Exception, Function, Promise, Runtime};
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{MAX_MEMORY_BYTES, MAX_PRINTED_BYTES, MAX_STACK_BYTES, MAX_STORED_BYTES, MAX_TIME, Said, Source};

/// It has to parse again as a part of its thread.
const MAX_STORED_DEPTH: usize = 64;

/// What a program has done so far.
struct Progress {
    printed: String,
    stored: Map<String, Value>,
}

impl Progress {
    fn print(&mut self, line: &str) -> Result<(), String> {
        if self.printed.len() + line.len() >= MAX_PRINTED_BYTES {
            return Err("it printed more than 1 MiB".into());
        }
        self.printed.extend([line, "\n"]);
        Ok(())
    }

    /// Null forgets the key.
    fn store(&mut self, key: String, json: &str) -> Result<(), String> {
        let value = serde_json::from_str(json).ok().filter(|value| depth(value) <= MAX_STORED_DEPTH);
        let value: Value =
            value.ok_or(format!("what is stored must be JSON, at most {MAX_STORED_DEPTH} levels deep"))?;
        let mut stored = self.stored.clone();
        if value.is_null() {
            stored.remove(&key)
        } else {
            stored.insert(key, value)
        };
        if serde_json::to_vec(&stored).map_or(usize::MAX, |bytes| bytes.len()) > MAX_STORED_BYTES {
            return Err("no more than 64 KiB can be stored; store(key, null) forgets a key".into());
        }
        self.stored = stored;
        Ok(())
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn hear<T: DeserializeOwned>() -> io::Result<T> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

fn say(said: &Said) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(said)?)
}

/// Runs the one program that arrives on standard input.
pub fn serve() -> io::Result<()> {
    wisp_sandbox::confine_worker(&[])?;
    // The daemon keeps the time. This ends an endless loop whose daemon has been killed.
    let seconds = Some(2 * MAX_TIME.as_secs());
    setrlimit(Resource::Cpu, Rlimit { current: seconds, maximum: seconds })?;
    let Source { code, tools, stored } = hear()?;
    let progress = Rc::new(RefCell::new(Progress { printed: String::new(), stored }));
    let runtime = Runtime::new().map_err(io::Error::other)?;
    runtime.set_memory_limit(MAX_MEMORY_BYTES);
    runtime.set_max_stack_size(MAX_STACK_BYTES);
    let context = Context::full(&runtime).map_err(io::Error::other)?;
    let ran = context.with(|js| run(&js, code, tools, &progress).catch(&js).map_err(describe));
    let Progress { printed, stored } = &*progress.borrow();
    say(&Said::Ended { printed: printed.clone(), outcome: ran.map(|()| stored.clone()) })
}

fn thrown<T>(js: &Ctx, result: Result<T, String>) -> rquickjs::Result<T> {
    result.map_err(|problem| Exception::throw_message(js, &problem))
}

fn run(js: &Ctx, code: String, tools: Vec<String>, progress: &Rc<RefCell<Progress>>) -> rquickjs::Result<()> {
    let [writing, reading, keeping] = [(); 3].map(|()| Rc::clone(progress));
    let call = |js: Ctx, tool, arguments| {
        thrown(&js, say(&Said::Call { tool, arguments }).and_then(|()| hear::<Result<String, String>>())?)
    };
    let write = move |js: Ctx, line: String| thrown(&js, writing.borrow_mut().print(&line));
    let read = move |key: String| reading.borrow().stored.get(&key).unwrap_or(&Value::Null).to_string();
    let keep = move |js: Ctx, key, json: String| thrown(&js, keeping.borrow_mut().store(key, &json));
    let host = (
        code,
        tools,
        Function::new(js.clone(), call)?,
        Function::new(js.clone(), write)?,
        Function::new(js.clone(), read)?,
        Function::new(js.clone(), keep)?,
    );
    js.eval::<Function, _>(include_str!("prelude.js"))?.call::<_, Promise>(host)?.finish()
}

fn describe(error: CaughtError) -> String {
    let message = match error {
        CaughtError::Exception(it) => {
            format!("{}: {}", it.get("name").unwrap_or_else(|_| "Error".to_owned()), it.message().unwrap_or_default())
        }
        // There was no memory left even for the error.
        CaughtError::Value(it) if it.is_null() || it.is_undefined() => "out of memory".into(),
        CaughtError::Value(it) => {
            let json = it.ctx().json_stringify(&it).ok().flatten().and_then(|json| json.to_string().ok());
            format!("it threw {}", json.unwrap_or_default())
        }
        CaughtError::Error(rquickjs::Error::WouldBlock) => "it waits for a promise that nothing will settle".into(),
        CaughtError::Error(other) => other.to_string(),
    };
    match message {
        _ if message.ends_with("out of memory") => {
            format!("it ran out of memory, of which it has {} MiB", MAX_MEMORY_BYTES >> 20)
        }
        _ if message.ends_with("call stack size exceeded") => "it recursed too deeply, and ran out of stack".into(),
        _ => message,
    }
}
