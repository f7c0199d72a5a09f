//! Programs whose job is to run another one.

use super::command::{Arg, Certainty, Command, Role};
use super::syntax::is_name;

/// What a command comes to, one layer down.
pub enum Layer {
    /// It is judged as it stands.
    Plain(Command),
    /// Only what it runs is judged.
    Through(Command),
    /// It is judged, and so is each command that it runs.
    Beside(Command, Vec<Command>),
    /// It hands this text to a shell.
    Text(Command, Arg),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// It changes only how the program is scheduled, timed or buffered.
    Transparent,
    /// It finds the program in the project's environment.
    Runner,
    /// It may download the program.
    Fetcher,
    /// It matters in itself.
    Judged,
    /// It joins its arguments and gives them to a shell.
    Joins,
}

struct Wrapper {
    /// The program, and a verb if it needs one.
    names: &'static [&'static str],
    kind: Kind,
    /// Options that take a separate value.
    valued: &'static str,
    /// Operands before the program, such as a duration.
    skips: usize,
    /// Options with which it runs nothing, or does more than wrap.
    unless: &'static str,
}

const fn wrapper(names: &'static [&'static str], kind: Kind, valued: &'static str) -> Wrapper {
    Wrapper { names, kind, valued, skips: 0, unless: "" }
}

const SUDO_VALUED: &str = "-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir";
const UV_VALUED: &str =
    "-p --python --with --with-requirements --extra --group --package --project --directory --env-file --from";

const WRAPPERS: &[Wrapper] = &[
    wrapper(&["nohup", "builtin", "setsid", "unbuffer", "chronic", "busybox", "noglob"], Kind::Transparent, ""),
    wrapper(&["exec"], Kind::Transparent, "-a"),
    wrapper(&["nice", "gnice"], Kind::Transparent, "-n --adjustment"),
    wrapper(&["stdbuf", "gstdbuf"], Kind::Transparent, "-i -o -e"),
    wrapper(&["caffeinate"], Kind::Transparent, "-t -w"),
    wrapper(&["arch"], Kind::Transparent, "-arch -d -e"),
    Wrapper { unless: "-p -P -u", ..wrapper(&["ionice"], Kind::Transparent, "-c -n") },
    Wrapper { unless: "-v -V", ..wrapper(&["command"], Kind::Transparent, "") },
    Wrapper { unless: "-o --output", ..wrapper(&["time", "gtime"], Kind::Transparent, "-f --format -o --output") },
    Wrapper { skips: 1, ..wrapper(&["timeout", "gtimeout"], Kind::Transparent, "-k -s --kill-after --signal") },
    Wrapper { skips: 1, unless: "-p", ..wrapper(&["taskset", "chrt"], Kind::Transparent, "") },
    Wrapper { unless: "-f --find -find", ..wrapper(&["xcrun"], Kind::Runner, "--sdk -sdk --toolchain") },
    wrapper(&["uv run"], Kind::Runner, UV_VALUED),
    wrapper(&["poetry run", "pipenv run", "pdm run", "hatch run", "rye run", "bundle exec"], Kind::Runner, ""),
    wrapper(&["pnpm exec", "yarn exec", "xvfb-run"], Kind::Runner, "--filter -s --server-args"),
    wrapper(&["conda run", "mamba run", "micromamba run"], Kind::Runner, "-n --name -p --prefix"),
    Wrapper { skips: 1, ..wrapper(&["rustup run", "direnv exec"], Kind::Runner, "") },
    Wrapper {
        unless: "-c --call -p --package",
        ..wrapper(&["npx", "bunx", "npm exec"], Kind::Fetcher, "-p --package -w")
    },
    wrapper(&["sudo", "doas", "pkexec", "run0"], Kind::Judged, SUDO_VALUED),
    wrapper(&["strace", "ltrace", "valgrind", "unshare", "fakeroot"], Kind::Judged, "-e -o -p -s"),
    Wrapper { skips: 1, ..wrapper(&["chroot", "flock"], Kind::Judged, "-w -E") },
    wrapper(&["watch"], Kind::Joins, "-n --interval"),
];

const SHELLS: [&str; 10] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "fish", "csh", "tcsh"];

pub fn is_shell(name: &str) -> bool {
    SHELLS.contains(&name)
}

/// Where a program that is named by a path is still the one that its name suggests.
pub fn is_installed(program: &str) -> bool {
    const FOLDERS: [&str; 7] =
        ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", "/usr/libexec"];
    program.rsplit_once('/').is_none_or(|(folder, _)| FOLDERS.contains(&folder))
}

