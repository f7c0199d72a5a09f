//! Every setting and its default. `docs/config.md` explains them.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use wisp_gate::hosts;
use wisp_types::chat::Think;
use wisp_types::{Level, Threshold, named_enum};

use super::custom_tool::CustomTool;
use super::extensions::{Hooks, Server};

/// Declares a group of settings, each with its default.
macro_rules! settings {
    ($($name:ident { $($(#[$note:meta])* $field:ident: $type:ty = $default:expr,)+ })+) => {$(
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name { $($(#[$note])* pub $field: $type,)+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }
    )+};
}

settings! {
    Config {
        version: u32 = 1,
        model: String = "system".into(),
        system_prompt_extension: Option<String> = None,
        models: Models = Models::default(),
        local: Backend = Backend::default(),
        ollama: Backend = Backend::default(),
        llamacpp: Backend = Backend::default(),
        lmstudio: Backend = Backend::default(),
        mlx: Backend = Backend::default(),
        openai: Backend = Backend::default(),
        budget: Budget = Budget::default(),
        approval: Approval = Approval::default(),
        command_policy: CommandPolicy = CommandPolicy::default(),
        command_timeout_seconds: u64 = 120,
        command_max_timeout_seconds: u64 = 1800,
        command_max_output_bytes: Option<usize> = None,
        max_threads: usize = 32,
        inline_output_bytes: usize = 1024,
        shown_output_lines: usize = 20,
        tools: Tools = Tools::default(),
        mcp_servers: BTreeMap<String, Server> = BTreeMap::new(),
        hooks: Hooks = Hooks::default(),
        inquiry: Inquiry = Inquiry::default(),
        notifications: Notifications = Notifications::default(),
        redaction: Redaction = Redaction::default(),
        undo: Undo = Undo::default(),
        context: Context = Context::default(),
        facts: Facts = Facts::default(),
        verification: Verification = Verification::default(),
        audit: Audit = Audit::default(),
    }
    Models {
        disabled: Vec<String> = Vec::new(),
        trusted_publishers: Vec<String> = ["ggml-org", "ibm-granite", "HuggingFaceTB"].map(String::from).into(),
        keep_warm_minutes: f64 = 15.0,
    }
    Backend {
        enabled: bool = true,
        #[serde(rename = "baseURL")]
        base_url: Option<String> = None,
        timeout_seconds: u64 = 120,
        api_key: Option<String> = None,
        /// `wisp models login` has put the key in the system's keychain.
        keychain: bool = false,
        think: Option<Think> = None,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        trusted_publishers: Vec<String> = Vec::new(),
        context_length: Option<u32> = None,
        models: BTreeMap<String, Model> = BTreeMap::new(),
    }
    Model {
        context_length: Option<u32> = None,
        capabilities: Option<Vec<Capability>> = None,
        think: Option<Think> = None,
        /// When `wisp models check` found its capabilities.
        verified: Option<serde_json::Value> = None,
        price: Option<Price> = None,
    }
    Price {
        /// For a million tokens.
        input: f64 = 0.0,
        output: f64 = 0.0,
    }
    Budget {
        calls_per_turn: usize = 50,
        tokens_per_session: Option<u64> = None,
        cost_per_session: Option<f64> = None,
    }
    Approval {
        threshold: Threshold = Threshold::Moderate,
        #[serde(deserialize_with = "classifier_or_older_name")]
        classifier: ClassifierKind = ClassifierKind::Trained,
        allow_unattended: bool = true,
        review: bool = false,
        timeout_seconds: u64 = 600,
        persist_days: u32 = 30,
        out_of_band: bool = true,
        banner_delay_seconds: u64 = 10,
    }
    CommandPolicy {
        deny: Vec<Checked<regex::Regex>> = Vec::new(),
        allow: Vec<Checked<regex::Regex>> = Vec::new(),
        sandbox: Sandbox = Sandbox::default(),
    }
    Sandbox {
        enabled: bool = true,
        backend: SandboxChoice = SandboxChoice::Auto,
        allow_network: bool = true,
        allow_outside_sandbox: bool = true,
        writable_paths: Option<Vec<Checked<FullPath>>> = None,
        allowed_domains: Vec<Checked<hosts::Entry>> = Vec::new(),
        denied_domains: Vec<Checked<hosts::Entry>> = Vec::new(),
        allow_sockets: Vec<Checked<FullPath>> = Vec::new(),
        deny_read: Vec<String> = Vec::new(),
        confine_reads: bool = false,
    }
    Tools {
        disabled: Vec<String> = Vec::new(),
        custom: Vec<CustomTool> = Vec::new(),
        models: bool = false,
        ask: bool = false,
        program: bool = false,
        /// For servers' tools, by name or by the start of it and `*`.
        levels: BTreeMap<String, Level> = BTreeMap::new(),
    }
    Inquiry {
        timeout_seconds: u64 = 0,
        park_seconds: u64 = 60,
        /// An MCP client's dialog may answer too.
        elicitation: bool = false,
    }
    Notifications {
        enabled: bool = true,
        per_minute: usize = 5,
    }
    Redaction {
        enabled: bool = true,
    }
    Undo {
        enabled: bool = true,
        max_file_bytes: u64 = 50 << 20,
        max_project_bytes: u64 = 1 << 30,
        max_store_bytes: u64 = 4 << 30,
        keep_days: u32 = 14,
    }
    Context {
        target: f64 = 0.6,
        headroom_turns: usize = 8,
        memory: bool = false,
        output_days: u32 = 30,
    }
    Facts {
        enabled: bool = true,
        distil: bool = true,
        summary: bool = true,
        share: f64 = 0.1,
        summary_share: f64 = 0.05,
        kinds: Vec<String> = Vec::new(),
        test_commands: Vec<String> = Vec::new(),
    }
    Verification {
        mode: VerificationMode = VerificationMode::Readers,
    }
    Audit {
        enabled: bool = true,
        max_file_bytes: u64 = 10 << 20,
        keep_files: usize = 0,
    }
}

named_enum! {
    /// What runs a model: the part of its name before the colon.
    pub enum Runtime {
        Local = "local",
        Ollama = "ollama",
        LlamaCpp = "llamacpp",
        LmStudio = "lmstudio",
        Mlx = "mlx",
        OpenAi = "openai",
    }
}

impl Runtime {
    pub fn servers() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|runtime| *runtime != Self::Local)
    }

    pub fn key_variable(self) -> String {
        format!("WISP_{}_API_KEY", self.name().to_uppercase())
    }
}

impl Config {
    pub fn backend(&self, runtime: Runtime) -> &Backend {
        match runtime {
            Runtime::Local => &self.local,
            Runtime::Ollama => &self.ollama,
            Runtime::LlamaCpp => &self.llamacpp,
            Runtime::LmStudio => &self.lmstudio,
            Runtime::Mlx => &self.mlx,
            Runtime::OpenAi => &self.openai,
        }
    }

    /// Each server has a default of its own.
    pub(super) fn with_usual_addresses(mut self) -> Self {
        for (backend, port) in
            [(&mut self.ollama, 11434), (&mut self.llamacpp, 8080), (&mut self.lmstudio, 1234), (&mut self.mlx, 8080)]
        {
            backend.base_url.get_or_insert_with(|| format!("http://127.0.0.1:{port}"));
        }
        self
    }

    pub fn trusted_publishers(&self) -> Vec<&String> {
        self.models.trusted_publishers.iter().chain(&self.mlx.trusted_publishers).collect()
    }
}

named_enum! {
    pub enum ClassifierKind {
        Rules = "rules",
        Trained = "trained",
        Model = "model",
    }
}

named_enum! {
    /// Laxest first.
    pub enum VerificationMode {
        Off = "off",
        Readers = "readers",
        Model = "model",
    }
}

named_enum! {
    pub enum SandboxChoice {
        Auto = "auto",
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        Seatbelt = "seatbelt",
    }
}

named_enum! {
    pub enum Capability {
        ToolCalling = "toolCalling",
        GuidedGeneration = "guidedGeneration",
        Reasoning = "reasoning",
    }
}

fn classifier_or_older_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ClassifierKind, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "coreml" => Ok(ClassifierKind::Trained),
        "system-model" => Ok(ClassifierKind::Model),
        name => name.parse().map_err(de::Error::custom),
    }
}

/// A string that is parsed as the file is read, so that a mistake in it is reported with its line.
#[derive(Debug, Clone)]
pub struct Checked<T> {
    pub text: String,
    pub value: T,
}

impl<T> PartialEq for Checked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<T> Serialize for Checked<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromStr<Err: std::fmt::Display>> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self { value: text.parse().map_err(de::Error::custom)?, text })
    }
}

/// A path that means the same in every folder: it starts with `/`, `~` or a `$VARIABLE` of the caller's.
#[derive(Debug, Clone)]
pub struct FullPath;

impl FromStr for FullPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .starts_with(['/', '~', '$'])
            .then_some(Self)
            .ok_or_else(|| format!("`{text}` must start with /, ~ or a $VARIABLE"))
    }
}
