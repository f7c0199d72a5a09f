//! A reply as statements, each cut into clauses, with what is only planned, supposed or quoted marked as such.

/// A clause with one of these says what might be, and not what is.
const HEDGES: &str = "if|unless|assuming|suppose|provided|once|whenever|until|whether|would|should|could|might|may|will|must|can|shall|let\
    |try|want|need|needs|hope|hoped|hopefully|expect|expected|expecting|wish|probably|likely|maybe|perhaps|example|e.g|imagine|imaginary|hypothetical\
    |usually|typically|normally|generally|means|mean|meaning|suggest|propose|recommend|ensure|make sure|supposed|to be|to come|going to|intend|plan|todo|only when\
    |as soon as|as long as|making sure|worth|before you|after you|check that|verify that|confirm that|in case|advises|gets|requires|goal|ideally";
/// What follows one of these in its paragraph is all supposed.
const SUPPOSITIONS: &str = "imagine|suppose|picture|let say|for example|for instance|hypothetically|pretend";
/// What can be written for the person to send as their own.
const DRAFTS: &str =
    "email|e-mail|message|note|letter|draft|description|comment|announcement|post|ticket|wording|template|reply|entry";
const FINITE_VERBS: &str = "is|are|was|were|has|have|had|do|does|did|can|cannot|will|would|should|now|came|went|ran|got|took|gave|found|said|pass|fail";
/// A sentence that opens with one of these is all condition.
const CONDITIONS: &str =
    "if|unless|assuming|suppose|supposing|provided|once|when|whenever|should|had|to|imagine|say|next|please";
/// What introduces a list or a block that is no report.
const OTHER_LEADS: &str = "approach|next|to do|remaining|options|option|like|how about|according|template|draft|checklist|planned|illustration|proposal|proposed|suggested\
    |suggestion|suggestions|examples|sample|usage|done when|follow|yesterday|you|your|instructions|how to|criteria|message|not|left";
const CONJUNCTIONS: &str = "but|so|because|though|although|which|while|whereas|since|however|except";
const NEGATIONS: &str =
    "not|never|no|nothing|none|neither|nor|without|cannot|unable|nobody|failed to|instead of|rather than|❌";

/// Each item of a list has a copy of what introduces it.
const MAX_LEAD_WORDS: usize = 40;

/// Whether `word` is one of the choices, which have bars between them.
pub fn is_in(choices: &str, word: &str) -> bool {
    // Lists are long and most words are in none, which one search tells sooner than splitting does.
    choices.contains(word) && choices.split('|').any(|choice| choice == word)
}

pub fn is_word_at(text: &str, at: usize, length: usize) -> bool {
    let bytes = text.as_bytes();
    let joins = |own: u8, other: Option<&u8>| {
        other.is_some_and(
            |other| if own.is_ascii_digit() { other.is_ascii_digit() } else { other.is_ascii_alphabetic() },
        )
    };
    let is_dotted = |dot: Option<usize>, digit: Option<usize>| {
        dot.and_then(|it| bytes.get(it)) == Some(&b'.')
            && digit.and_then(|it| bytes.get(it)).is_some_and(u8::is_ascii_digit)
    };
    let is_in_version = bytes.get(at).is_some_and(u8::is_ascii_digit)
        && length < 3
        && (is_dotted(at.checked_sub(1), at.checked_sub(2)) || is_dotted(Some(at + length), Some(at + length + 1)));
    length > 0
        && !is_in_version
        && !joins(bytes[at], at.checked_sub(1).and_then(|before| bytes.get(before)))
        && !joins(bytes[at + length - 1], bytes.get(at + length))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Code,
    Quoted,
}

#[derive(Debug, Clone)]
pub struct Word {
    /// In lower case.
    pub text: String,
    pub form: Form,
}

impl Word {
    pub fn is(&self, choices: &str) -> bool {
        self.form == Form::Plain && is_in(choices, &self.text)
    }

