//! Styled text for chat and the TUI. Only the terminal's own palette is used, so it suits any theme.

pub mod code;
pub mod live;
pub mod markdown;
pub mod narration;
pub mod status;

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;
use wisp_types::text::inert_line;

use crate::terminal;

/// One row of the screen.
pub type Row = Line<'static>;

pub const PLAIN: Style = Style::new();
pub const MUTED: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const CAUTION: Style = Style::new().yellow();
pub const ALARM: Style = Style::new().red();

/// Any text, as text: what could drive a terminal is spelt out.
pub fn span(style: Style, text: impl AsRef<str>) -> Span<'static> {
    Span::styled(inert_line(&text.as_ref().replace('\t', "    ")).into_owned(), style)
}

/// One line of text, which becomes rows once the width is known.
#[derive(Debug, Clone, Default)]
pub struct Para {
    /// Before the first row, and before the rest.
    margins: [Span<'static>; 2],
    spans: Vec<Span<'static>>,
    /// It is broken at the edge, and not between words.
    is_verbatim: bool,
}

impl Para {
    pub fn new(spans: impl IntoIterator<Item = Span<'static>>) -> Self {
        Self { spans: spans.into_iter().collect(), ..Self::default() }
    }

    /// One for each line.
    pub fn lines(style: Style, text: &str) -> impl Iterator<Item = Self> {
        text.lines().map(move |line| Self::new([span(style, line)]))
    }

    pub fn verbatim(self) -> Self {
        Self { is_verbatim: true, ..self }
    }

    /// With a mark before its first row, and blanks below that.
    pub fn marked(self, style: Style, mark: &str) -> Self {
        self.within(span(style, mark), Span::raw(" ".repeat(mark.width())))
    }

    pub fn within(mut self, first: Span<'static>, rest: Span<'static>) -> Self {
        for (margin, outer) in self.margins.iter_mut().zip([first, rest]) {
            let style = if margin.content.trim().is_empty() { outer.style } else { margin.style };
            *margin = Span::styled(format!("{}{}", outer.content, margin.content), style);
        }
        self
    }

    pub fn is_blank(&self) -> bool {
        self.spans.iter().chain(&self.margins).all(|span| span.content.trim().is_empty())
    }

    pub fn rows(&self, width: usize) -> Vec<Row> {
        // A margin gives way where it would leave no room.
        let margins = self.margins.clone().map(|it| if it.width() + 4 > width { Span::default() } else { it });
        let room = width.saturating_sub(margins[0].width().max(margins[1].width())).max(2);
        let cells: Vec<_> =
            self.spans.iter().flat_map(|span| span.content.graphemes(true).map(|cell| (cell, span.style))).collect();
        let (mut rows, mut rest) = (Vec::new(), &cells[..]);
        loop {
            let mut used = 0;
            let fits = |(cell, _): &&(&str, Style)| {
                used += cell.width();
                used <= room
            };
            let most = rest.iter().take_while(fits).count().max(1).min(rest.len());
            let gap = (most < rest.len() && !self.is_verbatim)
                .then(|| rest[..=most].iter().rposition(|(cell, _)| *cell == " ").filter(|at| *at > 0))
                .flatten();
            let runs = rest[..gap.unwrap_or(most)].chunk_by(|a, b| a.1 == b.1);
            let runs = runs.map(|run| Span::styled(run.iter().map(|(cell, _)| *cell).collect::<String>(), run[0].1));
            rows.push([margins[usize::from(!rows.is_empty())].clone()].into_iter().chain(runs).collect());
            rest = &rest[gap.map_or(most, |at| at + 1)..];
            if rest.is_empty() {
                return rows;
            }
        }
    }

    /// On one row, ending in an ellipsis if it does not fit.
    pub fn clipped(self, width: usize) -> Row {
        let whole = self.verbatim();
        match &mut whole.rows(width)[..] {
            [only] => std::mem::take(only),
            _ => whole.rows(width.saturating_sub(1)).swap_remove(0) + span(MUTED, "…"),
        }
    }
}

pub fn rows<'a>(paras: impl IntoIterator<Item = &'a Para>, width: usize) -> Vec<Row> {
    paras.into_iter().flat_map(|para| para.rows(width)).collect()
}

fn codes(style: Style) -> Vec<&'static str> {
    let modifiers = [
        (Modifier::BOLD, "1"),
        (Modifier::DIM, "2"),
        (Modifier::ITALIC, "3"),
        (Modifier::UNDERLINED, "4"),
        (Modifier::REVERSED, "7"),
        (Modifier::CROSSED_OUT, "9"),
    ];
    let colours = [
        (Color::Red, "31"),
        (Color::Green, "32"),
        (Color::Yellow, "33"),
        (Color::Blue, "34"),
        (Color::Magenta, "35"),
        (Color::Cyan, "36"),
    ];
    let modifiers = modifiers.into_iter().filter(|(it, _)| style.add_modifier.contains(*it)).map(|(_, code)| code);
    modifiers.chain(colours.into_iter().filter(|(it, _)| style.fg == Some(*it)).map(|(_, code)| code)).collect()
}

/// `text` is inert already.
pub fn coloured(style: Style, text: &str, has_colour: bool) -> String {
    match codes(style).join(";") {
        codes if codes.is_empty() || !has_colour || text.is_empty() => text.into(),
        codes => format!("\x1b[{codes}m{text}\x1b[0m"),
    }
}

/// The row as the terminal takes it, in colour if that is wanted.
pub fn painted(row: &Row) -> String {
    let has_colour = terminal::has_colour();
    let paint = |span: &Span| coloured(row.style.patch(span.style), &inert_line(&span.content), has_colour);
    row.spans.iter().map(paint).collect()
}

#[cfg(test)]
pub fn plain(rows: &[Row]) -> String {
    rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_broken_between_words_and_never_within_a_character() {
        let para = |text| Para::new([span(PLAIN, text)]).marked(PLAIN, "- ");
        assert_eq!(plain(&para("one two three").rows(9)), "- one two\n  three");
        assert_eq!(plain(&para("日本語👩‍🔬e\u{301}").rows(7)), "- 日本\n  語👩‍🔬e\u{301}");
        assert_eq!(para("日本語です").clipped(8).to_string(), "- 日本…");
        assert_eq!(plain(&para("\x1b[2J").rows(9)), "- \\e[2J");
    }

    #[test]
    fn no_row_is_wider_than_the_screen_and_no_text_is_lost() {
        let (mut random, pieces) = (fastrand::Rng::with_seed(3), ["a", " ", "語", "👩‍🔬", "é", "word ", "\t"]);
        for width in (0..500).map(|round| 2 + round % 30) {
            let text: String = (0..random.usize(..40)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let rows = Para::new([span(PLAIN, &text)]).marked(PLAIN, "   ").rows(width);
            assert!(rows.iter().all(|row| row.width() <= width), "{text:?} at {width}");
            assert_eq!(plain(&rows).replace([' ', '\n'], ""), text.replace([' ', '\t'], ""));
        }
    }
}
