//! No reply, command or output makes the checks panic or hang.
#![no_main]

use wisp_verify::{Call, Evidence};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [prompt, command, output, reply] =
        [0, 1, 2, 3].map(|index| text.splitn(4, '\0').nth(index).unwrap_or_default());
    let evidence = Evidence::new(vec![Call::of_command(command, output)], Vec::new(), prompt, "", Vec::new());
    wisp_verify::unsupported(reply, &evidence);
    wisp_verify::unknown_entries(reply, 3, &evidence);
});
