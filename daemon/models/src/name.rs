//! `BACKEND:NAME`.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use wisp_store::config::Runtime;

#[derive(Debug, Clone, PartialEq)]
pub enum ModelName {
    Local(Repository),
    /// A GGUF file or a model's folder, by its absolute path.
    Path(PathBuf),
    Served(Runtime, String),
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
    /// `locate` makes a path absolute.
    pub fn parse(text: &str, locate: impl Fn(&str) -> PathBuf) -> Result<Self, String> {
        let text = text.trim();
        let path = text.strip_prefix("local:").unwrap_or(text);
        if path.starts_with(['/', '.', '~']) || path.ends_with(".gguf") && !path.contains(':') {
            return Ok(Self::Path(locate(path).components().collect()));
        }
        let (backend, name) = text.split_once(':').unwrap_or((text, ""));
        match backend.parse() {
            Ok(Runtime::Local) => name.parse().map(Self::Local),
            Ok(runtime) if !name.is_empty() && !name.contains(char::is_control) => {
                Ok(Self::Served(runtime, name.into()))
            }
            _ if ["private-cloud", "coreai"].contains(&backend) => {
                Err(format!("this build lacks `{backend}`; `wisp models list` names what it can use"))
            }
            _ => Err(format!(
                "`{text}` is not a model; write local:ORG/NAME, local:/path/to/file.gguf, or a server's model after ollama:, llamacpp:, lmstudio:, mlx: or openai:"
            )),
        }
    }

    pub fn runtime(&self) -> Runtime {
        if let Self::Served(runtime, _) = self { *runtime } else { Runtime::Local }
    }

    /// Its key under its backend's `models` in the config.
    pub fn key(&self) -> String {
        match self {
            Self::Local(repository) => repository.id.clone(),
            Self::Path(path) => path.display().to_string(),
            Self::Served(_, name) => name.clone(),
        }
    }

    /// Whether this, as the person wrote it, stands for `other`. It may leave out a quantisation, or Ollama's tag.
    pub fn covers(&self, other: &Self) -> bool {
        let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        match (self, other) {
            (Self::Local(a), Self::Local(b)) => {
                a.id.eq_ignore_ascii_case(&b.id) && (a.quantisation.is_none() || a.quantisation == b.quantisation)
            }
            (Self::Served(Runtime::Ollama, a), Self::Served(Runtime::Ollama, b)) => untagged(a) == untagged(b),
            _ => self == other,
        }
    }

    /// Ollama passes such a model's prompts on to its makers' servers.
    pub fn is_cloud(&self) -> bool {
        matches!(self, Self::Served(Runtime::Ollama, name) if [":cloud", "-cloud"].iter().any(|end| name.to_lowercase().ends_with(end)))
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(repository) => write!(f, "local:{repository}"),
            other => write!(f, "{}:{}", other.runtime(), other.key()),
        }
    }
}
