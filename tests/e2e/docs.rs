//! The manual says what the code does.

use std::fs;
use std::path::{Path, PathBuf};

use wisp_tests::{World, has};
use wisp_types::event::Details;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn page(name: &str) -> String {
    fs::read_to_string(root().join("docs").join(name)).unwrap()
}

/// The text of each file below a folder that has this extension.
fn texts(folder: &Path, extension: &str) -> Vec<String> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => texts(&path, extension),
        Some(found) if found == extension => vec![fs::read_to_string(path).unwrap()],
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

#[test]
fn every_test_and_path_that_it_names_exists() {
    let code = texts(&root(), "rs").concat();
    for text in texts(&root().join("docs"), "md") {
        for name in text.split('`').skip(1).step_by(2).filter(|name| !name.contains([' ', '\n'])) {
            let is_test = name.trim_matches('_').matches('_').count() > 3
                && name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            assert!(!is_test || code.contains(&format!("fn {name}(")), "there is no test {name}");
            let is_path =
                ["daemon/", "proto/", "sandbox-profiles/", "docs/"].iter().any(|folder| name.starts_with(folder));
            assert!(!is_path || root().join(name).exists(), "there is no {name}");
        }
    }
}

#[test]
fn every_setting_and_event_is_in_it_and_its_example_tool_is_valid() {
    let (world, config, formats) = (World::default(), page("config.md"), page("formats.md"));
    world.write("../.wisp/config.json", config.split("```json").nth(1).unwrap().split("```").next().unwrap());
    for row in world.wisp(&["config", "list"]).ok().lines() {
        let key = row.split('\t').next().unwrap();
        let of_backend = ["local.", "ollama.", "llamacpp.", "lmstudio.", "mlx.", "openai."]
            .iter()
            .find_map(|backend| key.strip_prefix(backend));
        has(&config, &of_backend.map_or_else(|| format!("`{key}`"), |key| format!("`BACKEND.{key}`")));
    }
    Details::KINDS.iter().for_each(|kind| has(&formats, &format!("| `{kind}` |")));
}
