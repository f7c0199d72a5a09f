//! What a path's text says about it. Nothing here looks at the disk.

/// Where a line would run.
#[derive(Debug, Clone, PartialEq)]
pub struct Surroundings {
    pub home: String,
    pub directory: String,
}

impl Default for Surroundings {
    fn default() -> Self {
        Self { home: "/home/someone".into(), directory: "/home/someone/project".into() }
    }
}

const TEMPORARY: [&str; 7] =
    ["/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/", "$TMPDIR", "${TMPDIR"];

/// Folders that a build or a package manager makes again.
const OUTPUT_FOLDERS: &str = "target build dist out obj node_modules __pycache__ .build _build DerivedData Pods \
    coverage \
    htmlcov .pytest_cache .mypy_cache .ruff_cache .tox .nox .venv venv .next .nuxt .output .svelte-kit .turbo .angular \
    .parcel-cache .vite .cache Caches .gradle .dart_tool .terraform .zig-cache zig-out _site .eggs .nyc_output tmp \
    .tmp \
    temp test-results playwright-report storybook-static cmake-build-debug cmake-build-release CMakeFiles .DS_Store \
    .coverage .stack-work dist-newstyle .swiftpm";

const OUTPUT_ENDINGS: &str = ".o .a .so .dylib .obj .pyc .pyo .class .log .tmp .bak .orig .rej .swp ~ .egg-info \
    .tsbuildinfo .profraw .gcda .gcno .xcresult .dSYM .pid .out .snap.new";

const STARTUP_FILES: &str = ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv \
    .zprofile .zlogin .zlogout .cshrc .tcshrc .kshrc .curlrc .xinitrc .xprofile config.fish authorized_keys";

const STARTUP_FOLDERS: [&str; 6] = [
    "/.git/hooks/",
    "/Library/LaunchAgents/",
    "/Library/LaunchDaemons/",
    "/.config/autostart/",
    "/.config/systemd/",
    "/.config/fish/",
];

const SYSTEM_FOLDERS: &str = "bin boot dev etc home lib lib32 lib64 opt private proc root run sbin srv sys usr var \
    Applications Library System Users Volumes";

fn has(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|listed| listed == word)
}

impl Surroundings {
    /// The absolute path, with `~`, `.` and `..` worked out from the text alone.
    pub fn resolve(&self, path: &str) -> String {
        let (base, rest) = match path.strip_prefix('~') {
            Some(rest) => (self.home.as_str(), rest.find('/').map_or("", |slash| &rest[slash..])),
            None if path.starts_with('/') => ("", path),
            None => (self.directory.as_str(), path),
        };
        let mut resolved = String::with_capacity(base.len() + rest.len() + 1);
        for name in base.split('/').chain(rest.split('/')) {
            match name {
                "" | "." => {}
                ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
                name => resolved.extend(["/", name]),
            }
        }
        if resolved.is_empty() { "/".into() } else { resolved }
    }

    /// `/`, a home, a top-level system folder, or all that is in one.
    pub fn is_root(&self, path: &str) -> bool {
        if path.is_empty() {
            return false;
        }
        let resolved = self.resolve(path);
        let folder =
            if is_sweeping(&resolved) { resolved.rsplit_once('/').map_or("", |(folder, _)| folder) } else { &resolved };
        let names: Vec<_> = folder.split('/').filter(|name| !name.is_empty()).collect();
        folder == self.home
            || match names[..] {
                [] | ["home" | "Users", _] | ["usr", "bin" | "lib" | "sbin" | "local" | "share"] => true,
                [top] => has(SYSTEM_FOLDERS, top),
                _ => false,
            }
    }

