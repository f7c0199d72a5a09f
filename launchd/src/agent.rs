//! The launchd agent's property list.

use crate::Service;

/// The socket's name in the list, by which the daemon asks launchd for it.
pub const SOCKET_NAME: &str = "Listener";

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn plist(service: &Service, label: &str) -> String {
    let entry = |(name, value): &(String, String)| {
        format!("\n    <key>{}</key><string>{}</string>", escape(name), escape(value))
    };
    // The mode is 0600 in decimal.
    let sockets = service.socket.as_deref().map(escape).map(|path| {
        format!(
            "\n  <key>Sockets</key>\n  <dict>\n    <key>{SOCKET_NAME}</key>\n    <dict>\n      \
             <key>SockPathName</key><string>{path}</string>\n      <key>SockPathMode</key><integer>384</integer>\n    \
             </dict>\n  </dict>"
        )
    });
    format!(
        include_str!("../files/agent.plist"),
        label = escape(label),
        program = escape(&service.program),
        variables = service.variables.iter().map(entry).collect::<String>(),
        sockets = sockets.unwrap_or_default(),
    )
}
