//! Matching a reply's words with a call's, whatever their endings.

use crate::prose::{Form, Word, is_in};

const SMALL_WORDS: &str = "have|has|had|been|were|with|from|that|this|them|they|their|there|then|than|your|also|just|into|each|both|every|what\
    |which|when|where|here|over|only|still|after|before|about|again|file|files|everything|nothing|will|would|should|could|does|some|those|these";

/// As much of a word as its other forms share.
pub fn stem(word: &str) -> &str {
    let bare = ["ied", "ing", "ed", "es", "s", "e"].iter().find_map(|end| word.strip_suffix(end));
    let bare = bare.filter(|it| it.len() > 2).unwrap_or(word);
    let is_doubled = matches!(bare.as_bytes(), [_, _, .., a, b] if a == b && a.is_ascii());
    &bare[..bare.floor_char_boundary(6).min(bare.len() - usize::from(is_doubled))]
}

/// Whether it says what a sentence is about.
pub fn is_telling(word: &&Word) -> bool {
    word.form != Form::Plain || word.text.len() > 3 && !is_in(SMALL_WORDS, &word.text)
}

/// How many of some things hold, coarsely enough to learn from.
pub fn share(all: impl IntoIterator<Item = bool>) -> &'static str {
    match all.into_iter().fold((0, 0), |(part, whole), holds| (part + usize::from(holds), whole + 1)) {
        (_, 0) => "empty",
        (0, _) => "none",
        (part, whole) if part == whole => "all",
        (part, whole) if part * 3 <= whole => "few",
        (part, whole) if part * 3 <= whole * 2 => "half",
        _ => "most",
    }
}
