#![cfg(test)]

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use wisp_types::changes::{ChangedPath, Direction, UndoPlan, Wish};
use wisp_undo::{Author, Checkpoints, Claim, Git, Project, Turn, Unwatched};

struct Place {
    folder: tempfile::TempDir,
    project: Project,
    checkpoints: Arc<Checkpoints>,
}

impl Place {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        let git =
            Git { work_tree: root.clone(), index: root.join(".git/index"), exclude: root.join(".git/info/exclude") };
        let (name, hidden) = (root.clone(), vec![root.join("private")]);
        let project = Project { root, name, git: Some(git), hidden, max_file_bytes: 1 << 20, max_bytes: 4 << 20 };
        Self { checkpoints: Checkpoints::new(folder.path().join("checkpoints")), project, folder }
    }

    fn shell(&self, line: &str) -> String {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-ec", line]).current_dir(&self.project.root).env("HOME", self.folder.path());
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn turn(&self) -> Turn {
        Turn::new(&self.checkpoints, self.project.clone(), Author::default())
    }

    fn act(&self, turn: &mut Turn, action: impl FnOnce()) {
        turn.begin_action(Claim::Anything, &Unwatched).unwrap();
        action();
        turn.end_action(&Unwatched).unwrap();
    }

    /// A turn of one line. Gives what it changed.
    fn run(&self, line: &str) -> Vec<String> {
        let mut turn = self.turn();
        self.act(&mut turn, || _ = self.shell(line));
        turn.changes().map(|changes| told(&changes.paths)).unwrap_or_default()
    }

    fn revert(&self, direction: Direction) -> UndoPlan {
        let (history, wish) =
            (self.checkpoints.history(&self.project.root, None), Wish { direction, turn: None, all: false });
        history.apply(&wish, &history.plan(&wish).unwrap().digest).unwrap()
    }

    fn stored_bytes(&self) -> u64 {
        let stored = everything(&self.folder.path().join("checkpoints/objects"));
        stored.values().map(|(_, content)| content.len() as u64).sum()
    }
}

fn told(paths: &[ChangedPath]) -> Vec<String> {
    paths.iter().map(|it| format!("{} {}{}", it.kind, it.path, if it.note.is_some() { "!" } else { "" })).collect()
}

/// Each path with its kind and mode, and its bytes or its target.
fn everything(root: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let entry = path.symlink_metadata().unwrap();
        let content = match entry.file_type() {
            kind if kind.is_symlink() => path.read_link().unwrap().as_os_str().as_bytes().into(),
            kind if kind.is_file() => fs::read(&path).unwrap(),
            _ => Vec::new(),
        };
        pending.extend(
            entry.is_dir().then(|| path.read_dir().unwrap()).into_iter().flatten().map(|it| it.unwrap().path()),
        );
        found.insert(path, (entry.permissions().mode(), content));
    }
    found
}

/// One change somewhere in the tree. Those that the system refuses are as good as any.
fn disturb(root: &Path, random: &mut Rng) {
    const NAMES: [&[u8]; 7] = [b"a", b"b", b"a.b", b"two words", b"line\nbreak", "日本".as_bytes(), b"caf\xe9"];
    let all = everything(root);
    let folders: Vec<_> = all.iter().filter(|(_, (mode, _))| mode & 0o170_000 == 0o040_000).map(|it| it.0).collect();
    let mut somewhere = || folders[random.usize(..folders.len())].join(OsStr::from_bytes(NAMES[random.usize(..7)]));
    let (path, other) = (somewhere(), somewhere());
    let is_link = path.is_symlink();
    let remove = || fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    let bytes: Vec<u8> = (0..[0, 1, 1, 40, 70_000][random.usize(..5)]).map(|_| random.u8(..)).collect();
    _ = match random.u8(..10) {
        0..3 if !is_link => fs::write(&path, bytes),
        3 | 4 => remove().or(Ok(())).and_then(|()| fs::create_dir(&path)),
        5 => remove().or(Ok(())).and_then(|()| symlink(["a", "../b", "/nowhere"][random.usize(..3)], &path)),
        6 if !is_link => {
            let modes = if path.is_dir() { [0o700, 0o555, 0o755, 0o1777] } else { [0o400, 0o600, 0o755, 0o664] };
            fs::set_permissions(&path, Permissions::from_mode(modes[random.usize(..4)]))
        }
        7 => fs::rename(&path, &other),
        8 => fs::hard_link(&path, &other),
        _ => remove(),
    };
}

