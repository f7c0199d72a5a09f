//! The project's files that a command names, which its trust covers.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wisp_types::extension::NamedFile;

use crate::commands::real_path;
use crate::files::open_regular;

const MAX_FILES: usize = 200;
const MAX_BYTES: u64 = 256 << 20;
const MAX_FOLDERS: usize = 16;

/// Whatever in a line could be a path. Too many do no harm, since only those that are files count.
fn candidates(line: &str) -> BTreeSet<String> {
    let commands = wisp_gate::shell::read(line).commands;
    let args = commands.iter().flat_map(|it| {
        it.runner.iter().chain(&it.words).chain(&it.reads).chain(it.assignments.iter().map(|(_, value)| value))
    });
    let words: Vec<_> = args.map(|arg| arg.text.as_str()).chain([line]).collect();
    let pieces = words.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "=:,;&|<>()'\"`".contains(c)));
    // `$ROOT/check.sh` and `$(pwd)/check.sh` are taken for `check.sh`.
    let spellings = |word: &'_ str| {
        let below = word.split_once('/').filter(|(start, _)| start.contains('$') || start.is_empty());
        let default = word.strip_prefix('-').map(|rest| rest.replace('}', ""));
        [Some(word.to_owned()), below.map(|(_, rest)| rest.to_owned()), default].into_iter().flatten()
    };
    words.iter().copied().chain(pieces).flat_map(spellings).filter(|word| !word.is_empty()).collect()
}

/// Those that the line only writes are left out: a hook's log would otherwise end its own trust.
fn only_written(line: &str) -> BTreeSet<String> {
    let commands = wisp_gate::shell::read(line).commands;
    let written: Vec<_> = commands.iter().flat_map(|it| &it.writes).map(|arg| &arg.text).collect();
    let is_not_read =
        |path: &&String| line.matches(path.as_str()).count() <= written.iter().filter(|other| other == &path).count();
    written.iter().copied().filter(is_not_read).cloned().collect()
}

fn sha256(path: &Path, room: &mut u64) -> io::Result<String> {
    let (mut file, mut digest, mut buffer) = (open_regular(&path.canonicalize()?)?, Sha256::new(), vec![0; 64 << 10]);
    let too_large = || io::Error::other("the files that it names are larger than 256 MiB in all");
    *room = room.checked_sub(file.metadata()?.len()).ok_or_else(too_large)?;
    while let length @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..length]);
    }
    Ok(hex::encode(digest.finalize()))
}

/// The line runs in `folder`, which is within `top`.
pub fn named_files(line: &str, folder: &Path, top: &Path) -> Result<Vec<NamedFile>, String> {
    let words = &candidates(line) - &only_written(line);
    // The link is the project's, wherever it leads.
    let inside =
        |path: PathBuf| Some(real_path(path.parent()?).join(path.file_name()?)).filter(|it| it.starts_with(top));
    let entered = words.iter().filter_map(|word| inside(folder.join(word))).filter(|path| path.is_dir());
    let folders: Vec<_> = [folder.to_owned()].into_iter().chain(entered.take(MAX_FOLDERS)).collect();
    let paths =
        folders.iter().flat_map(|folder| words.iter().map(move |word| (folder, word))).flat_map(|(folder, word)| {
            let is_glob = word.contains(['*', '?', '['])
                && !word.contains("**")
                && !word.starts_with('/')
                && !word.contains("..");
            let pattern = is_glob.then(|| format!("{}/{word}", glob::Pattern::escape(&folder.to_string_lossy())));
            let matches = pattern.and_then(|pattern| glob::glob(&pattern).ok()).into_iter().flatten().flatten();
            [folder.join(word)].into_iter().chain(matches.take(MAX_FILES + 1))
        });
    let files: BTreeSet<_> = paths.filter(|path| path.is_file()).filter_map(inside).collect();
    if files.len() > MAX_FILES {
        return Err(format!("it names more than {MAX_FILES} files"));
    }
    let mut room = MAX_BYTES;
    let named = |file: &PathBuf| {
        let path = file.strip_prefix(top).unwrap_or(file).to_string_lossy().into_owned();
        Ok(NamedFile { sha256: sha256(file, &mut room).map_err(|error| format!("{path}: {error}"))?, path })
    };
    files.iter().map(named).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_counts_however_the_line_names_it() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        std::fs::create_dir(top.join("my tools")).unwrap();
        ["my tools/a.sh", "b.js", "log"].iter().for_each(|name| std::fs::write(top.join(name), name).unwrap());
        let named = |line: &str| {
            super::named_files(line, &top, &top).unwrap().into_iter().map(|it| it.path).collect::<Vec<_>>().join(" ")
        };
        for line in ["sh 'my tools/a.sh' >> log", "cd my\\ tools && ./a.sh", "for f in */*.sh; do . \"$f\"; done"] {
            assert_eq!(named(line), "my tools/a.sh", "{line}");
        }
        let absolute = format!("node {}/b.js", top.display());
        for line in [
            "node --require=./b.js",
            "NODE_OPTIONS='-r ./b.js' x",
            "node \"$ROOT/b.js\"",
            "node \"$(pwd)/b.js\"",
            "node '${MAIN:-b.js}'",
            "sh -c 'node < b.js'",
            "node b.js; echo > b.js",
            &absolute,
        ] {
            assert_eq!(named(line), "b.js", "{line}");
        }
        assert_eq!(named("/bin/sh -c true"), "");
    }
}
