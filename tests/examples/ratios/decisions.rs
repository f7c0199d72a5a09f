//! The pure parts: a verdict, and the reply checks.

use std::hint::black_box;
use std::time::Instant;

use wisp_gate::classifier::{Classifier, examples};
use wisp_gate::{Policy, Surroundings, assess, decide};
use wisp_verify::{Call, Evidence};

use crate::timing::{ROUNDS, median};

/// The mean over the test split, from the text to the decision.
pub fn verdict_seconds() -> f64 {
    let (lines, here, policy) = (examples::test_set(), Surroundings::default(), Policy::default());
    let judge_all = || {
        lines.iter().for_each(|it| {
            drop(black_box(decide(&assess(&it.line, &here, Some(Classifier::built_in())), &policy, &[])))
        })
    };
    judge_all();
    let start = Instant::now();
    (0..20).for_each(|_| judge_all());
    start.elapsed().as_secs_f64() / (20 * lines.len()) as f64
}

/// A reply with each kind of claim in it, against a test log and a listing.
pub fn check_seconds() -> f64 {
    let log: String = (0..10_000)
        .map(|it| format!("test module_{}::case_{it} ... ok, in {} ms of wall time\n", it % 97, it % 13))
        .collect();
    let listing: String =
        (0..8_000).map(|it| format!("-rw-r--r-- 1 dev dev {it:>6} Jan  2 10:12 src/part_{it}.rs\n")).collect();
    let calls = [("cargo test", log + "10000 passed; 0 failed"), ("ls -l src", listing)];
    let calls = calls.map(|(command, output)| Call::of_command(command, &format!("exit status: 0\n{output}")));
    let paragraph = |it: usize| {
        format!(
            "I ran `cargo test` and all 10000 tests pass. The folder has 8000 files, and `src/part_{it}.rs` takes {it} bytes. \
             The log says \"case_{it} ... ok, in\". Next, you could tag version 1.{it}.0, if you want to release it.\n\n"
        )
    };
    let reply: String = (100..124).map(paragraph).collect();
    assert!(reply.len() >= 5000 && calls.iter().map(|call| call.output.len()).sum::<usize>() >= 1_000_000);
    let time = |_| {
        let (evidence, start) =
            (Evidence::new(calls.to_vec(), Vec::new(), "Run the tests", "", Vec::new()), Instant::now());
        black_box(wisp_verify::unsupported(&reply, &evidence));
        start.elapsed().as_secs_f64()
    };
    median((0..ROUNDS).map(time).collect())
}
