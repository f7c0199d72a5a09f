//! Running hooks. Each can deny or add a note. None can approve: there is no outcome for that.

use std::time::Instant;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use wisp_store::config::names_tool;
use wisp_types::event::{Action, HookRan, PolicyDecision, ToolCalled};
use wisp_types::extension::{HookOutcome, Role};
use wisp_types::text::clip;
use wisp_undo::Claim;

use super::process::start_of;
use super::{Enlisted, Lapse};
use crate::{Step, Visit};

/// The status with which a hook denies on purpose.
const DENY: i32 = 2;
const MAX_TEXT_CHARS: usize = 2000;

/// What the hooks at one point said.
#[derive(Debug, Default)]
pub struct Heard {
    pub notes: Vec<String>,
    /// The first one's. Those after it are not run.
    pub denial: Option<String>,
    pub is_broken: bool,
}

/// JSON that says anything of a decision but yes is a denial, since a hook that was written for another agent may
/// deny in that agent's words.
fn outcome(status: i32, stdout: &str, stderr: &str) -> (HookOutcome, String) {
    let either = if stderr.is_empty() { stdout } else { stderr };
    match status {
        0 if stdout.is_empty() => return (HookOutcome::Passed, String::new()),
        0 if !stdout.starts_with('{') => return (HookOutcome::Noted, stdout.into()),
        0 => {}
        DENY => return (HookOutcome::Denied, either.into()),
        _ => return (HookOutcome::Broken, format!("it ended with status {status} {either}").trim().into()),
    }
    let Ok(said) = serde_json::from_str::<Value>(stdout) else {
        return (HookOutcome::Broken, "it printed something that starts as JSON and is not".into());
    };
    let (theirs, text) = (&said["hookSpecificOutput"], |value: &Value| value.as_str().map(String::from));
    let is_denial = |it: &&Value| !it.is_null() && *it != "allow" && *it != "approve";
    if [&said["decision"], &theirs["permissionDecision"]].iter().any(is_denial) {
        let reason = text(&said["reason"]).or(text(&theirs["permissionDecisionReason"]));
        return (HookOutcome::Denied, reason.unwrap_or_default());
    }
    text(&said["note"]).map_or((HookOutcome::Passed, String::new()), |note| (HookOutcome::Noted, note))
}

impl Visit {
    /// `facts` are added to what each hook reads on its standard input. `tool` is `None` at a turn's end.
    pub async fn run_hooks(&self, step: Step<'_>, role: Role, tool: Option<&str>, facts: impl Fn() -> Value) -> Heard {
        let is_due = |Enlisted { declared, .. }: &&Enlisted| {
            let is_for = |tool| declared.names.is_empty() || declared.names.iter().any(|it| names_tool(it, tool));
            declared.role == role && tool.is_none_or(is_for)
        };
        let due: Vec<_> = self.roster.enlisted.lock().iter().filter(is_due).cloned().collect();
        let mut heard = Heard::default();
        for hook in &due {
            let (since, mut input) = (Instant::now(), facts());
            let (session, thread, directory) = (&self.terms.session, &self.terms.thread, &self.caller.directory);
            for (key, value) in [
                ("hook", json!(role)),
                ("session", json!(session)),
                ("thread", json!(thread)),
                ("directory", json!(directory)),
            ] {
                input[key] = value;
            }
            let ran = match self.check_trust(hook) {
                Err(Lapse::Revoked) => continue,
                // Were it skipped, the model could be rid of a hook by editing its script.
                Err(changed) => Err(changed.to_string()),
                Ok(()) => self.run_hook(step, hook, format!("{input}\n")).await,
            };
            let (outcome, text) = ran.unwrap_or_else(|problem| (HookOutcome::Broken, problem));
            let text = clip(&step.recorder.markers().mask_output(&text), MAX_TEXT_CHARS).into_owned();
            let (command, seconds) = (hook.declared.program.line(), since.elapsed().as_secs_f64());
            let named = format!("the hook `{}`", clip(&command, 60));
            match outcome {
                HookOutcome::Passed => {}
                HookOutcome::Noted => heard.notes.push(text.clone()),
                HookOutcome::Denied if text.is_empty() => heard.denial = Some(format!("{named} refused it")),
                HookOutcome::Denied => heard.denial = Some(format!("{named} refused it: {text}")),
                HookOutcome::Broken => {
                    (heard.denial, heard.is_broken) = (Some(format!("{named} broke, which denies: {text}")), true)
                }
            }
            step.recorder.record(HookRan { hook: role, command, outcome, text, seconds });
            if heard.denial.is_some() {
                break;
            }
        }
        heard
    }

    /// Among the turn's refusals, as the gate's own are.
    pub fn record_hooks_denial(&self, step: Step<'_>, called: &ToolCalled, why: &str) {
        let action =
            if called.tool == "run_command" { called.about() } else { format!("{} {}", called.tool, called.about()) };
        step.recorder.record(PolicyDecision { reason: why.into(), ..self.decision(Action::Tool, action) });
    }

    async fn run_hook(&self, step: Step<'_>, hook: &Enlisted, input: String) -> Result<(HookOutcome, String), String> {
        // What a formatter changes is the turn's doing, and is undone with it.
        self.before_action(step, Claim::Anything).await.map_err(|refusal| refusal.verdict_and_reason().1)?;
        let running = async {
            let (process, stdout, mut stdin) = self.start_extension(step, hook).await?;
            // A hook need not read its input.
            let telling = async move { _ = stdin.write_all(input.as_bytes()).await };
            let talking = async { tokio::join!(telling, start_of(stdout), process.attached.status()) };
            let talked = self.attend(step, &process, hook.declared.patience, talking).await;
            let stderr = process.end().await;
            let ((), stdout, status) = talked?;
            Ok(outcome(status?, &stdout, &stderr))
        };
        let ran = self.guarded(step, hook, running).await;
        self.after_action(step).await;
        ran
    }
}

#[cfg(test)]
mod tests {
    use wisp_types::extension::HookOutcome::{Broken, Denied, Noted, Passed};

    #[test]
    fn whatever_is_not_plainly_a_pass_or_a_note_denies() {
        for (status, stdout, expected) in [
            (0, "", Passed),
            (0, r#"{"decision":"approve"}"#, Passed),
            (0, "mind the gap", Noted),
            (0, r#"{"note":"a"}"#, Noted),
            (2, "", Denied),
            (0, r#"{"decision":"block"}"#, Denied),
            (0, r#"{"hookSpecificOutput":{"permissionDecision":"ask"}}"#, Denied),
            (0, r#"{"decision":"#, Broken),
            (1, r#"{"decision":"allow"}"#, Broken),
            (-9, "", Broken),
        ] {
            assert_eq!(super::outcome(status, stdout, "").0, expected, "{status} {stdout}");
        }
    }
}
