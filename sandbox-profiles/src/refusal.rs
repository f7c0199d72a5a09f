//! Telling the model whether it was the sandbox that stopped a command.

use std::path::{Path, PathBuf};

use wisp_types::event::SandboxRefusal;

use crate::{Access, Network, Profile};

/// How Landlock, bubblewrap, Seatbelt, Homebrew, Node and Python word a refusal, in lower case.
const REFUSALS: [&str; 8] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "not writable",
    "device or resource busy",
    "eacces",
    "erofs",
    "eperm",
];

const NETWORK_FAILURES: [&str; 9] = [
    "network is unreachable",
    "could not resolve",
    "name resolution",
    "couldn't connect",
    "failed to connect",
    "connection refused",
    "enetunreach",
    "eai_again",
    "nodename nor servname",
];

/// What programs say when they cannot reach ssh-agent, without saying where it is.
const AGENT_FAILURES: [&str; 4] =
    ["agent socket", "authentication agent", "connecting to agent", "no private key found"];

const MAX_PATHS: usize = 5;

/// A command that failed, or that the launcher refused a socket.
pub struct Failure<'a> {
    pub output: &'a str,
    pub directory: &'a Path,
    pub refused_sockets: &'a [PathBuf],
    pub agent_socket: Option<&'a Path>,
    pub may_ask_for_outside: bool,
    /// The backend is Landlock alone, which closes a folder to new files if a protected path is below it.
    pub closes_folders: bool,
}

/// What is at a path now.
pub struct Located {
    /// With no symlink in it.
    pub path: PathBuf,
    pub exists: bool,
    pub is_socket: bool,
}

#[derive(Debug, PartialEq)]
pub struct Note {
    pub verdict: SandboxRefusal,
    pub paths: Vec<PathBuf>,
    pub text: String,
}

/// `None` when nothing in the output looks like a refusal.
pub fn explain(failure: &Failure, profile: &Profile, locate: impl Fn(&Path) -> Located) -> Option<Note> {
    let lower = failure.output.to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let agent = failure.agent_socket.filter(|_| mentions(&AGENT_FAILURES)).map(PathBuf::from);
    let named = named_paths(failure.output).into_iter().map(|path| failure.directory.join(path));
    let places: Vec<_> =
        failure.refused_sockets.iter().cloned().chain(agent).chain(named).map(|path| locate(&path)).collect();
    let those = |test: &dyn Fn(&Located) -> bool| {
        let mut paths: Vec<_> = places.iter().filter(|place| test(place)).map(|place| place.path.clone()).collect();
        paths.sort();
        paths.dedup();
        paths.truncate(MAX_PATHS);
        paths
    };
    let sockets =
        those(&|place| place.is_socket && !profile.sockets.iter().any(|allowed| place.path.starts_with(allowed)));
    let hidden = those(&|place| profile.access(&place.path) == Access::Hidden);
    let outside = those(&|place| profile.access(&place.path) == Access::ReadOnly);
    let closed = those(&|place| {
        failure.closes_folders
            && !place.exists
            && place.path.parent().is_some_and(|folder| profile.is_granted_by_child(folder))
    });
    let roots = match profile.writable_roots() {
        roots if roots.is_empty() => "nowhere".into(),
        roots => format!("only under {}", listed(&roots)),
    };
    let (verdict, text, paths) = if !sockets.is_empty() {
        let text = format!(
            "the sandbox refused connecting to {}; the person can allow it in commandPolicy.sandbox.allowSockets.",
            listed(&sockets)
        );
        (SandboxRefusal::Refused, text, sockets)
    } else if !hidden.is_empty() && outside.is_empty() {
        (
            SandboxRefusal::Refused,
            format!("the sandbox keeps {} private: it can be neither read nor written.", listed(&hidden)),
            hidden,
        )
    } else if !outside.is_empty() {
        (
            SandboxRefusal::Refused,
            format!("the sandbox refused writing to {}. Commands may write {roots}.", listed(&outside)),
            outside,
        )
    } else if !closed.is_empty() {
        let text = format!(
            "the sandbox refused making {}: Landlock allows nothing new beside a protected path. The person can make \
                it; $TMPDIR is open.",
            listed(&closed)
        );
        (SandboxRefusal::Refused, text, closed)
    } else if profile.network == Network::Off
        && (mentions(&NETWORK_FAILURES) || places.is_empty() && lower.contains("socket"))
    {
        (
            SandboxRefusal::Refused,
            "the network is off, because commandPolicy.sandbox.allowNetwork is false.".into(),
            Vec::new(),
        )
    } else if profile.network == Network::Proxy && mentions(&NETWORK_FAILURES) {
        (
            SandboxRefusal::Guess,
            "the only way out is the proxy in $HTTPS_PROXY, because commandPolicy.sandbox.allowedDomains is set."
                .into(),
            Vec::new(),
        )
    } else if !places.is_empty() {
        let inside = those(&|_| true);
        let text = format!(
            "{} is inside the writable folders, so it was not the sandbox that refused; check its own permissions.",
            listed(&inside)
        );
        return Some(Note { verdict: SandboxRefusal::NotTheSandbox, paths: inside, text });
    } else if mentions(&REFUSALS) {
        (
            SandboxRefusal::Guess,
            format!(
                "the error names no path. The sandbox may have refused it; no policy rule did. Commands may write \
                    {roots}."
            ),
            Vec::new(),
        )
    } else {
        return None;
    };
    let offer =
        if failure.may_ask_for_outside { " If it must, you may ask to run it with outsideSandbox." } else { "" };
    Some(Note { verdict, paths, text: text + offer })
}

