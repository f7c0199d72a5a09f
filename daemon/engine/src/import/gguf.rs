//! Writing a GGUF file, version 3.

use std::io::{self, Write};

const ALIGNMENT: u64 = 32;

pub enum Field {
    U32(u32),
    F32(f32),
    Bool(bool),
    Text(String),
    Texts(Vec<String>),
    I32s(Vec<i32>),
}

/// By ggml's own numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    F32 = 0,
    F16 = 1,
    Bf16 = 30,
}

impl Element {
    pub fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }
}

pub struct Tensor {
    pub name: String,
    /// Outermost first, as safetensors has it.
    pub shape: Vec<usize>,
    pub element: Element,
}

impl Tensor {
    fn bytes(&self) -> u64 {
        (self.shape.iter().product::<usize>() * self.element.bytes()) as u64
    }
}

#[derive(Default)]
struct Header(Vec<u8>);

impl Header {
    fn u32(&mut self, value: u32) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.u64(text.len() as u64).0.extend(text.as_bytes());
        self
    }

    /// The value's type by GGUF's numbers, and then the value.
    fn field(&mut self, field: &Field) {
        match field {
            Field::U32(value) => _ = self.u32(4).u32(*value),
            Field::F32(value) => _ = self.u32(6).u32(value.to_bits()),
            Field::Bool(value) => self.u32(7).0.push(u8::from(*value)),
            Field::Text(text) => _ = self.u32(8).text(text),
            Field::Texts(texts) => {
                _ = texts.iter().fold(self.u32(9).u32(8).u64(texts.len() as u64), |header, text| header.text(text))
            }
            Field::I32s(values) => {
                _ = values.iter().fold(self.u32(9).u32(5).u64(values.len() as u64), |header, value| {
                    header.u32(value.cast_unsigned())
                })
            }
        }
    }
}

/// `data` writes the bytes of the tensor at an index.
pub fn write<W: Write>(
    out: &mut W,
    fields: &[(&str, Field)],
    tensors: &[Tensor],
    mut data: impl FnMut(usize, &mut W) -> io::Result<()>,
) -> io::Result<()> {
    let pad = |out: &mut W, length: u64| {
        out.write_all(&[0; ALIGNMENT as usize][..(length.next_multiple_of(ALIGNMENT) - length) as usize])
    };
    let mut header = Header(b"GGUF".into());
    header.u32(3).u64(tensors.len() as u64).u64(fields.len() as u64);
    fields.iter().for_each(|(key, field)| header.text(key).field(field));
    let mut offset = 0;
    for tensor in tensors {
        header.text(&tensor.name).u32(tensor.shape.len() as u32);
        tensor.shape.iter().rev().for_each(|&size| _ = header.u64(size as u64));
        header.u32(tensor.element as u32).u64(offset);
        offset += tensor.bytes().next_multiple_of(ALIGNMENT);
    }
    out.write_all(&header.0)?;
    pad(out, header.0.len() as u64)?;
    tensors
        .iter()
        .enumerate()
        .try_for_each(|(index, tensor)| data(index, out).and_then(|()| pad(out, tensor.bytes())))?;
    out.flush()
}
