//! The systemd user units.

use crate::Service;

/// `%` starts a specifier in every setting.
fn plain(text: &str) -> String {
    text.replace('%', "%%")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", plain(text).replace('\\', "\\\\").replace('"', "\\\""))
}

/// Each file's name and text, the socket first.
pub fn files(service: &Service, name: &str) -> Vec<(String, String)> {
    let variable = |(name, value): &(String, String)| format!("Environment={}", quoted(&format!("{name}={value}")));
    let daemon = format!(
        include_str!("../files/wispd.service"),
        socket =
            service.socket.as_ref().map(|_| format!("Requires={name}.socket\nAfter={name}.socket")).unwrap_or_default(),
        program = quoted(&service.program),
        variables = service.variables.iter().map(variable).collect::<Vec<_>>().join("\n"),
    );
    let socket =
        service.socket.as_deref().map(|path| format!(include_str!("../files/wispd.socket"), socket = plain(path)));
    socket
        .map(|text| (format!("{name}.socket"), text))
        .into_iter()
        .chain([(format!("{name}.service"), daemon)])
        .collect()
}
