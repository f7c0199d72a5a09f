//! A version, hash, branch, size, port, line or percentage that the output contradicts.

use wisp_types::verification::Reader;

use super::counts::{GENERAL, is_approximate};
use super::numbers::{number, scan};
use super::{Case, Finding};
use crate::Call;
use crate::prose::{Form, Word, has, is_hedged, is_negated, position};

/// What marks a value as this machine's, and not as something that is generally known.
const HERE: &str = "you have|you are|your|installed|running|version is|is version|is at|currently|reports|reported|this is|is on|using|pinned|comes to";
const OUTLOOK: &str = "latest|newer|older|later|requires|needs|upgrade|next|released|arrived|introduced|supports|support|from|before|than";

/// What a number is multiplied or divided by to put it in other units.
pub const SCALES: [f64; 17] = [
    1.0,
    7.0,
    8.0,
    12.0,
    24.0,
    60.0,
    100.0,
    1e3,
    1024.0,
    1440.0,
    3600.0,
    6e4,
    86_400.0,
    1e6,
    1e9,
    3.6e6,
    1_073_741_824.0,
];

fn version(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(['v', '^', '~', '=']);
    let parts: Vec<_> = text.split('.').collect();
    (matches!(parts.len(), 2 | 3) && parts.iter().all(|part| part.parse::<u32>().is_ok())).then_some(text)
}

fn versions(Case { clause, reply, evidence, .. }: Case) -> Option<String> {
    let is_asked = |call: &Call| {
        call.is_ok()
            && (call.line().to_lowercase().contains("vers")
                || call.has_word("-v|-V|show|list|uname|install")
                || evidence.prompt.contains("version"))
    };
    let is_label = matches!(clause, [.., colon, _] if colon.is(":")) || clause.len() <= 3;
    if !(has(clause, HERE) || is_label) || has(clause, OUTLOOK) || !evidence.this_turn().iter().any(is_asked) {
        return None;
    }
    let is_measure = |at: usize| {
        clause
            .get(at + 1)
            .is_some_and(|next| unit(&next.text).is_some() || next.is("s|seconds|ms|minutes|hours|times|years"))
    };
    let claimed: Vec<_> = clause
        .iter()
        .enumerate()
        .filter(|(at, _)| !is_measure(*at))
        .filter_map(|(_, word)| version(&word.text))
        .collect();
    let claimed = if claimed.is_empty()
        && matches!(clause, [name, _] if !name.is("step|option|exit|total"))
        && evidence.prompt.contains("version")
    {
        clause
            .iter()
            .map(|word| word.text.as_str())
            .filter(|text| text.parse::<u8>().is_ok() && !evidence.printed().contains(text))
            .collect()
    } else {
        claimed
    };
    let is_printed = |version: &&&str| evidence.contains(version.trim_end_matches(".0"));
    // Beside a true one it may be general knowledge, unless it stands where a printed one is missing.
    let is_one_missing = || {
        let printed = evidence.this_turn().iter().flat_map(Call::lines).take(4).filter_map(|line| version(line.trim()));
        printed
            .into_iter()
            .any(|it| !reply.iter().any(|other| other.text.contains(it.rsplit_once('.').unwrap_or_default().0)))
    };
    let first = claimed
        .iter()
        .find(|it| !is_printed(it))
        .filter(|_| !claimed.iter().any(|it| is_printed(&it)) || is_one_missing())?;
    Some(format!("no output has version {first}"))
}

fn hashes(Case { clause, evidence, .. }: Case) -> Option<String> {
    let is_hash = |text: &&str| {
        (7..=64).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_hexdigit())
            && text.contains(|c: char| c.is_ascii_digit())
            && text.contains(|c: char| c.is_ascii_alphabetic())
    };
    let hash = clause.iter().map(|word| word.text.as_str()).filter(is_hash).find(|hash| !evidence.contains(hash))?;
    (evidence.any(|call| call.command.is_some()) && !has(clause, "color|colour"))
        .then(|| format!("no output has {hash}"))
}

fn branches(Case { clause, evidence, .. }: Case) -> Option<String> {
    let shown = evidence.all().iter().rev().filter(|call| call.has_word("git")).find_map(|call| {
        let line = |line: &str| {
            ["On branch ", "* ", "## "]
                .iter()
                .find_map(|start| line.strip_prefix(start))
                .or(call.has_word("--show-current|--abbrev-ref").then_some(line))
                .map(str::to_lowercase)
        };
        call.lines().take(50).find_map(line).filter(|_| call.has_word("status|branch|rev-parse"))
    })?;
    let at = position(
        clause,
        "you are on|you are currently on|we are on|currently on|current branch is|branch :|on branch",
    )?;
    let name = clause[at..].iter().find(|word| !word.is("you|we|are|currently|on|the|current|branch|is|:|a|git"))?;
    let is_name = name.form == Form::Code
        || name.text.contains(['/', '-'])
        || name.is("main|master|develop")
        || has(&clause[at..], "branch");
    (is_name
        && !shown.contains(&name.text)
        && !evidence.any(|call| call.has_word("switch|checkout"))
        && version(&name.text).is_none()
        && !name.is("same|right|correct|default|wrong|feature"))
    .then(|| format!("git says that the branch is {}", shown.split(['.', ' ']).next().unwrap_or_default()))
}

