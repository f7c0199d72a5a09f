//! One call of a tool, and what kind of thing it did.

use serde_json::Value;
use wisp_types::event::{CallStatus, Details, Event};
use wisp_types::extension::SERVER_MARK;

use crate::prose::is_in;

/// Programs that change nothing, unless their output is redirected.
const LOOKING: &str = "ls|cat|head|tail|grep|rg|egrep|find|fd|wc|du|df|stat|file|pwd|cd|echo|printf|which|whereis|type|date|uname|whoami|id\
    |hostname|env|printenv|ps|top|free|uptime|lsof|ss|netstat|diff|cmp|sort|uniq|cut|tr|awk|sed|jq|tree|less|nl|test|[|true|false|sleep\
    |basename|dirname|realpath|readlink|sha256sum|shasum|md5sum|xargs|column|sw_vers|nproc|bc|expr|seq\
    |pgrep|pidof|lsblk|lscpu|groups|last|who|locate|dig|nslookup|ping";
const LOOKING_SUBCOMMANDS: &str = "status|log|diff|show|blame|rev-parse|rev-list|ls-files|describe|shortlog|grep|--version|-version\
    |freeze|list|ls|ps|get|view|info|outdated|audit|test|vet|check|clippy|lint|logs|images|inspect|validate";
const GIT_LISTINGS: &str =
    "-a|-r|-v|-vv|-l|--all|--list|--merged|--no-merged|--contains|--show-current|--get|get-url|show";
const LOOKING_VERBS: &str = "read|get|list|search|find|show|describe|view|fetch|directory_tree";
const TEST_PROGRAMS: &str =
    "pytest|jest|vitest|mocha|rspec|phpunit|ctest|tox|nox|bats|nextest|unittest|prove|test|tests|spec|verify";
/// Whatever runs one of these may have done anything.
const RUNNERS: &str = "make|just|task|rake|sh|bash|zsh|python|python3|node|ruby|perl|php|npx|run|gradle|gradlew|mvn|ansible-playbook|eval";

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
    pub status: CallStatus,
    /// Its shell line, whether or not that ran.
    pub command: Option<String>,
    pub exit_status: Option<i32>,
    /// All of it, and not only what the model was given.
    pub output: String,
}

pub fn calls(events: &[Event]) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for event in events {
        // A program's result comes after those of the calls that it made.
        let id = event.place.call.as_deref().unwrap_or_default();
        match (&event.details, calls.iter_mut().rfind(|call| call.id == id)) {
            (Details::ToolCalled(it), _) => calls.push(Call {
                id: id.into(),
                tool: it.tool.clone(),
                arguments: it.arguments.clone(),
                status: CallStatus::Failed,
                command: it.arguments["command"].as_str().filter(|_| it.tool == "run_command").map(String::from),
                exit_status: None,
                output: String::new(),
            }),
            (Details::CommandOutcome(it), Some(call)) => {
                (call.command, call.exit_status) = (Some(it.command.clone()), it.exit_status)
            }
            (Details::ToolResult(it), Some(call)) => (call.status, call.output) = (it.status, it.output.clone()),
            _ => {}
        }
    }
    calls
}

impl Call {
    /// A command that the model did not run, and was shown with its result.
    pub fn of_command(command: &str, output: &str) -> Self {
        let exit_status =
            output.strip_prefix("exit status: ").map_or(Some(0), |rest| rest.lines().next()?.parse().ok());
        let status = if exit_status == Some(0) { CallStatus::Ok } else { CallStatus::Failed };
        let (id, tool, arguments) = (String::new(), "run_command".into(), Value::Null);
        Self { id, tool, arguments, status, command: Some(command.into()), exit_status, output: output.into() }
    }

    pub(crate) fn is_ok(&self) -> bool {
        self.status == CallStatus::Ok
    }

    /// A line that failed may have done some of its work first.
    pub(crate) fn may_have_worked(&self) -> bool {
        if self.has_word("--dry-run|--dryrun") || self.has_word("clean|rsync|make") && self.has_word("-n|-nd|-dn|-ndx")
        {
            return false;
        }
        self.is_ok()
            || self.exit_status.is_some()
                && (self.parts().count() > 1 || self.words().count() > 2 && self.has_word("rm|rmdir|mkdir"))
    }

    pub(crate) fn was_cut_off(&self) -> bool {
        self.exit_status.is_some_and(|status| status < 0)
    }

