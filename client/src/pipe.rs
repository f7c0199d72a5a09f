//! Lines from the program that drives this one.

use std::io::{self, BufRead, Read};

use tokio::sync::mpsc;

const MAX_LINE_BYTES: u64 = 16 << 20;
pub const TOO_LONG: &str = "a line is longer than 16 MiB, so it was skipped";

/// Each line of standard input that is not blank, without its ending; `None` for one that is too long.
pub fn lines() -> mpsc::Receiver<Option<String>> {
    let (sender, lines) = mpsc::channel(16);
    // A thread of its own, since a read of standard input cannot be called off.
    std::thread::spawn(move || {
        let (mut input, mut bytes) = (io::stdin().lock(), Vec::new());
        while let Ok(length @ 1..) = input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
            let is_whole = bytes.ends_with(b"\n") || (length as u64) < MAX_LINE_BYTES;
            let text = wisp_types::encoding::decode_line(&std::mem::take(&mut bytes));
            let line = match is_whole {
                true => Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned()),
                false => input.skip_until(b'\n').ok().and(None),
            };
            if line.as_ref().is_none_or(|line| !line.trim().is_empty()) && sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    lines
}
