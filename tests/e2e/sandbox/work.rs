//! Real tools on local fixture packages, from empty caches, with default settings.

use wisp_tests::{World, has};

use super::Setup;

pub fn cargo_builds_and_tests(world: World, _: Setup) {
    world.write("../dep/Cargo.toml", "[package]\nname = \"dep\"\nversion = \"1.0.0\"\nedition = \"2021\"\n");
    world.write("../dep/src/lib.rs", "pub const N: u8 = 2;");
    world.shell("cd ../dep && git init -q && git add -A && git commit -qm x").ok();
    let manifest = format!(
        "[package]\nname = \"app\"\nedition = \"2021\"\n[dependencies]\ndep.git = \"file://{}/dep\"\n",
        world.home.display()
    );
    world.write("Cargo.toml", &manifest);
    world.write("src/main.rs", "fn main() {}\n#[test]\nfn two() { assert_eq!(dep::N, 2) }");
    has(&world.wisp(&["exec", "--", "cargo build && cargo test"]).ok(), "1 passed");
    assert!(world.exists("../.cargo/git/db"));
}

pub fn pip_installs_into_a_venv(world: World, _: Setup) {
    world.write("wheel/dep.py", "N = 2");
    world.write("wheel/dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n");
    world.write("wheel/dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    world.write("wheel/dep-1.dist-info/RECORD", "");
    world.shell("cd wheel && python3 -m zipfile -c ../dep-1-py3-none-any.whl *").ok();
    let line = "python3 -m venv .venv && .venv/bin/pip -q install --no-index dep-1-py3-none-any.whl && \
        .venv/bin/python -c 'import dep; print(dep.N)'";
    assert_eq!(world.exec(line).ok(), "2\n");
}

pub fn npm_installs_and_tests(world: World, _: Setup) {
    world.write("../package/package.json", r#"{ "name": "dep", "version": "1.0.0" }"#);
    world.write("../package/index.js", "exports.n = 2");
    world.write("../.npmrc", "update-notifier=false\n");
    world.write("package.json", r#"{ "scripts": { "test": "node -p 'require(\"dep\").n * 21'" } }"#);
    world.shell("tar czf dep.tgz -C .. package").ok();
    has(&world.exec("npm install --offline --no-audit ./dep.tgz && npm test").ok(), "42");
    assert!(world.exists("../.npm/_cacache"));
}
