//! Writing to the person. Every text is made inert on its way out, so nothing from a model, a file or a command can
//! drive the terminal.

use std::io::{self, IsTerminal, Read, Write};

use ratatui::style::Style;
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcgetwinsize, tcsetattr};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;
use wisp_types::Failure;
use wisp_types::text::{inert, inert_line};

use crate::error::{EXIT_INTERRUPTED, Error, Result};
use crate::render::{self, Para, STRONG};

const MAX_SECRET_BYTES: usize = 16 << 10;

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Whether standard error can be redrawn.
pub fn is_live() -> bool {
    io::stderr().is_terminal() && !is_dumb()
}

/// Whether there is a person here to ask.
pub fn can_ask() -> bool {
    io::stdin().is_terminal()
}

pub fn has_colour() -> bool {
    is_live() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

pub fn columns() -> usize {
    tcgetwinsize(io::stderr()).ok().map(|size| usize::from(size.ws_col)).filter(|columns| *columns > 0).unwrap_or(80)
}

pub fn rows() -> usize {
    tcgetwinsize(io::stderr()).ok().map(|size| usize::from(size.ws_row)).filter(|rows| *rows > 0).unwrap_or(24)
}

/// Inert text for standard error, in colour if that is wanted there.
pub fn paint(style: Style, text: &str) -> String {
    render::coloured(style, &inert(text), has_colour())
}

/// Text that is already painted. If standard error has gone, there is nobody to tell.
pub fn draw(painted: &str) {
    _ = io::stderr().write_all(painted.as_bytes());
}

/// Rings the bell of the terminal that this was started from, even if its output goes elsewhere.
pub fn ring() {
    _ = std::fs::OpenOptions::new().write(true).open("/dev/tty").and_then(|mut terminal| terminal.write_all(b"\x07"));
}

pub fn say(style: Style, text: &str) {
    draw(&(paint(style, text) + "\n"));
}

/// On standard error, at its width.
pub fn show(paras: &[Para]) {
    render::rows(paras, columns()).iter().for_each(|row| draw(&(render::painted(row) + "\n")));
}

/// A line of standard output.
pub fn print(text: &str) -> Result {
    Ok(writeln!(io::stdout(), "{}", inert(text))?)
}

pub fn print_json(value: &impl Serialize) -> Result {
    let json = serde_json::to_string(value).map_err(io::Error::from)?;
    Ok(writeln!(io::stdout(), "{}", json_for_terminal(&json))?)
}

/// JSON leaves some controls as they are. They can only be within strings, where an escape means the same.
pub fn json_for_terminal(json: &str) -> String {
    let is_inert =
        |c: char| c == '\n' || c.is_ascii_graphic() || inert_line(c.encode_utf8(&mut [0; 4])).chars().eq([c]);
    json.chars().fold(String::with_capacity(json.len()), |mut text, c| {
        if is_inert(c) {
            text.push(c)
        } else {
            text += &format!("\\u{:04x}", u32::from(c))
        }
        text
    })
}

/// A listing: one JSON array, a table for a person, or tab-separated rows for a pipe.
pub fn list<T: Serialize, const N: usize>(
    items: &[T],
    json: bool,
    empty: &str,
    headings: [&str; N],
    row: impl Fn(&T) -> [String; N],
) -> Result {
    if json {
        return print_json(&items);
    }
    let rows: Vec<_> = items.iter().map(|item| row(item).map(|cell| inert_line(&cell).into_owned())).collect();
    if !io::stdout().is_terminal() {
        return rows.iter().try_for_each(|row| print(&row.join("\t")));
    }
    if rows.is_empty() {
        return print(empty);
    }
    let table: Vec<_> = [headings.map(str::to_uppercase)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| table.iter().map(|row| row[column].width()).max().unwrap_or(0));
    table.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
        print(cells.collect::<Vec<_>>().join("  ").trim_end())
    })
}

/// Keys pressed before a question was on the screen are no answer to it.
pub fn discard_typeahead() {
    _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// The person's answer, trimmed and in lower case.
pub fn ask(question: &str) -> Result<String> {
    Ok(read_line(question)?.to_lowercase())
}

/// What the person types, trimmed.
pub fn read_line(question: &str) -> Result<String> {
    discard_typeahead();
    draw(&paint(STRONG, question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().into())
}

/// A line that is not echoed as it is typed.
pub fn read_secret(question: &str) -> Result<String> {
    let Ok(usual) = tcgetattr(io::stdin()) else {
        let piped = io::read_to_string(io::stdin().take(MAX_SECRET_BYTES as u64))?;
        let too_long = || Failure::usage("that is too long to be a key").into();
        return if piped.len() < MAX_SECRET_BYTES { Ok(piped.trim().into()) } else { Err(too_long()) };
    };
    let mut silent = usual.clone();
    // Ctrl-C ends the line instead of the process, which would leave the terminal silent.
    silent.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
    silent.special_codes[SpecialCodeIndex::VEOL] = usual.special_codes[SpecialCodeIndex::VINTR];
    tcsetattr(io::stdin(), OptionalActions::Flush, &silent).map_err(io::Error::from)?;
    draw(&paint(STRONG, question));
    let mut line = [0; MAX_SECRET_BYTES];
    let length = rustix::io::read(io::stdin(), &mut line);
    _ = tcsetattr(io::stdin(), OptionalActions::Now, &usual);
    draw("\n");
    let line = line[..length.map_err(io::Error::from)?].strip_suffix(b"\n").ok_or(Error::Exit(EXIT_INTERRUPTED))?;
    Ok(String::from_utf8_lossy(line).trim().into())
}

pub fn confirm(question: &str) -> Result<bool> {
    Ok(matches!(ask(&format!("{question} [y/N] "))?.as_str(), "y" | "yes"))
}
