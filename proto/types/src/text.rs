//! Making untrusted text fit to show.

use std::borrow::Cow;
use std::fmt::Write;

use serde_json::Value;

/// Controls, and the invisible characters that reorder or hide text.
fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let needs_escape = |c| is_hazard(c) && !keep(c);
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => shown.push(c),
            '\n' => shown.push_str("\\n"),
            '\r' => shown.push_str("\\r"),
            '\t' => shown.push_str("\\t"),
            '\x1b' => shown.push_str("\\e"),
            _ if c.is_ascii() => _ = write!(shown, "\\x{:02x}", u32::from(c)),
            _ => _ = write!(shown, "\\u{{{:x}}}", u32::from(c)),
        }
    }
    shown.into()
}

/// The text with whatever could drive a terminal spelt out. Newlines and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// As [`inert`], on one line and without tabs.
pub fn inert_line(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// At most `limit` characters, the last an ellipsis if any were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    match text.chars().nth(limit) {
        None => text.into(),
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect::<String>().into(),
    }
}

/// `1.5 GB`, in the decimal units that download sites use.
pub fn size(bytes: u64) -> String {
    let unit =
        [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")].into_iter().find(|(scale, _)| bytes as f64 >= *scale);
    match unit {
        Some((scale, name)) => format!("{:.1} {name}", bytes as f64 / scale),
        None => format!("{bytes} B"),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One shell word that stands for exactly this text.
pub fn shell_quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// As [`shell_quote`], but a word that needs no quotes gets none.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "_-./:=,+@%".contains(c);
    if !text.is_empty() && text.chars().all(plain) { text.into() } else { shell_quote(text).into() }
}

/// Each value within nested objects, by its dotted key.
pub fn dotted(value: &Value) -> Vec<(String, &Value)> {
    let entries = value.as_object().into_iter().flatten();
    let below = entries.flat_map(|(name, value)| match dotted(value) {
        inner if inner.is_empty() => vec![(name.clone(), value)],
        inner => inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect(),
    });
    below.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_would_drive_a_terminal() {
        assert_eq!(inert("a\x1b[2Jb\r\n\tc\u{202e}\u{9b}\0"), "a\\e[2Jb\\r\n\tc\\u{202e}\\u{9b}\\x00");
        assert_eq!(inert_line("a\nb\tc"), "a\\nb\\tc");
        assert_eq!(inert("日本語 👩‍🔬 é"), "日本語 👩‍🔬 é");
    }

    #[test]
    fn clips_by_characters() {
        assert_eq!(clip("日本語", 3), "日本語");
        assert_eq!(clip("日本語です", 3), "日本…");
    }

    #[test]
    fn quotes_for_the_shell() {
        assert_eq!(shell_word("src/a.rs"), "src/a.rs");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
        assert_eq!(shell_word(""), "''");
    }
}
