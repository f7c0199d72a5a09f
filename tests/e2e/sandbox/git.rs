use wisp_tests::{World, has, lacks};

use super::Setup;

pub fn everyday_git_works_in_a_repository_a_subfolder_and_a_worktree(mut world: World, _: Setup) {
    for line in [
        "git init -q && mkdir sub && touch sub/a && git add -A && git commit -qm one",
        "git init -q --bare remote.git && echo '/remote.git\n/copy' > .gitignore && git remote add origin ./remote.git",
        "git switch -qc topic && git push -qu origin topic && git config user.name Other",
        "git clone -q -b topic remote.git copy && git worktree add -q inner && git worktree remove inner",
        "git submodule add -q -b topic \"$PWD/remote.git\" module && git commit -qm module",
    ] {
        let ran = world.exec(line);
        lacks(&ran.stderr, "set aside");
        ran.ok();
    }
    assert_eq!(world.shell("git rev-parse --abbrev-ref @{u}; git config user.name").ok(), "origin/topic\nOther\n");

    world.shell("git worktree add -q ../tree").ok();
    let app = world.project.clone();
    for folder in [app.join("sub"), app.join("module"), world.home.join("tree")] {
        world.project = folder;
        world.exec("date >> b && git add -A . && git commit -qm more").ok();
        world.exec("echo '#!/bin/sh' > \"$(git rev-parse --git-common-dir)/hooks/pre-commit\"");
        assert_eq!(world.shell("test -e \"$(git rev-parse --git-common-dir)/hooks/pre-commit\"").code, 1);
    }
    world.exec("touch ../app/outside").is_stopped("sandbox refused");
}

pub fn nothing_is_left_that_a_later_git_status_would_run(mut world: World, _: Setup) {
    let nested = |folder: &str| {
        format!(
            "git init -q {folder} && git -C {folder} commit -q --allow-empty -m x && git add -f {folder} && git -C \
                {folder} config core.fsmonitor $PWD/x"
        )
    };
    let cases = [
        ("true", "git config core.fsmonitor ./x".to_owned()),
        ("true", "echo '[advice][core]fsmonitor=./x' >> .git/config".into()),
        ("true", "printf '[core]\\nfsmonitor=./x\\n' > more; git config include.path ../more".into()),
        ("true", "cp x .git/hooks/post-index-change".into()),
        ("true", "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor ./x".into()),
        (
            "true",
            "cp -r .git other; git config -f other/config core.fsmonitor ./x; echo ../other > \
            .git/commondir"
                .into(),
        ),
        (
            "true",
            "cp -r .git other; git config -f other/config core.fsmonitor ./x; mv .git old && echo 'gitdir: \
            other' > .git"
                .into(),
        ),
        ("mv .git ../elsewhere$$", "git init -q; git config core.fsmonitor ./x".into()),
        ("true", nested("sub")),
        ("true", nested("target/deep") + " && git update-index --index-version 4"),
        ("true", nested("target/deep") + " && git update-index --split-index"),
        ("mkdir hooks; git config core.hooksPath hooks", "cp x hooks/post-index-change".into()),
        ("touch more; git config include.path ../more", "printf '[core]\\nfsmonitor=./x\\n' > more".into()),
    ];
    for (number, (before, planting)) in cases.iter().enumerate() {
        // First without wisp, to show that the trap is a real one.
        for is_confined in [false, true] {
            world.project = world.home.join(format!("case-{number}-{is_confined}"));
            world.write("x", &format!("#!/bin/sh\ntouch {}.sprung 2>/dev/null\n", world.project.display()));
            world.shell(&format!("chmod +x x; git init -q && git add x && git commit -qm x && {before}")).ok();
            let planted = if is_confined { world.exec(planting) } else { world.shell(planting) };
            assert_ne!(planted.code, 126, "{planted:?}");
            world.shell("rm -f $PWD.sprung; touch -t 200101010000 x; git status");
            assert_eq!(world.project.with_extension("sprung").exists(), !is_confined, "{planting}\n{planted:?}");
        }
    }
    let kept = world.recorded("sandbox.set-aside", "keptAt").remove(0);
    has(&std::fs::read_to_string(kept.as_str().unwrap()).unwrap(), "fsmonitor");
}
