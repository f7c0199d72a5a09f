//! The manual says what the code does.

use std::fs;
use std::path::{Path, PathBuf};

use wisp_tests::model::{run, say};
use wisp_tests::{Terminal, World, binary, has};
use wisp_types::event::Details;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn page(name: &str) -> String {
    fs::read_to_string(root().join("docs").join(name)).unwrap()
}

/// The README and each page, by path.
fn pages() -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// A page's fenced blocks in one language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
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
fn every_setting_and_event_is_in_it() {
    let (world, config, formats) = (World::default(), page("config.md"), page("formats.md"));
    for row in world.wisp(&["config", "list"]).ok().lines() {
        let key = row.split('\t').next().unwrap();
        let of_backend = ["local.", "ollama.", "llamacpp.", "lmstudio.", "mlx.", "openai."]
            .iter()
            .find_map(|backend| key.strip_prefix(backend));
        let general = of_backend.map(|key| format!("`BACKEND.{key}`")).filter(|name| config.contains(name));
        has(&config, &general.unwrap_or_else(|| format!("`{key}`")));
    }
    Details::KINDS.iter().for_each(|kind| has(&formats, &format!("| `{kind}` |")));
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(link.starts_with("https:") || target.exists(), "{path:?} links to {link}");
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line.trim_start_matches('#')) == wanted)
            };
            assert!(wanted.is_empty() || has_heading(fs::read_to_string(target).unwrap()), "{path:?} links to {link}");
        }
    }
}

#[test]
fn every_example_of_a_config_is_taken_without_a_warning() {
    for (path, text) in pages() {
        for example in blocks(&text, "json") {
            let world = World::default();
            match path.ends_with("projects.md") {
                true => world.write(".wisp/config.json", example),
                false => world.configure(serde_json::from_str(example).unwrap()),
            }
            let checked = world.wisp(&["exec", "--", "true"]);
            assert_eq!((checked.code, checked.stderr.as_str()), (0, ""), "{example}");
        }
    }
}

/// These build wisp, or reach beyond a throwaway home.
const NOT_RUN: [&str; 4] = ["make ", "cargo install", "claude mcp", "wisp daemon install"];
/// By a line's start: what it shows once it waits, and the keys that end it.
const INTERACTIVE: [(&str, &str, &str); 6] = [
    ("wisp tui", "Ask anything", "\x04"),
    ("wisp chat", "›", "\x04"),
    ("wisp mcp", "", "\x04"),
    ("wisp inbox", "quit", "q"),
    ("wisp hook install", "[y/N]", "y\r"),
    ("wisp undo\n", "[y/N]", "y\r"),
];

/// Gives the screen.
fn run_example(world: &World, line: &str) -> String {
    let mut command = world.program("/bin/sh", &["-c", line]);
    command.env("PATH", format!("{}:/usr/bin:/bin", binary("").display()));
    if line.starts_with("wisp --ask") {
        world.model.script([run("touch hello.txt"), say("It is there.")]);
        let mut asking = wisp_tests::Running::start(command);
        world.as_person(&["approvals", "approve", &asking.request()]);
        return asking.finish().ok();
    }
    let mut terminal = Terminal::open(command);
    if let Some((_, shown, keys)) = INTERACTIVE.iter().find(|(start, ..)| format!("{line}\n").starts_with(start)) {
        terminal.wait_for(shown);
        terminal.press(keys);
    }
    let (code, screen) = terminal.finish();
    assert_eq!(code, 0, "{line}\n{screen}");
    screen
}

#[test]
fn every_example_of_a_command_runs_and_prints_what_is_shown() {
    for (_, text) in pages() {
        let scripts =
            blocks(&text, "sh").into_iter().map(|block| block.lines().map(|line| format!("$ {line}\n")).collect());
        for block in scripts.chain(blocks(&text, "console").into_iter().map(String::from)) {
            let world = World::default();
            world.exec("echo a > earlier").ok();
            for example in format!("\n{block}").split("\n$ ").skip(1) {
                let (line, shown) = example.split_once('\n').unwrap_or((example, ""));
                if !NOT_RUN.iter().any(|start| line.starts_with(start)) {
                    let screen = run_example(&world, line);
                    // An ellipsis marks output that is only a sample.
                    shown.lines().filter(|_| !shown.contains('…')).for_each(|row| has(&screen, row));
                }
            }
        }
    }
}
