//! Chat's line editor: history, completion and lines that go on.

use rustyline::completion::{Completer, Pair};
use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::MemHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Cmd, ExternalPrinter, KeyCode, KeyEvent, Modifiers};
use tokio::runtime::Handle;
use wisp_types::Failure;
use wisp_types::view::{Choice, Pick};

use crate::daemon::Daemon;
use crate::error::Result;
use crate::render::CAUTION;
use crate::{pipe, terminal};

pub enum Typed {
    Line(String),
    Interrupt,
    End,
}

struct Helper {
    daemon: Daemon,
    runtime: Handle,
}

impl rustyline::Helper for Helper {}

impl Highlighter for Helper {}

impl Hinter for Helper {
    type Hint = String;
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if context.input().ends_with('\\') { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Completer for Helper {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &rustyline::Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let found = self.runtime.block_on(self.daemon.complete(line, cursor));
        let pair = |Pick { value, label, .. }| Pair {
            display: wisp_types::text::inert_line(&label).into(),
            replacement: if value.ends_with('/') { value } else { value + " " },
        };
        Ok((found.from, found.candidates.into_iter().map(pair).collect()))
    }
}

pub struct Editor {
    inner: rustyline::Editor<Helper, MemHistory>,
    is_interactive: bool,
}

impl Editor {
    pub async fn new(daemon: &Daemon, is_interactive: bool) -> Result<Self> {
        // The prompt goes to the terminal itself, so that standard output has only replies.
        let behavior = if is_interactive { Behavior::PreferTerm } else { Behavior::Stdio };
        let config = Config::builder().behavior(behavior).completion_type(CompletionType::List);
        let config = config.max_history_size(1000).map_err(Failure::runtime)?.build();
        let history = MemHistory::with_config(&config);
        let mut inner = rustyline::Editor::with_history(config, history).map_err(Failure::runtime)?;
        if is_interactive {
            inner.set_helper(Some(Helper { daemon: daemon.clone(), runtime: Handle::current() }));
            inner.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
            // rustyline draws a line as it stands.
            let is_inert = |line: &String| wisp_types::text::inert(line) == **line;
            daemon.history().await.into_iter().filter(is_inert).for_each(|line| _ = inner.add_history_entry(line));
        }
        Ok(Self { inner, is_interactive })
    }

    /// It writes above the line that is being typed.
    pub fn printer(&mut self) -> Option<Box<dyn ExternalPrinter + Send>> {
        self.inner.create_external_printer().ok().map(|printer| Box::new(printer) as _)
    }

    pub fn remember(&mut self, line: String) -> String {
        if self.is_interactive {
            _ = self.inner.add_history_entry(&line);
        }
        line
    }

    /// Off this thread, which has to keep the connection alive meanwhile.
    pub async fn read(mut self, prompt: &'static str, draft: String) -> Result<(Typed, Self)> {
        if !self.is_interactive {
            return Ok((tokio::task::spawn_blocking(piped_line).await.map_err(Failure::runtime)??, self));
        }
        let reading =
            tokio::task::spawn_blocking(move || (self.inner.readline_with_initial(prompt, (&draft, "")), self));
        match reading.await.map_err(Failure::runtime)? {
            (Ok(line), editor) => Ok((Typed::Line(line), editor)),
            (Err(ReadlineError::Interrupted), editor) => Ok((Typed::Interrupt, editor)),
            (Err(ReadlineError::Eof), editor) => Ok((Typed::End, editor)),
            (Err(error), _) => Err(Failure::runtime(format!("the line could not be read: {error}")).into()),
        }
    }
}

/// rustyline would hold a line of any length.
fn piped_line() -> Result<Typed> {
    Ok(match pipe::start_of_line(&mut std::io::stdin().lock(), pipe::MAX_LINE_BYTES)? {
        None => Typed::End,
        Some(bytes) if bytes.len() == pipe::MAX_LINE_BYTES => {
            terminal::say(CAUTION, pipe::TOO_LONG);
            Typed::Line(String::new())
        }
        Some(bytes) => Typed::Line(pipe::text_of(&bytes)),
    })
}

/// The line that makes a choice, from the options' numbers or the value itself.
pub fn chosen(choice: &Choice, typed: &str) -> String {
    let value = |word: &str| {
        let numbered = || choice.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        choice
            .options
            .iter()
            .find(|pick| pick.value == word)
            .or_else(numbered)
            .map_or(word, |pick| &pick.value)
            .to_owned()
    };
    let words = if choice.toggles { typed.split_whitespace().collect() } else { vec![typed.trim()] };
    choice.line_with(&words.into_iter().map(value).collect::<Vec<_>>())
}