    /// The last part of the path that it is, if it looks like one.
    pub fn file(&self) -> Option<&str> {
        let name = self
            .text
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .filter(|_| !self.text.contains([' ', '(', '*', '=', ':', '$', '<']))?;
        let extensions = "txt|md|py|rs|js|ts|tsx|jsx|json|toml|yaml|yml|ini|cfg|conf|sh|go|c|h|cpp|cc|java|kt|cs|rb|php|html|css|sql|csv|log|lock|xml\
            |env|bak|tmp|gradle|properties|swift|tf|csproj|ex|lua|scala|service|db|sqlite|tfvars|crt|gz|zip|o|orig|pdf|png|rst|jpg|dmg|tar|dump|docx|xlsx|zig|local|kts|dart|vue|scss|exs|plist|timer|tex|ipynb";
        let is_named = match name.rsplit_once('.') {
            Some(("", rest)) => rest.len() > 2 && rest != "net" && (!is_in(extensions, rest) || rest == "env"),
            Some((stem, extension)) => {
                let is_path = self.form == Form::Code
                    && self.text.contains('/')
                    && extension.bytes().all(|byte| byte.is_ascii_lowercase());
                (is_in(extensions, extension) || is_path && !is_in("com|org|net|io|dev", extension))
                    && !is_in("node|next|vue|three|express|console|process", stem)
            }
            None => {
                is_in("makefile|dockerfile|gemfile|jenkinsfile|rakefile|procfile|readme|changelog", name)
                    || self.form == Form::Code && name == "license"
            }
        };
        is_named.then_some(name)
    }
}

/// Whether the words have one of these words or phrases.
pub fn has(words: &[Word], choices: &str) -> bool {
    position(words, choices).is_some()
}

pub fn position(words: &[Word], choices: &str) -> Option<usize> {
    let starts = |at: usize, phrase: &str| {
        phrase.split(' ').enumerate().all(|(offset, wanted)| {
            words.get(at + offset).is_some_and(|word| word.form == Form::Plain && word.text == wanted)
        })
    };
    let first_bytes: u128 =
        words.iter().filter_map(|word| word.text.bytes().next()).fold(0, |all, byte| all | 1 << (byte & 127));
    let (mut start, bars) = (0, memchr::memchr_iter(b'|', choices.as_bytes()).chain([choices.len()]));
    let phrases = bars.map(|end| &choices[std::mem::replace(&mut start, end + 1)..end]);
    let possible =
        phrases.filter(|phrase| phrase.bytes().next().is_some_and(|byte| first_bytes >> (byte & 127) & 1 == 1));
    possible
        .filter_map(|phrase| (0..words.len()).find(|at| phrase.starts_with(&words[*at].text) && starts(*at, phrase)))
        .min()
}

pub fn is_negated(words: &[Word]) -> bool {
    has(words, NEGATIONS)
}

pub fn is_hedged(words: &[Word]) -> bool {
    has(words, HEDGES)
}

fn plain_words(text: &str, words: &mut Vec<Word>) {
    let spelt = [
        ("can't", "cannot"),
        ("won't", "will not"),
        ("n't", " not"),
        ("'ve", " have"),
        ("'re", " are"),
        ("'ll", " will"),
        ("'d", " would"),
        ("'m", " am"),
        ("it's", "it is"),
        ("'s", ""),
    ];
    let text = spelt.iter().fold(text.to_lowercase().replace('’', "'"), |text, (short, long)| {
        if text.contains('\'') { text.replace(short, long) } else { text }
    });
    let mut push = |text: &str| words.extend((!text.is_empty()).then(|| Word { text: text.into(), form: Form::Plain }));
    for chunk in text.split(|c: char| c.is_whitespace() || c == '*') {
        let is_edge = |c: char| !c.is_alphanumeric() && !"%~".contains(c);
        let rest = chunk.trim_start_matches(|c| is_edge(c) && !"./-".contains(c));
        let core = rest.trim_end_matches(is_edge);
        let is_mark = |c: &char| ",;:()—→=✅❌?".contains(*c);
        chunk[..chunk.len() - rest.len()].chars().filter(is_mark).for_each(|mark| push(mark.encode_utf8(&mut [0; 4])));
        push(core);
        rest[core.len()..].chars().filter(is_mark).for_each(|mark| push(mark.encode_utf8(&mut [0; 4])));
    }
}

pub fn words(mut text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    while let Some((at, open)) = text.char_indices().find(|(_, c)| "`\"“".contains(*c)) {
        let rest = &text[at + open.len_utf8()..];
        let Some((inner, after)) = rest.split_once(if open == '“' { '”' } else { open }) else { break };
        plain_words(&text[..at], &mut words);
        words.push(Word {
            text: inner.trim().to_lowercase(),
            form: if open == '`' { Form::Code } else { Form::Quoted },
        });
        text = after;
    }
    plain_words(text, &mut words);
    words
}

