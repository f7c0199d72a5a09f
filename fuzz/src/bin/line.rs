//! No line makes the gate panic or hang, and none that it could not read is run unasked.
#![no_main]

use wisp_gate::classifier::Classifier;
use wisp_gate::{Decision, Policy, Surroundings, assess, decide};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let assessment = assess(line, &Surroundings::default(), Some(Classifier::built_in()));
    let is_allowed = matches!(decide(&assessment, &Policy::default(), &[]), Decision::Allow { .. });
    assert!(!is_allowed || !assessment.unread && assessment.fault.is_none());
});
