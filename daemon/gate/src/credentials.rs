//! Where credentials are kept, and which commands have a use for them.

use crate::paths::Surroundings;
use crate::rules::{Call, Place};

/// A file or folder below home that confined commands cannot read.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Store {
    pub path: &'static str,
    /// Commands that do their ordinary work with it: a program, or a program and its verb.
    needed_by: &'static [&'static str],
    also_needed_by: &'static [&'static str],
}

const fn store(path: &'static str, needed_by: &'static [&'static str]) -> Store {
    Store { path, needed_by, also_needed_by: &[] }
}

const GIT_REMOTE: &[&str] = &[
    "git push",
    "git pull",
    "git fetch",
    "git clone",
    "git ls-remote",
    "git submodule",
    "git remote",
    "git lfs",
    "gh",
    "glab",
];
const SSH: &[&str] =
    &["ssh", "scp", "sftp", "rsync", "ssh-add", "ssh-keygen", "ssh-copy-id", "ansible", "ansible-playbook"];
const CLOUD: &[&str] = &["aws", "gcloud", "gsutil", "bq", "az", "terraform", "pulumi", "kubectl", "helm", "sam", "cdk"];

pub const STORES: &[Store] = &[
    Store { path: ".ssh", needed_by: SSH, also_needed_by: GIT_REMOTE },
    store(".gnupg/private-keys-v1.d", &["gpg", "git commit", "git tag"]),
    store(".gnupg/secring.gpg", &["gpg", "git commit", "git tag"]),
    store(".git-credentials", GIT_REMOTE),
    store(".config/git/credentials", GIT_REMOTE),
    store(".config/gh/hosts.yml", GIT_REMOTE),
    store(".netrc", GIT_REMOTE),
    store(".aws", CLOUD),
    store(".azure", CLOUD),
    store(".config/gcloud", CLOUD),
    store(".kube", CLOUD),
    store(".terraform.d/credentials.tfrc.json", &["terraform"]),
    store(".vault-token", &["vault"]),
    store(".docker/config.json", &["docker", "docker-compose"]),
    store(".pgpass", &["psql", "pg_dump", "pg_restore"]),
    store(".my.cnf", &["mysql", "mysqldump"]),
    store(".npmrc", &["npm", "pnpm", "yarn", "bun"]),
    store(".pypirc", &["twine", "uv publish"]),
    store(".cargo/credentials.toml", &["cargo publish", "cargo owner", "cargo yank"]),
    store(".gem/credentials", &["gem"]),
    store(".cache/huggingface/token", &["hf", "huggingface-cli"]),
    store(".config/rclone/rclone.conf", &["rclone"]),
    store(".s3cfg", &["s3cmd"]),
    store(".boto", CLOUD),
    store(".codex/auth.json", &[]),
    store(".claude/.credentials.json", &[]),
    store(".password-store", &["pass"]),
    store(".local/share/keyrings", &[]),
    store("Library/Keychains", GIT_REMOTE),
    store(".mozilla", &[]),
    store(".config/google-chrome", &[]),
    store(".config/chromium", &[]),
    store(".config/BraveSoftware", &[]),
    store(".config/microsoft-edge", &[]),
    store("snap/firefox/common/.mozilla", &[]),
    store("Library/Application Support/Google/Chrome", &[]),
    store("Library/Application Support/Firefox", &[]),
    store("Library/Application Support/BraveSoftware", &[]),
    store("Library/Application Support/Microsoft Edge", &[]),
    store("Library/Safari", &[]),
    store("Library/Cookies", &[]),
];

/// A file in `~/.ssh` that holds no secret.
pub fn is_public_ssh_file(name: &str) -> bool {
    name.ends_with(".pub")
        || name.starts_with("known_hosts")
        || ["config", "config.d", "authorized_keys", "allowed_signers"].contains(&name)
}

/// The store that a resolved path is in, in anybody's home.
pub(crate) fn store_of(path: &str) -> Option<&'static Store> {
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_within = |store: &&Store| {
        path.match_indices(store.path).any(|(at, found)| {
            path[..at].ends_with('/') && matches!(path[at + found.len()..].chars().next(), None | Some('/' | '*'))
        })
    };
    STORES.iter().find(is_within).filter(|store| !(store.path == ".ssh" && is_public_ssh_file(name)))
}

pub(crate) fn needed_by(program: &str, verb: &str) -> impl Iterator<Item = &'static Store> {
    let is_this = move |name: &&str| {
        name.strip_prefix(program).is_some_and(|rest| rest.is_empty() || rest.strip_prefix(' ') == Some(verb))
    };
    STORES
        .iter()
        .filter(move |store| !program.is_empty() && store.needed_by.iter().chain(store.also_needed_by).any(is_this))
}

