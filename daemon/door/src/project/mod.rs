//! The files by which a project speaks to wisp. Whoever wrote the project wrote them, so they can only tighten the rules.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wisp_sandbox::project_root;
use wisp_store::config::{self, Loaded, project};
use wisp_types::{Failure, Mode, encoding};

use crate::Visit;
use crate::paths::{open_regular, real_path};

pub const CONFIG: &str = ".wisp/config.json";
const INSTRUCTIONS: &str = "AGENTS.md";

/// The session's folder and those above it within its outermost repository, outermost first.
pub(crate) struct Folders(Vec<PathBuf>);

/// The person's settings as a project has tightened them.
pub(crate) struct Tightened {
    pub settings: Arc<Loaded>,
    /// Every mode that the project asks for.
    pub modes: Vec<Mode>,
    pub warnings: Vec<String>,
}

impl Folders {
    pub fn new(directory: &Path, home: &Path, wisp_home: &Path) -> Self {
        let is_projects = |folder: &&Path| project_root(folder, home).is_some() && folder.join(".wisp") != wisp_home;
        let mut folders: Vec<_> = directory.ancestors().take_while(is_projects).map(PathBuf::from).collect();
        // Not the nearest repository: a command could make one, to be rid of the rules above it.
        folders.truncate(folders.iter().rposition(|folder| folder.join(".git").exists()).unwrap_or(0) + 1);
        folders.reverse();
        Self(folders)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    pub fn top(&self) -> Option<&Path> {
        self.iter().next()
    }

    /// Where a file really is. A link that leads out of the project could be to one of the person's secrets.
    fn locate(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        if !path.exists() {
            return Ok(None);
        }
        let real = Some(path.canonicalize()?).filter(|real| self.top().is_some_and(|top| real.starts_with(top)));
        real.map(Some).ok_or_else(|| io::Error::other("it is a link that leads out of the project"))
    }

    /// One of the project's JSON files, if it has that one.
    pub fn read(&self, path: &Path) -> Result<Option<String>, String> {
        // Only what is within `.wisp` is kept from commands.
        let leaves = |folder: &Path| path.canonicalize().is_ok_and(|real| !real.starts_with(real_path(folder)));
        if path.ends_with(CONFIG) && path.parent().is_some_and(leaves) {
            return Err("it is a link that leads out of .wisp".into());
        }
        let text = self.locate(path).and_then(|real| real.map(|real| start_of(&real, project::MAX_BYTES)).transpose());
        match text.map_err(|error| error.to_string())? {
            Some((_, false)) => Err("it is larger than 64 KiB".into()),
            text => Ok(text.map(|(text, _)| text)),
        }
    }

    /// A config that cannot be read stops the session: it may have been meant to forbid something.
    pub fn tighten(&self, own: Arc<Loaded>) -> Result<Tightened, Failure> {
        let mut tightened = Tightened { settings: own, modes: Vec::new(), warnings: Vec::new() };
        for folder in self.iter() {
            let path = folder.join(CONFIG);
            let malformed =
                |problem| Failure::usage(format!("{} is malformed: {problem}. Mend it, or delete it", path.display()));
            let Some(text) = self.read(&path).map_err(malformed)? else { continue };
            let Loaded { mut config, warnings } = Loaded::clone(&tightened.settings);
            let said = project::tighten(&mut config, &text, folder).map_err(malformed)?;
            let idle = config::idle_settings(&config).filter(|warning| !warnings.contains(warning));
            let new = said.warnings.into_iter().chain(idle).map(|warning| format!("{}: {warning}", path.display()));
            tightened.warnings.extend(new);
            tightened.modes.extend(said.mode);
            tightened.settings = Arc::new(Loaded { config, warnings });
        }
        Ok(tightened)
    }
}

/// Also gives whether that is all of it.
fn start_of(path: &Path, most_bytes: u64) -> io::Result<(String, bool)> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(most_bytes + 1).read_to_end(&mut bytes)?;
    Ok((encoding::decode(&bytes), bytes.len() as u64 <= most_bytes))
}

impl Visit {
    /// The text of each `AGENTS.md`, outermost first, in at most `budget` bytes. Also gives what the person should know.
    pub fn project_instructions(&self, budget: usize) -> (String, Vec<String>) {
        let (mut texts, mut notes, mut room) = (Vec::new(), Vec::new(), budget);
        let paths: Vec<_> = self.folders.iter().map(|folder| folder.join(INSTRUCTIONS)).collect();
        // The nearest has the first claim on the room.
        for path in paths.iter().rev() {
            match self.instructions_in(path) {
                Ok(None) => {}
                Ok(Some(text)) => {
                    let fitting = whole_lines(&text, room);
                    notes.extend((fitting.len() < text.len()).then(|| {
                        format!("{}: the model has room for only its first {} bytes", path.display(), fitting.len())
                    }));
                    room -= fitting.len();
                    texts.insert(0, fitting.to_owned());
                }
                Err(error) => notes.push(format!("{} is left out: {error}", path.display())),
            }
        }
        (texts.join("\n\n").trim().into(), notes)
    }

    fn instructions_in(&self, path: &Path) -> io::Result<Option<String>> {
        let Some(real) = self.folders.locate(path)? else { return Ok(None) };
        let rating = wisp_gate::assess_read(&real.to_string_lossy(), &self.surroundings(&self.caller.directory));
        if rating.level() > wisp_types::Level::Safe || self.sandbox_hides()(&real) {
            return Err(io::Error::other("it is, or leads to, a file that is kept private"));
        }
        let (text, _) = start_of(&real, project::MAX_BYTES)?;
        Ok(Some(text.replace("\r\n", "\n").replace('\r', "\n").trim().into()))
    }
}

/// As much of the start as fits, ending with a line where one ends near.
fn whole_lines(text: &str, room: usize) -> &str {
    let start = &text[..text.floor_char_boundary(room)];
    start.rfind('\n').filter(|at| text.len() > room && *at > room / 2).map_or(start, |at| &start[..at])
}

#[cfg(test)]
mod tests;
