//! A hook or a server as it is written down, wherever that is.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use wisp_store::config::{Hook, Server, project};
use wisp_types::extension::{self, Role};
use wisp_types::text::{clip, shell_word};

use crate::Visit;
use crate::project::CONFIG;

const SERVERS: &str = ".mcp.json";
const HOOK_SECONDS: u64 = 30;
const SERVER_SECONDS: u64 = 60;
/// More than anyone would read before trusting them.
const MAX_IN_PROJECT: usize = 32;

#[derive(Clone, PartialEq)]
pub struct Declared {
    pub role: Role,
    /// A server's name, or the tools that a hook is for.
    pub names: Vec<String>,
    pub folder: PathBuf,
    pub program: Program,
    pub patience: Duration,
    /// From the sandbox and the peer check.
    pub is_exempt: bool,
}

#[derive(Clone, PartialEq)]
pub enum Program {
    Line(String),
    /// No shell reads them, but `${NAME}` and `${NAME:-default}` in them are replaced.
    Words {
        words: Vec<String>,
        env: BTreeMap<String, String>,
    },
}

type Variables<'a> = Vec<(&'a str, OsString)>;

fn joined(words: impl Iterator<Item = String>) -> String {
    words.map(|word| shell_word(&word).into_owned()).collect::<Vec<_>>().join(" ")
}

fn expand(text: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, (inside, after))) = rest.split_once("${").and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = variable(name).or(default.map(String::from));
        expanded.extend([
            before,
            &value.ok_or_else(|| format!("it needs the variable {name}, which is not set or not passed on"))?,
        ]);
        rest = after;
    }
    Ok(expanded + rest)
}

impl Program {
    /// As it is written, without its variables.
    pub fn line(&self) -> String {
        match self {
            Self::Line(line) => line.clone(),
            Self::Words { words, .. } => joined(words.iter().cloned()),
        }
    }

    /// All of it, as the person is shown it.
    pub fn whole(&self) -> String {
        let Self::Words { env, .. } = self else { return self.line() };
        env.iter().map(|(name, value)| format!("{name}={} ", shell_word(value))).chain([self.line()]).collect()
    }

    /// The shell line that starts it, and the variables to add.
    pub fn expanded(&self, variable: impl Fn(&str) -> Option<String>) -> Result<(String, Variables<'_>), String> {
        let Self::Words { words, env } = self else { return Ok((self.line(), Vec::new())) };
        let words: Vec<_> = words.iter().map(|word| expand(word, &variable)).collect::<Result<_, _>>()?;
        let env = env.iter().map(|(name, value)| Ok((name.as_str(), expand(value, &variable)?.into())));
        Ok((format!("exec {}", joined(words.into_iter())), env.collect::<Result<_, String>>()?))
    }
}

fn patience(seconds: Option<u64>, usual: u64) -> Duration {
    Duration::from_secs(seconds.filter(|seconds| *seconds > 0).unwrap_or(usual))
}

impl Declared {
    fn hook((role, hook): (Role, &Hook), folder: &Path) -> Self {
        Self {
            role,
            names: hook.tools.clone(),
            folder: folder.into(),
            program: Program::Line(hook.command.clone()),
            patience: patience(hook.timeout_seconds, HOOK_SECONDS),
            is_exempt: hook.sandbox == Some(false),
        }
    }

    fn server(name: &str, server: &Server, folder: &Path) -> Self {
        let words = [&server.command].into_iter().chain(&server.args).cloned().collect();
        Self {
            role: Role::Server,
            names: vec![name.into()],
            folder: folder.into(),
            program: Program::Words { words, env: server.env.clone() },
            patience: patience(server.timeout_seconds, SERVER_SECONDS),
            is_exempt: server.sandbox == Some(false),
        }
    }

    pub fn name(&self) -> String {
        self.names.join(", ")
    }

    pub fn title(&self) -> String {
        extension::title(self.role, &clip(&self.name(), 80))
    }
}

impl Visit {
    pub(super) fn own_extensions(&self) -> impl Iterator<Item = Declared> {
        let (config, here) = (self.config(), &self.caller.directory);
        let servers = config
            .mcp_servers
            .iter()
            .filter(|(name, it)| !it.disabled && it.check(name).is_ok())
            .map(|(name, server)| Declared::server(name, server, here));
        // In the project's folder, `npx` or `make` would run the project's code with nothing around it.
        let placed = |it: Declared| if it.is_exempt { Declared { folder: self.home.clone(), ..it } } else { it };
        config.hooks.all().map(|hook| Declared::hook(hook, here)).chain(servers).map(placed)
    }

    /// What the project's files declare at this moment, and what is wrong with them.
    pub(super) fn declared_by_project(&self) -> (Vec<Declared>, Vec<String>) {
        let (mut declared, mut warnings) = (Vec::<Declared>::new(), Vec::new());
        for folder in self.folders.iter() {
            let mut warn = |name: &str, problem| warnings.push(format!("{}: {problem}", folder.join(name).display()));
            let hooks = |text: String| project::tighten(&mut Default::default(), &text, folder).map(|it| it.hooks);
            match self.folders.read(&folder.join(CONFIG)).and_then(|text| text.map(hooks).transpose()) {
                Ok(hooks) => declared.extend(hooks.iter().flat_map(|it| it.all()).map(|it| Declared::hook(it, folder))),
                Err(problem) => warn(CONFIG, format!("its hooks are skipped: {problem}")),
            }
            let text = self.folders.read(&folder.join(SERVERS));
            let servers = text.and_then(|text| text.as_deref().map(project::servers).transpose());
            let servers = servers.map_err(|problem| warn(SERVERS, format!("its servers are skipped: {problem}")));
            for (name, server) in servers.into_iter().flatten().flatten().take(MAX_IN_PROJECT + 1) {
                let is_taken = self.config().mcp_servers.contains_key(&name)
                    || declared.iter().any(|other| other.role == Role::Server && other.name() == name);
                match server.and_then(|it| if is_taken { Err("another server has that name".into()) } else { Ok(it) }) {
                    Ok(server) if server.disabled => {}
                    Ok(server) => declared.push(Declared::server(&name, &server, folder)),
                    Err(problem) => warn(SERVERS, format!("`{}` is skipped: {problem}", clip(&name, 40))),
                }
            }
        }
        if declared.len() > MAX_IN_PROJECT {
            warnings.push(format!("only the first {MAX_IN_PROJECT} of this project's hooks and servers are used"));
        }
        let confined = declared.into_iter().take(MAX_IN_PROJECT).map(|it| Declared { is_exempt: false, ..it });
        (confined.collect(), warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_becomes_text_and_never_shell_syntax() {
        let words = ["x", "${A}", "${B:-b c}/$A", "${"].map(String::from).into();
        let program = Program::Words { words, env: [("K".into(), "${A}".into())].into() };
        let (line, env) = program.expanded(|name| (name == "A").then(|| "$(id); ${B}".into())).unwrap();
        assert_eq!((&line[..], env[0].1.to_str().unwrap()), ("exec x '$(id); ${B}' 'b c/$A' '${'", "$(id); ${B}"));
        assert!(program.expanded(|_| None).unwrap_err().contains("variable A"));
    }
}
