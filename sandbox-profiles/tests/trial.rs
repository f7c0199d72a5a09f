#![cfg(test)]

use std::path::Path;

use wisp_sandbox::{Backend, Sandbox};

const LAUNCHER: &str = env!("CARGO_BIN_EXE_wisp-launcher");

fn detect(only: Option<Backend>, launcher: &str, abi_cap: u8) -> Result<Sandbox, String> {
    let folder = tempfile::tempdir().unwrap();
    Sandbox::detect(only, Path::new(launcher), &folder.path().join("trial"), abi_cap)
}

#[test]
fn a_backend_is_chosen_only_after_a_real_write() {
    detect(None, LAUNCHER, u8::MAX).unwrap();
    let refusal = detect(None, "/usr/bin/true", u8::MAX).unwrap_err();
    assert!(refusal.starts_with("no sandbox works here"), "{refusal}");
}

#[test]
#[cfg(target_os = "linux")]
fn too_old_a_landlock_is_refused_with_the_fix() {
    let refusal = detect(Some(Backend::Landlock), LAUNCHER, 2).unwrap_err();
    assert!(refusal.contains("wisp needs 3") && refusal.contains("Install bubblewrap"), "{refusal}");
}

#[test]
fn a_trial_does_not_make_a_deleted_home_again() {
    let folder = tempfile::tempdir().unwrap();
    let (home, launcher) = (folder.path().join("home"), Path::new(LAUNCHER));
    let detect = || Sandbox::detect(None, launcher, &home.join("trial"), u8::MAX);
    assert!(detect().is_err() && !home.exists());
    std::fs::create_dir(&home).unwrap();
    detect().unwrap();
}
