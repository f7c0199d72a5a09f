//! Which changes to a repository's config cannot make git run anything.

use std::collections::HashSet;

/// `section.key`, or `section.*.key` for any subsection.
const HARMLESS: &str = "core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase \
    core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath core.sparsecheckout \
    core.sparsecheckoutcone core.untrackedcache index.sparse extensions.objectformat extensions.refstorage \
    extensions.worktreeconfig extensions.relativeworktrees user.name user.email user.signingkey commit.gpgsign \
    tag.gpgsign \
    gpg.format init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune \
    merge.ff merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled gc.auto color.ui diff.renames \
    lfs.repositoryformatversion remote.pushdefault submodule.active remote.*.url remote.*.pushurl remote.*.fetch \
    remote.*.push remote.*.tagopt remote.*.mirror remote.*.prune remote.*.promisor remote.*.partialclonefilter \
    remote.*.gh-resolved branch.*.remote branch.*.pushremote branch.*.merge branch.*.rebase branch.*.description \
    branch.*.vscode-merge-base submodule.*.url submodule.*.active submodule.*.branch";

#[derive(Debug, PartialEq, Eq, Hash)]
struct Entry {
    section: String,
    subsection: Option<String>,
    key: String,
    /// As written, from the key to the end of its last line.
    text: String,
}

impl Entry {
    fn name(&self, subsection: &str) -> String {
        let middle = self.subsection.as_ref().map(|_| format!("{subsection}.")).unwrap_or_default();
        format!("{}.{middle}{}", self.section, self.key)
    }

    fn is_harmless(&self, is_submodule: bool) -> bool {
        let (name, value) = (self.name("*"), self.text.split_once('=').map_or("", |(_, value)| value).replace('"', ""));
        // `ext::cmd` and `-oProxyCommand=cmd` are URLs that run something.
        let is_address = self.key.ends_with("url") || self.key.ends_with("remote") || self.key == "pushdefault";
        let runs = is_address
            && (value.contains("::") && !value.contains("[::")
                || value.contains('\\')
                || value.trim().starts_with('-'));
        !runs
            && (HARMLESS.split_ascii_whitespace().any(|known| known == name)
                || self.section == "advice"
                || is_submodule && name == "core.worktree")
    }
}

/// `None` for anything that git might read differently.
fn parse(text: &str) -> Option<Vec<Entry>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let (mut entries, mut header) = (Vec::new(), None);
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(|line| line.trim_start_matches([' ', '\t']));
    while let Some(mut line) = lines.next() {
        if line.contains(['\r', '\0']) {
            return None;
        }
        if let Some(rest) = line.strip_prefix('[') {
            let (section, rest) = rest.split_at(rest.find(|c| !is_name(c))?);
            let (subsection, rest) = match rest.strip_prefix(" \"") {
                Some(quoted) => quoted
                    .split_once('"')
                    .filter(|(name, _)| !name.contains('\\'))
                    .map(|(name, rest)| (Some(name), rest))?,
                None => (None, rest),
            };
            header = Some((section.to_ascii_lowercase(), subsection.map(String::from)));
            line = rest.strip_prefix(']')?.trim_start_matches([' ', '\t']);
        }
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        line.starts_with(|c: char| c.is_ascii_alphabetic()).then_some(())?;
        let (mut text, mut last) = (line.to_owned(), line);
        while (last.len() - last.trim_end_matches('\\').len()) % 2 == 1 {
            // After a comment sign the backslash may or may not continue the line.
            last = lines.next().filter(|next| !last.contains(['#', ';']) && !next.contains(['\r', '\0']))?;
            text.extend(["\n", last]);
        }
        let (section, subsection) = header.clone()?;
        entries.push(Entry {
            section,
            subsection,
            key: line.split(|c| !is_name(c)).next()?.to_ascii_lowercase(),
            text,
        });
    }
    Some(entries)
}

/// The values of a setting, such as `core.hookspath`, in any subsection.
pub fn values(text: &str, section: &str, key: &str) -> Vec<String> {
    let entries = parse(text).into_iter().flatten().filter(|entry| entry.section == section && entry.key == key);
    entries
        .filter_map(|entry| Some(entry.text.split_once('=')?.1.split(['#', ';']).next()?.trim().replace('"', "")))
        .collect()
}

#[derive(Debug, PartialEq)]
pub struct Review {
    /// The old text, with the harmless additions.
    pub safe_text: String,
    /// The settings that were left out of it.
    pub removed: Vec<String>,
}

/// `None` when the new text is fine as it is.
pub fn review(old: &str, new: &str, is_submodule: bool) -> Option<Review> {
    let Some(after) = parse(new) else {
        // What git itself appends to a file that this parser cannot read is still checked.
        let appended = new.strip_prefix(old).filter(|_| old.ends_with('\n') && !old.ends_with("\\\n")).and_then(parse);
        let is_fine = appended.is_some_and(|entries| entries.iter().all(|entry| entry.is_harmless(is_submodule)));
        return (!is_fine)
            .then(|| Review { safe_text: old.into(), removed: vec!["text that wisp cannot read".into()] });
    };
    let before: HashSet<_> = parse(old).into_iter().flatten().collect();
    let (harmless, harmful): (Vec<_>, Vec<_>) =
        after.iter().filter(|entry| !before.contains(entry)).partition(|entry| entry.is_harmless(is_submodule));
    let additions = harmless.iter().map(|entry| {
        let subsection = entry.subsection.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
        format!("[{}{subsection}]\n\t{}\n", entry.section, entry.text)
    });
    let start = if old.is_empty() || old.ends_with('\n') { old.into() } else { format!("{old}\n") };
    let removed: Vec<_> =
        harmful.iter().map(|entry| entry.name(entry.subsection.as_deref().unwrap_or_default())).collect();
    (!removed.is_empty()).then(|| Review { safe_text: start + &additions.collect::<String>(), removed })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "[core]\n\tbare = false\n\teditor = vim # mine\n";
    const REMOTE: &str = "[remote \"origin\"]\n\turl = ../a.git\n";

    #[test]
    fn tracking_remotes_and_identity_stay() {
        assert_eq!(
            review(OLD, &format!("{OLD}{REMOTE}[branch \"a/b\"]\n\tremote = origin\n[user]\nname = \"A; B\"\n"), false),
            None
        );
    }

    #[test]
    fn what_could_run_code_is_removed_however_it_is_written() {
        for added in [
            "[core]\nfsmonitor = ./x\n",
            "[CORE] FSMonitor=./x\n",
            "[user]\nname = a # \\\n[core]fsmonitor = ./x\n",
            "[advice][core]fsmonitor = ./x\n",
            "[include]\npath = ../x\n",
            "[filter.a]\nclean = ./x\n",
            "[remote \"b\"]\nurl = \"ext:\":./x\n",
            "[alias]\neditor = vim # mine\n",
        ] {
            assert_eq!(review(OLD, &format!("{OLD}{added}"), false).expect(added).safe_text, OLD);
        }
        let mixed = review(OLD, &format!("{OLD}\tpager = ./x\n{REMOTE}"), false).unwrap();
        assert_eq!(mixed, Review { safe_text: format!("{OLD}{REMOTE}"), removed: vec!["core.pager".into()] });
    }
}
