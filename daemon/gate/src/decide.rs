//! From an assessment to allow, ask or deny.

use regex::Regex;
use wisp_types::report::{CheckReport, CheckedPart, Ruling};
use wisp_types::text::clip;
use wisp_types::{Grant, Level, Mode, Scope, Threshold};

use crate::assessment::{Assessment, Part};
use crate::grants;

#[derive(Debug, Clone)]
pub struct Policy {
    /// The one that the person picked.
    pub mode: Mode,
    /// Those that the project asks for.
    pub ceilings: Vec<Mode>,
    pub threshold: Threshold,
    /// `--unsafe` drops the lists: the built-in one and these two.
    pub lists_apply: bool,
    pub deny: Vec<Regex>,
    /// When there are any, each part must match one.
    pub allow: Vec<Regex>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Standard,
            ceilings: Vec::new(),
            threshold: Threshold::Moderate,
            lists_apply: true,
            deny: Vec::new(),
            allow: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub enum Decision<'a> {
    /// `covered` pairs each part that would have been asked about with the grant that spared the question.
    Allow {
        reason: String,
        covered: Vec<(&'a Part, &'a Grant)>,
    },
    /// With no `widest_scope`, an approval is for this line alone and is not remembered.
    Ask {
        parts: Vec<&'a Part>,
        covered: Vec<(&'a Part, &'a Grant)>,
        widest_scope: Option<Scope>,
    },
    Deny {
        reason: String,
    },
}

impl Policy {
    pub fn strictest_mode(&self) -> Mode {
        self.ceilings.iter().copied().fold(self.mode, Mode::min)
    }

    /// This holds beside read-only, which by itself runs what is safe unasked.
    pub fn asks_all(&self) -> bool {
        self.mode == Mode::AskAll || self.ceilings.contains(&Mode::AskAll)
    }

    /// Why the line may not run, whoever approves it.
    pub fn forbids(&self, assessment: &Assessment) -> Option<String> {
        if let Some(fault) = &assessment.fault {
            return Some(format!("nothing was run: {fault}"));
        }
        if !self.lists_apply {
            return None;
        }
        // Of a line that could not be read, the raw text is matched too.
        let matched = || assessment.parts.iter().chain(assessment.whole.iter().filter(|_| assessment.unread));
        let named = |part: &Part, verdict: &str| format!("`{}` {verdict}", clip(&part.command, 200));
        let built_in =
            assessment.parts.iter().chain(&assessment.whole).find_map(|part| Some(named(part, part.denied.as_ref()?)));
        let denied = || {
            matched().find_map(|part| {
                let pattern = self
                    .deny
                    .iter()
                    .find(|pattern| pattern.is_match(&part.normalised) || pattern.is_match(&part.command))?;
                Some(named(part, &format!("matches `{pattern}` in commandPolicy.deny")))
            })
        };
        let unlisted = || {
            let is_listed = |part: &Part| self.allow.iter().any(|pattern| pattern.is_match(&part.normalised));
            let is_command = |part: &&Part| !part.normalised.is_empty() && !part.normalised.starts_with("edit_file ");
            let part = matched().filter(is_command).find(|part| !self.allow.is_empty() && !is_listed(part))?;
            Some(named(part, "matches nothing in commandPolicy.allow"))
        };
        built_in.or_else(denied).or_else(unlisted)
    }

    fn needs_person(&self, part: &Part, assessment: &Assessment) -> bool {
        let stops_everything = part.catastrophic || assessment.unread;
        match self.strictest_mode() {
            _ if self.asks_all() => true,
            Mode::Autopilot => stops_everything,
            Mode::AcceptEdits if assessment.edits_project && part.level < Level::Dangerous => false,
            Mode::ReadOnly | Mode::AskAll | Mode::Standard | Mode::AcceptEdits => {
                stops_everything || self.threshold.asks_at(part.level)
            }
        }
    }
}

/// `held` are the grants that are in force for this session.
pub fn decide<'a>(assessment: &'a Assessment, policy: &Policy, held: &'a [Grant]) -> Decision<'a> {
    if let Some(reason) = policy.forbids(assessment) {
        return Decision::Deny { reason };
    }
    let (level, mode) = (assessment.level(), policy.strictest_mode());
    if mode == Mode::ReadOnly && level > Level::Safe {
        return Decision::Deny {
            reason: format!("this session is read-only, and it {}", assessment.reasons().join(" and ")),
        };
    }
    let catastrophic = assessment.all_parts().any(|part| part.catastrophic);
    let remembers = !policy.asks_all() && !catastrophic;
    // A risk of the whole line is one question, whose answer covers the parts.
    let candidates = assessment.whole.as_ref().map_or(&assessment.parts[..], std::slice::from_ref);
    let (mut parts, mut covered) = (Vec::new(), Vec::new());
    for part in candidates
        .iter()
        .filter(|part| policy.needs_person(part, assessment) || catastrophic && assessment.whole.is_some())
    {
        match held.iter().find(|grant| remembers && grants::covers(grant, part)) {
            Some(grant) => covered.push((part, grant)),
            None => parts.push(part),
        }
    }
    if let Some(lowest) = parts.iter().map(|part| part.level).min() {
        return Decision::Ask { parts, covered, widest_scope: remembers.then(|| grants::widest_scope(lowest)) };
    }
    let reason = match mode {
        _ if !covered.is_empty() => "covered by an earlier approval".into(),
        Mode::Autopilot | Mode::AcceptEdits if policy.threshold.asks_at(level) => {
            format!("rated {level}, which {mode} runs")
        }
        _ => format!("rated {level}"),
    };
    Decision::Allow { reason, covered }
}

/// The decision as `wisp check` shows it.
pub fn report(assessment: &Assessment, decision: &Decision) -> CheckReport {
    let (ruling, reasons) = match decision {
        Decision::Deny { reason } => (Ruling::Deny, vec![reason.clone()]),
        Decision::Ask { .. } => (Ruling::Ask, assessment.reasons()),
        Decision::Allow { covered, .. } => {
            let grants =
                covered.iter().map(|(_, grant)| format!("is covered by `{}` ({})", grant.pattern, grant.scope.label()));
            (Ruling::Allow, assessment.reasons().into_iter().chain(grants).collect())
        }
    };
    let checked = |part: &Part| CheckedPart {
        command: part.command.clone(),
        pattern: clip(part.pattern().text, 2000).into(),
        level: part.level,
    };
    CheckReport {
        level: assessment.level(),
        decision: ruling,
        reasons,
        parts: assessment.parts.iter().map(checked).collect(),
        unread: assessment.unread,
    }
}
