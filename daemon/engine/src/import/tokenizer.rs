//! A Hugging Face byte-level BPE tokenizer as GGUF fields.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::gguf::Field;

const NORMAL: i32 = 1;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

#[derive(Deserialize)]
pub struct Tokenizer {
    model: Bpe,
    #[serde(default)]
    added_tokens: Vec<Added>,
    pre_tokenizer: Value,
    post_processor: Value,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct Added {
    id: usize,
    content: String,
    special: bool,
}

/// llama.cpp's name for how text is split before BPE. The wrong one gives no error, only worse text.
fn pre_tokenizer_name(description: &Value) -> Result<&'static str> {
    let steps = description["pretokenizers"].as_array().map_or(std::slice::from_ref(description), Vec::as_slice);
    let kinds: Vec<_> = steps.iter().map(|step| step["type"].as_str().unwrap_or_default()).collect();
    let pattern = steps.first().and_then(|step| step["pattern"]["Regex"].as_str()).unwrap_or_default();
    Ok(match kinds[..] {
        ["ByteLevel"] => "gpt-2",
        ["Digits", "ByteLevel"] => "smollm",
        ["Split", "ByteLevel"] if pattern.contains(r"\p{N}{1,3}") => "llama-bpe",
        _ => {
            bail!("its tokenizer splits text in a way that the import does not know; pull a GGUF of this model instead")
        }
    })
}

impl Tokenizer {
    /// `settings` is `tokenizer_config.json`, and `size` the number of rows of the embedding.
    pub fn fields(self, settings: &Value, size: usize) -> Result<Vec<(&'static str, Field)>> {
        let (mut tokens, mut kinds): (Vec<_>, Vec<_>) = (0..size).map(|id| (format!("[PAD{id}]"), UNUSED)).unzip();
        let added = self
            .added_tokens
            .into_iter()
            .map(|token| (token.content, token.id, if token.special { CONTROL } else { USER_DEFINED }));
        for (text, id, kind) in self.model.vocab.into_iter().map(|(text, id)| (text, id, NORMAL)).chain(added) {
            ensure!(id < size, "its tokenizer has more tokens than its weights");
            (tokens[id], kinds[id]) = (text, kind);
        }
        let id_of = |name: &str| {
            let text = settings[name].as_str().or(settings[name]["content"].as_str())?;
            tokens.iter().position(|token| token == text).map(|id| Field::U32(id as u32))
        };
        let adds_start = settings["add_bos_token"]
            .as_bool()
            .unwrap_or_else(|| self.post_processor.to_string().contains("SpecialToken"));
        let merges = self.model.merges.into_iter().map(|merge| match merge {
            Merge::Joined(text) => text,
            Merge::Pair(left, right) => format!("{left} {right}"),
        });
        let mut fields = vec![
            ("tokenizer.ggml.model", Field::Text("gpt2".into())),
            ("tokenizer.ggml.pre", Field::Text(pre_tokenizer_name(&self.pre_tokenizer)?.into())),
            ("tokenizer.ggml.eos_token_id", id_of("eos_token").context("its tokenizer names no end token")?),
            ("tokenizer.ggml.add_bos_token", Field::Bool(adds_start)),
            ("tokenizer.ggml.merges", Field::Texts(merges.collect())),
        ];
        fields.extend(id_of("bos_token").map(|id| ("tokenizer.ggml.bos_token_id", id)));
        fields.extend([
            ("tokenizer.ggml.tokens", Field::Texts(tokens)),
            ("tokenizer.ggml.token_type", Field::I32s(kinds)),
        ]);
        Ok(fields)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::pre_tokenizer_name;

    #[test]
    fn the_pre_tokenizer_is_recognised_or_refused() {
        let smol = json!({ "type": "Sequence", "pretokenizers": [{ "type": "Digits" }, { "type": "ByteLevel" }] });
        assert_eq!(pre_tokenizer_name(&smol).unwrap(), "smollm");
        assert!(pre_tokenizer_name(&json!({ "type": "Metaspace" })).is_err());
    }
}