fn lists(options: &str, option: &str) -> bool {
    options.split(' ').any(|listed| listed == option)
}

/// How many of the arguments are options and their values.
fn leading_options(args: &[Arg], valued: &str) -> usize {
    let mut count = 0;
    while let Some(arg) = args.get(count).filter(|arg| arg.text.starts_with('-')) {
        // In a cluster such as `-0n`, the last letter may take the next word.
        let is_cluster = !arg.text.starts_with("--") && arg.text.chars().skip(1).all(|c| c.is_ascii_alphanumeric());
        let first_valued = arg.text.chars().skip(1).position(|c| lists(valued, &format!("-{c}")));
        let abbreviates = arg.text.len() > 2
            && arg.text.starts_with("--")
            && valued.split(' ').any(|option| option.starts_with(&arg.text));
        let takes_value = lists(valued, &arg.text)
            || abbreviates
            || is_cluster && first_valued.is_some_and(|at| at + 2 == arg.text.len());
        count += 1 + usize::from(takes_value);
        if arg.text == "--" {
            break;
        }
    }
    count.min(args.len())
}

impl Command {
    /// This command with other words.
    fn running(&self, words: &[Arg]) -> Self {
        Self { words: words.to_vec(), role: Role::Program, ..self.clone() }
    }

    /// This command without its first `count` words, which stay in its name.
    fn run_by(mut self, count: usize, role: Role) -> Self {
        self.runner.extend(self.words.drain(..count));
        Self { role, ..self }
    }
}

pub fn peel(command: Command) -> Layer {
    let name = command.program_file_name().to_owned();
    let is_python =
        name.strip_prefix("python").is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'));
    let is_trusted = is_installed(command.program()) && command.role != Role::Package;
    let layer = match name.as_str() {
        _ if command.role == Role::Script => return Layer::Plain(command),
        _ if is_python => return python(command),
        name if is_shell(name) => shell(command.clone()),
        "env" | "genv" => env(command.clone()),
        "xargs" | "gxargs" => xargs(command.clone()),
        "find" | "gfind" | "fd" | "fdfind" => return finder(command),
        "eval" => Layer::Text(command.clone(), joined(command.args())),
        "trap" | "alias" | "su" | "script" | "parallel" | "hyperfine" => return text_argument(command),
        _ => match listed(&command) {
            Some(layer) => layer,
            None => return Layer::Plain(command),
        },
    };
    // `./env ls` may do anything at all, and may well run `ls` too.
    match layer {
        Layer::Through(inner) if !is_trusted => Layer::Beside(command, vec![inner]),
        layer => layer,
    }
}

fn listed(command: &Command) -> Option<Layer> {
    let (program, verb) = (command.program_file_name(), command.args().first().map_or("", |arg| &arg.text));
    let (wrapper, name_words) = WRAPPERS.iter().find_map(|wrapper| {
        wrapper.names.iter().find_map(|name| match name.strip_prefix(program)? {
            "" => Some((wrapper, 1)),
            rest => (rest.strip_prefix(' ') == Some(verb)).then_some((wrapper, 2)),
        })
    })?;
    let after_name = command.words.get(name_words..)?;
    let options = leading_options(after_name, wrapper.valued);
    let skipped = name_words + options + wrapper.skips;
    let mut words = command.words.get(skipped..).filter(|words| !words.is_empty())?;
    if after_name[..options]
        .iter()
        .any(|option| lists(wrapper.unless, option.text.split('=').next().unwrap_or_default()))
    {
        let runs = wrapper.kind == Kind::Fetcher || wrapper.names.contains(&"time");
        return runs
            .then(|| Layer::Beside(Command { role: Role::Script, ..command.clone() }, vec![command.running(words)]));
    }
    Some(match wrapper.kind {
        Kind::Transparent => Layer::Through(command.running(words)),
        Kind::Runner => Layer::Through(command.clone().run_by(skipped, Role::Program)),
        Kind::Fetcher => Layer::Through(command.clone().run_by(skipped, Role::Package)),
        Kind::Joins => Layer::Text(command.clone(), joined(words)),
        Kind::Judged if words[0].text == "-c" => Layer::Text(command.clone(), joined(&words[1..])),
        Kind::Judged => {
            let mut inner = command.running(&[]);
            take_assignments(&mut words, &mut inner);
            Layer::Beside(command.clone(), vec![inner.running(words)])
        }
    })
}

