//! Whatever is in the journal's file, the daemon starts, and what it records next can be read back.
#![no_main]

use wisp_store::Home;
use wisp_store::journal::Journal;
use wisp_types::event::{Event, Place, SessionEnd};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for event in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Event>(line).ok()) {
        let written = serde_json::to_string(&event).unwrap();
        assert_eq!(serde_json::from_str::<Event>(&written).unwrap().details.kind(), event.details.kind());
        event.details.summary();
    }
    let folder = tempfile::tempdir().unwrap();
    let home = Home::open(folder.path()).unwrap();
    let path = home.logs().join("audit.jsonl");
    std::fs::create_dir(home.logs()).and_then(|()| std::fs::write(&path, bytes)).unwrap();
    let journal = Journal::open(&home, Default::default()).unwrap();
    let (event, written) = journal.append(&Place::default(), SessionEnd { reason: String::new() }.into());
    written.and_then(|()| journal.verify()).unwrap();
    let now = std::fs::read(&path).unwrap();
    let last = now.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap();
    assert_eq!(serde_json::from_slice::<Event>(last).unwrap().id, event.id);
});
