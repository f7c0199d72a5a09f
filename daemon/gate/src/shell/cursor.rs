//! The parser's place in the text, and the smallest steps that it takes.

use super::MAX_DEPTH;
use super::syntax::{Dialect, Script, SyntaxError};

pub type Parsed<T = ()> = Result<T, SyntaxError>;

/// A heredoc whose body starts after the next newline.
pub struct OpenHeredoc {
    pub slot: usize,
    pub delimiter: String,
    pub strips_tabs: bool,
    pub expands: bool,
}

pub struct Parser<'a> {
    pub text: &'a str,
    pub at: usize,
    pub dialect: Dialect,
    pub depth: usize,
    pub open_heredocs: Vec<OpenHeredoc>,
    pub script: &'a mut Script,
}

pub fn ends_word(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl<'a> Parser<'a> {
    /// A parser for text that this one found, such as what is between backquotes.
    pub fn nested<'b>(&'b mut self, text: &'b str) -> Parser<'b> {
        Parser { text, at: 0, dialect: self.dialect, depth: self.depth, open_heredocs: Vec::new(), script: self.script }
    }

    /// Runs one level of recursion, of which there are never more than [`MAX_DEPTH`].
    pub fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(SyntaxError::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// The characters ahead and where each ends, without line continuations, which can split any token.
    fn ahead(&self) -> impl Iterator<Item = (char, usize)> + use<'a> {
        let (text, mut at) = (self.text, self.at);
        std::iter::from_fn(move || {
            while text.get(at..)?.starts_with("\\\n") {
                at += 2;
            }
            let c = text.get(at..)?.chars().next()?;
            at += c.len_utf8();
            Some((c, at))
        })
    }

    pub fn peek(&self) -> Option<char> {
        self.ahead().next().map(|(c, _)| c)
    }

    pub fn next(&mut self) -> Option<char> {
        let (c, end) = self.ahead().next()?;
        self.at = end;
        Some(c)
    }

    /// The next character, even if it starts a line continuation.
    pub fn next_raw(&mut self) -> Option<char> {
        let c = self.rest().chars().next()?;
        self.at += c.len_utf8();
        Some(c)
    }

    /// Where `token` ends, if it comes next, and the character after it.
    fn find(&self, token: &str) -> Option<(usize, Option<char>)> {
        let (mut ahead, mut end) = (self.ahead(), self.at);
        for wanted in token.chars() {
            end = ahead.next().filter(|(c, _)| *c == wanted)?.1;
        }
        Some((end, ahead.next().map(|(c, _)| c)))
    }

    pub fn sees(&self, token: &str) -> bool {
        self.find(token).is_some()
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.find(token).map(|(end, _)| self.at = end).is_some()
    }

    pub fn sees_keyword(&self, keyword: &str) -> bool {
        self.find(keyword).is_some_and(|(_, after)| after.is_none_or(ends_word))
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.sees_keyword(keyword) && self.eat(keyword)
    }

    /// True when syntax that only bash has is `present` and this is bash, which it notes.
    pub fn bashism(&mut self, present: bool) -> bool {
        let applies = present && self.dialect == Dialect::Bash;
        self.script.has_bashism |= applies;
        applies
    }

    pub fn eat_bashism(&mut self, token: &str) -> bool {
        self.bashism(self.sees(token)) && self.eat(token)
    }

    pub fn eat_bash_keyword(&mut self, keyword: &str) -> bool {
        self.bashism(self.sees_keyword(keyword)) && self.eat(keyword)
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let mut taken = String::new();
        while self.peek().is_some_and(&wanted) {
            taken.extend(self.next());
        }
        taken
    }

    /// Skips blanks and a comment, but not the newline after it.
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(' ' | '\t')) {
            self.next();
        }
        if self.eat("#") {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    pub fn unexpected(&self) -> SyntaxError {
        let token: String = self.ahead().map(|(c, _)| c).take_while(|c| !c.is_whitespace()).take(12).collect();
        match self.peek() {
            None => SyntaxError::EndsEarly,
            Some('\n') => SyntaxError::Unexpected("newline".into()),
            Some(_) => SyntaxError::Unexpected(token),
        }
    }

    pub fn require(&self, found: bool) -> Parsed {
        if found { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn doubt(&mut self, why: &'static str) {
        self.script.doubt.get_or_insert(why);
    }
}