#[test]
fn undo_restores_every_byte_and_mode_and_redo_reverses_it() {
    let mut turns = 0;
    for seed in 0..50 {
        let (place, random) = (Place::new(), &mut Rng::with_seed(seed));
        let root = &place.project.root;
        (0..random.usize(..40)).for_each(|_| disturb(root, random));
        let mut states = vec![everything(root)];
        for _ in 0..3 {
            let mut turn = place.turn();
            for _ in 0..random.usize(1..4) {
                place.act(&mut turn, || (0..random.usize(..8)).for_each(|_| disturb(root, random)));
            }
            assert_eq!(turn.changes().is_some(), states.last() != Some(&everything(root)), "seed {seed}");
            states.extend(turn.changes().map(|_| everything(root)));
        }
        place.checkpoints.sweep(Duration::MAX, u64::MAX).unwrap();
        let undoing = states.iter().rev().skip(1).map(|state| (Direction::Undo, state));
        for (direction, state) in undoing.chain(states.iter().skip(1).map(|state| (Direction::Redo, state))) {
            let done = place.revert(direction);
            assert!(done.conflicts.is_empty() && everything(root) == *state, "seed {seed}: {done:#?}");
        }
        turns += states.len() - 1;
        place.shell("chmod -R u+w .");
    }
    assert!(turns > 100);
}

#[test]
fn build_output_is_left_out_but_small_ignored_files_and_tracked_ones_are_kept() {
    for setup in ["git init -q", "git init -q --object-format=sha256", "git init -q; git config index.version 4"] {
        let place = Place::new();
        place.shell(setup);
        place.shell(
            r"printf '\357\273\277dist/\r\nout/\r\n.env\r\n*.log\r\n*.o\r\n' > .gitignore; mkdir -p dist/js out cache private
              touch dist/js/kept.js dist/js/kept2.js; git add -f dist; git add -N .gitignore; touch cache/CACHEDIR.TAG",
        );
        let changed = place.run(
            "for f in .env a.o dist/js/kept2.js dist/new out/x cache/x private/x; do echo x > $f; done
             head -c 300000 /dev/zero > big.log; mkdir node_modules; git add .gitignore",
        );
        assert_eq!(changed, ["create .env", "change dist/js/kept2.js"], "{setup}");
    }
}

#[test]
fn a_command_cannot_hide_a_change_by_having_it_ignored() {
    let place = Place::new();
    place.shell("mkdir notes build; echo old > notes/a; echo built > build/a; echo build/ > .gitignore");
    assert_eq!(place.run("echo new > notes/a; echo notes/ > .gitignore"), ["change .gitignore", "change notes/a"]);
    place.revert(Direction::Undo);
    assert_eq!(place.shell("cat notes/a build/a"), "old\nbuilt\n");
}

#[test]
fn what_there_is_no_copy_of_is_never_removed() {
    let place = Place::new();
    place.shell("head -c 2000000 /dev/zero > big; echo a > small");
    assert_eq!(
        place.run("mkdir d; mv big small d"),
        ["delete big!", "create d/", "create d/big!", "create d/small", "delete small"]
    );
    let done = place.revert(Direction::Undo);
    assert_eq!(
        (told(&done.lost), told(&done.conflicts)),
        (vec!["create big!".into(), "delete d/big!".into()], vec!["delete d/!".into()])
    );
    assert_eq!(place.shell("ls . d"), ".:\nd\nsmall\n\nd:\nbig\n");
}

#[test]
fn what_the_person_does_between_two_actions_is_theirs() {
    let place = Place::new();
    let mut turn = place.turn();
    place.act(&mut turn, || _ = place.shell("echo model > a"));
    place.shell("echo person > a; echo person > b");
    place.act(&mut turn, || _ = place.shell("echo more >> a"));
    drop(turn);
    place.revert(Direction::Undo);
    assert_eq!(place.shell("cat a b"), "person\nperson\n");
}

