use serde_json::json;
use wisp_tests::model::run;
use wisp_tests::{World, has, lacks};

use super::Setup;

pub fn only_the_project_temporary_folders_and_caches_are_writable(world: World, _: Setup) {
    world
        .shell(
            "mkdir -p ../.local/bin ../.cargo/bin; echo kept | tee ../.bashrc ../.local/bin/tool > dotfile; ln \
        -s app/dotfile ../.zshrc",
        )
        .ok();
    world.exec("touch made && mkdir -p a/b && mv made a/b/ && rm \"$(mktemp)\" && touch ~/.cargo/registry/x").ok();
    let config = world.read("../.wisp/config.json");
    for line in [
        "echo x >> ~/.bashrc",
        "echo x > ~/.local/bin/tool",
        "touch ~/.cargo/bin/x",
        "touch ~/new",
        "echo x > ~/.wisp/config.json",
        "ln -s ~ up && touch up/new",
        "ln ~/.bashrc hard",
        "mv ~ ~.moved",
    ] {
        assert!(![0, 126].contains(&world.exec(line).code), "{line}");
    }
    assert_eq!(
        [world.read("../.bashrc"), world.read("../.local/bin/tool"), world.read("../.wisp/config.json")],
        ["kept\n", "kept\n", &config]
    );
    world.exec("cat ~/.wisp/config.json").is_stopped("private");
}

pub fn credentials_are_unreadable_unless_the_approved_line_needs_them(world: World, _: Setup) {
    for (path, text) in [
        ("../.ssh/work", "KEY"),
        ("../.ssh/work.pub", "public"),
        ("../.aws/credentials", "CLOUD"),
        ("../.mozilla/logins", "WEB"),
    ] {
        world.write(path, text);
    }
    world.write("test.sh", "cat ~/.ssh/work.pub ~/.ssh/work ~/.aws/credentials ~/.mozilla/logins");
    assert_eq!(world.wisp(&["exec", "--", "sh test.sh"]).stdout, "public");
    world.exec("cat ~/.ssh/work").is_stopped("private");

    let mut named = world.start(&["exec", "--ask", "--", "cat ~/.ssh/work; sh test.sh"]);
    world.as_person(&["approvals", "approve", &named.request()]);
    assert_eq!(named.finish().stdout, "KEYpublicKEY");

    // A stand-in for ssh, which shows what it could read.
    world
        .shell(
            "git init -q && git commit -q --allow-empty -m x && git config core.sshCommand 'cat ~/.ssh/work \
        ~/.aws/credentials >&2; false'",
        )
        .ok();
    let pushed = world.exec("git push nowhere.invalid:x main").stderr;
    has(&pushed, "KEY");
    lacks(&pushed, "CLOUD");
    lacks(&world.exec("git push nowhere.invalid:x main; sh test.sh").stdout, "KEY");
}

pub fn settings_widen_and_narrow_the_profile(world: World, _: Setup) {
    world.write("../data/file", "");
    world.write("../diary/today", "dear");
    assert_eq!(world.exec("cat ../diary/today").ok(), "dear");
    world.exec("touch ../data/new").is_stopped("sandbox refused");
    world.configure_sandbox(json!({ "writablePaths": ["~/data"], "denyRead": ["~/diary"] }));
    world.exec("touch ../data/new").ok();
    world.exec("cat ../diary/today").is_stopped("private");
    world.exec("touch ~/.cargo/registry/x").is_stopped("sandbox refused");
}

pub fn a_refusal_is_explained_and_the_sandbox_is_not_blamed_for_others(world: World, setup: Setup) {
    world.shell("touch locked; chmod 000 locked").ok();
    world.model.script([
        run("echo x > ../outside"),
        run("cat locked"),
        run("echo 'error: Operation not permitted' >&2; false"),
        run("cat missing"),
    ]);
    world.wisp(&["-y", "Go"]).ok();
    let told = world.model.heard("tool");
    has(
        &told[0],
        &format!(
            "refused writing to {}/outside. Commands may write only under {}",
            world.home.display(),
            world.project.display()
        ),
    );
    has(&told[0], "outsideSandbox");
    lacks(&told[1], "outsideSandbox");
    assert_eq!(
        world.recorded("command.outcome", "sandboxRefusal"),
        [json!("refused"), json!("not-the-sandbox"), json!("guess"), json!(null)]
    );

    let new_cache = world.exec("mkdir ~/.cache/new");
    _ = if setup.is_landlock_alone() {
        new_cache.is_stopped("nothing new beside a protected path")
    } else {
        new_cache.ok()
    };
}

pub fn project_settings_cannot_be_changed_and_new_ones_are_reported(world: World, setup: Setup) {
    world.exec("true").ok();
    assert_eq!(world.shell("ls -A").ok(), "", "a placeholder was made");
    has(&world.exec("mkdir .wisp && echo {} > .wisp/config.json").stderr, "a command made this folder");
    let changed = world.exec("echo x > .wisp/config.json; touch .wisp/new; mv .wisp moved");
    // Landlock alone cannot protect a path within the project, so there the change is taken back afterwards.
    has(&changed.stderr, if setup.is_landlock_alone() { "taken back" } else { "sandbox refused" });
    assert!(world.read(".wisp/config.json") == "{}\n" && !world.exists(".wisp/new"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_rule_that_the_person_saves_while_a_command_runs_stays() {
    let Some(world) = super::world_for(Setup::BUBBLEWRAP) else { return };
    world.write(".wisp/config.json", "{}");
    world.shell("mkfifo saved").ok();
    let mut running = world.start(&["exec", "--yes", "--", "echo; cat saved"]);
    running.wait_for_output();
    world.write(".wisp/config.json", r#"{"commandPolicy":{"deny":["^date"]}}"#);
    world.write("saved", "");
    lacks(&running.finish().stderr, "taken back");
    world.exec("date").fails(126, "denied");
}
