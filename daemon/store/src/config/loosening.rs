//! Which changes only a person may make.

use super::settings::{Backend, ClassifierKind, Config, Runtime, SandboxChoice, VerificationMode};

fn gains<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    new.iter().any(|item| !old.contains(item))
}

/// For a list that restricts nothing while it is empty.
fn widens<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    !old.is_empty() && (new.is_empty() || gains(old, new))
}

/// For a cap that is none while it is unset.
fn rises<T: PartialOrd>(old: Option<T>, new: Option<T>) -> bool {
    old.is_some_and(|old| new.is_none_or(|new| new > old))
}

/// Whether the default model's prompts leave this machine.
fn is_remote(config: &Config) -> bool {
    let name = config.model.trim().to_lowercase();
    let server = name.split(':').next().and_then(|runtime| config.backend(runtime.parse().ok()?).base_url.as_deref());
    name.ends_with("cloud") || server.is_some_and(|url| !wisp_gate::is_loopback_address(url))
}

fn sends_more(old: &Backend, new: &Backend) -> bool {
    let moved = new.base_url.as_deref().filter(|_| new.base_url != old.base_url);
    moved.is_some_and(|url| !wisp_gate::is_loopback_address(url) || old.api_key.is_some())
        || new.enabled && !old.enabled
}

/// A cap on cost is only as tight as the prices.
fn charges_less(old: &Backend, new: &Backend) -> bool {
    old.models.iter().filter_map(|(name, model)| Some((name, model.price.as_ref()?))).any(|(name, was)| {
        let is = new.models.get(name).and_then(|model| model.price.as_ref());
        is.is_none_or(|is| is.input < was.input || is.output < was.output)
    })
}

/// Whether `new` would permit, hide or send anything that `old` would not.
pub fn loosens(old: &Config, new: &Config) -> bool {
    let (was, is) = (&old.command_policy.sandbox, &new.command_policy.sandbox);
    let writes_more = match (&was.writable_paths, &is.writable_paths) {
        (Some(old), Some(new)) => gains(old, new),
        (None, Some(new)) => !new.is_empty(),
        (old, None) => old.is_some(),
    };
    [
        new.approval.threshold > old.approval.threshold,
        new.approval.classifier != old.approval.classifier && old.approval.classifier != ClassifierKind::Rules,
        new.approval.allow_unattended && !old.approval.allow_unattended,
        new.approval.persist_days > old.approval.persist_days,
        new.approval.review && !old.approval.review,
        new.inquiry.elicitation && !old.inquiry.elicitation,
        gains(&new.command_policy.deny, &old.command_policy.deny),
        widens(&old.command_policy.allow, &new.command_policy.allow),
        was.enabled && !is.enabled,
        is.backend != was.backend && is.backend == SandboxChoice::Landlock,
        is.allow_network && !was.allow_network,
        is.allow_outside_sandbox && !was.allow_outside_sandbox,
        writes_more,
        widens(&was.allowed_domains, &is.allowed_domains),
        gains(&is.denied_domains, &was.denied_domains),
        gains(&was.allow_sockets, &is.allow_sockets),
        gains(&is.deny_read, &was.deny_read),
        was.confine_reads && !is.confine_reads,
        // A new one is code that runs unasked, and an old hook may be what forbids something.
        new.hooks != old.hooks,
        new.mcp_servers.iter().any(|(name, server)| old.mcp_servers.get(name) != Some(server)),
        new.tools.levels != old.tools.levels,
        gains(&old.trusted_publishers(), &new.trusted_publishers()),
        rises(old.budget.tokens_per_session, new.budget.tokens_per_session),
        rises(old.budget.cost_per_session, new.budget.cost_per_session),
        old.budget.cost_per_session.is_some()
            && Runtime::servers().any(|runtime| charges_less(old.backend(runtime), new.backend(runtime))),
        is_remote(new) && new.model != old.model,
        gains(&new.tools.disabled, &old.tools.disabled),
        Runtime::servers().any(|runtime| sends_more(old.backend(runtime), new.backend(runtime))),
        new.verification.mode == VerificationMode::Off && old.verification.mode != VerificationMode::Off,
        old.redaction.enabled && !new.redaction.enabled,
        old.undo.enabled && !new.undo.enabled,
        new.undo.max_file_bytes < old.undo.max_file_bytes || new.undo.max_project_bytes < old.undo.max_project_bytes,
        new.undo.max_store_bytes < old.undo.max_store_bytes || new.undo.keep_days < old.undo.keep_days,
        old.audit.enabled && !new.audit.enabled,
        new.audit.keep_files != 0
            && (new.audit.keep_files != old.audit.keep_files || new.audit.max_file_bytes < old.audit.max_file_bytes),
    ]
    .contains(&true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_loosens_in_one_direction_only() {
        let config = |text: &str| serde_json::from_str::<Config>(text).unwrap();
        for looser in [
            r#"{"approval":{"threshold":"never"}}"#,
            r#"{"approval":{"classifier":"rules"}}"#,
            r#"{"commandPolicy":{"sandbox":{"enabled":false}}}"#,
            r#"{"commandPolicy":{"sandbox":{"allowSockets":["/a"]}}}"#,
            r#"{"openai":{"baseURL":"https://example.com"}}"#,
            r#"{"ollama":{"baseURL":"https://example.com"}}"#,
            r#"{"mlx":{"trustedPublishers":["someone"]}}"#,
            r#"{"audit":{"enabled":false}}"#,
            r#"{"undo":{"keepDays":0}}"#,
            r#"{"approval":{"review":true}}"#,
            r#"{"mcpServers":{"a":{"command":"a"}}}"#,
        ] {
            assert!(loosens(&config("{}"), &config(looser)) && !loosens(&config(looser), &config("{}")), "{looser}");
        }
        for stricter in [
            r#"{"commandPolicy":{"deny":["a"],"allow":["b"]}}"#,
            r#"{"commandPolicy":{"sandbox":{"allowedDomains":["a.com"]}}}"#,
            r#"{"commandPolicy":{"sandbox":{"writablePaths":[]}}}"#,
            r#"{"approval":{"allowUnattended":false}}"#,
            r#"{"commandPolicy":{"sandbox":{"confineReads":true}}}"#,
            r#"{"budget":{"costPerSession":1.5}}"#,
        ] {
            assert!(
                !loosens(&config("{}"), &config(stricter)) && loosens(&config(stricter), &config("{}")),
                "{stricter}"
            );
        }
        let priced = |input: u8| {
            config(&format!(
                r#"{{"budget":{{"costPerSession":1}},"openai":{{"models":{{"m":{{"price":{{"input":{input}}}}}}}}}}}"#
            ))
        };
        assert!(loosens(&priced(2), &priced(1)) && !loosens(&priced(1), &priced(2)));
    }
}
