//! `docs/cli.md` is the program's own help. `WISP_BLESS=1 cargo test -p wisp` rewrites it.
#![cfg(test)]

use std::process::Command;

const REFERENCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");

const PREFACE: &str = "# Command line

Exit 0 is success, even when the model's command was refused. 1 is a failure at run time, or an id that is unknown or
already answered. 64 is a bad flag, an unknown tool or model, an empty prompt or a malformed config. 130 is Ctrl-C.
In a pipe, listings are tab-separated and have no headings. The rest of this page is generated from `--help`.
";

fn document(words: &[&str], page: &mut String) {
    let output = Command::new(env!("CARGO_BIN_EXE_wisp"))
        .args(words)
        .arg("-h")
        .env_clear()
        .env("COLUMNS", "100")
        .output()
        .unwrap();
    let help = String::from_utf8(output.stdout).unwrap();
    let trimmed: Vec<_> = help.lines().filter(|line| !line.contains("Print help")).map(str::trim_end).collect();
    *page += &format!(
        "\n## {}\n\n```\n{}\n```\n",
        [&["wisp"], words].concat().join(" "),
        trimmed.join("\n").trim_end_matches("Options:").trim_end()
    );
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        document(&[words, &[name]].concat(), page);
    }
}

#[test]
fn the_reference_is_the_help() {
    let mut page = PREFACE.to_owned();
    document(&[], &mut page);
    if std::env::var_os("WISP_BLESS").is_some() {
        std::fs::write(REFERENCE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(REFERENCE).unwrap() == page,
        "docs/cli.md is out of date; run `WISP_BLESS=1 cargo test -p wisp`"
    );
}