#[test]
fn a_folder_that_has_become_a_link_is_not_followed() {
    let place = Place::new();
    place.shell("mkdir d ../outside; echo old > d/gone; echo new > ../outside/made; echo control > c");
    place.run("rm d/gone c; echo new > d/made");
    place.shell("rm -r d; ln -s ../outside d");
    assert_eq!(told(&place.revert(Direction::Undo).conflicts), ["create d/gone!"]);
    assert_eq!(place.shell("ls ../outside; cat c"), "made\ncontrol\n");
}

#[test]
fn a_damaged_copy_is_not_put_back_and_a_plan_is_good_only_as_it_was_shown() {
    let place = Place::new();
    place.shell("echo precious > a; echo b > b");
    place.run("echo new > a; rm b");
    let history = place.checkpoints.history(&place.project.root, None);
    let wish = Wish { direction: Direction::Undo, turn: None, all: false };
    let shown = history.plan(&wish).unwrap();
    place.shell("echo b > b; echo damaged! > $(grep -rl precious ../checkpoints)");
    assert!(history.apply(&wish, &shown.digest).unwrap_err().message.contains("changed since that was shown"));
    assert!(place.revert(Direction::Undo).conflicts[0].note.as_ref().unwrap().contains("damaged"));
    assert_eq!(place.shell("ls -A; cat a"), "a\nb\nnew\n");
}

#[test]
fn content_is_stored_once_and_the_oldest_turns_go_when_there_is_no_room() {
    let place = Place::new();
    place.shell("head -c 500000 /dev/urandom > a; cp a b");
    place.run("cp a c");
    assert!((500_000..510_000).contains(&place.stored_bytes()));
    (0..4).for_each(|_| _ = place.run("head -c 500000 /dev/urandom > d"));
    let kept =
        || place.checkpoints.history(&place.project.root, None).list().iter().map(|it| it.turn).collect::<Vec<_>>();
    place.checkpoints.sweep(Duration::MAX, 2_100_000).unwrap();
    assert_eq!((kept(), place.stored_bytes() < 2_100_000), (vec![5, 4, 1], true));
    assert_eq!(place.revert(Direction::Undo).conflicts, []);
    place.checkpoints.sweep(Duration::ZERO, u64::MAX).unwrap();
    assert_eq!((kept(), place.stored_bytes()), (vec![], 0));
    place.run("rm a");
    assert_eq!(told(&place.revert(Direction::Undo).steps), ["create a"]);
}

#[test]
fn a_project_past_its_cap_is_kept_as_far_as_it_fits() {
    let place = Place::new();
    place.shell("for f in a b c d e; do head -c 1000000 /dev/urandom > $f; done");
    let gaps = place.checkpoints.survey(&place.project).unwrap().gaps(Path::new(""));
    assert_eq!(
        (gaps, place.folder.path().join("checkpoints").exists()),
        (vec![("e".into(), wisp_undo::Gap::NoRoom)], false)
    );
    assert_eq!(place.run("rm a"), ["delete a"]);
    assert_eq!(place.run("rm e"), ["delete e"]);
}

#[test]
fn checkpoints_that_are_deleted_during_a_command_are_made_again() {
    let place = Place::new();
    place.shell("echo kept > a");
    place.act(&mut place.turn(), || fs::remove_dir_all(place.folder.path().join("checkpoints")).unwrap());
    place.run("rm a");
    place.revert(Direction::Undo);
    assert_eq!(place.shell("cat a"), "kept\n");
}

#[test]
fn a_sweep_that_cannot_read_a_turn_deletes_nothing_of_it() {
    let place = Place::new();
    place.shell("echo kept > a");
    place.run("rm a");
    let (turns, aside) = (place.folder.path().join("checkpoints/turns"), place.folder.path().join("aside"));
    let project = fs::read_dir(turns).unwrap().next().unwrap().unwrap().path();
    let record = fs::read_dir(project).unwrap().next().unwrap().unwrap().path();
    fs::rename(&record, &aside).and_then(|()| symlink(&record, &record)).unwrap();
    assert!(place.checkpoints.sweep(Duration::MAX, u64::MAX).is_err());
    fs::rename(aside, record).unwrap();
    place.revert(Direction::Undo);
    assert_eq!(place.shell("cat a"), "kept\n");
}
