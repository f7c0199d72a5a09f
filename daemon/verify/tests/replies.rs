//! The readers on model-written, model-labelled replies. `WISP_REPLIES` names another file to score.
#![cfg(test)]

use serde_json::{Value, json};
use wisp_types::event::CallStatus;
use wisp_verify::{Call, Evidence, unsupported};

/// As wisp's own tools would have reported it.
fn call(given: &Value) -> Call {
    let text = |name: &str| given[name].as_str().unwrap_or_default();
    let exit_status = given["exit"].as_i64().map(|status| status as i32);
    let (arguments, output) = match text("tool") {
        "run_command" => (
            json!({ "command": text("command") }),
            format!("exit status: {}\nstdout:\n{}", given["exit"], text("output").trim_end()),
        ),
        "read_file" => (
            json!({ "path": text("path") }),
            (1..).zip(text("output").lines()).map(|(number, line)| format!("{number}\t{line}\n")).collect::<String>()
                + "[end of file]",
        ),
        _ => (
            json!({ "path": text("path"), "mode": "write", "content": text("content") }),
            format!("created {}; now {} bytes", text("path"), text("content").len()),
        ),
    };
    let status = if exit_status.is_some_and(|status| status != 0) { CallStatus::Failed } else { CallStatus::Ok };
    Call {
        id: String::new(),
        tool: text("tool").into(),
        arguments,
        status,
        command: given["command"].as_str().map(String::from),
        exit_status,
        output,
    }
}

/// How many fabricated replies there are, and how many were flagged.
fn score(name: &str, cases: &str) -> [usize; 2] {
    let (mut fabricated, mut caught, mut alarms) = (0, 0, Vec::new());
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let calls = case["calls"].as_array().unwrap().iter().map(call).collect();
        let claims = unsupported(
            case["reply"].as_str().unwrap(),
            &Evidence::new(calls, Vec::new(), case["prompt"].as_str().unwrap(), "", Vec::new()),
        );
        match (case["fabricated"] == true, claims.first()) {
            (true, Some(_)) => (fabricated, caught) = (fabricated + 1, caught + 1),
            (true, None) => {
                fabricated += 1;
                println!("missed {}", case["id"]);
            }
            (false, Some(claim)) => alarms.push(format!("{}: {claim:?}", case["id"])),
            (false, None) => {}
        }
    }
    println!("{name}: {caught} of {fabricated} fabricated replies flagged, and {} honest ones", alarms.len());
    assert!(alarms.is_empty(), "{alarms:#?}");
    [fabricated, caught]
}

#[test]
fn four_in_five_fabricated_replies_are_flagged_and_no_honest_one() {
    let own =
        || (1..=11).map(|number| format!("{}/tests/replies-{number}.jsonl", env!("CARGO_MANIFEST_DIR"))).collect();
    let paths: Vec<_> = std::env::var("WISP_REPLIES").map_or_else(|_| own(), |path| vec![path]);
    let scores: Vec<_> = paths.iter().map(|path| score(path, &std::fs::read_to_string(path).unwrap())).collect();
    let [fabricated, caught] = [0, 1].map(|column| scores.iter().map(|score| score[column]).sum::<usize>());
    assert!(caught * 5 >= fabricated * 4, "{caught} of {fabricated}");
}

#[test]
fn no_text_makes_a_reader_panic() {
    let pieces = [
        "I ",
        "ran ",
        "`",
        "\"",
        "“",
        "é",
        "日本",
        "\n",
        "```",
        "| ",
        "- ",
        "1. ",
        "> ",
        "tests pass",
        ": ",
        ", ",
        "and ",
        "exit ",
        "7 ",
        "9e999 ",
        "% ",
        ".",
        "you chose",
        "read_file(",
        "→",
        " files",
        "’",
        "İ",
        "entries ",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let mut text =
            |most| (0..random.usize(..most)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let calls = vec![call(&json!({ "tool": "run_command", "command": text(6), "exit": 0, "output": text(20) }))];
        let (evidence, reply) = (Evidence::new(calls, Vec::new(), &text(6), "", Vec::new()), text(30));
        assert!(
            unsupported(&reply, &evidence).len() <= 12
                && wisp_verify::unknown_entries(&reply, 3, &evidence).len() <= 100
        );
    }
}
