//! Replacing credential-shaped values with numbered markers.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde_json::Value;
use wisp_types::event::{Details, HookRan, TrustDecided, TrustRevoked};
use wisp_types::extension::Extension;
use wisp_types::id;

const MARKER_START: &str = "[secret#";

/// Tokens that their issuers make recognisable. None can hold shell syntax.
const TOKENS: &str = r"(?x-u) \b (?:
    gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,} | glpat-[\w-]{20,}
  | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{35} | ya29\.[\w-]{30,}
  | sk-[\w-]*[A-Z0-9][\w-]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | xox[abeprs]-[A-Za-z0-9-]{10,}
  | hf_[A-Za-z0-9]{30,} | npm_[A-Za-z0-9]{36} | pypi-[\w-]{50,} | dop_v1_[a-f0-9]{64} | hvs\.[\w-]{24,}
  | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{10,} )";

/// Values that what stands before them gives away. The secret is the one group that matches. A private key may
/// have lost its start or its end to a cut.
const IN_CONTEXT: &str = r#"(?x-u)
    ( -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*-----
        (?: [\w\s+/=:,\\-]*? -----END\ [A-Z\ ]+----- | [\w\s+/=:,\\-]* [A-Za-z0-9+/]{16} [A-Za-z0-9+/=]* )
      | (?: [A-Za-z0-9+/=]+ \r?\n (?:\d+\t)? )+ -----END\ [A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*----- )
  | :// [\w.%-]* : ( [\w!%*+.=^~-]{3,} ) @
  | (?i: authorization["']? : \s* ["']? (?:bearer|basic|token) ) \ + ( [\w.~+/=-]{12,} )
  | (?i: (?:secret|token|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key)(?:_key)? ) ["']? \ * [=:] \ * ["']?
    (?<guess> [\w+/=!@\#%^*~-]{8,} [.(]? )"#;

#[expect(clippy::unwrap_used, reason = "the patterns are constants")]
static PATTERNS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [TOKENS, IN_CONTEXT].map(|pattern| Regex::new(pattern).unwrap()));

/// Compiles the patterns now, so that the first command does not have to.
pub fn warm_up() {
    LazyLock::force(&PATTERNS);
}

/// One session's markers. The same secret always gets the same number, and only its digest is kept.
#[derive(Debug, Default)]
pub struct Markers {
    off: bool,
    digests: Mutex<Vec<String>>,
}

/// Text with a marker in it would write the marker over the secret.
pub fn has_marker(text: &str) -> bool {
    text.split(MARKER_START).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Source code says `token = next_token` and `password: String` all the time. A real value has digits and letters.
fn looks_random(value: &str) -> bool {
    let is_code = value.ends_with('(')
        || value.starts_with('/')
        || value.contains('_') && !value.contains(|c: char| c.is_ascii_uppercase()) && value.len() < 24;
    value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic()) && !is_code
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        Value::Object(entries) => entries.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

impl Markers {
    /// More secrets than this share the last number.
    const MOST: usize = 1000;

    pub fn new(enabled: bool) -> Self {
        Self { off: !enabled, ..Self::default() }
    }

    /// For a thread that has this many already, so that no number stands for two secrets.
    pub fn after(self, taken: usize) -> Self {
        Self { digests: Mutex::new(vec![String::new(); taken.min(Self::MOST)]), ..self }
    }

    /// The markers given out so far.
    pub fn given(&self) -> Vec<String> {
        (1..=self.digests.lock().len()).map(|number| format!("{MARKER_START}{number}]")).collect()
    }

    fn marker(&self, secret: &str) -> String {
        let (digest, mut digests) = (id::sha256(secret), self.digests.lock());
        let known = digests.iter().position(|known| *known == digest);
        if known.is_none() && digests.len() < Self::MOST {
            digests.push(digest);
        }
        format!("{MARKER_START}{}]", known.map_or(digests.len(), |index| index + 1))
    }

    /// A tool's output or a person's answer.
    pub fn mask_output<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let [tokens, in_context] = &*PATTERNS;
        if self.off || text.len() < 8 || !tokens.is_match(text) && !in_context.is_match(text) {
            return text.into();
        }
        let text = tokens.replace_all(text, |found: &Captures| self.marker(&found[0]));
        let masked = in_context.replace_all(&text, |found: &Captures| {
            let (whole, start) = (&found[0], found.get_match().start());
            match found.iter().skip(1).flatten().next() {
                Some(secret) if found.name("guess").is_none() || looks_random(secret.as_str()) => {
                    format!(
                        "{}{}{}",
                        &whole[..secret.start() - start],
                        self.marker(secret.as_str()),
                        &whole[secret.end() - start..]
                    )
                }
                _ => whole.into(),
            }
        });
        masked.into_owned().into()
    }

    /// A command. Only a token that is no program, path or host is masked, so the record never hides what ran.
    pub fn mask_command<'a>(&self, line: &'a str) -> Cow<'a, str> {
        if self.off || line.len() < 16 {
            return line.into();
        }
        PATTERNS[0].replace_all(line, |found: &Captures| {
            let token = found.get_match();
            let (before, after) = (&line[..token.start()], &line[token.end()..]);
            let is_program = before
                .trim_end_matches([' ', '\t', '"', '\''])
                .chars()
                .next_back()
                .is_none_or(|c| ";&|(`{\n<>".contains(c));
            let is_part_of_name =
                before.ends_with(['/', '.']) && !after.starts_with('@') || after.starts_with(['/', '.']);
            if is_program || is_part_of_name { token.as_str().into() } else { self.marker(token.as_str()) }
        })
    }

    /// A call's arguments, which are JSON, as the journal has them.
    pub fn mask_arguments(&self, json: &str) -> String {
        let Ok(mut arguments) = serde_json::from_str(json) else { return json.into() };
        strings(&mut arguments).into_iter().for_each(|text| *text = self.mask_command(text).into());
        arguments.to_string()
    }

    /// Masks each command in an event. Output is masked where it is made, before the model sees it.
    pub fn mask_event(&self, details: &mut Details) {
        let texts: Vec<&mut String> = match details {
            Details::ToolCalled(call) => strings(&mut call.arguments),
            Details::McpRequested(call) => strings(&mut call.arguments),
            Details::ClassifierVerdict(it) => {
                [&mut it.command, &mut it.pattern].into_iter().chain(&mut it.line).chain(&mut it.reasons).collect()
            }
            Details::ApprovalRequested(it) => {
                [&mut it.command, &mut it.pattern].into_iter().chain(&mut it.line).collect()
            }
            Details::ApprovalPending(it) => vec![&mut it.command],
            Details::ApprovalAnswered(it) => vec![&mut it.command],
            Details::ApprovalSettled(it) => vec![&mut it.command],
            Details::ApprovalDecided(it) => [&mut it.command].into_iter().chain(&mut it.reason).collect(),
            Details::ApprovalRevoked(it) => vec![&mut it.pattern],
            Details::ApprovalPreviewed(it) => vec![&mut it.command],
            Details::ApprovalReviewed(it) => vec![&mut it.command],
            // These are settings, and people write passwords in those.
            Details::TrustDecided(TrustDecided { extension: Extension { command, .. }, .. })
            | Details::TrustRevoked(TrustRevoked { extension: Extension { command, .. } })
            | Details::HookRan(HookRan { command, .. }) => {
                *command = self.mask_output(command).into();
                return;
            }
            Details::PolicyDecision(it) => vec![&mut it.command, &mut it.reason],
            Details::CommandOutcome(it) => vec![&mut it.command],
            Details::CommandTyped(it) => vec![&mut it.command],
            _ => return,
        };
        for text in texts {
            if let Cow::Owned(masked) = self.mask_command(text) {
                *text = masked;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> String {
        format!("ghp_{}", "aB3".repeat(12))
    }

    #[test]
    fn secrets_in_output_get_stable_numbers() {
        let markers = Markers::new(true);
        let key = ["-----BEGIN RSA PRIVATE", "KEY-----\nMIIB+a/b\n-----END RSA PRIVATE KEY-----"].join(" ");
        let text = format!(
            "{0}\nDB_PASSWORD=hunter2abc\npostgres://me:pa55@db/x\n{key}\n\"api_key\": \"Zx81Kq0p\" {0}",
            token()
        );
        let masked = "[secret#1]\nDB_PASSWORD=[secret#2]\npostgres://me:[secret#3]@db/x\n[secret#4]\n\"api_key\": \
            \"[secret#5]\" [secret#1]";
        assert_eq!(markers.mask_output(&text), masked);
        assert!(has_marker(masked) && !has_marker(&text));
        assert_eq!(Markers::new(false).mask_output(&text), text);
    }

    #[test]
    fn a_key_is_masked_though_it_has_been_cut() {
        let ([begin, end], row) = (["BEGIN", "END"].map(|it| format!("-----{it} PRIVATE KEY-----")), "aB3+".repeat(16));
        for text in [
            format!("{begin}\n{row}\n[… 900 bytes cut …]\n{row}\n{end}"),
            format!("1\t{begin}\n2\t{row}\n[more: call again with offset 3]"),
            format!("8\t{row}\n9\t{row}\n10\t{end}\n[end of file]"),
        ] {
            assert!(!Markers::new(true).mask_output(&text).contains("aB3"), "{text}");
        }
        let mention = format!("if line == \"{begin}\" {{");
        assert_eq!(Markers::new(true).mask_output(&mention), mention);
    }

    #[test]
    fn source_code_and_digests_are_left_alone() {
        let text = "let token = next_token; password: String, secret = base64_value; token = sha256sum(x)\n\
            commit 3f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39 task-list-with-a-rather-long-name1 http://host:8080/a@b";
        assert_eq!(Markers::new(true).mask_output(text), text);
    }

    #[test]
    fn masking_a_command_never_hides_what_runs() {
        let (markers, token) = (Markers::new(true), token());
        assert_eq!(markers.mask_command(&format!("curl -H 'X: {token}' a")), "curl -H 'X: [secret#1]' a");
        for line in [
            format!("{token} a"),
            format!("ls; '{token}'"),
            format!("cat ./{token}"),
            format!("curl {token}.example.com"),
            "PASSWORD=a1$(id)bcdefg x".into(),
        ] {
            assert_eq!(markers.mask_command(&line), line);
        }
    }
}
