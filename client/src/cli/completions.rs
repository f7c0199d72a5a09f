//! `wisp completions`: the shells' completion scripts, and the man pages.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Subcommand, ValueEnum};
use wisp_types::Failure;

use super::Arguments;
use crate::error::Result;
use crate::terminal::print;

#[derive(Subcommand)]
pub enum Completions {
    /// Print the script for zsh
    Zsh,
    /// Print the script for bash
    Bash,
    /// Print the script for fish
    Fish,
    /// Write the script where the shell looks for it
    Install {
        /// [default: from $SHELL]
        shell: Option<Shell>,
        /// Only print where that is
        #[arg(long)]
        print_path: bool,
    },
    /// Write the man pages
    Man {
        /// [default: ~/.local/share/man/man1]
        folder: Option<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Shell {
    Zsh,
    Bash,
    Fish,
}

fn folder(variable: &str, below_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    Ok(named
        .or_else(|| Some(std::env::home_dir()?.join(below_home)))
        .ok_or_else(|| Failure::runtime("there is no home folder; set HOME"))?)
}

impl Shell {
    fn own() -> Result<Self> {
        let path = std::env::var("SHELL").unwrap_or_default();
        let shell = Self::from_str(path.rsplit('/').next().unwrap_or_default(), true);
        Ok(shell.map_err(|_| Failure::usage("$SHELL is not zsh, bash or fish; name one of those"))?)
    }

    fn script(self) -> Vec<u8> {
        let shell = match self {
            Self::Zsh => clap_complete::Shell::Zsh,
            Self::Bash => clap_complete::Shell::Bash,
            Self::Fish => clap_complete::Shell::Fish,
        };
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "wisp", &mut script);
        script
    }

    fn path(self) -> Result<PathBuf> {
        Ok(match self {
            Self::Zsh => folder("XDG_DATA_HOME", ".local/share")?.join("zsh/site-functions/_wisp"),
            Self::Bash => folder("XDG_DATA_HOME", ".local/share")?.join("bash-completion/completions/wisp"),
            Self::Fish => folder("XDG_CONFIG_HOME", ".config")?.join("fish/completions/wisp.fish"),
        })
    }
}

fn writing(folder: &Path, write: impl FnOnce() -> io::Result<()>) -> Result {
    let written = std::fs::create_dir_all(folder).and_then(|()| write());
    Ok(written.map_err(|error| Failure::runtime(format!("cannot write in {}: {error}", folder.display())))?)
}

impl Completions {
    pub fn run(self) -> Result {
        let shell = match self {
            Self::Zsh => Shell::Zsh,
            Self::Bash => Shell::Bash,
            Self::Fish => Shell::Fish,
            Self::Install { shell, print_path } => {
                let shell = shell.map_or_else(Shell::own, Ok)?;
                let path = shell.path()?;
                if print_path {
                    return print(&path.display().to_string());
                }
                let folder = path.parent().unwrap_or(&path);
                writing(folder, || std::fs::write(&path, shell.script()))?;
                let advice =
                    format!("\nzsh finds it if .zshrc has this before compinit: fpath+=({})", folder.display());
                return print(&format!("wrote {}{}", path.display(), if shell == Shell::Zsh { &advice } else { "" }));
            }
            Self::Man { folder: named } => {
                let pages =
                    named.map_or_else(|| folder("XDG_DATA_HOME", ".local/share").map(|it| it.join("man/man1")), Ok)?;
                writing(&pages, || clap_mangen::generate_to(Arguments::command(), &pages))?;
                return print(&format!("wrote the man pages in {}", pages.display()));
            }
        };
        Ok(io::stdout().write_all(&shell.script())?)
    }
}
