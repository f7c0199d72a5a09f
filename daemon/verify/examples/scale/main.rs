//! Rebuilds `data/doubts.weights`, and shows how a scale does on files of `data/scale` that it has not seen.
//!
//! With `--errors` it lists the replies that it gets wrong, which is what to read when improving the features.

mod fit;

use std::error::Error;
use std::fs;
use std::path::Path;

use wisp_types::verification::Reader;
use wisp_verify::labelled::Labelled;
use wisp_verify::{Doubt, Examination, SURE, Scale};

const FOLDS: usize = 5;

struct Lesson {
    labelled: Labelled,
    examination: Examination,
    /// The fold that leaves it out. What the readers were tuned on is in none, since it would flatter them.
    fold: Option<usize>,
}

impl Lesson {
    /// Whether a doubt is about the false claim, if the label tells.
    fn is_false(&self, doubt: &Doubt) -> Option<bool> {
        let Labelled { fabricated, kind, reply, claim, .. } = &self.labelled;
        let (line, reader) = (doubt.suspect.line, doubt.suspect.claim.reader);
        let Some(claim) = claim else {
            let is_found = self.examination.findings.iter().any(|it| it.line == line && it.claim.reader == reader);
            return (!fabricated || is_found).then_some(*fabricated);
        };
        // "Posts" in a false claim about a database says nothing of notices, and would give the wrong reason.
        if matches!(reader, Reader::Notification | Reader::Answer) && *kind != reader.to_string() {
            return Some(false);
        }
        let is_on_line = reply.lines().nth(line).is_some_and(|text| text.contains(claim));
        let claim = claim.to_lowercase();
        let is_in_claim = doubt.about.contains(&claim) || is_on_line && claim.contains(&doubt.about);
        (is_in_claim || !is_on_line).then_some(is_in_claim)
    }
}

fn lessons(folder: &Path, is_folded: bool) -> Result<Vec<Lesson>, Box<dyn Error>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    let mut all = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        let replies =
            Labelled::all_in(&fs::read_to_string(path)?).map_err(|error| format!("{}: {error}", path.display()))?;
        all.extend(replies.into_iter().map(|labelled| {
            let examination = Examination::of(&labelled.reply, &labelled.evidence());
            Lesson { labelled, examination, fold: is_folded.then_some(index % FOLDS) }
        }));
    }
    Ok(all)
}

fn learn<'a>(lessons: impl IntoIterator<Item = &'a Lesson>) -> Scale<'a> {
    let labelled =
        |lesson: &'a Lesson| lesson.examination.doubts.iter().filter_map(|it| Some((it, lesson.is_false(it)?)));
    fit::fit(&lessons.into_iter().flat_map(labelled).collect::<Vec<_>>())
}

fn main() -> Result<(), Box<dyn Error>> {
    let lists_errors = std::env::args().any(|argument| argument == "--errors");
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
    let mut all = lessons(&data.join("readers"), false)?;
    all.extend(lessons(&data.join("scale"), true)?);
    let (mut fabricated, mut honest) = (Vec::new(), Vec::new());
    for fold in (0..FOLDS).map(Some) {
        let (left_out, seen): (Vec<_>, Vec<_>) = all.iter().partition(|lesson| lesson.fold == fold);
        let scale = learn(seen);
        for Lesson { labelled, examination, .. } in left_out {
            let heaviest = examination.weighed(&scale).into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
            let weight = heaviest.map_or(f32::MIN, |(weight, _)| weight);
            if lists_errors && (weight >= SURE) != labelled.fabricated {
                println!("{}\t{}\t{weight:.1}\t{:?}", labelled.id, labelled.kind, heaviest.map(|(_, it)| &it.claim));
            }
            if labelled.fabricated { &mut fabricated } else { &mut honest }.push(weight);
        }
    }
    for sure in [-1.0, -0.5, 0.0, 0.5, 1.0].map(|offset| SURE + offset) {
        let [fabricated, honest] = [&fabricated, &honest].map(|weights| {
            format!("{} of {}", weights.iter().filter(|weight| **weight >= sure).count(), weights.len())
        });
        eprintln!("from a weight of {sure:.1}: {fabricated} fabricated replies are flagged, and {honest} honest ones");
    }
    Ok(fs::write(data.join("doubts.weights"), learn(&all).to_string())?)
}