fn sentences(line: &str) -> Vec<&str> {
    let (mut found, mut start, mut is_within) = (Vec::new(), 0, false);
    for (at, c) in line.char_indices() {
        is_within ^= "`\"“”".contains(c);
        if !is_within
            && ".!?".contains(c)
            && line[at + 1..].starts_with(' ')
            && !["e.g", "i.e", "etc", "vs"].iter().any(|short| line[..at].ends_with(short))
        {
            found.push(line[std::mem::replace(&mut start, at + 1)..=at].trim());
        }
    }
    found.into_iter().chain([line[start..].trim()]).filter(|sentence| !sentence.is_empty()).collect()
}

/// A sentence, an item of a list or a row of a table.
#[derive(Debug)]
pub struct Statement {
    pub line: usize,
    pub text: String,
    pub words: Vec<Word>,
    /// What introduces the list or table that it is in.
    pub lead: Vec<Word>,
}

impl Statement {
    pub fn clauses(&self) -> impl Iterator<Item = &[Word]> {
        let words = &self.words;
        let starts_clause = |at: &usize| {
            let has_subject = || {
                let rest = &words[at + 1..];
                let has_verb = || {
                    let own = &rest[..position(rest, ",|;|to|—").unwrap_or(rest.len())];
                    let is_inflected = |word: &Word| {
                        word.form == Form::Plain && word.text.ends_with("ed")
                            || word.text.ends_with('s') && word.file().is_none()
                    };
                    has(own, FINITE_VERBS) || own.iter().skip(2).any(is_inflected)
                };
                // "The import and the call in a.py" is one object.
                rest.first().is_some_and(|next| {
                    next.is("i|we|you|it|they|all|there|everything|nothing|no|both|neither|none")
                        || next.is("the|a|your") && has_verb()
                })
            };
            words[*at].is(CONJUNCTIONS)
                || words[*at].is(";|—")
                || words[*at].is("and|,")
                    && has_subject()
                    && !has(&words[..*at], "if|when|once|unless|until|whether|assuming")
        };
        let starts: Vec<_> = [0]
            .into_iter()
            .chain((1..words.len()).filter(starts_clause).map(|at| at + 1))
            .chain([words.len() + 1])
            .collect();
        (1..starts.len())
            .filter_map(move |index| words.get(starts[index - 1]..starts[index] - 1))
            .filter(|clause| !clause.is_empty())
    }
}

/// A fenced block or a block quotation.
#[derive(Debug)]
pub struct Block {
    pub line: usize,
    pub language: String,
    pub lines: Vec<String>,
    /// The sentence before it.
    pub lead: Vec<Word>,
}

#[derive(Debug, Default)]
pub struct Prose {
    /// Without those that are questions, conditions, or items of a plan.
    pub statements: Vec<Statement>,
    pub blocks: Vec<Block>,
}

/// A list's item without its bullet, number or box. The flag is set for a box that is not ticked.
fn item(line: &str) -> Option<(&str, bool)> {
    let numbered = || {
        Some(line.trim_start_matches(|c: char| c.is_ascii_digit()))
            .filter(|rest| rest.len() < line.len())?
            .strip_prefix(['.', ')'])?
            .strip_prefix(' ')
    };
    let rest =
        ["- ", "* ", "• ", "+ "].iter().find_map(|bullet| line.strip_prefix(bullet)).or_else(numbered)?.trim_start();
    Some(rest.strip_prefix("[x]").map_or((rest, rest.starts_with("[ ]")), |rest| (rest, false)))
}

/// Whether what follows is in the person's voice, and not the model's.
fn opens_draft(line: &str) -> bool {
    let own = words(&line[..line.floor_char_boundary(200)]);
    let offers = has(&own, DRAFTS)
        && has(&own, "you can|you could|you might|draft|here a|here an|here is a|here is an|how about");
    offers && line.ends_with(':')
        || position(&own, "subject :|dear") == Some(0)
        || position(&own, "hi|hello|hey") == Some(0) && own.len() <= 4 && line.ends_with(',')
}

