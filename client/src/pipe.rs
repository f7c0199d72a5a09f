//! Lines from the program that drives this one.

use std::io::{self, BufRead, Read};

use tokio::sync::mpsc;

pub const MAX_LINE_BYTES: usize = 16 << 20;
pub const TOO_LONG: &str = "a line is longer than 16 MiB, so it was skipped";

/// The next line without its LF, cut to `most` bytes. The rest of it is passed over, and never held.
pub fn start_of_line(input: &mut impl BufRead, most: usize) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let length = input.take(most as u64).read_until(b'\n', &mut line)?;
    if line.pop_if(|last| *last == b'\n').is_none() && length == most {
        input.skip_until(b'\n')?;
    }
    Ok((length > 0).then_some(line))
}

pub fn text_of(line: &[u8]) -> String {
    wisp_types::encoding::decode_line(line).trim_start_matches('\u{feff}').trim_end_matches('\r').into()
}

/// Each line of standard input that is not blank, without its ending; `None` for one that is too long.
pub fn lines() -> mpsc::Receiver<Option<String>> {
    let (sender, lines) = mpsc::channel(16);
    // A thread of its own, since a read of standard input cannot be called off.
    std::thread::spawn(move || {
        while let Ok(Some(bytes)) = start_of_line(&mut io::stdin().lock(), MAX_LINE_BYTES) {
            let line = (bytes.len() < MAX_LINE_BYTES).then(|| text_of(&bytes));
            if line.as_ref().is_none_or(|line| !line.trim().is_empty()) && sender.blocking_send(line).is_err() {
                return;
            }
        }
    });
    lines
}
