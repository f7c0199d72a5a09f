//! A profile as arguments for `sandbox-exec`. Paths go in as parameters, so that none can be read as a rule.

use std::fmt::Write;
use std::path::Path;

use crate::{Access, Network, Profile};

pub const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[derive(Default)]
struct Policy {
    text: String,
    parameters: Vec<String>,
}

impl Policy {
    /// Adds a rule, with `path` in place of each `%`.
    fn rule(&mut self, template: &str, path: &Path) {
        let name = format!("PATH_{}", self.parameters.len());
        _ = writeln!(self.text, "{}", template.replace('%', &format!("(param \"{name}\")")));
        self.parameters.push(format!("-D{name}={}", path.display()));
    }
}

pub fn arguments(profile: &Profile, proxy_port: u16) -> Vec<String> {
    let mut policy = Policy { text: include_str!("../profiles/base.sbpl").into(), ..Policy::default() };
    match profile.network {
        Network::Open => policy.text.push_str(include_str!("../profiles/network.sbpl")),
        Network::Proxy => _ = writeln!(policy.text, "(allow network-outbound (remote ip \"localhost:{proxy_port}\"))"),
        Network::Off => {}
    }
    if let Some(scratch) = &profile.scratch {
        policy.rule("(allow network-bind (local unix-socket (subpath %)))", scratch);
    }
    for socket in profile.scratch.iter().chain(&profile.sockets) {
        policy.rule("(allow network-outbound (remote unix-socket (subpath %)))", socket);
    }
    for (path, access) in profile.rules() {
        let template = match access {
            Access::Writable => "(allow file-write* (subpath %))",
            Access::ReadOnly => "(deny file-write* (subpath %))",
            Access::Hidden => {
                "(deny file-read* file-write* (subpath %))\n(deny network-outbound (remote unix-socket (subpath %)))"
            }
        };
        policy.rule(template, path);
    }
    for folder in profile.pins() {
        policy.rule("(deny file-write-unlink (literal %))", folder);
    }
    ["-p".into(), policy.text].into_iter().chain(policy.parameters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::tests::example;

    #[test]
    fn renders_with_every_path_as_a_parameter() {
        let mut profile = example();
        profile.network = Network::Proxy;
        let arguments = arguments(&profile, 4000);
        assert!(!arguments[1].contains("allow default"));
        insta::assert_snapshot!(arguments.join("\n").replace(include_str!("../profiles/base.sbpl"), "; base.sbpl\n"));
    }
}