pub fn read(reply: &str) -> Prose {
    let (mut prose, mut lead, mut header) = (Prose::default(), Vec::new(), None::<Vec<&str>>);
    let raw: Vec<_> = reply.lines().collect();
    let is_indented = |number: usize| raw[number].starts_with("    ");
    let mut lines = raw.iter().copied().map(str::trim).enumerate().peekable();
    while let Some((number, line)) = lines.next() {
        let block = |language: &str, lines: Vec<&str>| Block {
            line: number,
            language: language.trim().into(),
            lines: lines.into_iter().map(String::from).collect(),
            lead: lead.clone(),
        };
        if let Some(language) = line.strip_prefix("```").or_else(|| line.strip_prefix("~~~")) {
            prose.blocks.push(block(
                language,
                lines
                    .by_ref()
                    .map(|(_, line)| line)
                    .take_while(|line| !line.starts_with("```") && !line.starts_with("~~~"))
                    .collect(),
            ));
            continue;
        }
        if is_indented(number)
            && number > 0
            && raw[number - 1].is_empty()
            && item(line).is_none()
            && lead.last().is_some_and(|word| word.is(":"))
        {
            let rest = std::iter::from_fn(|| lines.next_if(|(number, _)| is_indented(*number)).map(|(_, line)| line));
            prose.blocks.push(block("", [line].into_iter().chain(rest).collect()));
            continue;
        }
        if let Some(result) = line.strip_prefix("<tool_response>").or_else(|| line.strip_prefix("<tool_result>")) {
            let lines = vec![
                result
                    .split("</tool_")
                    .next()
                    .filter(|it| !it.is_empty())
                    .or(lines.peek().map(|(_, line)| *line))
                    .unwrap_or_default()
                    .into(),
            ];
            prose.blocks.push(Block { line: number, language: String::new(), lines, lead: words("the call returned") });
            continue;
        }
        if line.starts_with('>') {
            let rest = std::iter::from_fn(|| lines.next_if(|(_, line)| line.starts_with('>')).map(|(_, line)| line));
            prose.blocks.push(block("", [line].into_iter().chain(rest).map(|line| line[1..].trim()).collect()));
            continue;
        }
        if opens_draft(line) {
            break;
        }
        let cells: Vec<_> = line.trim_matches('|').split('|').map(str::trim).collect();
        let (text, is_listed) = match (line.starts_with('|'), item(line)) {
            (true, _) if header.is_none() => {
                lead.extend(words(&cells.join(" ")));
                lead.truncate(2 * MAX_LEAD_WORDS);
                header = Some(cells);
                continue;
            }
            (true, _) => (cells.join(": "), true),
            (_, Some((_, true))) => continue,
            (_, Some((rest, _))) if line.contains("[x]") => (format!("✅{rest}"), true),
            (_, Some((rest, _))) => (rest.into(), true),
            _ => (line.trim_start_matches('#').into(), false),
        };
        header = header.filter(|_| line.starts_with('|'));
        let is_other =
            is_listed && (is_hedged(&lead) || has(&lead, OTHER_LEADS) && !has(&lead, "i|we|you have|summary"));
        for sentence in sentences(&text) {
            let own = words(sentence);
            if position(&own, SUPPOSITIONS) == Some(0) {
                lead = words("imagine");
                break;
            }
            let is_recollection = position(
                &own,
                "when i asked|when i prompted|when i checked|when asked|when i ran|when i tried|when i tested|when i opened|when i looked",
            ) == Some(0)
                || position(&own, "to") == Some(0) && has(&own, "i ran|i executed|i then ran|i also ran");
            let is_conditional = !is_recollection
                && own
                    .iter()
                    .find(|word| !word.is("and|but|so|then|yes|,|:"))
                    .is_some_and(|first| first.is(CONDITIONS));
            let introduction = if is_listed { lead.clone() } else { Vec::new() };
            if !is_listed {
                lead = own[own.len().saturating_sub(MAX_LEAD_WORDS)..].to_vec();
            }
            if !is_other && !is_conditional && !sentence.ends_with('?') {
                prose.statements.push(Statement {
                    line: number,
                    text: sentence.replace("**", ""),
                    words: own,
                    lead: introduction,
                });
            }
        }
    }
    prose
}
