//! No text in a project's files loosens the settings.
#![no_main]

use wisp_store::config::{Config, loosens, project};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, mut config) = (wisp_types::encoding::decode(bytes), Config::default());
    _ = (project::servers(&text), project::tighten(&mut config, &text, "/project".as_ref()));
    assert!(!loosens(&Config::default(), &config));
});