fn joined(args: &[Arg]) -> Arg {
    let text = args.iter().map(|arg| arg.text.as_str()).collect::<Vec<_>>().join(" ");
    Arg { text, certainty: args.iter().map(|arg| arg.certainty).max().unwrap_or_default(), ..Arg::default() }
}

pub fn split_assignment(arg: &Arg) -> Option<(String, Arg)> {
    let (name, value) = arg.text.split_once('=').filter(|(name, _)| is_name(name))?;
    Some((name.into(), Arg { text: value.into(), stands_for: None, ..arg.clone() }))
}

fn take_assignments(words: &mut &[Arg], command: &mut Command) {
    while let Some((first, rest)) = words.split_first().filter(|(first, _)| first.text.contains('=')) {
        // To `env` any name will do, such as the `BASH_FUNC_ls%%` by which bash takes a function.
        let (name, value) = first.text.split_once('=').unwrap_or_default();
        command.assignments.push((name.into(), Arg { text: value.into(), stands_for: None, ..first.clone() }));
        *words = rest;
    }
}

fn env(command: Command) -> Layer {
    let args = command.args();
    let options = leading_options(args, "-u -C -P --unset --chdir");
    let splits = |arg: &Arg| arg.text.starts_with("--s") || !arg.text.starts_with("--") && arg.text.contains('S');
    if let Some(position) = args[..options].iter().position(|arg| arg.text.starts_with('-') && splits(arg)) {
        // `env -S` has a quoting syntax of its own, so its text is only a guess.
        let text = joined(&args[position..]);
        let rest = text.text.split_once(['S', '=', ' ']).map_or("", |(_, rest)| rest).to_owned();
        return Layer::Text(command, Arg { text: rest, certainty: Certainty::Variable, ..text });
    }
    let (mut words, mut inner) = (&args[options..], command.clone());
    take_assignments(&mut words, &mut inner);
    if words.is_empty() { Layer::Plain(command) } else { Layer::Through(inner.running(words)) }
}

/// Marks each word that holds `placeholder` as supplied from outside.
fn supply(words: &[Arg], placeholder: &str, stands_for: Option<&str>) -> Vec<Arg> {
    let supplied = |word: &Arg| match word.text.contains(placeholder) {
        true => Arg {
            certainty: word.certainty.max(Certainty::Supplied),
            stands_for: stands_for.map(|path| word.text.replace(placeholder, path)),
            ..word.clone()
        },
        false => word.clone(),
    };
    words.iter().map(supplied).collect()
}

fn xargs(command: Command) -> Layer {
    const VALUED: &str = "-I -J -L -n -P -s -d -a -E -R -S --max-args --max-procs --delimiter --arg-file --max-chars";
    let args = command.args();
    let (options, words) = args.split_at(leading_options(args, VALUED));
    let placeholder = options.iter().enumerate().find_map(|(index, option)| {
        let text = option.text.as_str();
        let (_, attached) = text
            .split_once("--replace")
            .or_else(|| text.split_once(['I', 'J', 'i']).filter(|_| !text.starts_with("--")))?;
        Some(match attached.trim_start_matches('=') {
            "" if text.ends_with(['I', 'J']) => options.get(index + 1).map_or("{}", |value| &value.text),
            "" => "{}",
            attached => attached,
        })
    });
    let words = match (placeholder, words) {
        (_, []) => vec![Arg::literal("echo")],
        (Some(placeholder), _) => supply(words, placeholder, None),
        (None, _) => [words, &supply(&[Arg::literal("{}")], "{}", None)].concat(),
    };
    // What arrives on the pipe is names, not the program's input.
    Layer::Through(Command { feeders: 0..0, input: None, ..command.running(&words) })
}

/// `find … -exec CMD ;` and `fd … -x CMD`.
fn finder(command: Command) -> Layer {
    let is_fd = command.program_file_name().starts_with("fd");
    let runs = if is_fd { "-x -X --exec --exec-batch" } else { "-exec -execdir -ok -okdir" };
    let found = if is_fd { None } else { found_paths(command.args()) };
    let (mut own, mut inner, mut words) = (Vec::new(), Vec::new(), command.words.iter());
    while let Some(word) = words.next() {
        if !lists(runs, &word.text) {
            own.push(word.clone());
            continue;
        }
        let mut clause: Vec<Arg> = Vec::new();
        for word in words.by_ref() {
            if word.text == ";" || word.text == "+" && clause.last().is_some_and(|last| last.text == "{}") {
                break;
            }
            clause.push(word.clone());
        }
        if is_fd && !clause.iter().any(|word| word.text.contains('{')) {
            clause.push(Arg::literal("{}"));
        }
        let words = supply(&clause, if is_fd { "{" } else { "{}" }, found.as_deref());
        inner.push(Command { writes: Vec::new(), ..command.running(&words) });
    }
    Layer::Beside(Command { words: own, ..command }, inner)
}

