//! The names in a project and the start of a file, for a model that is too small to think of looking.

use std::collections::VecDeque;
use std::io::Read;

use wisp_types::text::{clip, inert_line};
use wisp_types::{Level, encoding};

use crate::{Step, Visit};

const MAX_NAMES: usize = 30;
/// A folder with more is named, and not entered.
const MAX_ENTRIES: usize = 1000;
const UNINTERESTING: [&str; 5] = ["node_modules", "target", "__pycache__", "venv", "vendor"];

/// A file of up to this many bytes is shown whole, and a longer one by its first lines.
const WHOLE_BYTES: u64 = 700;
const FIRST_LINES: usize = 3;

impl Visit {
    /// The start of a text file, and whether that is all of it. It is read and recorded as by `read_file`, but only if
    /// nobody has to be asked.
    pub async fn peek(&self, step: Step<'_>, name: &str) -> Option<(String, bool)> {
        let (_, real) = self.locate(name).ok()?;
        let here = self.surroundings(&self.caller.directory);
        [name, &real].iter().all(|path| wisp_gate::assess_read(path, &here).level() == Level::Safe).then_some(())?;
        let mut bytes = Vec::new();
        self.open(step, name).await.ok()?.take(WHOLE_BYTES + 1).read_to_end(&mut bytes).ok()?;
        let (is_whole, text) = (bytes.len() as u64 <= WHOLE_BYTES, encoding::decode(&bytes));
        let lines: Vec<_> = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(if is_whole { usize::MAX } else { FIRST_LINES })
            .collect();
        (!text.contains('\0') && !lines.is_empty())
            .then(|| (step.recorder.markers().mask_output(&lines.join("\n")).into(), is_whole))
    }

    /// The shallowest files, and the folders that there was no room to enter. It is what `ls` would show unasked, so
    /// there are none where that would ask, or outside a project.
    pub fn glance(&self) -> Vec<String> {
        let (root, is_hidden) = (&self.caller.directory, self.hides());
        let may_look =
            !self.policy.asks_all() && !self.policy.threshold.asks_at(Level::Safe) && self.policy.allow.is_empty();
        let mut folders = VecDeque::from_iter(
            (may_look && wisp_sandbox::project_root(root, &self.home).is_some()).then(|| root.clone()),
        );
        let mut names = Vec::new();
        while let Some(folder) = folders.pop_front() {
            let name_of = |path: &std::path::Path| {
                inert_line(&clip(&path.strip_prefix(root).unwrap_or(path).to_string_lossy(), 100)).into_owned()
            };
            let is_shown = |entry: &std::fs::DirEntry| {
                let name = entry.file_name().to_string_lossy().into_owned();
                (!name.starts_with('.') || name == ".gitignore")
                    && !UNINTERESTING.contains(&name.as_str())
                    && !is_hidden(&entry.path())
            };
            let mut entries: Vec<_> =
                folder.read_dir().into_iter().flatten().flatten().take(MAX_ENTRIES).filter(is_shown).collect();
            entries.sort_by_key(std::fs::DirEntry::file_name);
            if folder != *root && (entries.is_empty() || names.len() + folders.len() + entries.len() > MAX_NAMES) {
                names.push(name_of(&folder) + "/");
                continue;
            }
            for entry in entries.iter().take(MAX_NAMES) {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back(entry.path())
                } else {
                    names.push(name_of(&entry.path()))
                }
            }
        }
        names
    }
}
