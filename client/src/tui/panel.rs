//! A box around rows.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Widget};
use unicode_width::UnicodeWidthStr;

use crate::render::{MUTED, Para, Row, span};

/// The columns that the box takes on each side.
pub const MARGIN: usize = 2;

/// The live part of the screen.
#[derive(Default)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// A row and a column.
    pub cursor: Option<(usize, usize)>,
}

impl Frame {
    pub fn of(rows: Vec<Row>) -> Self {
        Self { rows, cursor: None }
    }

    /// Puts another below it. Where both have a cursor, the first keeps it.
    pub fn append(&mut self, other: Self) {
        self.cursor = self.cursor.or(other.cursor.map(|(row, column)| (row + self.rows.len(), column)));
        self.rows.extend(other.rows);
    }

    pub fn boxed(self, style: Style, title: &str, foot: &str, width: usize) -> Self {
        let label = |style, text: &str| match text {
            "" => Row::default(),
            text => Para::new([span(style, format!(" {text} "))]).clipped(width.saturating_sub(2)),
        };
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
        let block = block.title(label(style.bold().not_dim(), title)).padding(Padding::horizontal(1));
        let block = block.title_bottom(label(MUTED, foot).right_aligned());
        let size = |cells: usize| u16::try_from(cells).unwrap_or(u16::MAX);
        let mut buffer = Buffer::empty(Rect::new(0, 0, size(width.max(1)), size(self.rows.len() + 2)));
        Paragraph::new(self.rows).block(block).render(buffer.area, &mut buffer);

        let row = |cells: &[ratatui::buffer::Cell]| {
            let (mut row, mut covered) = (Row::default(), 0);
            for cell in cells {
                // The cells after a wide character are under it.
                if covered > 0 {
                    covered -= 1;
                    continue;
                }
                covered = cell.symbol().width().saturating_sub(1);
                match row.spans.last_mut().filter(|last| last.style == cell.style()) {
                    Some(last) => last.content.to_mut().push_str(cell.symbol()),
                    None => row.push_span(Span::styled(cell.symbol().to_owned(), cell.style())),
                }
            }
            row
        };
        let rows = buffer.content.chunks(buffer.area.width.into()).map(row).collect();
        Self { rows, cursor: self.cursor.map(|(row, column)| (row + 1, column + MARGIN)) }
    }
}
