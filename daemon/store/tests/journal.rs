#![cfg(test)]

use std::fs;
use std::io::Write;

use wisp_store::Home;
use wisp_store::config::Audit;
use wisp_store::journal::{Journal, Position, Query};
use wisp_types::event::{Event, Place, PromptGiven, SessionEnd};

struct Fixture {
    _folder: tempfile::TempDir,
    home: Home,
    settings: Audit,
}

impl Fixture {
    fn new(max_file_bytes: u64, keep_files: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            home: Home::open(folder.path()).unwrap(),
            _folder: folder,
            settings: Audit { enabled: true, max_file_bytes, keep_files },
        }
    }

    fn open(&self) -> Journal {
        Journal::open(&self.home, self.settings.clone()).unwrap()
    }

    /// Every hundredth event is a `session.end`.
    fn filled(&self, events: usize) -> Journal {
        let journal = self.open();
        for number in 1..=events {
            let place = Place { session: format!("{:04}", number / 10), ..Place::default() };
            let details = match number % 100 {
                0 => SessionEnd { reason: "done".into() }.into(),
                _ => PromptGiven { schema: None, chat: false, text: format!("prompt {number}, not a session.end") }
                    .into(),
            };
            journal.append(&place, details).1.unwrap();
        }
        journal.sync().unwrap();
        journal
    }

    fn edit(&self, name: &str, change: impl Fn(Vec<&str>) -> Vec<&str>) {
        let path = self.home.logs().join(name);
        let text = fs::read_to_string(&path).unwrap();
        fs::write(path, change(text.split_inclusive('\n').collect()).concat()).unwrap();
    }
}

fn found(journal: &Journal, query: &Query, last: Option<usize>) -> Vec<u64> {
    let mut position = last.map_or(Position::default(), |count| journal.start_of_last(query, count).unwrap());
    let mut seqs = Vec::new();
    loop {
        let (lines, next) = journal.read(query, position).unwrap();
        if lines.is_empty() {
            return seqs;
        }
        seqs.extend(lines.iter().map(|line| serde_json::from_str::<Event>(line).unwrap().seq));
        position = next;
    }
}

fn kind(kind: &str) -> Query {
    Query { kinds: vec![kind.into()], ..Query::default() }
}

fn problem(journal: &Journal) -> String {
    journal.verify().unwrap().problem.unwrap_or_default()
}

#[test]
fn queries_agree_across_rotations_restarts_and_a_damaged_index() {
    let fixture = Fixture::new(300_000, 0);
    let check = |journal: Journal| {
        assert_eq!(found(&journal, &Query::default(), None), Vec::from_iter(1..=4000));
        assert_eq!(found(&journal, &kind("session"), None), Vec::from_iter((100..=4000).step_by(100)));
        assert_eq!(found(&journal, &kind("session.end"), Some(3)), [3800, 3900, 4000]);
        assert_eq!(
            found(&journal, &Query { session: Some("0007".into()), ..Query::default() }, Some(50)),
            Vec::from_iter(70..80)
        );
        assert_eq!((found(&journal, &kind("error"), Some(5)), problem(&journal)), (vec![], String::new()));
    };
    check(fixture.filled(4000));
    check(fixture.open());
    fs::write(fixture.home.store("index/db"), [7; 5000]).unwrap();
    check(fixture.open());
    fs::remove_dir_all(fixture.home.store("index")).unwrap();
    check(fixture.open());
}

#[test]
fn verify_names_the_first_bad_line() {
    let tampered = |name: &str, change: fn(Vec<&str>) -> Vec<&str>| {
        let fixture = Fixture::new(2000, 0);
        let journal = fixture.filled(20);
        fixture.edit(name, change);
        let while_running = problem(&journal);
        assert_ne!(problem(&fixture.open()), "", "a restart forgot it");
        while_running
    };
    let reword: fn(Vec<&str>) -> Vec<&str> = |mut lines| {
        lines[1] = lines[1].replace("prompt ", "Prompt ").leak();
        lines
    };
    assert!(tampered("audit.1.jsonl", reword).starts_with("audit.1.jsonl line 2 was changed"));
    assert!(
        tampered("audit.2.jsonl", |lines| [&lines[..2], &lines[3..]].concat())
            .starts_with("audit.2.jsonl line 3 is event")
    );
    assert!(
        tampered("audit.1.jsonl", |lines| lines[1..].to_vec()).contains("no record says that earlier ones were pruned")
    );
    assert!(tampered("audit.jsonl", |lines| lines[..lines.len() - 1].to_vec()).contains("its tail was cut off"));
}

#[test]
fn a_torn_last_line_is_set_aside_and_recorded() {
    let fixture = Fixture::new(1 << 20, 0);
    drop(fixture.filled(3));
    fs::OpenOptions::new()
        .append(true)
        .open(fixture.home.logs().join("audit.jsonl"))
        .unwrap()
        .write_all(b"{\"schema\":1,\"se")
        .unwrap();
    let journal = fixture.open();
    assert_eq!((found(&journal, &kind("audit.recovered"), None), problem(&journal)), (vec![4], String::new()));
    let torn = fs::read_dir(fixture.home.logs())
        .unwrap()
        .map(|entry| entry.unwrap())
        .find(|entry| entry.file_name().to_string_lossy().starts_with("torn-"));
    assert_eq!(fs::read(torn.unwrap().path()).unwrap(), b"{\"schema\":1,\"se");
}

#[test]
fn pruning_is_recorded_and_keeps_the_chain_good() {
    let fixture = Fixture::new(2000, 2);
    let journal = fixture.filled(100);
    assert!(!fixture.home.logs().join("audit.1.jsonl").exists());
    assert_ne!(found(&journal, &kind("audit.pruned"), None), [0; 0]);
    assert_eq!(problem(&journal), "");
}
