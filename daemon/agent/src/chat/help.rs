//! The table of slash commands, which `/help` prints and completion draws on.

pub struct Entry {
    pub usage: &'static str,
    pub purpose: &'static str,
    /// What can come first after it.
    pub words: &'static str,
}

const fn entry(usage: &'static str, purpose: &'static str, words: &'static str) -> Entry {
    Entry { usage, purpose, words }
}

pub const COMMANDS: &[Entry] = &[
    entry("/help [WORD]", "this, or the lines that mention a word", ""),
    entry("/status", "the model, folder, mode and sandbox", ""),
    entry("/mode [MODE]", "what runs without asking", "read-only ask-all standard accept-edits autopilot"),
    entry("/model [NAME]", "switch to another model", ""),
    entry(
        "/models",
        "list them; enable, disable, check, pull, trust, cancel",
        "enable disable check pull trust cancel",
    ),
    entry("/think [LEVEL]", "whether the model thinks, and how hard", "on off low medium high max"),
    entry("/diff [TURN]", "what the last turn changed in the project", ""),
    entry("/undo [TURN]", "take that back, after seeing what would happen", ""),
    entry("/redo", "bring back what was undone", ""),
    entry("/tools", "the model's tools", ""),
    entry("/show [ID]", "a whole output, by its entry's number or its id", ""),
    entry("/last", "the whole of the latest output", ""),
    entry("/inspect WHAT", "context [next, turns or N]; facts; summary; thinking", "context facts summary thinking"),
    entry("/tokens", "how full the model's window is", ""),
    entry("/stats", "this session's turns, tokens and speed", ""),
    entry("/history", "this thread's prompts", ""),
    entry("/audit [ID]", "the last events of this session or another; sessions", "sessions"),
    entry(
        "/approvals",
        "those remembered; pending, preview, approve, deny, revoke",
        "pending preview approve deny revoke",
    ),
    entry("/questions", "the model's, that are waiting; answer, decline", "answer decline"),
    entry("/task [TEXT]", "what the conversation is for; the model never loses it", ""),
    entry("/facts", "what is remembered; pending, keep, drop", "pending keep drop"),
    entry("/fact", "SUBJECT [NAME] = VALUE; ID SCOPE; delete ID", "decision preference entity delete"),
    entry("/config", "settings for new sessions: list, get, set, unset", "list get set unset"),
    entry("/save [NAME]", "keep this thread, for --resume NAME", ""),
    entry("/new", "start another thread", ""),
    entry("/quit", "leave; so do /exit, /q and Ctrl-D", ""),
];

const OTHERS: [(&str, &str); 6] = [
    ("!COMMAND", "run your own command, inside the sandbox"),
    ("!!COMMAND", "run it outside the sandbox"),
    ("Ctrl-C", "stop the turn or command"),
    ("Alt-Enter", "a new line; so is \\ and Enter, and in the TUI Ctrl-J"),
    ("Tab", "complete a command or a path"),
    ("Ctrl-O", "in the TUI, whole outputs"),
];

impl Entry {
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or(self.usage)
    }
}

pub fn help(word: &str) -> String {
    let rows = COMMANDS.iter().map(|entry| (entry.usage, entry.purpose)).chain(OTHERS);
    let lines = rows.map(|(command, purpose)| format!("{command:<16}{purpose}\n"));
    let found: String = lines.filter(|line| line.to_lowercase().contains(&word.to_lowercase())).collect();
    if found.is_empty() { format!("Nothing in the help mentions `{word}`.") } else { found }
}