fn listed(paths: &[impl AsRef<Path>]) -> String {
    paths.iter().map(|path| path.as_ref().to_string_lossy()).collect::<Vec<_>>().join(", ")
}

/// The path that each refusal is about.
fn named_paths(output: &str) -> Vec<&str> {
    let (mut paths, mut in_list) = (Vec::new(), false);
    for line in output.lines().map(str::trim) {
        let lower = line.to_ascii_lowercase();
        if in_list && line.starts_with('/') && !line.contains(": ") {
            paths.push(line);
        } else if let Some(at) = REFUSALS.iter().filter_map(|phrase| lower.find(phrase)).min() {
            // Homebrew lists its folders on the lines below.
            in_list = lower.contains("not writable") && line.ends_with(':');
            paths.extend(path_in(line, at));
        } else {
            in_list = false;
        }
    }
    paths.truncate(8 * MAX_PATHS);
    paths
}

/// The last quoted text, else the last absolute path, else the name just before the error at `error_at`.
fn path_in(line: &str, error_at: usize) -> Option<&str> {
    // The shell and many programs start with their own path.
    let start = line.find(": ").filter(|&colon| colon + 2 < error_at).map_or(0, |colon| colon + 2);
    let message = line.get(start..)?;
    let quoted = [("'", "'"), ("‘", "’"), ("\"", "\""), ("`", "`")].iter().find_map(|(open, close)| {
        let (before, _) = message.rsplit_once(close)?;
        Some(before.rsplit_once(open)?.1).filter(|text| !text.is_empty() && !text.contains(": "))
    });
    let before_error = line.get(start..error_at).and_then(|text| text.strip_suffix(": ")).filter(|_| start > 0);
    let field = before_error.and_then(|text| text.rsplit(": ").next());
    let absolute = || match field
        .and_then(|field| Some(&field[field.find(" /").map(|at| at + 1).or(field.starts_with('/').then_some(0))?..]))
    {
        Some(path) => Some(path),
        None => message
            .split_whitespace()
            .rfind(|word| word.starts_with('/'))
            .map(|word| word.trim_end_matches([':', ',', '.', ')'])),
    };
    let relative =
        || field.map(|field| field.strip_prefix("cannot create ").unwrap_or(field)).filter(|name| !name.contains(' '));
    quoted.or_else(absolute).or_else(relative)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::tests::example;

    fn note(output: &str) -> Option<(SandboxRefusal, String)> {
        let failure = Failure {
            output,
            directory: "/tmp/a/project".as_ref(),
            refused_sockets: &[],
            agent_socket: None,
            may_ask_for_outside: true,
            closes_folders: false,
        };
        let note = explain(&failure, &example(), |path| Located { path: path.into(), exists: true, is_socket: false })?;
        assert_eq!(note.text.contains("outsideSandbox"), note.verdict != SandboxRefusal::NotTheSandbox);
        Some((note.verdict, listed(&note.paths)))
    }

    #[test]
    fn each_wording_gives_the_path() {
        for output in [
            "touch: cannot touch '/opt/my file': Read-only file system",
            "/bin/sh: 1: cannot create /opt/my file: Permission denied",
            "touch: /opt/my file: Operation not permitted",
            "Error: The following directories are not writable by your user:\n/opt/my file\n\nYou should change them",
            "PermissionError: [Errno 13] Permission denied: '/opt/my file'",
            "Error: EROFS: read-only file system, open '/opt/my file'",
            "cp: cannot create regular file ‘/opt/my file’: Permission denied",
        ] {
            assert_eq!(note(output), Some((SandboxRefusal::Refused, "/opt/my file".into())), "{output}");
        }
    }

    #[test]
    fn a_file_in_the_project_is_not_blamed_on_the_sandbox() {
        for output in [
            "cat: locked: Permission denied",
            "/bin/sh: 1: cannot create locked: Permission denied",
            "/bin/sh: locked: Permission denied",
        ] {
            assert_eq!(note(output), Some((SandboxRefusal::NotTheSandbox, "/tmp/a/project/locked".into())), "{output}");
        }
    }

    #[test]
    fn with_no_path_it_is_a_guess_and_with_no_refusal_there_is_no_note() {
        assert_eq!(note("error: Operation not permitted (os error 1)"), Some((SandboxRefusal::Guess, String::new())));
        assert_eq!(note("ls: cannot access '/opt/x': No such file or directory"), None);
    }
}