/// A glob for what `find` finds, when one starting point and at most one name say so.
fn found_paths(args: &[Arg]) -> Option<String> {
    let starts: Vec<_> = args.iter().take_while(|arg| !arg.text.starts_with(['-', '(', '!'])).collect();
    let [start] = starts[..] else { return None };
    let is_plain = !args.iter().any(|arg| lists("-o -or ! -not ,", &arg.text));
    let before_action = args.iter().position(|arg| arg.text.starts_with("-exec") || arg.text.starts_with("-ok"))?;
    let name = args[..before_action].windows(2).find(|pair| lists("-name -iname", &pair[0].text)).filter(|_| is_plain);
    Some(format!("{}/{}", start.path(), name.map_or("*", |pair| &pair[1].text)))
}

fn python(command: Command) -> Layer {
    let args = command.args();
    let module = args[..leading_options(args, "-W -X")].iter().position(|option| lists("-m -c", &option.text));
    match module.filter(|&index| args[index].text == "-m" && index + 1 < args.len()) {
        Some(index) => Layer::Through(command.run_by(index + 2, Role::Package)),
        None => Layer::Plain(command),
    }
}

fn shell(command: Command) -> Layer {
    let args = command.args();
    let (mut index, mut letters) = (0, String::new());
    while let Some(arg) = args.get(index).filter(|arg| arg.text.starts_with(['-', '+'])) {
        index += 1;
        match arg.text.as_str() {
            "--" | "-" => break,
            "--version" | "--help" => return Layer::Plain(command),
            "--rcfile" | "--init-file" => return Layer::Plain(Command { role: Role::ShellOnInput, ..command }),
            long if long.starts_with("--") => {}
            short => {
                letters.push_str(short.strip_prefix('-').unwrap_or_default());
                index += short.matches(['o', 'O']).count();
            }
        }
    }
    let operand =
        args.get(index).filter(|arg| !["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"].contains(&arg.text.as_str()));
    match (operand.cloned(), command.input.clone(), command.reads.last().cloned()) {
        (Some(text), ..) if letters.contains('c') => Layer::Text(command, text),
        _ if letters.contains('n') && !letters.contains('i') => Layer::Plain(command),
        (Some(_), ..) if !letters.contains('s') => Layer::Through(command.run_by(index + 1, Role::Script)),
        _ if command.has_tangled_input => Layer::Plain(Command { role: Role::ShellOnInput, ..command }),
        (_, Some(text), _) => Layer::Text(command, text),
        (_, _, Some(file)) => Layer::Through(
            Command { reads: Vec::new(), ..command.running(&[command.words[0].clone(), file]) }.run_by(1, Role::Script),
        ),
        _ => Layer::Plain(Command { role: Role::ShellOnInput, ..command }),
    }
}

/// Programs of which one argument is shell text.
fn text_argument(command: Command) -> Layer {
    let args = command.args();
    let operands = |valued| &args[leading_options(args, valued)..];
    let lines =
        |texts: Vec<Arg>| Arg { text: texts.iter().map(|arg| format!("{}\n", arg.text)).collect(), ..joined(&texts) };
    let text = match command.program_file_name() {
        "trap" => operands("").first().filter(|_| operands("").len() > 1 && args[0].text != "-").cloned(),
        "alias" => Some(lines(args.iter().filter_map(split_assignment).map(|(_, value)| value).collect())),
        "hyperfine" => Some(lines(operands("-w -r -m -M --warmup --runs --min-runs --max-runs").to_vec())),
        "parallel" => {
            let words = operands("-j -P -n -N -L -I -a -d -S --jobs --colsep --delimiter");
            let words = words.split(|word| word.text.starts_with(":::")).next().unwrap_or_default();
            let certainty = if words.is_empty() { Certainty::Output } else { joined(words).certainty };
            Some(Arg { certainty, ..joined(words) })
        }
        _ => args
            .windows(2)
            .find(|pair| pair[0].text.starts_with('-') && pair[0].text.ends_with('c') || pair[0].text == "--command")
            .map(|pair| pair[1].clone()),
    };
    match text {
        Some(text) => Layer::Text(command, text),
        None => Layer::Plain(command),
    }
}
