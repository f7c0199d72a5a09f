//! The part of a recalled text that the model asks for.

use regex::RegexBuilder;
use wisp_types::text::clip;

const MAX_LINE_CHARS: usize = 2000;

/// Which lines of a text are wanted.
#[derive(Debug, Default, PartialEq)]
pub struct Cut {
    first: usize,
    last: Option<usize>,
    tail: Option<usize>,
    pattern: Option<String>,
}

impl Cut {
    /// Reads `from line N`, `lines A-B`, `head N` and `tail N`, and last `matching RE`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (text, pattern) =
            text.split_once("matching ").map_or((text, None), |(before, pattern)| (before, Some(pattern.trim())));
        // The way to go on is given after the pattern.
        let (pattern, more) = pattern
            .map(|it| {
                it.rsplit_once(" from line ")
                    .map_or((it, String::new()), |(it, line)| (it, format!("from line {line}")))
            })
            .unzip();
        let mut cut = Self { pattern: pattern.map(|it| it.trim_matches(['"', '\'', '`']).into()), ..Self::default() };
        let text = format!("{text} {}", more.unwrap_or_default()).replace(['-', '–'], " ").replace("from line", "from");
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            let mut number = || {
                words
                    .next()
                    .and_then(|it| it.parse::<usize>().ok())
                    .ok_or_else(|| format!("`{word}` needs a number after it"))
            };
            match word {
                "from" => cut.first = number()?,
                "lines" => (cut.first, cut.last) = (number()?, Some(number()?)),
                "head" => cut.last = Some(number()?),
                "tail" => cut.tail = Some(number()?),
                _ => return Err(format!("`{word}` is not one of from line N, lines A-B, head N, tail N, matching RE")),
            }
        }
        Ok(cut)
    }

    /// Numbered lines, as many as fit in `budget` bytes.
    pub fn page(&self, text: &str, budget: usize) -> Result<String, String> {
        let compile = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 20).build();
        let pattern = self
            .pattern
            .as_deref()
            .map(|it| compile(it).or_else(|_| compile(&regex::escape(it))))
            .transpose()
            .map_err(|error| error.to_string())?;
        let first = self.first.max(self.tail.map_or(0, |count| (text.lines().count() + 1).saturating_sub(count)));
        let lines = (1..=self.last.unwrap_or(usize::MAX)).zip(text.lines()).skip(first.saturating_sub(1));
        let mut page = String::new();
        for (number, line) in lines.filter(|(_, line)| pattern.as_ref().is_none_or(|pattern| pattern.is_match(line))) {
            let row = format!("{number}\t{}\n", clip(line, MAX_LINE_CHARS.min(budget)));
            if !page.is_empty() && page.len() + row.len() > budget {
                return Ok(page + &format!("[more: ask again, ending with from line {number}]"));
            }
            page += &row;
        }
        Ok(page + "[end of what recall found]")
    }
}

#[cfg(test)]
mod tests {
    use super::Cut;

    #[test]
    fn a_text_is_cut_and_paged() {
        let page = |cut: &str, budget| {
            Cut::parse(cut).unwrap().page("a\nb(\nA\nc", budget).unwrap().replace("[end of what recall found]", "")
        };
        assert_eq!(
            [page("lines 2-3", 99), page("head 1", 99), page("tail 1", 99)],
            ["2\tb(\n3\tA\n", "1\ta\n", "4\tc\n"]
        );
        assert_eq!([page("matching ^a from line 2", 99), page("matching (", 99)], ["3\tA\n", "2\tb(\n"]);
        assert_eq!(page("", 5), "1\ta\n[more: ask again, ending with from line 2]");
        assert!(Cut::parse("sideways").is_err() && Cut::parse("head").is_err());
    }
}
