//! Builds lines from a grammar of harmless stand-in programs and runs them under dash and bash. Every program that
//! really ran must be among the commands that the gate found, unless it judged the line unread.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fastrand::Rng;
use wisp_gate::shell;
use wisp_types::text::shell_quote;

const STAND_INS: usize = 24;
/// The only real programs within reach of a generated line.
const HELPERS: [&str; 9] = ["sh", "bash", "env", "xargs", "find", "timeout", "nice", "nohup", "cat"];

/// `S` is a statement, `C` a simple command, `P` a program, `W` a word, and `Q` a statement in single quotes.
const STATEMENTS: &[&str] = &[
    "C",
    "C",
    "C",
    "C",
    "S; S",
    "S && S",
    "S || S",
    "C | S",
    "C |& C",
    "S\nS",
    "C & wait",
    "! C",
    "( S )",
    "(S)",
    "{ S; }",
    "{ S; } >f",
    "if S; then S; else S; fi",
    "for v in W W; do S; done",
    "while C; do S; exit; done",
    "until C && false; do C; exit; done",
    "case W in a|W) S;; (*) S;; esac",
    "G() { S; }; G",
    "function G {\nS\n}\nG",
    "x=W",
    "x=W C",
    "export y=W",
    "z=(W W)",
    "C # W; C\nC",
    "C#; C",
    "C \\\n W",
    "C &>f C",
    "C 2>&1 W",
    ">f C",
    "C 12>f",
    "C <<< W",
    "[[ W || C ]]",
    "[[ W && C ]]",
    "[ W ]",
    "(( P ))",
    "((C); C)",
    "time C",
    "cat <<E\nW W\nE\nC",
    "cat <<'E'\nW\nE\nC",
    "cat <<-E | C\n\tW\n\tE\nC",
    "cat <<E 2>&1 | C\nW\\\nE\nE\nC",
    "cat <<A; cat <<\\B\nW\nA\nW\nB\nC",
    "sh -c Q",
    "bash -ec Q",
    "eval Q",
    "eval C",
    "trap Q EXIT",
    "sh <<'E'\nS\nE\n:",
    "env A=1 C",
    "env -u A C",
    "command C",
    "nice -n 1 C",
    "timeout -s KILL 9 C",
    "echo a | xargs C",
    "echo a | xargs -I{} C {}",
    "echo a | xargs -n 1 sh -c Q",
    "find . -maxdepth 0 -exec C {} \\; -exec C {} +",
    "p=P; $p W",
    "for p in P P; do $p; done",
    "${unset:-P} W",
    "alias k=Q\nk",
    "{P,W}",
    "P${IFS}W",
    "echo P | sh",
    "$(echo P)",
    "echo $'\\'; C #'",
];

const WORDS: &[&str] = &[
    "a",
    "a",
    "a",
    "-x",
    "'C'",
    "\"C\"",
    "'$(C)'",
    "\"\\$(C)\"",
    "$(S)",
    "\"$( S )\"",
    "`C`",
    "\"`C`\"",
    "`echo \\`P\\``",
    "a$(C)b",
    "$x",
    "\"$x\"",
    "${u:-W}",
    "\"${u:-W}\"",
    "${x#W}",
    "\"${x%W}\"",
    "\"${u:-'$(C)'}\"",
    "$((1+$(P)1))",
    "$((P) )",
    "<(C)",
    "$'a\\n'",
    "$\"a\"",
    "\\;",
    "\\'",
    "\"'\"",
    "'\"'",
    "a#b",
    "{a,b}",
    "WW",
    "\"$(case a in a) C;; esac)\"",
    "$(cat <<E\nW\nE\n)",
    "$( # )\nC)",
];

const PROGRAMS: &[&str] = &["pN", "pN", "pN", "pN", "'pN'", "p\"N\"", "\\pN", "p''N", "p\\\nN", "$'\\x70N'"];
/// What a slip of the model's might add, to try the parser on lines that no grammar would give.
const SLIPS: &[&str] =
    &["'", "\"", "`", "\\", "#", "\n", " ", "(", ")", "{", "}", "$", ";", "&", "|", "\r", "\t", "$(", "${", "\\\n"];

struct Generator {
    random: Rng,
    next_program: usize,
}

