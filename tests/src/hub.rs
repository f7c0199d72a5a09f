//! A model hub with one repository, and a real but tiny model to put in it.

use std::sync::{Arc, Mutex};

use serde_json::{Map, Value, json};
use wisp_types::id::sha256;

use crate::http;

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

pub type Files = Vec<(String, Vec<u8>)>;

#[derive(Default)]
pub struct Behaviour {
    /// Break off the next download of the weights halfway.
    pub breaks_off: bool,
    pub corrupts: bool,
    /// List every file as larger than any disk.
    pub exaggerates: bool,
    /// The offset of each download that was asked for.
    pub downloads: Vec<usize>,
}

pub struct Hub {
    pub url: String,
    pub behaviour: Arc<Mutex<Behaviour>>,
}

impl Hub {
    /// Every other repository is answered with 403.
    pub fn start(repository: &'static str, files: Files) -> Self {
        let behaviour = Arc::new(Mutex::new(Behaviour::default()));
        let shared = Arc::clone(&behaviour);
        let port = http::serve(move |request, stream| {
            let mut reply = |status, body: &[u8]| http::respond(stream, status, body.len(), body);
            let wanted = request.path.strip_prefix(&format!("/{repository}/resolve/{COMMIT}/"));
            if request.path == format!("/api/models/{repository}") {
                reply(200, json!({ "sha": COMMIT, "cardData": { "license": "apache-2.0" } }).to_string().as_bytes());
            } else if request.path.starts_with(&format!("/api/models/{repository}/tree/")) {
                let surplus = usize::from(shared.lock().unwrap().exaggerates) << 55;
                let entry = |(name, bytes): &(String, Vec<u8>)| json!({ "type": "file", "path": name, "size": bytes.len() + surplus, "lfs": { "oid": sha256(bytes) } });
                reply(200, Value::from_iter(files.iter().map(entry)).to_string().as_bytes());
            } else if let Some((name, bytes)) = files.iter().find(|(name, _)| Some(name.as_str()) == wanted) {
                let offset = request
                    .header("range")
                    .map_or(0, |range| range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap());
                let (mut behaviour, mut rest) = (shared.lock().unwrap(), bytes[offset..].to_vec());
                behaviour.downloads.push(offset);
                rest[0] ^= u8::from(behaviour.corrupts);
                let sent = if !name.ends_with(".json") && std::mem::take(&mut behaviour.breaks_off) {
                    rest.len() / 2
                } else {
                    rest.len()
                };
                http::respond(stream, if offset > 0 { 206 } else { 200 }, rest.len(), &rest[..sent]);
            } else {
                reply(403, b"{}");
            }
        });
        Self { url: format!("http://127.0.0.1:{port}"), behaviour }
    }
}

/// A llama of one layer whose weights are all zero. Every token is as likely as any other, so it says `a` for ever.
pub fn tiny_model() -> Files {
    sharded_model(1)
}

pub fn sharded_model(shards: usize) -> Files {
    const WIDTH: usize = 32;
    // Byte-level BPE stands for each unprintable byte by a character from U+0100 on.
    let is_printable = |byte: &u32| (33..127).contains(byte) || (161..256).contains(byte) && *byte != 173;
    let bytes = (0..256).filter(is_printable).chain(256..324).filter_map(char::from_u32).filter(|c| *c != 'a');
    let tokens = ['a'].into_iter().chain(bytes).map(String::from).chain(["aa".into()]);
    let vocabulary: Map<_, _> = tokens.zip(0..).map(|(token, id): (_, u32)| (token, id.into())).collect();
    let specials = ["<|im_start|>", "<|im_end|>"]
        .iter()
        .zip(vocabulary.len()..)
        .map(|(text, id)| json!({ "id": id, "content": text, "special": true }));
    let size = vocabulary.len() + 2;

    let matrices = [
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.o_proj",
        "mlp.gate_proj",
        "mlp.up_proj",
        "mlp.down_proj",
    ];
    let layer = matrices
        .map(|name| (name, vec![WIDTH, WIDTH]))
        .into_iter()
        .chain(["input_layernorm", "post_attention_layernorm"].map(|name| (name, vec![WIDTH])));
    let shapes = layer
        .map(|(name, shape)| (format!("layers.0.{name}"), shape))
        .chain([("embed_tokens".into(), vec![size, WIDTH]), ("norm".into(), vec![WIDTH])]);
    let shapes: Vec<_> = shapes.collect();
    let shard = |(number, shapes): (usize, &[(String, Vec<usize>)])| {
        let (mut header, mut end) = (Map::new(), 0);
        for (name, shape) in shapes {
            let start = end;
            end += 2 * shape.iter().product::<usize>();
            header.insert(
                format!("model.{name}.weight"),
                json!({ "dtype": "BF16", "shape": shape, "data_offsets": [start, end] }),
            );
        }
        let (header, part) = (Value::from(header).to_string(), format!("-{number:05}-of-{shards:05}"));
        let bytes = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; end]].concat();
        (format!("model{}.safetensors", if shards > 1 { &part } else { "" }), bytes)
    };
    let weights = (1..).zip(shapes.chunks(shapes.len().div_ceil(shards))).map(shard);
    let config = json!({
        "model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 1,
        "max_position_embeddings": 2048, "rms_norm_eps": 1e-5, "vocab_size": size,
    });
    let tokenizer = json!({
        "added_tokens": Value::from_iter(specials), "model": { "vocab": vocabulary, "merges": ["a a"] },
        "pre_tokenizer": { "type": "ByteLevel" }, "post_processor": null,
    });
    let texts = [
        ("config.json", config),
        ("tokenizer.json", tokenizer),
        ("tokenizer_config.json", json!({ "eos_token": "<|im_end|>" })),
    ];
    texts.map(|(name, value)| (name.into(), value.to_string().into())).into_iter().chain(weights).collect()
}
