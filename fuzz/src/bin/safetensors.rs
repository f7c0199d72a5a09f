//! No header makes the import panic, or write much more than it read.
#![no_main]

#[allow(dead_code)]
#[path = "../../../daemon/engine/src/import/gguf.rs"]
mod gguf;
#[path = "../../../daemon/engine/src/import/tensors.rs"]
mod tensors;

libfuzzer_sys::fuzz_target!(|header: &[u8]| {
    // Mutation would rarely keep the two lengths right, so they are worked out.
    let json: serde_json::Value = serde_json::from_slice(header).unwrap_or_default();
    let ends = json.as_object().into_iter().flatten().filter_map(|(_, tensor)| tensor["data_offsets"][1].as_u64());
    let data = vec![0; ends.max().unwrap_or(0).min(1 << 16) as usize];
    let framed = [&(header.len() as u64).to_le_bytes(), header, &data].concat();
    for (file, head_rows) in [(header, 2), (&framed, 0), (&framed, 2), (&framed, 6)] {
        let mut out = Vec::new();
        _ = tensors::convert(&[file], &[], head_rows, &mut out);
        assert!(out.len() <= 4 * file.len() + 64);
    }
});
