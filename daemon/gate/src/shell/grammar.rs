//! The shell's grammar above the word: lists, pipelines, compound commands and functions.

use super::cursor::{Parsed, Parser, ends_word};
use super::syntax::{Dialect, Piece, Script, Simple, SyntaxError, Word};

/// Words that end a list when a command would start with them.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

/// Reads as much of the text as it can. After an error the script has the commands before it.
pub fn parse(text: &str, dialect: Dialect) -> (Script, Option<SyntaxError>) {
    let mut script = Script::default();
    let mut parser = Parser { text, at: 0, dialect, depth: 0, open_heredocs: Vec::new(), script: &mut script };
    let error = parser.whole_text().err();
    if error.is_none() {
        script.complete = script.commands.len();
    }
    (script, error)
}

impl Parser<'_> {
    pub fn whole_text(&mut self) -> Parsed {
        self.list()?;
        self.require(self.peek().is_none())
    }

    pub fn mark(&self) -> usize {
        self.script.commands.len()
    }

    /// Notes that what comes next cannot count on the commands since `start`.
    pub fn seal(&mut self, start: usize) {
        let end = self.mark();
        for command in self.script.commands.iter_mut().skip(start) {
            command.holds_until.get_or_insert(end);
        }
    }

    pub fn skip_lines(&mut self) -> Parsed {
        self.skip_blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }

    fn at_list_end(&self) -> bool {
        matches!(self.peek(), None | Some(')' | ';')) || CLOSERS.iter().any(|closer| self.sees_keyword(closer))
    }

    pub fn list(&mut self) -> Parsed {
        loop {
            self.skip_lines()?;
            if self.at_list_end() {
                return Ok(());
            }
            let start = self.mark();
            self.and_or()?;
            if self.eat("&") {
                self.seal(start);
            } else if self.sees(";;") || self.sees(";&") || !(self.eat(";") || self.sees("\n")) {
                return Ok(());
            }
            self.skip_blanks();
            if self.depth == 0 && self.sees("\n") {
                self.skip_lines()?;
                self.script.complete = self.mark();
            }
        }
    }

    /// A list that may not run, up to one of the keywords that can end it.
    fn body(&mut self, ends: &[&'static str]) -> Parsed<&'static str> {
        let start = self.mark();
        self.list()?;
        self.seal(start);
        ends.iter().copied().find(|end| self.eat_keyword(end)).ok_or_else(|| self.unexpected())
    }

    fn and_or(&mut self) -> Parsed {
        self.pipeline()?;
        let mut unsealed = self.mark();
        loop {
            let alternative = self.eat("||");
            if !alternative && !self.eat("&&") {
                self.seal(unsealed);
                return Ok(());
            }
            if alternative {
                self.seal(unsealed);
                unsealed = self.mark();
            }
            self.skip_lines()?;
            self.pipeline()?;
            if alternative {
                self.seal(unsealed);
            }
        }
    }

    fn pipeline(&mut self) -> Parsed {
        self.skip_blanks();
        while self.eat_keyword("!") || self.eat_time_keyword() {
            self.skip_blanks();
        }
        let start = self.mark();
        self.command()?;
        let mut stage = start;
        loop {
            self.skip_blanks();
            if self.sees("||") || !(self.eat_bashism("|&") || self.eat("|")) {
                return Ok(());
            }
            self.seal(stage);
            self.skip_lines()?;
            stage = self.mark();
            self.command()?;
            self.seal(stage);
            for command in self.script.commands.iter_mut().skip(stage) {
                command.feeders = start..command.feeders.end.max(stage);
            }
        }
    }

    fn eat_time_keyword(&mut self) -> bool {
        let found = self.eat_bash_keyword("time");
        if found {
            self.skip_blanks();
            self.eat_keyword("-p");
        }
        found
    }

    fn command(&mut self) -> Parsed {
        self.skip_blanks();
        self.require(!self.at_list_end())?;
        if self.eat_bash_keyword("function") {
            self.skip_blanks();
            let name = self.word()?.text();
            self.skip_blanks();
            return self.function(name);
        }
        if self.eat_bash_keyword("coproc") {
            self.doubt("it starts a coprocess");
            return self.deeper(Self::command);
        }
        if self.deeper(Self::compound)? { self.trailing_redirects() } else { self.simple_command() }
    }

    /// False when no compound command starts here.
    fn compound(&mut self) -> Parsed<bool> {
        if self.bashism(self.sees_arithmetic("((")) {
            self.eat("((");
            self.arithmetic("))")?;
        } else if self.eat("(") {
            self.parenthesised()?;
        } else if self.eat_keyword("{") {
            self.body(&["}"])?;
        } else if self.eat_keyword("if") {
            self.conditional()?;
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            self.body(&["do"])?;
            self.body(&["done"])?;
        } else if self.eat_keyword("for") || self.eat_bash_keyword("select") {
            self.for_loop()?;
        } else if self.eat_keyword("case") {
            self.case()?;
        } else if self.eat_bash_keyword("[[") {
            self.double_brackets()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// A subshell or substitution, after its `(`.
    pub fn parenthesised(&mut self) -> Parsed {
        let start = self.mark();
        self.list()?;
        self.seal(start);
        match self.peek() {
            None => Err(SyntaxError::Unclosed("parenthesis")),
            Some(_) if self.eat(")") => Ok(()),
            Some(_) => Err(self.unexpected()),
        }
    }

    fn conditional(&mut self) -> Parsed {
        loop {
            self.body(&["then"])?;
            match self.body(&["elif", "else", "fi"])? {
                "elif" => {}
                "else" => return self.body(&["fi"]).map(drop),
                _ => return Ok(()),
            }
        }
    }

    fn for_loop(&mut self) -> Parsed {
        self.skip_blanks();
        if self.eat_bashism("((") {
            self.arithmetic("))")?;
        } else {
            let name = self.word()?.text();
            self.skip_lines()?;
            let values = if self.eat_keyword("in") { self.words()? } else { Vec::new() };
            self.script.bindings.push((name, values));
        }
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_bash_keyword("{") {
            return self.body(&["}"]).map(drop);
        }
        let opened = self.eat_keyword("do");
        self.require(opened)?;
        self.body(&["done"]).map(drop)
    }

    fn words(&mut self) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        self.skip_blanks();
        while self.at_word() {
            words.push(self.word()?);
            self.skip_blanks();
        }
        Ok(words)
    }

    fn case(&mut self) -> Parsed {
        self.skip_blanks();
        self.word()?;
        self.skip_lines()?;
        let opened = self.eat_keyword("in");
        self.require(opened)?;
        loop {
            self.skip_lines()?;
            if self.eat_keyword("esac") {
                return Ok(());
            }
            self.eat("(");
            while !self.words()?.is_empty() && self.eat("|") {}
            let closed = self.eat(")");
            self.require(closed)?;
            let start = self.mark();
            self.list()?;
            self.seal(start);
            let ended = self.eat_bashism(";;&") || self.eat(";;") || self.eat_bashism(";&");
            self.require(ended || self.sees_keyword("esac"))?;
        }
    }

    /// In bash nothing between `[[` and `]]` is a command or a redirection; only its substitutions run.
    fn double_brackets(&mut self) -> Parsed {
        let start = self.mark();
        let mut words = vec![Word(vec![Piece::Bare("[[".into())])];
        loop {
            self.skip_lines()?;
            if self.eat_keyword("]]") {
                let inner = start..self.mark();
                self.script.commands.push(Simple { words, inner, ..Simple::default() });
                return Ok(());
            }
            if self.at_word() {
                words.push(self.word()?);
            } else {
                self.require(self.peek().is_some_and(|c| c != ';' && ends_word(c)))?;
                self.next();
            }
        }
    }

    /// A definition, after the function's name.
    pub fn function(&mut self, name: String) -> Parsed {
        if self.eat("(") {
            self.skip_blanks();
            let closed = self.eat(")");
            self.require(closed)?;
        }
        self.skip_lines()?;
        let start = self.mark();
        self.deeper(Self::command)?;
        self.seal(start);
        let calls_itself = |command: &&Simple| command.words.first().is_some_and(|word| word.text() == name);
        let calls: Vec<_> = self.script.commands.iter().skip(start).filter(calls_itself).collect();
        self.script.has_fork_bomb |= calls.len() > 1 && calls.iter().any(|call| !call.feeders.is_empty());
        // The definition itself stands in the list, so that it is sealed like any command that may not run.
        self.script.commands.push(Simple::default());
        self.script.functions.push((name, self.mark()));
        Ok(())
    }
}
