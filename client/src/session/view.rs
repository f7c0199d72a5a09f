//! Showing a session's updates. Only the reply, or an executed command's own output, goes to standard output.

use std::io::{self, IsTerminal, Write};

use wisp_types::event::{Details, Route};
use wisp_types::text::inert;
use wisp_types::view::{Choice, PageKind, Standing, Vcs};
use wisp_types::{Stream, Update};

use super::Decoder;
use super::keyboard::Typeahead;
use crate::error::Result;
use crate::render::live::Live;
use crate::render::markdown::Markdown;
use crate::render::narration::{self, Narrator};
use crate::render::{self, ACCENT, CAUTION, MUTED, PLAIN, Para, STRONG, painted, span, status};
use crate::terminal;

pub struct View {
    /// The reply is printed as it comes.
    streams: bool,
    /// The reply and `ran:` are printed at all.
    shows_reply: bool,
    /// `wisp exec`: output is passed on byte for byte.
    is_raw: bool,
    /// Standard output's last line is unfinished.
    is_mid_line: bool,
    /// Only a chat at a terminal has these.
    markdown: Option<Markdown>,
    standing: Option<Standing>,
    vcs: Option<Vcs>,
    choice: Option<Choice>,
    status_shown: String,
    /// What is typed during a turn is kept for the next prompt.
    pub takes_typing: bool,
    pub typeahead: Typeahead,
    /// A typed command's last line is unfinished.
    is_mid_output: bool,
    narrator: Narrator,
    live: Live,
    doing: Option<String>,
    thought: String,
    decoder: Decoder,
}

impl View {
    pub fn conversation(streams: bool) -> Self {
        Self {
            streams,
            shows_reply: true,
            is_raw: false,
            is_mid_line: false,
            markdown: None,
            standing: None,
            vcs: None,
            choice: None,
            status_shown: String::new(),
            takes_typing: false,
            typeahead: Typeahead::default(),
            is_mid_output: false,
            narrator: Narrator::new(io::stderr().is_terminal(), !terminal::can_ask()),
            live: Live::default(),
            doing: None,
            thought: String::new(),
            decoder: Decoder::default(),
        }
    }

    pub fn chat(is_plain: bool) -> Self {
        let is_rich = !is_plain && terminal::can_ask() && terminal::is_live() && io::stdout().is_terminal();
        let mut view = Self { markdown: is_rich.then(Markdown::default), ..Self::conversation(true) };
        (view.narrator.whole_hint, view.takes_typing) = (" (/last)", terminal::can_ask());
        view
    }

    /// For `--json`, whose caller prints the report.
    pub fn silent() -> Self {
        Self { shows_reply: false, ..Self::conversation(false) }
    }

    pub fn raw() -> Self {
        Self { is_raw: true, ..Self::silent() }
    }

    pub fn is_rich(&self) -> bool {
        self.markdown.is_some()
    }

    /// Writes what is settled, and below it what is not.
    fn draw(&mut self, settled: &[Para]) {
        let width = if io::stderr().is_terminal() { terminal::columns() } else { usize::MAX };
        let settled = render::rows(settled, width);
        if !terminal::is_live() {
            return settled.iter().for_each(|row| terminal::draw(&(painted(row) + "\n")));
        }
        let mut live = render::rows(&self.markdown.iter().flat_map(|it| it.pending(width)).collect::<Vec<_>>(), width);
        let doing = self.doing.iter().filter(|_| !self.is_mid_line);
        live.extend(doing.map(|doing| Para::new([span(MUTED, format!("{doing}…"))]).clipped(width)));
        live.drain(..live.len().saturating_sub(terminal::rows().saturating_sub(1)));
        terminal::draw(&self.live.frame(&settled, &live, None));
    }

    /// Makes way for a line of wisp's own.
    pub fn clear(&mut self) {
        self.doing = None;
        if std::mem::take(&mut self.is_mid_output) {
            terminal::draw("\n");
        }
        let rest = self.markdown.as_mut().map(|markdown| markdown.finish(terminal::columns()));
        self.draw(&rest.unwrap_or_default());
        if std::mem::take(&mut self.is_mid_line) {
            _ = writeln!(io::stdout());
        }
    }

    fn say(&mut self, paras: impl IntoIterator<Item = Para>) {
        self.clear();
        self.draw(&paras.into_iter().collect::<Vec<_>>());
    }

    fn turn_to(&mut self, doing: String) {
        self.doing = Some(doing);
        self.draw(&[]);
    }

