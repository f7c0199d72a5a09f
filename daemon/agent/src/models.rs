//! Choosing, checking and removing models, for the command line, chat and the model's own tool alike.

use std::path::PathBuf;

use serde_json::{Value, json};
use wisp_door::Caller;
use wisp_models::{Model, ModelName, Whereabouts, probe};
use wisp_store::config::{Config, Runtime};
use wisp_types::Failure;
use wisp_types::event::{ModelRemoved, ModelVerified};
use wisp_types::report::{ListedModel, Probe};
use wisp_types::text::size;

use crate::{Services, hub};

const SOURCE: &str = "models";

/// A caller, as `wisp-models` knows one.
struct Seat<'a>(&'a Caller);

impl Whereabouts for Seat<'_> {
    fn path(&self, written: &str) -> PathBuf {
        self.0.path(written)
    }

    fn variable(&self, name: &str) -> Option<&str> {
        self.0.text_variable(name)
    }
}

impl Services {
    pub fn model(&self, name: &str, config: &Config, caller: &Caller) -> Result<Model, Failure> {
        self.models.resolve(name, config, &Seat(caller))
    }

    pub fn model_name(&self, name: &str, caller: &Caller) -> Result<ModelName, Failure> {
        self.models.named(name, &self.settings()?.config, &Seat(caller))
    }

    pub async fn list_models(&self, caller: &Caller) -> Result<Vec<ListedModel>, Failure> {
        Ok(self.models.list(&self.settings()?.config, &Seat(caller)).await)
    }

    /// Makes it the default.
    pub async fn use_model(&self, name: &ModelName, caller: &Caller, by_person: bool) -> Result<String, Failure> {
        let model = self.model(&name.to_string(), &self.settings()?.config, caller)?;
        let prefix = format!("{}:", name.runtime());
        let siblings: Vec<_> =
            self.list_models(caller).await?.into_iter().filter(|it| it.name.starts_with(&prefix)).collect();
        let is_listed = siblings.iter().any(|it| self.model_name(&it.name, caller).is_ok_and(|it| name.covers(&it)));
        // llama-server answers to any name.
        if matches!(name.runtime(), Runtime::Ollama | Runtime::LmStudio)
            && !is_listed
            && siblings.iter().any(|it| !it.default)
        {
            return Err(Failure::usage(format!(
                "its server has no {name}; `wisp models list` names those that it has"
            )));
        }
        self.change_setting("model", Some(&json!(name.to_string()).to_string()), by_person, SOURCE)?;
        Ok(model
            .remote
            .map_or_else(|| "is the default".into(), |place| format!("is the default; its prompts go to {place}")))
    }

    pub fn set_enabled(&self, name: &ModelName, is_enabled: bool, caller: &Caller) -> Result<String, Failure> {
        if !is_enabled && self.model_name("system", caller).is_ok_and(|default| name.covers(&default)) {
            return Err(Failure::usage(format!(
                "{name} is the default, which cannot be disabled; choose another with `wisp models use` first"
            )));
        }
        if let (ModelName::Local(repository), true) = (name, is_enabled) {
            self.models.library.adopt(repository, &hub(caller).folder_of(repository))?;
        }
        let mut disabled = self.settings()?.config.models.disabled.clone();
        disabled.retain(|text| !ModelName::parse(text, |path| path.into()).is_ok_and(|it| it.covers(name)));
        disabled.extend((!is_enabled).then(|| name.to_string()));
        self.change_setting("models.disabled", Some(&json!(disabled).to_string()), false, SOURCE)?;
        Ok(if is_enabled { "is enabled" } else { "is disabled" }.into())
    }

    /// What passes is written to the config, where it decides how the model is given its tools.
    pub async fn check_model(&self, name: &ModelName, caller: &Caller) -> Result<Vec<Probe>, Failure> {
        let model = self.models.resolve_for_check(name.clone(), &self.settings()?.config, &Seat(caller))?;
        let probes = probe::check(model.backend.as_ref())
            .await
            .map_err(|problem| Failure::runtime(format!("{name} was not checked: {problem}")))?;
        self.recorder.record(ModelVerified { model: name.to_string(), probes: probes.clone() });
        if let [_reply, abilities @ ..] = &probes[..]
            && !abilities.is_empty()
        {
            let reasons = model.backend.capabilities().await?.reasoning.then_some("reasoning");
            let found: Value =
                abilities.iter().filter(|it| it.passed).map(|it| it.name.as_str()).chain(reasons).collect();
            for (setting, value) in
                [("capabilities", found), ("verified", json!(jiff::Timestamp::now().strftime("%F").to_string()))]
            {
                let key = format!("{}.models.{}.{setting}", name.runtime(), name.key());
                self.change_setting(&key, Some(&value.to_string()), false, SOURCE)?;
            }
        }
        Ok(probes)
    }

    pub fn remove_model(&self, name: &ModelName, from_cache: bool, caller: &Caller) -> Result<String, Failure> {
        let is_chosen =
            self.settings()?.config.model != "system" && self.model_name("system", caller).is_ok_and(|it| it == *name);
        let cached =
            if let ModelName::Local(repository) = name { Some(hub(caller).folder_of(repository)) } else { None }
                .filter(|it| it.exists());
        let bytes = match self.models.library.remove(name) {
            Err(_) if from_cache && cached.is_some() => 0,
            removed => removed?,
        };
        self.recorder.record(ModelRemoved { model: name.to_string(), bytes });
        if is_chosen {
            self.change_setting("model", None, false, SOURCE)?;
        }
        let freed = if bytes > 0 { format!(", freeing {}", size(bytes)) } else { String::new() };
        Ok(match cached {
            Some(folder) if from_cache => {
                std::fs::remove_dir_all(&folder)
                    .map_err(|error| Failure::runtime(format!("{} cannot be removed: {error}", folder.display())))?;
                format!("was removed{freed}, and so was {}", folder.display())
            }
            Some(folder) => format!(
                "was removed{freed}. Its download stays in {}, which other programs share; --cache deletes that",
                folder.display()
            ),
            None => format!("was removed{freed}"),
        })
    }

    /// The config then says that the key is in the keychain, so that wisp asks the keychain only if it has a reason.
    pub async fn log_in(&self, runtime: Runtime, key: Option<String>) -> Result<(), Failure> {
        let has_key = key.is_some();
        self.models.store_key(runtime, &self.settings()?.config, key).await?;
        self.change_setting(&format!("{runtime}.keychain"), has_key.then_some("true"), false, SOURCE)
    }
}

/// One line about a model, for chat and for the model.
pub(crate) fn describe(model: &ListedModel) -> String {
    let notes = [
        (model.default, "default"),
        (!model.enabled, "disabled"),
        (model.tools == Some(false), "no tools"),
        (model.remote, "not on this machine"),
    ];
    let notes = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned());
    [model.name.clone()].into_iter().chain(model.bytes.map(size)).chain(notes).collect::<Vec<_>>().join(" · ")
}
