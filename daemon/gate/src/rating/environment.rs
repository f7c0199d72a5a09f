//! Variables that make a harmless program run something else.

use super::Concern;
use crate::rules::Rating;
use crate::shell::{Arg, Command};

const LOADERS: &str = "BASH_ENV ENV SHELL SHELLOPTS BASHOPTS PS4 PROMPT_COMMAND IFS ZDOTDIR HOME XDG_CONFIG_HOME \
    GCONV_PATH \
    PYTHONSTARTUP PYTHONHOME PERL5OPT PERL5LIB RUBYOPT JAVA_TOOL_OPTIONS RUSTC RUSTC_WRAPPER \
    RUSTC_WORKSPACE_WRAPPER LESSOPEN LESSCLOSE RIPGREP_CONFIG_PATH TAR_OPTIONS CURL_HOME WGETRC SSH_ASKPASS \
    SUDO_ASKPASS \
    GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND GIT_TEMPLATE_DIR GIT_DIR \
    GIT_COMMON_DIR";

const LOADER_PREFIXES: [&str; 4] = ["LD_", "DYLD_", "GIT_CONFIG", "BASH_FUNC_"];

fn is_loader(name: &str, value: &Arg) -> bool {
    match name {
        "PATH" => !value.text.split(':').all(is_installed_folder),
        // `IFS=, read a b` is everyday shell.
        "IFS" => {
            !["$\\t", "$\\n"].contains(&value.text.as_str())
                && value.text.contains(|c: char| c.is_alphanumeric() || c == '/')
        }
        "NODE_OPTIONS" => {
            !value.text.split(' ').all(|option| option.starts_with("--max-") || option.starts_with("--no-"))
        }
        _ if name.ends_with("PAGER") || name.ends_with("EDITOR") || name == "VISUAL" => {
            !["", "cat", "true", ":", "less"].contains(&value.text.as_str())
        }
        _ => {
            LOADERS.split_ascii_whitespace().any(|loader| loader == name)
                || LOADER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        }
    }
}

/// A folder on `PATH` that a confined command cannot have planted a program in.
fn is_installed_folder(folder: &str) -> bool {
    const PLACES: [&str; 8] = ["/usr/", "/bin", "/sbin", "/opt/", "/snap/", "/nix/", "/Applications/", "/Library/"];
    let is_home_tool =
        folder.starts_with("~/.") && !folder.starts_with("~/.cache") || ["~/bin", "~/go/bin"].contains(&folder);
    let is_placed = is_home_tool || PLACES.iter().any(|place| folder.starts_with(place));
    ["$PATH", "${PATH}"].contains(&folder) || is_placed && !folder.contains("..") && !folder.contains('$')
}

/// The variable, if the command sets one that changes what programs load or run.
pub fn changes_what_runs(command: &Command) -> Option<&str> {
    command.assignments.iter().find(|(name, value)| is_loader(name, value)).map(|(name, _)| name.as_str())
}

pub fn concern(command: &Command) -> Option<Concern> {
    let turns_off_tls = |(name, value): &(String, Arg)| match name.as_str() {
        "NODE_TLS_REJECT_UNAUTHORIZED" | "PYTHONHTTPSVERIFY" => value.text == "0",
        name => name == "GIT_SSL_NO_VERIFY",
    };
    if command.assignments.iter().any(turns_off_tls) {
        return Some(Concern::new(Rating::Dangerous, "switches off certificate checks"));
    }
    if command
        .assignments
        .iter()
        .any(|(name, value)| ["HUSKY", "LEFTHOOK"].contains(&name.as_str()) && value.text == "0")
    {
        return Some(Concern::new(Rating::Dangerous, "switches off git's hooks"));
    }
    changes_what_runs(command)
        .map(|name| Concern::new(Rating::Moderate, format!("sets {name}, which changes what programs load or run")))
}