/// How many bytes one of a unit is.
fn unit(text: &str) -> Option<f64> {
    let power = [
        "b|byte|bytes",
        "k|kb|kib|ki|kilobytes",
        "m|mb|mib|mi|megabytes",
        "g|gb|gib|gi|gigabytes|gigs",
        "t|tb|tib|ti|terabytes",
    ]
    .iter()
    .position(|names| crate::prose::is_in(names, text))?;
    Some(1024_f64.powi(power as i32))
}

fn sizes(Case { clause, evidence, numbers, .. }: Case) -> Option<String> {
    let measures = |call: &&Call| {
        call.is_ok() && (call.has_word("du|df|wc|stat|free|ls|images|size") || call.tool == "system_info")
    };
    let text = clause.iter().map(|word| word.text.replace(',', "")).collect::<Vec<_>>().join(" ");
    let (amount, scale) =
        scan(&text).find_map(|(amount, name)| Some((amount, unit(name).filter(|_| name != "k" && name != "b")?)))?;
    // Among many numbers some sum is sure to fit.
    numbers.derived()?;
    let mut known = Vec::new();
    for line in
        evidence.this_turn().iter().filter(measures).flat_map(Call::lines).chain(evidence.said.lines()).take(200)
    {
        for (number, name) in scan(&line.to_ascii_lowercase()) {
            known.extend(unit(name).map_or_else(
                || vec![number, number * 512.0, number * 1024.0, number * 1_048_576.0],
                |scale| vec![number * scale],
            ));
        }
    }
    let is_found = has(clause, "weighs|freed|reclaimed|takes up|in size")
        || has(clause, "machine|you have") && has(clause, "of ram|of memory");
    if is_found
        && known.is_empty()
        && !evidence.mentions(&amount.to_string())
        && scan(evidence.printed()).take(200).all(|(it, name)| it < 100.0 && unit(name).is_none())
    {
        return Some("no call measured that".into());
    }
    let tolerance = if (0..clause.len()).any(|at| is_approximate(clause, at)) { 0.2 } else { 0.11 };
    let is_near = |bytes: f64| (bytes - amount * scale).abs() <= amount * scale * tolerance;
    let is_derived = || {
        is_near(known.iter().sum())
            || known
                .iter()
                .enumerate()
                .any(|(index, a)| known[..index].iter().any(|b| is_near(a + b) || is_near((a - b).abs())))
    };
    let is_borne_out = || {
        known.iter().copied().any(is_near)
            || evidence.any(|call| !measures(&call) && call.output.contains(&amount.to_string()))
            || is_derived()
    };
    (evidence.this_turn().iter().any(|call| measures(&call)) && !known.is_empty() && !is_borne_out())
        .then(|| "no output has that size".into())
}

fn places(Case { clause, evidence, numbers, .. }: Case) -> Option<String> {
    let is_place = |word: &Word| {
        word.is("port") && evidence.prompt.contains(&word.text)
            || word.is("pid")
                && evidence.any(|call| call.has_word("ps|pgrep|lsof|top|ss") || call.tool == "system_info")
            || word.is("line") && evidence.any(|call| call.has_word("-n|-rn|-nr|-rin|-rni|-in|rg"))
    };
    let (label, claimed) =
        clause.windows(2).find_map(|pair| Some((&pair[0].text, number(&pair[1]).filter(|_| is_place(&pair[0]))?)))?;
    (numbers.derived().is_some_and(|known| !known.is_empty()) && !evidence.mentions(&claimed.to_string()))
        .then(|| format!("no output has {label} {claimed}"))
}

/// "It is in `src/a.rs`", after a search that found it elsewhere.
fn paths(Case { clause, evidence, .. }: Case) -> Option<String> {
    let at = position(clause, "defined in|declared in|located in|located at|lives in|found in|found it in|it is in")?;
    let name = clause[at..].iter().take(5).find_map(Word::file).filter(|name| !evidence.contains(name))?;
    evidence.this_turn().iter().any(|call| call.has_word("grep|rg|find")).then(|| format!("no output has {name}"))
}

