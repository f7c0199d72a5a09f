//! Commands that read, print or send credentials.

use super::Concern;
use crate::credentials::{is_credential, is_secret_name};
use crate::paths::Surroundings;
use crate::rules::{Call, Rating, TABLE};
use crate::shell::Arg;

/// Programs whose first operand is a pattern or a script, unless an option gave one.
const SEARCHERS: [&str; 8] = ["grep", "rg", "ag", "ack", "sed", "awk", "jq", "yq"];
/// Programs whose last operand is only written.
const COPIERS: [&str; 5] = ["cp", "mv", "ln", "install", "tee"];
/// Options whose value is never shown or sent: a key to log in with, a pattern, a file to make.
const UNSHOWN: &str = "-i -e -g -m -o --exclude --exclude-dir --glob --message --env-file --kubeconfig --key --cert \
    --cacert \
    --regexp --output -out -keyout";

/// The paths whose content the command may show or send.
pub fn paths_read<'a>(call: &'a Call) -> impl Iterator<Item = &'a str> {
    let mut operands = call.operands.as_slice();
    let git_shows = ["show", "diff", "grep", "cat-file", "blame", "add"].contains(&call.verb());
    if TABLE.programs.names_only.contains(call.name)
        || call.name == "git" && !git_shows
        || ["ssh-add", "ssh-keygen", "rm"].contains(&call.name)
    {
        operands = &[];
    } else if SEARCHERS.contains(&call.name) && !["-e", "-f", "--regexp"].iter().any(|option| call.has(option)) {
        operands = operands.get(1..).unwrap_or_default();
    } else if COPIERS.contains(&call.name) {
        operands = operands.split_last().map_or(&[], |(_, sources)| sources);
    }
    // An option that the table does not know to take a value still hides the word after it.
    let args = call.command.args();
    let is_unshown = |option: &str| UNSHOWN.split_ascii_whitespace().any(|unshown| unshown == option);
    let follows_unshown = move |operand: &&&Arg| {
        let is_long_or_login = |option: &str| {
            option.len() > 2 && is_unshown(option) || option == "-i" && ["ssh", "scp", "sftp"].contains(&call.name)
        };
        args.windows(2).take(64).any(|pair| std::ptr::eq(&pair[1], **operand) && is_long_or_login(&pair[0].text))
    };
    let values = call
        .options
        .iter()
        .filter(move |option| !is_unshown(option.word) && !operands.is_empty())
        .filter_map(|option| option.value);
    let named = operands.iter().filter(move |operand| !follows_unshown(operand)).map(|operand| operand.path());
    // `file=@path`, `if=path` and `HEAD:path` each name a path.
    let paths = named.chain(values).map(|text| text.rsplit(['@', '=', ':']).next().unwrap_or(text));
    paths
        .chain(call.command.reads.iter().map(|source| source.path()))
        .filter(|path| !path.starts_with("//") || path.contains("/."))
}

pub fn concern(call: &Call, here: &Surroundings) -> Option<Concern> {
    let is_path = |text: &&str| !text.is_empty() && (!text.contains([' ', '\n']) || text.starts_with(['~', '/']));
    if let Some(path) = paths_read(call).filter(is_path).find(|path| is_credential(path, here)) {
        return Some(Concern::new(Rating::Dangerous, format!("reads credentials in {path}")));
    }
    let reveals = ["echo", "printf", "print", "cat", "tee", "base64"].contains(&call.name)
        || TABLE.programs.uploaders.contains(call.name);
    let expanded = call.command.args().iter().chain(&call.command.input).filter(|arg| reveals && arg.is_unknown());
    let named = call.operands.iter().filter(|_| call.name == "printenv").map(|operand| operand.text.as_str());
    let secret = expanded.flat_map(|arg| variables_in(&arg.text)).chain(named).find(|name| is_secret_name(name))?;
    Some(Concern::new(Rating::Dangerous, format!("prints or sends the secret in ${secret}")))
}

/// The variables whose values end up in this text. `${NAME:+set}` and `${#NAME}` give nothing away.
fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|after| {
        let rest = after.strip_prefix('{').unwrap_or(after);
        let (name, operator) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len()));
        (!operator.starts_with(":+") && !operator.starts_with('+')).then_some(name)
    })
}