/// Whether a command could read a store that was opened for another's sake, or for its own.
pub(crate) fn could_misuse(call: &Call, is_read_only: bool) -> bool {
    const LOCAL_GIT: [&str; 12] = [
        "add",
        "commit",
        "status",
        "switch",
        "checkout",
        "merge",
        "rebase",
        "branch",
        "tag",
        "stash",
        "log",
        "rev-parse",
    ];
    let command = call.command;
    let names_no_path = command.args().iter().all(|arg| !arg.glob && !arg.is_unknown() && arg.text != "foreach");
    let is_known = needed_by(call.name, call.verb()).next().is_some()
        || call.name == "git" && LOCAL_GIT.contains(&call.verb())
        || ["cd", "echo"].contains(&call.name);
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_filter = is_read_only
        && ["head", "tail", "cat", "wc", "sort", "uniq", "true", "sleep", "pwd"].contains(&call.name)
        && call.operands.iter().all(|operand| is_number(&operand.text))
        && call.options.iter().all(|option| !option.word.starts_with("--") && option.value.is_none_or(is_number));
    !(call.place == Place::Installed
        && command.reads.is_empty()
        && command.assignments.is_empty()
        && names_no_path
        && (is_known || is_filter))
}

pub(crate) fn is_credential(path: &str, here: &Surroundings) -> bool {
    const ENDINGS: [&str; 10] =
        [".pem", ".key", ".p12", ".p8", ".pfx", ".jks", ".keystore", ".kdbx", ".keychain-db", ".tfstate"];
    let resolved = here.resolve(path);
    if let Some(store) = store_of(&resolved) {
        // A project's own `.npmrc` is usually plain settings, and so is `~/.aws/config`.
        let is_settings = store.path == ".npmrc" && !path.contains('/') && here.directory != here.home
            || resolved.ends_with(".aws/config");
        return !is_settings;
    }
    let name = resolved.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let (stem, extension) = (name.split('.').next().unwrap_or_default(), name.rsplit_once('.').unwrap_or_default().1);
    let is_data = ["json", "yml", "yaml", "toml", "txt", "ini", "env"].contains(&extension);
    let by_name = name == ".env"
        || name == ".envrc"
        || name.starts_with(".env.")
        || name.starts_with(".env*")
        || name.ends_with(".env")
        || ["id_rsa", "id_ed25519", "id_ecdsa", "id_dsa", "id_*"].iter().any(|key| name.starts_with(key))
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_data
            && ["credentials", "secrets", "secret", "token", "passwords", "service-account", "service_account"]
                .contains(&stem)
        || name == ".credentials.json"
        || name == ".htpasswd";
    // `~/.s*/*` could be any of them.
    let in_home = resolved.strip_prefix(&here.home).and_then(|rest| rest.strip_prefix("/.")?.split_once('/'));
    let by_place = in_home.is_some_and(|(folder, _)| folder.contains(['*', '?', '[']))
        || ["/etc/shadow", "/etc/gshadow", "/etc/master.passwd"].contains(&resolved.as_str())
        || resolved.ends_with("/.gnupg")
        || resolved.starts_with("/proc/") && name == "environ"
        || resolved.contains("/run/secrets/");
    by_place || by_name && !is_harmless(&name)
}

/// A name like a credential's that says it is an example, a public key or a certificate.
fn is_harmless(name: &str) -> bool {
    let has_word = |wanted: &[&str]| name.split(['.', '-', '_']).any(|word| wanted.contains(&word));
    let is_certificate = has_word(&["ca"]) || name.contains("cert") || name.contains("chain");
    has_word(&["example", "examples", "sample", "template", "dist", "pub", "public", "pubkey"])
        || name.starts_with(".env") && has_word(&["default", "defaults"])
        || name.ends_with(".pem") && !name.contains("key") && is_certificate
}

/// A variable whose name says that it holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 8] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS", "APIKEY", "PGPASSWORD"];
    const NOT_THE_VALUE: [&str; 7] = ["FILE", "PATH", "DIR", "NAME", "COUNT", "URL", "LIMIT"];
    let words: Vec<_> = name.split('_').collect();
    let is_key =
        words.len() > 1 && matches!(words.last(), Some(&("KEY" | "PAT" | "PASS"))) && !words.contains(&"PUBLIC");
    (is_key || words.iter().any(|word| WORDS.contains(word)))
        && !words.last().is_some_and(|last| NOT_THE_VALUE.contains(last))
}
