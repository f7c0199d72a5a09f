//! From a folder of llama-architecture safetensors to a quantised GGUF file.

mod gguf;
mod tokenizer;

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gguf::{Element, Field, Tensor};
use half::{bf16, f16};
use llama_cpp_sys_2 as sys;
use memmap2::Mmap;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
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

/// A tensor to copy, and for q and k the number of rows in each head.
struct Source<'a> {
    view: TensorView<'a>,
    head_rows: Option<usize>,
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

fn convert(folder: &Path, output: &Path) -> Result<()> {
    let config: Value = read_json(folder, "config.json")?;
    let architecture = config["model_type"].as_str().unwrap_or("unnamed");
    ensure!(
        architecture == "llama",
        "its architecture is {architecture}, and only llama can be imported; pull a GGUF of this model instead"
    );
    ensure!(
        config["rope_scaling"].is_null(),
        "it scales its positions, which the import cannot convert; pull a GGUF of this model instead"
    );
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
    let mut fields = vec![
        ("general.architecture", Field::Text("llama".into())),
        ("llama.context_length", Field::U32(shape.max_position_embeddings)),
        ("llama.embedding_length", Field::U32(shape.hidden_size)),
        ("llama.feed_forward_length", Field::U32(shape.intermediate_size)),
        ("llama.block_count", Field::U32(shape.num_hidden_layers)),
        ("llama.attention.head_count", Field::U32(shape.num_attention_heads)),
        ("llama.attention.head_count_kv", Field::U32(shape.num_key_value_heads.unwrap_or(shape.num_attention_heads))),
        ("llama.attention.key_length", Field::U32(head_rows)),
        ("llama.attention.value_length", Field::U32(head_rows)),
        ("llama.attention.layer_norm_rms_epsilon", Field::F32(shape.rms_norm_eps)),
        ("llama.rope.dimension_count", Field::U32(head_rows)),
        ("llama.rope.freq_base", Field::F32(shape.rope_theta.unwrap_or(10_000.0))),
    ];
    fields.extend(template.map(|text| ("tokenizer.chat_template", Field::Text(text))));
    fields.extend(
        read_json::<tokenizer::Tokenizer>(folder, "tokenizer.json")?.fields(&settings, shape.vocab_size as usize)?,
    );

    let paths = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|it| it == "safetensors"));
    let shards = paths.map(|path| map(&path)).collect::<io::Result<Vec<_>>>()?;
    let mut named = Vec::new();
    for shard in &shards {
        named.extend(SafeTensors::deserialize(shard).context("its weights are corrupt")?.tensors());
    }
    named.retain(|(name, _)| !name.ends_with("rotary_emb.inv_freq"));
    named.sort_by(|(a, _), (b, _)| a.cmp(b));
    let (tensors, sources): (Vec<_>, Vec<_>) =
        named.into_iter().map(|(name, view)| plan(&name, view, head_rows as usize)).collect::<Result<_>>()?;
    let mut out = BufWriter::with_capacity(1 << 20, File::create(output)?);
    gguf::write(&mut out, &fields, &tensors, |index, out| copy(&sources[index], tensors[index].element, out))
        .context("the converted model could not be written")
}

#[expect(unsafe_code, reason = "the weights can be larger than memory")]
fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: the file is in a cache that no command can write, and a crash here costs only this process.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn gguf_name(name: &str) -> Option<String> {
    let (stem, kind) = name.rsplit_once('.')?;
    let Some((layer, part)) = stem.strip_prefix("model.layers.").and_then(|rest| rest.split_once('.')) else {
        let names = [("model.embed_tokens", "token_embd"), ("model.norm", "output_norm"), ("lm_head", "output")];
        return names.iter().find(|(theirs, _)| *theirs == stem).map(|(_, ours)| format!("{ours}.{kind}"));
    };
    let ours = match part {
        "input_layernorm" => "attn_norm",
        "post_attention_layernorm" => "ffn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    Some(format!("blk.{layer}.{ours}.{kind}"))
}

fn plan<'a>(name: &str, view: TensorView<'a>, head_rows: usize) -> Result<(Tensor, Source<'a>)> {
    let ours =
        gguf_name(name).with_context(|| format!("it has a tensor, {name}, that the llama architecture does not"))?;
    let element = match (view.dtype(), view.shape().len()) {
        // llama.cpp wants norms and biases in full precision.
        (Dtype::F32, 1 | 2) | (Dtype::F16 | Dtype::BF16, 1) => Element::F32,
        (Dtype::F16, 2) => Element::F16,
        (Dtype::BF16, 2) => Element::Bf16,
        (other, _) => bail!("its tensor {name} is of type {other:?} or an odd shape, which cannot be imported"),
    };
    let is_rotated = ours.contains("attn_q") || ours.contains("attn_k");
    let rows = view.shape()[0];
    ensure!(
        !view.data().is_empty()
            && (!is_rotated || head_rows > 1 && head_rows.is_multiple_of(2) && rows.is_multiple_of(head_rows)),
        "its tensor {name} does not fit its config.json"
    );
    Ok((
        Tensor { name: ours, shape: view.shape().into(), element },
        Source { view, head_rows: is_rotated.then_some(head_rows) },
    ))
}

/// Hugging Face rotates the two halves of a head against each other, and llama.cpp neighbouring rows. Getting this
/// wrong gives no error, only worse text.
fn source_row(row: usize, head_rows: usize) -> usize {
    row / head_rows * head_rows + row % 2 * (head_rows / 2) + row % head_rows / 2
}

fn copy(Source { view, head_rows }: &Source, element: Element, out: &mut impl Write) -> io::Result<()> {
    let rows = view.shape()[0];
    let row_bytes = view.data().len() / rows;
    for row in (0..rows).map(|row| head_rows.map_or(row, |head_rows| source_row(row, head_rows))) {
        let bytes = &view.data()[row * row_bytes..][..row_bytes];
        match (element, view.dtype(), bytes) {
            (Element::F32, Dtype::BF16, &[low, high]) => {
                out.write_all(&bf16::from_le_bytes([low, high]).to_f32().to_le_bytes())?
            }
            (Element::F32, Dtype::F16, &[low, high]) => {
                out.write_all(&f16::from_le_bytes([low, high]).to_f32().to_le_bytes())?
            }
            _ => out.write_all(bytes)?,
        }
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_halves_of_each_head_are_interleaved() {
        assert_eq!(
            (0..12).map(|row| super::source_row(row, 6)).collect::<Vec<_>>(),
            [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]
        );
    }
}
