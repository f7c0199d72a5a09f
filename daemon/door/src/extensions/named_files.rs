//! The project's files that a command names, which its trust covers. The command is not trusted yet, so all of this
//! is bounded.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};
use wisp_types::extension::NamedFile;

use crate::paths::{self, open_regular, real_path};

const MAX_LINE_BYTES: usize = 8 << 10;
const MAX_FILES: usize = 200;
const MAX_BYTES: u64 = 128 << 20;
const MAX_FOLDERS: usize = 16;
/// How many names the wildcards of one line may be tried on.
const MAX_ENTRIES: usize = 20_000;
/// What Python and Node add to a name.
const ENDINGS: [&str; 5] = ["", ".py", ".js", "/__main__.py", "/index.js"];

/// The paths that a word may stand for. Too many do no harm, since only those that are files count.
fn spellings(word: &str, home: &Path) -> Vec<String> {
    let word = word.trim_start_matches('-').trim_end_matches('}');
    let in_home = |rest: &str| home.join(rest).to_string_lossy().into_owned();
    // `$ROOT/check.sh` and `$(pwd)/check.sh` are taken for `check.sh`.
    let starts = match word.split_once('/') {
        Some(("~" | "$HOME" | "${HOME}", rest)) => vec![in_home(rest)],
        Some((start, rest)) if start.contains('$') || start.is_empty() => vec![word.into(), rest.into()],
        _ if word.is_empty() => Vec::new(),
        _ => vec![word.into()],
    };
    starts.iter().flat_map(|start| ENDINGS.map(|ending| format!("{start}{ending}"))).collect()
}

/// Those that the line only writes are left out: a hook's log would otherwise end its own trust.
fn candidates(line: &str, home: &Path) -> BTreeSet<String> {
    let commands = wisp_gate::shell::read(line).commands;
    let args = commands.iter().flat_map(|it| {
        it.runner.iter().chain(&it.words).chain(&it.reads).chain(it.assignments.iter().map(|(_, value)| value))
    });
    let words: BTreeSet<_> = args.map(|arg| arg.text.as_str()).chain([line]).collect();
    let pieces = words.iter().flat_map(|word| word.split(|c: char| c.is_whitespace() || "=:,;&|<>()'\"`".contains(c)));
    let written: Vec<_> = commands.iter().flat_map(|it| &it.writes).map(|arg| arg.text.as_str()).collect();
    let is_only_written = |word: &str| {
        written.contains(&word) && line.matches(word).count() <= written.iter().filter(|it| **it == word).count()
    };
    words
        .iter()
        .copied()
        .chain(pieces)
        .filter(|word| !is_only_written(word))
        .flat_map(|it| spellings(it, home))
        .collect()
}

/// What a word may stand for, itself included.
fn matches(folder: &Path, word: &str, entries: &mut usize) -> Result<Vec<PathBuf>, String> {
    Ok([paths::matches(folder, word, glob::MatchOptions::new(), entries)?, vec![folder.join(word)]].concat())
}

/// A path is the project's if it is written so, wherever a link in it leads, or if it leads into the project.
fn within(top: &Path, path: &Path) -> Option<PathBuf> {
    let is_plain = path.starts_with(top) && !path.components().any(|part| part == Component::ParentDir);
    let known_as =
        if is_plain { path.components().collect() } else { real_path(path.parent()?).join(path.file_name()?) };
    Some(known_as).filter(|it| it.starts_with(top))
}

fn sha256(path: &Path, room: &mut u64) -> io::Result<String> {
    let (file, mut digest, mut buffer) = (open_regular(&path.canonicalize()?)?, Sha256::new(), vec![0; 64 << 10]);
    let length = file.metadata()?.len();
    *room =
        room.checked_sub(length).ok_or_else(|| io::Error::other("the files that it names are over 128 MiB in all"))?;
    // A file of /proc has no length, and may have no end.
    let mut file = file.take(length);
    while let read @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..read]);
    }
    Ok(hex::encode(digest.finalize()))
}

/// The line runs in `folder`, which is within `top`.
pub fn named_files(line: &str, folder: &Path, top: &Path, home: &Path) -> Result<Vec<NamedFile>, String> {
    if line.len() > MAX_LINE_BYTES {
        return Err("its command is longer than 8 KiB; put it in a script".into());
    }
    let (words, mut entries, mut files) = (candidates(line, home), MAX_ENTRIES, BTreeSet::new());
    let entered = words.iter().map(|word| folder.join(word)).filter(|path| path.is_dir());
    let entered = entered.filter_map(|path| within(top, &path)).filter(|path| path != folder).take(MAX_FOLDERS);
    for folder in [folder.to_owned()].into_iter().chain(entered) {
        for word in &words {
            let found = matches(&folder, word, &mut entries)?;
            files.extend(found.iter().filter(|path| path.is_file()).filter_map(|path| within(top, path)));
        }
    }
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
            super::named_files(line, &top, &top, &top)
                .unwrap()
                .into_iter()
                .map(|it| it.path)
                .collect::<Vec<_>>()
                .join(" ")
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
            "node b",
            "node ~/b.js",
            "node 'my tools'/../*.js",
            &absolute,
        ] {
            assert_eq!(named(line), "b.js", "{line}");
        }
        assert_eq!(named("/bin/sh -c true"), "");
        (0..10).for_each(|name| std::os::unix::fs::symlink(".", top.join(name.to_string())).unwrap());
        assert!(super::named_files(&"*/".repeat(12), &top, &top, &top).unwrap_err().contains("too many files"));
    }
}
