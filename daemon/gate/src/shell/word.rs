//! One word: its quotes, escapes, expansions and substitutions.

use super::cursor::{Parsed, Parser, ends_word};
use super::syntax::{Dialect, Piece, SyntaxError, Word};

impl Parser<'_> {
    pub fn sees_process_substitution(&self) -> bool {
        self.dialect == Dialect::Bash && (self.sees("<(") || self.sees(">("))
    }

    pub fn at_word(&self) -> bool {
        self.peek().is_some_and(|c| !ends_word(c)) || self.sees_process_substitution()
    }

    pub fn word(&mut self) -> Parsed<Word> {
        self.require(self.at_word())?;
        let mut word = Word::default();
        while self.at_word() {
            let start = self.at;
            match self.next() {
                Some('<' | '>') => {
                    self.bashism(true);
                    self.eat("(");
                    self.substitution(start, &mut word)?;
                }
                Some(c) => self.unquoted(c, &mut word)?,
                None => break,
            }
        }
        Ok(word)
    }

    /// Continues a word with `c`, which was just read outside any quotes.
    fn unquoted(&mut self, c: char, word: &mut Word) -> Parsed {
        match c {
            '\\' => word.push_char(self.next_raw().unwrap_or('\\'), true),
            '\'' => {
                let (text, _) = self.rest().split_once('\'').ok_or(SyntaxError::Unclosed("single quote"))?;
                self.at += text.len() + 1;
                word.0.push(Piece::Quoted(text.into()));
            }
            '"' => self.double_quoted(word)?,
            '`' => self.backquoted(word, false)?,
            '$' if self.eat_bashism("'") => self.ansi_c_quoted(word)?,
            '$' if self.eat_bashism("\"") => self.double_quoted(word)?,
            '$' => self.dollar(word, false)?,
            _ => {
                self.bashism(c == '{' && !self.sees("}"));
                word.push_char(c, false);
            }
        }
        Ok(())
    }

    /// Continues with `c`, which was just read within double quotes or a heredoc.
    fn quoted(&mut self, c: char, word: &mut Word, escapable: &str) -> Parsed {
        match c {
            '\\' if self.rest().starts_with(|next| escapable.contains(next)) => {
                word.push_char(self.next_raw().unwrap_or('\\'), true);
            }
            '`' => self.backquoted(word, true)?,
            '$' => self.dollar(word, true)?,
            _ => word.push_char(c, true),
        }
        Ok(())
    }

    fn double_quoted(&mut self, word: &mut Word) -> Parsed {
        word.0.push(Piece::Quoted(String::new()));
        loop {
            match self.next().ok_or(SyntaxError::Unclosed("double quote"))? {
                '"' => return Ok(()),
                c => self.quoted(c, word, "$`\\\"")?,
            }
        }
    }

    pub fn heredoc_text(&mut self, word: &mut Word) -> Parsed {
        while let Some(c) = self.next() {
            self.quoted(c, word, "$`\\")?;
        }
        Ok(())
    }

    /// `$'…'`, after its opening quote.
    fn ansi_c_quoted(&mut self, word: &mut Word) -> Parsed {
        let unclosed = || SyntaxError::Unclosed("single quote");
        let mut text = String::new();
        loop {
            match self.next_raw().ok_or_else(unclosed)? {
                '\'' => break,
                '\\' if self.rest().starts_with(|c: char| c.is_digit(8)) => text.push(self.code_point(8, 3)),
                '\\' if !self.rest().starts_with(|c| "abcefnrtuvxEU\\'\"?".contains(c)) => text.push('\\'),
                '\\' => text.push(match self.next_raw().ok_or_else(unclosed)? {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    'c' => self.next_raw().and_then(|c| char::from_u32(u32::from(c) & 0x1f)).ok_or_else(unclosed)?,
                    'e' | 'E' => '\x1b',
                    'x' => self.code_point(16, 2),
                    'u' => self.code_point(16, 4),
                    'U' => self.code_point(16, 8),
                    c @ ('\\' | '\'' | '"' | '?') => c,
                    _ => char::REPLACEMENT_CHARACTER,
                }),
                c => text.push(c),
            }
        }
        // bash ends the string at a NUL.
        text.truncate(text.find('\0').unwrap_or(text.len()));
        word.0.push(Piece::Quoted(text));
        Ok(())
    }

    fn code_point(&mut self, radix: u32, most: usize) -> char {
        let start = self.at;
        self.at += self.rest().chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let value = u32::from_str_radix(self.since(start), radix).ok();
        value.map(|value| if radix == 8 { value & 0xff } else { value }).and_then(char::from_u32).unwrap_or('\u{fffd}')
    }

    fn backquoted(&mut self, word: &mut Word, quoted: bool) -> Parsed {
        let start = self.at - 1;
        let mut inner = String::new();
        loop {
            match self.next().ok_or(SyntaxError::Unclosed("backquote"))? {
                '`' => break,
                '\\' => match self.next_raw().ok_or(SyntaxError::Unclosed("backquote"))? {
                    c @ ('$' | '`' | '\\') => inner.push(c),
                    '"' if quoted => inner.push('"'),
                    c => inner.extend(['\\', c]),
                },
                c => inner.push(c),
            }
        }
        let first = self.mark();
        // bash finds an error here only when it gets there, and carries on with the rest of the line.
        match self.deeper(|parser| parser.nested(&inner).whole_text()) {
            Err(SyntaxError::TooDeep) => return Err(SyntaxError::TooDeep),
            Err(_) if self.dialect == Dialect::Bash => self.doubt("what is between backquotes is malformed"),
            _ => {}
        }
        self.seal(first);
        word.0.push(Piece::Substitution(self.since(start).into()));
        Ok(())
    }

    /// What follows a `$`.
    fn dollar(&mut self, word: &mut Word, quoted: bool) -> Parsed {
        let start = self.at - 1;
        let variable = |name: String| Piece::Variable { written: format!("${name}"), name, fallback: None, quoted };
        if self.sees("((") && (self.sees_arithmetic("((") || !self.bashism(true)) {
            self.eat("((");
            self.deeper(|parser| parser.arithmetic("))"))?;
            word.0.push(Piece::Computed(self.since(start).into()));
        } else if self.eat_bashism("[") {
            self.deeper(|parser| parser.arithmetic("]"))?;
            word.0.push(Piece::Computed(self.since(start).into()));
        } else if self.eat("(") {
            self.substitution(start, word)?;
        } else if self.eat("{") {
            word.0.push(self.deeper(|parser| parser.braced(start, quoted))?);
        } else if self.peek().is_some_and(|c| c.is_ascii_alphabetic() || c == '_') {
            word.0.push(variable(self.take_while(|c| c.is_ascii_alphanumeric() || c == '_')));
        } else if self.peek().is_some_and(|c| c.is_ascii_digit() || "@*#?$!-".contains(c)) {
            word.0.push(variable(self.next().into_iter().collect()));
        } else {
            word.push_char('$', true);
        }
        Ok(())
    }

    fn substitution(&mut self, start: usize, word: &mut Word) -> Parsed {
        // A newline within a substitution does not start the body of a heredoc opened before it.
        let outer = std::mem::take(&mut self.open_heredocs);
        self.deeper(Self::parenthesised)?;
        if !std::mem::replace(&mut self.open_heredocs, outer).is_empty() {
            self.doubt("a heredoc is left open in a substitution");
        }
        word.0.push(Piece::Substitution(self.since(start).into()));
        Ok(())
    }

    /// `${…}`, after its brace.
    fn braced(&mut self, start: usize, quoted: bool) -> Parsed<Piece> {
        let name = self.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
        if name.is_empty() && matches!(self.peek(), Some(' ' | '\t' | '\n' | '|' | '(')) {
            self.doubt("it has an expansion that some shells run as a command");
        }
        let operator = self.take_while(|c| c == ':') + if self.eat("-") { "-" } else { "" };
        let assigns = self.eat("=");
        let is_pattern = !name.is_empty() && matches!(self.peek(), Some('#' | '%'));
        let mut inside = Word::default();
        loop {
            match self.next().ok_or(SyntaxError::Unclosed("`${`"))? {
                '}' => break,
                // Within double quotes a single quote quotes in a pattern, and otherwise shells disagree.
                '\'' if quoted && !is_pattern => {
                    if self.rest().split('\'').next().is_some_and(|text| text.contains(['}', '"'])) {
                        self.doubt("it has quotes within `${…}` that shells read differently");
                    }
                    self.plain_until_quote(&mut inside)?;
                }
                '<' | '>' if !quoted && self.eat_bashism("(") => self.substitution(self.at, &mut inside)?,
                '$' if quoted => self.dollar(&mut inside, true)?,
                c => self.unquoted(c, &mut inside)?,
            }
        }
        let written = self.since(start).to_owned();
        if written.ends_with("@P}") {
            self.doubt("it expands a variable as a prompt, which can run commands");
        }
        // A subscript or an offset is arithmetic, where even single quotes do not stop a substitution.
        if !is_pattern && operator != "-" && operator != ":-" && hides_substitution(&inside) {
            self.doubt("it has a quoted substitution within `${…}`");
        }
        if assigns {
            self.script.bindings.push((name.clone(), vec![inside.clone()]));
        }
        let has_fallback = assigns || operator.ends_with('-');
        Ok(match has_fallback {
            _ if name.is_empty() => Piece::Computed(written),
            true => Piece::Variable { name, fallback: Some(inside), written, quoted },
            false if inside.0.is_empty() => Piece::Variable { name, fallback: None, written, quoted },
            false => Piece::Computed(written),
        })
    }

    /// Reads on to the next single quote or brace as if within double quotes.
    fn plain_until_quote(&mut self, word: &mut Word) -> Parsed {
        while let Some(c) = self.peek().filter(|c| !matches!(c, '}' | '"')) {
            self.next();
            if c == '\'' {
                break;
            }
            self.quoted(c, word, "$`\\\"}")?;
        }
        Ok(())
    }

    /// Whether `opening` comes next and is closed by `))`. If not, bash reads it as two parentheses.
    pub fn sees_arithmetic(&self, opening: &str) -> bool {
        if !self.sees(opening) {
            return false;
        }
        let mut open = 0_usize;
        let mut rest = self.rest().chars().skip_while(|c| *c != '(').skip(1);
        while let Some(c) = rest.next() {
            match c {
                '(' => open += 1,
                ')' if open <= 1 => return rest.next() == Some(')'),
                ')' => open -= 1,
                _ => {}
            }
        }
        true
    }

    /// Arithmetic up to and with `close`. Only its substitutions matter.
    pub fn arithmetic(&mut self, close: &str) -> Parsed {
        let (mut open, mut inside, mut is_odd) = (0_usize, Word::default(), false);
        while open > 0 || !self.eat(close) {
            match self.next().ok_or(SyntaxError::Unclosed("parenthesis"))? {
                '(' | '[' => open += 1,
                ')' | ']' => open = open.saturating_sub(1),
                '\'' | '\\' | '#' => is_odd |= !self.since(0).ends_with("10#"),
                '"' => self.double_quoted(&mut inside)?,
                c => self.quoted(c, &mut inside, "")?,
            }
        }
        if is_odd {
            self.doubt("it has quotes or a comment in arithmetic, which shells read differently");
        }
        Ok(())
    }
}

fn hides_substitution(word: &Word) -> bool {
    word.0.iter().any(|piece| matches!(piece, Piece::Quoted(text) if text.contains("$(") || text.contains('`')))
}
