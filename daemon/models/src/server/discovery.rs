//! What each kind of server says about its models.

use serde_json::{Value, json};
use wisp_store::config::Runtime;

use super::Endpoint;

/// What Ollama is asked for when neither the config nor the Modelfile says. Its own default is often only 4,096.
const OLLAMA_WINDOW: u32 = 16_384;

/// Whatever is `None`, the server did not say.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Offered {
    pub name: String,
    pub bytes: Option<u64>,
    pub window: Option<u32>,
    /// The longest window that it could be given.
    pub trained_window: Option<u32>,
    pub tool_calling: Option<bool>,
    pub reasoning: Option<bool>,
    pub is_remote: bool,
    pub is_llama_cpp: bool,
    pub is_for_chat: bool,
}

fn tokens(value: &Value) -> Option<u32> {
    value.as_u64().filter(|tokens| *tokens > 0).map(|tokens| tokens.try_into().unwrap_or(u32::MAX))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn lists(list: &Value, item: &str) -> Option<bool> {
    Some(list.as_array()?.iter().any(|listed| listed == item))
}

/// An entry of `/v1/models`, or of LM Studio's `/api/v0/models`.
fn from_listing(entry: &Value) -> Option<Offered> {
    // A llama.cpp router's `context_length` is the trained one.
    let is_llama_cpp = entry["owned_by"] == "llamacpp";
    let windows = [&entry["loaded_context_length"], &entry["meta"]["n_ctx"], &entry["max_model_len"]];
    let name = entry["id"].as_str()?;
    Some(Offered {
        name: name.into(),
        bytes: entry["meta"]["size"].as_u64(),
        window: windows.into_iter().chain((!is_llama_cpp).then_some(&entry["context_length"])).find_map(tokens),
        // LM Studio has a format of its own for a model that was not trained on tools, so it never says no.
        tool_calling: lists(&entry["capabilities"], "tool_use")
            .filter(|has| *has)
            .or(lists(&entry["supported_parameters"], "tools")),
        is_llama_cpp,
        is_for_chat: entry["type"] != "embeddings" && !name.contains("embed"),
        ..Offered::default()
    })
}

/// Ollama's `/api/show`.
fn from_show(name: &str, shown: &Value) -> Offered {
    let about = &shown["model_info"];
    let trained =
        about["general.architecture"].as_str().and_then(|family| tokens(&about[format!("{family}.context_length")]));
    let parameters = shown["parameters"].as_str().unwrap_or_default();
    let own = parameters.lines().find_map(|line| line.trim().strip_prefix("num_ctx")?.trim().parse().ok());
    Offered {
        name: name.into(),
        window: own.or(trained.map(|trained| trained.min(OLLAMA_WINDOW))),
        trained_window: trained,
        tool_calling: lists(&shown["capabilities"], "tools"),
        reasoning: lists(&shown["capabilities"], "thinking"),
        is_remote: shown["remote_host"].is_string(),
        is_for_chat: lists(&shown["capabilities"], "completion").unwrap_or(true),
        ..Offered::default()
    }
}

async fn listing(endpoint: &Endpoint) -> Result<Vec<Offered>, String> {
    let own = if endpoint.runtime == Runtime::LmStudio {
        endpoint.look_up("/api/v0/models", None).await?
    } else {
        Value::Null
    };
    let listed = if own["data"].is_array() { own } else { endpoint.look_up("models", None).await? };
    Ok(items(&listed["data"]).filter_map(from_listing).collect())
}

async fn show(endpoint: &Endpoint, name: &str) -> Result<Offered, String> {
    Ok(from_show(name, &endpoint.look_up("/api/show", Some(&json!({ "model": name }))).await?))
}

/// The models that can hold a conversation.
pub async fn list(endpoint: &Endpoint) -> Result<Vec<Offered>, String> {
    let mut offered = if endpoint.runtime == Runtime::Ollama {
        let tags = endpoint.look_up("/api/tags", None).await?;
        let described =
            items(&tags["models"]).filter_map(|tag| Some((tag["name"].as_str()?, tag))).map(async |(name, tag)| {
                let shown = show(endpoint, name).await?;
                Ok::<_, String>(Offered {
                    bytes: tag["size"].as_u64(),
                    is_remote: shown.is_remote || tag["remote_host"].is_string(),
                    ..shown
                })
            });
        futures_util::future::try_join_all(described.collect::<Vec<_>>()).await?
    } else {
        listing(endpoint).await?
    };
    offered.retain(|model| model.is_for_chat && !model.name.contains(char::is_control));
    Ok(offered)
}

/// It is an error too if using the model would do what the person has not asked for.
pub async fn describe(endpoint: &Endpoint, name: &str) -> Result<Offered, String> {
    if endpoint.runtime == Runtime::Ollama {
        let shown = show(endpoint, name).await?;
        let is_disguised = shown.is_remote && !crate::ModelName::Served(Runtime::Ollama, name.into()).is_cloud();
        return if is_disguised {
            Err(format!(
                "`{name}` runs in Ollama's cloud; to allow that, use its name that ends in `:cloud` or `-cloud`"
            ))
        } else {
            Ok(shown)
        };
    }
    let listed = listing(endpoint).await?;
    let mut offered = match listed.iter().find(|model| model.name == name) {
        Some(found) => found.clone(),
        None if endpoint.runtime == Runtime::Mlx && !listed.is_empty() && name != "default_model" => {
            return Err(format!(
                "it has no model `{name}`, and would download one; `wisp models list` names those that it has"
            ));
        }
        None => Offered::default(),
    };
    if endpoint.runtime == Runtime::LlamaCpp || listed.iter().any(|model| model.is_llama_cpp) {
        let mut props = endpoint.look_up("/props", None).await?;
        if props["role"] == "router" {
            props = endpoint
                .look_up(&format!("/props?model={}", name.replace('%', "%25").replace('&', "%26")), None)
                .await?;
        }
        offered.window = tokens(&props["default_generation_settings"]["n_ctx"]).or(offered.window);
        // With a template that has no tools, it drops them and says nothing.
        offered.tool_calling = props["chat_template_caps"]["supports_tools"].as_bool();
    }
    Ok(offered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_servers_window_is_the_one_that_a_prompt_really_gets() {
        let window = |entry: Value| from_listing(&entry).unwrap().window;
        assert_eq!(window(json!({ "id": "a", "max_context_length": 9000, "loaded_context_length": 4096 })), Some(4096));
        assert_eq!(window(json!({ "id": "a", "max_context_length": 9000, "state": "not-loaded" })), None);
        assert_eq!(window(json!({ "id": "a", "owned_by": "llamacpp", "context_length": 9000 })), None);
        assert_eq!(window(json!({ "id": "a", "owned_by": "vllm", "max_model_len": 9000 })), Some(9000));
        let mut shown = json!({ "model_info": { "general.architecture": "q", "q.context_length": 262_144 } });
        assert_eq!(from_show("a", &shown).window, Some(OLLAMA_WINDOW));
        shown["parameters"] = "stop x\nnum_ctx     32768".into();
        assert_eq!(from_show("a", &shown).window, Some(32_768));
    }
}