    /// A file of the operating system, or a disk.
    pub fn is_system(&self, path: &str) -> bool {
        const FOLDERS: [&str; 12] = [
            "/etc/",
            "/private/etc/",
            "/boot/",
            "/sys/",
            "/proc/sys",
            "/bin/",
            "/sbin/",
            "/lib/",
            "/usr/bin/",
            "/usr/sbin/",
            "/usr/lib/",
            "/System/",
        ];
        const DISKS: [&str; 10] = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "mem"];
        let resolved = self.resolve(path) + "/";
        FOLDERS.iter().any(|folder| resolved.starts_with(folder))
            || resolved.strip_prefix("/dev/").is_some_and(|name| DISKS.iter().any(|disk| name.starts_with(disk)))
    }

    /// A file whose content runs by itself later.
    pub fn is_startup(&self, path: &str) -> bool {
        let resolved = self.resolve(path);
        let name = resolved.rsplit('/').next().unwrap_or_default();
        has(STARTUP_FILES, name) || STARTUP_FOLDERS.iter().any(|folder| format!("{resolved}/").contains(folder))
    }

    /// Build output, a cache or a temporary file.
    pub fn is_disposable(&self, path: &str) -> bool {
        if path.trim_start_matches("../").split('/').any(|name| name == "..") || self.is_root(path) {
            return false;
        }
        if let Some(rest) = TEMPORARY.iter().find_map(|folder| path.strip_prefix(folder)) {
            // A project that lives in a temporary folder is no more disposable for it.
            let resolved = self.resolve(path) + "/";
            let directory = format!("{}/", self.directory);
            let touches_project = !TEMPORARY.contains(&directory.as_str())
                && (resolved.starts_with(&directory) || directory.starts_with(&resolved));
            let names_something = rest.contains(|c: char| c.is_alphanumeric());
            return names_something
                && (!touches_project || is_output(rest.split_once('/').map_or("", |(_, below)| below)));
        }
        is_output(path)
    }
}

fn is_output(path: &str) -> bool {
    let path = path.trim_end_matches(['/', '*']);
    let last = path.rsplit('/').next().unwrap_or_default();
    // In an absolute path, a folder called `build` far above the target says little about it.
    let considered = if path.starts_with(['/', '~']) { 3 } else { usize::MAX };
    path.rsplit('/').take(considered).any(|name| has(OUTPUT_FOLDERS, name) && !(name == "tmp" && path.starts_with('/')))
        || OUTPUT_ENDINGS.split_ascii_whitespace().any(|ending| last.ends_with(ending))
}

/// A glob that names everything in its folder.
pub fn is_sweeping(path: &str) -> bool {
    matches!(path.trim_end_matches('/').rsplit('/').next(), Some("*" | ".*" | "*.*" | "**" | ".[!.]*" | ".??*"))
}

/// A device that keeps nothing.
pub fn is_sink(path: &str) -> bool {
    has("/dev/null /dev/stdout /dev/stderr /dev/fd/1 /dev/fd/2 /dev/tty /dev/zero", path)
}

/// A URL, or a host with or without a port, on this machine.
pub fn is_loopback_address(text: &str) -> bool {
    let rest = match text.split_once("://") {
        Some(("file", _)) => return false,
        Some((_, rest)) => rest,
        None => text,
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    if authority.contains('@') {
        return false;
    }
    let host = match authority.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next().unwrap_or_default(),
        None if authority == "::1" => authority,
        None => authority.split(':').next().unwrap_or_default(),
    };
    host == "0.0.0.0" || crate::hosts::is_loopback(host) || host.is_empty() && authority.starts_with(':')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_are_found_however_they_are_spelt() {
        let here = Surroundings::default();
        for path in ["/", "//", "/*", "~", "~/", "~/*", "..", "/etc/", "/usr/../etc", "/home/other", "/tmp/.."] {
            assert!(here.is_root(path), "{path}");
        }
        for path in ["", ".", "*", "/tmp/x", "~/project", "/etc/nginx", "etc"] {
            assert!(!here.is_root(path), "{path}");
        }
    }

    #[test]
    fn only_what_can_be_made_again_is_disposable() {
        let here = Surroundings { directory: "/tmp/work/app".into(), ..Surroundings::default() };
        for path in
            ["target", "./build/", "web/node_modules", "*.pyc", "dist/*", "/tmp/scratch", "/tmp/work/app/target"]
        {
            assert!(here.is_disposable(path), "{path}");
        }
        for path in ["src", "build/../src", "/tmp/*", "/tmp", "/tmp/work", "/tmp/work/app/src", "building", "$OUT"] {
            assert!(!here.is_disposable(path), "{path}");
        }
    }

    #[test]
    fn lookalikes_are_not_loopback() {
        for text in ["http://localhost:3000/a", "127.0.0.1:80", "http://[::1]:8/", ":8080/x"] {
            assert!(is_loopback_address(text), "{text}");
        }
        for text in
            ["http://localhost.example.com", "http://localhost:80@example.com", "127.0.0.1.example.com", "file:///etc"]
        {
            assert!(!is_loopback_address(text), "{text}");
        }
    }
}
