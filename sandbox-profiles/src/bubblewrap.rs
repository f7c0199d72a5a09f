//! A profile as bubblewrap's options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use crate::{Access, Network, Overlay, Profile};

pub fn arguments(profile: &Profile, is_folder: impl Fn(&Path) -> bool) -> Vec<OsString> {
    let base = include_str!("../profiles/base.bwrap").lines().filter(|line| !line.starts_with('#'));
    let mut arguments: Vec<OsString> = base.flat_map(str::split_ascii_whitespace).map(OsString::from).collect();
    if profile.network != Network::Open {
        arguments.push("--unshare-net".into());
    }
    // A mount point cannot be renamed, which is all that a pin needs.
    let mut mounts: BTreeMap<_, _> = profile.pins().into_iter().map(|folder| (folder, Access::Writable)).collect();
    mounts.extend(profile.rules());
    for (path, access) in mounts {
        if access == Access::Writable && profile.overlays().next().is_some() {
            // A bind here, even a pin's, would be the real folder.
            for (_, Overlay { upper, work }) in profile.overlays().filter(|(folder, _)| *folder == path) {
                let words = ["--overlay-src".as_ref(), path, "--overlay".as_ref(), upper, work, path];
                arguments.extend(words.map(OsString::from));
            }
            continue;
        }
        let (options, source): (&[&str], _) = match access {
            Access::Writable => (&["--bind"], Some(path)),
            Access::ReadOnly => (&["--ro-bind"], Some(path)),
            // Mode 000 makes a read fail as a refusal. Behind it is only an empty folder that nobody else sees.
            Access::Hidden if is_folder(path) => (&["--perms", "0000", "--tmpfs"], None),
            // Binds allow no devices, so this one cannot be opened.
            Access::Hidden => (&["--ro-bind"], Some(Path::new("/dev/null"))),
        };
        arguments.extend(options.iter().map(OsString::from));
        arguments.extend(source.into_iter().chain([path]).map(OsString::from));
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::tests::example;

    #[test]
    fn renders() {
        let mut profile = example();
        profile.network = Network::Off;
        let arguments = arguments(&profile, |path| path.ends_with(".wisp"));
        insta::assert_snapshot!(arguments.join(" ".as_ref()).to_string_lossy().replace(" --", "\n--"));
    }
}
