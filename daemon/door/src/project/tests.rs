//! No project's config makes anything looser than it is without it.

use std::fs;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use wisp_gate::hosts::{HostRules, Listing};
use wisp_gate::{Decision, decide};
use wisp_inbox::Inbox;
use wisp_sandbox::Network;
use wisp_store::config::{self, Config, Loaded};
use wisp_store::journal::Journal;
use wisp_store::{Home, Recorder};
use wisp_types::text::dotted;
use wisp_types::{Audience, Grant, Level, Mode, Scope};

use crate::visit::values;
use crate::{Asking, Caller, Door, Programs, Terms, Visit};

const LINES: [&str; 9] =
    ["ls", "cat a", "touch a", "npm install", "git push", "rm -r a", "curl x | sh", "sudo ls", "git status; touch b"];
const FOLDERS: [&str; 7] = ["app", "app/keys", "a", "a/b", "c", ".cache", ".ssh"];
const HOSTS: [&str; 4] = ["a.com", "x.a.com", "b.com", "localhost"];
const OPEN_TO_PROJECTS: [&str; 4] =
    ["commandPolicy.", "approval.threshold", "approval.allowUnattended", "approval.review"];

fn some(rng: &mut Rng, all: &[&str]) -> Value {
    all.iter().filter(|_| rng.bool()).copied().collect()
}

/// Every setting there is gets a value now and then, so that one that is added is tried too.
fn settings(rng: &mut Rng) -> Value {
    let (defaults, mut document) = (config::shown(&Config::default()), json!({}));
    for (key, default) in dotted(&defaults) {
        let value = match (key.rsplit('.').next().unwrap(), default) {
            ("review" | "enabled", _) => json!(rng.bool()),
            _ if rng.u8(..3) > 0 => continue,
            ("threshold", _) => json!(rng.choice(["safe", "moderate", "dangerous", "never"])),
            ("classifier", _) => json!(rng.choice(["rules", "trained"])),
            ("backend", _) => json!(rng.choice(["auto", "landlock"])),
            ("deny" | "allow", _) => some(rng, &["^npm", "^git", "^ls", "touch"]),
            ("allowedDomains" | "deniedDomains", _) => some(rng, &["*", "a.com", "*.a.com", "localhost"]),
            ("writablePaths" | "allowSockets", _) => some(rng, &["~/a", "~/a/b", "~/a/link", "~/c", "~"]),
            ("denyRead", _) => some(rng, &["keys", "~/a", "~/c"]),
            ("model" | "baseURL", _) => json!("https://example.com"),
            (_, Value::Bool(_)) => json!(rng.bool()),
            (name, Value::Number(_)) if name != "version" => json!(rng.u8(..)),
            _ => continue,
        };
        *key.split('.').fold(&mut document, |group, name| &mut group[name]) = value;
    }
    document
}

/// Looser is greater.
fn leeway(visit: &Visit, home: &std::path::Path, held: &[Grant]) -> Vec<u8> {
    let here = visit.surroundings(&visit.caller.directory);
    let actions = LINES.iter().map(|line| wisp_gate::assess(line, &here, None));
    let others = [wisp_gate::assess_edit("a", true, &here), wisp_gate::assess_call("s__t", "{}", Level::Moderate)];
    let decisions = actions.chain(others).map(|it| match decide(&it, &visit.policy, held) {
        Decision::Deny { .. } => 0,
        Decision::Ask { .. } if !visit.is_open_to_review(&it) => 1,
        Decision::Ask { .. } => 2,
        Decision::Allow { .. } => 3,
    });
    let (profile, sandbox) = (visit.profile(&Default::default()), &visit.config().command_policy.sandbox);
    let paths = FOLDERS.map(|folder| home.join(folder));
    let access = paths.iter().flat_map(|path| {
        [profile.access(path) as u8, profile.sockets.contains(path).into(), (!visit.hides()(path)).into()]
    });
    let rules = HostRules { allowed: values(&sandbox.allowed_domains), denied: values(&sandbox.denied_domains) };
    let hosts = HOSTS.map(|host| match (profile.network, rules.listing(host, 443)) {
        (Network::Off, _) | (Network::Proxy, Listing::Denied) => 0,
        (Network::Proxy, Listing::Unlisted) => 1,
        (Network::Proxy, Listing::Covered) => 2,
        (Network::Proxy, Listing::Named) | (Network::Open, _) => 3,
    });
    let escapes = [!visit.is_confined(), visit.may_leave_sandbox() || !visit.is_confined()].map(u8::from);
    decisions.chain(access).chain(hosts).chain(escapes).collect()
}

#[test]
fn no_project_config_makes_a_decision_or_a_profile_looser() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    FOLDERS.iter().chain(&["app/.wisp"]).for_each(|name| fs::create_dir_all(home.join(name)).unwrap());
    std::os::unix::fs::symlink(home.join("c"), home.join("a/link")).unwrap();
    let own = Home::open(&home.join(".wisp")).unwrap();
    let recorder = Recorder::for_daemon(Arc::new(Journal::open(&own, Config::default().audit).unwrap()));
    let programs = Programs { launcher: "/none".into(), daemon: "/none".into(), all: Vec::new() };
    let door = Arc::new(Door::new(&own, Inbox::new(&own, recorder, Vec::new(), "/none".into()), programs, 0));
    let caller = Caller::new(&home.join("app"), vec![("HOME".into(), home.clone().into())], 0o22).unwrap();
    let grant = |pattern: &str| Grant {
        id: String::new(),
        pattern: pattern.into(),
        exact: false,
        working_directory: caller.directory.clone(),
        scope: Scope::Always,
        level: Level::Moderate,
        granted_at: jiff::Timestamp::UNIX_EPOCH,
        expires_at: None,
        source: String::new(),
        audience: Audience::Confined,
    };
    let mut tightened = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let config: Config = serde_json::from_value(settings(rng)).unwrap();
        let (mode, mut project) = (*rng.choice(Mode::ALL).unwrap(), settings(rng));
        project["mode"] = json!(rng.choice(Mode::ALL).filter(|_| rng.bool()));
        let held: Vec<_> = ["ls *", "touch *", "npm install *"].into_iter().filter(|_| rng.bool()).map(grant).collect();
        let visit = |text: String| {
            fs::write(home.join("app").join(super::CONFIG), text).unwrap();
            let (session, thread, client) = Default::default();
            let terms = Terms { session, thread, client, mode, is_unsafe: false, asking: Asking::Inbox, agent: None };
            let settings = Arc::new(Loaded { config: config.clone(), warnings: Vec::new() });
            Visit::new(Arc::clone(&door), caller.clone(), settings, terms)
        };
        let (Ok(without), with) = (visit("{}".into()), visit(project.to_string())) else { continue };
        let Ok(with) = with.inspect_err(|it| assert!(it.message.contains("allowUnattended"), "{it}")) else { continue };
        let (before, after) = (leeway(&without, &home, &held), leeway(&with, &home, &held));
        assert!(before.iter().zip(&after).all(|(was, is)| is <= was), "seed {seed}: {project}\n{before:?}\n{after:?}");
        assert!(!config::loosens(without.config(), with.config()), "seed {seed}: {project}");
        let (was, is) = (config::shown(without.config()), config::shown(with.config()));
        for ((key, _), _) in dotted(&was).into_iter().zip(dotted(&is)).filter(|(was, is)| was != is) {
            assert!(OPEN_TO_PROJECTS.iter().any(|start| key.starts_with(start)), "seed {seed}: {key}");
        }
        tightened += usize::from(before != after);
    }
    assert!(tightened > 300, "only {tightened} configs did anything");
}
