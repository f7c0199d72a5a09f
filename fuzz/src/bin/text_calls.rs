//! A reply that turns out to be a call is held back from its first character, and thinking is told from the answer
//! however the reply is split.
#![no_main]

#[path = "../../../daemon/models/src/mend/text_calls.rs"]
mod text_calls;
#[allow(dead_code)]
#[path = "../../../daemon/models/src/mend/thinking.rs"]
mod thinking;

use wisp_types::chat::ToolSpec;

fn answer<'a>(pieces: impl Iterator<Item = &'a str>) -> String {
    let mut splitter = thinking::Splitter::default();
    pieces.for_each(|piece| _ = splitter.push(piece));
    splitter.finish();
    splitter.text.trim().into()
}

libfuzzer_sys::fuzz_target!(|reply: &str| {
    let tools = [ToolSpec { name: "run_command".into(), description: String::new(), parameters: Default::default() }];
    if text_calls::recover(reply, &tools).is_some() {
        assert!(reply.char_indices().take(200).all(|(end, _)| text_calls::may_begin(&reply[..end])));
    }
    assert_eq!(answer([reply].into_iter()), answer(reply.split_inclusive(|_| true)));
});
