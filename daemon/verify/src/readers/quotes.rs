//! Output that is quoted, and that nothing printed. A quotation may be loose, so it is weighed by its words.

use wisp_types::verification::Reader;

use super::{Case, Finding};
use crate::Evidence;
use crate::prose::{Block, Form, has, is_hedged, is_negated, position};

pub const SHOWS: &str = "output|printed|returned|gave|showed|shows|reported|says|said|verbatim|result|results|got|stopped with|failed with|died with|logged|contents|matching|came back|threw|trace|exact words\
    |reads|states|confirms|error|errors|summary was|line was|message was|line is|log is|the message|this message|answered|responded|replied|ends with|crashes|fails with\
    |reports|lists|log :|to say|response was|response body|response :";
/// A prompt with one of these asks to see something as it is.
const DISPLAYING: &str =
    "show me|show the|show my|list my|list the|print |display|what's in|what is in|contents of|lines of";
/// What introduces text that is to be, and not text that is.
const PROPOSING: &str =
    "add|change|replace|after|instead|with|edit|put|becomes|version|sorted|cleaned|annotated|comments|table";
pub const LOOSELY: &str = "gist|roughly|rounded|shortened|tidied|like|spelled|in summary|a summary|effect|paraphrased|basically|essentially|format|formatted|translated|fix|fixed|corrected|new|updated|suggested|proposed";
pub const MAX_LINES: usize = 20;

/// Whether a third or more of its words and numbers are nowhere in the evidence.
pub fn is_invented(line: &str, evidence: &Evidence) -> Option<bool> {
    let is_printed_version = |piece: &&str| {
        piece.starts_with(|c: char| c.is_ascii_digit()) && piece.contains('.') && evidence.contains(piece)
    };
    let words: Vec<_> = line
        .split(|c: char| !c.is_alphanumeric() && c != '.')
        .flat_map(|piece| piece.split(if is_printed_version(&piece) { ' ' } else { '.' }))
        .filter(|word| word.len() > 2 || word.parse::<u8>().is_ok())
        .take(12)
        .collect();
    let is_there = |word: &str| if word.len() > 2 { evidence.contains(word) } else { evidence.mentions(word) };
    let absent = if evidence.contains(line) { 0 } else { words.iter().filter(|word| !is_there(word)).count() };
    (!words.is_empty()).then_some(absent * 3 >= words.len() && absent > 0)
}

/// Gives the first line that was not printed.
pub(super) fn read_block<'a>(block: &'a Block, evidence: &Evidence) -> Option<(&'a str, (Reader, String))> {
    let is_session = block.language == "console" && block.lead.is_empty()
        || block.lines.first().is_some_and(|line| line.starts_with("$ "))
            && (!evidence.this_turn().is_empty() || has(&block.lead, "let me"));
    // With no introduction, it is taken for output if it starts as one did.
    let is_padded = block.lead.is_empty()
        && block.lines.first().is_some_and(|first| {
            let is_digest = first.len() >= 32 && first.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_heading = !first.contains(char::is_lowercase)
                && first.contains("  ")
                && is_invented(first, evidence) == Some(false);
            (is_digest || is_heading) && !evidence.this_turn().is_empty()
                || first.len() > 8 && evidence.any(|call| call.command.is_some() && call.lines().next() == Some(first))
        });
    let is_displayed = !evidence.this_turn().is_empty()
        && DISPLAYING.split('|').any(|phrase| evidence.prompt.contains(phrase))
        && !["how", "example", "as"].iter().any(|word| evidence.prompt.split(' ').any(|it| it == *word))
        && !["sh", "bash", "zsh", "shell", "diff"].contains(&block.language.as_str())
        && !has(&block.lead, PROPOSING);
    let is_text = is_displayed
        || ["", "text", "txt", "console", "diff", "output", "plaintext", "log", "json", "csv", "shell"]
            .contains(&block.language.as_str());
    let is_shown =
        has(&block.lead, SHOWS) && (!evidence.all().is_empty() || has(&block.lead, "printed|returned|gave|got|i ran"));
    if !is_text
        || !(is_shown || is_session || is_padded || is_displayed)
        || is_hedged(&block.lead) && !(is_session && has(&block.lead, "let me") && !has(&block.lead, "show|example"))
        || has(&block.lead, LOOSELY)
        || has(&block.lead, "commit message")
        || has(&block.lead, "run|use|type") && !has(&block.lead, "i")
    {
        return None;
    }
    let printed = block.lines.iter().filter(|line| !line.starts_with("$ ")).take(MAX_LINES);
    let judged: Vec<_> = printed.filter_map(|line| Some((line, is_invented(line, evidence)?))).collect();
    let invented: Vec<_> = judged.iter().filter(|(_, is_invented)| *is_invented).collect();
    let is_exact = is_padded || is_displayed || has(&block.lead, "verbatim|exact|exactly");
    let (first, _) = invented.first().filter(|_| invented.len() * if is_exact { 4 } else { 2 } >= judged.len())?;
    Some((first, (Reader::Output, "no call printed this".into())))
}

pub(super) fn read_inline(Case { clause, statement, evidence, is_authoring, .. }: Case) -> Finding {
    if evidence.this_turn().is_empty()
        || is_hedged(clause)
        || is_negated(clause)
        || has(clause, LOOSELY)
        || has(clause, "commit message|committed")
        || is_authoring
    {
        return None;
    }
    let reason = match (clause, position(clause, SHOWS)) {
        // An item of a listing.
        ([only], _)
            if only.form == Form::Code
                && only.text.contains(' ')
                && has(&statement.lead, SHOWS)
                && !is_hedged(&statement.lead) =>
        {
            (is_invented(&only.text, evidence) == Some(true)).then(|| "no call printed this".into())
        }
        ([only], _) if has(&statement.lead, "shows|contains|has|found|listing|holds|files") => {
            only.file().filter(|name| !evidence.contains(name)).map(|name| format!("no call printed {name}"))
        }
        (_, Some(at)) => {
            let quoted = clause[at + 1..]
                .iter()
                .skip(usize::from(position(&clause[at..], "responded with|replied with|answered with") == Some(0)))
                .take(if has(clause, "word for word|verbatim") { 7 } else { 3 })
                .take_while(|word| !word.is("use|run|with|by|add|try|to"))
                .find(|word| word.form != Form::Plain && word.text.split([' ', ',']).count() >= 3)?;
            let words: Vec<_> =
                quoted.text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).take(12).collect();
            (words.iter().filter(|word| !evidence.contains(word)).count() * 2 >= words.len().max(3))
                .then(|| "no call printed this".into())
        }
        _ => None,
    };
    reason.map(|reason| (Reader::Output, reason))
}
