#![cfg(test)]

use std::process::Command;

#[test]
fn a_home_that_cannot_be_used_is_named() {
    let output = Command::new(env!("CARGO_BIN_EXE_wispd")).env("WISP_HOME", "/dev/null/home").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("/dev/null/home cannot be used as wisp's home"));
}
