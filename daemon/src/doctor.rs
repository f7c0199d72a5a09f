//! `wisp doctor`: each thing that a session needs, tried for real.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use wisp_door::Caller;
use wisp_launchd::Manager;
use wisp_sandbox::Backend;
use wisp_store::config::{ClassifierKind, Config};
use wisp_types::chat::{Message, Prompt};
use wisp_types::report::{Finding, Health};
use wisp_types::text::size;

use crate::state::State;

const MODEL_PATIENCE: Duration = Duration::from_secs(120);
const LOW_DISK_BYTES: u64 = 100 << 20;

type Outcome = (Health, String);

fn failed(problem: impl ToString) -> Outcome {
    (Health::Failed, problem.to_string())
}

pub async fn examine(state: &State, caller: &Caller) -> Vec<Finding> {
    let settings = state.services.settings();
    let mut found = vec![("home", home(state))];
    found.extend(caller.check_access().err().map(|failure| ("folder", failed(failure))));
    found.push(("service", service(state, caller)));
    match &settings {
        Err(failure) => found.push(("config", failed(failure))),
        Ok(loaded) => {
            found.push(("config", (Health::Ok, state.home.config().display().to_string())));
            found.extend(loaded.warnings.iter().map(|warning| ("config", (Health::Warning, warning.clone()))));
            found.extend(sandbox(state, &loaded.config).into_iter().map(|outcome| ("sandbox", outcome)));
            found.push(("classifier", classifier(state, &loaded.config)));
            found.push(("model", model(state, &loaded.config, caller).await.unwrap_or_else(failed)));
        }
    }
    found.extend(state.services.door.grants.all().err().map(|failure| ("approvals", failed(failure))));
    found.extend(state.inbox().facts.all().err().map(|failure| ("facts", failed(failure))));
    found.extend(state.inbox().resume().await.err().map(|failure| ("inbox", failed(failure))));
    found.into_iter().map(|(check, (status, detail))| Finding { check: check.into(), status, detail }).collect()
}

fn home(state: &State) -> Outcome {
    let (path, shown) = (state.home.path(), state.home.path().display());
    let free = rustix::fs::statvfs(path).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
    match path.metadata() {
        Err(error) => failed(format!("{shown}: {error}; run `wisp daemon restart`")),
        Ok(folder) if folder.mode() & 0o077 != 0 => failed(format!("others can open {shown}; run `chmod 700` on it")),
        Ok(_) if free < LOW_DISK_BYTES => {
            (Health::Warning, format!("only {} is free for {shown}; with none, commands are refused", size(free)))
        }
        Ok(_) => (Health::Ok, shown.to_string()),
    }
}

fn service(state: &State, caller: &Caller) -> Outcome {
    let manager = Manager::new(state.home.path(), &caller.home(), caller.folder_variable("XDG_CONFIG_HOME"));
    match manager.installed().pop() {
        Some(file) => (Health::Ok, format!("starts at login: {}", file.display())),
        None => (Health::Ok, "starts when it is needed; `wisp daemon install` starts it at login".into()),
    }
}

fn sandbox(state: &State, config: &Config) -> Vec<Outcome> {
    let settings = &config.command_policy.sandbox;
    if !settings.enabled {
        return vec![(Health::Warning, "commandPolicy.sandbox.enabled is false, so commands are not confined".into())];
    }
    let sandbox = match state.services.door.sandbox(settings.backend) {
        Ok(sandbox) => sandbox,
        Err(problem) => return vec![failed(problem)],
    };
    let kernel = if sandbox.backend == Backend::Seatbelt {
        String::new()
    } else {
        format!(" with seccomp, Landlock ABI {}", sandbox.landlock_abi)
    };
    let mut found = vec![(
        Health::Ok,
        format!("{}{kernel}: a trial write was allowed inside and refused outside", sandbox.backend),
    )];
    found.extend(sandbox.weaknesses().into_iter().map(|weakness| (Health::Warning, weakness.into())));
    if sandbox.backend == Backend::Landlock {
        let fix = "bubblewrap is stronger: install it, and on Ubuntu 24.04 load AppArmor's bwrap-userns-restrict \
            profile (package apparmor-profiles)";
        found.push((if settings.allowed_domains.is_empty() { Health::Warning } else { Health::Failed }, fix.into()));
    }
    found
}

fn classifier(state: &State, config: &Config) -> Outcome {
    match (config.approval.classifier, state.services.door.classifiers.in_use()) {
        (ClassifierKind::Trained, Ok(classifier)) => {
            (Health::Ok, format!("the rules, and a model trained on {} commands", classifier.examples))
        }
        (ClassifierKind::Trained, Err(failure)) => failed(failure),
        (ClassifierKind::Rules, _) => (Health::Ok, "the rules alone".into()),
        (ClassifierKind::Model, _) => (Health::Ok, "the rules, and the language model".into()),
    }
}

async fn model(state: &State, config: &Config, caller: &Caller) -> Result<Outcome, String> {
    let model = state.services.model("system", config, caller).map_err(|failure| failure.message)?;
    let prompt = Prompt::aside(vec![Message::user("Say hello.")], 1);
    let trial = async { model.backend.complete(prompt, &mut drop).await.and(model.backend.capabilities().await) };
    let capabilities = tokio::time::timeout(MODEL_PATIENCE, trial)
        .await
        .map_err(|_| format!("{} did not answer in two minutes", model.name))?;
    let capabilities = capabilities.map_err(|error| error.to_string())?;
    let how = if capabilities.tool_calling { "calls tools" } else { "runs commands through bash blocks" };
    let has = if capabilities.window_assumed { "is taken to have" } else { "has" };
    Ok((Health::Ok, format!("{} answers, {how} and {has} a window of {} tokens", model.name, capabilities.window)))
}
