//! No index makes its reader panic or hang.
#![no_main]

#[expect(dead_code, reason = "only its reader is fuzzed")]
#[path = "../../../daemon/undo/src/git_index.rs"]
mod git_index;

libfuzzer_sys::fuzz_target!(|index: &[u8]| {
    assert!(git_index::entries(index).into_iter().flatten().all(|entry| !entry.path.contains(&0)));
});
