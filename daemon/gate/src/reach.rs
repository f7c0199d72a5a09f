//! What a line's text puts at stake: for telling the person, and never for deciding.

use crate::paths::{self, Surroundings};
use crate::rating;
use crate::rules::{Call, Rating, TABLE};
use crate::shell::{self, Arg};

const REMOVERS: [&str; 5] = ["rm", "rmdir", "unlink", "shred", "trash"];
/// Programs that change each operand.
const CHANGERS: [&str; 8] = ["mv", "tee", "truncate", "touch", "mkdir", "chmod", "sed", "perl"];
/// Programs that write to their last.
const COPIERS: [&str; 4] = ["cp", "ln", "install", "rsync"];
/// Every rule for something that leaves the machine has one of these in its reason.
const NETWORK_WORDS: [&str; 8] =
    ["network", "remote", "registry", "installs", "publishes", "cloud", "deploys", "sends data"];

/// An absolute path, or a pattern for some.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub path: String,
    pub is_pattern: bool,
}

/// A git command that throws work away.
#[derive(Debug, Clone, PartialEq)]
pub struct Discard {
    pub directory: String,
    /// The arguments with which git would only list it.
    pub query: Vec<String>,
    /// The files would go, and not only their changes.
    pub deletes: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Reach {
    pub removes: Vec<Target>,
    pub writes: Vec<Target>,
    pub discards: Vec<Discard>,
    pub changes_repository: bool,
    pub uses_network: bool,
}

pub fn reach(line: &str, here: &Surroundings) -> Reach {
    let (mut here, mut reach) = (here.clone(), Reach::default());
    for command in shell::read(line).commands.iter().filter(|command| !command.guessed) {
        let call = Call::of(command, &TABLE);
        let concerns = rating::concerns(&call, &here);
        let target = |arg: &Arg| {
            let is_file = !arg.is_unknown() && !arg.text.is_empty() && !paths::is_sink(&arg.text);
            is_file.then(|| Target { path: here.resolve(&arg.text), is_pattern: arg.glob })
        };
        let acting: Vec<_> = concerns.iter().filter(|concern| concern.rating > Rating::Safe).collect();
        reach.uses_network |= acting.iter().any(|it| NETWORK_WORDS.iter().any(|word| it.reason.contains(word)));
        reach.writes.extend(command.writes.iter().filter_map(target));
        let operands = call.operands.iter().copied();
        match call.name {
            "cd" | "pushd" => here.directory = here.resolve(call.operands.first().map_or("~", |it| it.path())),
            _ if acting.is_empty() => {}
            "git" => {
                let discard = discard(&call, &here);
                reach.changes_repository |= discard.is_none() || call.verb() == "reset";
                reach.discards.extend(discard);
            }
            name if REMOVERS.contains(&name) => reach.removes.extend(operands.filter_map(target)),
            name if COPIERS.contains(&name) => reach.writes.extend(operands.last().and_then(target)),
            // A mode or a script comes first, and is no path.
            name if CHANGERS.contains(&name) => {
                let has_script = ["chmod", "sed", "perl"].contains(&name) && !call.has("-e");
                reach.writes.extend(operands.skip(has_script.into()).filter_map(target));
            }
            _ => {}
        }
    }
    reach
}

fn discard(call: &Call, here: &Surroundings) -> Option<Discard> {
    let paths: Vec<_> = call.operands.iter().skip(1).filter(|it| !it.is_unknown()).map(|it| it.text.as_str()).collect();
    let is_forced = call.has("-f") || call.has("--force") || call.has("--discard-changes");
    let changes = ["diff", "--no-ext-diff", "--name-only", "--diff-filter=d"];
    let query = match call.verb() {
        "clean" => {
            let reach = ["-d", "-x", "-X"].into_iter().filter(|option| call.has(option));
            let spared = call.options.iter().filter_map(|it| it.value_of("-e").or(it.value_of("--exclude")));
            let options = reach.chain(spared.flat_map(|pattern| ["-e", pattern]));
            ["clean", "-n"].into_iter().chain(options).chain(["--"]).chain(paths).collect()
        }
        "reset" if call.has("--hard") => [&changes[..], &["HEAD", "--"]].concat(),
        "checkout" | "switch" if is_forced && !call.has("--") => [&changes[..], &["HEAD", "--"]].concat(),
        "restore" if (call.has("--staged") || call.has("-S")) && !call.has("--worktree") && !call.has("-W") => {
            return None;
        }
        "checkout" if !call.has("--") && !paths.iter().any(|path| path.contains(['.', '/'])) => return None,
        "checkout" | "restore" if paths.contains(&"HEAD") => [&changes[..], &["HEAD", "--"], &paths].concat(),
        "checkout" | "restore" => [&changes[..], &["--"], &paths].concat(),
        _ => return None,
    };
    let folder = call.options.iter().find_map(|option| option.value_of("-C"));
    Some(Discard {
        directory: here.resolve(folder.unwrap_or(".")),
        query: query.into_iter().map(String::from).collect(),
        deletes: call.verb() == "clean",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(line: &str) -> Reach {
        reach(line, &Surroundings { home: "/h".into(), directory: "/h/p".into() })
    }

    #[test]
    fn paths_are_followed_through_cd_and_only_what_is_known_is_named() {
        let reach = of("cd src && rm -r a '../b c' $X *.o 2>/dev/null; cp x ~/y; chmod +x run; cat big > /tmp/z");
        let paths = |targets: Vec<Target>| targets.into_iter().map(|it| it.path).collect::<Vec<_>>();
        assert_eq!(paths(reach.removes), ["/h/p/src/a", "/h/p/b c", "/h/p/src/*.o"]);
        assert_eq!(paths(reach.writes), ["/h/y", "/h/p/src/run", "/tmp/z"]);
    }

    #[test]
    fn what_git_would_discard_is_asked_for_without_doing_it() {
        let query =
            |line| of(line).discards.pop().map(|it| it.query.join(" ").replace("--no-ext-diff --name-only ", ""));
        assert_eq!(query("git clean -fdx docs").unwrap(), "clean -n -d -x -- docs");
        assert_eq!(query("git checkout -- .").unwrap(), "diff --diff-filter=d -- .");
        assert_eq!(query("git reset --hard HEAD~1").unwrap(), "diff --diff-filter=d HEAD --");
        assert_eq!(["git checkout main", "git restore --staged a", "git clean -n"].map(query), [None, None, None]);
    }

    #[test]
    fn history_and_the_network_are_told_from_reading() {
        let flags = |line| (of(line).changes_repository, of(line).uses_network);
        assert_eq!(
            ["git commit -m x", "git push", "curl example.com", "git log"].map(flags),
            [(true, false), (true, true), (false, true), (false, false)]
        );
    }
}
