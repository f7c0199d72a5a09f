//! A simple command: assignments, words, redirections and heredocs.

use super::cursor::{OpenHeredoc, Parsed, Parser};
use super::syntax::{Dialect, Piece, Redirect, Simple, SyntaxError, Word, is_name};

impl Parser<'_> {
    pub fn simple_command(&mut self) -> Parsed {
        let (start, began) = (self.mark(), self.at);
        let mut command = Simple::default();
        loop {
            self.skip_blanks();
            if self.redirect(&mut command)? {
                continue;
            }
            if !self.at_word() {
                break;
            }
            let mut word = self.word()?;
            let is_array = word.text().ends_with('=') && self.sees("(");
            if self.bashism(is_array) {
                self.array(&mut word)?;
            }
            match command.words.is_empty().then(|| self.assignment(&word)).flatten() {
                Some(assignment) => command.assignments.push(assignment),
                None => command.words.push(word),
            }
        }
        if self.sees("(") && command.assignments.is_empty() && command.words.len() == 1 {
            return self.function(command.words.iter().map(Word::text).collect());
        }
        self.require(self.at > began && !self.sees("("))?;
        command.inner = start..self.mark();
        self.script.commands.push(command);
        Ok(())
    }

    /// Redirections of a compound command stand in the list as a command with no words.
    pub fn trailing_redirects(&mut self) -> Parsed {
        let (start, mut command) = (self.mark(), Simple::default());
        self.skip_blanks();
        while self.redirect(&mut command)? {
            self.skip_blanks();
        }
        if !command.redirects.is_empty() {
            command.inner = start..self.mark();
            self.script.commands.push(command);
        }
        Ok(())
    }

    fn assignment(&mut self, word: &Word) -> Option<(String, Word)> {
        let (Piece::Bare(first), rest) = word.0.split_first()? else { return None };
        let name_end = first.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        let (name, after) = first.split_at(name_end);
        if !is_name(name) {
            return None;
        }
        if let Some(value) = after.strip_prefix('=') {
            let value = (!value.is_empty()).then(|| Piece::Bare(value.into())).into_iter().chain(rest.iter().cloned());
            return Some((name.into(), Word(value.collect())));
        }
        let text = word.text();
        let appends_or_indexes = after.starts_with("+=") || after.starts_with('[') && text.contains("]=");
        self.bashism(appends_or_indexes).then(|| (name.into(), Word(vec![Piece::Computed(text)])))
    }

    fn array(&mut self, word: &mut Word) -> Parsed {
        let start = self.at;
        self.eat("(");
        self.skip_lines()?;
        while !self.eat(")") {
            self.word()?;
            self.skip_lines()?;
        }
        word.0.push(Piece::Computed(self.since(start).into()));
        Ok(())
    }

    /// False when no redirection starts here.
    fn redirect(&mut self, command: &mut Simple) -> Parsed<bool> {
        let start = self.at;
        let descriptor = self.take_while(|c| c.is_ascii_digit());
        // To dash, `12>f` is the word `12` and then `>f`.
        let numbered = descriptor.len() < 2 || matches!(self.peek(), Some('<' | '>')) && self.bashism(true);
        if !numbered || self.sees_process_substitution() {
            self.at = start;
            return Ok(false);
        }
        let redirects = &mut command.redirects;
        if self.sees("<") || descriptor == "0" && self.sees(">") {
            let is_another =
                !command.has_tangled_input && redirects.iter().any(|earlier| !matches!(earlier, Redirect::Write(_)));
            command.has_tangled_input |= is_another || !descriptor.is_empty() || self.sees("<&") || self.sees("<>");
        }
        if self.eat_bashism("<<<") {
            let text = self.target()?;
            redirects.push(Redirect::Text(self.script.heredocs.len()));
            self.script.heredocs.push(text);
        } else if self.eat("<<") {
            let strips_tabs = self.eat("-");
            redirects.push(Redirect::Text(self.open_heredoc(strips_tabs)?));
        } else if self.eat(">&") || self.eat("<&") {
            let target = self.target()?;
            let duplicates = target.bare().is_some_and(|text| text.chars().all(|c| c.is_ascii_digit() || c == '-'));
            if !duplicates {
                redirects.push(Redirect::Write(target));
            }
        } else if descriptor.is_empty() && (self.eat_bashism("&>>") || self.eat_bashism("&>"))
            || [">>", ">|", "<>", ">"].iter().any(|operator| self.eat(operator))
        {
            redirects.push(Redirect::Write(self.target()?));
        } else if self.eat("<") {
            redirects.push(Redirect::Read(self.target()?));
        } else {
            self.at = start;
            return Ok(false);
        }
        Ok(true)
    }

    fn target(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        self.word()
    }

    fn open_heredoc(&mut self, strips_tabs: bool) -> Parsed<usize> {
        let word = self.target()?;
        let delimiter = word.text();
        if delimiter.contains(['$', '`', '\n']) {
            self.doubt("a heredoc has a delimiter that shells read differently");
        }
        let slot = self.script.heredocs.len();
        self.script.heredocs.push(Word::default());
        let expands = !word.0.iter().any(|piece| matches!(piece, Piece::Quoted(_)));
        self.open_heredocs.push(OpenHeredoc { slot, delimiter, strips_tabs, expands });
        Ok(slot)
    }

    /// Reads the bodies that start here, just after a newline.
    pub fn heredoc_bodies(&mut self) -> Parsed {
        for heredoc in std::mem::take(&mut self.open_heredocs) {
            let body = self.heredoc_lines(&heredoc);
            let mut word = Word::default();
            if heredoc.expands {
                let start = self.mark();
                // dash lets a substitution run on past the delimiter; bash does not. Neither is worth following.
                match self.deeper(|parser| parser.nested(&body).heredoc_text(&mut word)) {
                    Err(SyntaxError::TooDeep) => return Err(SyntaxError::TooDeep),
                    Err(_) => self.doubt("a heredoc holds an unfinished substitution"),
                    Ok(()) => {}
                }
                self.seal(start);
            } else {
                word.0.push(Piece::Quoted(body));
            }
            if let Some(slot) = self.script.heredocs.get_mut(heredoc.slot) {
                *slot = word;
            }
        }
        Ok(())
    }

    fn heredoc_lines(&mut self, heredoc: &OpenHeredoc) -> String {
        let mut body = String::new();
        let mut continued = String::new();
        for raw in self.rest().split_inclusive('\n') {
            self.at += raw.len();
            let line = raw.strip_suffix('\n').unwrap_or(raw);
            let line = if heredoc.strips_tabs && continued.is_empty() { line.trim_start_matches('\t') } else { line };
            let backslashes = line.len() - line.trim_end_matches('\\').len();
            if heredoc.expands && backslashes % 2 == 1 {
                continued.push_str(line.strip_suffix('\\').unwrap_or(line));
                continue;
            }
            let was_continued = !continued.is_empty();
            let line = std::mem::take(&mut continued) + line;
            if line == heredoc.delimiter {
                if was_continued {
                    self.doubt("a heredoc's delimiter is split over lines");
                }
                return body;
            }
            // Within a substitution, bash also ends a heredoc at `EOF)`.
            let closes_substitution = line.strip_prefix(&heredoc.delimiter).is_some_and(|rest| rest.contains(')'));
            if closes_substitution && self.depth > 0 && self.dialect == Dialect::Bash {
                self.doubt("a heredoc ends where shells disagree");
            }
            body.push_str(&line);
            body.push('\n');
        }
        body + &continued
    }
}