    /// The end of the thinking so far, on one line that the reply replaces.
    fn think(&mut self, more: &str) {
        self.thought += &more.replace(char::is_whitespace, " ");
        let surplus = self.thought.chars().count().saturating_sub(terminal::columns().saturating_sub(14));
        self.thought = self.thought.chars().skip(surplus).collect();
        self.turn_to(format!("thinking: {}", self.thought));
    }

    fn write(&mut self, text: &str) -> Result {
        if text.is_empty() {
            return Ok(());
        }
        self.doing = None;
        let settled = self.markdown.as_mut().map(|markdown| markdown.push(text, terminal::columns()));
        self.draw(settled.as_deref().unwrap_or_default());
        if settled.is_some() {
            return Ok(());
        }
        self.is_mid_line = !text.ends_with('\n');
        let mut stdout = io::stdout();
        let text = if stdout.is_terminal() { inert(&text.replace("\r\n", "\n")).into_owned() } else { text.into() };
        Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
    }

    pub fn show(&mut self, update: &Update) -> Result {
        match update {
            Update::Delta(text) if self.streams => self.write(text)?,
            Update::Thinking(more) => self.think(more),
            Update::Activity(doing) => self.turn_to(doing.clone()),
            Update::Note(note) => self.say(Para::lines(CAUTION, note)),
            Update::Output(stream, bytes) => self.output(*stream, bytes)?,
            Update::Event(event) => self.event(&event.details),
            Update::Page(page) if page.kind == PageKind::Diff => self.say(render::code::diff(&page.text)),
            Update::Page(page) => self.say(Para::lines(PLAIN, &page.text)),
            Update::Choice(choice) => self.choice = Some((**choice).clone()),
            Update::Vcs(vcs) => self.vcs = Some(vcs.clone()),
            Update::Standing(standing) => {
                (self.narrator.shown_lines, self.standing) = (standing.shown_output_lines, Some((**standing).clone()));
            }
            Update::Replied(report) if self.shows_reply => {
                self.write(if self.streams { "" } else { &report.text })?;
                self.say(narration::checks(report));
            }
            ending if ending.ends_input() => self.clear(),
            _ => {}
        }
        Ok(())
    }

    /// Shows the choice that the next line makes, if there is one, and otherwise the status if that has changed.
    pub fn before_prompt(&mut self) -> Option<Choice> {
        if let Some(choice) = self.choice.take() {
            let option = |(number, pick): (usize, &wisp_types::view::Pick)| {
                let mark = if choice.current.contains(&pick.value) { " ✓" } else { "" };
                let texts = [span(PLAIN, format!("{}{mark}  ", pick.label)), span(MUTED, &pick.detail)];
                Para::new(texts).marked(ACCENT, &format!("{number:>3} "))
            };
            let how = if choice.toggles { "the numbers of all that you want" } else { "a number, or the value" };
            let how = Para::new([span(MUTED, format!("{how}; Enter alone changes nothing"))]);
            self.say(Para::lines(STRONG, &choice.title).chain((1..).zip(&choice.options).map(option)).chain([how]));
            return Some(choice);
        }
        // The repository's changes would be a turn behind, since git is still looking.
        let branch = self.vcs.as_ref().map(|vcs| Vcs { branch: vcs.branch.clone(), ..Vcs::default() });
        let line = painted(&status::line(self.standing.as_ref()?, branch.as_ref(), terminal::columns()));
        if std::mem::replace(&mut self.status_shown, line.clone()) != line {
            terminal::draw(&format!("\n{line}\n"));
        }
        None
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> Result {
        if self.doing.is_some() {
            self.clear();
        }
        match stream {
            Stream::Stdout if self.is_raw => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())?,
            Stream::Stderr if self.is_raw => io::stderr().write_all(bytes)?,
            _ => {
                self.is_mid_output = !bytes.ends_with(b"\n");
                // A progress line may redraw itself, and do nothing else.
                for (index, piece) in self.decoder.decode(bytes).replace("\r\n", "\n").split('\r').enumerate() {
                    terminal::draw(&format!("{}{}", if index > 0 { "\r" } else { "" }, inert(piece)));
                }
            }
        }
        Ok(())
    }

    fn event(&mut self, details: &Details) {
        let told = self.narrator.tell(details);
        if !told.is_empty() || matches!(details, Details::ToolCalled(_)) {
            self.say(told);
        }
        match details {
            Details::ToolCalled(call) => self.turn_to(format!("running {}", call.tool)),
            Details::ModelReasoning(_) => self.thought.clear(),
            Details::Notified(notified) if notified.route == Some(Route::Bell) => terminal::ring(),
            _ => {}
        }
    }
}