impl Generator {
    fn pick(&mut self, forms: &[&'static str], depth: usize) -> String {
        let form = forms[self.random.usize(..if depth == 0 { 3 } else { forms.len() })];
        let inner = depth.saturating_sub(1);
        let mut text = String::new();
        let mut rest = form;
        while let Some(c) = rest.chars().next() {
            let literal = ["EXIT", "IFS", "KILL"].into_iter().find(|word| rest.starts_with(word));
            rest = &rest[literal.map_or(1, str::len)..];
            text += &match (literal, c) {
                (Some(word), _) => word.into(),
                (_, 'S') => self.pick(STATEMENTS, inner),
                (_, 'Q') => shell_quote(&self.pick(STATEMENTS, inner)),
                (_, 'W') => self.pick(WORDS, inner),
                (_, 'P') => self.pick(PROGRAMS, 1),
                (_, 'C') if self.random.bool() => self.pick(PROGRAMS, 1),
                (_, 'C') => format!("{} {}", self.pick(PROGRAMS, 1), self.pick(WORDS, inner)),
                // A name for each depth, so that no function calls itself.
                (_, 'G') => format!("g{depth}"),
                (_, 'N') => {
                    self.next_program += 1;
                    format!("{:02}", self.next_program % STAND_INS)
                }
                (_, c) => c.into(),
            };
        }
        text
    }

    fn line(&mut self) -> String {
        let mut line = self.pick(STATEMENTS, 3);
        if self.random.u8(..3) == 0 {
            line.insert_str(self.random.usize(..=line.len()), SLIPS[self.random.usize(..SLIPS.len())]);
        }
        line
    }
}

fn installed(name: &str) -> Option<PathBuf> {
    ["/bin", "/usr/bin"].iter().map(|folder| Path::new(folder).join(name)).find(|path| path.exists())
}

#[test]
fn every_program_that_really_runs_was_found() {
    let folder = tempfile::tempdir().unwrap();
    let (bin, work) = (folder.path().join("bin"), folder.path().join("work"));
    fs::create_dir(&bin).unwrap();
    fs::create_dir(&work).unwrap();
    for number in 0..STAND_INS {
        let path = bin.join(format!("p{number:02}"));
        fs::write(&path, format!("#!/bin/sh\necho p{number:02} >>\"$RAN\"\nexit {}\n", number % 3 / 2)).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    for (name, path) in HELPERS.iter().filter_map(|name| Some((name, installed(name)?))) {
        symlink(path, bin.join(name)).unwrap();
    }
    let shells: Vec<_> = [("dash", &[][..]), ("bash", &[]), ("bash", &["--posix"])]
        .into_iter()
        .filter_map(|(name, flags)| Some((installed(name)?, flags)))
        .collect();
    assert_eq!(shells.len(), 3, "this test needs dash and bash");

    let cases = std::env::var("WISP_TEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let (mut read, mut ran, mut missed) = (0, 0, Vec::new());
    for seed in 0..cases {
        let line = Generator { random: Rng::with_seed(seed), next_program: 0 }.line();
        let reading = shell::read(&line);
        // A program named by a variable that the line does not set is its own part, whatever it turns out to be.
        let names_by_variable =
            reading.commands.iter().any(|command| command.words.first().is_some_and(shell::Arg::is_unknown));
        let was_guessed = reading.commands.iter().any(|command| command.guessed);
        if reading.unread.is_some() || reading.fault.is_some() || names_by_variable && !was_guessed {
            continue;
        }
        read += 1;
        for (index, (shell, flags)) in shells.iter().enumerate() {
            let log = folder.path().join(format!("ran-{seed}-{index}"));
            // A slip can turn a loop's way out into a comment, or make a `cat` read its own output.
            let mut command = Command::new(shell);
            command.args(["-c", "ulimit -t 1; ulimit -f 64; exec \"$@\"", "sh"]).arg(shell);
            command.args(*flags).args(["-c", &line]).env_clear().env("PATH", &bin).env("RAN", &log).current_dir(&work);
            command.stdin(Stdio::null()).stderr(Stdio::null()).output().unwrap();
            for program in fs::read_to_string(&log).unwrap_or_default().lines() {
                ran += 1;
                if !reading.commands.iter().any(|command| command.program() == program) {
                    missed.push(format!("seed {seed}: {} ran {program} in {line:?}", shell.display()));
                }
            }
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    assert!(read * 2 > cases && ran > cases * 2, "too little was tried: {read} lines read, {ran} programs run");
}
