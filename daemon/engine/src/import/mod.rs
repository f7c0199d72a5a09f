//! From a folder of safetensors to a quantised GGUF file.

mod gguf;
mod tensors;
mod tokenizer;

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gguf::Field;
use llama_cpp_sys_2 as sys;
use memmap2::Mmap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use wisp_types::pull::Quantisation;

/// Larger than any real vocabulary; a hostile config must not make us allocate without end.
const MAX_VOCABULARY: u32 = 2_000_000;

#[derive(Deserialize)]
struct Shape {
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    vocab_size: u32,
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    serde_json::from_slice(&fs::read(folder.join(name)).with_context(|| format!("it has no {name}"))?)
        .with_context(|| format!("its {name} cannot be used"))
}

pub fn import(folder: &Path, output: &Path, quantisation: Quantisation) -> Result<()> {
    let [whole, draft] = wisp_types::engine::IMPORT_DRAFTS.map(|extension| output.with_added_extension(extension));
    let imported = convert(folder, &whole)
        .and_then(|()| quantise(&whole, &draft, quantisation))
        .and_then(|()| Ok(fs::rename(&draft, output)?));
    [whole, draft].iter().for_each(|path| _ = fs::remove_file(path));
    imported
}

/// llama.cpp has the same name for it as Hugging Face has.
fn architecture(config: &Value) -> Result<&str> {
    let name = config["model_type"].as_str().unwrap_or("unnamed");
    wisp_types::pull::check_importable(name).map_err(anyhow::Error::msg)?;
    // llama.cpp reads no setting for which of smollm3's layers go without positions: it is every fourth.
    ensure!(
        config["rope_scaling"].is_null() && config["no_rope_layer_interval"].as_u64().is_none_or(|every| every == 4),
        "it encodes positions in a way that the import cannot convert; pull a GGUF of this model instead"
    );
    Ok(name)
}

fn convert(folder: &Path, output: &Path) -> Result<()> {
    let config: Value = read_json(folder, "config.json")?;
    let architecture = architecture(&config)?;
    let shape = Shape::deserialize(&config).context("its config.json cannot be used")?;
    ensure!(
        shape.num_attention_heads > 0 && shape.vocab_size <= MAX_VOCABULARY,
        "its config.json has impossible sizes"
    );
    let head_rows = shape.head_dim.unwrap_or(shape.hidden_size / shape.num_attention_heads);

    let settings: Value = read_json(folder, "tokenizer_config.json")?;
    let template = fs::read_to_string(folder.join("chat_template.jinja"))
        .ok()
        .or(settings["chat_template"].as_str().map(String::from));
    let (names, sizes): (Vec<_>, Vec<_>) = [
        ("context_length", Field::U32(shape.max_position_embeddings)),
        ("embedding_length", Field::U32(shape.hidden_size)),
        ("feed_forward_length", Field::U32(shape.intermediate_size)),
        ("block_count", Field::U32(shape.num_hidden_layers)),
        ("attention.head_count", Field::U32(shape.num_attention_heads)),
        ("attention.head_count_kv", Field::U32(shape.num_key_value_heads.unwrap_or(shape.num_attention_heads))),
        ("attention.key_length", Field::U32(head_rows)),
        ("attention.value_length", Field::U32(head_rows)),
        ("attention.layer_norm_rms_epsilon", Field::F32(shape.rms_norm_eps)),
        ("rope.dimension_count", Field::U32(head_rows)),
        ("rope.freq_base", Field::F32(shape.rope_theta.unwrap_or(10_000.0))),
    ]
    .into_iter()
    .map(|(name, size)| (format!("{architecture}.{name}"), size))
    .unzip();
    let mut fields = vec![("general.architecture", Field::Text(architecture.into()))];
    fields.extend(names.iter().map(String::as_str).zip(sizes));
    fields.extend(template.map(|text| ("tokenizer.chat_template", Field::Text(text))));
    fields.extend(
        read_json::<tokenizer::Tokenizer>(folder, "tokenizer.json")?.fields(&settings, shape.vocab_size as usize)?,
    );

    let paths = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|it| it == "safetensors"));
    let shards = paths.map(|path| map(&path)).collect::<io::Result<Vec<_>>>()?;
    let mut out = BufWriter::with_capacity(1 << 20, File::create(output)?);
    tensors::convert(&shards, &fields, head_rows as usize, &mut out)
}

#[expect(unsafe_code, reason = "the weights can be larger than memory")]
fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: the file is in a cache that no command can write, and a crash here costs only this process.
    unsafe { Mmap::map(&File::open(path)?) }
}

#[expect(unsafe_code, reason = "llama-cpp-2 does not wrap the quantiser")]
fn quantise(input: &Path, output: &Path, quantisation: Quantisation) -> Result<()> {
    let mut backend = llama_cpp_2::llama_backend::LlamaBackend::init()?;
    backend.void_logs();
    let ftype = match quantisation {
        Quantisation::Q4Zero => sys::LLAMA_FTYPE_MOSTLY_Q4_0,
        Quantisation::Q4Medium => sys::LLAMA_FTYPE_MOSTLY_Q4_K_M,
        Quantisation::Q5Medium => sys::LLAMA_FTYPE_MOSTLY_Q5_K_M,
        Quantisation::Q6 => sys::LLAMA_FTYPE_MOSTLY_Q6_K,
        Quantisation::Q8Zero => sys::LLAMA_FTYPE_MOSTLY_Q8_0,
    };
    let (input, output) = (CString::new(input.as_os_str().as_bytes())?, CString::new(output.as_os_str().as_bytes())?);
    // SAFETY: both paths are C strings and the parameters are the defaults but for plain values; all outlive the call.
    let status = unsafe {
        let parameters = sys::llama_model_quantize_params { ftype, ..sys::llama_model_quantize_default_params() };
        sys::llama_model_quantize(input.as_ptr(), output.as_ptr(), &raw const parameters)
    };
    ensure!(status == 0, "it could not be quantised: the disk is full, or its weights do not fit its config.json");
    Ok(())
}