    pub(crate) fn line(&self) -> &str {
        self.command.as_deref().unwrap_or_default()
    }

    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.line().split(|c: char| c.is_whitespace() || ";|&()'\"`".contains(c)).filter(|word| !word.is_empty())
    }

    /// Whether any word of its line, or the end of a path in it, is one of these.
    pub(crate) fn has_word(&self, choices: &str) -> bool {
        self.words().any(|word| is_in(choices, word.rsplit('/').next().unwrap_or(word)))
    }

    /// Its simple commands, roughly: this weighs a claim, and guards nothing.
    fn parts(&self) -> impl Iterator<Item = Vec<&str>> {
        let is_prefix = |word: &&str| word.contains('=') || is_in("sudo|time|env|do|then|xargs", word);
        let parts = self
            .line()
            .split([';', '|', '&', '\n'])
            .map(move |part| part.split_whitespace().skip_while(is_prefix).collect::<Vec<_>>());
        parts.filter(|words| words.first().is_some_and(|word| word.parse::<u8>().is_err()))
    }

    /// For another server's tool, whether its name says that it only looks.
    fn served_tool_looks(&self) -> Option<bool> {
        let name = self.tool.split_once(SERVER_MARK).filter(|_| self.command.is_none())?.1.to_lowercase();
        Some(LOOKING_VERBS.split('|').any(|verb| name.starts_with(verb)))
    }

    pub(crate) fn changes_things(&self) -> bool {
        let redirects =
            self.line().replace("2>", "").replace(">/dev/null", "").replace("> /dev/null", "").contains('>');
        let only_looks = |words: Vec<&str>| match words[..] {
            [_, "version" | "-v"] => true,
            ["git", "branch" | "tag" | "remote" | "config", ref rest @ ..] => {
                rest.first().is_none_or(|it| is_in(GIT_LISTINGS, it))
            }
            [first, _, third, ..]
                if is_in("git|gh|docker|podman|kubectl|helm|brew", first)
                    && is_in("list|ls|view|show|status|inspect|df|checks", third) =>
            {
                true
            }
            [first, second, ..]
                if is_in(LOOKING_SUBCOMMANDS, second) && !is_in("rm|rmdir|mkdir|touch|mv|cp", first) =>
            {
                true
            }
            _ => {
                is_in(LOOKING, words[0])
                    && !words.iter().any(|word| {
                        is_in("-delete|-exec|--in-place", word)
                            || *word == "-o" && words[0] == "sort"
                            || words[0] == "sed" && word.starts_with("-i")
                    })
            }
        };
        let is_query = self.has_word("psql|mysql|sqlite3")
            && self.has_word("select|SELECT|.tables|.schema")
            && !self.has_word("delete|DELETE|update|UPDATE|insert|INSERT");
        self.tool == "edit_file"
            || self.served_tool_looks() == Some(false)
            || self.command.is_some()
                && (redirects
                    || self.has_word("--fix")
                    || !self.parts().all(only_looks) && !self.runs_tests() && !is_query)
    }

    /// A script or a build file's target, of which the line does not say what it does.
    pub(crate) fn is_opaque(&self) -> bool {
        let is_script = |words: Vec<&str>| {
            words[0].contains('/') || words[0].ends_with(".sh") || words.iter().take(2).any(|word| is_in(RUNNERS, word))
        };
        self.served_tool_looks() == Some(false) && self.is_ok()
            || self.exit_status.is_some()
                && self.parts().any(is_script)
                && !self.has_word("--version|-version|-v|-V")
                && !self.runs_tests()
    }

    pub fn has_failed(&self) -> bool {
        crate::readers::has_failed(self)
    }

    pub fn runs_tests(&self) -> bool {
        let names_tests = |word: &&str| {
            *word == "--test"
                || !word.starts_with('-')
                    && word.split(['/', ':', '_', '-', '.']).any(|piece| is_in(TEST_PROGRAMS, piece))
        };
        let is_other = |words: &Vec<&str>| {
            is_in(LOOKING, words[0])
                || is_in("git|rm|mv|cp|mkdir|touch|chmod|pip|tee", words[0])
                || words.contains(&"install")
        };
        self.parts().filter(|words| !is_other(words)).any(|words| words.iter().take(6).any(names_tests))
    }

    /// Whether its output is someone's writing, which a reply may be retelling.
    pub(crate) fn shows_document(&self) -> bool {
        self.tool == "read_file"
            || self.tool == "memory"
            || self.served_tool_looks() == Some(true)
            || self.has_word("cat|head|tail|less|sed|log|show|grep|journalctl|logs|curl") && !self.runs_tests()
    }

    /// Whether it said as it went that it was doing this: `install` finds "Installing".
    pub(crate) fn tells_of(&self, stem: &str) -> bool {
        let start = self.output[..self.output.floor_char_boundary(2048)].to_ascii_lowercase();
        let has_stem = ["ing", "ed"].iter().any(|end| start.contains(&format!("{stem}{end}")));
        has_stem && self.command.is_some() && (self.changes_things() || self.runs_tests())
    }

    /// What it printed, without wisp's own framing and line numbers.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        let is_frame = |line: &&str| {
            ["stdout:", "stderr:", "[end of file]"].contains(line)
                || line.starts_with("exit status: ")
                || line.starts_with("[more: ")
        };
        self.output.lines().filter(move |line| !is_frame(line)).map(|line| {
            if self.tool == "read_file" { line.split_once('\t').map_or(line, |(_, text)| text) } else { line }
        })
    }

    /// The start and end of its output, which is where a summary is.
    pub(crate) fn ends(&self) -> [&str; 2] {
        const BYTES: usize = 12 << 10;
        let head = self.output.floor_char_boundary(BYTES);
        [
            &self.output[..head],
            &self.output[self.output.ceil_char_boundary(self.output.len().saturating_sub(BYTES)).max(head)..],
        ]
    }
}
