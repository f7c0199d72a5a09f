//! `wispd` as a service that starts at login: a launchd agent on macOS, and a systemd user unit on Linux.

mod activation;
mod agent;
mod manager;
mod units;

use std::path::{Path, PathBuf};

pub use activation::inherited_listener;
pub use agent::plist;
pub use manager::Manager;
use wisp_types::id;

/// What the service manager is to run. Every text is valid UTF-8 with no control character.
#[derive(Debug, Clone)]
pub struct Service {
    program: String,
    /// With none, as for a home too long for a socket address, the daemon makes its own.
    socket: Option<String>,
    variables: Vec<(String, String)>,
}

impl Service {
    pub fn new(
        program: &Path,
        home: &Path,
        socket: Option<PathBuf>,
        mut variables: Vec<(String, String)>,
    ) -> Result<Self, String> {
        let text = |path: &Path| {
            let text = path.to_str().filter(|text| !text.contains(char::is_control)).map(String::from);
            text.ok_or_else(|| format!("{path:?} cannot be written in a service's file; use a plainer path"))
        };
        // A proxy's address may hold a password.
        variables.retain(|(name, value)| !value.contains('@') && !format!("{name}{value}").contains(char::is_control));
        variables.insert(0, ("WISP_HOME".into(), text(home)?));
        Ok(Self { program: text(program)?, socket: socket.as_deref().map(text).transpose()?, variables })
    }
}

/// The same before the folder exists as after.
fn real(path: &Path) -> PathBuf {
    let within_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(within_parent).unwrap_or_else(|| path.into())
}

/// Each home has a service of its own.
fn name_for(home: &Path, user_home: &Path) -> String {
    let [home, usual] = [home.into(), user_home.join(".wisp")].map(|path: PathBuf| real(&path));
    if home == usual {
        "wispd".into()
    } else {
        format!("wispd-{}", &id::sha256(home.as_os_str().as_encoded_bytes())[..8])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_managers_files_render_with_every_text_escaped() {
        let home = Path::new("/home/a <b> & \"c\" 100%/$w");
        let variables = [("HTTPS_PROXY", "http://proxy:3128"), ("ALL_PROXY", "http://me:word@proxy")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        let service =
            Service::new(Path::new("/opt/my bin/wispd"), home, Some(home.join("wispd.sock")), variables).unwrap();
        let units: String =
            units::files(&service, "wispd").into_iter().map(|(name, text)| format!("--- {name}\n{text}")).collect();
        insta::assert_snapshot!(format!("{}{units}", agent::plist(&service, "dev.wisp.wispd")));
        assert!(Service::new(Path::new("/a\nExecStart=/b"), home, None, Vec::new()).is_err());
    }
}