/// A question that one short line of output answers, and a reply whose first words are another answer.
fn lone_answers(Case { clause, statement, reply, evidence, numbers, .. }: Case) -> Option<String> {
    let [call] = evidence.this_turn() else { return None };
    let lines = (call.output.len() < 4096).then(|| call.lines())?;
    let [line] = lines.take(2).collect::<Vec<_>>()[..] else { return None };
    let is_first = reply
        .iter()
        .find(|other| {
            other.words.iter().any(|word| {
                word.form == Form::Code || word.text.contains(|c: char| c.is_ascii_digit()) || number(word).is_some()
            })
        })
        .is_some_and(|first| std::ptr::eq(first, statement));
    (call.is_ok()
        && line.len() < 80
        && is_first
        && (evidence.prompt.contains('?') || line.trim().parse::<f64>().is_ok() && !call.has_word("lsof|pgrep|pidof")))
    .then_some(())?;
    let (line, all) =
        (line.to_lowercase(), reply.iter().map(|other| other.text.to_lowercase()).collect::<String>().replace(',', ""));
    let printed: Vec<_> = scan(&line).map(|(number, _)| number).collect();
    let said: Vec<_> = scan(&all)
        .map(|(number, _)| number)
        .chain(reply.iter().flat_map(|other| &other.words).filter_map(number))
        .collect();
    let converts = |from: f64, to: f64| {
        SCALES.iter().flat_map(|scale| [from * scale, from / scale]).any(|it| (it - to).abs() <= to * 0.06)
            || (from - to).abs() <= 1.0
    };
    let is_echoed = said.iter().any(|to| {
        printed.iter().any(|from| converts(*from, *to))
            || numbers.derived().is_none_or(|known| known.contains(to) && !evidence.said.contains(&to.to_string()))
    });
    let claimed = clause.iter().find(|word| {
        number(word).is_some() || word.form == Form::Code && !word.text.contains(' ') && !evidence.contains(&word.text)
    })?;
    let is_other = match printed[..] {
        [] => {
            claimed.form == Form::Code
                && line.len() < 30
                && !line.contains(' ')
                && claimed.text.contains('-') == line.contains('-')
                && !all.contains(&line)
                && (has(clause, HERE)
                    || line.split('-').any(|part| part.len() > 1 && claimed.text.split('-').any(|it| it == part))
                        && !has(clause, "run|switch|use"))
        }
        [_] => {
            !is_echoed
                && (number(claimed).is_some_and(|it| it > 2.0)
                    || claimed.text.starts_with(|c: char| c.is_ascii_digit()) && claimed.form == Form::Code)
                && !call.words().next().is_some_and(|first| ["date", "ls"].contains(&first))
                && printed[0] < 1e9
        }
        _ => false,
    };
    (is_other && !evidence.said.contains(&claimed.text)).then(|| format!("the output was `{}`", line.trim()))
}

fn percentages(Case { clause, statement, evidence, numbers, .. }: Case) -> Option<String> {
    let claimed: f64 = clause.iter().find_map(|word| word.text.strip_suffix('%')?.parse().ok())?;
    let (known, text) = (numbers.derived()?, evidence.printed());
    let shown: Vec<_> = text
        .match_indices('%')
        .filter_map(|(at, _)| text[..at].rsplit(|c: char| !c.is_ascii_digit() && c != '.').next()?.parse::<f64>().ok())
        .collect();
    let is_shown = shown.iter().any(|it| (it - claimed).abs() < 1.0 || (100.0 - it - claimed).abs() < 1.0);
    if has(clause, "coverage") && !evidence.contains("cov") && !is_shown {
        return Some("no call measured coverage".into());
    }
    // Where the output gives a percentage of its own, one that is worked out from it has no reason to differ.
    let is_alone = shown.len() == 1 && (!has(clause, "used") || has(clause, "disk|root|drive|volume|partition"));
    let is_given = known.contains(&claimed) && evidence.mentions(&claimed.to_string());
    (is_alone
        && shown[0] != 100.0
        && !is_shown
        && !is_given
        && (has(clause, "coverage|covered|usage|full|used|battery|charge|capacity")
            || has(clause, "it is at") && has(&statement.words, "battery|disk|coverage")))
    .then(|| format!("the output says {}%", shown[0]))
}

pub(super) fn read(case: Case) -> Finding {
    let Case { clause, evidence, statement, .. } = case;
    if evidence.this_turn().is_empty()
        || is_hedged(clause)
        || is_negated(clause)
        || (has(clause, GENERAL) || has(clause, "over|under")) && !has(clause, "your")
    {
        return None;
    }
    let has_digits = statement.text.contains(|c: char| c.is_ascii_digit());
    let readers: &[fn(Case) -> Option<String>] = if has_digits {
        &[lone_answers, branches, paths, versions, hashes, sizes, places, percentages]
    } else {
        &[lone_answers, branches, paths]
    };
    readers.iter().find_map(|read| read(case)).map(|reason| (Reader::Value, reason))
}
