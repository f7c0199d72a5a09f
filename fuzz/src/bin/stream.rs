//! A server's stream comes to the same reply however the network splits it.
#![no_main]

#[allow(dead_code)]
#[path = "../../../daemon/models/src/server/stream.rs"]
mod stream;

use wisp_models::{ModelError, Report};

fn assemble(bytes: &[u8], size: usize) -> String {
    let mut assembler = stream::Assembler::default();
    let fed = bytes.chunks(size).try_for_each(|chunk| assembler.feed(chunk, &mut drop));
    format!("{:?}", fed.and_then(|()| assembler.finish(&mut drop)))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| assert_eq!(assemble(bytes, usize::MAX), assemble(bytes, 7)));
