//! No index makes its reader panic or hang.
#![no_main]

#[path = "../../../daemon/undo/src/git_index.rs"]
mod git_index;

libfuzzer_sys::fuzz_target!(|index: &[u8]| assert!(git_index::tracked_paths(index).is_none_or(|it| it.is_sorted())));
