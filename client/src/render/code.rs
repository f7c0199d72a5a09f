//! Colour for a line of code: comments, strings, numbers and common keywords. One rough lexer serves every language,
//! since a wrong colour costs little and a set of grammars would slow each start of `wisp`.

use ratatui::style::Style;
use ratatui::text::Span;

use super::{ACCENT, ALARM, CAUTION, GOOD, MUTED, PLAIN, Para, STRONG, span};

const KEYWORD: Style = Style::new().magenta();
const KEYWORDS: &str = "and as async await break case catch class const continue def defer do done elif else end enum \
    esac except export extends false False fi finally fn for from func function if impl import in interface lambda let \
    loop match mod mut new nil None not null or package pass private pub public raise return self static struct switch \
    then this throw trait true True try type use var void when where while with yield";
/// Languages whose comments start with `#`.
const HASHED: &str = "sh bash zsh shell fish python py ruby rb perl toml yaml yml make makefile dockerfile ini conf r";
const PROSE: &str = "text txt plain plaintext markdown md console output log csv";

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

pub fn diff(text: &str) -> impl Iterator<Item = Para> {
    text.lines().map(|line| Para::new([span(diff_style(line), line)]).verbatim())
}

pub fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => STRONG,
        [b'+', ..] => GOOD,
        [b'-', ..] => ALARM,
        [b'@', b'@', ..] => ACCENT,
        _ => PLAIN,
    }
}

/// The length of the string that `text` starts with, if it is closed on this line.
fn string_length(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    let closes = |c| {
        let was_escaped = std::mem::take(&mut is_escaped);
        is_escaped = c == '\\' && !was_escaped;
        c == quote && !was_escaped
    };
    Some(text[1..].find(closes)? + 2)
}

pub fn highlight(language: &str, line: &str) -> Vec<Span<'static>> {
    let language = language.to_lowercase();
    let comment = match language.as_str() {
        "diff" | "patch" => return vec![span(diff_style(line), line)],
        name if name.is_empty() || is_in(PROSE, name) => return vec![span(PLAIN, line)],
        name if is_in(HASHED, name) => "#",
        "sql" | "lua" | "haskell" => "--",
        _ => "//",
    };
    let (mut spans, mut rest, mut follows_gap) = (Vec::new(), line, true);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = rest.chars().next() {
        let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
        // In Rust an apostrophe is mostly a lifetime's.
        let is_quote = "\"`".contains(first) || first == '\'' && !is_in("rust rs", &language);
        let (length, style) = match is_quote.then(|| string_length(rest, first)).flatten() {
            Some(length) => (length, GOOD),
            None if follows_gap && rest.starts_with(comment) => (rest.len(), MUTED),
            None if first.is_ascii_digit() => (word.len(), CAUTION),
            None if word.is_empty() => (first.len_utf8(), PLAIN),
            None => (word.len(), if is_in(KEYWORDS, word) { KEYWORD } else { PLAIN }),
        };
        spans.push(span(style, &rest[..length]));
        (rest, follows_gap) = (&rest[length..], first.is_whitespace());
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_mark_within_a_string_is_the_strings() {
        let coloured = |language, line| -> Vec<_> {
            highlight(language, line).into_iter().filter(|it| it.style != PLAIN).map(|it| it.content).collect()
        };
        assert_eq!(coloured("py", r##"if x2 == "\" #é": 12 # so"##), ["if", r##""\" #é""##, "12", "# so"]);
        assert_eq!(coloured("rust", "fn f<'a>(x: &'a T) \""), ["fn"]);
    }
}
