//! The status line.

use std::path::Path;

use ratatui::text::Span;
use wisp_types::Mode;
use wisp_types::view::{Standing, Vcs};

use super::{ALARM, CAUTION, MUTED, Para, Row, span};

/// With `~` for the person's home.
pub fn homely(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(below) => Path::new("~").join(below).display().to_string().trim_end_matches('/').into(),
        None => path.display().to_string(),
    }
}

fn branch(Vcs { branch, dirty, added, removed }: &Vcs) -> String {
    let lines = if added + removed > 0 { format!(" +{added} −{removed}") } else { String::new() };
    format!("{branch}{}{lines}", if *dirty { "*" } else { "" })
}

/// What matters least is left out first, until it fits.
pub fn line(standing: &Standing, vcs: Option<&Vcs>, width: usize) -> Row {
    let Standing { model, directory, mode, is_confined, context_used, think, .. } = standing;
    let context = |used: f64| span(if used < 0.75 { MUTED } else { CAUTION }, format!("{:.0}% context", used * 100.0));
    // Each with how long it is kept.
    let mut parts: Vec<(u8, Span<'static>)> = [
        (4, Some(span(MUTED, model.rsplit('/').next().unwrap_or(model)))),
        (1, think.as_ref().map(|think| span(MUTED, format!("think {think}")))),
        (0, Some(span(MUTED, homely(directory)))),
        (2, vcs.map(|vcs| span(MUTED, branch(vcs)))),
        (5, Some(span(if *mode > Mode::Standard { CAUTION } else { MUTED }, mode.name()))),
        (6, (!is_confined).then(|| span(ALARM, "no sandbox"))),
        (3, context_used.map(context)),
    ]
    .into_iter()
    .filter_map(|(rank, part)| Some((rank, part?)))
    .collect();
    for least in 0..5 {
        if parts.iter().map(|(_, part)| part.width() + 3).sum::<usize>() > width + 3 {
            parts.retain(|(rank, _)| *rank > least);
        }
    }
    Para::new(parts.into_iter().flat_map(|(_, part)| [span(MUTED, " · "), part]).skip(1)).clipped(width)
}
