//! From the tensors of safetensors files to those of a GGUF file.

use std::io::{self, Write};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::gguf::{self, Element, Field, Tensor};

/// A tensor to copy, and for q and k the number of rows in each head.
struct Source<'a> {
    view: TensorView<'a>,
    head_rows: Option<usize>,
}

pub fn convert(
    shards: &[impl AsRef<[u8]>],
    fields: &[(&str, Field)],
    head_rows: usize,
    out: &mut impl Write,
) -> Result<()> {
    let mut named = Vec::new();
    for shard in shards {
        named.extend(SafeTensors::deserialize(shard.as_ref()).context("its weights are corrupt")?.tensors());
    }
    named.retain(|(name, _)| !name.ends_with("rotary_emb.inv_freq"));
    named.sort_by(|(a, _), (b, _)| a.cmp(b));
    let (tensors, sources): (Vec<_>, Vec<_>) =
        named.into_iter().map(|(name, view)| plan(&name, view, head_rows)).collect::<Result<_>>()?;
    gguf::write(out, fields, &tensors, |index, out| copy(&sources[index], tensors[index].element, out))
        .context("the converted model could not be written")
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
