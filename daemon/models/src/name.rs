//! `BACKEND:NAME`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(Debug, Clone, PartialEq)]
pub enum ModelName {
    Local(Repository),
    /// A GGUF file, by its absolute path.
    File(PathBuf),
    OpenAi(String),
}

/// `ORG/NAME[:QUANT]` on the hub. Each part is safe to use as a file name.
#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    pub id: String,
    /// In upper case.
    pub quantisation: Option<String>,
}

/// A name that stays one name in a path and in a URL.
pub(crate) fn is_plain(name: &str) -> bool {
    !name.is_empty()
        && name.len() <= 200
        && !name.starts_with(['.', '-'])
        && !name.contains("..")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().strip_prefix("local:").unwrap_or(text.trim());
        let (id, quantisation) =
            text.split_once(':').map_or((text, None), |(id, quantisation)| (id, Some(quantisation)));
        let is_valid = id.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name))
            && quantisation.is_none_or(is_plain);
        let repository = Self { id: id.into(), quantisation: quantisation.map(str::to_ascii_uppercase) };
        is_valid
            .then_some(repository)
            .ok_or_else(|| format!("`{text}` is not a model on the hub; write it as ORG/NAME or ORG/NAME:QUANT"))
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)?;
        self.quantisation.iter().try_for_each(|quantisation| write!(f, ":{quantisation}"))
    }
}

impl ModelName {
    pub fn backend(&self) -> &'static str {
        if matches!(self, Self::OpenAi(_)) { "openai" } else { "local" }
    }
}

impl FromStr for ModelName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once(':').unwrap_or((text, "")) {
            ("local", path) if path.starts_with('/') => Ok(Self::File(path.into())),
            ("local", repository) => repository.parse().map(Self::Local),
            ("openai", model) if !model.is_empty() => Ok(Self::OpenAi(model.into())),
            (backend @ ("ollama" | "llamacpp" | "lmstudio" | "mlx"), model) => Err(format!(
                "this build has no `{backend}` backend; set openai.baseURL to that server, and use openai:{model}"
            )),
            (backend @ ("private-cloud" | "coreai"), _) => {
                Err(format!("this build lacks `{backend}`; use a local: or openai: model"))
            }
            _ => Err(format!("`{text}` is not a model; write local:ORG/NAME, local:/path/to/file.gguf or openai:NAME")),
        }
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(repository) => write!(f, "local:{repository}"),
            Self::File(path) => write!(f, "local:{}", path.display()),
            Self::OpenAi(model) => write!(f, "openai:{model}"),
        }
    }
}
