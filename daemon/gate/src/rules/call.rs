//! A command's arguments, sorted into options and operands.

use super::table::Table;
use crate::shell::{Arg, Certainty, Command, Role, is_installed};

#[derive(Debug)]
pub struct Call<'a> {
    pub command: &'a Command,
    /// The program's usual name: `python` for `/usr/bin/python3.12`.
    pub name: &'a str,
    pub place: Place,
    pub options: Vec<Opt<'a>>,
    pub operands: Vec<&'a Arg>,
}

/// Where the program comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// On `PATH` or in a system folder.
    Installed,
    /// A package or module, which need not be the program of that name.
    Package,
    /// Named by a path.
    Script,
    Variable,
}

#[derive(Debug)]
pub struct Opt<'a> {
    /// `--force`, or a whole one-dash word such as `-rf`.
    pub word: &'a str,
    /// The letters of a cluster, without any value attached to the last.
    pub letters: &'a str,
    pub value: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub fn of(command: &'a Command, table: &'a Table) -> Self {
        let name = table.usual_name(command.program_file_name());
        let is_in_variable_folder = command.program().contains('/') && !command.program_file_name().contains('$');
        let place = match (command.words.first().map(|word| word.certainty), command.role) {
            (Some(Certainty::Resolved), _) if !is_in_variable_folder => Place::Variable,
            (Some(certainty), _) if certainty > Certainty::Resolved => Place::Variable,
            (_, Role::Script) => Place::Script,
            _ if !is_installed(command.program()) => Place::Script,
            (_, Role::Package) => Place::Package,
            _ => Place::Installed,
        };
        let mut call = Self { command, name, place, options: Vec::new(), operands: Vec::new() };
        let mut args = command.args().iter();
        while let Some(arg) = args.next() {
            let text = arg.text.as_str();
            if text == "--" {
                call.options.push(Opt { word: text, letters: "", value: None });
                call.operands.extend(args.by_ref());
            } else if text.len() > 1 && text.starts_with('-') {
                let (mut option, wants_value) = Opt::read(text, name, table);
                if wants_value {
                    option.value = args.next().map(|value| value.text.as_str());
                }
                call.options.push(option);
            } else if call.is_operand(text) {
                call.operands.push(arg);
            }
        }
        call
    }

    fn is_operand(&self, text: &str) -> bool {
        match self.name {
            // After its starting points, all of `find`'s arguments are one expression.
            "find" => {
                !matches!(text, "(" | "!")
                    && self.options.iter().all(|option| matches!(option.word, "-H" | "-L" | "-P" | "-E"))
            }
            "cargo" => !text.starts_with('+'),
            _ => true,
        }
    }

    pub fn verb(&self) -> &str {
        self.operands.first().map_or("", |operand| &operand.text)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.iter().any(|given| given.is(option))
    }
}

impl<'a> Opt<'a> {
    /// The option, and whether the next argument is its value.
    fn read(text: &'a str, program: &str, table: &Table) -> (Self, bool) {
        let takes_value = |option: &str| table.programs.takes_value(program, option);
        if text.starts_with("--") || table.programs.unclustered.contains(program) || text.len() > 2 && takes_value(text)
        {
            let (word, value) = text.split_once('=').map_or((text, None), |(word, value)| (word, Some(value)));
            return (Self { word, letters: "", value }, value.is_none() && takes_value(word));
        }
        // What follows `-j$(…)` is a value, whatever the table knows.
        let cluster = text[1..].split(['$', '`', '/', ' ']).next().unwrap_or_default();
        match cluster.char_indices().find(|(_, letter)| takes_value(&format!("-{letter}"))) {
            Some((at, letter)) => {
                let (letters, attached) = text[1..].split_at(at + letter.len_utf8());
                (Self { word: text, letters, value: Some(attached) }, attached.is_empty())
            }
            None => (Self { word: text, letters: cluster, value: None }, false),
        }
    }

    pub fn is(&self, option: &str) -> bool {
        let is_letter = option.len() == 2 && option != "--";
        self.word == option || is_letter && self.letters.contains(&option[1..])
    }

    /// The value, if this is `option` and has one.
    pub fn value_of(&self, option: &str) -> Option<&'a str> {
        let is_last_letter = option.len() == 2 && !self.letters.is_empty() && self.letters.ends_with(&option[1..]);
        self.value.filter(|_| self.word == option || is_last_letter)
    }

    /// Most programs take any unambiguous start of a long option.
    pub fn abbreviates(&self, option: &str) -> bool {
        self.word.len() > 4 && self.word.starts_with("--") && option.starts_with(self.word)
    }
}
