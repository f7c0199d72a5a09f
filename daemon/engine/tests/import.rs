#![cfg(test)]

use std::fs;
use std::process::Command;

#[test]
fn an_architecture_that_cannot_be_imported_is_named_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("config.json"), r#"{"model_type":"mamba"}"#).unwrap();
    let mut import = Command::new(env!("CARGO_BIN_EXE_wisp-engine"));
    let output =
        import.arg("import").arg(folder.path()).arg(folder.path().join("out.gguf")).arg("Q4_0").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("its architecture is mamba"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
