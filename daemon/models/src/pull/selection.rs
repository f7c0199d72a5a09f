//! Which of a repository's files make one model.

use wisp_types::pull::{PullFile, Quantisation};

use crate::name::is_plain;

/// What an import reads besides the weights. Nothing that can hold code, such as a pickle, is ever fetched.
const REQUIRED: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];
const OPTIONAL: [&str; 1] = ["chat_template.jinja"];

#[derive(Debug, PartialEq)]
pub struct Selection {
    pub files: Vec<PullFile>,
    pub quantisation: String,
    pub import: bool,
    pub offered: Vec<String>,
}

/// `Q4_K_M` for `model-q4_k_m-00001-of-00002.gguf`.
fn quantisation_of(name: &str) -> Option<String> {
    let stem = name.strip_suffix(".gguf")?.to_ascii_uppercase();
    let is_quantisation = |word: &&str| {
        let rest = ["IQ", "TQ", "Q", "BF", "F", "MXFP"].iter().find_map(|prefix| word.strip_prefix(prefix));
        rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    // A projector for images, or a draft model, is not the model.
    let is_companion = ["MMPROJ", "MTP-", "IMATRIX"].iter().any(|word| stem.contains(word));
    (!is_companion).then(|| stem.rsplit(['-', '.']).find(is_quantisation).unwrap_or("DEFAULT").into())
}

pub fn choose(listing: Vec<PullFile>, wanted: Option<&str>) -> Result<Selection, String> {
    let mut offered: Vec<_> =
        listing.iter().filter_map(|file| Some((file.bytes, quantisation_of(&file.name)?))).collect();
    offered.sort();
    let mut offered: Vec<_> = offered.into_iter().map(|(_, quantisation)| quantisation).collect();
    let mut seen = std::collections::HashSet::new();
    offered.retain(|quantisation| seen.insert(quantisation.clone()));
    let selection = match offered.first() {
        None => for_import(listing, wanted)?,
        Some(smallest) => {
            let usual = Quantisation::ALL.iter().map(|it| it.name()).find(|name| offered.iter().any(|it| it == name));
            let quantisation = wanted.or(usual).unwrap_or(smallest).to_owned();
            let mut files: Vec<_> = listing
                .into_iter()
                .filter(|file| quantisation_of(&file.name).as_ref() == Some(&quantisation))
                .collect();
            files.sort_by(|a, b| a.name.cmp(&b.name));
            let first = files
                .first()
                .map(|file| file.name.clone())
                .ok_or_else(|| format!("it has no {quantisation}, only {}", offered.join(", ")))?;
            files.retain(|file| {
                first
                    .split_once("-00001-of-")
                    .map_or(file.name == first, |(stem, _)| file.name.starts_with(&format!("{stem}-0")))
            });
            Selection { files, quantisation, import: false, offered: offered.clone() }
        }
    };
    Ok(selection)
}

/// As [`choose`], for files that are to be downloaded under the names that the hub gives.
pub fn select(listing: Vec<PullFile>, wanted: Option<&str>) -> Result<Selection, String> {
    let selection = choose(listing, wanted)?;
    let is_digest = |digest: &str| [40, 64].contains(&digest.len()) && digest.chars().all(|c| c.is_ascii_hexdigit());
    match selection.files.iter().find(|file| !is_plain(&file.name) || !is_digest(&file.digest)) {
        Some(file) => {
            Err(format!("it lists `{}`, whose name is not a plain file name or whose digest is malformed", file.name))
        }
        None => Ok(selection),
    }
}

fn for_import(mut files: Vec<PullFile>, wanted: Option<&str>) -> Result<Selection, String> {
    let is_weights = |name: &str| name.starts_with("model") && name.ends_with(".safetensors");
    files.retain(|file| is_weights(&file.name) || REQUIRED.iter().chain(&OPTIONAL).any(|name| *name == file.name));
    if !files.iter().any(|file| is_weights(&file.name)) {
        return Err("it has neither GGUF nor safetensors weights, and wisp loads nothing else".into());
    }
    if let Some(missing) = REQUIRED.iter().find(|name| !files.iter().any(|file| file.name == **name)) {
        return Err(format!("it has no {missing}, which the import needs"));
    }
    let quantisation = wanted.map_or(Ok(Quantisation::Q4Medium), str::parse)?;
    Ok(Selection {
        files,
        quantisation: quantisation.to_string(),
        import: true,
        offered: Quantisation::ALL.iter().map(ToString::to_string).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(names: &[&str], wanted: Option<&str>) -> Result<Vec<String>, String> {
        let listing = names
            .iter()
            .map(|name| PullFile { name: (*name).into(), bytes: 1, digest: "a".repeat(64), cached: 0 })
            .collect();
        select(listing, wanted).map(|selection| selection.files.into_iter().map(|file| file.name).collect())
    }

    #[test]
    fn one_quantisation_is_taken_with_all_its_parts() {
        let names = [
            "mmproj-Q4_K_M.gguf",
            "m-Q8_0.gguf",
            "m-q4_k_m-00002-of-00002.gguf",
            "m-q4_k_m-00001-of-00002.gguf",
            "model.safetensors",
        ];
        assert_eq!(chosen(&names, None).unwrap(), [names[3], names[2]]);
        assert_eq!(chosen(&names, Some("Q8_0")).unwrap(), [names[1]]);
        assert!(chosen(&names, Some("Q2_K")).unwrap_err().contains("only Q4_K_M, Q8_0"));
    }

    #[test]
    fn pickles_and_odd_names_are_refused() {
        assert!(
            chosen(&["pytorch_model.bin", "config.json"], None).unwrap_err().contains("neither GGUF nor safetensors")
        );
        assert!(chosen(&["../m-Q4_0.gguf"], None).unwrap_err().contains("not a plain file name"));
    }
}
